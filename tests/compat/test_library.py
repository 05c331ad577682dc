"""A program that was built against a release runs on today's shared library, and still compiles."""

import os
import re
import shlex
from pathlib import Path

import pytest

from support import BUILD, ROOT
from support.process import output
from support.results import reporting_job, results

SOURCE = Path(__file__).with_name("program.c")
CC = [*shlex.split(os.environ.get("CC", "cc")), "-std=c11"]
INCLUDE = "worker/include"


@pytest.fixture
def program(fleet, release, tmp_path):
    """Linked against the release, and loaded with today's library."""
    program = tmp_path / "program"
    output(*CC, f"-I{release.root / INCLUDE}", SOURCE, "-o", program, f"-L{release.build}", "-lpenstock")
    fleet.env["LD_LIBRARY_PATH"] = str(BUILD)
    assert f"=> {BUILD}/libpenstock.so" in output("ldd", program, env=fleet.env)
    return program


def test_a_table_of_handlers(fleet, program):
    for name in ("describe", "refuse"):
        reporting_job(fleet, name, "linked", on_unknown="review", timeouts={"attempt": "1m"})
    reporting_job(fleet, "hang", "linked", timeouts={"attempt": "2s"})
    for name in fleet.config["jobs"]:
        fleet.send(name, name, value="body")
    worker = fleet.start(program=program)
    found = results(fleet, 3)
    assert found["describe"]["output"] == "first describe acme body id=describe 1"
    assert (found["refuse"]["ending"], found["refuse"]["error"]) == ("dead", "refused by second")
    assert found["hang"]["output"] == "third hang acme body id=hang 1"
    worker.stop()


def test_an_embedded_worker(fleet, program):
    fleet.job(handler="linked", on_unknown="review")
    fleet.config["admin"]["listen"] = "off"
    fleet.write_config()
    lines = output(program, "embed", fleet.config_file, env=fleet.env).splitlines()
    assert [line for line in lines if not line.startswith("log ")] == ["ran order-1 acme key body"]
    assert any(line.startswith("log 1 ") for line in lines)
    assert fleet.lag() == 0


@pytest.mark.parametrize(("library", "option"), [("libpenstock.so", "--dynamic"), ("libpenstock.a", "--extern-only")])
def test_every_symbol_is_still_exported(release, library, option):
    old, new = (
        set(re.findall(r"^\w+ \w (penstock_\S+)$", output("nm", "--defined-only", option, build / library), re.M))
        for build in (release.build, BUILD)
    )
    assert "penstock_main" in old
    assert old - new == set()


def test_every_prototype_and_constant_is_as_it_was(release):
    header = release.read(f"{INCLUDE}/penstock.h")
    prototypes = re.findall(r"^PENSTOCK_API [^;]*;", header, re.MULTILINE)
    constants = re.findall(r"\b(PENSTOCK_\w+) = (\d+)", header)
    assert prototypes and constants
    asserts = [f'_Static_assert({name} == {value}, "{name} was {value}");' for name, value in constants]
    source = "\n".join([SOURCE.read_text(), *prototypes, *asserts])
    output(*CC, f"-I{ROOT / INCLUDE}", "-Werror", "-fsyntax-only", "-xc", "-", input=source)
