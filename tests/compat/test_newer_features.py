"""Features that a release knows nothing of. Each is refused while the release runs, or does it no harm."""

import json
import threading
from collections import Counter

from support import BUILD, FOREVER, Record, Reply, ids, outcome, wait_until
from support.entries import Backlog, entry_name
from support.entries import call as api

TODAY = BUILD / "penstock"


def test_what_the_release_would_get_wrong_is_refused_while_it_runs(fleet, release):
    job = fleet.job(results=fleet.topic("results"))
    fleet.kafka.create_topic(fleet.topic("results"))
    fleet.kafka.create_topic(fleet.topic("order"))
    fleet.job("ship", topic=None, id=None, tenant=None)
    step = {"event": "paid"}
    fleet.config["workflows"] = {"order": {"topic": fleet.topic("order"), "id": "header:id", "steps": [step, "ship"]}}
    old = fleet.start(program=release.program)
    wait_until(lambda: fleet.cli_json("status")[0]["workers"])
    older = f"(pid {old.pid}) is older"
    assert older in fleet.cli("cancel", "charge", "order", "--tenant", "acme", status=2).stderr

    for owner, key, value in [
        (job, "order", {"strict": True}),
        (job, "pending", True),
        (job, "delay", "1m"),
        (job, "supersede", "key"),
        (job, "keep_output", True),
        (job, "results_include", ["duplicate"]),
        (step, "early", "1h"),
    ]:
        owner[key] = value
        for command in (["check", "--connect"], ["run"]):
            said = fleet.cli(*command, status=2).stderr
            assert older in said and f"`{key}" in said
        assert key in fleet.cli("check", program=release.program, status=2).stderr
        del owner[key]
    assert fleet.topic("parked") not in fleet.kafka.topics()


def test_compare_is_refused_while_an_older_worker_runs(fleet, release):
    job = fleet.job()
    fleet.send("order", value='{"amount": 5, "sent": 1}')
    old = fleet.start(program=release.program)
    fleet.assert_charged_once(["order"])
    job["compare"] = "json:/amount"
    wait_until(lambda: fleet.cli_json("status")[0]["workers"])
    for command in (["check", "--connect"], ["run"]):
        assert f"(pid {old.pid}) is older" in fleet.cli(*command, status=2).stderr
    old.stop()
    assert "`compare` needs every worker" in fleet.cli("check", "--connect").stdout
    fleet.start()
    fleet.send("order", value='{"amount": 5, "sent": 2}')
    fleet.assert_charged_once(["order"])
    assert not fleet.read("review")


def test_the_index_and_erased_topics_open_in_the_release_and_it_cannot_mislead_them(fleet, release):
    fleet.job()
    backlog = Backlog(fleet)
    backlog.add(range(1500))
    backlog.decide(range(10, 1500))
    new = fleet.start()
    wait_until(backlog.is_indexed)
    fleet.cli("dead", "erase", entry_name(8), "--yes")
    new.stop()

    def listed(program):
        return {row["entry"] for row in fleet.cli_json("dead", "list", program=program)}

    assert listed(release.program) == listed(TODAY) == {entry_name(number) for number in (*range(8), 9)}
    old = fleet.start(program=release.program)
    assert "erase" in {record["action"] for record in api(old, "audit")}
    fleet.cli("dead", "redrive", entry_name(2), entry_name(3), program=release.program)
    fleet.assert_charged_once(["order-2", "order-3"])
    assert listed(release.program) == listed(TODAY) and len(listed(TODAY)) == 7

    new = fleet.start()
    wait_until(lambda: len(fleet.cli_json("status")[0]["workers"]) == 2)
    older = f"(pid {old.pid}) is older"
    assert older in api(new, "dead", {"action": "discard", "all": True, "background": True}, status=400)["error"]
    assert older in fleet.cli("dead", "erase", "--all", "--yes", status=2).stderr
    fleet.job("tell", topic=None, id=None, tenant=None)
    fleet.config["jobs"]["charge"]["notify"] = "tell"
    assert older in fleet.cli("check", "--connect", status=2).stderr


