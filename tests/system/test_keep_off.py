"""`keep: off`: a job that is done at once leaves no record, and still none is lost or repeated blindly."""

import json
import threading

import pytest

from support import Reply, ids, wait_until


def record_count(redis):
    return sum(len(key.partition(b"}:")[2]) == 16 for key in redis.client.scan_iter())


def test_only_a_job_that_is_not_done_at_once_has_a_record(fleet, gateway, redis):
    def script(call):
        troubles = {"retried": Reply(429), "unknown": Reply(500, charge=True), "dead": Reply(400)}
        return troubles.get(call.id, Reply(delay=0.005, body=b"fine")) if call.number == 1 else Reply()

    gateway.script = script
    fleet.kafka.create_topic(fleet.topic("results"))
    fleet.config["tenants"] = {"default": {"concurrency": 3}}
    fleet.job(partitions=2, keep="off", results=fleet.topic("results"))
    fleet.start_many(2)
    fleet.send([*ids(200), "retried", "unknown", "dead"])
    fleet.assert_charged_once([*ids(200), "retried", "unknown"])
    assert record_count(redis) == 2 * 3  # Each also has its history.
    assert gateway.peak["tenant:acme"] == 3
    assert [call.id for call in gateway.reconciles] == ["unknown"]
    endings = {result.key.decode(): json.loads(result.value)["ending"] for result in fleet.read("results")}
    assert endings == dict.fromkeys([*ids(200), "retried", "unknown"], "done") | {"dead": "dead"}
    assert "`keep: off`" in fleet.cli("explain", "charge", "order-1", "--tenant", "acme").stdout


@pytest.mark.parametrize("next_keep", ["off", "1h"])
def test_after_a_crash_what_may_have_started_is_settled_and_the_backlog_just_runs(fleet, gateway, next_keep):
    hurry = threading.Event()
    gateway.script = lambda _: Reply(hang=0 if hurry.is_set() else 0.1)
    job = fleet.job(keep="off", timeouts={"attempt": "1s"})
    fleet.send(ids(1500))
    worker = fleet.start()
    wait_until(lambda: len(gateway.ledger) >= 100)
    worker.kill()
    hurry.set()
    job["keep"] = next_keep
    fleet.start()
    fleet.assert_charged_once(ids(1500))
    assert 0 < len({call.id for call in gateway.reconciles}) < 750


@pytest.mark.libraries
@pytest.mark.parametrize("protocol", ["roundrobin", "cooperative-sticky"])
def test_a_rebalance_with_calls_running_puts_nothing_in_doubt(fleet, gateway, protocol):
    """A capped tenant's jobs wait below the running calls, so a doubt that covered those would send them to review."""
    gate = threading.Event()
    gateway.script = lambda _: Reply(gate=gate)
    fleet.use_protocol(protocol)
    fleet.config |= {"slots": 64, "tenants": {"slow": {"concurrency": 1}}}
    fleet.job(partitions=8, keep="off", reconcile=False, on_unknown="review", timeouts={"attempt": "60s"})
    for partition in range(8):
        fleet.send(ids(5, f"slow-{partition}"), tenant="slow", partition=partition)
        fleet.send(ids(4, f"quick-{partition}"), partition=partition)
    fleet.start()
    wait_until(lambda: gateway.running["all"] == 33)
    fleet.start_many(1)[0].wait_log("has [1-9]")
    gate.set()
    kinds = [("slow", 5), ("quick", 4)]
    fleet.assert_charged_once(name for at in range(8) for kind, count in kinds for name in ids(count, f"{kind}-{at}"))
    assert fleet.read("review") == []


def test_check_says_what_is_given_up(fleet):
    fleet.config["buffer"] = {"jobs": 500}
    fleet.job(keep="off", reconcile=False, on_unknown="review")
    text = fleet.cli("check").stdout
    assert "a second copy of a job runs" in text and "one crash could make 1000 reviews" in text
    (job,) = fleet.cli_json("check")[0]["jobs"]
    assert job["keep_off"] == {"unknown_after_crash": 1000, "reviews_after_crash": 1000} and job["redis"]["bytes"] == 0
