"""Keys that are stuck: what waits behind them, what goes on, and that their order holds."""

import itertools
from collections import defaultdict
from functools import partial

import pytest

from support import Record, Reply, Worker, holds_for, ids, wait_until
from support.entries import call as api

QUICK = {"attempt": "1s", "settle": "500ms"}


def use_small_buffer(fleet):
    fleet.config |= {
        "buffer": {"jobs": 100},
        "retry_budget": {"min_per_second": 1000},
        "dependencies": {"bank": {"breaker": "off"}},
    }


def keyed(keys, numbers, **fields):
    """The keys take turns, and an id is KEY-NUMBER."""
    return [Record(key=key, headers={"id": f"{key}-{n}", "tenant": "acme"}, **fields) for n in numbers for key in keys]


def by_key(calls):
    found = defaultdict(list)
    for call in calls[:]:
        found[call.id.rpartition("-")[0]].append(call)
    return found


def turns(gateway, key):
    """The ids that were called, with the attempts that followed each other as one."""
    return [name for name, _ in itertools.groupby(call.id for call in by_key(gateway.calls)[key])]


def status(fleet):
    return fleet.cli_json("status")[0]


def stuck_keys(fleet):
    return {row["key"]: row for row in status(fleet)["stuck_keys"]}


@pytest.mark.threads
def test_an_entry_holds_back_its_key_across_job_types_until_it_is_closed(fleet, gateway, redis):
    troubles = {"redriven-0": Reply(400), "discarded-0": Reply(400), "settled-0": Reply(500, charge=True)}
    gateway.script = lambda call: troubles.get(call.id, Reply())
    topic = fleet.topic("charge")
    fleet.kafka.create_topic(topic)
    order = {"by": "header:account", "strict": True, "group": "money"}
    for name in ("charge", "refund"):
        fleet.job(name, topic=topic, when={"header:type": name}, order=order, reconcile=False, on_unknown="review")
    stuck = ["redriven", "discarded", "settled"]

    def send(numbers):
        fleet.produce(
            Record(key=str(n), headers={"id": f"{account}-{n}", "tenant": "acme", "account": account, "type": kind})
            for n in numbers
            for kind in ["refund" if n % 2 else "charge"]
            for account in [*stuck, "healthy"]
        )

    def assert_held(count):
        wait_until(lambda: turns(gateway, "healthy") == ids(count, "healthy") and fleet.lag() == 0)
        wanted = dict.fromkeys(stuck, count - 1)
        wait_until(lambda: {key: row["behind"] for key, row in stuck_keys(fleet).items()} == wanted, "status")
        assert [turns(gateway, key) for key in stuck] == [ids(1, key) for key in stuck]

    def entries():
        return {row["id"]: row["entry"] for queue in ("dead", "review") for row in fleet.cli_json(queue, "list")}

    assert fleet.topic("parked") in fleet.cli("check", "--connect").stdout
    send(range(4))
    worker = fleet.start()
    assert_held(4)
    first = entries()
    assert {f"{key}-0": row["entry"] for key, row in stuck_keys(fleet).items()} == first
    assert f"has 3 jobs behind entry {first['redriven-0']}" in fleet.cli("status").stdout
    shown = api(worker, f"dead/{first['redriven-0']}")
    assert (shown["holds_key"], shown["behind"]) == (True, 3)
    (explained,) = fleet.cli_json("explain", "refund", "redriven-1", "--tenant", "acme")
    assert explained["behind_entry"] == first["redriven-0"]

    worker.stop()
    redis.client.flushall()
    fleet.start()
    send(range(4, 6))
    fleet.cli("dead", "redrive", first["redriven-0"], "--yes")
    wait_until(lambda: entries().get("redriven-0") not in (None, first["redriven-0"]), "the redrive to fail too")
    assert_held(6)

    troubles.clear()
    fleet.cli("dead", "redrive", entries()["redriven-0"], "--yes")
    fleet.cli("dead", "discard", first["discarded-0"], "--yes")
    fleet.cli("review", "resolve", first["settled-0"], "--as", "done", "--yes")
    send(range(6, 8))
    wanted = {name for key in [*stuck, "healthy"] for name in ids(8, key)} - {"discarded-0"}
    wait_until(lambda: gateway.charged().keys() >= wanted)
    fleet.assert_charged_once(wanted)
    assert [turns(gateway, key) for key in stuck] == [ids(8, key) for key in stuck]
    wait_until(lambda: not any({record.key: record.value for record in fleet.read("parked")}.values()), "no lines")


