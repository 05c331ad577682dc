"""How long a job waits that is not to blame: among many partitions, and in the wait topic."""

import time
from concurrent.futures import ThreadPoolExecutor

from rig import Figures, Load, Rig

from support import Record, Reply, ids, wait_until

PARTITIONS = 1000
HELD_TENANTS = 100
HELD_JOBS = 200  # Of each.
GIVE_UP_SECONDS = 40


def done_or_given_up(done: bool, since: float) -> bool:
    """A wait that is given up shows as a figure of at least that length, and does not fail the run."""
    return done or time.time() > since + GIVE_UP_SECONDS


def partitions(rig: Rig) -> Figures:
    """From the first call to the first call of the last partition, on a worker that does 320 jobs a second."""
    load = Load(rig.jobs, keys=20_000, tenants=1, run=rig.jobs // 20_000)
    topic = rig.data("backlogged", PARTITIONS, load)
    with rig.fleet() as fleet:
        calls = fleet.gateway.calls
        fleet.gateway.script = lambda call: Reply(delay=0.1)
        fleet.config["slots"] = 32
        fleet.job(topic=topic)
        worker = fleet.start()
        began = wait_until(lambda: calls)[0].time

        def firsts() -> dict[str, float]:
            return {call.headers["penstock-partition"]: call.time for call in reversed(calls[:])}

        wait_until(lambda: done_or_given_up(len(firsts()) == PARTITIONS, began))
        found = firsts()
        last = max(found.values()) if len(found) == PARTITIONS else time.time()
        return {"last_partition_s": last - began, "partitions_read": len(found), "peak_mb": worker.peak_memory() / 1e6}


def recall(rig: Rig, paused: bool) -> Figures:
    """Two workers have moved the hour-old jobs of many held tenants to the wait topic, and one tenant is let go."""
    with rig.fleet() as fleet:
        gateway = fleet.gateway
        tenants = ids(HELD_TENANTS, "held")
        sick = set() if paused else set(tenants)
        gateway.script = lambda call: Reply(429 if call.tenant in sick else 200)
        fleet.config["buffer"] = {"jobs": 1000}
        fleet.config["dependencies"] = {"hooks": {"breaker": {"failures": 2, "per": "tenant"}}}
        fleet.job(dependency="hooks", retry={"max_attempts": "unlimited"})
        fleet.start_many(2)
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda tenant: fleet.cli("pause", "--tenant", tenant), tenants if paused else []))
        time.sleep(1)  # For the workers to hear of the last pause.
        written = int((time.time() - 3600) * 1000)
        fleet.produce(
            Record(headers={"id": f"{tenant}-{number}", "tenant": tenant}, timestamp=written)
            for number in range(HELD_JOBS)
            for tenant in tenants
        )
        fleet.send("healthy")
        wait_until(lambda: "healthy" in gateway.charged())
        time.sleep(10)  # For the held jobs to move.
        away = [job.header("penstock-tenant") for job in fleet.read("wait")]
        freed = max(tenants, key=away.count)
        assert freed in away, "no job moved to the wait topic"

        def starts() -> list[float]:
            return [call.time for call in gateway.ledger[:] if call.tenant == freed]

        if paused:
            fleet.cli("resume", "--tenant", freed)
        sick.discard(freed)
        ended = time.time() if paused else wait_until(starts)[0]
        wait_until(lambda: done_or_given_up(len(starts()) == HELD_JOBS, ended))
        last = max(starts()) if len(starts()) == HELD_JOBS else time.time()
        return {"last_start_s": last - ended, "moved": away.count(freed), "moved_in_all": len(away)}
