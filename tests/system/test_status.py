"""status, explain, pause and resume."""

import threading
import time

import pytest

from support import FOREVER, Reply, holds_for, ids, wait_until
from support.entries import audit, call


def status(fleet):
    return fleet.cli_json("status")[0]


@pytest.mark.threads
def test_status_names_what_holds_each_lane_back(fleet, gateway):
    gate = threading.Event()
    replies = {"charge": Reply(gate=gate), "down": Reply(429)}
    gateway.script = lambda call: replies[call.job]
    fleet.config["tenants"] = {"capped": {"concurrency": 1}, "slow": {"rate": "1/h"}}
    fleet.config["dependencies"] = {"bank": {"breaker": {"failures": 2, "open_for": "1h"}}}
    fleet.job(timeouts={"attempt": "5m"})
    fleet.job("down", dependency="bank")
    fleet.cli("pause", "--tenant", "frozen")
    for tenant in ("capped", "slow", "frozen"):
        fleet.send(ids(3), tenant=tenant)
    fleet.send(ids(3), "down")
    fleet.start()
    wanted = {
        "capped": "at a concurrency cap: tenant capped (1 at once)",
        "slow": "at a rate limit: tenant slow (1/h)",
        "frozen": "paused: tenant frozen",
        "acme": "behind an open breaker: dependency bank",
    }
    wait_until(lambda: {lane.get("tenant"): lane["why"] for lane in status(fleet)["lanes"]}.items() >= wanted.items())
    text = fleet.cli("status").stdout
    assert "1 worker" in text and "Calls to bank are failing" in text and wanted["capped"] in text

    def explain(tenant):
        return fleet.cli_json("explain", "charge", "order-0", "--tenant", tenant)[0]

    assert explain("capped")["state"] == "running"
    assert "paused tenant frozen" in explain("frozen")["held"][0]
    assert "did you mean 'charge'" in fleet.cli("explain", "chagre", "order-0", status=2).stderr


def whys(worker):
    return {(lane["job"], lane.get("tenant")): lane["why"] for lane in call(worker, "status")["lanes"]}


def test_status_names_only_the_caps_that_are_reached(fleet, gateway):
    gateway.script = lambda made: Reply(hang=FOREVER)
    fleet.config["tenants"] = {"default": {"concurrency": 9}, "small": {"concurrency": 2}}
    fleet.config["dependencies"] = {"bank": {"concurrency": 20}, "post": {"concurrency": 3}}
    for job, cap, dependency in (("charge", 10, "bank"), ("refund", 10, "bank"), ("mail", 3, "post")):
        fleet.job(job, concurrency=cap, dependency=dependency, timeouts={"attempt": "10m"})
    fleet.send("one", "refund", tenant="small")
    worker = fleet.start()
    wait_until(lambda: gateway.ledger)
    fleet.send(ids(5), tenant="small")
    for tenant in ("acme", "zeta"):
        fleet.send(ids(5), "mail", tenant=tenant)
    wanted = {
        ("charge", "small"): "at a concurrency cap: tenant small (2 at once)",
        ("mail", "zeta"): "at a concurrency cap: job mail (3 at once), and dependency post (3 at once)",
    }
    wait_until(lambda: whys(worker).items() >= wanted.items())


def test_status_names_each_cap_that_it_may_be_when_pending_jobs_hold_the_places(fleet, gateway):
    gateway.script = lambda made: Reply(202)
    fleet.config["tenants"] = {"default": {"concurrency": 1}}
    fleet.job(concurrency=5, pending=True)["handler"]["http"]["statuses"] = {202: "pending"}
    fleet.send(ids(3))
    worker = fleet.start()
    either = "at a concurrency cap: tenant acme (1 at once), or job charge (5 at once)"
    wait_until(lambda: whys(worker).get(("charge", "acme")) == either)


def test_a_pause_outlives_a_wipe_of_redis_and_is_audited(fleet, gateway, redis):
    fleet.job()
    assert "did you mean 'charge'" in fleet.cli("pause", "--job", "chrge", status=2).stderr
    fleet.cli("pause", "--tenant", "acme", "--note", "fraud check")
    fleet.cli("pause", "--all")
    fleet.send(ids(3))
    fleet.send("free", tenant="zeta")
    fleet.start()
    assert "penstock resume --tenant acme" in fleet.cli("resume", "--all").stdout
    wait_until(lambda: gateway.charged()["free"])
    redis.client.flushall()
    fleet.send("free-2", tenant="zeta")
    wait_until(lambda: gateway.charged()["free-2"])
    holds_for(0.5, lambda: all(call.tenant == "zeta" for call in gateway.calls))
    assert [(pause["name"], pause["note"]) for pause in status(fleet)["pauses"]] == [("acme", "fraud check")]
    fleet.cli("resume", "--tenant", "acme")
    fleet.assert_charged_once([*ids(3), "free", "free-2"])
    assert [record["kind"] for record in audit(fleet, "pause")] == ["tenant", "all"]
    assert [record["kind"] for record in audit(fleet, "resume")] == ["all", "tenant"]


def test_age_reaches_producers_with_or_without_a_worker(fleet, redis):
    fleet.job()
    fleet.send(ids(4), timestamp=int(time.time() * 1000) - 3_600_000)

    def send(tenant):
        arguments = ["send", "charge", "--id", f"new-{tenant}", "--tenant", tenant, "--max-age", "30m"]
        return fleet.cli(*arguments, stdin="{}", status=None).returncode

    now = status(fleet)
    assert "No worker is running" in now["advice"][0] and now["topics"][0]["lag"] == 4
    assert send("zeta") == 1
    fleet.cli("pause", "--tenant", "acme")
    worker = fleet.start()
    wait_until(lambda: [lane.get("tenant") for lane in status(fleet)["lanes"]] == ["acme"])
    assert (send("acme"), send("zeta")) == (1, 0)

    worker.stop()
    assert status(fleet)["workers"] == []
    redis.stop()
    partial = fleet.cli("status", status=1).stdout
    assert "Redis does not answer" in partial and "acme" in partial


def test_spend_is_unknown_after_a_wipe_until_a_person_accepts_it(fleet, gateway, redis):
    fleet.config["dependencies"] = {"model": {"cost": "100/day"}}
    fleet.job(dependency="model", reserve={"cost": 1})
    fleet.send("before")
    fleet.start()
    fleet.wait_drained()
    redis.client.flushall()
    fleet.send("after")
    wait_until(lambda: status(fleet)["spend_unknown"])
    assert "penstock resume --spend" in fleet.cli("status").stdout
    assert not gateway.charged()["after"]
    fleet.cli("resume", "--spend")
    wait_until(lambda: gateway.charged()["after"] == 1)
    wait_until(lambda: not status(fleet)["spend_unknown"])
