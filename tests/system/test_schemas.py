"""`penstock schema` and /api/openapi.json, against real configurations and real answers.

Every other system test adds to this, through the fleet's witness in support/schemas.py."""

import copy
import json
import re
import subprocess
from urllib.parse import parse_qsl

import openapi_spec_validator
import pytest
import yaml
from jsonschema import Draft7Validator, Draft202012Validator

from support import BUILD, FOREVER, ROOT, Record, Reply, wait_until
from support.entries import JSON
from support.pages import blocks
from support.schemas import Witness, answer_fault, api_fault, body_schema, config_fault, operation_of, printed

# ---- The configuration ----


class EditorLoader(yaml.SafeLoader):
    """YAML 1.2, as editors read it: a date is text, and so is `off`."""


EditorLoader.yaml_implicit_resolvers = {
    first: [(tag, form) for tag, form in resolvers if "timestamp" not in tag and ("bool" not in tag or first in "tTfF")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def parsed(text):
    return json.loads(json.dumps(yaml.load(text, EditorLoader)))


def check(folder, text):
    """What `penstock check` has against it."""
    (folder / "penstock.yaml").write_text(text)
    result = subprocess.run([BUILD / "penstock", "check"], cwd=folder, capture_output=True, text=True)
    assert result.returncode in (0, 2), result.stderr
    return result.stderr if result.returncode else None


def test_the_schema_is_one_and_describes_each_key_in_a_sentence():
    Draft7Validator.check_schema(printed())
    descriptions = [schema["description"] for _, schema in keys_of(printed())]
    assert len(descriptions) > 150
    assert [text for text in descriptions if not re.fullmatch(r"[A-Z][^\n]+\.", text)] == []


def test_every_configuration_in_the_project_is_valid(tmp_path):
    subprocess.run([BUILD / "penstock", "init"], cwd=tmp_path, check=True, capture_output=True)
    files = [tmp_path / "penstock.yaml", *ROOT.glob("tests/fuzz/seeds/config/*.yaml")]
    files += [file for folder in ("deploy", "handlers", "tests") for file in ROOT.glob(f"{folder}/**/penstock.yaml")]
    texts = [(file, file.read_text()) for file in files]
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("handlers/**/*.md")]:
        whole = (text for text in blocks(page.read_text(), "yaml") if re.search("^jobs:", text, re.MULTILINE))
        texts += [(page, text) for text in whole if re.search("^name:", text, re.MULTILINE)]
    assert len(texts) > 25
    assert [(str(place), found) for place, text in texts if (found := config_fault(parsed(text)))] == []


def small(top="", job="", handler="{http: {url: 'http://localhost/'}}"):
    return f"name: n\n{top}\njobs:\n  a:\n    topic: t\n    on_unknown: retry\n    handler: {handler}\n    {job}\n"


@pytest.mark.parametrize(
    "text",
    [
        small("slots: ${SLOTS:-4}\nlog: {level: '${LEVEL:-info}'}\nredis: {cluster: '${CLUSTER:-no}'}"),
        small(job="keep: ${HOURS:-2}h\n    id: ${ID:-key}\n    order: ${ORDER:-key}", handler="${HANDLER:-skip}"),
        small("slots: '16'\nbuffer: {jobs: 10_000, bytes: 1048576}\nshutdown: 0", "burst: 1e3\n    rate: 5 per s"),
        small("topics: {create: 'Yes', prefix: 2027}\nadmin: {listen: false}", "keep: false\n    priority: HIGH"),
        small("dependencies: {d: {breaker: off}, e: {breaker: false}, f: }\ntenants: {7: null}\nlog:", "retry: ~"),
        small("x-base: &base {delay: 1h 30m}", "<<: *base\n    slo: {objective: 99.9%, within: .5 s}"),
        small(job="when: {key: 1, 'json:/a': [true, b]}\n    compare: None\n    retry: {max_attempts: Unlimited}"),
        small("kafka: {bootstrap.servers: [a:1, b:1], linger.ms: 5, client.id: null}", handler="{exec: {command: 7}}"),
        small("otlp: {url: '', sample: '.5', headers: {a: 1}}", "batch: {size: '1e2', wait: 0}\n    keep_output: ON"),
        small("otlp: OFF\nadmin: {tokens: {t: {token: 1234567890123456, role: Producer, jobs: a}}}"),
        small(handler="{exec: null, http: {url: 'http://h/', statuses: {402: Rejected}, forward: trace}}"),
    ],
)
def test_what_check_accepts_is_valid_however_it_is_written(text, tmp_path):
    assert check(tmp_path, text) is None
    assert config_fault(parsed(text)) is None


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (small("slot: 4"), "$"),
        (small().replace("name: n", ""), "$"),
        (small("slots: many"), "$.slots"),
        (small("slots: 1.5"), "$.slots"),
        (small("slots: -1"), "$.slots"),
        (small("log: json"), "$.log"),
        (small("log: ${LOG:-json}"), "$.log"),
        (small("redis: {cluster: maybe}"), "$.redis.cluster"),
        (small("tenants: {a: {rate: 100}}"), "$.tenants.a.rate"),
        (small("tenants: {a: {cost: '50'}}"), "$.tenants.a.cost"),
        (small("admin: {tokens: {a: {token: secret}}}"), "$.admin.tokens.a"),
        (small("admin: {tokens: {a: {token: secret, role: root}}}"), "$.admin.tokens.a.role"),
        (small("kafka_token: {command: ./token}"), "$.kafka_token.command"),
        (small("workflows: {w: {steps: {job: a}}}"), "$.workflows.w.steps"),
        (small("workflows: {w: {steps: [{job: a, undo: b}]}}"), "$.workflows.w.steps[0]"),
        (small("schedules: {s: {cron: '@daily', job: a}}"), "$.schedules.s"),
        (small(job="x-own: 1"), "$.jobs.a"),
        (small(job="priority: urgent"), "$.jobs.a.priority"),
        (small(job="keep: 30"), "$.jobs.a.keep"),
        (small(job="timeouts: {attempt: '30'}"), "$.jobs.a.timeouts.attempt"),
        (small(job="id: order_id"), "$.jobs.a.id"),
        (small(job="order: {strictly: true}"), "$.jobs.a.order"),
        (small(handler="http"), "$.jobs.a.handler"),
        (small(handler="null"), "$.jobs.a.handler"),
        (small(handler="{http: {}}"), "$.jobs.a.handler.http"),
        (small(handler="{http: {url: 'http://h/', statuses: {402: no}}}"), "$.jobs.a.handler.http.statuses['402']"),
    ],
)
def test_a_wrong_configuration_is_refused_by_both_and_the_place_is_named(text, place, tmp_path):
    assert check(tmp_path, text)
    assert (config_fault(parsed(text)) or "").startswith(f"{place}: ")