def test_a_released_fleet_is_resharded_and_its_workers_are_kept_out_until_it_is_undone(fleet, gateway, redis, release):
    fleet.job()
    fleet.send(ids(100))
    older = fleet.start(program=release.program)
    fleet.assert_charged_once(ids(100))
    fleet.config["redis"]["shards"] = 4
    assert f"(pid {older.pid}) is running" in fleet.cli("reshard", status=1).stderr
    older.freeze()
    redis.client.delete(f"{{{fleet.name}}}:status")
    fleet.cli("reshard")
    fleet.send(ids(150))
    older.thaw()
    older.wait_log("WRONGTYPE")
    older.kill()

    del fleet.config["redis"]["shards"]
    refused = fleet.start(program=release.program, wait=False)
    assert refused.wait() == 2 and "written by a later release" in refused.log
    assert len(gateway.calls) == 100

    fleet.config["redis"]["shards"] = 4
    newer = fleet.start()
    fleet.assert_charged_once(ids(150))
    newer.stop()
    del fleet.config["redis"]["shards"]
    wait_until(lambda: fleet.cli("reshard", status=None).returncode == 0, "the killed worker to count no longer")
    fleet.send(ids(200))
    fleet.start(program=release.program)
    fleet.assert_charged_once(ids(200))


def test_the_release_settles_what_a_worker_without_records_left_in_a_crash(fleet, gateway, release):
    job = fleet.job(timeouts={"attempt": "1s"})
    older = fleet.start(program=release.program)
    wait_until(lambda: fleet.cli_json("status")[0]["workers"])
    job["keep"] = "off"
    assert "`keep: off` needs every worker" in fleet.cli("check", "--connect", status=2).stderr
    older.stop()
    gateway.script = lambda _: Reply(hang=0.1)
    fleet.send(ids(500))
    worker = fleet.start()
    wait_until(lambda: len(gateway.ledger) >= 50)
    worker.kill()
    gateway.script = lambda _: Reply()
    del job["keep"]
    fleet.start(program=release.program)
    fleet.assert_charged_once(ids(500))


def test_the_release_runs_beside_and_after_histories_and_cancellations(fleet, gateway, redis, release):
    release.use_documented_acl(fleet)
    fleet.config |= {"retry_budget": {"min_per_second": 100}, "dependencies": {"bank": {"breaker": "off"}}}
    fleet.job(partitions=2, dependency="bank", retry={"max_attempts": "unlimited"})
    gateway.script = lambda call: Reply(400 if call.id == "dead" and call.number > 1 else 429)
    retried = ids(10, "retried")
    fleet.send([*retried, "dead", "withdrawn"])
    new = fleet.start()
    fleet.entries("dead", 1)
    wait_until(lambda: {call.id for call in gateway.calls[:] if call.number > 1} >= {*retried, "withdrawn"})
    assert api(new, f"explain?job=charge&tenant=acme&id={retried[0]}")["history"]
    for name in ("withdrawn", "unwritten"):
        fleet.cli("cancel", "charge", name, "--tenant", "acme")
    wait_until(lambda: api(new, "explain?job=charge&tenant=acme&id=withdrawn")["state"] == "dropped")

    def attempts_go_on():
        seen = len(gateway.calls)
        wait_until(lambda: {call.id for call in gateway.calls[seen:]} >= set(retried))

    (old,) = fleet.start_many(1, program=release.program)
    attempts_go_on()
    new.stop()
    gateway.script = lambda _: Reply()
    fleet.send("withdrawn")
    fleet.cli("dead", "redrive", "--all", "--yes", program=release.program)
    wait_until(lambda: "dead" in gateway.charged())
    fleet.assert_charged_once([*retried, "dead"])

    for name, state in {retried[0]: "done", "withdrawn": "dropped"}.items():
        assert api(old, f"explain?job=charge&tenant=acme&id={name}")["state"] == state
    assert api(old, "audit") and fleet.cli("status", program=release.program)
    assert "later release" not in old.log
    assert fleet.topic("parked") not in fleet.kafka.topics()
    assert redis.client.acl_log() == []

    # The release takes the mark of a cancellation for another payload, so it does not run the job either.
    fleet.send("unwritten")
    fleet.assert_charged_once([*retried, "dead"])
    assert [(row["id"], row["reason"]) for row in fleet.cli_json("review", "list")] == [("unwritten", "conflict")]


