"""The files that need an engine or a cluster to run, judged by the tools that can read them without one."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest
import yaml

from support import BUILD, ROOT, process

DEPLOY = ROOT / "deploy"

output = partial(process.output, cwd=ROOT, timeout=None)


@pytest.fixture(scope="module")
def tools():
    prefix = BUILD / "validators"
    if not (prefix / "bin/kubectl").exists():
        pins = Path(__file__).with_name("validators.yml")
        output("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--file", pins)
    return prefix / "bin"


def test_compose(tools, tmp_path):
    text = output(tools / "docker-compose", "-f", DEPLOY / "compose/compose.yaml", "config", "--format", "json")
    services = json.loads(text)["services"]
    assert {"kafka", "redis", "worker-1", "worker-2", "gateway", "prometheus", "grafana"} <= services.keys()
    for service in services.values():
        assert all(Path(volume["source"]).exists() for volume in service.get("volumes", []))
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
    assert Path(*services["worker-1"]["build"].values()).is_file()

    for volume in services["prometheus"]["volumes"]:
        shutil.copy(volume["source"], tmp_path / Path(volume["target"]).name)
    assert "1 rule files found" in output("promtool", "check", "config", tmp_path / "prometheus.yml")


def test_kubernetes(tools, tmp_path):
    rendered = yaml.safe_load_all(output(tools / "kubectl", "kustomize", DEPLOY / "kubernetes"))
    objects = {item["kind"]: item for item in rendered}
    deployment, scaling = objects["Deployment"], objects["ScaledObject"]["spec"]
    pod = deployment["spec"]["template"]
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert scaling["scaleTargetRef"]["name"] == deployment["metadata"]["name"]

    def case(ages, wanted):
        series = {'penstock_info{job="payments"}': 1}
        series |= {f'penstock_oldest_job_age_seconds{{job="payments",held="{held}"}}': ages[held] for held in ages}
        query = scaling["triggers"][0]["metadata"]["query"]
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": str(value)} for name, value in series.items()],
            "promql_expr_test": [
                {"expr": query, "eval_time": "0m", "exp_samples": [{"labels": "{}", "value": wanted}]}
            ],
        }

    cases = [case({"none": 45, "limit": 900}, 45), case({"limit": 900}, 0)]
    (tmp_path / "scaling.yml").write_text(yaml.safe_dump({"tests": cases}))
    output("promtool", "test", "rules", tmp_path / "scaling.yml")


def test_the_workflow(tools):
    output(tools / "actionlint", ".github/workflows/ci.yml")
