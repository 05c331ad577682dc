"""What one build stores, the other opens: through an upgrade, a mixed fleet and a rollback."""

import json
import re
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest

from support import BUILD, FOREVER, Record, Reply, ids, outcome, wait_until

TODAY = BUILD / "penstock"
DAY = 86400
WAIT_SECONDS = 34  # A wait of under 30 seconds stays in memory, and these must go through the wait topic.
BUFFER_JOBS = 200
DRAFT = {"pages": 3}
PARTITIONS = (0, 1)


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def lanes_behind(fleet):
    """How many the committed checkpoints name. docs/formats.md has the layout."""
    last, more = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdef", "ghijklmnopqrstuvwxyz0123456789-_"
    count = 0
    for metadata in fleet.kafka.commit_metadata(fleet.name, fleet.topic("charge")):
        words = re.findall("[g-z0-9_-]*[A-Za-f]", metadata.rpartition(":")[2])
        numbers = [sum((last + more).index(digit) % 32 << 5 * at for at, digit in enumerate(word)) for word in words]
        entries = numbers[6:]
        while entries:
            count += entries[0] == 2
            entries = entries[5 + 2 * entries[4] :]
    return count


class Work:
    """Rounds of jobs in every state. An id is ROUND/KIND/PARTITION, and the gateway treats it by its kind.

    Nothing that a round leaves unfinished can end before that round is opened, however slow the machine is."""

    def __init__(self, fleet, rounds):
        self.fleet, self.gateway = fleet, fleet.gateway
        self.opened = set()
        self.wanted = set()  # (job type, id) of all that must take effect.
        self.due = {}
        self.gateway.script, self.gateway.reconcile_script = self.answer, self.reconcile

        fleet.config |= {
            "buffer": {"jobs": BUFFER_JOBS},
            "slots": 32,
            "retry_budget": {"min_per_second": 100},
            "dependencies": {"bank": {"concurrency": 32, "breaker": "off"}},
            "tenants": {"default": {"concurrency": 16, "rate": "1000/s"}},
        }
        common = {"dependency": "bank", "retry": {"max_attempts": "unlimited", "base": "250ms"}}
        fleet.job("charge", partitions=2, timeouts={"attempt": "5s"}, **common)
        fleet.job("refund", partitions=2, reconcile=False, on_unknown="review", timeouts={"attempt": "1m"}, **common)
        for name in ("draft", "withdraw", "mail", "digest"):
            fleet.job(name, topic=None, id=None, tenant=None, **common)
        fleet.kafka.create_topic(fleet.topic("report"), 2)
        steps = [{"job": "draft", "compensate": "withdraw"}, {"approval": "sign-off"}, "mail"]
        source = {"topic": fleet.topic("report"), "id": "header:id", "tenant": "header:tenant"}
        fleet.config["workflows"] = {"report": {**source, "steps": steps}}

        # A schedule that is catching up, with one missed day for each round. Its next time is 23 hours away.
        latest = int(time.time()) // 60 * 60 - 3600
        cron = datetime.fromtimestamp(latest, UTC).strftime("%M %H * * *")
        fleet.config["schedules"] = {"daily": {"cron": cron, "zone": "UTC", "job": "digest", "catch_up": "each"}}
        self.fires = {name: f'["daily","{instant(latest - DAY * ago)}"]' for ago, name in enumerate(reversed(rounds))}
        fleet.kafka.create_topic(fleet.topic("state"), 1, {"cleanup.policy": "compact"})
        fired = {"format": 1, "handled": (latest - DAY * len(rounds)) * 1000}
        fleet.kafka.produce(fleet.topic("state"), [Record(json.dumps(fired), "fired/daily")])

    # ---- The gateway ----

    def answer(self, call):
        if call.job == "digest":
            return Reply(200 if call.id in [self.fires[name] for name in self.opened.copy()] else 429)
        name, kind, _ = call.id.split("/")
        first = {
            "running-charged": Reply(charge=True, hang=FOREVER),
            "running-lost": Reply(charge=False, hang=FOREVER),
            "parked": Reply(429, headers={"Retry-After": str(WAIT_SECONDS)}),
            "redriven": Reply(400),
            "discarded": Reply(400),
            "unknown-charged": Reply(500, charge=True),
            "unknown-lost": Reply(500),
        }
        if call.number == 1 and kind in first:
            if kind == "parked":
                self.due[call.id] = call.time + WAIT_SECONDS
            return first[kind]
        if kind in ("retrying", "parked", "delayed", "drafting") and name not in self.opened:
            return Reply(429)
        return Reply(body=json.dumps(DRAFT).encode())

    def reconcile(self, call):
        held = "/running-" in call.id and call.id.split("/")[0] not in self.opened
        return outcome("pending") if held else self.gateway.look_up(call)

    # ---- One round ----

    def send(self, name, kinds, job="charge", tenant="acme", headers=()):
        """One of each kind to each partition, so that every worker has some. Returns the ids."""
        places = {f"{name}/{kind}/{partition}": partition for kind in kinds for partition in PARTITIONS}
        records = [
            Record(headers={"id": id, "tenant": tenant, **dict(headers)}, partition=partition)
            for id, partition in places.items()
        ]
        self.fleet.produce(records, job)
        return set(places)

    def entries(self, program, queue):
        return {row["id"]: row for row in self.fleet.cli_json(queue, "list", program=program)}

    def leave(self, name, program):
        """Brings the running workers to the middle of everything, with `program` for commands."""
        fleet, gateway = self.fleet, self.gateway
        due = int(time.time()) + WAIT_SECONDS
        delayed = self.send(name, ["delayed"], headers={"penstock-not-before": instant(due)})
        self.due |= dict.fromkeys(delayed, due)
        parked = self.send(name, ["parked"])
        waiting = parked | delayed

        def in_wait_topic():
            # On a machine that stalls, a delayed job can be read too near its time to go there.
            expected = waiting if time.time() < due else parked
            return {record.header("penstock-id") for record in fleet.read("wait")} >= expected

        wait_until(in_wait_topic)

        fleet.cli("pause", "--tenant", "globex", "--note", name, program=program)
        wait_until(lambda: all(name in worker.get("/api/status")[1] for worker in fleet.live()), "the pause")
        paused = self.send(name, ids(BUFFER_JOBS, "paused"), tenant="globex")
        done = self.send(name, ids(BUFFER_JOBS, "done"))
        self.send(name, ["redriven", "discarded"])
        self.send(name, ["unknown-charged", "unknown-lost"], "refund")
        self.send(name, ["approved", "rejected", "drafting"], "report")
        wait_until(lambda: gateway.charged().keys() >= done, "the jobs behind the paused ones")
        wait_until(lambda: lanes_behind(fleet), "a checkpoint with a lane that is behind")
        wait_until(lambda: (len(self.entries(program, "dead")), len(self.entries(program, "review"))) == (4, 8))

        called = self.send(name, ["retrying", "running-charged", "running-lost"])
        wait_until(lambda: {call.id for call in gateway.calls[:]} >= {*called, self.fires[name]})

        def each(*kinds):
            return [f"{name}/{kind}/{partition}" for kind in kinds for partition in PARTITIONS]

        for job, names in {
            "charge": [*paused, *done, *waiting, *called, *each("redriven")],
            "refund": each("unknown-charged", "unknown-lost"),
            "draft": each("approved", "rejected", "drafting"),
            "mail": each("approved", "drafting"),
            "withdraw": each("rejected"),
            "digest": [self.fires[name]],
        }.items():
            self.wanted |= {(job, id) for id in names}

    def finish(self, name, program):
        """Has the running workers finish a round, with `program` for every decision."""
        fleet, gateway = self.fleet, self.gateway
        self.opened.add(name)
        again = self.send(name, ids(10, "done"))

        def decide(queue, kind, reason, *words):
            rows = [row for id, row in self.entries(program, queue).items() if id.startswith(f"{name}/{kind}/")]
            assert [row["reason"] for row in rows] == [reason] * len(PARTITIONS), kind
            fleet.cli(queue, *words, *(row["entry"] for row in rows), "--yes", program=program)

        decide("dead", "redriven", "failed", "redrive")
        decide("dead", "discarded", "failed", "discard")
        decide("review", "unknown-charged", "unknown", "resolve", "--as", "done")
        decide("review", "unknown-lost", "unknown", "resolve", "--as", "retry")
        decide("review", "approved", "approval", "resolve", "--as", "approved")
        decide("review", "rejected", "approval", "resolve", "--as", "rejected")
        wait_until(lambda: sum("/drafting/" in id for id in self.entries(program, "review")) == len(PARTITIONS))
        decide("review", "drafting", "approval", "resolve", "--as", "approved")
        (explained,) = fleet.cli_json("explain", "charge", min(again), "--tenant", "acme", program=program)
        assert explained["state"] == "done"

        assert [pause["note"] for pause in fleet.cli_json("status", program=program)[0]["pauses"]] == [name]
        assert not [call.id for call in gateway.calls[:] if call.id.startswith(f"{name}/paused")]
        fleet.cli("resume", "--tenant", "globex", program=program)
        wait_until(lambda: self.effects().keys() >= self.wanted, f"every job of the round '{name}'")
        wait_until(lambda: fleet.lag("charge") == fleet.lag("refund") == fleet.lag("report") == 0)
        self.judge()

    # ---- Judging ----

    def effects(self):
        return Counter((call.job, call.id) for call in self.gateway.ledger[:])

    def judge(self):
        effects, wanted = self.effects(), Counter(self.wanted)
        assert not effects - wanted, "done twice, or by mistake"
        assert not wanted - effects, "lost"
        attempts = defaultdict(list)
        for call in self.gateway.calls[:]:
            attempts[call.job, call.id].append(call)
            assert call.time >= self.due.get(call.id, 0) or (call.number == 1 and "/parked/" in call.id), call.id
            assert call.job != "mail" or json.loads(call.body)["outputs"]["draft"] == DRAFT
        for operation, calls in attempts.items():
            assert len({call.key for call in calls}) == 1, f"the idempotency key of {operation} changed"
            numbers = [call.attempt for call in calls]
            assert numbers == sorted(set(numbers)), f"the attempts of {operation} were counted anew"


