"""Strict keys whose first jobs are dead: what the jobs behind them cost, and how fast they run after a redrive."""

import time
from itertools import pairwise

from rig import PARTITIONS, SLOTS, Figures, Load, Rig, Run

from support import wait_until
from support.process import Process

JOB = {"order": {"strict": True}}
HEALTHY = 1000
PATIENCE = 600


def start(run: Run, keys: int) -> Process:
    return run.start_penstock(run.fleet.topic("job"), failing=keys, job=JOB, slots=SLOTS)


def wait_parked(run: Run) -> None:
    wait_until(lambda: run.fleet.lag("job") == 0, "the commit to pass the stuck keys", PATIENCE)


def drain(run: Run, worker: Process, stuck: Load) -> float:
    """Jobs a second, from the first that was behind a dead one."""
    run.fleet.cli("dead", "redrive", "--all", "--yes")
    run.wait(worker, lambda: run.tally.count >= run.tally.jobs)
    times = run.tally.times(stuck.numbers)
    for key in range(stuck.keys):
        assert all(earlier <= later for earlier, later in pairwise(times[key :: stuck.keys])), "a key ran out of order"
    behind = times[stuck.keys :]
    return len(behind) / (max(behind) - min(behind))


def many(rig: Rig) -> Figures:
    """The healthy jobs are of the same tenants and are written last, so all else is parked before they are read."""
    keys = rig.jobs // 100
    stuck = Load(keys + rig.jobs, keys=keys)
    before, after = (Load(HEALTHY, first=stuck.count + HEALTHY * turn, first_key=keys) for turn in range(2))
    with rig.run(stuck.count + 2 * HEALTHY) as run:
        topic = run.create_topic(stuck, before, partitions=PARTITIONS)
        began = time.monotonic()
        worker = start(run, keys)
        wait_until(lambda: run.tally.count >= HEALTHY, "the healthy keys", PATIENCE)
        figures = {"healthy_s": time.monotonic() - began}
        wait_parked(run)
        figures |= {"committed_s": time.monotonic() - began, "peak_mb": run.peak_mb(worker)}
        worker.stop()

        rig.write(topic, after)
        began = time.monotonic()
        worker = start(run, keys)
        run.wait(worker, lambda: run.tally.count >= 2 * HEALTHY)
        figures |= {"restart_s": time.monotonic() - began, "restart_mb": run.peak_mb(worker)}
        assert run.tally.count == 2 * HEALTHY, "a job overtook a dead one"
        figures |= {"drain_per_s": drain(run, worker, stuck), "drain_mb": run.peak_mb(worker)}
        run.finish(worker, run.tally.jobs)
        return figures


def one(rig: Rig) -> Figures:
    stuck = Load(max(rig.jobs // 1000, 10), keys=1, tenants=1)
    with rig.run(stuck.count) as run:
        run.create_topic(stuck)
        worker = start(run, 1)
        wait_parked(run)
        figures = {"drain_per_s": drain(run, worker, stuck)}
        run.finish(worker, stuck.count)
        return figures
