"""What a release shows to the outside: its symbols, man page and completions, and the files under deploy/."""

import os
import re

import pytest
import yaml

from support import BUILD, ROOT
from support.process import output

DEPLOY = ROOT / "deploy"


@pytest.mark.parametrize(("library", "option"), [("libpenstock.so", "--dynamic"), ("libpenstock.a", "--extern-only")])
def test_the_libraries_export_the_listed_symbols_and_no_other(library, option):
    """Within one soname, the list may only grow."""
    listed = (ROOT / "worker/libpenstock.symbols").read_text().split()
    found = re.findall(r"^\w+ \w (\S+)$", output("nm", "--defined-only", option, BUILD / library), re.MULTILINE)
    assert sorted(name for name in found if not name.startswith("__")) == listed  # Sanitizers add those.
    header = (ROOT / "worker/include/penstock.h").read_text()
    assert sorted(re.findall(r"^PENSTOCK_API [^(]*?(\w+)\(", header, re.MULTILINE)) == listed


def test_the_man_page_has_each_command_with_its_own_flags():
    sections = (BUILD / "manual/penstock.1").read_text().replace("\\&", "").replace("\\-", "-").split('.SS "')[1:]
    assert len(sections) > 15
    for section in sections:
        words = re.match(r"penstock((?: [a-z]+)+) ", section)[1].split()
        flags = re.findall(r"^  (--[a-z-]+)", output(BUILD / "penstock", *words, "--help"), re.MULTILINE)
        assert [*re.findall(r"\\fB(--[a-z-]+)", section), "--help"] == flags


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("re", ["resume", "review", "reshard"]),
        ("dead re", ["redrive"]),
        ("-c dead che", ["check"]),
        ("send status --l", ["--lines"]),
        ("run --e", ["--embedded"]),
        ("run -c --e", []),
    ],
)
def test_bash_completes_commands_and_their_flags(line, offered):
    script = 'source "$0"; COMP_WORDS=(penstock "$@"); COMP_CWORD=$#; _penstock; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", script, BUILD / "manual/penstock.bash", *line.split()).split() == offered


@pytest.mark.parametrize("folder", ["compose", "kubernetes"])
def test_the_deployed_configurations_are_valid(folder):
    env = {**os.environ, "CONSOLE_TOKEN": "0123456789abcdef", "REDIS_URL": "redis://redis"}
    report = output(BUILD / "penstock", "check", "--json", cwd=DEPLOY / folder, env=env)
    assert yaml.safe_load(report)["warnings"] == []


@pytest.mark.parametrize(
    ("file", "key"),
    [
        ("compose/compose.yaml", "stop_grace_period: "),
        ("kubernetes/deployment.yaml", "terminationGracePeriodSeconds: "),
        ("systemd/penstock@.service", "TimeoutStopSec="),
    ],
)
def test_each_grace_period_outlasts_the_shutdown(file, key):
    config = (DEPLOY / file).with_name("penstock.yaml")
    shutdown = int(yaml.safe_load(config.read_text())["shutdown"].removesuffix("s")) if config.exists() else 25
    assert int(re.search(key + r"(\d+)", (DEPLOY / file).read_text())[1]) >= shutdown + 10


def test_no_probe_has_to_reach_the_app_on_loopback():
    pod = yaml.safe_load((ROOT / "deploy/kubernetes/deployment.yaml").read_text())["spec"]["template"]["spec"]
    (app,) = pod["initContainers"]
    assert "//127.0.0.1:" in (ROOT / "deploy/kubernetes/penstock.yaml").read_text()
    assert all("exec" in probe for name, probe in app.items() if name.endswith("Probe"))
