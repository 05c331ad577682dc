"""The JSON API: who may use it, and that a wrong request changes nothing."""

import json

import pytest

from support import FOREVER, Reply, ids, wait_until

JSON = {"Content-Type": "application/json"}
TOKENS = {
    "on-call": {"token": "operator-secret-0123456789", "role": "operator"},
    "support": {"token": "viewer-secret-0123456789ab", "role": "viewer"},
}
OPERATOR, VIEWER = ({"Authorization": f"Bearer {entry['token']}"} for entry in TOKENS.values())


def call(worker, path, body=None, headers={}, status=200):  # noqa: B006
    if body is None:
        got, text = worker.request("GET", f"/api/{path}", headers=headers)
    else:
        got, text = worker.request("POST", f"/api/{path}", json.dumps(body), {**JSON, **headers})
    assert got == status, text
    return json.loads(text)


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
        "JSON object": [discard],
    }
    for word, body in wrong.items():
        assert word in call(worker, "dead", body, status=400)["error"]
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
