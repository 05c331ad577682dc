"""Limits that are changed while the fleet runs, judged by what the gateway sees."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from support import FOREVER, Record, Reply, holds_for, ids, wait_until
from support.entries import call as api

LONG = {"attempt": "10m"}


def obeyed(answer, ask_again):
    """A slow worker may not confirm in time. A change that changes nothing asks about it again."""
    if answer["not_confirmed_by"]:
        wait_until(lambda: ask_again()["not_confirmed_by"] == [], "the workers to confirm")
    return answer


def limit(fleet, *words):
    """Makes a change with the command, and returns the limit as it then stands."""
    (answer,) = fleet.cli_json("limit", *words)
    return obeyed(answer, lambda: fleet.cli_json("limit", "--tenant", "nobody", "--clear")[0])["limit"]


def post(worker, body, **options):
    nothing = {"kind": "tenant", "name": "nobody", "clear": True}
    return obeyed(api(worker, "limits", body, **options), lambda: api(worker, "limits", nothing, **options))


def change(worker, name, kind="tenant", **values):
    return post(worker, {"kind": kind, "name": name, **values})["limit"]


def settles_at(gateway, wanted):
    """The calls that hang reach these numbers, and no more start."""
    wait_until(lambda: all(gateway.running[scope] >= count for scope, count in wanted.items()), str(wanted))
    holds_for(0.4, lambda: {scope: gateway.running[scope] for scope in wanted} == wanted)


class Calls:
    """Holds each call until the next release()."""

    def __init__(self, gateway):
        self.gateway, self.gate = gateway, threading.Event()
        gateway.script = lambda call: Reply(gate=self.gate)

    def release(self):
        held = [call for call in self.gateway.calls[:] if call.ended is None]
        gate, self.gate = self.gate, threading.Event()
        gate.set()
        wait_until(lambda: all(call.ended for call in held))


@pytest.mark.threads
def test_a_tenants_cap_is_raised_lowered_and_cleared_for_the_whole_fleet(fleet, gateway):
    calls = Calls(gateway)
    fleet.config["tenants"] = {"default": {"concurrency": 2}, "named": {"concurrency": 1}}
    fleet.job(partitions=4, timeouts=LONG)
    first, second = fleet.start_many(2)
    names = {tenant: ids(60, tenant) for tenant in ("acme", "other", "named")}
    for tenant, some in names.items():
        fleet.send(some, tenant=tenant)
    settles_at(gateway, {"tenant:acme": 2, "tenant:other": 2, "tenant:named": 1})

    limit(fleet, "--tenant", "acme", "--concurrency", "6", "--note", "the Pro plan")
    settles_at(gateway, {"tenant:acme": 6, "tenant:other": 2})
    assert "tenant acme (6 at once)" in fleet.cli("status").stdout

    # Another field leaves the cap alone, and a live weight does not lift the cap of `default`.
    many = [{"kind": "tenant", "name": name, "weight": 2} for name in ("acme", "other")]
    assert post(first, {"limits": many})["changed"] == 2
    settles_at(gateway, {"tenant:acme": 6, "tenant:other": 2})

    change(second, "default", concurrency=3)
    settles_at(gateway, {"tenant:acme": 6, "tenant:other": 3, "tenant:named": 1})

    # The temporary value hides the plan, and calls that are running finish.
    lowered = change(first, "acme", concurrency=1, **{"for": "1h"})
    assert (lowered["concurrency"], lowered["live"]["concurrency"]["then"]) == (1, 6)
    assert gateway.running["tenant:acme"] == 6
    calls.release()
    settles_at(gateway, {"tenant:acme": 1, "tenant:other": 3})

    # A second one replaces it, and when that lapses the plan is back, not the configuration.
    limit(fleet, "--tenant", "acme", "--concurrency", "2", "--for", "3s")
    settles_at(gateway, {"tenant:acme": 6})
    (status,) = fleet.cli_json("status")
    assert {row["name"]: row["summary"] for row in status["limits"]} == {
        "default": "concurrency 3",
        "acme": "concurrency 6; weight 2",
        "other": "weight 2",
    }

    assert limit(fleet, "--tenant", "acme", "--clear")["live"] == {}
    calls.release()
    settles_at(gateway, {"tenant:acme": 3})

    gateway.script = lambda call: Reply()
    calls.gate.set()
    fleet.assert_charged_once(name for some in names.values() for name in some)
    audit = fleet.cli_json("audit", "--action", "limit", "--tenant", "acme")[::-1]
    told = [{key: line[key] for key in ("concurrency", "weight", "clear") if key in line} for line in audit]
    assert told == [{"concurrency": 6}, {"weight": 2}, {"concurrency": 1}, {"concurrency": 2}, {"clear": True}]
    assert ["until" in line for line in audit] == [False, False, True, True, False]
    assert (audit[0]["note"], audit[1]["by"]) == ("the Pro plan", "local")
    assert "concurrency 6" in fleet.cli("audit").stdout


def test_a_limit_outlives_a_reload_a_loss_of_redis_and_a_restart(fleet, gateway, redis):
    calls = Calls(gateway)
    fleet.config["tenants"] = {"default": {"concurrency": 1}}
    fleet.job(timeouts=LONG)
    limit(fleet, "--tenant", "acme", "--concurrency", "3")  # Before the fleet has ever run.
    for tenant in ("acme", "other"):
        fleet.send(ids(40, tenant), tenant=tenant)
    worker = fleet.start()
    settles_at(gateway, {"tenant:acme": 3, "tenant:other": 1})

    fleet.config["tenants"] = {"default": {"concurrency": 5}, "acme": {"concurrency": 9, "weight": 4}}
    fleet.reload()
    settles_at(gateway, {"tenant:acme": 3, "tenant:other": 5})
    (shown,) = api(worker, "limits")["limits"]
    assert (shown["concurrency"], shown["weight"], list(shown["live"])) == (3, 4, ["concurrency"])

    gateway.script = lambda call: Reply(delay=0.01)
    calls.gate.set()
    fleet.wait_drained()
    redis.kill()
    (answer,) = fleet.cli_json("limit", "--tenant", "other", "--concurrency", "2")
    assert answer["not_confirmed_by"] == ["any worker, since Redis does not answer"]
    redis.start()
    worker.wait_ready()
    worker.stop()
    redis.client.flushall()

    gateway.script = lambda call: Reply(hang=FOREVER)
    for tenant in ("acme", "other"):
        fleet.send(ids(20, f"later-{tenant}"), tenant=tenant)
    fleet.start()
    settles_at(gateway, {"tenant:acme": 3, "tenant:other": 2})
    assert gateway.peak["tenant:acme"] == 3


def test_a_new_cap_on_a_job_a_workflow_or_a_dependency_counts_the_calls_that_run(fleet, gateway):
    gateway.script = lambda call: Reply(hang=FOREVER)
    fleet.config |= {"slots": 64, "dependencies": {"bank": {}}}
    fleet.job("charge", partitions=2, timeouts=LONG, was="pay")
    fleet.job("refund", partitions=2, timeouts=LONG, dependency="bank")
    fleet.job("ship", topic=None, id=None, tenant=None, timeouts=LONG)
    fleet.kafka.create_topic(fleet.topic("order"), 2)
    fleet.config["workflows"] = {"order": {"topic": fleet.topic("order"), "id": "header:id", "steps": ["ship"]}}
    workers = fleet.start_many(2)
    feeds = ("charge", "refund", "order")
    for feed in feeds:
        fleet.produce((Record(headers={"id": name, "tenant": "acme"}, partition=0) for name in ids(3, feed)), feed)
    wait_until(lambda: gateway.running["all"] == 9)

    subjects = [("job", "charge", 4), ("dependency", "bank", 5), ("job", "order", 6)]
    many = [{"kind": kind, "name": name, "concurrency": most} for kind, name, most in subjects]
    assert post(workers[0], {"limits": many})["changed"] == 3
    for feed in feeds:  # These go to the other partition, and so mostly to the other worker.
        fleet.produce((Record(headers={"id": name, "tenant": "acme"}, partition=1) for name in ids(10, "more")), feed)
    settles_at(gateway, {"job:charge": 4, "job:refund": 5, "job:ship": 6})
    assert {row["name"] for row in api(workers[1], "limits")["limits"]} == {"charge", "bank", "order"}
    wait_until(lambda: workers[0].metrics().values("dependency_limit", dependency="bank") == [5])

    limit(fleet, "--job", "charge", "--clear")
    settles_at(gateway, {"job:charge": 13, "job:refund": 5, "job:ship": 6})

    # What has left the configuration can be cleared, and not set.
    del fleet.config["dependencies"], fleet.config["jobs"]["refund"]["dependency"]
    assert "no dependency 'bank'" in fleet.cli("limit", "--dependency", "bank", "--rate", "1/s", status=2).stderr
    limit(fleet, "--dependency", "bank", "--clear")
    settles_at(gateway, {"job:refund": 13})


def test_live_weights_share_the_slots_and_a_live_rate_holds(fleet, gateway):
    gate = threading.Event()
    gateway.script = lambda call: Reply(gate=gate, delay=0.002)
    fleet.config |= {"slots": 4, "dependencies": {"bank": {"rate": "100000/s", "burst": 100000}}}
    fleet.job(timeouts=LONG, dependency="bank")
    fleet.produce(Record(headers={"id": name, "tenant": who}) for who in ("small", "big") for name in ids(400, who))
    worker = fleet.start()
    wait_until(lambda: fleet.metric("buffer_jobs") == 800)
    change(worker, "big", weight=3)
    gate.set()
    fleet.wait_drained()
    shares = Counter(call.tenant for call in gateway.calls[50:450])
    assert shares["big"] / shares["small"] == pytest.approx(3, rel=0.1)

    assert change(worker, "bank", "dependency", rate="1200/m")["rate"] == "20/s"
    start = time.time()
    fleet.send(ids(60))
    wait_until(lambda: len(gateway.calls) == 860)
    assert all(count <= 20 + 20 * (call.time - start) + 1 for count, call in enumerate(gateway.calls[800:], 1))


def test_any_name_is_a_tenants_and_only_an_operator_may_limit_it(fleet, gateway):
    gateway.script = lambda call: Reply(hang=FOREVER)
    roles = ("viewer", "approver", "operator")
    fleet.config["admin"]["tokens"] = {role: {"token": f"{role}-secret-0123456789", "role": role} for role in roles}
    viewer, approver, operator = ({"Authorization": f"Bearer {role}-secret-0123456789"} for role in roles)
    fleet.config |= {"slots": 64, "tenants": {"default": {"concurrency": 1}}}
    fleet.job(timeouts=LONG)
    worker = fleet.start()
    names = ["a/rate/b", " padded ", "nul\0byte", "two\nlines\x1b[2J", "%s%n<script>", "日本語", "x" * 1024]
    not_text = b"caf\xe9".decode(errors="surrogateescape")
    near_misses = ["a", "padded", "nul", "caf"]

    body = {"limits": [{"kind": "tenant", "name": name, "concurrency": 2} for name in names]}
    for headers, status in ({}, 401), (viewer, 403), (approver, 403):
        api(worker, "limits", body, headers, status)
    assert api(worker, "limits", headers=viewer)["limit_count"] == 0
    assert post(worker, body, headers=operator)["changed"] == len(names)
    assert limit(fleet, "--tenant", not_text, "--concurrency", "2")["name_hex"] == "636166e9"

    everyone = [*names, not_text, *near_misses]
    tenants = [name.encode(errors="surrogateescape") for name in everyone]
    fleet.produce(Record(headers={"id": job, "tenant": tenant}) for tenant in tenants for job in ids(3))
    settles_at(gateway, {f"tenant:{name}": 1 if name in near_misses else 2 for name in everyone})
    for name in names:
        (row,) = api(worker, f"limits?kind=tenant&name={quote(name, safe='')}", headers=viewer)["limits"]
        assert (row["name"], row["concurrency"], row["by"]) == (name, 2, "operator")
    for words in (["limit"], ["status"], ["audit"], ["limit", "--tenant", names[3]]):
        shown = fleet.cli(*words).stdout
        assert "lines" in shown and "\x1b" not in shown and "two\nlines" not in shown


def test_a_wrong_change_is_refused_and_changes_nothing(fleet):
    fleet.job()
    fleet.kafka.create_topic(fleet.topic("order"))
    fleet.job("ship", topic=None, id=None, tenant=None)
    fleet.config["workflows"] = {"order": {"topic": fleet.topic("order"), "steps": [{"event": "paid"}, "ship"]}}
    worker = fleet.start()
    for words, said in {
        "--concurrency 2": "give one of --tenant",
        "--tenant a --job charge": "give one of --tenant",
        "--tenant a --concurrency 0": "concurrency: '0' is not a whole number from 1 to 1000000",
        "--job chrage --rate 5": "did you mean 'charge'",
    }.items():
        assert said in fleet.cli("limit", *words.split(), status=2).stderr

    acme = {"kind": "tenant", "name": "acme"}
    good = {**acme, "concurrency": 1}
    for body, said in [
        (acme, "give a concurrency, a rate or a weight"),
        ({**good, "kind": "schedule"}, "`kind` must be"),
        ({"kind": "tenant", "weight": 1}, "must have 1 to 1024 bytes"),
        ({**good, "name": "x" * 1025}, "must have 1 to 1024 bytes"),
        ({**acme, "concurrency": 1.5}, "'1.5' is not a whole number"),
        ({**acme, "concurrency": None}, "`concurrency` must be a string or a number"),
        ({**acme, "weight": 1001}, "from 1 to 1000"),
        ({**acme, "rate": "fast"}, "does not begin with a number"),
        ({**acme, "rate": "5/s\0"}, "does not begin with a number"),
        ({**acme, "rate": "5/fortnight"}, "is not a rate"),
        ({**acme, "rate": "0/s"}, "a pause does that"),
        ({**acme, "rate": 0}, "a pause does that"),
        ({**acme, "rate": -1}, "is negative"),
        ({**acme, "rate": "1e12/s"}, "is more than"),
        ({**good, "for": 60}, "no unit"),
        ({**good, "for": "0s"}, "over at once"),
        ({**acme, "for": "1h"}, "needs a concurrency"),
        ({**acme, "clear": "yes"}, "`clear` must be true or false"),
        ({"kind": "job", "name": "charge", "weight": 2}, "only a tenant has a weight"),
        ({"kind": "job", "name": "paid", "concurrency": 2}, "only waits"),
        ({"kind": "dependency", "name": "bnak", "clear": True}, "no dependency 'bnak'"),
        ({"limits": []}, "from 1 to 10000"),
        ({"limits": [good] * 10_001}, "from 1 to 10000"),
        ({"limits": [good], "rate": 1}, "nothing beside it"),
        ({"limits": [good, 7]}, "limits[1]: this must be an object"),
        ({"limits": [good, {**acme, "wieght": 2}]}, "limits[1]: `wieght` is not one of"),
        ({"limits": [good, good]}, "limits[1]: this tenant is in the list twice"),
    ]:
        assert said in api(worker, "limits", body, status=400)["error"]
    assert api(worker, "limits")["limits"] == fleet.read("audit") == []

    del fleet.config["jobs"]["charge"]["tenant"]
    assert "would hold nothing" in fleet.cli("limit", "--tenant", "acme", "--rate", "5", status=2).stderr


def plans(numbers, **values):
    return {"limits": [{"kind": "tenant", "name": f"t{n}", "concurrency": 2 + n % 3, **values} for n in numbers]}


def test_changes_merge_and_are_listed_and_what_has_lapsed_is_deleted(fleet):
    fleet.job()
    first, second = fleet.start_many(2)
    with ThreadPoolExecutor() as pool:
        values = [(first, {"concurrency": 7}), (second, {"rate": "100/m"}), (first, {"weight": 3, "for": "1h"})]
        list(pool.map(lambda each: change(each[0], "acme", **each[1]), values))
    (row,) = api(second, "limits")["limits"]
    assert (row["concurrency"], row["rate"], row["weight"], row["live"]["weight"]["then"]) == (7, "100/m", 3, 1)

    # The lapsed values are written as a fleet would have left them long ago.
    state = fleet.topic("state")
    fleet.kafka.produce(state, (Record("1 5 1000 ada", f"limit/tenant/temporary-weight/gone{n}") for n in range(1000)))
    assert api(first, "limits", plans(range(250)))["changed"] == 250
    stored = {record.key: record.value for record in fleet.read("state")}
    assert [value for key, value in stored.items() if b"/gone" in key] == [None] * 1000
    audited = len(fleet.read("audit"))
    assert api(second, "limits", plans(range(251)))["changed"] == 1
    assert len(fleet.read("audit")) == audited + 1

    status = api(second, "status")
    assert (status["limit_count"], len(status["limits"]), status["limits"][0]["name"]) == (252, 20, "acme")
    listed, before = [], ""
    while page := api((first, second)[len(listed) // 100 % 2], f"limits{before}")["limits"]:
        listed += [row["name"] for row in page]
        before = f"?before={page[-1]['position']}"
    assert (
        listed == [row["name"] for row in fleet.cli_json("limit")] == [*(f"t{n}" for n in range(250, -1, -1)), "acme"]
    )
    assert api(first, "limits?search=T24&limit=1")["limit_count"] == 11
    assert api(first, "limits?kind=job")["limits"] == []

    assert change(first, "acme", **{"for": "0s"})["summary"] == "concurrency 7; rate 100/m"
    assert change(first, "acme", rate="1/w")["rate"] == "0.143/d"
    assert change(first, "acme", clear=True, weight=2)["summary"] == "weight 2"

    def names_only_the_frozen_worker():
        """On a slow machine its report can lapse before the answer, and then it is tried again."""
        wait_until(lambda: len(api(first, "status")["workers"]) == 2)
        second.freeze()
        answer = api(first, "limits", {"kind": "tenant", "name": "acme", "weight": 5, "for": "1h"})
        second.thaw()
        return [name.split(" ", 1)[1] for name in answer["not_confirmed_by"]] == [f"(pid {second.pid})"]

    wait_until(names_only_the_frozen_worker)


def test_deleting_what_has_lapsed_undoes_no_value_that_is_set_meanwhile(fleet):
    fleet.job()
    limit(fleet, "--tenant", "acme", "--weight", "2")
    state, key = fleet.topic("state"), "limit/tenant/temporary-weight/t{}".format
    renewed = f"1 7 {round(time.time() * 1000) + 3_600_000} ada"
    fleet.kafka.produce(state, (Record("1 5 1000 ada", key(n)) for n in range(10_000)))
    # A sweep that lost this race and was cut off there.
    fleet.kafka.produce(state, [Record(renewed, key(0)), Record(None, key(0), headers={"penstock-lapsed": "1000"})])
    assert fleet.cli_json("limit", "--tenant", "t0")[0]["weight"] == 7

    count = 1
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(limit, fleet, "--tenant", "acme", "--clear")
        while not sweep.done() and count < 5000:
            fleet.kafka.produce(state, [Record(renewed, key(count))])
            count += 1
        sweep.result()
    assert {row["name"] for row in fleet.cli_json("limit")} == {f"t{n}" for n in range(count)}
    compacted = {record.key.decode(): record.value for record in fleet.read("state")}
    assert [compacted[key(n)] for n in range(10_000)] == [renewed.encode()] * count + [None] * (10_000 - count)


@pytest.mark.slow
def test_a_hundred_thousand_tenants_have_plans_of_their_own_and_the_table_has_a_bound(fleet, gateway):
    gateway.script = lambda call: Reply(hang=FOREVER)
    fleet.config |= {"slots": 64, "tenants": {"default": {"concurrency": 1}}}
    fleet.job(timeouts=LONG)
    worker = fleet.start()
    for start in range(0, 100_000, 10_000):
        assert api(worker, "limits", plans(range(start, start + 10_000), rate="50/s"))["changed"] == 10_000
    worker.stop()

    chosen = [0, 1, 2, 49_999, 99_999]
    for number in [*chosen, 100_000]:
        fleet.send(ids(6), tenant=f"t{number}")
    worker = fleet.start()
    settles_at(gateway, {"tenant:t100000": 1, **{f"tenant:t{n}": 2 + n % 3 for n in chosen}})
    status = fleet.cli("status", "--json").stdout
    assert json.loads(status)["limit_count"] == 100_000 and len(status) < 50_000
    assert fleet.cli_json("limit", "--tenant", "t49999")[0]["rate"] == "50/s"

    for start in range(100_000, 250_000, 10_000):
        api(worker, "limits", plans(range(start, start + 10_000)))
    assert "the most is 250000" in api(worker, "limits", plans([250_000]), status=400)["error"]
    change(worker, "t0", concurrency=5)
    settles_at(gateway, {"tenant:t0": 5})
    change(worker, "t1", clear=True)
    assert api(worker, "limits", plans([250_000]))["changed"] == 1


def test_running_workers_follow_a_state_topic_that_is_made_anew(fleet, gateway, kafka):
    gateway.script = lambda call: Reply(hang=FOREVER)
    fleet.config["tenants"] = {"default": {"concurrency": 3}}
    fleet.job(timeouts=LONG)
    worker = fleet.start()
    for tenant in ("acme", "zeta"):
        post(worker, {"limits": [{"kind": "tenant", "name": name, "concurrency": 1} for name in [*ids(200), tenant]]})
        fleet.send(ids(10, tenant), tenant=tenant)
    fleet.cli("pause", "--tenant", "held")
    fleet.send("held", tenant="held")
    settles_at(gateway, {"tenant:acme": 1, "tenant:zeta": 1, "tenant:held": 0})

    kafka.delete_topics([fleet.topic("state")])
    wait_until(lambda: fleet.topic("state") not in kafka.topics())
    kafka.create_topic(fleet.topic("state"), settings={"cleanup.policy": "compact"})
    settles_at(gateway, {"tenant:acme": 3, "tenant:zeta": 3, "tenant:held": 1})
    assert "was made anew" in worker.log
    limit(fleet, "--tenant", "acme", "--concurrency", "5")
    settles_at(gateway, {"tenant:acme": 5, "tenant:zeta": 3})
    assert [row["name"] for row in api(worker, "limits")["limits"]] == ["acme"]
    change(worker, "zeta", concurrency=4)
    settles_at(gateway, {"tenant:acme": 5, "tenant:zeta": 4})
