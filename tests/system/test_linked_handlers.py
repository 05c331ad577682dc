"""Handlers in C, blocking and asynchronous, and the payment example."""

import pytest

from support import BUILD, Record, Reply, ids
from support.results import ONCE, outcomes, reporting_job, results


@pytest.mark.threads
def test_blocking_and_asynchronous_handlers(fleet):
    fleet.link("handlers")
    for name in ("describe", "obey", "later"):
        reporting_job(fleet, name, "linked", timeouts={"attempt": "1m"}, **ONCE)
    for name in ("block", "hang"):
        reporting_job(fleet, name, "linked", timeouts={"attempt": "1s"}, on_unknown="review")
    numbers = ["unknown", "done", "rejected", "retry", "failed", "denied", "review"]
    obeyed = {str(number): want for number, want in [*enumerate(numbers), (7, "unknown"), (-1, "unknown")]}
    fleet.send("blocked", "block")
    fleet.send("described", "describe", value="body")
    fleet.produce((Record(number, headers={"id": number, "tenant": "acme"}) for number in obeyed), "obey")
    fleet.send("hung", "hang")
    fleet.send(ids(100), "later")
    worker = fleet.start()

    wanted = obeyed | dict.fromkeys([*ids(100), "described"], "done") | {"blocked": "unknown", "hung": "unknown"}
    found = results(fleet, len(wanted))
    assert outcomes(found) == wanted
    topic = fleet.topic("describe")
    assert found["described"]["output"] == f"user describe acme described {topic} body keyless 2 tenant=acme 1 0 0 0"
    worker.wait_log("asynchronous call cancelled")
    worker.wait_log("blocking call cancelled with 0 ms left")
    worker.stop()


def test_the_payment_example_charges_each_order_once(fleet, gateway):
    troubles = [Reply(), Reply(429), Reply(500, charge=True), Reply(500), Reply(charge=True, drop=True)]
    gateway.script = lambda call: troubles[int(call.body) % 5] if call.number == 1 else Reply()
    fleet.program = BUILD / "examples/payment"
    fleet.job(handler="linked", timeouts={"attempt": "2s"})
    fleet.produce(Record(str(number), headers={"id": str(number), "tenant": "acme"}) for number in range(20))
    fleet.start(env={"BANK_URL": gateway.url})
    fleet.wait_drained()
    assert sorted(int(call.body) for call in gateway.ledger) == list(range(20))
    assert len({call.key for call in gateway.reconciles}) >= 12
