"""Jobs that a receiver accepts now and finishes later."""

import threading
from collections import Counter

import pytest

from support import Record, Reply, holds_for, ids, outcome, wait_until
from support.entries import call as api
from support.results import outcomes, reporting_job, results


def pending_job(fleet, name="charge", reconcile=False, **settings):
    """The gateway's 202 leaves it pending."""
    http = {"url": f"{fleet.gateway.url}/{name}", "statuses": {"202": "pending"}}
    if reconcile:
        http["reconcile_url"] = f"{fleet.gateway.url}/charges/{{idempotency_key}}"
    else:
        settings["on_unknown"] = "review"
    reporting_job(fleet, name, {"http": http}, pending=True, **settings)


def post(worker, name, job="charge", ending="done", status=202, **fields):
    return api(
        worker, "results", {"job": job, "id": name, "tenant": "acme", "outcome": ending, **fields}, status=status
    )


def called(gateway, job="charge"):
    return [call.id for call in gateway.calls[:] if call.job == job]


def pending(fleet):
    return sum(row["pending"] for row in fleet.cli_json("status")[0]["types"])


@pytest.mark.threads
def test_each_way_to_be_pending_and_each_way_to_end(fleet, gateway):
    answered, finished = threading.Event(), threading.Event()
    replies = {"header": Reply(headers={"Penstock-Outcome": "pending"}), "early": Reply(202, gate=answered)}
    replies["unasked"] = replies["header"]
    gateway.script = lambda call: replies.get(call.id, Reply(202))
    gateway.reconcile_script = lambda _: outcome("done" if finished.is_set() else "pending")
    fleet.link("handlers")
    fleet.config["slots"] = 2
    pending_job(fleet)
    pending_job(fleet, "asked", reconcile=True)
    pending_job(fleet, "hasty", timeouts={"attempt": "1s", "total": "2s"})
    reporting_job(fleet, "script", {"exec": {"command": ["sh"]}}, pending=True, on_unknown="review")
    reporting_job(fleet, "obey", "linked", pending=True, on_unknown="review")
    fleet.job("plain", reconcile=False, on_unknown="review", results=fleet.topic("results"))
    posted = ["status", "header", "rejected", "failed"]
    fleet.send(posted)
    fleet.send("reconciled", "asked")
    fleet.send("overdue", "hasty")
    fleet.send("exit", "script", value="exit 115")
    fleet.send("linked", "obey", value="8")
    fleet.send("unasked", "plain")
    worker = fleet.start()

    assert outcomes(results(fleet, 2)).keys() == {"overdue", "unasked"}
    wait_until(lambda: pending(fleet) == 7)
    fleet.wait_drained()
    assert "pending" in fleet.cli("explain", "charge", "status", "--tenant", "acme").stdout
    assert {row["id"] for row in fleet.cli_json("review", "list")} == {"overdue", "unasked"}

    fleet.send("early")
    wait_until(lambda: "early" in called(gateway))
    post(worker, "early", output="before the reply")
    answered.set()
    finished.set()
    post(worker, "status", output={"frames": 24})
    post(worker, "header")
    post(worker, "rejected", ending="rejected")
    post(worker, "failed", ending="failed")
    post(worker, "exit", "script")
    post(worker, "linked", "obey")
    post(worker, "overdue", "hasty")
    found = results(fleet, 10)
    assert (found["status"]["output"], found["early"]["output"]) == ({"frames": 24}, "before the reply")
    done = ["status", "header", "early", "reconciled", "exit", "linked", "overdue"]
    wanted = dict.fromkeys(done, "done") | {"rejected": "rejected", "failed": "failed", "unasked": "unknown"}
    wait_until(lambda: outcomes(results(fleet, 10)) == wanted, "a result to settle the job in review")
    assert [row["id"] for row in fleet.cli_json("review", "list")] == ["unasked"]

    post(worker, "status", status=200)
    post(worker, "status", ending="failed", status=409)
    post(worker, "status", ending="maybe", status=400)
    post(worker, "unasked", "plain", status=400)
    assert {call.number for call in gateway.calls} == {1}
    wait_until(lambda: pending(fleet) == 0)


def test_a_pending_job_keeps_its_permit_and_its_key_through_a_crash_and_outlives_redis(fleet, gateway, redis):
    gateway.script = lambda _: Reply(202)
    gateway.reconcile_script = lambda call: outcome("pending" if call.id in gateway.charged() else "absent")
    timeouts = {"attempt": "1s", "settle": "500ms"}
    pending_job(fleet, partitions=2, reconcile=True, concurrency=2, timeouts=timeouts)
    pending_job(fleet, "transfer", reconcile=True, order="key", timeouts=timeouts)
    fleet.send(ids(6))
    fleet.produce((Record(key="k", headers={"id": name, "tenant": "acme"}) for name in ids(3, "k")), "transfer")
    worker = fleet.start()
    wait_until(lambda: pending(fleet) == 3)

    def only(charges, transfers):
        return (len(called(gateway)), called(gateway, "transfer")) == (charges, ids(transfers, "k"))

    worker.kill()
    worker = fleet.start()
    wait_until(lambda: worker.metrics().sum("assigned_partitions", topic=fleet.topic("charge")) == 2)
    holds_for(2, lambda: only(2, 1))

    post(worker, called(gateway)[0])
    post(worker, "k-0", "transfer")
    wait_until(lambda: only(3, 2))
    holds_for(0.5, lambda: only(3, 2))

    redis.client.flushall()
    ended = {called(gateway)[0], "k-0"}

    def end_all():
        for call in gateway.calls[:]:
            if call.id not in ended:
                post(worker, call.id, call.job)
                ended.add(call.id)
        return len(ended) == 9

    wait_until(end_all)
    assert outcomes(results(fleet, 9)) == dict.fromkeys(ended, "done")
    assert only(6, 3)


@pytest.mark.slow
def test_the_caps_of_tenants_and_dependencies_hold_across_workers_and_shards(fleet, gateway):
    gateway.script = lambda _: Reply(202)
    gateway.reconcile_script = lambda call: outcome("pending" if call.id in gateway.charged() else "absent")
    fleet.config["redis"]["shards"] = 4
    fleet.config |= {"tenants": {"default": {"concurrency": 2}}, "dependencies": {"farm": {"concurrency": 3}}}
    pending_job(fleet, partitions=4, reconcile=True, dependency="farm", timeouts={"attempt": "1s", "settle": "500ms"})
    first, second = fleet.start_many(2)
    for tenant in ("acme", "globex"):
        fleet.send(ids(10, tenant), tenant=tenant)
    changes, ended = {5: first.kill, 10: fleet.start, 15: second.stop}, set()

    def unfinished():
        calls = [call for call in gateway.calls[:] if call.id not in ended]
        assert len(calls) <= 3 and all(count <= 2 for count in Counter(call.tenant for call in calls).values())
        return calls

    for turn in range(20):
        if turn in changes:
            changes[turn]()
            fleet.wait_balanced()
        call = wait_until(unfinished)[0]
        holds_for(0.3, unfinished)
        ended.add(call.id)
        post(fleet.live()[-1], call.id, tenant=call.tenant)
    assert outcomes(results(fleet, 20)) == dict.fromkeys(ended, "done")
