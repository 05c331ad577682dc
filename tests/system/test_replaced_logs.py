"""A partition's log is made anew, cut short, or stands still."""

import re
import shutil
import time

import pytest
from confluent_kafka import Producer

from support import Record, ids, wait_until


def make_anew(fleet):
    topic = fleet.topic("charge")
    fleet.kafka.delete_topics([topic])
    wait_until(lambda: topic not in fleet.kafka.topics())
    fleet.kafka.create_topic(topic)


def wait_anchored(fleet, offset):
    key = f"anchor/{fleet.topic('charge')}/0".encode()
    wait_until(lambda: any(got.key == key and f"[{offset},".encode() in got.value for got in fleet.read("state")))


def wait_charged(fleet, gateway, names):
    """The old commit says nothing about the new log, so this cannot go by the offsets alone."""
    wait_until(lambda: gateway.charged().keys() >= set(names), "the new records to run")
    fleet.assert_charged_once(names)


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("worker_is", "count"),
    [("running", 80), ("frozen", 20), ("frozen", 50), ("frozen", 80), ("stopped", 80), ("killed", 20)],
)
def test_all_of_a_topic_that_is_made_anew_runs(fleet, gateway, worker_is, count):
    fleet.config["kafka"]["session.timeout.ms"] = 30000 if worker_is == "frozen" else 3000
    fleet.job(reconcile=False, on_unknown="review")
    fleet.send(ids(50, "old"))
    worker = fleet.start()
    fleet.wait_drained()
    wait_anchored(fleet, 49)
    {"running": lambda: None, "frozen": worker.freeze, "stopped": worker.stop, "killed": worker.kill}[worker_is]()
    make_anew(fleet)
    fleet.send(ids(count, "new"))
    if worker_is == "frozen":
        worker.thaw()
    elif not worker.alive:
        worker = fleet.start()
    wait_charged(fleet, gateway, ids(50, "old") + ids(count, "new"))
    assert fleet.read("review") == []
    assert re.search(r"error .*log was replaced.*partition 0 was made anew", worker.log)
    wait_until(lambda: fleet.metric("replaced_logs_total") == 1)
    wait_until(lambda: "was replaced or cut short in 1 partition" in fleet.cli("status").stdout)


@pytest.mark.parametrize("redis_is", ["whole", "late", "flushed"])
def test_a_new_log_with_old_timestamps_runs_only_as_far_as_redis_can_tell(fleet, gateway, redis, redis_is):
    fleet.job(reconcile=False, on_unknown="review")
    worker = fleet.start()
    fleet.send(ids(20))
    fleet.wait_drained()
    wait_until(lambda: any(got.key.startswith(b"manifest/epoch/") for got in fleet.read("state")))
    worker.stop()
    old = fleet.read("charge")
    make_anew(fleet)
    stranger = Record(headers={"id": "stranger", "tenant": "acme"}, timestamp=old[0].timestamp)
    fleet.produce([stranger, *old])
    fleet.send("new")
    if redis_is == "flushed":
        redis.client.flushall()
        refused = fleet.start(wait=False)
        assert refused.wait() == 2
        assert "from offset 0 to 20 are no newer" in refused.log
        assert len(gateway.calls) == 20
        return
    if redis_is == "late":
        redis.freeze()
        fleet.start(wait=False).wait_log("cannot begin to read .*charge partition 0: .*Redis has not answered")
        redis.thaw()
    else:
        fleet.start()
    wait_charged(fleet, gateway, [*ids(20), "stranger", "new"])


@pytest.mark.parametrize("worker_is", ["running", "stopped"])
@pytest.mark.long
def test_a_broker_that_comes_back_with_a_shorter_log(private_fleet, broker, gateway, tmp_path, worker_is):
    fleet = private_fleet
    fleet.config["kafka"]["session.timeout.ms"] = 30000
    fleet.job(reconcile=False, on_unknown="review")
    worker = fleet.start()
    fleet.send(ids(30, "kept"))
    fleet.wait_drained()
    (log,) = broker.folder.rglob(f"{fleet.topic('charge')}-0/*.log")
    shutil.copy(log, tmp_path / "shorter")
    fleet.send(ids(30, "cut"))
    fleet.wait_drained()
    wait_anchored(fleet, 59)
    worker.freeze() if worker_is == "running" else worker.stop()
    broker.kill()
    shutil.copy(tmp_path / "shorter", log)
    broker.start()
    wait_until(lambda: fleet.kafka.ends(fleet.topic("charge")) == {0: 30})
    fleet.send(ids(50, "new"))
    if worker_is == "running":
        worker.thaw()
    else:
        worker = fleet.start()
    wait_charged(fleet, gateway, ids(30, "kept") + ids(30, "cut") + ids(50, "new"))
    assert "was cut short" in worker.log
    assert fleet.read("review") == []


def test_compaction_of_the_anchors_is_no_replaced_log(fleet, kafka):
    topic = fleet.topic("charge")
    kafka.create_topic(topic, settings={"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    fleet.job(topic=topic)
    now = int(time.time() * 1000)
    fleet.send("first", key="a", timestamp=now - 3000)
    worker = fleet.start()
    fleet.wait_drained()
    worker.stop()
    fleet.send("second", key="a", timestamp=now - 2000)
    fleet.send("last", key="b")
    wait_until(lambda: len(kafka.read(topic)) == 2, "compaction")
    fleet.start()
    fleet.assert_charged_once(["first", "second", "last"])
    assert fleet.metric("replaced_logs_total") == 0


@pytest.mark.libraries
def test_records_behind_an_open_transaction_are_seen_to_be_stalled(fleet, kafka):
    fleet.job(partitions=2)
    worker = fleet.start()
    producer = Producer({**kafka.settings, "transactional.id": fleet.name, "transaction.timeout.ms": 120000})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(fleet.topic("charge"), b"{}", partition=1, headers={"id": "open", "tenant": "acme"})
    producer.flush()
    fleet.send(ids(5), partition=1)

    wait_until(lambda: worker.metrics().max("oldest_job_age_seconds", type="charge", held="stalled") >= 10)
    (stall,) = wait_until(lambda: fleet.cli_json("status")[0]["stalls"])
    assert (stall["topic"], stall["partition"], stall["offset"]) == (fleet.topic("charge"), 1, 0)
    assert re.search(r"partition 1, is stalled at offset 0: .*transaction is open", fleet.cli("status").stdout)
    assert re.search(r"warning a partition is stalled.*partition 1", worker.log)
    producer.commit_transaction()
    fleet.assert_charged_once(["open", *ids(5)])
    wait_until(lambda: not worker.metrics().values("oldest_job_age_seconds", held="stalled"))


@pytest.mark.long
def test_a_backlog_that_is_held_back_is_not_stalled(fleet):
    fleet.config["buffer"] = {"jobs": 50, "bytes": "1MiB"}
    fleet.job(partitions=20, tenant=None)
    fleet.job("probe")
    fleet.cli("pause", "--job", "charge")
    fleet.send(ids(2000), value=b"x" * 2000)
    worker = fleet.start()
    wait_until(lambda: worker.metrics().max("oldest_job_age_seconds", held="pause") > 17)
    assert "stalled" not in worker.log
