"""The alert rules and the dashboard, against promtool and a real Prometheus that scrapes a real worker."""

import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import yaml

from support import ROOT, Reply, free_port, ids
from support.process import Process

RULES = ROOT / "deploy/prometheus/rules.yml"


def rules():
    return [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


def test_each_alert_has_a_runbook_entry_and_a_case_that_passes():
    cases = RULES.with_name("rules_test.yml")
    result = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    alerts = {rule["alert"]: rule for rule in rules() if "alert" in rule}
    assert {case["name"] for case in yaml.safe_load(cases.read_text())["tests"]} == alerts.keys()
    assert set(re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)) == alerts.keys()
    assert all(rule["annotations"]["runbook"].endswith(f"#{name.lower()}") for name, rule in alerts.items())


def test_the_dashboard_and_the_rules_ask_for_series_that_a_worker_has(fleet, gateway, tmp_path):
    gateway.script = lambda call: Reply(400 if call.id == "order-0" else 200, headers={"Penstock-Used": "tokens=5"})
    fleet.config["dependencies"] = {"bank": {"concurrency": 4, "tokens": "100000/s", "cost": "50/day"}}
    fleet.config["calendars"] = {"office": {"until": "2199-01-01"}}
    fleet.config["schedules"] = {"daily": {"cron": "0 9 1 1 *", "zone": "UTC", "job": "charge", "calendar": "office"}}
    fleet.job(dependency="bank", reserve={"tokens": 10, "cost": 0.01}, slo={"objective": 99.9, "within": "30s"})
    fleet.config["jobs"]["charge"]["pending"] = True
    worker = fleet.start()
    fleet.send(ids(20))

    port, config = free_port(), tmp_path / "prometheus.yml"
    config.write_text(
        json.dumps(
            {
                "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
                "rule_files": [str(RULES)],
                "scrape_configs": [{"job_name": "pay", "static_configs": [{"targets": [f"127.0.0.1:{worker.port}"]}]}],
            }
        )
    )

    def answers(expression):
        try:
            query = urllib.parse.urlencode({"query": expression})
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v1/query?{query}") as reply:
                return json.load(reply)["data"]["result"]
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, expression
            return []

    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries = [query.replace("$job", "pay").replace("$__rate_interval", "5m") for query in queries]
    names = {name for rule in rules() for name in re.findall(r"penstock[_:][\w:]+", rule["expr"])}
    prometheus = Process(tmp_path / "prometheus.log")
    prometheus.launch(["prometheus", f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}",
                       f"--storage.tsdb.path={tmp_path / 'data'}"])  # fmt: skip
    try:
        for expression in [*queries, *names]:
            prometheus.wait_for(lambda expression=expression: answers(expression), f"a result for {expression}")
        prometheus.wait_for(lambda: answers('penstock_slo_jobs_total{result="bad"} == 1'), "the one bad job")
        prometheus.wait_for(lambda: answers('penstock_slo_jobs_total{result="good"} > 0'), "the good jobs")
    finally:
        prometheus.kill()