def test_no_limit_can_be_set_while_the_release_runs_and_it_reads_past_those_that_are_set(fleet, gateway, release):
    gateway.script = lambda call: Reply(400 if call.id == "dead" and call.number == 1 else 200)
    fleet.job(partitions=2)
    fleet.cli("limit", "--tenant", "acme", "--concurrency", "2", "--rate", "500/s", "--note", "a plan")
    fleet.cli("limit", "--job", "charge", "--concurrency", "3", "--for", "1h")
    old = fleet.start(program=release.program)
    new = fleet.start()
    fleet.wait_balanced()
    wait_until(lambda: len(api(new, "status")["workers"]) == 2)

    named = f"(pid {old.pid})"
    assert f"{named} is older" in fleet.cli("limit", "--tenant", "acme", "--weight", "2", status=2).stderr
    for command in ("status", "limit"):
        assert f"{named} is of an older release, which ignores live limits" in fleet.cli(command).stdout
    assert f"{named}, whose release ignores live limits" in fleet.cli("limit", "--job", "charge", "--clear").stdout

    new.stop()
    fleet.send([*ids(20), "dead"])
    fleet.entries("dead", 1)
    fleet.cli("status", program=release.program)
    fleet.cli("dead", "redrive", "--all", "--yes", program=release.program)
    fleet.assert_charged_once([*ids(20), "dead"])
    assert [line["action"] for line in api(old, "audit")].count("limit") == 3


def jobs_of(call):
    """The idempotency key of each id in a call of either kind."""
    if "penstock-batch-size" not in call.headers:
        return {call.id: call.key}
    return {job["id"]: job["idempotency_key"] for job in json.loads(call.body)}


def test_the_release_runs_beside_batches_and_finishes_those_that_were_split_or_cut_off(fleet, gateway, redis, release):
    split, cut_off, later = ids(8, "split"), ids(8, "cut"), ids(300, "later")
    opened = threading.Event()

    def script(call):
        jobs = jobs_of(call)
        if call.tenant == "cut":
            return Reply(hang=FOREVER)
        if call.tenant == "split" and (len(jobs) == len(split) or not opened.is_set()):
            return Reply(400 if len(jobs) == len(split) else 429)
        return Reply()

    def look_up(question):
        return outcome("done" if any(question.key in jobs_of(call).values() for call in gateway.ledger) else "absent")

    def charged():
        return Counter(name for call in gateway.ledger[:] for name in jobs_of(call))

    gateway.script, gateway.reconcile_script = script, look_up
    release.use_documented_acl(fleet)
    fleet.config |= {"retry_budget": {"min_per_second": 100}, "dependencies": {"bank": {"breaker": "off"}}}
    batch = {"size": 8, "wait": "2s"}
    job = fleet.job(partitions=30, dependency="bank", batch=batch, retry={"max_attempts": "unlimited"})
    fleet.send(split, tenant="split", key="one")
    fleet.send(cut_off, tenant="cut", key="one")
    new = fleet.start()
    wait_until(lambda: charged().keys() == set(cut_off))
    wait_until(lambda: any(call.tenant == "split" and len(jobs_of(call)) <= 4 for call in gateway.calls[:]))

    del job["batch"]
    (old,) = fleet.start_many(1, program=release.program)
    fleet.produce(Record(key=name, headers={"id": name, "tenant": "later"}) for name in later)
    wait_until(lambda: charged().keys() >= set(later))
    assert {"penstock-batch-size" in call.headers for call in gateway.ledger if call.tenant == "later"} == {True, False}

    new.kill()
    opened.set()
    fleet.wait_drained()
    assert charged() == dict.fromkeys(split + cut_off + later, 1)
    assert not fleet.read("dead") and not fleet.read("review")
    assert "later release" not in old.log and redis.client.acl_log() == []
