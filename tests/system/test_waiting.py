"""Delayed jobs, long waits between retries, and limits on waiting."""

import time
from datetime import UTC, datetime

import pytest

from support import Record, Reply, holds_for, ids, wait_until


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def ago(seconds):
    return int((time.time() - seconds) * 1000)


def reasons(entries):
    return {entry.header("penstock-id"): entry.header("penstock-reason") for entry in entries}


@pytest.mark.libraries
@pytest.mark.long
def test_delayed_jobs_are_never_early_and_outlive_a_kill(fleet, gateway):
    fleet.job()
    worker = fleet.start()
    now = int(time.time())
    due = {f"in-{seconds}": now + seconds for seconds in (-60, 1, 3, 7, 13, 22)}
    for name, when in due.items():
        fleet.send(name, headers={"penstock-not-before": instant(when)})
    fleet.cli("send", "charge", "--id", "at", "--tenant", "acme", "--at", instant(now + 9), stdin="{}")
    due |= {"at": now + 9, "in": time.time() + 9}
    fleet.cli("send", "charge", "--id", "in", "--tenant", "acme", "--in", "9s", stdin="{}")
    wait_until(lambda: "in-3" in gateway.charged())
    worker.kill()
    fleet.start()
    fleet.assert_charged_once(due)
    assert [call.id for call in gateway.calls if call.time < due[call.id]] == []


