"""The HTTP handler: what it sends, and what each reply or failure comes to."""

import base64
import contextlib
import itertools
import json
import os
import socket
import socketserver
import ssl
import struct
import threading
import time
from datetime import datetime
from email.utils import formatdate
from urllib.parse import unquote_to_bytes

import pytest
import trustme
from standardwebhooks import Webhook, WebhookVerificationError

from support import FOREVER, Record, Reply, free_port, ids, outcome, wait_until
from support.process import PATIENCE
from support.results import ONCE, idempotency_key, outcomes, reporting_job, results

STATUSES = {
    "done": [200, 201, 204, 299],
    "retry": [408, 425, 429, 529],
    "failed": [301, 307, 308, 400, 404, 410, 422],
    "denied": [401, 402, 403, 407],
    "unknown": [302, 303, 409, 500, 502, 503, 504],
}


@contextlib.contextmanager
def raw_server(reply, tls=None):
    """Sends whatever bytes `reply(head)` yields, then hangs up. Yields its port and the request heads it has read."""
    heads = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                peer = self.request
                if tls:
                    peer = tls.wrap_socket(peer.dup(), server_side=True, do_handshake_on_connect=False)
                with peer:
                    try:
                        if tls:
                            peer.do_handshake()
                    except ssl.SSLError:
                        while self.request.recv(4096):  # Closing with unread data would reset, and lose the alert.
                            pass
                        return
                    with peer.makefile("rb") as stream:
                        head = b"".join(itertools.takewhile(bytes.strip, stream)).decode()
                        stream.read(len(b"{}"))
                    if head:
                        heads.append(head)
                        for part in reply(head):
                            peer.sendall(part)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1], heads
        finally:
            server.shutdown()


@pytest.mark.threads
@pytest.mark.libraries
def test_the_outcome_of_each_reply(fleet, gateway):
    cases = {
        str(status): (Reply(status, headers={"Location": "/elsewhere"}), want)
        for want, statuses in STATUSES.items()
        for status in statuses
    }
    cases["503-later"] = Reply(503, headers={"Retry-After": "0"}), "retry"
    cases["dropped"] = Reply(drop=True), "unknown"
    cases["told-nonsense"] = Reply(headers={"Penstock-Outcome": "absent"}), "unknown"
    cases["told-twice"] = Reply(headers={"Penstock-Outcome": "done", "penstock-outcome": "retry"}), "unknown"
    for word in ("done", "rejected", "retry", "failed", "denied", "unknown", "review"):
        cases[f"told-{word}"] = Reply(418, headers={"penstock-outcome": word}), word
    ruled = {
        "rule-402": (Reply(402), "rejected"),
        "rule-500": (Reply(500), "retry"),
        "rule-502": (Reply(502), "review"),
    }
    gateway.script = lambda call: (cases | ruled)[call.id][0]

    reporting_job(fleet, "plain", {"http": {"url": f"{gateway.url}/plain"}}, **ONCE)
    statuses = {"502": "review", "402": "rejected", "5xx": "retry"}
    reporting_job(fleet, "ruled", {"http": {"url": f"{gateway.url}/ruled", "statuses": statuses}}, **ONCE)
    reporting_job(fleet, "closed", {"http": {"url": f"http://127.0.0.1:{free_port()}/"}}, **ONCE)
    fleet.send(cases, "plain")
    fleet.send(ruled, "ruled")
    fleet.send("refused", "closed")
    fleet.start()

    wanted = {name: want for name, (_, want) in (cases | ruled).items()} | {"refused": "retry"}
    assert outcomes(results(fleet, len(wanted))) == wanted
    assert sorted(call.id for call in gateway.calls) == sorted(cases | ruled)