def test_upgrade_then_side_by_side_then_rollback(fleet, redis, release):
    work = Work(fleet, ["upgrade", "mixed", "rollback"])
    release.use_documented_acl(fleet)
    builds = (release.program, TODAY)

    def topics():
        return {topic for topic in fleet.kafka.topics() if fleet.name in topic}

    def assert_both_see_the_same():
        for command in (["dead", "list", "--full"], ["review", "list", "--full"]):
            old, new = ({(row["entry"], row["id"], row["reason"], row["value"]) for row in rows}
                        for rows in (fleet.cli_json(*command, program=program) for program in builds))  # fmt: skip
            assert old == new

    def kill_all():
        for worker in fleet.live():
            worker.kill()

    fleet.start_many(2, program=release.program)
    work.leave("upgrade", release.program)
    kill_all()
    topics_of_the_release = topics()
    assert_both_see_the_same()
    today = fleet.start()
    work.finish("upgrade", TODAY)

    (released,) = fleet.start_many(1, program=release.program)
    for program in builds:
        wait_until(lambda program=program: len(fleet.cli_json("status", program=program)[0]["workers"]) == 2)
    for worker in (today, released):
        wait_until(lambda worker=worker: worker.metrics().sum("assigned_partitions", topic=fleet.topic("charge")) == 1)
    work.leave("mixed", release.program)
    assert_both_see_the_same()
    work.finish("mixed", TODAY)
    released.stop()

    work.leave("rollback", TODAY)
    kill_all()
    assert_both_see_the_same()
    fleet.start(program=release.program)
    work.finish("rollback", release.program)

    fleet.wait_drained()
    work.judge()
    assert [work.entries(program, queue) for program in builds for queue in ("dead", "review")] == [{}] * 4
    assert topics() == topics_of_the_release
    assert redis.client.acl_log() == []