@pytest.mark.parametrize("size", [5000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_jobs_delayed_for_an_hour_leave_memory_and_hold_up_nothing(fleet, gateway, size):
    fleet.config["buffer"] = {"jobs": 500}
    fleet.job()
    fleet.send(ids(size, "delayed"), headers={"penstock-not-before": instant(time.time() + 3600)})
    fleet.send("in-months", headers={"penstock-not-before": instant(time.time() + 200 * 86400)})
    fleet.send(ids(50))
    worker = fleet.start()
    wait_until(lambda: fleet.committed().get(0, 0) > 0)
    worker.kill()
    fleet.start()
    wait_until(lambda: fleet.lag() == 0 and len(gateway.ledger) >= 50)
    assert gateway.charged() == dict.fromkeys(ids(50), 1)
    wait_until(lambda: fleet.metric("buffer_jobs") < 50)
    committed = fleet.committed("wait")
    waiting = {job.header("id") for job in fleet.read("wait") if job.offset >= committed.get(job.partition, 0)}
    assert waiting == {*ids(size, "delayed"), "in-months"}


@pytest.mark.long
def test_a_long_retry_waits_in_kafka_and_comes_back_as_the_next_attempt(fleet, gateway):
    gateway.script = lambda call: Reply(429 if call.number == 1 else 200)
    fleet.job(retry={"base": "35s", "cap": "35s", "jitter": "none"})
    fleet.send("order", key="k", value="body", headers={"note": "kept"})
    worker = fleet.start()
    wait_until(lambda: fleet.lag() == 0)
    assert fleet.read("wait")
    worker.stop()
    fleet.start()
    fleet.assert_charged_once(["order"])
    first, second = gateway.calls
    assert second.time - first.time >= 34.95
    assert (second.attempt, second.body, second.record_key) == (2, b"body", "k")
    for header in ("idempotency-key", "penstock-header-note", "penstock-topic", "penstock-timestamp"):
        assert second.headers[header] == first.headers[header]
    assert len(fleet.read("charge")) == 1


def test_only_a_queue_timeout_or_a_deadline_kills_a_job_for_waiting(fleet):
    fleet.job("patient", timeouts={"total": "1m"})
    fleet.job("hurried", timeouts={"queue": "1h"})
    fleet.job("ordered", order="key")
    fleet.send("days-old", "patient", timestamp=ago(3 * 86400))
    fleet.send("in-time", "patient", headers={"penstock-deadline": instant(time.time() + 3600)})
    fleet.send("too-late", "patient", headers={"penstock-deadline": instant(time.time() - 1)})
    fleet.send("no-date", "patient", headers={"penstock-not-before": "tomorrow"})
    fleet.send("stale", "hurried", timestamp=ago(7200))
    fleet.send("fresh", "hurried", timestamp=ago(1800))
    fleet.send("just-due", "hurried", timestamp=ago(7200), headers={"penstock-not-before": instant(time.time())})
    fleet.send("out-of-turn", "ordered", key="k", headers={"penstock-not-before": instant(time.time() + 1)})
    fleet.start()
    fleet.assert_charged_once(["days-old", "in-time", "fresh", "just-due"])
    assert reasons(fleet.read("dead")) == {
        "too-late": "deadline",
        "stale": "queue-timeout",
        "no-date": "invalid",
        "out-of-turn": "invalid",
    }


def test_an_outage_longer_than_the_total_timeout_kills_no_job_that_was_not_tried(fleet, gateway):
    gateway.script = lambda call: Reply(429 if len(gateway.calls) == 1 else 200)
    fleet.config |= {"slots": 1, "dependencies": {"bank": {"breaker": {"failures": 1, "open_for": "7s"}}}}
    fleet.job(dependency="bank", timeouts={"attempt": "3s", "total": "4s"})
    fleet.send("tried")
    fleet.start()
    wait_until(lambda: fleet.metric("breaker_open") == 1 or fleet.lag() == 0)
    fleet.send(ids(20))
    holds_for(1, lambda: reasons(fleet.read("dead")).keys() <= {"tried"})
    fleet.assert_charged_once(ids(20))
    assert reasons(fleet.read("dead")) == {"tried": "deadline"}


def send_held_jobs(fleet, tenants, each):
    """They are so old that they would stay in the wait topic for longer than a test waits. Returns their ids."""
    records = [
        Record(headers={"id": f"{tenant}-{number}", "tenant": tenant}, timestamp=ago(3600))
        for number in range(each)
        for tenant in tenants
    ]
    fleet.produce(records)
    fleet.send("healthy")
    wait_until(lambda: "healthy" in fleet.gateway.charged())
    wait_until(lambda: any(job.partition == 4 for job in fleet.read("wait")))
    return [*(record.header("id") for record in records), "healthy"]


def test_jobs_that_made_room_behind_breakers_come_back_when_those_close(fleet, gateway):
    sick = set(ids(60, "tenant"))
    gateway.script = lambda call: Reply(429 if call.tenant in sick else 200)
    fleet.config |= {"buffer": {"jobs": 300}, "retry_budget": {"min_per_second": 1000}}
    fleet.config["dependencies"] = {"hooks": {"breaker": {"failures": 1, "open_for": "1s", "per": "tenant"}}}
    fleet.job(dependency="hooks", retry={"max_attempts": "unlimited"})
    fleet.start_many(2)
    fleet.send("not-yet", headers={"penstock-not-before": instant(time.time() + 900)})
    wanted = send_held_jobs(fleet, sick, 10)
    sick.clear()
    wait_until(lambda: len(gateway.ledger) >= len(wanted))
    assert gateway.charged() == dict.fromkeys(wanted, 1)


def test_a_retry_keeps_its_turn_at_the_budget_while_others_make_room(fleet, gateway):
    gateway.script = lambda call: Reply(429 if call.number == 1 and call.id != "healthy" else 200)
    fleet.config |= {"buffer": {"jobs": 300}, "retry_budget": {"ratio": 0, "min_per_second": 0}}
    fleet.config["dependencies"] = {"hooks": {"breaker": "off"}}
    fleet.job(dependency="hooks")
    worker = fleet.start()
    fleet.send("lone", tenant="quiet", timestamp=ago(3600))
    wait_until(lambda: worker.metrics().max("oldest_job_age_seconds", held="budget"))
    send_held_jobs(fleet, ids(60, "tenant"), 10)
    assert not gateway.charged()["lone"]
    fleet.config["retry_budget"] = {"min_per_second": 1000}
    fleet.reload()
    wait_until(lambda: gateway.charged()["lone"])


@pytest.mark.parametrize("restart", [False, True])
def test_jobs_that_made_room_in_a_pause_come_back_when_it_is_lifted(fleet, gateway, restart):
    fleet.config["buffer"] = {"jobs": 300}
    fleet.job()
    worker = fleet.start()
    tenants = ids(60, "tenant")
    fleet.produce((Record(key=f"pause/tenant/{tenant}", value="{}") for tenant in tenants), "state")
    fleet.cli("pause", "--tenant", "last")  # It returns once the worker has heard of it, and so of the others.
    wanted = send_held_jobs(fleet, tenants, 10)
    if restart:
        worker.stop()
    fleet.produce((Record(key=f"pause/tenant/{tenant}", value=None) for tenant in tenants), "state")
    if restart:
        fleet.start()
    fleet.assert_charged_once(wanted)