def test_the_request_carries_the_job_and_no_header_can_be_forged(fleet, gateway):
    secret = "whsec_" + base64.b64encode(bytes(range(32))).decode()
    http = {"url": f"{gateway.url}/t/{{tenant}}/{{id}}", "headers": {"X-Token": "t0"}, "signing_secret": secret}
    reporting_job(fleet, "charge", {"http": http}, **ONCE)
    reporting_job(fleet, "quoted", {"http": {"url": gateway.url, "quote_key": True}}, **ONCE)
    odd, hostile, body = "a/b c\r\nX-Forged: 1?é", b"1\r\nX-Forged: 1\x00\xff%41 ", bytes(range(256)) * 2000
    headers = {"id": odd, "tenant": "..", "note": hostile, "a: b\r\nX-Forged": "", "traceparent": "00-ab-cd-01"}
    written = int(time.time() * 1000)
    fleet.produce(
        [
            Record(body, b"\x00k", headers, timestamp=written),
            Record('{"a":1}', None, {"id": "json", "tenant": "acme", "Content-Type": "application/json; v=1"}),
            Record(None, None, {"id": "null", "tenant": "acme"}),
            Record("{}", None, {"id": "huge", "tenant": "acme", "big": "x" * 40_000}),
        ]
    )
    fleet.send("quoted", "quoted")
    fleet.start()
    results(fleet, 4)
    calls = {call.id: call for call in gateway.calls}

    call = calls[odd]
    assert call.key == idempotency_key(fleet.name, "charge", "..", odd)
    assert (call.method, call.path, call.body) == ("POST", "/t/%2E%2E/a%2Fb%20c%0D%0AX-Forged%3A%201%3F%C3%A9", body)
    assert (call.job, call.tenant, call.record_key, call.attempt) == ("charge", "..", "\x00k", 1)
    assert call.headers.items() >= {
        ("penstock-topic", fleet.topic("charge")),
        ("penstock-partition", "0"),
        ("penstock-offset", "0"),
        ("penstock-timestamp", str(written)),
        ("content-type", "application/octet-stream"),
        ("traceparent", "00-ab-cd-01"),
        ("x-token", "t0"),
        ("penstock-header-a%3a%20b%0d%0ax-forged", ""),
    }
    assert unquote_to_bytes(call.headers["penstock-header-note"]) == hostile
    assert not call.headers.keys() & {"x-forged", "expect", "penstock-degraded", "penstock-fire-time"}
    first, deadline = (
        datetime.fromisoformat(call.headers[f"penstock-{n}"]) for n in ("first-attempt", "attempt-deadline")
    )
    assert abs(first.timestamp() - call.time) < 30 and call.headers["penstock-first-attempt"].endswith("Z")
    assert (deadline - first).total_seconds() == pytest.approx(10, abs=5)

    assert calls["json"].headers["content-type"] == "application/json; v=1"
    assert "penstock-record-key" not in calls["json"].headers
    assert (calls["null"].method, calls["null"].body) == ("POST", b"")
    assert calls["quoted"].key[0] == calls["quoted"].key[-1] == '"'
    (huge,) = fleet.entries("dead", 1)
    assert (
        "huge" not in calls
        and huge.header("penstock-reason") == "invalid"
        and "32 KiB" in huge.header("penstock-error")
    )

    assert Webhook(secret).verify(calls["json"].body, calls["json"].headers) == {"a": 1}
    assert calls["json"].headers["webhook-id"] == calls["json"].key
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify('{"a":2}', calls["json"].headers)


@pytest.mark.libraries
def test_a_request_is_not_sent_again_when_a_reused_connection_dies(fleet, gateway):
    names = [f"{kind}-{number}" for number in range(10) for kind in ("warm", "lost")]
    gateway.script = lambda call: Reply(charge=True, drop=call.id.startswith("lost"))
    reporting_job(fleet, "charge", {"http": {"url": gateway.url}}, concurrency=1, **ONCE)
    fleet.send(names)
    fleet.start()
    assert outcomes(results(fleet, 20)) == {name: "unknown" if "lost" in name else "done" for name in names}
    assert gateway.charged() == dict.fromkeys(names, 1)
    assert any(a.peer == b.peer and "lost" in b.id for a, b in itertools.pairwise(gateway.calls)), "none was reused"


@pytest.mark.libraries
def test_a_reply_counts_although_a_reset_is_right_behind_it(fleet):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        reporting_job(fleet, "charge", {"http": {"url": f"http://127.0.0.1:{server.getsockname()[1]}/"}}, **ONCE)
        fleet.send("order")
        worker = fleet.start()
        with server.accept()[0] as peer:
            peer.recv(65536)
            worker.freeze()  # So that it learns of both at once.
            os.waitpid(worker.pid, os.WUNTRACED)
            peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        worker.thaw()
        assert outcomes(results(fleet, 1)) == {"order": "done"}


def test_retry_after_in_every_form(fleet, gateway):
    waits = {
        "seconds": lambda _: "2",
        "date": lambda at: formatdate(at, usegmt=True),
        "rfc850": lambda at: time.strftime("%A, %d-%b-%y %H:%M:%S GMT", time.gmtime(at)),
        "asctime": lambda at: time.asctime(time.gmtime(at)),
    }
    ignored = {"negative": "-5", "nonsense": "soon", "past": formatdate(0, usegmt=True)}
    too_long = {"huge": "9" * 30, "far": "Fri, 31 Dec 9999 23:59:59 GMT"}

    def script(call):
        value = waits[call.id](call.time + 3) if call.id in waits else (ignored | too_long)[call.id]
        return Reply(429, headers={"Retry-After": value}) if call.number == 1 else Reply()

    gateway.script = script
    retry = {"base": "400ms", "jitter": "none"}
    reporting_job(fleet, "charge", {"http": {"url": gateway.url}}, on_unknown="review", retry=retry)
    fleet.send([*waits, *ignored, *too_long])
    fleet.start()
    found = outcomes(results(fleet, 9))
    assert found == dict.fromkeys([*waits, *ignored], "done") | dict.fromkeys(too_long, "deadline")
    for name in [*waits, *ignored]:
        first, second = (call.time for call in gateway.calls if call.id == name)
        assert second - first >= (2 if name in waits else 0.35), name