@pytest.mark.parametrize("direction", ["upgrade", "rollback"])
def test_a_checkpoint_alone_keeps_finished_jobs_from_running_again(fleet, gateway, redis, release, direction):
    """While a job's record lasts, it hides a checkpoint that was misread."""
    writer, reader = (release.program, TODAY) if direction == "upgrade" else (TODAY, release.program)
    records = {}  # Whether each key was in Redis during its call. A wrong key would seem to have expired.

    def answer(call):
        key = f"{{{fleet.name}}}:".encode() + bytes.fromhex(call.key)
        records[key] = redis.client.exists(key)
        return Reply()

    gateway.script = answer
    fleet.config["buffer"] = {"jobs": BUFFER_JOBS}
    fleet.job(keep="1s")
    fleet.cli("pause", "--tenant", "globex", program=writer)
    paused, done = ids(2 * BUFFER_JOBS, "paused"), ids(2 * BUFFER_JOBS, "done")
    fleet.send(paused, tenant="globex")
    fleet.send(done)
    worker = fleet.start(program=writer)
    wait_until(lambda: len(gateway.ledger) == len(done) and lanes_behind(fleet))
    worker.stop()
    assert any(records.values())
    wait_until(lambda: not redis.client.exists(*records))
    reconciles = len(gateway.reconciles)

    fleet.cli("resume", "--tenant", "globex", program=reader)
    fleet.start(program=reader)
    fleet.assert_charged_once([*paused, *done])
    assert not [call.id for call in gateway.reconciles[reconciles:] if call.id in done]


def test_a_run_that_the_release_began_compensates_only_steps_that_ran(fleet, gateway, release):
    """Such a run does not carry its steps, and the deploy adds one before the place where it waits."""
    fleet.kafka.create_topic(fleet.topic("order"), 1)
    steps = [{"job": "reserve", "compensate": "release"}, {"approval": "boss"}]
    for name in ("reserve", "release"):
        fleet.job(name, topic=None, id=None, tenant=None)
    fleet.config["workflows"] = {"order": {"topic": fleet.topic("order"), "id": "header:id", "steps": steps}}
    worker = fleet.start(program=release.program)
    fleet.send("old", job="order")
    fleet.entries("review", 1)
    worker.stop()

    for name in ("deposit", "refund"):
        fleet.job(name, topic=None, id=None, tenant=None)
    steps.insert(1, {"job": "deposit", "compensate": "refund"})
    fleet.start()
    fleet.cli("review", "resolve", "--all", "--as", "rejected", "--yes")
    wait_until(lambda: len(gateway.ledger) > 1)
    fleet.wait_drained()
    assert [call.job for call in gateway.ledger] == ["reserve", "release"]
