"""What the docs show works as shown."""

import functools
import os
import re
import signal
import subprocess

import pytest

from support import BUILD, ROOT, free_port, wait_until
from support.process import accepts

PAGES = sorted(
    path for folder in (".", "docs", "tests", "handlers/**", "deploy/**") for path in ROOT.glob(f"{folder}/*.md")
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_tutorial_from_top_to_bottom(tmp_path):
    shop_port = free_port()
    text = (ROOT / "docs/tutorial.md").read_text().replace("8080", str(shop_port)).replace("9400", str(free_port()))
    for name, content in re.findall(r"ave it as `(\S+)`:\n\n```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        (tmp_path / name).write_text(content)
    shell = {"shell": True, "cwd": tmp_path, "env": {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}}
    background = []

    def shows(command, lines):
        result = subprocess.run(command, capture_output=True, text=True, **shell)
        assert lines or result.returncode == 0, f"{command}\n{result.stderr}"
        return all(line in result.stdout for line in lines)

    try:
        for step in re.split(r"^\$ ", "".join(blocks(text, "console")), flags=re.MULTILINE)[1:]:
            command, *lines = step.splitlines()
            if not command.endswith("&"):
                wait_until(functools.partial(shows, command, lines), command)
                continue
            background.append(subprocess.Popen(f"exec {command[:-1]}", **shell))
            log = tmp_path / command.split()[-2]
            if "shop.py" in command:
                wait_until(lambda: accepts(shop_port))
            else:
                wait_until(lambda log=log: log.exists() and "ready: " in log.read_text(), "the worker")
    finally:
        for process in background:
            process.send_signal(signal.SIGTERM)
            process.wait()
    assert sorted((tmp_path / "ledger.txt").read_text().splitlines()) == [f"charged order {n}" for n in (1, 2, 3)]


@each_page
def test_whole_configurations_load(page, tmp_path):
    for config in blocks(page.read_text(), "yaml"):
        if re.search(r"^name:", config, re.MULTILINE) and re.search(r"^jobs:", config, re.MULTILINE):
            (tmp_path / "penstock.yaml").write_text(config)
            variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", config), "a-value-from-the-environment")
            command = [BUILD / "penstock", "check"]
            result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
            assert result.returncode == 0, f"{config}\n{result.stderr}"


@functools.cache
def help_of(*words):
    result = subprocess.run([BUILD / "penstock", *words, "--help"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@each_page
def test_commands_and_their_flags_exist(page):
    for first, rest in re.findall(
        r"(?:`|^|^\$ |\| )penstock ([a-z]+)((?: [^`|\n]*)?)", "\n".join(code_of(page)), re.MULTILINE
    ):
        words = [first, *rest.split()[:1]] if first in ("dead", "review", "schedule") else [first]
        for flag in re.findall(r" (--[a-z-]+)", rest.split("$(")[0]):
            assert re.search(rf"{flag}\b", help_of(*words)), f"penstock {first}{rest}"
        assert help_of(*words)


def code_of(page):
    text = page.read_text()
    prose = re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)
    return [*blocks(text, "(?:sh|console)"), *re.findall(r"`([^`]+)`", prose.replace("\n", " "))]


@each_page
def test_links_and_make_targets_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    rules = "".join(file.read_text() for file in [ROOT / "Makefile", *ROOT.glob("[!b]*/**/*.mk")])
    for target in re.findall(r"^make ([a-z][a-z-]*)", "\n".join(code_of(page)), re.MULTILINE):
        assert re.search(rf"^{target}:", rules, re.MULTILINE), target


def test_includes_point_the_way_that_the_architecture_says():
    layers = re.findall(
        r"^\| `((?:worker/\w+)|handlers)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    assert {f"worker/{path.parent.name}" for path in ROOT.glob("worker/*/*.c")} | {"handlers"} == set(layers)
    for place, layer in enumerate(layers):
        allowed = {name.removeprefix("worker/") for name in layers[place:]}
        if layer in ("worker/schedule", "worker/core", "worker/base"):
            allowed.remove("handlers")
        for source in (ROOT / layer).rglob("*.[ch]"):
            folders = re.findall(r'^#include "(\w+)/[^"]*\.h"', source.read_text(), re.MULTILINE)
            assert set(folders) <= allowed, source