def test_only_a_200_with_one_of_four_words_is_a_reconcilers_answer(fleet, gateway):
    unclear = [Reply(404), Reply(404, body=b'{"outcome":"absent"}'), Reply(body=b"absent"), outcome("retry")]
    final = Reply(body=b'{"outcome": "done", "output": {"charge": 12345678901234567890123}}')
    gateway.script = lambda _: Reply(charge=True, hang=FOREVER)
    gateway.reconcile_script = lambda call: unclear[call.number - 1] if call.number <= len(unclear) else final
    for method in ("GET", "POST"):
        http = {"url": gateway.url, "reconcile_url": f"{gateway.url}/charges/{{id}}", "reconcile_method": method}
        reporting_job(fleet, method.lower(), {"http": http}, timeouts={"attempt": "1s", "settle": "1ms"})
        fleet.send(method, method.lower(), value="order")
    fleet.start()
    for name, result in results(fleet, 2).items():
        assert (result["outcome"], result["output"]) == ("done", {"charge": 12345678901234567890123})
        asked = {(call.method, call.body, call.attempt) for call in gateway.reconciles if call.id == name}
        assert {(method, body) for method, body, _ in asked} == {(name, b"order" if name == "POST" else b"")}
    assert gateway.charged() == {"GET": 1, "POST": 1}


@pytest.mark.libraries
def test_endless_and_broken_replies_end_and_stay_out_of_the_log(fleet):
    ok, junk = b"HTTP/1.1 200 OK\r\nConnection: close\r\n", b"card-4242 " * 1000
    cases = {
        "output": ([ok, b"\r\n", json.dumps({"a": 1}).encode()], "done"),
        "endless-body": (itertools.chain([ok, b"\r\n"], itertools.repeat(junk)), "invalid"),
        "endless-error": (itertools.chain([b"HTTP/1.1 400 card-4242\r\n\r\n"], itertools.repeat(junk)), "failed"),
        "endless-headers": (itertools.chain([ok], itertools.repeat(b"A: card-4242\r\n" * 100)), "unknown"),
        "endless-line": (itertools.chain([ok, b"A: "], itertools.repeat(junk)), "unknown"),
        "endless-continue": (itertools.repeat(b"HTTP/1.1 100 Continue\r\n\r\n" * 100), "unknown"),
        "cut-short": ([ok, b"Content-Length: 100\r\n\r\ncard-4242"], "unknown"),
        "cut-in-headers": ([ok], "unknown"),
        "not-http": ([junk], "unknown"),
    }
    replies = {name: parts for name, (parts, _) in cases.items()}
    replies["unread"] = itertools.chain([ok, b"\r\n"], itertools.repeat(junk))
    with raw_server(lambda head: replies[head.split()[1][1:]]) as (port, heads):
        reporting_job(fleet, "charge", {"http": {"url": f"http://127.0.0.1:{port}/{{id}}"}}, **ONCE)
        fleet.send(cases)
        fleet.job("unread", handler={"http": {"url": f"http://127.0.0.1:{port}/unread"}}, **ONCE)
        fleet.send("its output is not wanted", "unread")
        worker = fleet.start()
        found = results(fleet, len(cases))
        wait_until(lambda: fleet.metric("jobs_total", type="unread", ending="done"))
    assert outcomes(found) == {name: want for name, (_, want) in cases.items()}
    assert found["output"]["output"] == {"a": 1}
    assert len(heads) == len(cases) + 1
    assert "4242" not in worker.log + "".join(result.get("error", "") for result in found.values())