def keys_of(schema, path=()):
    """Each key's path and schema. 0 is an item of a list, and "*" a name of the user's choice."""
    for form in schema.get("anyOf", []):
        yield from keys_of(form, path)
    for name, inner in schema.get("properties", {}).items():
        yield (*path, name), inner
        yield from keys_of(inner, (*path, name))
    for keyword, step in (("items", 0), ("additionalProperties", "*")):
        if schema.get(keyword):
            yield from keys_of(schema[keyword], (*path, step))


# It has each map that cannot be empty, and each key on which another depends. The first of a section is the one tried.
FULL = """
name: full
schema_registry: {url: "http://localhost/", user: u, password: p}
redis: {sentinel: {master: m, addresses: ["localhost:1"]}}
admin:
  tokens: {t: {token: "0123456789abcdef", role: operator, user_header: X-User}}
  users: {u: {role: viewer}}
tenants: {t: {rate: 1/s}}
dependencies: {d: {rate: 1/s, concurrency: 2}}
routes:
  r: {version: 1, models: [{model: m, dependency: d, api: openai, url: "http://h/", price: {input: 1, output: 1}}]}
calendars: {c: {}}
schedules: {s: {cron: "@daily", zone: UTC, job: a}}
workflows: {w: {topic: w, results: r, steps: [{approval: yes, timeout: 1h}]}}
jobs:
  a:
    topic: a
    rate: 1/s
    results: r
    on_unknown: review
    timeouts: {review: 1h}
    slo: {objective: 99, within: 1h}
    handler: {http: {url: "http://h/", reconcile_url: "http://h/{id}"}}
"""
HANDLERS = {"exec": {"command": "true"}, "llm": {"route": "r", "prompt": "{{body}}", "max_tokens": 1}}
PROBES = [None, True, False, 2, 0.5, "off", "word", "5s", "5/s", "key", ["word"], ["key"], {}, {"word": "word"}]


