"""All that a running release shows is still shown: routes, JSON fields, metrics and headers.

Each build runs a fleet of its own through the same steps. What it shows is written down as facts, such as
"GET /api/status .lanes[].held: string", and every fact about the release must hold of today's build.
"""

import json
import re
import time

import pytest

from conftest import watched
from models import Provider
from support import BUILD, FOREVER, Fleet, Gateway, Reply, wait_until

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
# Labels, fields and headers whose values are words that programs compare, and are the same in both fleets.
WORDS = {"ending", "reason", "outcome", "answer", "result", "queue", "action", "state", "kind", "role", "le"}
EXACT_HEADER = re.compile(r"content-type|traceparent|penstock-(job|id|tenant|record-key|degraded|header-.*|reason)")
FIRE_TIME = "2024-02-29T00:00:00Z"


def fields(path, value):
    if value is None:
        return
    yield f"{path}: {TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields(f"{path}.{key}", member)
            if key in WORDS and isinstance(member, str):
                yield f"{path}.{key} = {member}"
    elif isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)


class Survey:
    def __init__(self, fleet, program):
        self.fleet, self.gateway = fleet, fleet.gateway
        self.facts = set()
        fleet.program = program
        self.configure()
        self.fill()
        self.look()
        self.change()
        self.read_what_was_sent()

    # ---- Writing down ----

    def command(self, name, *args):
        self.facts.add(f"penstock {name}")
        self.facts.update(fields(f"penstock {name} ", self.fleet.cli_json(*name.split(), *args)))

    def api(self, route, body=None, query="", entry="", status=200):
        method, path = route.split()
        path = path.replace("ENTRY", entry) + query
        text = None if body is None else json.dumps(body)
        got, answer = self.worker.request(method, path, text, {"Content-Type": "application/json"})
        assert got == status, f"{route}: {answer}"
        self.facts.add(route)
        self.facts.update(fields(f"{route} ", json.loads(answer)))

    def headers(self, source, headers):
        for name, value in headers.items():
            self.facts.add(f"{source} has {name}" + (f" = {value}" if EXACT_HEADER.fullmatch(name) else ""))

    def metrics(self):
        page = self.worker.metrics()
        self.facts.update(f"metric {line}" for line in re.findall(r"^# TYPE (.*)", page.text, re.MULTILINE))
        for name, labels, _ in page.samples:
            self.facts.add(f"sample of {name}")
            for label, value in labels.items():
                self.facts.add(f"metric {name} has {label}" + (f" = {value}" if label in WORDS else ""))

    def entry(self, queue, name):
        return wait_until(lambda: self.fleet.cli_json(queue, "list", "--id", name), f"{name} in {queue}")[0]["entry"]

    # ---- The steps ----

    def configure(self):
        fleet = self.fleet
        results = fleet.topic("results")
        fleet.kafka.create_topic(results)
        limits = {"concurrency": 9, "tokens": "90000/m", "cost": "50/day", "breaker": {"per": "tenant"}}
        fleet.config["dependencies"] = {"bank": limits}
        fleet.config["tenants"] = {"capped": {"concurrency": 1}}
        patient = {"timeouts": {"attempt": "10m"}}
        slo, reserve = {"objective": 99.9, "within": "1h"}, {"tokens": 100, "cost": 0.5}
        fleet.job(dependency="bank", reserve=reserve, slo=slo, results=results, degrade_after="30m", **patient)
        fleet.kafka.alter_topic(fleet.topic("charge"), {"retention.ms": 86_400_000})
        fleet.job("refund", reconcile=False, on_unknown="review", results=results, **patient)
        command = ["sh", "-c", "env >environment.part && mv environment.part environment"]
        fleet.job("print", handler={"exec": {"command": command}}, on_unknown="retry", **patient)
        for name in ("draft", "mail", "digest"):
            fleet.job(name, topic=None, id=None, tenant=None, **patient)
        fleet.config["jobs"]["mail"]["handler"]["http"]["signing_secret"] = "whsec_" + "c2VjcmV0" * 4
        steps = ["draft", {"approval": "sign-off", "timeout": "1h"}, {"event": "paid"}, "mail"]
        fleet.config["workflows"] = {"report": {"steps": steps, "results": results}}
        fleet.config["calendars"] = {"all": {"weekdays": ["mon", "tue", "wed", "thu", "fri"], "until": "2199-12-31"}}
        leap = {"cron": "0 0 29 2 *", "zone": "UTC", "job": "digest", "calendar": "all"}
        fleet.config["schedules"] = {"leap": leap}
        fleet.config["dependencies"] |= {"first": {"concurrency": 1}, "second": {"concurrency": 1}}
        provider = {"api": "openai-compatible", "url": f"{self.gateway.url}/v1", "price": {"input": 1, "output": 2}}
        models = [{"model": name, "dependency": name, **provider} for name in ("first", "second")]
        fleet.config["routes"] = {"summary": {"version": "1", "models": models}}
        (fleet.folder / "cases.jsonl").write_text('{"body": "text", "contains": "ok"}\n')
        llm = {"route": "summary", "prompt": "{{body}}", "max_tokens": 100, "cases": "cases.jsonl"}
        fleet.job("summarise", handler={"llm": llm}, results=results, **patient)

    def answer(self, call):
        if call.path.startswith("/v1/"):
            return Provider()(call)
        if call.tenant == "capped":
            return Reply(hang=FOREVER)
        first = {"dead": Reply(400), "unknown": Reply(500, charge=True)}
        return (call.number == 1 and first.get(call.id.split("-")[0])) or Reply(body=b'{"pages": 3}')

    def fill(self):
        """Leaves the fleet in a state that does not change by itself, with something in every list."""
        fleet = self.fleet
        self.gateway.script = self.answer
        self.command("pause", "--tenant", "frozen", "--note", "why")
        trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
        record = {"key": "a key", "headers": {"content-type": "text/plain", "traceparent": trace, "colour": "blue"}}
        fleet.send(["done", "unknown-0", "dead-1", "dead-2", "dead-3"], **record)
        fleet.send("degraded", timestamp=int(time.time() - 3600) * 1000)
        fleet.send(["running", "held"], tenant="capped")
        fleet.send("paused", tenant="frozen")
        fleet.send(["unknown-1", "unknown-2"], "refund", **record)
        fleet.send("printed", "print", **record)
        fleet.send("summarised", "summarise")
        self.command("gate", "summary")
        self.worker = fleet.start()
        fleet.cli("send", "report", "--id", "run", stdin="{}")
        self.command("schedule backfill", "leap", "--from", FIRE_TIME, "--until", FIRE_TIME, "--note", "why")

        def settled():
            page, status = self.worker.metrics(), json.loads(self.worker.get("/api/status")[1])
            lanes = {lane.get("tenant"): lane["held"] for lane in status["lanes"]}
            counts = [page.sum("open_entries", queue=queue) for queue in ("dead", "review")]
            counts.append(sum(row["count"] for row in status["entries"]))  # Up to a second behind the metrics.
            done = page.sum("jobs_total", ending="done")
            held = all(page.values("oldest_job_age_seconds", held=word) for word in ("limit", "pause"))
            return lanes == {"capped": "cap", "frozen": "pause"} and held and counts == [3, 3, 6] and done == 7

        wait_until(settled, "the fleet to settle")

    def look(self):
        self.metrics()
        for name in ("check", "topics", "status", "schedule list"):
            self.command(name)
        self.command("schedule next", "leap")
        for name in ("status", "ages", "schedules", "session"):
            self.api(f"GET /api/{name}")
        for job, name, tenant in [
            ("charge", "done", "acme"),
            ("charge", "dead-1", "acme"),
            ("charge", "running", "capped"),
            ("charge", "paused", "frozen"),
            ("refund", "unknown-1", "acme"),
            ("report", "run", "default"),
        ]:
            self.command("explain", job, name, "--tenant", tenant)
            self.api("GET /api/explain", query=f"?job={job}&id={name}&tenant={tenant}")
        filters = "?job=charge&tenant=acme&id=a&reason=failed&error=a&since=2020-01-01T00:00:00Z&until=" + FIRE_TIME
        for queue, name in (("dead", "dead-1"), ("review", "unknown-1"), ("review", "run")):
            self.command(f"{queue} list")
            self.command(f"{queue} list --full")
            self.command(f"{queue} summary")
            self.command(f"{queue} show", self.entry(queue, name))
            self.api(f"GET /api/{queue}", query="?limit=10")
            self.api(f"GET /api/{queue}", query=filters)
            self.api(f"GET /api/{queue}/summary")
            self.api(f"GET /api/{queue}/ENTRY", entry=self.entry(queue, name))
        self.api("GET /api/dead/ENTRY", entry="0123456789abcdef", status=404)
        assert [self.worker.get(path)[0] for path in ("/", "/healthz", "/readyz")] == [200] * 3

    def change(self):
        self.command("dead redrive", self.entry("dead", "dead-1"), "--yes", "--note", "why")
        self.command("dead discard", self.entry("dead", "dead-2"), "--yes")
        self.command("review resolve", self.entry("review", "unknown-1"), "--as", "done", "--yes")
        self.api("POST /api/dead", {"action": "discard", "all": True, "dry_run": True, "limit": 1, "rate": 100})
        redrive = {"action": "redrive", "entries": [self.entry("dead", "dead-3")], "note": "why"}
        for _ in ("decided", "refused"):
            self.api("POST /api/dead", {**redrive, "payload": "{}", "set_id": "mended", "set_tenant": "zeta"})
        self.api("POST /api/review", {"action": "done", "entries": [self.entry("review", "unknown-2")], "output": "1"})
        self.api("POST /api/review", {"action": "approved", "entries": [self.entry("review", "run")]})
        wait_until(lambda: self.fleet.cli_json("review", "list", "--reason", "event"))
        self.api("POST /api/events", {"amount": 5}, "?workflow=report&id=run&tenant=default&step=paid&note=why")
        self.api("POST /api/pause", {"kind": "job", "name": "print", "note": "why"})
        self.api("POST /api/resume", {"kind": "job", "name": "print"})
        self.command("resume", "--tenant", "frozen")
        self.command("dead trim", "--dry-run")
        self.api("GET /api/audit", query="?limit=100")

    def read_what_was_sent(self):
        fleet = self.fleet

        def all_results():
            results = [json.loads(record.value) for record in fleet.read("results")]
            done = {result["id"] for result in results if result["ending"] == "done"}
            return done >= {"run", "dead-1", "mended", "paused", "summarised", "unknown-1", "unknown-2"} and results

        self.facts.update(fields("the results topic ", wait_until(all_results)))
        self.facts.update(fields("the audit topic ", [json.loads(record.value) for record in fleet.read("audit")]))
        for queue in ("dead", "review"):
            for record in fleet.read(queue):
                self.headers(f"the {queue} topic", {name: record.header(name) for name, _ in record.header_list()})
        for source, calls in (("a call", self.gateway.calls), ("a reconciler's call", self.gateway.reconciles)):
            for call in calls[:]:
                if call.tenant != "capped":
                    self.headers(f"{source} for {call.job} {call.id}", call.headers)
        names = re.findall(r"^(PENSTOCK_\w+|TRACEPARENT)=", (fleet.folder / "environment").read_text(), re.MULTILINE)
        self.facts.update(f"a command gets {name}" for name in names if name not in fleet.env)


