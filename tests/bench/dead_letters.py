"""What many dead letters, open or closed, cost the commands, the console and the leader."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

from rig import PARTITIONS, Figures, Rig, seconds_of

from support import Fleet, Worker, wait_until
from support.entries import Backlog, call

OPEN = 100
TIMES = 31
PATIENCE = 600


def median_ms(action: Callable[[int], object]) -> float:
    return 1000 * statistics.median(seconds_of(partial(action, turn)) for turn in range(TIMES))


def with_backlog(fleet: Fleet, count: int) -> Backlog:
    fleet.config["topics"]["partitions"] = PARTITIONS
    fleet.job()
    fleet.config["workflows"] = {
        "refund": {"steps": [{"approval": "sign-off"}]},
        "order": {"steps": [{"event": "paid"}]},
    }
    backlog = Backlog(fleet, b"x" * 200)
    backlog.add(range(count), "HTTP {status}: no account for {id}")
    return backlog


def page_ms(worker: Worker, filters: str = "", after: str = "") -> float:
    """For the requests of the console's page of dead letters."""

    def load(_turn: int) -> None:
        summary = call(worker, f"dead/summary?job=charge{filters}")
        assert call(worker, f"dead?limit=51&seen={summary['seen']}{filters}{after}")
        call(worker, "tasks")

    return median_ms(load)


def summary_command(rig: Rig) -> Figures:
    with rig.fleet() as fleet:
        with_backlog(fleet, rig.jobs)
        # GNU time, because a child of this process would start with its peak memory.
        timer = ["time", "-f", "%U %S %M"]
        command = [*timer, str(fleet.program), "dead", "summary", "--json", "-c", str(fleet.config_file)]
        began = time.monotonic()
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds = time.monotonic() - began
    assert sum(json.loads(line)["count"] for line in result.stdout.splitlines()) == rig.jobs
    user, system, peak_kb = map(float, result.stderr.split()[-3:])
    return {"seconds": seconds, "cpu_seconds": user + system, "peak_mb": peak_kb * 1024 / 1e6}


def few_open(rig: Rig, history: bool) -> Figures:
    """The open dead letters are spread evenly among the closed ones, which are all still in their topic."""
    count = OPEN + (rig.jobs if history else 0)
    left_open = {count * number // OPEN for number in range(OPEN)}
    with rig.fleet() as fleet:
        backlog = with_backlog(fleet, count)
        backlog.decide((number for number in range(count) if number not in left_open), "redrive")
        began = time.monotonic()
        worker = fleet.start()
        wait_until(lambda: worker.metrics().sum("open_entries") == OPEN, "the index", PATIENCE)
        figures = {"first_s": time.monotonic() - began, "first_mb": worker.peak_memory() / 1e6}
        worker.stop()

        worker = fleet.start()
        for workflow in ("refund", "order"):
            for turn in range(TIMES):
                fleet.cli("send", workflow, "--id", str(turn), stdin="{}")
        wait_until(lambda: worker.metrics().sum("open_entries") == OPEN + 2 * TIMES)
        approvals = [row["entry"] for row in call(worker, "review?reason=approval")]
        figures["page_ms"] = page_ms(worker)
        figures["event_ms"] = median_ms(lambda turn: call(worker, f"events?workflow=order&id={turn}", {}))
        wait_until(lambda: worker.metrics().sum("open_entries") == OPEN + TIMES)
        figures["leader_mb"] = worker.memory() / 1e6
        worker.stop()
        assert len(fleet.cli_json("dead", "list")) == OPEN
        figures["list_ms"] = median_ms(lambda _: fleet.cli("dead", "list"))
        figures["resolve_ms"] = median_ms(lambda at: fleet.cli("review", "resolve", approvals[at], "--as", "approved"))
        return figures


def all_open(rig: Rig) -> Figures:
    with rig.fleet() as fleet:
        with_backlog(fleet, rig.jobs)
        worker = fleet.start()
        wait_until(lambda: worker.metrics().sum("open_entries") == rig.jobs, "the index", PATIENCE)
        group = call(worker, "dead/summary")["groups"][-1]
        middle = call(worker, f"dead?limit=1&id=order-{rig.jobs // 2}")[0]["cursor"]
        pages = [("", ""), (f"&cause={group['cause']}", ""), ("&tenant=acme", f"&after={middle}")]
        slowest = max(page_ms(worker, filters, after) for filters, after in pages)
        return {"page_ms": slowest, "leader_mb": worker.memory() / 1e6}