def with_value(path, value):
    config = place = parsed(FULL)
    if len(path) > 3 and path[2] == "handler" and path[3] in HANDLERS:
        config["jobs"]["a"]["handler"] = {path[3]: copy.deepcopy(HANDLERS[path[3]])}
    if path == ("jobs", "*", "batch", "wait"):
        config["jobs"]["a"]["batch"] = {"size": 2}
    if path == ("admin", "tokens", "*", "jobs"):
        config["admin"] = {"tokens": {"t": {"token": "0123456789abcdef", "role": "producer"}}}
    for step in path[:-1]:
        step = next(iter(place)) if step == "*" else step
        place = place[0] if step == 0 else place.setdefault(step, {})
    place[path[-1]] = value
    return config


@pytest.mark.slow
def test_no_key_takes_a_kind_of_value_that_its_row_leaves_out(tmp_path):
    assert check(tmp_path, FULL) is None
    tried = [(path, value, with_value(path, value)) for path, _ in keys_of(printed()) for value in PROBES]
    refused = [(path, value, config) for path, value, config in tried if config_fault(config)]
    assert len(refused) > 1000
    assert [(path, value) for path, value, config in refused if not check(tmp_path, json.dumps(config))] == []


# ---- The API ----


def test_the_document_is_openapi():
    document = printed("--api")
    openapi_spec_validator.validate(document, cls=openapi_spec_validator.OpenAPIV31SpecValidator)
    for schema in document["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


def test_the_manual_has_each_route_and_parameter():
    page = (ROOT / "docs/api.md").read_text()
    for path, operations in printed("--api")["paths"].items():
        for method, operation in operations.items():
            shown = re.sub(r"\{\w+\}", "[A-Z]+", path)
            assert re.search(rf"`{method.upper()} {shown}`", page), (method, path)
            assert [name for name in parameters_of(operation) if f"`{name}`" not in page] == []


def parameters_of(operation):
    body = body_schema(operation["requestBody"]) if "requestBody" in operation else {}
    if "$ref" in body:
        body = printed("--api")["components"]["schemas"][body["$ref"].split("/")[-1]]
    return [each["name"] for each in operation["parameters"] if each["in"] == "query"] + [*body.get("properties", [])]


@pytest.mark.parametrize(
    ("status", "body", "complaint"),
    [
        (200, {"workers": 1, "unread_age_seconds": 0, "tenants": [{"age_seconds": 1, "jobs": 1, "x": 1}]}, "'x'"),
        (200, {"workers": "1", "unread_age_seconds": 0, "tenants": []}, "integer"),
        (200, {"workers": 1, "tenants": []}, "unread_age_seconds"),
        (404, {"error": "gone"}, "status"),
    ],
)
def test_an_answer_that_is_unlike_its_outline_fails_whichever_test_sees_it(status, body, complaint):
    witness = Witness()
    witness.saw_answer("GET", "/api/ages", status, json.dumps(body))
    with pytest.raises(AssertionError, match=complaint):
        witness.check()


class Client:
    """Holds both its requests and their answers to the document."""

    def __init__(self, worker, token):
        self.worker, self.token, self.called = worker, token, set()

    def __call__(self, route, body=None, status=200, token=None):
        method, path = route.replace(" ", " /api/", 1).split()
        operation = operation_of(method, path)
        headers = {**JSON, "Authorization": f"Bearer {token or self.token}"}
        got, text = self.worker.request(method, path, None if body is None else json.dumps(body), headers)
        assert got == status, text
        assert answer_fault(method, path, got, json.loads(text)) is None, text
        if got < 300:
            query = {each["name"]: each["required"] for each in operation["parameters"] if each["in"] == "query"}
            given = dict(parse_qsl(path.partition("?")[2])).keys()
            assert {name for name in query if query[name]} <= given <= query.keys()
            assert body is None or api_fault(body_schema(operation["requestBody"]), body) is None
            self.called.add(operation["operationId"])
        return json.loads(text)

    def entry(self, queue, query):
        return wait_until(lambda: self(f"GET {queue}?{query}"), f"{query} in {queue}")[0]["entry"]


ROLES = ["viewer", "approver", "operator"]


def busy_fleet(fleet, gateway):
    """It has something in most lists."""
    fleet.config["admin"]["tokens"] = {role: {"token": f"{role}-0123456789", "role": role} for role in ROLES}
    fleet.config["admin"]["tokens"]["app"] = {"token": "producer-0123456789", "role": "producer"}
    fleet.config["dependencies"] = {"bank": {"concurrency": 9, "tokens": "90000/m", "cost": "50/day"}}
    slo, reserve = {"objective": 99.9, "within": "1h"}, {"tokens": 100, "cost": 0.5}
    fleet.job(dependency="bank", reserve=reserve, slo=slo, timeouts={"attempt": "10m"})
    fleet.job("refund", reconcile=False, on_unknown="review", order={"strict": True}, timeouts={"review": "1h"})
    fleet.job("export", reconcile=False, on_unknown="review", pending=True)
    fleet.job("mail", topic=None, id=None, tenant=None)
    steps = [{"approval": "sign-off", "by": ["approver"]}, {"event": "paid", "early": "1h"}, {"event": "sent"}, "mail"]
    fleet.config["workflows"] = {"report": {"steps": steps}}
    fleet.job("digest", topic=None, id=None, tenant=None)
    fleet.config["calendars"] = {"office": {"until": "2199-12-31"}}
    fleet.config["schedules"] = {"leap": {"cron": "0 0 29 2 *", "zone": "UTC", "job": "digest", "calendar": "office"}}
    replies = {"dead": Reply(400), "unknown": Reply(500), "running": Reply(hang=FOREVER)}
    replies["pending"] = Reply(headers={"Penstock-Outcome": "pending"})
    gateway.script = lambda call: replies.get(call.id.split("-")[0], Reply())
    trace = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
    fleet.send(["done", "running", *(f"dead-{number}" for number in range(4))], headers=trace)
    fleet.produce([Record(b"\xff", b"\xfe", {"id": "dead-bytes", "tenant": "acme"})])
    fleet.send(["unknown", "behind"], "refund", key="account")
    fleet.send("pending", "export")
    worker = fleet.start()
    fleet.cli("send", "report", "--id", "run", stdin="{}")
    return worker


def look_at_the_fleet(api):
    assert api("GET openapi.json") == api("GET openapi.json") == printed("--api")  # The second is the kept copy.
    assert api("GET session")["quotas"]
    assert api("GET schedules")[0]["next"]
    assert api("POST pause", {"kind": "tenant", "name": "frozen", "note": "why"})["pauses"]
    plan = {"kind": "tenant", "name": "acme", "concurrency": 50, "rate": "600/m", "weight": 2}
    api("POST limits", {"limits": [plan], "note": "why"})
    api("POST limits", {"kind": "tenant", "name": "acme", "concurrency": 60, "for": "1h"})
    assert api("GET limits?kind=tenant")["limits"]
    lists = ("workers", "lanes", "types", "dependencies", "topics", "stuck_keys", "pauses", "entries")
    wait_until(lambda: all(map(api("GET status").get, lists)), "something in each list")
    api("POST resume", {"kind": "tenant", "name": "frozen"})
    assert api("GET ages")["tenants"]


def decide_entries(api):
    wait_until(lambda: api("GET dead/summary")["open"] == 5 and api("GET review/summary")["open"] == 2)
    assert api(f"GET dead/{api.entry('dead', 'id=dead-bytes')}")["value_hex"] == "ff"
    api("GET dead/0123456789abcdef", status=404)
    mended = {"action": "redrive", "entries": [api.entry("dead", "id=dead-0")], "payload": "1", "set_id": "mended"}
    assert api("POST dead", mended)["decided"] == 1
    assert api("POST dead", mended)["refusals"][0]["decision"]
    assert api(f"GET dead/{mended['entries'][0]}")["corrected"] == "1"
    api("POST dead", {"action": "discard", "all": True, "dry_run": True, "limit": 1})
    paced = {"action": "discard", "all": True, "job": "charge", "rate": 1, "background": True}
    api(f"POST tasks/{api('POST dead', paced, 202)['task']}/stop", {})
    api("POST tasks/none/stop", {}, 404)
    assert api("GET tasks")
    assert api(f"GET review/{api.entry('review', 'job=refund')}")["holds_key"]
    assert api("GET audit?limit=10")


def steer_single_jobs(api):
    api("POST jobs/charge?id=posted&tenant=acme", {}, 202)
    assert api("GET jobs/charge?id=posted&tenant=acme&wait=1m")["ending"] == "done"
    for job, name in [("charge", "done"), ("charge", "running"), ("charge", "dead-0"), ("refund", "behind")]:
        api(f"GET explain?job={job}&tenant=acme&id={name}")
    api("POST cancel", {"job": "refund", "tenant": "acme", "id": "behind", "note": "why"})
    result = {"job": "export", "tenant": "acme", "id": "pending", "outcome": "done", "output": {"rows": 3}}
    wait_until(lambda: api("GET explain?job=export&tenant=acme&id=pending").get("where") == "pending")
    api("POST results", result, 202)
    wait_until(lambda: api("GET explain?job=export&tenant=acme&id=pending")["state"] == "done")
    api("POST results", result)
    api("POST results", {**result, "outcome": "failed"}, 409)
    api("POST results", {**result, "id": "never-sent"}, 404)

    approval = {"action": "approved", "entries": [api.entry("review", "id=run")]}
    api("POST events?workflow=report&id=run&step=sent", {}, 409)
    api("POST events?workflow=report&id=run&step=paid", {}, 202)
    assert api("POST review", approval, 403)["refusals"]
    api("POST review", approval, token="approver-0123456789")
    api.entry("review", "job=sent")
    api("POST events?workflow=report&id=run&step=sent", ["any", "JSON"])
    assert api("GET explain?job=report&id=run")["steps"]


def try_each_role(api, method, path, operation):
    """An unknown parameter is refused only after the role has passed, and before anything is done."""
    route, body = f"{method.upper()} {path.removeprefix('/api/')}?no-such=1", {} if method == "post" else None
    least = operation["security"][0]["token"][0]
    api(route, body, 401, token="unknown")
    api(route, body, 400 if {"token": ["producer"]} in operation["security"] else 403, token="producer-0123456789")
    for place, role in enumerate(ROLES):
        error = api(route, body, 400 if place >= ROLES.index(least) else 403, token=f"{role}-0123456789")["error"]
    assert set(error.partition("this route takes")[2].split()) == set(parameters_of(operation) or ["none"])


def test_every_route_takes_and_gives_what_the_document_says(fleet, gateway):
    api = Client(busy_fleet(fleet, gateway), "operator-0123456789")
    look_at_the_fleet(api)
    decide_entries(api)
    steer_single_jobs(api)

    paths = printed("--api")["paths"]
    routes = [(method, path, operation) for path in paths for method, operation in paths[path].items()]
    assert {operation["operationId"] for _, _, operation in routes} == api.called
    for method, path, operation in routes:
        try_each_role(api, method, re.sub(r"\{\w+\}", "charge", path), operation)
