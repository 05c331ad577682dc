"""How long other tenants' jobs wait behind a flood in their partition: one tenant's, and a thousand tenants'."""

import time

from fairness import GIVE_UP_SECONDS, done_or_given_up
from latency import percentiles
from rig import Figures, Load, Rig, Run, cpu_seconds, peer_command

from support.process import Process

CROWD = 1000
CROWD_WATCHED_SECONDS = 15


def flood_and_quiet(rig: Rig) -> tuple[Load, Load]:
    return Load(rig.jobs, tenants=1, keys=4, prefix="flood"), Load(20, first=rig.jobs, tenants=20, keys=20)


def pass_flood(run: Run, process: Process, quiet: Load) -> Figures:
    """From the flooder's first job, which shows that the partition is assigned, to the first of anyone else's."""
    run.wait_ran(process, quiet.numbers)
    began = min(run.tally.times(range(100)))
    return {"first_quiet_s": min(run.tally.times(quiet.numbers)) - began, "peak_mb": run.peak_mb(process)}


def penstock(rig: Rig) -> Figures:
    flood, quiet = flood_and_quiet(rig)
    later = Load(400, first=quiet.numbers.stop, tenants=20, rate=100)
    with rig.run(later.numbers.stop) as run:
        topic = run.create_topic(flood, quiet)
        worker = run.start_penstock(topic, delay_ms=50, slots=32, tenants={"flood0": {"concurrency": 4}})
        figures = pass_flood(run, worker, quiet)
        began, before = time.monotonic(), run.tally.count
        figures |= percentiles(run.waits_ms(worker, topic, later))
        figures["flooder_per_s"] = (run.tally.count - before - later.count) / (time.monotonic() - began)
        figures["peak_mb"] = run.peak_mb(worker)
        run.finish(worker, quiet.count + later.count, early=True)
        return figures


def parallel_consumer(rig: Rig) -> Figures:
    flood, quiet = flood_and_quiet(rig)
    command, topic = peer_command("parallel-consumer", heap="6g"), rig.data("flood", 1, flood, quiet)
    with rig.run(quiet.numbers.stop) as run:
        process = run.start(command, topic=topic, delay_ms=50)
        figures = pass_flood(run, process, quiet)
        run.finish(process, quiet.count, early=True)
        return figures


def crowd(rig: Rig, in_runs: bool) -> Figures:
    """Tenants capped at 1 flood one partition. A hundred others have a job each behind that, and then send more."""
    flood = Load(rig.jobs, tenants=CROWD, prefix="flood", run=rig.jobs // CROWD if in_runs else 1)
    quiet = Load(100, first=flood.count)
    later = Load(200, first=quiet.numbers.stop, rate=50)
    with rig.run(later.numbers.stop) as run:
        topic, tally = run.create_topic(flood, quiet), run.tally
        worker = run.start_penstock(topic, delay_ms=200, slots=64, tenants={"default": {"concurrency": 1}})
        run.wait(worker, lambda: tally.count > 0)
        began = time.time()
        run.wait(worker, lambda: done_or_given_up(tally.has_all(quiet.numbers), began))
        last = max(tally.times(quiet.numbers)) if tally.has_all(quiet.numbers) else time.time()
        figures = {"last_quiet_s": last - began}
        if figures["last_quiet_s"] < GIVE_UP_SECONDS:
            began, count, cpu = time.time(), tally.count, cpu_seconds(worker)
            figures["later_max_ms"] = max(run.waits_ms(worker, topic, later))
            run.wait(worker, lambda: time.time() > began + CROWD_WATCHED_SECONDS)
            figures["jobs_per_s"] = (tally.count - count) / (time.time() - began)
            figures["cpu_percent"] = 100 * (cpu_seconds(worker) - cpu) / (time.time() - began)
        figures["peak_mb"] = run.peak_mb(worker)
        run.finish(worker, 1, early=True)
        return figures
