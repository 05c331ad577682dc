"""How soon a live limit reaches a fleet, and what a plan for each of very many tenants costs."""

import time

from rig import Figures, Rig, cpu_seconds, seconds_of

from support import FOREVER, Fleet, Record, Reply, ids, wait_until
from support.entries import call as api

WORKERS = 3
CHANGES = 8
PER_REQUEST = 10_000


def slowest_reach(fleet: Fleet) -> float:
    """From the start of the command until the gateway has a call that only the new cap lets in, from every worker.

    Each partition has a tenant of its own, and so each worker has one. Raising `default` frees one call of each."""
    gateway = fleet.gateway
    for partition in range(WORKERS):
        headers = ({"id": name, "tenant": f"busy{partition}"} for name in ids(CHANGES + 1))
        fleet.produce(Record(headers=each, partition=partition) for each in headers)
    wait_until(lambda: len(gateway.calls) == WORKERS)
    slowest = 0.0
    for cap in range(2, CHANGES + 2):
        began = time.time()
        fleet.cli("limit", "--tenant", "default", "--concurrency", str(cap))
        wait_until(lambda: len(gateway.calls) == WORKERS * cap)  # noqa: B023
        slowest = max(slowest, gateway.calls[-1].time - began)
    assert len({call.headers["caller"] for call in gateway.calls[-WORKERS:]}) == WORKERS, "a worker had no call"
    return slowest


def measure(rig: Rig, planned: bool) -> Figures:
    """With `planned`, a tenth as many tenants as there are jobs each have a concurrency and a rate."""
    plans = rig.jobs // 10 if planned else 0
    with rig.fleet() as fleet:
        fleet.gateway.script = lambda _: Reply(hang=FOREVER)
        fleet.config["tenants"] = {"default": {"concurrency": 1}}
        job = fleet.job(partitions=WORKERS, timeouts={"attempt": "10m"})
        job["handler"]["http"]["headers"] = {"Caller": "${ADMIN_PORT:-0}"}
        first = fleet.start()
        began = time.monotonic()
        for start in range(0, plans, PER_REQUEST):
            numbers = range(start, min(plans, start + PER_REQUEST))
            some = [{"kind": "tenant", "name": f"account-{n}", "concurrency": 4, "rate": "20/s"} for n in numbers]
            api(first, "limits", {"limits": some})
        figures = {"set_s": time.monotonic() - began}
        first.stop()

        figures["start_s"] = seconds_of(fleet.start)
        worker = fleet.workers[-1]
        figures["start_cpu_s"] = cpu_seconds(worker)
        fleet.start_many(WORKERS - 1)
        figures["reach_s"] = slowest_reach(fleet)
        figures["status_s"] = seconds_of(lambda: fleet.cli("status"))
        assert api(worker, "status")["limit_count"] == plans + 1
        figures["page_ms"] = 1000 * max(seconds_of(lambda: api(worker, "limits?search=999")) for _ in range(5))
        return {**figures, "peak_mb": worker.peak_memory() / 1e6}