@pytest.fixture
def survey(tmp_path, kafka, redis):
    def run(name, program):
        (tmp_path / name).mkdir()
        with Gateway() as gateway, watched(Fleet(tmp_path / name, kafka, redis, gateway)) as fleet:
            done = Survey(fleet, program)
        kafka.delete_topics(topic for topic in kafka.topics() if topic.startswith(fleet.name))
        assert not gateway.errors
        return {fact.replace(fleet.name, "NAME") for fact in done.facts}

    return run


def test_all_that_the_release_shows_is_still_shown(release, survey):
    old = survey("release", release.program)

    # The survey must reach all that the release's docs list, or a loss could go unseen.
    rows = re.findall(r"^\| `(GET|POST) ([^|]*)\|", release.read("docs/api.md"), re.MULTILINE)
    routes = {f"{method} {path}" for method, cell in rows for path in re.findall(r"/api/[\w/]+", cell)}
    metrics = set(re.findall(r"`(penstock_\w+)`", release.read("docs/metrics.md")))
    assert routes and not routes - old
    assert metrics and not {name for name in metrics if not {f"sample of {name}", f"sample of {name}_count"} & old}

    gone = old - survey("today", BUILD / "penstock")
    assert not gone, "no longer true:\n" + "\n".join(sorted(gone))
