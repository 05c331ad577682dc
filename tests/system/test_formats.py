"""All that a fleet stored in format 1, taken from a real run, still opens and means the same."""

import json

from confluent_kafka import Consumer, TopicPartition

from support import ROOT, Record, wait_until


def text(value):
    """The sample holds bytes as Latin-1."""
    return None if value is None else value.encode("latin-1")


def configure(fleet):
    """As the sample's fleet was. Its name is part of every key, so it is fixed."""
    fleet.name = fleet.config["name"] = "format1"
    fleet.config["topics"]["partitions"] = 1
    forever = {"timeouts": {"total": "3650d"}, "keep": "3650d"}
    fleet.job("charge", reconcile=False, on_unknown="review", **forever)
    for step in ("draft", "mail"):
        fleet.job(step, topic=None, id=None, tenant=None, **forever)
    fleet.config["workflows"] = {"report": {"steps": ["draft", {"approval": "sign-off"}, "mail"]}}
    fleet.config["schedules"] = {"leap": {"cron": "0 0 29 2 *", "zone": "UTC", "job": "charge", "catch_up": "skip"}}


def restore(fleet, sample):
    for topic in fleet.cli_json("topics"):
        if topic["kind"] == "topic" and topic["own"]:
            fleet.kafka.create_topic(topic["name"], topic["partitions"], topic["settings"])
    for topic, records in sample["topics"].items():
        fleet.kafka.produce(
            topic,
            [
                Record(text(r["value"]), text(r["key"]), [(name, text(v)) for name, v in r["headers"]], r["partition"])
                for r in records
            ],
        )
    group = Consumer({**fleet.kafka.settings, "group.id": fleet.name})
    group.commit(offsets=[TopicPartition(*commit) for commit in sample["commits"]], asynchronous=False)
    group.close()
    for key, value in sample["redis"].items():
        fleet.redis.client.set(b"{format1}:" + bytes.fromhex(key), bytes.fromhex(value))


def test_format_1(fleet, gateway):
    configure(fleet)
    restore(fleet, json.loads((ROOT / "tests/formats/1.json").read_text()))

    assert [(entry["id"], entry["reason"]) for entry in fleet.cli_json("dead", "list")] == [("failed", "failed")]
    assert {entry["id"]: entry["reason"] for entry in fleet.cli_json("review", "list")} == {
        "unknown": "unknown",
        "run-1": "approval",
    }
    assert fleet.cli_json("explain", "charge", "remembered", "--tenant", "acme")[0]["state"] == "done"

    # The job `finished` lies above the committed offset, and only the checkpoint says that it has run.
    fleet.send(["remembered", "new"])
    fleet.start()
    fleet.cli("dead", "redrive", "--all", "--yes")
    fleet.cli("review", "resolve", "--id", "run-1", "--as", "approved", "--yes")
    wait_until(lambda: gateway.charged().keys() >= {"new", "delayed", "failed", "run-1"})
    assert "paused" not in gateway.charged()
    assert json.loads(next(call.body for call in gateway.calls if call.job == "mail"))["outputs"]["draft"] == {
        "pages": 3
    }

    # It lies below the horizon, and this Redis is not the one that the checkpoint names.
    fleet.cli("resume", "--tenant", "globex")
    fleet.assert_charged_once(["new", "delayed", "failed", "run-1"])
    assert {entry["id"] for entry in fleet.cli_json("review", "list")} == {"unknown", "paused"}
