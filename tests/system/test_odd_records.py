"""Any record runs, or ends dead with the cause. None stops its partition."""

import json
import os
import time

import pytest

from support import Record, Reply


def run(fleet, records):
    """Returns the calls and the dead letters, each by the name that `records` gives."""
    fleet.produce(records.values())
    fleet.start()
    fleet.wait_drained()
    names = list(records)
    calls = {names[int(call.headers["penstock-offset"])]: call for call in fleet.gateway.ledger}
    dead = {names[int(entry.header("penstock-offset"))]: entry for entry in fleet.read("dead")}
    assert len(calls) == len(fleet.gateway.ledger)
    assert sorted([*calls, *dead]) == sorted(names)
    for name, entry in dead.items():
        assert entry.header("penstock-reason") == "invalid", name
        assert 0 < len(entry.header("penstock-error")) <= 1024, name
        assert (entry.key, entry.value) == (records[name].key, records[name].value), name
    for name, call in calls.items():
        assert call.body == (records[name].value or b""), name
    return calls, dead


def record(job_id, *headers, value=b"{}", **fields):
    return Record(value, headers=[("id", job_id), ("tenant", b"acme"), *headers], **fields)


def test_odd_keys_headers_and_timestamps(fleet):
    fleet.job()
    injection = b"x\r\nInjected: yes\r\n\r\nPOST /charge HTTP/1.1"
    binary = bytes(range(256))
    records = {
        "null value and key": record(b"null", value=None),
        "empty value and key": record(b"empty", value=b"", key=b""),
        "binary id and key": record(binary, key=binary),
        "longest id": record(b"i" * 1024),
        "line breaks in the id": record(injection),
        "line breaks in headers": record(
            b"breaks", ("note", injection), ("a\r\nInjected", b"yes"), ("content-type", injection), key=injection
        ),
        "line breaks in the trace": record(b"trace", ("traceparent", injection)),
        "repeated header": record(b"repeated", ("note", b"1"), ("note", b"2")),
        "repeated id": record(b"first", ("id", b"last")),
        "null header": record(b"null-header", ("note", None), ("", b"nameless")),
        "many headers": record(b"many", *((f"h{number}", b"v") for number in range(2000))),
        "forged headers": record(b"forged", ("penstock-id", b"other"), ("penstock-attempts", b"19")),
        "no timestamp": record(b"timeless", timestamp=-1),
        "future timestamp": record(b"future", timestamp=int((time.time() + 1800) * 1000)),
        "id one byte too long": record(b"i" * 1025),
        "huge id": record(b"i" * 1_000_000),
        "null id": record(None),
        "empty id": record(b""),
        "no tenant": Record(b"{}", headers={"id": b"alone"}),
        "no headers": Record(b"{}"),
        "last": record(b"last-of-all"),
    }
    calls, dead = run(fleet, records)
    bad_ids = {"id one byte too long", "huge id", "null id", "empty id"}
    assert dead.keys() == bad_ids | {"no tenant", "no headers", "many headers"}
    assert calls["binary id and key"].id.encode(errors="surrogateescape") == binary
    assert calls["line breaks in the id"].id == injection.decode()
    assert (calls["forged headers"].id, calls["forged headers"].attempt) == ("forged", 1)
    assert not any("injected" in call.headers for call in calls.values())
    assert len(fleet.gateway.calls) == len(calls)


def test_odd_json(fleet):
    fleet.job(id="json:/order/id", tenant=None)

    def body(job_id, rest=b""):
        return b'{"order": {"id": %s}%s}' % (job_id, rest)

    good = {
        "a Schema Registry prefix": (b"\x00\x00\x00\x00\x07" + body(b'"framed"'), "framed"),
        "escapes": (body(json.dumps('é\n"😀').encode()), 'é\n"😀'),
        "past a double's precision": (body(b"9007199254740993"), "9007199254740993"),
        "its neighbour": (body(b"9007199254740992"), "9007199254740992"),
        "past 64 bits": (body(b"123456789012345678901234567890"), "123456789012345678901234567890"),
        "a decoy first": (b'{"x": {"order": {"id": "decoy"}}, "order": {"id": "real"}}', "real"),
    }
    bad = {
        "null": None,
        "empty": b"",
        "not JSON": b"\xff\xfe",
        "cut short": body(b'"cut"')[:-1],
        "no such field": b"{}",
        "an object as the id": body(b"{}"),
        "null as the id": body(b"null"),
        "deep and unclosed": b"[" * 500_000,
        "deep": body(b'"deep"', b', "x": ' + b"[" * 200_000 + b"]" * 200_000),
    }
    values = bad | {name: value for name, (value, _) in good.items()}
    calls, _ = run(fleet, {name: Record(value) for name, value in values.items()})
    assert {name: call.id for name, call in calls.items()} == {name: job_id for name, (_, job_id) in good.items()}


def test_a_record_larger_than_the_buffer_runs_or_is_dead_lettered_whole(fleet, gateway):
    gateway.script = lambda call: Reply(400 if call.id == "refused" else 200)
    fleet.config["buffer"] = {"bytes": "1MiB"}
    fleet.kafka.create_topic(fleet.topic("charge"), settings={"max.message.bytes": 8 << 20})
    fleet.job(topic=fleet.topic("charge"))
    large = os.urandom(3 << 20)
    fleet.send("before")
    fleet.send(["large", "refused"], value=large)
    fleet.send("after")
    fleet.start()
    fleet.assert_charged_once(["before", "large", "after"])
    assert [call.body == large for call in gateway.ledger if call.id == "large"] == [True]
    assert [entry.value == large for entry in fleet.entries("dead", 1)] == [True]


@pytest.mark.libraries
def test_every_compression_codec(fleet, gateway):
    fleet.job()
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        fleet.produce([record(codec, value=codec * 5000)], settings={"compression.type": codec})
    fleet.start()
    fleet.assert_charged_once(codecs)
    assert all(call.body.decode() == call.id * 5000 for call in gateway.ledger)


def test_a_reply_that_never_ends_does_not_stop_the_partition(fleet):
    fleet.config["slots"] = 1
    command = ["sh", "-c", 'test "$PENSTOCK_ID" = endless && exec yes; echo "$PENSTOCK_ID" >> "$0"']
    ledger = fleet.folder / "ledger"
    fleet.job(handler={"exec": {"command": [*command, str(ledger)]}}, on_unknown="review", timeouts={"attempt": "3s"})
    fleet.send(["endless", "next"])
    fleet.start()
    fleet.wait_drained()
    assert ledger.read_text() == "next\n"
    assert [entry.header("penstock-id") for entry in fleet.entries("review", 1)] == ["endless"]
