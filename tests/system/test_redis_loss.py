"""Redis forgets, alone or together with a worker; no job is lost or done twice."""

import threading

import pytest

from support import FOREVER, Record, Reply, ids, outcome, wait_until

QUICK = {"attempt": "2s", "settle": "2s"}


def charge_slowly_until(gateway, event):
    gateway.script = lambda _: Reply(hang=0 if event.is_set() else 0.02)


@pytest.mark.libraries
def test_a_running_worker_goes_on_through_a_flush_a_restart_and_a_restore(fleet, gateway, redis):
    hurry = threading.Event()
    charge_slowly_until(gateway, hurry)
    # With no reconciler, any doubt would show in review.
    fleet.job(partitions=2, reconcile=False, on_unknown="review", timeouts={"attempt": "60s"})
    fleet.start()
    sent = []

    def run_some():
        goal = len(sent) + 100
        sent.extend(ids(300, f"round{len(sent)}"))
        fleet.send(sent[-300:])
        wait_until(lambda: len(gateway.ledger) >= goal)

    run_some()
    redis.client.flushall()
    run_some()
    redis.kill()
    redis.start()
    run_some()
    redis.client.save()
    run_some()
    redis.kill()
    redis.start()
    run_some()
    hurry.set()
    fleet.assert_charged_once(sent)
    assert fleet.read("review") == []


def test_an_old_snapshot_comes_back_while_the_worker_dies(fleet, gateway, redis):
    hurry = threading.Event()
    charge_slowly_until(gateway, hurry)
    fleet.job(partitions=2, timeouts=QUICK)
    fleet.send(ids(3000))
    worker = fleet.start()
    wait_until(lambda: len(gateway.ledger) >= 50)
    redis.client.save()
    goal = min(len(gateway.ledger) + 300, 3000)
    wait_until(lambda: len(gateway.ledger) >= goal)
    worker.kill()
    redis.kill()
    redis.start()
    hurry.set()
    fleet.start()
    fleet.assert_charged_once(ids(3000))
    assert fleet.read("review") == []


def test_a_flush_while_the_next_owner_reads_again_what_was_finished(fleet, gateway, redis):
    hurry = threading.Event()
    charge_slowly_until(gateway, hurry)
    fleet.job(timeouts=QUICK)
    fleet.send(ids(3000))
    worker = fleet.start()
    wait_until(lambda: len(gateway.ledger) >= 200)
    worker.kill()
    hurry.set()

    # A full Redis holds the next owner just short of its claims, with the old epoch learned and the jobs read.
    redis.client.config_set("maxmemory", 1)
    fleet.start(wait=False).wait_log("maxmemory")
    wait_until(lambda: fleet.metric("buffer_jobs") > 0 or fleet.lag() == 0)
    redis.client.flushall()
    redis.client.config_set("maxmemory", 0)
    fleet.assert_charged_once(ids(3000))


def test_an_unknown_job_in_the_wait_topic_stays_unknown_through_a_flush(fleet, gateway, redis):
    flushed = threading.Event()
    gateway.script = lambda _: Reply(500, charge=True)
    gateway.reconcile_script = lambda call: gateway.look_up(call) if flushed.is_set() else outcome("pending")
    # Short waits go to the wait topic when they fill the buffer.
    fleet.config |= {"slots": 4, "buffer": {"jobs": 16}, "dependencies": {"gateway": {"breaker": "off"}}}
    fleet.job(tenant=None, dependency="gateway", retry={"base": "3s", "cap": "3s", "jitter": "none"}, timeouts=QUICK)
    fleet.send(ids(24))
    worker = fleet.start()
    wait_until(lambda: len(gateway.calls) == 24 and fleet.read("wait"))
    worker.stop()
    redis.client.flushall()
    flushed.set()
    fleet.start()
    fleet.assert_charged_once(ids(24))
    assert fleet.read("review") == []


def test_a_restart_or_a_long_rest_with_nothing_in_flight_causes_no_doubt(fleet, gateway, redis):
    fleet.job(reconcile=False, on_unknown="review", keep="1s")
    fleet.send(ids(5, "first"))
    worker = fleet.start()
    fleet.wait_drained()
    redis.kill()
    redis.start()
    fleet.send(ids(5, "second"))
    fleet.wait_drained()
    worker.stop()

    wait_until(lambda: not redis.client.keys(f"{{{fleet.name}}}:{'?' * 16}"), "the records to expire")
    fleet.send(ids(5, "third"))
    worker = fleet.start()
    fleet.wait_drained()
    worker.stop()

    redis.kill()
    redis.start()
    fleet.send(ids(5, "fourth"))
    fleet.start()
    fleet.assert_charged_once(name for prefix in ("first", "second", "third", "fourth") for name in ids(5, prefix))
    assert fleet.read("review") == []


def test_a_flush_under_a_running_attempt_then_a_commit_then_a_death(fleet, gateway, redis):
    gate = threading.Event()
    gateway.script = lambda call: Reply(hang=FOREVER) if call.id == "order" else Reply(gate=gate)
    fleet.job(reconcile=False, on_unknown="review", timeouts={"attempt": "6s"})
    fleet.send(["earlier", "order"])
    worker = fleet.start()
    wait_until(lambda: len(gateway.calls) == 2)
    redis.client.flushall()
    wait_until(lambda: redis.client.exists(f"{{{fleet.name}}}:epoch"))
    gate.set()
    wait_until(lambda: fleet.lag() < 2)
    worker.kill()

    fleet.start()
    fleet.assert_charged_once(["earlier", "order"])
    (entry, *_) = (entry for entry in fleet.read("review") if entry.header("penstock-id") == "order")
    assert entry.header("penstock-applied") == "unknown"


