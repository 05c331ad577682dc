"""Schedules on real servers. Downtime is made by writing an old fire time to the state topic."""

import json
import random
import time
from datetime import UTC, datetime

import pytest

from support import Record, Reply, wait_until

MINUTE, DAY = 60, 86400


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Schedules:
    """Daily ones whose last fire time was an hour ago, so that none comes during a test."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.last = int(time.time()) // MINUTE * MINUTE - 3600
        fleet.job("report", topic=None, id=None, tenant=None, timeouts={"attempt": "60s"})
        fleet.config["schedules"] = {}
        fleet.kafka.create_topic(fleet.topic("state"), 1, {"cleanup.policy": "compact"})

    def add(self, name, down_since=None, **settings):
        daily = datetime.fromtimestamp(self.last, UTC).strftime("%M %H * * *")
        self.fleet.config["schedules"][name] = {"cron": daily, "zone": "UTC", "job": "report", **settings}
        if down_since is not None:
            self.write(f"fired/{name}", handled=down_since * 1000)

    def write(self, key, **fields):
        self.fleet.kafka.produce(self.fleet.topic("state"), [Record(json.dumps({"format": 1, **fields}), key)])

    def days_ago(self, *days):
        return [stamp(self.last - count * DAY) for count in days]

    def runs(self, name):
        """The fire times that took effect, in that order."""
        pairs = [json.loads(call.id) for call in self.fleet.gateway.ledger[:]]
        return [fire_time for schedule, fire_time in pairs if schedule == name]

    def listed(self):
        return {row["id"]: row for row in self.fleet.cli_json("schedule", "list")}

    def audited(self, *fields):
        return [tuple(map(json.loads(record.value).get, fields)) for record in self.fleet.read("audit")]

    def settle(self):
        def idle():
            rows = self.listed().values()
            return not any(row["running"] or ("overdue_since" in row and not row["paused"]) for row in rows)

        wait_until(idle, "every schedule to be up to date")
        self.fleet.wait_drained()

    def wait_metric(self, name, value, **labels):
        wait_until(lambda: self.fleet.metric(name, **labels) == value, f"{name} {labels} to be {value}")


@pytest.fixture
def schedules(fleet):
    return Schedules(fleet)


@pytest.mark.threads
def test_three_missed_days(fleet, gateway, schedules):
    since = schedules.last - 3 * DAY
    for catch_up in ("each", "coalesce", "skip"):
        schedules.add(catch_up, since, catch_up=catch_up, overlap="allow", tenant=catch_up, body={"to": "all"})
    schedules.add("bounded", since, catch_up="each", catch_up_limit=2)
    schedules.add("late", since, catch_up="each", late="2h")
    schedules.add("new", catch_up="each")
    schedules.add("changed", catch_up="each")
    schedules.write("fired/changed", handled=since * 1000, timing="@yearly UTC")
    gateway.script = lambda call: Reply(429) if call.number == 1 else Reply(delay=0.3)
    fleet.start()
    schedules.settle()

    assert {name: schedules.runs(name) for name in fleet.config["schedules"]} == {
        "each": schedules.days_ago(2, 1, 0),
        "coalesce": schedules.days_ago(0),
        "skip": [],
        "bounded": schedules.days_ago(1, 0),
        "late": schedules.days_ago(0),
        "new": [],
        "changed": [],
    }
    assert gateway.peak["tenant:each"] == 1
    first, retry = [call for call in gateway.calls if call.tenant == "coalesce"]
    assert (first.attempt, retry.attempt) == (1, 2)
    assert (first.key, first.id, first.body) == (retry.key, retry.id, retry.body)
    assert json.loads(retry.body) == {"to": "all"}
    assert [retry.headers["penstock-fire-time"]] == schedules.days_ago(0)
    for name, reason, count in [("skip", "catch-up", 3), ("bounded", "limit", 1), ("late", "late", 2)]:
        schedules.wait_metric("schedule_missed_total", count, schedule=name, reason=reason)
    schedules.wait_metric("schedule_late_total", 3, schedule="each")


def test_overlap_while_the_last_run_is_unfinished(fleet, schedules):
    before = (schedules.last - DAY) * 1000
    for overlap in ("allow", "skip", "serial"):
        schedules.add(overlap, overlap=overlap)
        schedules.write(f"fired/{overlap}", handled=before, fired=before)
    fleet.start()
    wait_until(lambda: schedules.runs("allow"))
    schedules.wait_metric("schedule_missed_total", 1, schedule="skip", reason="overlap")
    wait_until(lambda: fleet.metric("schedule_overdue_seconds", schedule="serial") >= 3600)
    assert not schedules.runs("serial")

    schedules.write("ended/skip", fire_time=before)
    release = ("schedule", "release", "serial", "--note", "retention took it")
    assert fleet.cli_json(*release) == [{"schedule": "serial", "changed": True, "fire_time": stamp(before / 1000)}]
    for overlap in ("skip", "serial"):
        schedules.write(f"ended/{overlap}", fire_time=before - DAY * 1000)  # An older run that was redriven.
    schedules.settle()
    assert schedules.runs("allow") == schedules.runs("serial") == schedules.days_ago(0)
    assert not schedules.runs("skip")
    assert "Nothing changed" in fleet.cli(*release).stdout
    assert schedules.audited("action", "name", "note") == [("release", "serial", "retention took it")]


def test_a_dead_run_lets_the_next_one_start_and_a_workflow_counts_as_one_run(fleet, gateway, schedules):
    del fleet.config["jobs"]["report"]
    for step in ("fetch", "send"):
        fleet.job(step, topic=None, id=None, tenant=None)
    fleet.config["workflows"] = {"digest": {"steps": ["fetch", "send"]}}
    schedules.add("digest", schedules.last - 3 * DAY, catch_up="each", workflow="digest", job=None)
    first, second, third = schedules.days_ago(2, 1, 0)
    gateway.script = lambda call: Reply(400) if first in call.id else Reply(delay=0.3)
    fleet.start()
    schedules.settle()
    assert [(call.job, call.headers["penstock-fire-time"]) for call in gateway.calls] == [
        ("fetch", first),
        *((step, fire_time) for fire_time in (second, third) for step in ("fetch", "send")),
    ]
    assert [json.loads(entry.header("penstock-id")) for entry in fleet.entries("dead", 1)] == [["digest", first]]


def test_late_and_deadline_travel_with_the_run(fleet, gateway, schedules):
    schedules.add("daily", schedules.last - DAY, late="2h", deadline="3h")
    fleet.start()
    schedules.settle()
    (fire,) = fleet.read("ready")
    assert fire.header("penstock-valid-until") == stamp(schedules.last + 2 * 3600)
    assert fire.header("penstock-run-deadline") == stamp(schedules.last + 3 * 3600)

    # The same record under other ids, as if it had waited in the ready topic for too long.
    for limit in ("penstock-valid-until", "penstock-run-deadline"):
        headers = {**dict(fire.header_list()), "penstock-id": limit, limit: stamp(schedules.last + MINUTE)}
        fleet.produce([Record(fire.value, headers=headers)], "ready")
    fleet.wait_drained()
    assert len(gateway.calls) == 1
    (dead,) = fleet.entries("dead", 1)
    assert (dead.header("penstock-id"), dead.header("penstock-reason")) == ("penstock-run-deadline", "deadline")
    schedules.wait_metric("jobs_total", 1, ending="dropped", reason="queue-timeout")
    assert len([record for record in fleet.read("state") if record.key == b"ended/daily"]) == 3


def test_a_pause_and_a_wiped_redis_neither_repeat_nor_skip_a_fire_time(fleet, redis, schedules):
    schedules.add("ran", schedules.last - 2 * DAY, catch_up="each")
    schedules.add("paused", schedules.last - 2 * DAY, catch_up="each")
    fleet.kafka.create_topic(fleet.topic("audit"), 1, {"retention.ms": -1})
    fleet.cli("pause", "--schedule", "paused")
    worker = fleet.start()
    schedules.settle()
    assert (schedules.runs("ran"), schedules.runs("paused")) == (schedules.days_ago(1, 0), [])
    rows = schedules.listed()
    assert [rows["ran"]["last_fire"], rows["ran"]["next"][0]] == schedules.days_ago(0, -1)
    assert [rows["paused"]["overdue_since"]] == schedules.days_ago(1)
    assert "still due" in fleet.cli("schedule", "backfill", "paused", "--from", "3d", status=1).stderr

    worker.stop()
    redis.client.flushall()
    fleet.start()
    fleet.cli("resume", "--schedule", "paused")
    schedules.settle()
    assert schedules.runs("ran") == schedules.runs("paused") == schedules.days_ago(1, 0)


def test_a_pause_goes_with_a_state_topic_that_is_made_anew(fleet, kafka, schedules):
    schedules.add("ran", schedules.last - 2 * DAY, catch_up="each")
    schedules.add("paused", schedules.last - 2 * DAY, catch_up="each")
    kafka.create_topic(fleet.topic("audit"), 1, {"retention.ms": -1})
    fleet.cli("pause", "--schedule", "paused")
    fleet.start()
    schedules.settle()
    kafka.delete_topics([fleet.topic("state")])
    wait_until(lambda: fleet.topic("state") not in kafka.topics())
    kafka.create_topic(fleet.topic("state"), 1, {"cleanup.policy": "compact"})
    schedules.write("fired/paused", handled=(schedules.last - 2 * DAY) * 1000)
    wait_until(lambda: len(schedules.runs("paused")) == 2)
    assert schedules.runs("ran") == schedules.runs("paused") == schedules.days_ago(1, 0)


def test_backfill_runs_only_what_has_not_run(fleet, gateway, schedules):
    schedules.add("daily", schedules.last - DAY, deadline="2h", late="2h")
    fleet.start()
    schedules.settle()
    backfill = ("schedule", "backfill", "daily", "--from", *schedules.days_ago(2))
    assert fleet.cli(*backfill, "--dry-run").stdout.split() == schedules.days_ago(2, 1, 0)
    assert len(fleet.read("ready")) == 1
    for _ in range(2):
        assert [row["fire_time"] for row in fleet.cli_json(*backfill)] == schedules.days_ago(2, 1, 0)
    schedules.settle()
    assert sorted(schedules.runs("daily")) == schedules.days_ago(2, 1, 0)
    assert not fleet.read("review")
    assert schedules.audited("action", "name", "from") == [("backfill", "daily", *schedules.days_ago(2))] * 2
    assert "has not come" in fleet.cli(*backfill, "--until", *schedules.days_ago(-1), status=2).stderr


def test_a_fire_that_kafka_refuses_stays_due_and_holds_up_no_other(fleet, schedules):
    fleet.config["topics"]["partitions"] = 1
    fleet.kafka.create_topic(fleet.topic("ready"), 1, {"retention.ms": -1, "max.message.bytes": 20_000})
    schedules.add("large", schedules.last - DAY, body=random.Random(1).randbytes(30_000).hex())
    schedules.add("small", schedules.last - DAY)
    fleet.start().wait_log("cannot fire schedules")
    wait_until(lambda: schedules.runs("small"))
    assert [schedules.listed()["large"]["overdue_since"]] == schedules.days_ago(0)
    fleet.kafka.alter_topic(fleet.topic("ready"), {"max.message.bytes": 1_000_000})
    schedules.settle()
    assert schedules.runs("large") == schedules.runs("small") == schedules.days_ago(0)


def test_a_record_from_a_later_release_holds_only_its_own_schedule(fleet, schedules):
    fleet.config["calendars"] = {"office": {"weekdays": ["mon"], "until": stamp(time.time() + 10 * DAY)[:10]}}
    schedules.add("newer", schedules.last - DAY)
    schedules.write("fired/newer", format=2, handled=1)
    schedules.add("sound", schedules.last - DAY)
    schedules.add("office", calendar="office")
    worker = fleet.start()
    worker.wait_log("fired/newer .* later release")
    worker.wait_log(r"calendar office runs out in (9|10) days")
    wait_until(lambda: schedules.runs("sound"))
    assert len(fleet.read("ready")) == 1
    assert fleet.metric("schedule_calendar_left_seconds", calendar="office") in (9 * DAY, 10 * DAY)


@pytest.mark.long
def test_three_workers_killed_at_random_run_each_fire_time_once(fleet, gateway, schedules):
    """The one test that sees a minute turn."""
    start = int(time.time()) // MINUTE * MINUTE
    schedules.add("minutely", start - 20 * MINUTE, cron="* * * * *", catch_up="each", overlap="serial")
    fleet.config["jobs"]["report"]["timeouts"]["attempt"] = "3s"
    gateway.script = lambda _: Reply(delay=0.1)
    rng = random.Random(start)
    fleet.start_many(3)
    for kill in range(3):
        goal = min(len(gateway.calls) + rng.randint(1, 5), 20)
        wait_until(lambda goal=goal: len(gateway.calls) >= goal)
        leaders = [worker for worker in fleet.live() if worker.metrics().sum("leader")]
        rng.choice(leaders if leaders and kill != 1 else fleet.live()).kill()
        fleet.start(wait=False).wait_log("admin server listening")
    wait_until(lambda: stamp(start + MINUTE) in schedules.runs("minutely"), timeout=240)
    schedules.settle()
    runs = schedules.runs("minutely")
    assert runs == [stamp(start + (number - 19) * MINUTE) for number in range(len(runs))]


def test_backfill_takes_a_run_that_has_ended_as_decided(fleet, schedules):
    schedules.add("daily", schedules.last - DAY)
    schedules.write("ended/daily", fire_time=schedules.last * 1000)
    for topic in ("ready", "audit"):
        fleet.kafka.create_topic(fleet.topic(topic))
    rows = fleet.cli_json("schedule", "backfill", "daily", "--from", *schedules.days_ago(0))
    assert [row["fire_time"] for row in rows] == schedules.days_ago(0)
