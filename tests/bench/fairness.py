"""How long a job waits that is not to blame: behind a crowd, among many partitions, and in the wait topic."""

import time
from concurrent.futures import ThreadPoolExecutor

from rig import Figures, Load, Rig, Run, cpu_seconds
from tally import Tally

from support import Record, Reply, ids, wait_until

CROWD = 1000
PARTITIONS = 1000
HELD_TENANTS = 100
HELD_JOBS = 200  # Of each.
GIVE_UP_SECONDS = 40


def waited(done: object, since: float) -> bool:
    """A wait that is given up shows as a figure of at least that length, and does not fail the run."""
    return bool(done) or time.time() > since + GIVE_UP_SECONDS


def start_of(run: Run, job: int) -> float:
    return run.tally.time(job) if run.tally.stamps[job] else time.time()


def crowd(rig: Rig, in_runs: bool) -> Figures:
    """Tenants capped at 1 flood one partition. A hundred others have a job each behind that, and then send more."""
    flood = Load(rig.jobs, tenants=CROWD, prefix="flood", run=rig.jobs // CROWD if in_runs else 1)
    quiet = Load(100, first=flood.count)
    later = Load(200, first=quiet.first + quiet.count, rate=50)
    with rig.run(later.first + later.count) as run:
        topic = run.fleet.topic("crowd")
        rig.kafka.create_topic(topic)
        rig.write(topic, flood)
        rig.write(topic, quiet)
        worker = run.start_penstock(topic, delay_ms=200, slots=64, tenants={"default": {"concurrency": 1}})
        run.wait(worker, lambda: run.tally.count > 0)
        began, jobs = time.time(), range(quiet.first, later.first)
        run.wait(worker, lambda: waited(all(run.tally.stamps[job] for job in jobs), began))
        figures = {"last_quiet_s": max(start_of(run, job) for job in jobs) - began}
        if figures["last_quiet_s"] < GIVE_UP_SECONDS:
            sent, jobs = Tally(run.fleet.folder / "sent", run.tally.jobs), range(later.first, run.tally.jobs)
            began, count, cpu = time.time(), run.tally.count, cpu_seconds(worker)
            rig.write(topic, later, sent)
            run.wait(worker, lambda: all(run.tally.stamps[job] for job in jobs) and time.time() > began + 15)
            figures["later_max_ms"] = 1000 * max(run.tally.time(job) - sent.time(job) for job in jobs)
            figures["jobs_per_s"] = (run.tally.count - count) / (time.time() - began)
            figures["cpu_percent"] = 100 * (cpu_seconds(worker) - cpu) / (time.time() - began)
        figures["peak_mb"] = run.peak_mb(worker)
        run.finish(worker, 1, early=True)
        return figures


def partitions(rig: Rig) -> Figures:
    """From the first call to the first call of the last partition, on a worker that does 320 jobs a second."""
    load = Load(rig.jobs, keys=20_000, tenants=1, run=rig.jobs // 20_000)
    topic = rig.data("backlogged", PARTITIONS, load)
    with rig.run(1) as run:
        fleet, calls = run.fleet, run.fleet.gateway.calls
        fleet.gateway.script = lambda call: Reply(delay=0.1)
        fleet.config["slots"] = 32
        fleet.job(topic=topic)
        worker = fleet.start()
        began = wait_until(lambda: calls)[0].time

        def firsts() -> dict[str, float]:
            return {call.headers["penstock-partition"]: call.time for call in reversed(calls[:])}

        wait_until(lambda: waited(len(firsts()) == PARTITIONS, began))
        found = firsts()
        last = max(found.values()) if len(found) == PARTITIONS else time.time()
        return {"last_partition_s": last - began, "partitions_read": len(found), "peak_mb": run.peak_mb(worker)}


def recall(rig: Rig, paused: bool) -> Figures:
    """Two workers have moved the hour-old jobs of many held tenants to the wait topic, and one tenant is let go."""
    with rig.run(1) as run:
        fleet, gateway = run.fleet, run.fleet.gateway
        tenants = ids(HELD_TENANTS, "held")
        sick = set() if paused else set(tenants)
        gateway.script = lambda call: Reply(429 if call.tenant in sick else 200)
        fleet.config["buffer"] = {"jobs": 1000}
        fleet.config["dependencies"] = {"hooks": {"breaker": {"failures": 2, "per": "tenant"}}}
        fleet.job(dependency="hooks", retry={"max_attempts": "unlimited"})
        fleet.start_many(2)
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda tenant: fleet.cli("pause", "--tenant", tenant), tenants if paused else []))
        time.sleep(1)
        written = int((time.time() - 3600) * 1000)
        fleet.produce(
            Record(headers={"id": f"{tenant}-{number}", "tenant": tenant}, timestamp=written)
            for number in range(HELD_JOBS)
            for tenant in tenants
        )
        fleet.send("healthy")
        wait_until(lambda: "healthy" in gateway.charged())
        time.sleep(10)
        away = [job.header("penstock-tenant") for job in fleet.read("wait")]
        freed = max(tenants, key=away.count)

        def starts() -> list[float]:
            return [call.time for call in gateway.ledger[:] if call.tenant == freed]

        if paused:
            fleet.cli("resume", "--tenant", freed)
        sick.discard(freed)
        ended = time.time() if paused else wait_until(starts)[0]
        wait_until(lambda: waited(len(starts()) == HELD_JOBS, ended))
        last = max(starts()) if len(starts()) == HELD_JOBS else time.time()
        return {"last_start_s": last - ended, "moved": away.count(freed), "moved_in_all": len(away)}
