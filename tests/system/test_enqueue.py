"""Enqueueing over HTTP, and getting a job's ending and output."""

import contextlib
import functools
import http.client
import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support import RedisCluster, Reply, ids, wait_until
from support.entries import JSON, call
from support.process import PATIENCE

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
BYTES = {"Content-Type": "application/octet-stream"}
PATIENT = f"{int(PATIENCE) - 5}s"


def begin(worker, job, body=None, headers=JSON, **query):
    """Sends a GET, or a POST if there is a body, and leaves the reply to `finish`."""
    method, path = "GET" if body is None else "POST", f"/api/jobs/{job}?{urlencode(query)}"
    connection = http.client.HTTPConnection("127.0.0.1", worker.port, timeout=PATIENCE)
    connection.request(method, path, body, headers)
    connection.on_answer = functools.partial(worker.on_answer, method, path)
    return connection


def finish(connection, status):
    with contextlib.closing(connection):
        reply = connection.getresponse()
        text = reply.read().decode()
    connection.on_answer(reply.status, text)
    answer = json.loads(text)
    assert status in (None, reply.status), answer
    return answer | {"status": reply.status, "retry_after": reply.getheader("Retry-After")}


def post(worker, job, body="{}", status=202, headers=JSON, **query):
    return finish(begin(worker, job, body, headers, **query), status)


def run(worker, job, name, body="{}", status=200, **query):
    return post(worker, job, body, status, id=name, tenant="acme", **{"wait": PATIENT, **query})


def ask(worker, job, name, status=200, **query):
    return finish(begin(worker, job, id=name, tenant="acme", **query), status)


def keeping(fleet, name="charge", **settings):
    job = fleet.job(name, **{"keep_output": True, "timeouts": {"attempt": "80s"}, **settings})
    job["handler"]["http"]["statuses"] = {"402": "rejected"}


def workflow(fleet, name, steps, jobs, **settings):
    for job in jobs:
        keeping(fleet, job, topic=None, id=None, tenant=None, keep_output=None)
    fleet.config.setdefault("workflows", {})[name] = {"steps": steps, "tenant": "header:tenant", **settings}


def supersede(fleet, worker, job, first_step):
    """Sends `early` and `late` with one key. Neither may start until the worker has read both."""
    fleet.cli("pause", "--job", first_step)
    for name in ("early", "late"):
        post(worker, job, id=name, tenant="acme", key="k")
    wait_until(lambda: "superseded" in json.dumps(call(worker, f"explain?job={job}&tenant=acme&id=early")))
    fleet.cli("resume", "--job", first_step)
    assert ask(worker, job, "early", wait=PATIENT)["reason"] == "superseded"


def limit_descriptors(fleet, limits):
    fleet.program, program = fleet.folder / "limited", fleet.program
    fleet.program.write_text(f'#!/bin/sh\nulimit {limits}\nexec {program.resolve()} "$@"\n')
    fleet.program.chmod(0o755)


