"""The pages that monitoring reads."""

import re
import subprocess
import threading

import pytest

from support import ROOT, Reply, ids, wait_until


@pytest.mark.threads
@pytest.mark.libraries
def test_the_page_passes_promtool_and_tells_the_truth(fleet, gateway):
    fleet.config["dependencies"] = {"gateway": {"concurrency": 9, "tokens": "90000/m", "cost": "50/day"}}
    fleet.config["tenants"] = {"default": {"concurrency": 1}}
    fleet.config["schedules"] = {"rare": {"cron": "0 0 29 2 *", "zone": "UTC", "job": "charge"}}
    reserve, slo = {"tokens": 100, "cost": 0.5}, {"objective": 99.9, "within": "1h"}
    fleet.job(dependency="gateway", reserve=reserve, slo=slo, timeouts={"attempt": "10m"})
    fleet.kafka.alter_topic(fleet.topic("charge"), {"retention.ms": 7_200_000})
    worker = fleet.start()
    idle = worker.metrics()
    assert idle.values("jobs_total", type="charge", ending="dead", reason="failed") == [0]
    assert idle.values("oldest_job_age_seconds", type="charge") == [0]
    assert idle.values("lost_total", topic=fleet.topic("charge")) == [0]

    gate = threading.Event()
    used = {"Penstock-Used": "tokens=10, cost=0.25"}
    gateway.script = lambda call: Reply(400 if call.id == "order-0" else 200, gate=gate, headers=used)
    fleet.send(ids(3), tenant='a"\\\n} 1\nforged')
    wait_until(lambda: worker.metrics().max("oldest_job_age_seconds", held="limit") > 0)
    pages = [idle, worker.metrics()]
    assert pages[-1].sum("running") == pages[-1].sum("dependency_running") == 1
    assert not pages[-1].values("forged")

    gate.set()
    fleet.wait_drained()
    wait_until(lambda: worker.metrics().sum("open_entries", queue="dead", type="charge") == 1)
    pages.append(page := worker.metrics())
    assert page.sum("jobs_total", ending="done") == page.sum("slo_jobs_total", result="good") == 2
    assert page.sum("attempts_total", outcome="failed") == page.sum("slo_jobs_total", result="bad") == 1
    assert page.sum("attempt_seconds_count") == page.sum("queue_wait_seconds_bucket", le="+Inf") == 3
    assert (page.sum("tokens_total"), page.sum("cost_total")) == (30, 0.75)
    assert (page.sum("dependency_limit"), page.sum("dependency_cost_limit")) == (9, 50)
    assert 45 < page.sum("dependency_cost_left") <= 50
    assert (page.sum("slo_objective_ratio"), page.sum("retention_seconds")) == (0.999, 7200)
    documented = set(re.findall(r"`(penstock_\w+)`", (ROOT / "docs/metrics.md").read_text()))
    assert set(re.findall(r"^# TYPE (\w+)", page.text, re.MULTILINE)) == documented
    for each in pages:
        check = subprocess.run(["promtool", "check", "metrics"], input=each.text, text=True, capture_output=True)
        assert check.returncode == 0, check.stdout + check.stderr
        series = [(name, *labels.items()) for name, labels, _ in each.samples]
        assert len(series) == len(set(series))


def test_readiness_says_why_not_and_a_taken_port_is_named(fleet, redis):
    fleet.job()
    worker = fleet.start()
    second = fleet.start(wait=False, env={"ADMIN_PORT": str(worker.port)})
    assert second.wait() == 1
    assert "admin.listen" in second.log and "in use" in second.log

    redis.kill()
    wait_until(lambda: not worker.ready())
    status, why = worker.get("/readyz")
    assert status == 503 and "Redis" in why
    assert worker.get("/healthz") == (200, "ok\n")
    assert worker.request("POST", "/metrics")[0] == 405
