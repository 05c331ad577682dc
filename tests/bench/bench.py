"""Measures the cases in turn, and merges the figures into results.json in the build folder."""

import argparse
import contextlib
import json
import os
import platform
import re
import shlex
import sys
import tempfile
import time
import traceback
from fnmatch import fnmatch
from pathlib import Path

from cases import CASES
from results import NOT_MEASURED, Results, save
from rig import Figures, Rig
from targets import TARGETS

from support import Kafka, SteadyBroker
from support.process import output


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    redis = output("redis-server", "--version").split()[2].removeprefix("v=")
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Redis {redis}"
        f", librdkafka {output('pkg-config', '--modversion', 'rdkafka').strip()}"
    )


def measure(rig: Rig, names: list[str], runs: int) -> list[str]:
    """Returns the cases that failed."""
    machine = describe_machine()
    figures: dict[str, list[Figures]] = {name: [] for name in names}
    failed = []
    for turn in range(runs):
        for name in names:
            if name in failed or (turn > 0 and not CASES[name].repeated):
                continue
            began = time.monotonic()
            try:
                figures[name].append(CASES[name].measure(rig))
            except Exception:  # However one case fails, the others are still worth their half hour.
                traceback.print_exc()
                failed.append(name)
                figures[name].clear()
            if not rig.experimental:
                save(machine, name, rig.jobs, figures[name])
            shown = [f"{key} {value:,.2f}" for last in figures[name][-1:] for key, value in last.items()]
            print(f"{name:30} {'  '.join(shown) or 'FAILED'}  [{time.monotonic() - began:.0f} s]", flush=True)
    return failed


def print_targets(names: list[str]) -> None:
    results = Results()
    print()
    for target in TARGETS:
        if target.case in names or target.against in names:
            text, shown, bound, met = results.judge(target)
            if shown != NOT_MEASURED:
                print(f"{text:58} {shown:40} {bound:18} {met.strip('*')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["*"], help="cases, groups such as `peers`, or patterns")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="the other sizes follow from it")
    parser.add_argument(
        "--set", type=json.loads, default={}, help="top-level keys of penstock's configuration, as JSON"
    )
    parser.add_argument("--under", type=shlex.split, default=[], help="a command that execs penstock, such as valgrind")
    options = parser.parse_args()
    names = [name for name in CASES if any(fnmatch(name, only) or name.startswith(f"{only}/") for only in options.only)]
    if not names:
        parser.error(f"no such case; there are: {' '.join(CASES)}")
    with contextlib.ExitStack() as stack:
        address = os.environ.get("PENSTOCK_TEST_KAFKA")
        if address is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="penstock-kafka-"))
            address = stack.enter_context(SteadyBroker(Path(folder))).address
        rig = Rig(Kafka(address), options.jobs, options.set, options.under)
        failed = measure(rig, names, options.runs)
    if not rig.experimental:
        print_targets(names)
    if failed:
        sys.exit(f"These failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
