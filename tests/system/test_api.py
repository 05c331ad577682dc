"""The JSON API: who may use it, and that a wrong request changes nothing."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import FOREVER, Record, Reply, ids, wait_until
from support.entries import JSON, call

TOKENS = {
    "on-call": {"token": "operator-secret-0123456789", "role": "operator"},
    "support": {"token": "viewer-secret-0123456789ab", "role": "viewer"},
}
OPERATOR, VIEWER = ({"Authorization": f"Bearer {entry['token']}"} for entry in TOKENS.values())


def with_dead_letters(fleet, count):
    fleet.gateway.script = lambda call: Reply(400 if call.number == 1 else 200)
    fleet.job()
    fleet.send(ids(count))
    worker = fleet.start()
    fleet.entries("dead", count)
    return worker


@pytest.mark.threads
@pytest.mark.libraries
def test_a_viewer_sees_all_and_changes_nothing_and_an_operator_is_named_in_the_audit(fleet):
    fleet.config["admin"]["tokens"] = TOKENS
    worker = with_dead_letters(fleet, 3)
    for path in ("status", "dead", "session", "no-such-route"):
        call(worker, path, status=401)
        call(worker, path, headers={"Authorization": "Bearer operator-secret"}, status=401)
    assert [worker.get(path)[0] for path in ("/metrics", "/healthz", "/readyz")] == [200] * 3

    assert len(call(worker, "dead", headers=VIEWER)) == 3
    changes = {"dead": {"action": "redrive", "all": True}, "review": {"action": "done", "all": True},
               "pause": {"kind": "all"}, "resume": {"kind": "all"}, "events?workflow=w&id=1": {}}  # fmt: skip
    for path, body in changes.items():
        call(worker, path, body, VIEWER, status=403)
    assert fleet.read("audit") == []

    assert call(worker, "dead", {**changes["dead"], "note": "mended"}, OPERATOR)["decided"] == 3
    fleet.assert_charged_once(ids(3))
    assert {(record["by"], record["note"]) for record in call(worker, "audit", headers=VIEWER)} == {
        ("on-call", "mended")
    }
    assert not any(entry["token"] in worker.log for entry in TOKENS.values())


def test_requests_from_other_sites_and_wrong_requests_change_nothing(fleet):
    fleet.config["admin"]["hosts"] = ["penstock.example"]
    worker = with_dead_letters(fleet, 2)
    discard = {"action": "discard", "all": True}
    call(worker, "dead", discard, {"Origin": "http://other.example"}, status=403)
    call(worker, "dead", discard, {"Origin": "null"}, status=403)
    call(worker, "dead", discard, {"Sec-Fetch-Site": "same-site"}, status=403)
    call(worker, "dead", discard, {"Content-Type": "text/plain"}, status=415)
    for host in ("other.example", "localhost.other.example", f"other.example:{worker.port}"):
        call(worker, "dead", discard, {"Host": host, "Origin": f"http://{host}"}, status=403)
        call(worker, "dead", headers={"Host": host}, status=403)
        assert worker.request("GET", "/", headers={"Host": host})[0] == 403
        assert worker.request("GET", "/metrics", headers={"Host": host})[0] == 200
    for host in ("localhost", "penstock.example:443", "[::1]:9400"):
        call(worker, "session", headers={"Host": host})

    wrong = {
        "tennant": {**discard, "tennant": "acme"},
        "tenant": {**discard, "tenant": 7},
        "entries": {"action": "discard"},
        "`entries`": {"action": "discard", "entries": []},
        "action": {**discard, "action": "done"},
        "dry_run": {**discard, "dry_run": "yes"},
        "since": {**discard, "since": "yesterday"},
        "limit": {**discard, "limit": 0},
        "search": {**discard, "search": ""},
        "JSON object": [discard],
    }
    for word, body in wrong.items():
        assert word in call(worker, "dead", body, status=400)["error"]
    assert len(call(worker, "dead?error=&search=")) == 2
    assert call(worker, "dead", {**discard, "error": "", "dry_run": True})["decided"] == 2  # As in the first release.
    call(worker, "dead/0123456789abcdef", status=404)
    call(worker, "status", {}, status=405)
    assert call(worker, "dead", {**discard, "dry_run": True})["decided"] == 2
    assert fleet.read("audit") == []


def test_beyond_loopback_only_metrics_and_health_are_served_without_tokens(fleet):
    fleet.job()
    fleet.config["admin"]["listen"] = "0.0.0.0:${ADMIN_PORT}"
    worker = fleet.start()
    assert "admin.tokens" in call(worker, "status", status=403)["error"]
    assert [worker.get(path)[0] for path in ("/", "/app.js", "/metrics", "/healthz")] == [403, 403, 200, 200]


def test_producers_can_read_each_tenants_age(fleet, gateway):
    gateway.script = lambda call: Reply(hang=FOREVER if call.tenant == "slow" else 0)
    fleet.job(timeouts={"attempt": "5m"})
    fleet.send(ids(2, "old"), tenant="slow", timestamp=1_000_000)
    fleet.send(ids(2), tenant="quick")
    worker = fleet.start()

    def ages():
        return {row["tenant"]: row["age_seconds"] for row in call(worker, "ages")["tenants"]}

    wait_until(lambda: ages().keys() == {"slow"} and ages()["slow"] > 86400)


def threads_of(worker):
    return len(list(Path(f"/proc/{worker.pid}/task").iterdir()))


@pytest.mark.libraries
def test_probes_are_answered_however_many_connections_are_idle(fleet):
    fleet.job()
    fleet.program, program = fleet.folder / "limited", fleet.program
    fleet.program.write_text(f'#!/bin/sh\nulimit -n 1024\nexec {program.resolve()} "$@"\n')
    fleet.program.chmod(0o755)
    worker = fleet.start()
    before = threads_of(worker)
    with contextlib.ExitStack() as stack:
        for number in range(700):
            idle = stack.enter_context(socket.create_connection(("127.0.0.1", worker.port)))
            idle.sendall(b"GET /healthz HTTP/1.1\r\nHo" * (number % 2))
        assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/metrics", "/api/session")] == [200] * 4
        assert threads_of(worker) < before + 20


@pytest.mark.threads
@pytest.mark.libraries
def test_requests_that_wait_take_no_thread_and_a_stop_does_not_wait_for_them(fleet):
    worker = with_dead_letters(fleet, 40)
    before = threads_of(worker)
    with ThreadPoolExecutor(90) as pool:
        assert {len(rows) for rows in pool.map(lambda _: call(worker, "dead"), range(100))} == {40}
        assert threads_of(worker) < before + 60
        dry_runs = pool.map(
            lambda _: call(worker, "dead", {"action": "discard", "all": True, "dry_run": True}), ids(20)
        )
        assert {result["decided"] for result in dry_runs} == {40}
        slow = json.dumps({"action": "redrive", "all": True, "rate": 1})
        for _ in range(4):
            pool.submit(worker.request, "POST", "/api/dead", slow, JSON)
        wait_until(lambda: fleet.gateway.ledger)
        assert call(worker, "status")["workers"] and call(worker, "dead")
        worker.stop()
    assert fleet.cli_json("dead", "list")


def test_bodies_are_kept_only_for_callers_that_may_send_them_and_within_a_bound(fleet):
    fleet.config["admin"]["tokens"] = TOKENS
    worker = with_dead_letters(fleet, 1)

    def upload(stack, path, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in {**JSON, **headers, "Host": "localhost"}.items())
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", worker.port)))
        connection.sendall(
            f"POST {path} HTTP/1.1\r\n{lines}Content-Length: 4000000\r\n\r\n".encode() + b" " * 3_999_998
        )
        return connection

    def finish(connection):
        connection.sendall(b"{}")
        return int(connection.recv(4096).split()[1])

    large = {"action": "discard", "all": True, "dry_run": True, "error": "x" * 3_000_000}
    with contextlib.ExitStack() as stack:
        refused = [upload(stack, *to) for to in [("/healthz", {}), ("/api/dead", {}), ("/api/dead", VIEWER)] * 5]
        assert call(worker, "dead", large, OPERATOR)["decided"] == 0
        allowed = [upload(stack, "/api/dead", OPERATOR) for _ in range(8)]
        assert call(worker, "dead", {**large, "error": "400"}, OPERATOR)["decided"] == 1
        assert [finish(connection) for connection in refused] == [405, 401, 403] * 5
        assert {finish(connection) for connection in allowed} == {400, 503}
    for item in ({}, "", 1):
        assert "more values" in call(worker, "dead", {"entries": [item] * 200_000}, OPERATOR, status=400)["error"]
    call(worker, "dead", {"note": "x" * (4 << 20)}, OPERATOR, status=413)
    assert call(worker, "dead", large, OPERATOR)["decided"] == 0


def test_a_correction_keeps_what_was_masked_and_is_shown_afterwards(fleet, gateway):
    gateway.script = lambda call: Reply(400 if call.number == 1 else 200)
    fleet.config["admin"]["mask"] = {"json": ["/card"]}
    fleet.job()
    fleet.send("text", value='{"card": {"number": 4242}, "to": "nobody"}')
    fleet.produce([Record(b"caf\xe9", headers={"id": "bytes", "tenant": "acme"})])
    worker = fleet.start()
    entry = {record.header("penstock-id"): record.header("penstock-entry") for record in fleet.entries("dead", 2)}
    shown = call(worker, f"dead/{entry['text']}")["value"]
    redrive = {"action": "redrive", "entries": [entry["text"]]}
    (refusal,) = call(worker, "dead", {**redrive, "payload": shown.replace("card", "cord")})["refusals"]
    assert "/cord" in refusal["message"]
    call(worker, "dead", {**redrive, "payload": shown.replace("nobody", "ada")})
    call(worker, "dead", {"action": "redrive", "entries": [entry["bytes"]], "payload_hex": "ff00"})
    fleet.assert_charged_once(["text", "bytes"])
    assert {call.body for call in gateway.ledger} == {b'{"card": {"number": 4242}, "to": "ada"}', b"\xff\x00"}
    assert call(worker, f"dead/{entry['text']}")["corrected"] == '{"card": "***", "to": "ada"}'
    assert '"to": "ada"' in fleet.cli("dead", "show", entry["text"]).stdout
    assert "caf\\xe9" in fleet.cli("dead", "show", entry["bytes"], "--unmasked").stdout
