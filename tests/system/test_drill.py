"""The recovery drill of docs/guarantees.md."""

import threading

from support import Reply, ids, wait_until


def test_the_recovery_drill(fleet, gateway, redis):
    held = threading.Event()
    gateway.script = lambda call: Reply(gate=held if len(gateway.calls) > 100 else None)
    fleet.config["buffer"] = {"jobs": 200}
    fleet.job(partitions=2, reconcile=False, on_unknown="review")
    worker = fleet.start()
    fleet.cli("pause", "--tenant", "globex", "--note", "drill")
    worker.stop()
    fleet.send(ids(1000))
    fleet.send(ids(20, "paused"), tenant="globex")
    worker = fleet.start()

    wait_until(lambda: len(gateway.calls) >= 116)
    worker.kill()
    redis.client.flushall()
    held.set()

    fleet.start()
    assert "globex" in fleet.cli("status", status=None).stdout
    wait_until(lambda: len(gateway.charged()) + len(fleet.read("review")) >= 1000 and not gateway.running["all"])
    assert not any(call.tenant == "globex" for call in gateway.calls)

    answered = []

    def answer_all() -> bool:
        at_provider = {call.key for call in gateway.ledger}
        entries = fleet.cli_json("review", "list")
        for answer, there in (("done", True), ("retry", False)):
            if names := [entry["entry"] for entry in entries if (entry["idempotency_key"] in at_provider) == there]:
                fleet.cli("review", "resolve", *names, "--as", answer, "--yes")
                answered.extend(names)
        return not entries

    wait_until(lambda: answer_all() and len(gateway.charged()) == 1000)
    fleet.cli("resume", "--tenant", "globex")
    wait_until(lambda: fleet.lag() == 0 and answer_all())
    fleet.assert_charged_once(ids(1000) + ids(20, "paused"))
    assert 16 <= len(answered) <= 2 * 200