@pytest.mark.libraries
def test_https_with_a_private_authority_and_client_certificates(fleet, tmp_path):
    ours, other = trustme.CA(), trustme.CA()
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ours.issue_cert("127.0.0.1").configure_cert(server)
    ours.configure_trust(server)
    server.verify_mode = ssl.CERT_REQUIRED

    def save(name, pem):
        pem.write_to_path(tmp_path / name)
        return str(tmp_path / name)

    def client(name, authority):
        issued = authority.issue_cert("worker.test")
        chain, key = issued.cert_chain_pems[0], issued.private_key_pem
        return {"cert_file": save(f"{name}.pem", chain), "key_file": save(f"{name}.key", key)}

    trusting, known = {"ca_file": save("ca.pem", ours.cert_pem)}, client("known", ours)
    with raw_server(lambda _: [b"HTTP/1.1 204 OK\r\n\r\n"], server) as (port, heads):
        url = f"https://127.0.0.1:{port}/"
        cases = {
            "good": {"url": url, **trusting, **known},
            "system-trust": {"url": url, **known},
            "wrong-name": {"url": f"https://localhost:{port}/", **trusting, **known},
            "no-certificate": {"url": url, **trusting},
            "strange-certificate": {"url": url, **trusting, **client("strange", other)},
        }
        for name, http in cases.items():
            reporting_job(fleet, name, {"http": http}, **ONCE)
            fleet.send(name, name)
        fleet.start()
        found = results(fleet, len(cases))
    assert outcomes(found) == dict.fromkeys(cases, "denied") | {"good": "done"}, found
    assert len(heads) == 1


def test_a_stop_cancels_a_request_that_hangs(fleet, gateway):
    gateway.script = lambda _: Reply(charge=True, hang=FOREVER)
    fleet.config["shutdown"] = "100ms"
    fleet.job(timeouts={"attempt": "10m"}, reconcile=False, on_unknown="review")
    fleet.send("order")
    worker = fleet.start()
    wait_until(lambda: gateway.ledger)
    worker.stop()
    fleet.start()
    assert fleet.entries("review", 1)[0].header("penstock-applied") == "unknown"
    assert gateway.charged() == {"order": 1}


def test_reported_use_takes_the_place_of_the_reservation(fleet, gateway):
    gateway.script = lambda _: Reply(headers={"Penstock-Used": "tokens=7, cost=0.01"})
    fleet.config["dependencies"] = {"paid": {"cost": "1/month"}}
    fleet.job(dependency="paid", reserve={"tokens": 100, "cost": 0.6})
    names = [str(number) for number in range(20)]
    fleet.send(names)
    fleet.start()
    fleet.assert_charged_once(names)
    assert gateway.peak["all"] == 1


@pytest.mark.libraries
def test_each_call_goes_to_its_own_url_whether_or_not_the_last_was_the_same(fleet, gateway):
    tenants = ["a", "a", "a", "b", "a", "b", "b", "b", "..", "..", "..", "a"]
    fleet.config["slots"] = 1
    fleet.job(on_unknown="review", handler={"http": {"url": f"{gateway.url}/x/../{{tenant}}?t={{tenant}}"}})
    fleet.start()
    for number, tenant in enumerate(tenants):
        fleet.send(f"order-{number}", tenant=tenant)
        wait_until(lambda number=number: len(gateway.calls) > number)
    encoded = [tenant.replace(".", "%2E") for tenant in tenants]
    assert [call.path.upper() for call in gateway.calls] == [f"/x/../{name}?t={name}".upper() for name in encoded]


@pytest.mark.libraries
def test_the_environment_can_name_a_proxy(fleet, gateway):
    url = f"http://127.0.0.1:{free_port()}/charge"
    fleet.config["slots"] = 1
    fleet.job(on_unknown="review", handler={"http": {"url": url}})
    fleet.send(ids(3))
    fleet.start(env={"http_proxy": gateway.url, "no_proxy": "", "NO_PROXY": ""})
    fleet.wait_drained()
    assert [call.path for call in gateway.calls] == [url] * 3


@pytest.mark.threads
@pytest.mark.libraries
def test_enough_calls_for_several_threads_share_a_token(fleet, gateway, tmp_path):
    (tmp_path / "token").write_text("secret")
    gateway.script = lambda call: Reply(delay=0.05)
    fleet.config["slots"] = 80
    fleet.job(
        on_unknown="review", handler={"http": {"url": f"{gateway.url}/charge", "token_file": str(tmp_path / "token")}}
    )
    fleet.send(ids(800))
    fleet.start()
    fleet.assert_charged_once(ids(800))
    assert {call.headers["authorization"] for call in gateway.calls} == {"Bearer secret"}


@pytest.mark.libraries
def test_calls_that_time_out_while_they_connect_leave_the_worker_running(fleet):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        fleet.config["slots"] = 64
        fleet.config["dependencies"] = {"deaf": {"breaker": "off"}}
        limits = {"timeouts": {"attempt": "3ms"}, "retry": {"max_attempts": 1}, "dependency": "deaf"}
        fleet.job(on_unknown="review", handler={"http": {"url": url}}, **limits)
        fleet.send(ids(3000))
        fleet.start()
        fleet.wait_drained()