def test_stuck_keys_hold_up_nothing_and_keep_their_order_through_a_crash_a_rebalance_and_a_flush(fleet, gateway, redis):
    use_small_buffer(fleet)
    stuck, healthy, count = ids(20, "stuck"), ids(5, "healthy"), 30
    gateway.script = lambda call: Reply(429 if call.record_key in stuck else 200)
    retry = {"max_attempts": "unlimited"}
    fleet.job(partitions=2, order={"by": "key"}, dependency="bank", retry=retry, timeouts=QUICK)
    fleet.produce(keyed(stuck + healthy, range(count - 5)))
    first = fleet.start()
    wait_until(lambda: len(gateway.ledger) == len(healthy) * (count - 5), "the healthy keys")
    assert fleet.read("parked")
    assert all(turns(gateway, key) == ids(1, key) for key in stuck)

    def run_some():
        goal = len(gateway.ledger) + 40
        wait_until(lambda: len(gateway.ledger) >= goal)

    gateway.script = lambda call: Reply(429 if call.chance() < 0.1 else 200, hang=0.03)
    run_some()
    fleet.start(wait=False)
    fleet.produce(keyed(stuck + healthy, range(count - 5, count)))
    run_some()
    redis.client.flushall()
    run_some()
    first.kill()
    wanted = [name for key in stuck + healthy for name in ids(count, key)]
    wait_until(lambda: gateway.charged().keys() >= set(wanted))
    fleet.assert_charged_once(wanted)
    for key, calls in by_key(gateway.calls).items():
        assert turns(gateway, key) == ids(count, key)
        assert all(earlier.ended <= later.time for earlier, later in itertools.pairwise(calls))


def test_with_plain_order_a_stuck_key_stops_only_its_partition_and_status_names_the_cure(fleet, gateway):
    use_small_buffer(fleet)
    gateway.script = lambda call: Reply(429 if call.id == "stuck-0" else 200)
    fleet.job(partitions=2, order="key", dependency="bank", retry={"max_attempts": "unlimited"})
    fleet.produce(keyed(["stuck"], range(300), partition=0))
    fleet.start()
    wait_until(lambda: len(gateway.calls) > 1)
    fleet.produce(keyed(ids(10, "healthy"), range(30), partition=1))
    wait_until(lambda: len(gateway.ledger) == 300 and fleet.committed().get(1) == 300, "the other partition")

    row = wait_until(lambda: (row := stuck_keys(fleet).get("stuck")) and row["stops_lane"] and row)
    assert (row["id"], row["partition"]) == ("stuck-0", 0)
    said = " ".join(fleet.cli("status").stdout.split())
    assert "Key 'stuck' of charge" in said and "`penstock cancel`" in said and "`order: {by: key}`" in said
    holds_for(0.2, lambda: turns(gateway, "stuck") == ["stuck-0"])

    fleet.cli("cancel", "charge", "stuck-0", "--tenant", "acme")
    fleet.wait_drained()
    assert turns(gateway, "stuck") == ids(300, "stuck")
    assert fleet.topic("parked") not in fleet.kafka.topics()


def test_a_worker_whose_parked_topic_is_made_anew_ends_and_the_next_parks_there(fleet, gateway):
    gateway.script = lambda call: Reply(400 if call.id.endswith("-0") else 200)
    fleet.job(order={"strict": True})
    fleet.produce(keyed(["lost"], range(5)))
    worker = fleet.start()
    fleet.wait_drained()
    fleet.kafka.delete_topics([fleet.topic("parked")])
    worker.wait_log("must wait: .*parked")
    fleet.produce(keyed(["later"], range(3)))
    worker.may_exit = True
    fleet.start()
    assert worker.wait() == 1 and "was made anew or has lost records" in worker.log
    fleet.wait_drained()
    fleet.cli("dead", "discard", "--all", "--yes")
    wait_until(lambda: turns(gateway, "later") == ids(3, "later"))


@pytest.mark.slow
def test_strict_order_holds_while_jobs_die_workers_change_and_the_parked_topic_is_compacted(fleet, gateway, redis):
    troubles = [Reply(400), Reply(429), Reply(429), Reply(500), Reply(500, charge=True), *[Reply(hang=0.01)] * 35]
    gateway.script = lambda call: troubles[int(call.chance() * len(troubles))]
    use_small_buffer(fleet)
    retry = {"max_attempts": "unlimited"}
    fleet.job(partitions=4, order={"strict": True}, dependency="bank", retry=retry, timeouts=QUICK)
    fleet.start_many(2)
    parked, keys = fleet.topic("parked"), ids(30, "key")
    fleet.kafka.alter_topic(parked, {"segment.ms": 100, "min.cleanable.dirty.ratio": 0.01})

    def redrive_until(count):
        def redrive():
            fleet.cli("dead", "redrive", "--all", "--yes", status=None)
            return len(gateway.ledger) >= count

        wait_until(redrive, f"{count} charges")

    def replace(end):
        end(fleet.live()[0])
        fleet.start()

    def stall():
        worker = fleet.live()[0]
        worker.freeze()
        wait_until(lambda: len(fleet.kafka.members(fleet.name)) == 1)
        worker.thaw()

    def compact():
        wait_until(lambda: len(fleet.read("parked")) < fleet.kafka.ends(parked)[0] * 0.9, "compaction")

    kill, stop = (partial(replace, end) for end in (Worker.kill, Worker.stop))
    faults = [kill, redis.client.flushall, stall, stop, compact, kill, redis.client.flushall, kill]
    for turn, fault in enumerate(faults):
        fleet.produce(keyed(keys, range(5 * turn, 5 * turn + 5)))
        redrive_until(len(keys) * (5 * turn + 1))
        fault()
    count = 5 * len(faults)
    redrive_until(len(keys) * count)
    fleet.assert_charged_once(name for key in keys for name in ids(count, key))
    assert [turns(gateway, key) for key in keys] == [ids(count, key) for key in keys]