def open_connections(worker):
    """Those to its port that it has not closed: established, or closed only by the client."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(row[1].endswith(f":{worker.port:04X}") and row[3] in ("01", "08") for row in rows)


@pytest.mark.libraries
def test_a_job_is_placed_as_send_places_it_and_a_wrong_request_writes_nothing(fleet, gateway):
    fleet.job(partitions=2)
    fleet.job("order", id="json:/order", tenant="json:/shop", body="json")
    fleet.job("plain", id=None, tenant=None, keep_output=True)
    fleet.job("fleeting", keep="off")
    fleet.job("remind", supersede="key")
    fleet.job("ledger", order={"by": "json:/account"})
    fleet.kafka.create_topic(fleet.topic("picky"), 1, {"max.message.bytes": 2000, "cleanup.policy": "compact"})
    fleet.job("picky", topic=fleet.topic("picky"))
    workflow(fleet, "trip", ["book"], ["book"])
    worker = fleet.start()

    names = {"id": "wrong", "tenant": "acme"}
    for job, query, status, why in [
        ("chrage", names, 404, "did you mean 'charge'"),
        ("book", names, 400, "name the workflow, 'trip'"),
        ("charge", {"tenant": "acme"}, 400, "none was given"),
        ("charge", {**names, "id": "x" * 1025}, 400, "longer than 1024 bytes"),
        ("charge", {**names, "delay": "1s"}, 400, "no parameter `delay`"),
        ("charge", {**names, "in": "10"}, 400, "`in` must be a duration"),
        ("charge", {**names, "at": "tomorrow"}, 400, "`at` must be an RFC 3339 time"),
        ("charge", {**names, "in": "1s", "at": "2030-01-31T09:00:00Z"}, 400, "left out"),
        ("charge", {**names, "wait": "6m"}, 400, "at most 5m"),
        ("order", names, 400, "json:/order"),
        ("fleeting", {**names, "wait": "1s"}, 400, "`keep: off`"),
        ("trip", {**names, "wait": "1s"}, 400, "`keep_output: true`"),
        ("remind", names, 400, "`supersede` from key, but the record has no key"),
        ("ledger", names, 400, "`order.by` from json:/account"),
    ]:
        assert why in post(worker, job, status=status, **query)["error"]
    assert "twice" in call(worker, "jobs/charge?tenant=acme&id=wrong&tenant=other", {}, status=400)["error"]
    assert "has tenants" in finish(begin(worker, "charge", id="wrong", wait=PATIENT), 400)["error"]
    assert "leave the tenant out" in ask(worker, "plain", "wrong", 400, wait=PATIENT)["error"]
    assert "more than 1024 bytes" in ask(worker, "charge", "x" * 1025, 400)["error"]
    assert "`tenant` must be" in finish(begin(worker, "charge", id="x", tenant=""), 400)["error"]
    assert "name the workflow, 'trip'" in fleet.cli("send", "book", stdin="{}", status=2).stderr
    assert "not JSON" in post(worker, "order", "{", 400)["error"]
    for headers, status in [
        ({}, 415),
        ({"Content-Type": "text/plain"}, 415),
        ({**JSON, "Content-Encoding": "gzip"}, 415),
        ({**JSON, "Origin": "http://elsewhere.example"}, 403),
        ({**JSON, "Sec-Fetch-Site": "cross-site"}, 403),
        ({**JSON, "Host": "elsewhere.example"}, 403),
    ]:
        post(worker, "charge", status=status, headers=headers, **names)
    finish(begin(worker, "charge", headers={"Sec-Fetch-Site": "cross-site"}, **names), 403)
    assert "not enqueued" in post(worker, "picky", "x" * 3000, 413, BYTES, key="k", **names)["error"]
    # A compacted topic takes no record without a key.
    unconfirmed = post(worker, "picky", status=504, **names)
    assert "not known" in unconfirmed["error"] and unconfirmed["id"] == "wrong"
    assert not any(fleet.read(topic) for topic in ("charge", "order", "fleeting", "remind", "ledger", "picky", "ready"))

    trace = {"traceparent": TRACE, "tracestate": "a=b"}
    first = post(worker, "charge", b"\x00\xff", headers={**BYTES, **trace}, id="a b&é", tenant="acme", key="k")
    (record,) = fleet.read("charge")
    assert (record.key, record.value) == (b"k", b"\x00\xff")
    assert [record.header(name) for name in ("id", "tenant", *trace)] == ["a b&é", "acme", *trace.values()]
    ordered = post(worker, "order", '{"order": 17, "shop": "north"}', headers={**JSON, "traceparent": "nonsense"})
    assert (ordered["id"], ordered["tenant"], fleet.read("order")[0].header("traceparent")) == ("17", "north", None)
    unnamed, started = post(worker, "plain", status=200, wait=PATIENT), post(worker, "trip", tenant="acme")
    sent = json.loads(fleet.cli("send", "plain", "--wait", PATIENT, stdin="{}").stdout)
    due = datetime.now(UTC) + timedelta(seconds=2)
    post(worker, "charge", id="at", tenant="acme", at=due.isoformat())
    post(worker, "charge", id="in", tenant="acme", **{"in": "2s"})
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda name: post(worker, "charge", id=name, tenant="acme"), ids(50) * 2))

    fleet.assert_charged_once(["a b&é", "17", unnamed["id"], sent["id"], started["id"], "at", "in", *ids(50)])
    calls = {made.id: made for made in gateway.calls}
    assert all(calls[told["id"]].key == told["idempotency_key"] for told in (first, ordered, unnamed, sent))
    assert min(calls["at"].time, calls["in"].time) >= due.timestamp() - 0.002


def test_a_producer_can_use_only_its_own_routes_and_jobs(fleet, gateway):
    roles = {"app": {"role": "producer", "jobs": ["charge", "trip"]}, "any": {"role": "producer"}}
    roles |= {"viewer": {"role": "viewer"}, "approver": {"role": "approver"}}
    fleet.config["admin"]["tokens"] = {name: {"token": name * 6, **role} for name, role in roles.items()}
    app, anything, viewer, approver = ({**JSON, "Authorization": f"Bearer {name * 6}"} for name in roles)
    keeping(fleet, pending=True, reconcile=False, on_unknown="review")
    fleet.job("other", pending=True)
    workflow(fleet, "trip", [{"event": "paid", "early": "1h"}], [], keep_output=True)
    workflow(fleet, "closed", [{"event": "seen", "early": "1h"}], [])
    gateway.script = lambda made: Reply(headers={"Penstock-Outcome": "pending" if made.job == "charge" else "done"})
    worker = fleet.start()

    names = {"id": "1", "tenant": "acme"}
    post(worker, "charge", status=401, **names)
    for job, headers in [("charge", viewer), ("charge", approver), ("other", app), ("closed", app), ("nope", app)]:
        post(worker, job, status=403, headers=headers, **names)
    finish(begin(worker, "other", headers=app, **names), 403)
    for path in ("status", "session", "dead", "review", "audit", "ages", "explain?job=charge&id=1"):
        call(worker, path, headers=anything, status=403)
    for path in ("dead", "review", "pause", "cancel"):
        call(worker, path, {}, anything, 403)
    result = {**names, "outcome": "done", "output": {"paid": 5}}
    call(worker, "results", {**result, "job": "other"}, app, 403)
    call(worker, "results?job=other", {**result, "job": "charge"}, app, 403)
    call(worker, "events?workflow=closed&id=1", {}, app, 403)
    assert not any(fleet.read(topic) for topic in ("charge", "other", "ready", "parked"))

    post(worker, "other", headers=anything, **names)
    post(worker, "charge", headers=app, **names)
    wait_until(lambda: finish(begin(worker, "charge", headers=viewer, **names), 202)["state"] == "waiting")
    call(worker, "results", {**result, "job": "charge"}, app, 202)
    assert finish(begin(worker, "charge", headers=app, wait=PATIENT, **names), 200)["output"] == {"paid": 5}

    post(worker, "trip", headers=app, **names)
    fleet.entries("review", 1)
    waiting = finish(begin(worker, "trip", headers=app, **names), 202)
    assert (waiting["state"], waiting["step"]) == ("waiting", "paid")
    call(worker, "events?workflow=trip&id=1&tenant=acme", {"by": "card"}, app)
    assert finish(begin(worker, "trip", headers=app, wait=PATIENT, **names), 200)["output"] == {"paid": {"by": "card"}}


@pytest.mark.threads
def test_each_ending_is_told_truly_until_redis_forgets_it(fleet, gateway, redis):
    keeping(fleet, reconcile=False, on_unknown="review")
    keeping(fleet, "brief", keep="1s")
    keeping(fleet, "remind", supersede="key", delay="1s")
    fleet.job("bare")
    replies = {
        "json": Reply(body=b'{"n": 9007199254740993}'),
        "text": Reply(body=b'not "JSON"'),
        "bytes": Reply(body=b"\xff\x00"),
        "largest": Reply(body=b"x" * 65536),
        "too-large": Reply(body=b"x" * 65537),
        "declined": Reply(402, body=b"no funds"),
        "broken": Reply(400),
        "unsure": Reply(500, charge=True),
    }
    gateway.script = lambda made: replies.get(made.id, Reply()) if made.number == 1 else Reply(body=b"again")
    worker = fleet.start()

    told = {name: run(worker, "charge", name) for name in [*replies, "empty"]}
    assert {name: (answer["ending"], answer.get("output", "none kept")) for name, answer in told.items()} == {
        "json": ("done", {"n": 9007199254740993}),
        "text": ("done", 'not "JSON"'),
        "bytes": ("done", "\ufffd\x00"),
        "largest": ("done", "x" * 65536),
        "too-large": ("done", "none kept"),
        "empty": ("done", None),
        "declined": ("rejected", "none kept"),
        "broken": ("dead", "none kept"),
        "unsure": ("review", "none kept"),
    }
    assert told["bytes"]["output_hex"] == "ff00" and "64 KiB" in told["too-large"]["error"]
    assert "402" in told["declined"]["error"] and told["unsure"]["applied"] == "unknown"
    fleet.wait_drained()
    assert {name: ask(worker, "charge", name) for name in told} == told
    assert run(worker, "charge", "json") == told["json"]
    assert "output" not in run(worker, "charge", "json", '{"other": 1}', 409)
    assert run(worker, "bare", "json").keys() & {"ending", "output"} == {"ending"}

    flags = ("--tenant", "acme", "--wait", PATIENT)
    assert json.loads(fleet.cli("send", "charge", "--id", "text", *flags, stdin="{}").stdout)["output"] == 'not "JSON"'
    failed = fleet.cli("send", "charge", "--id", "broken", *flags, stdin="{}", status=1)
    assert json.loads(failed.stdout)["entry"] == told["broken"]["entry"] and "`dead`" in failed.stderr

    # Under a pause no worker gets to the decisions, so the records still say dead and review.
    call(worker, "pause", {"kind": "all"})
    worker.stop()
    fleet.cli("dead", "redrive", told["broken"]["entry"], "--yes")
    late = fleet.cli("send", "charge", "--id", "broken", "--tenant", "acme", "--wait", "50ms", stdin="{}", status=1)
    assert json.loads(late.stdout)["state"] == "waiting"
    worker = fleet.start()
    assert run(worker, "charge", "unwanted", status=202, wait="50ms")["state"] == "unknown"
    call(worker, "cancel", {"job": "charge", "tenant": "acme", "id": "unwanted"})
    call(worker, "review", {"action": "done", "entries": [told["unsure"]["entry"]], "output": "by hand"})
    call(worker, "resume", {"kind": "all"})
    later = {name: ask(worker, "charge", name, wait=PATIENT) for name in ("broken", "unsure", "unwanted")}
    assert [(answer["ending"], answer.get("output") or answer["reason"]) for answer in later.values()] == [
        ("done", "again"),
        ("done", "by hand"),
        ("dropped", "cancelled"),
    ]

    supersede(fleet, worker, "remind", "remind")
    assert run(worker, "remind", "early", key="k")["ending"] == "done"

    post(worker, "brief", id="short", tenant="acme")
    fleet.wait_drained()
    assert gateway.charged()["short"] == 1
    assert wait_until(lambda: ask(worker, "brief", "short", None).get("state")) == "unknown"
    records_and_outputs = redis.client.keys("*}:" + "?" * 16)
    assert records_and_outputs and -1 not in map(redis.client.ttl, records_and_outputs)
    redis.client.flushall()
    assert {ask(worker, "charge", name, 202)["state"] for name in told} == {"unknown"}
    redis.kill()
    unasked = run(worker, "charge", "meanwhile", status=202, wait="50ms")
    assert unasked["state"] == "unknown" and "Redis" in unasked["trouble"]


def test_a_run_has_ended_only_after_its_last_step_or_compensation(fleet, gateway):
    steps = [{"job": "flight", "compensate": "unbook"}, "hotel", "pay"]
    workflow(fleet, "trip", steps, ["flight", "unbook", "hotel", "pay"], keep_output=True)
    fleet.config["admin"]["mask"] = {"json": ["card"]}
    statuses = {("declined", "pay"): 402, ("at-once", "flight"): 402, ("broken", "hotel"): 400}
    gate = threading.Event()

    def script(made):
        status = statuses.get((made.id, made.job), 200) if made.number == 1 else 200
        body = b'{"card": "4242"}' if made.job == "pay" else made.job.encode()
        return Reply(status, gate if made.job == "unbook" else None, body=body)

    gateway.script = script
    worker = fleet.start()
    done = run(worker, "trip", "fine")
    assert (done["ending"], done["step"], done["masked"]) == ("done", "pay", True)
    assert done["output"].keys() == {"flight", "hotel", "pay"} and "4242" not in json.dumps(done)
    run(worker, "trip", "fine", '{"other": 1}', 409)
    assert run(worker, "trip", "at-once")["error"].startswith("flight: rejected; ")

    declined = begin(worker, "trip", "{}", id="declined", tenant="acme", wait=PATIENT)
    wait_until(lambda: gateway.running["job:unbook"])
    undoing = ask(worker, "trip", "declined", 202)
    assert (undoing["state"], undoing["step"]) == ("running", "unbook")
    gate.set()
    undone = finish(declined, 200)
    assert (undone["ending"], undone["error"]) == ("rejected", "pay: rejected")
    assert undone["output"] == {"flight": "flight", "hotel": "hotel"}

    stopped = run(worker, "trip", "broken")
    assert (stopped["ending"], stopped["step"]) == ("dead", "hotel")
    call(worker, "dead", {"action": "redrive", "entries": [stopped["entry"]]})
    assert ask(worker, "trip", "broken", wait=PATIENT)["output"] == done["output"]

    # A deploy that takes a step away does not change how an earlier run has ended.
    worker.stop()
    steps.remove("pay")
    del fleet.config["jobs"]["pay"]
    assert ask(fleet.start("--accept-changes"), "trip", "fine", 202)["state"] == "unknown"


def test_a_run_that_was_superseded_and_is_sent_again_gets_its_new_ending(fleet, gateway):
    workflow(fleet, "nudge", ["draft", "mail"], ["draft", "mail"], keep_output=True)
    fleet.kafka.create_topic(fleet.topic("nudge"))
    fleet.config["workflows"]["nudge"] |= {"topic": fleet.topic("nudge"), "id": "header:id"}
    fleet.config["jobs"]["draft"] |= {"supersede": "key", "delay": "1s"}
    gateway.script = lambda made: Reply(body=made.job.encode())
    worker = fleet.start()
    supersede(fleet, worker, "nudge", "draft")
    fleet.wait_drained()

    again = run(worker, "nudge", "early", key="k")
    assert (again["ending"], again["output"]) == ("done", {"draft": "draft", "mail": "mail"})
    assert ask(worker, "nudge", "early") == again


@pytest.mark.libraries
def test_while_kafka_does_not_answer_no_job_is_confirmed_and_sending_again_is_safe(private_fleet, broker, gateway):
    fleet = private_fleet
    fleet.config["kafka"]["message.timeout.ms"] = 5000
    keeping(fleet)
    worker = fleet.start()
    wait_until(lambda: run(worker, "charge", "before", status=None)["status"] == 200)

    broker.freeze()
    held = {name: begin(worker, "charge", "{}", id=name, tenant="acme") for name in ids(20)}
    held["waits"] = begin(worker, "charge", "{}", id="waits", tenant="acme", wait=PATIENT)
    assert ask(worker, "charge", "before")["ending"] == "done"
    for name, connection in held.items():
        unconfirmed = finish(connection, 504)
        assert unconfirmed["id"] == name and "not known" in unconfirmed["error"]

    broker.thaw()
    for name in held:
        wait_until(lambda name=name: post(worker, "charge", status=None, id=name, tenant="acme")["status"] == 202)
    fleet.assert_charged_once(["before", *held])


def test_an_output_outlives_a_crash_before_it_is_put_beside_its_record(fleet, gateway):
    fleet.kafka.create_topic(fleet.topic("results"), 1, {"max.message.bytes": 100})
    keeping(fleet, results=fleet.topic("results"))
    gateway.script = lambda _: Reply(body=b"x" * 1000)
    worker = fleet.start()
    first = run(worker, "charge", "order-0")
    worker.wait_log("cannot publish")
    worker.kill()
    fleet.kafka.alter_topic(fleet.topic("results"), {"max.message.bytes": 100_000})
    worker = fleet.start()
    fleet.assert_charged_once(ids(1))
    assert ask(worker, "charge", "order-0") == first and first["output"] == "x" * 1000

    (kept,), fleet.config["jobs"]["charge"]["keep_output"] = fleet.cli_json("check")[0]["jobs"], False
    (bare,) = fleet.cli_json("check")[0]["jobs"]
    assert kept["redis"]["bytes"] - bare["redis"]["bytes"] == kept["redis"]["output_bytes"] > 0


@pytest.mark.threads
def test_max_age_refuses_only_the_tenant_that_is_behind_and_never_guesses(fleet, redis):
    fleet.job()
    fleet.cli("pause", "--tenant", "slow")
    fleet.send("old", tenant="slow", timestamp=int((datetime.now(UTC) - timedelta(hours=1)).timestamp() * 1000))
    worker = fleet.start()
    wait_until(lambda: call(worker, "ages")["tenants"])
    refused = post(worker, "charge", status=429, id="refused", tenant="slow", max_age="10m")
    assert "has waited 1h" in refused["error"] and refused["retry_after"] == "60"
    post(worker, "charge", id="patient", tenant="slow", max_age="2h")
    post(worker, "charge", id="other", tenant="quick", max_age="10m")
    redis.kill()
    wait_until(lambda: post(worker, "charge", status=None, id="refused", tenant="slow", max_age="10m")["status"] == 503)
    assert "is not known" in post(worker, "charge", status=503, id="refused", tenant="quick", max_age="10m")["error"]
    post(worker, "charge", id="regardless", tenant="quick")
    assert [record.header("id") for record in fleet.read("charge")] == ["old", "patient", "other", "regardless"]


def test_a_thousand_requests_wait_without_threads_on_a_cluster_and_starve_nothing(fleet, gateway, tmp_path):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    gate = threading.Event()
    gateway.script = lambda made: Reply(gate=gate if made.job == "charge" else None, body=made.id.encode())
    with RedisCluster(tmp_path, 2) as cluster:
        fleet.config["redis"] = {**cluster.settings, "shards": 4}
        keeping(fleet, concurrency=8)
        keeping(fleet, "quick")
        limit_descriptors(fleet, "-Sn 1024")
        worker = fleet.start()
        run(worker, "quick", "first")
        threads = Path(f"/proc/{worker.pid}/task")
        before = len(list(threads.iterdir()))

        waiting = {name: begin(worker, "charge", "{}", id=name, tenant="acme", wait=PATIENT) for name in ids(1000)}
        wait_until(lambda: fleet.kafka.ends(fleet.topic("charge")) == {0: 1000})
        assert len(list(threads.iterdir())) < before + 20
        assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/metrics", "/", "/api/status")] == [200] * 5
        assert run(worker, "quick", "second")["output"] == "second"
        gate.set()
        assert all(finish(connection, 200)["output"] == name for name, connection in waiting.items())
        worker.stop()


def test_probes_and_the_console_answer_while_every_place_for_a_request_is_taken(fleet, redis):
    keeping(fleet)
    fleet.config["slots"] = 8
    limit_descriptors(fleet, "-n 400")  # That leaves 98 places for requests with `wait`, and 49 for the others.
    fleet.cli("pause", "--job", "charge")
    worker = fleet.start()
    waiting = [begin(worker, "charge", "{}", id=name, tenant="acme", wait=PATIENT) for name in ids(98)]
    wait_until(lambda: fleet.kafka.ends(fleet.topic("charge")) == {0: 98})

    def are_taken():
        answers = [post(worker, "charge", status=None, id="more", tenant="acme", **how) for how in ({"wait": "1s"}, {})]
        return all("requests that wait for" in answer.get("error", "") for answer in answers)

    def answers_meanwhile():
        """A GET holds its place only until Redis is given up on, so it looks before and after."""
        asking = [begin(worker, "charge", id=name, tenant="acme") for name in ids(60)]
        before = are_taken()
        answers = {path: worker.get(path) for path in ("/healthz", "/readyz", "/metrics", "/", "/api/session")}
        after = are_taken()
        for connection in asking:
            connection.close()
        return before and after and answers

    redis.freeze()
    answers = wait_until(answers_meanwhile)
    redis.thaw()
    status, text = answers.pop("/readyz")
    assert status == 200 or "Redis" in text
    assert {status for status, _ in answers.values()} == {200}, answers
    for connection in waiting:
        connection.close()


@pytest.mark.threads
@pytest.mark.libraries
def test_past_the_bound_a_wait_is_refused_and_a_hang_up_or_a_stop_ends_one(fleet):
    keeping(fleet)
    fleet.config["slots"] = 8
    limit_descriptors(fleet, "-n 400")
    fleet.cli("pause", "--job", "charge")
    worker = fleet.start()

    def fill(prefix):
        """Half of the server's connections, which are half of the descriptors that the calls leave."""
        held = [begin(worker, "charge", "{}", id=name, tenant="acme", wait=PATIENT) for name in ids(98, prefix)]
        wait_until(lambda: sum(record.header("id").startswith(prefix) for record in fleet.read("charge")) == 98)
        return held

    held = fill("gone")
    refused = run(worker, "charge", "refused", status=503)
    assert "98 requests" in refused["error"] and refused["retry_after"] == "1"
    post(worker, "charge", id="brief", tenant="acme")
    assert ask(worker, "charge", "brief", 202)["state"] == "unknown" and worker.ready()

    for connection in held:
        connection.close()
    wait_until(lambda: open_connections(worker) == 0, "the worker to drop the clients that hung up")
    held = fill("stay")
    fleet.reload()  # The requests go on with the configuration that they began with.
    worker.stop()
    assert all("stopping" in finish(connection, 202)["trouble"] for connection in held)
    assert "refused" not in {record.header("id") for record in fleet.read("charge")}