def flush_and_kill_together(fleet, worker):
    worker.freeze()
    fleet.redis.client.flushall()
    worker.kill()
    fleet.start()


def assert_little_doubt(fleet, gateway):
    doubted = {call.id for call in gateway.reconciles} | {entry.header("penstock-id") for entry in fleet.read("review")}
    assert 0 < len(doubted) <= 2 * fleet.config["buffer"]["jobs"]


@pytest.mark.parametrize("count", [10_000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.long
def test_a_flush_and_a_kill_put_little_of_a_backlog_in_doubt(fleet, gateway, count):
    fleet.config |= {"slots": 64, "buffer": {"jobs": 500}}
    fleet.job(partitions=3, timeouts=QUICK)
    fleet.send(ids(count))
    gateway.script = lambda _: Reply(hang=FOREVER if len(gateway.calls) > 1000 else 0)
    worker = fleet.start()
    wait_until(lambda: len(gateway.calls) > 1010)
    gateway.script = lambda _: Reply()
    flush_and_kill_together(fleet, worker)
    fleet.wait_drained(timeout=600)
    fleet.assert_charged_once(ids(count))
    assert_little_doubt(fleet, gateway)


@pytest.mark.parametrize("count", [5_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_flush_and_a_kill_put_little_of_a_flood_in_doubt(fleet, gateway, count):
    hurry = threading.Event()
    gateway.script = lambda call: Reply(hang=0.2 if call.tenant == "flooder" and not hurry.is_set() else 0)
    fleet.config |= {"slots": 64, "buffer": {"jobs": 500}, "tenants": {"flooder": {"concurrency": 32}}}
    fleet.job(timeouts=QUICK)
    fleet.send(ids(count, "flood"), tenant="flooder")
    fleet.send(ids(20, "quiet"), tenant="quiet")
    worker = fleet.start()
    wait_until(lambda: gateway.charged().keys() >= set(ids(20, "quiet")))
    flush_and_kill_together(fleet, worker)
    hurry.set()
    fleet.wait_drained(timeout=3600)
    fleet.assert_charged_once(ids(count, "flood") + ids(20, "quiet"))
    assert_little_doubt(fleet, gateway)


@pytest.mark.long
def test_jobs_that_finished_before_a_flush_stay_in_doubt_when_a_later_owner_merges_ranges(fleet, gateway, redis):
    """A paused tenant's jobs alternate with finished ones, until the ranges no longer fit a checkpoint."""

    def run_beside_paused(names):
        tenants = ("paused", "acme")
        fleet.produce(Record(headers={"id": f"{who}-{name}", "tenant": who}) for name in names for who in tenants)
        wait_until(lambda: all(f"acme-{name}" in charged for charged in [gateway.charged()] for name in names))

    fleet.config["buffer"] = {"jobs": 50_000, "bytes": "128MiB"}
    fleet.job(timeouts=QUICK)
    fleet.start().stop()
    fleet.cli("pause", "--tenant", "paused")
    worker = fleet.start()
    run_beside_paused(ids(100, "early"))
    worker.stop()
    redis.client.flushall()

    worker = fleet.start()
    run_beside_paused(ids(2200, "late"))
    worker.stop()

    fleet.cli("resume", "--tenant", "paused")
    fleet.start()
    fleet.assert_charged_once(
        f"{who}-{name}" for name in ids(100, "early") + ids(2200, "late") for who in ("paused", "acme")
    )


@pytest.mark.long
def test_a_second_copy_of_a_retry_that_comes_after_a_flush_is_reconciled(fleet, gateway, redis):
    gateway.script = lambda call: Reply(429, headers={"Retry-After": "31"}) if call.number == 1 else Reply()
    fleet.job()
    fleet.send("one")
    worker = fleet.start()
    fleet.assert_charged_once(["one"])
    redis.client.flushall()
    worker.wait_log("Redis restarted")

    # A crash between a move and its commit leaves such a copy.
    retry = fleet.read("ready")[-1]
    headers = {name: value for name, value in dict(retry.headers).items() if name != "penstock-move"}
    fleet.produce([Record(retry.value, key=retry.key, headers=headers)], "ready")
    wait_until(lambda: len(gateway.ledger) > 1 or gateway.reconciles)
    fleet.assert_charged_once(["one"])


def test_a_second_copy_that_finds_an_older_record_after_a_failover_is_reconciled(fleet, gateway, redis):
    gateway.script = lambda call: Reply(429 if call.number == 1 else 200)
    fleet.config["retry_budget"] = {"ratio": 0, "min_per_second": 0}
    fleet.job(timeouts=QUICK)
    fleet.send("one")
    worker = fleet.start()
    wait_until(lambda: worker.metrics().max("oldest_job_age_seconds", held="budget"))
    redis.client.save()
    del fleet.config["retry_budget"]
    fleet.reload()
    fleet.assert_charged_once(["one"])

    # The snapshot says that the job waits for its retry, as a replica that was behind would.
    redis.kill()
    redis.start()
    fleet.send("one")
    fleet.assert_charged_once(["one"])
    assert [call.id for call in gateway.reconciles] == ["one"]
