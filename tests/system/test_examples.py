"""The examples in other languages, each from its own configuration."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
import yaml

from support import BUILD, ROOT, Record, Reply, free_port, wait_until
from support.process import PATIENCE, Process, accepts
from support.results import idempotency_key, outcomes, results
from support.servers import java

EXAMPLES = ROOT / "handlers/examples"
RECEIPTS = EXAMPLES / "receipts"
GO_PROGRAM = (BUILD.parent if BUILD.name in ("address", "thread") else BUILD) / "examples/receipts-go"
PRICE = {"amount": 500, "currency": "eur"}
# Left to itself it listens on every address, saves to a fixed path, and cannot list one customer's payments.
LOCALSTRIPE = """
import os, aiohttp.web, localstripe.resources, localstripe.server
localstripe.resources.Store.dump_to_disk = lambda _: None
intents = localstripe.resources.PaymentIntent
list_all = intents._api_list_all
intents._api_list_all = classmethod(lambda _, url, customer=None, **rest: list_all(url, **rest))
aiohttp.web.run_app(localstripe.server.app, host="127.0.0.1", port=int(os.environ["PORT"]))
"""


@pytest.fixture
def serve(tmp_path):
    """Starts a server on $PORT, and returns that port."""
    servers = []

    def start(*command, **variables):
        port, server = free_port(), Process(tmp_path / f"server-{len(servers)}.log")
        servers.append(server)
        server.launch(command, {**os.environ, **variables, "PORT": str(port)})
        server.wait_for(lambda: accepts(port), "its port")
        return port

    yield start
    for server in servers:
        server.kill()


def adopt(fleet, example):
    """Takes the example's configuration, on this fleet's topics and with results."""
    config = yaml.safe_load((EXAMPLES / example / "penstock.yaml").read_text())
    fleet.config |= {key: value for key, value in config.items() if key != "name"}
    fleet.kafka.create_topic(fleet.topic("results"))
    for name, job in config["jobs"].items():
        fleet.kafka.create_topic(fleet.topic(name))
        job |= {"topic": fleet.topic(name), "results": fleet.topic("results")}
        job.setdefault("retry", {})["base"] = "50ms"
    return config["jobs"]


def test_receipts_in_each_language(fleet, serve, tmp_path):
    jobs = adopt(fleet, "receipts")
    service, script = jobs.pop("by-service"), jobs["by-script"]["handler"]["exec"]
    (tmp_path / "receipts.sh").symlink_to(RECEIPTS / "receipts.sh")
    # Every success is made unknown, so that only the reconcilers can finish a job.
    script["command"] = ["sh", "-c", '"$0" && exit 1', *script["command"]]
    service["handler"]["http"]["statuses"] = {"201": "unknown"}
    commands = {
        "py": [sys.executable, RECEIPTS / "receipts.py"],
        "go": [GO_PROGRAM],
        "mjs": ["node", RECEIPTS / "receipts.mjs"],
    }
    for language, command in commands.items():
        assert len((RECEIPTS / f"receipts.{language}").read_text().splitlines()) < 50
        port = serve(*command)
        jobs[language] = json.loads(json.dumps(service).replace("${PORT:-8080}", str(port)))
        jobs[language]["when"] = {"header:language": language}
        question = urllib.request.Request(f"http://127.0.0.1:{port}/receipts/0", headers={"Idempotency-Key": "0" * 32})
        with urllib.request.urlopen(question) as reply:
            assert json.load(reply) == {"outcome": "absent"}
        with pytest.raises(urllib.error.HTTPError, match="400"):
            urllib.request.urlopen(question, b"")
    asked = subprocess.check_output(
        script["reconcile_command"], cwd=tmp_path, env={**fleet.env, "PENSTOCK_IDEMPOTENCY_KEY": "0"}
    )
    assert asked == b"absent\n"

    for name in jobs:
        headers = {"language": name}
        fleet.produce([Record(f'"paid {name}"', name, headers), Record("", f"{name} empty", headers)], name)
    fleet.start()
    found = results(fleet, len(jobs))
    assert outcomes(found) == dict.fromkeys(jobs, "done")
    assert {entry.header("penstock-reason") for entry in fleet.entries("dead", len(jobs))} == {"invalid"}
    assert {result["attempts"] for result in found.values()} == {1}
    written = {path.name: path.read_text() for path in (tmp_path / "receipts").iterdir()}
    assert written == {idempotency_key(fleet.name, name, "default", name): f'"paid {name}"' for name in jobs}


def test_jobs_from_kcat_and_javas_console_producer_run_as_they_are(fleet, gateway):
    fleet.job(id="key", tenant=None)
    topic, address = fleet.topic("charge"), fleet.kafka.address
    console = [*java(), "org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", address, "--topic", topic]
    producers = {
        "kcat": ["kcat", "-P", "-b", address, "-t", topic, "-K", "|"],
        "java": [*console, "--reader-property", "parse.key=true", "--reader-property", "key.separator=|"],
    }
    for name, command in producers.items():
        subprocess.run(command, input=f'{name}|{{"total": 30}}\n', text=True, check=True, timeout=PATIENCE)
    fleet.start()
    fleet.assert_charged_once(producers)
    assert {call.body for call in gateway.ledger} == {b'{"total": 30}'}


def test_the_relay_keeps_trying_one_tenant_and_serves_the_others(fleet, gateway, serve, tmp_path):
    def set_urls(urls):
        (tmp_path / "draft.json").write_text(json.dumps(urls))
        (tmp_path / "draft.json").replace(tmp_path / "tenants.json")

    job = adopt(fleet, "webhook-relay")["deliver"]
    assert (job["timeouts"]["total"], job["retry"]["max_attempts"]) == ("3d", "unlimited")
    fleet.config["dependencies"]["endpoints"]["breaker"]["open_for"] = "200ms"
    job["retry"]["cap"] = "200ms"
    gateway.script = lambda call: Reply({"/gone": 410, "/typo": 404}.get(call.path, 200))
    urls = {"a b": f"{gateway.url}/a?v=1", "gone": f"{gateway.url}/gone", "moved": f"{gateway.url}/typo"}
    set_urls(urls)
    port = serve(sys.executable, EXAMPLES / "webhook-relay/relay.py")
    fleet.produce((Record(json.dumps({"id": tenant, "tenant": tenant})) for tenant in [*urls, "stranger"]), "deliver")
    fleet.start(env={"PORT": str(port)})
    assert outcomes(results(fleet, 3)) == {"a b": "done", "gone": "rejected", "stranger": "failed"}

    wait_until(lambda: sum(call.path == "/typo" for call in gateway.calls) >= 3)
    set_urls(urls | {"moved": f"{gateway.url}/new"})
    assert results(fleet, 4)["moved"]["outcome"] == "done"
    assert [call.path for call in gateway.ledger] == ["/a?v=1", "/new"]
    assert len({call.headers["webhook-id"] for call in gateway.calls if b"moved" in call.body}) == 1


def test_stripe_charges_each_order_once_although_replies_are_lost(fleet, serve):
    import stripe  # Slow to import.

    url = f"http://127.0.0.1:{serve(sys.executable, '-c', LOCALSTRIPE)}"
    api = stripe.StripeClient("sk_test_1", base_addresses={"api": url}).v1

    def payer(**method):
        customer, made = api.customers.create().id, api.payment_methods.create(method).id
        api.payment_methods.attach(made, {"customer": customer})
        return {"customer": customer, "payment_method": made}

    def card(number):
        return payer(type="card", card={"number": number, "exp_month": 12, "exp_year": 2060, "cvc": "123"})

    good, declined = card("4242424242424242"), card("4000000000000341")
    bounces_later = payer(type="sepa_debit", sepa_debit={"iban": "DE62370400440532013001"})
    http = adopt(fleet, "stripe")["charge"]["handler"]["http"]
    port = serve(sys.executable, EXAMPLES / "stripe/charge.py", STRIPE_KEY="sk_test_1", STRIPE_URL=url)

    def pay(orders):
        fleet.produce(Record(json.dumps({"order": name, **who, **PRICE})) for name, who in orders.items())
        return fleet.start(env={"PORT": str(port)})

    worker = pay({"paid": good, "declined": declined, "bounced": bounces_later, "nobody": good | {"customer": "cus_0"}})
    wanted = {"paid": "done", "declined": "rejected", "bounced": "rejected", "nobody": "failed"}
    assert outcomes(results(fleet, 4)) == wanted
    worker.stop()

    # localstripe ignores idempotency keys, so only the reconciler stands between these and a second charge.
    http["statuses"] = {"402": "unknown"}
    pay({"declined unheard": declined})
    found = results(fleet, 5)
    assert found["declined unheard"]["outcome"] == "rejected"
    intents = list(api.payment_intents.list({"limit": 100}))
    assert len(intents) == 4
    assert [made.id for made in intents if made.status == "succeeded"] == [found["paid"]["output"]["payment_intent"]]

    for key, answer in ((idempotency_key(fleet.name, "charge", "default", "paid"), "done"), ("0" * 32, "absent")):
        address = f"http://127.0.0.1:{port}/reconcile"
        with urllib.request.urlopen(
            urllib.request.Request(address, json.dumps(good).encode(), {"Idempotency-Key": key})
        ) as reply:
            assert json.load(reply)["outcome"] == answer


def test_a_500_that_stripe_replays_goes_to_a_person(fleet, gateway, serve):
    def fail(call):
        if call.method == "GET":
            return Reply(body=b'{"object": "list", "data": [], "has_more": false, "url": "/"}')
        replayed = {"Idempotent-Replayed": "true"} if call.number > 1 else {}
        return Reply(500, headers=replayed, body=b'{"error": {"type": "api_error", "message": "No."}}')

    gateway.script = fail
    adopt(fleet, "stripe")["charge"]["timeouts"] = {"attempt": "2s", "settle": "0s"}
    port = serve(sys.executable, EXAMPLES / "stripe/charge.py", STRIPE_KEY="sk_test_1", STRIPE_URL=gateway.url)
    fleet.produce([Record(json.dumps({"order": "o", "customer": "cus_1", "payment_method": "pm_1", **PRICE}))])
    fleet.start(env={"PORT": str(port)})
    assert fleet.entries("review", 1)[0].header("penstock-reason") == "asked"
    assert [call.method for call in gateway.calls].count("POST") == 2
