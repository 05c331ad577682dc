"""`penstock verify` on every job type of every example, each from its own configuration."""

import json
import sys

import pytest
import yaml

import test_examples
from daily_report import Mailbox, stand_ins
from support import BUILD, Reply, free_port
from support.verifying import Verifier
from test_examples import EXAMPLES, GO_PROGRAM, LOCALSTRIPE, PRICE, RECEIPTS

RECONCILED = {"sample": "sample-ends", "never-sent": "says-absent", "after-call": "same-ending"}
REPEATED = {"sample": "sample-ends", "repeat": "same-answer"}

serve = test_examples.serve


@pytest.fixture
def check(request, tmp_path):
    """Verifies a job type of the example that the test is named after. The test must come to each of them."""
    example = request.node.name.removeprefix("test_").replace("_", "-")
    verifier = Verifier(tmp_path)
    verifier.config = yaml.safe_load((EXAMPLES / example / "penstock.yaml").read_text())
    if list((EXAMPLES / example).glob("*.c")):
        verifier.program = BUILD / "examples" / example
    for job in verifier.config["jobs"].values():
        job.setdefault("timeouts", {})["settle"] = "3s"
    left = set(verifier.config["jobs"])

    def verify(job, sample, env, findings, verdict="passed"):
        report = verifier.report(job, sample=json.dumps(sample), env=env)
        assert report["verdict"] == verdict and findings.items() <= report["found"].items(), report["checks"]
        left.discard(job)
        return report

    yield verify
    assert not left


def test_each_example_has_a_test_here():
    assert {f"test_{path.parent.name.replace('-', '_')}" for path in EXAMPLES.glob("*/penstock.yaml")} <= set(globals())


def test_receipts(check, serve, tmp_path):
    (tmp_path / "receipts.sh").symlink_to(RECEIPTS / "receipts.sh")
    reports = [check("by-script", {"total": 12}, {}, RECONCILED)]
    for command in ([sys.executable, RECEIPTS / "receipts.py"], [GO_PROGRAM], ["node", RECEIPTS / "receipts.mjs"]):
        reports.append(check("by-service", {"total": 12}, {"PORT": str(serve(*command))}, RECONCILED))
    for job in (job for report in reports for job in report["jobs"]):
        assert (tmp_path / "receipts" / job["idempotency_key"]).exists() == (job["effect"] == "once")


def test_payment(check, gateway):
    env = {"BANK_URL": gateway.url}
    gateway.script = lambda call: Reply(hang=1) if json.loads(call.body)["amount"] > 0 else Reply(402)
    check("charge", {"amount": 500}, env, RECONCILED | {"cut-off": "cut-found"})
    check("charge", {"amount": 0}, env, RECONCILED | {"cut-off": "no-effect-to-cut"})


def test_stripe(check, serve):
    import stripe  # Slow to import.

    url = f"http://127.0.0.1:{serve(sys.executable, '-c', LOCALSTRIPE)}"
    api = stripe.StripeClient("sk_test_1", base_addresses={"api": url}).v1
    env = {"PORT": str(serve(sys.executable, EXAMPLES / "stripe/charge.py", STRIPE_KEY="sk_test_1", STRIPE_URL=url))}
    for number, effect in (("4000000000000341", "none"), ("4242424242424242", "once")):
        card = {"number": number, "exp_month": 12, "exp_year": 2060, "cvc": "123"}
        customer, method = api.customers.create().id, api.payment_methods.create({"type": "card", "card": card}).id
        api.payment_methods.attach(method, {"customer": customer})
        report = check("charge", {"order": 1, "customer": customer, "payment_method": method, **PRICE}, env, RECONCILED)
        assert report["jobs"][0]["effect"] == effect


def test_webhook_relay(check, serve, gateway, tmp_path):
    (tmp_path / "tenants.json").write_text(json.dumps({"acme": gateway.url}))
    port = serve(sys.executable, EXAMPLES / "webhook-relay/relay.py")
    check("deliver", {"id": 1, "tenant": "acme"}, {"PORT": str(port)}, REPEATED)
    assert len(gateway.ledger) == 2 and len({call.headers["webhook-id"] for call in gateway.ledger}) == 1


def test_chat_notices(check, gateway):
    env = {"CHAT_WEBHOOK": gateway.url}
    check("tell-chat", {"text": "A job died."}, env, REPEATED)
    check("charge", {}, env, {"sample": "sample-fails"}, "inconclusive")  # It is there to fail.


def test_daily_report(check, gateway):
    mailbox = Mailbox()
    body = {"run": "today", "input": {}, "outputs": {"summarise": {"headline": "Quiet", "points": ["No orders"]}}}
    with stand_ins(gateway, mailbox, free_port()) as env:
        check("fetch", body, env, REPEATED)
        check("summarise", body, env, {"sample": "model-call"}, "inconclusive")
        check("mail", body, env, {"sample": "sample-ends", "after-call": "no-reconciler"})
    assert mailbox.messages.qsize() == 1
