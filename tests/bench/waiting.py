"""What a worker costs while it has nothing to run: when its jobs are delayed, and when there are none."""

import time
from datetime import UTC, datetime, timedelta

from rig import PARTITIONS, SLOTS, Figures, Load, Rig, cpu_seconds

from support import wait_until


def delayed(rig: Rig) -> Figures:
    """A hundred jobs that are due lie behind many that are not."""
    due = Load(100)
    later = Load(rig.jobs // 10, first=due.count, not_before=(datetime.now(UTC) + timedelta(hours=1)).isoformat())
    with rig.run(later.numbers.stop) as run:
        topic = run.create_topic(later, due)
        began = time.monotonic()
        worker = run.start_penstock(topic, slots=SLOTS)
        run.wait_ran(worker, due.numbers)
        seconds = time.monotonic() - began
        wait_until(lambda: run.fleet.lag("job") == 0, "the commit to pass the delayed jobs")
        figures = {"fresh_s": seconds, "peak_mb": run.peak_mb(worker)}
        run.finish(worker, due.count)
        return figures


def idle(rig: Rig) -> Figures:
    jobs, seconds = 1000, 8
    topic = rig.data("idle", PARTITIONS, Load(jobs))
    with rig.run(jobs) as run:
        worker = run.start_penstock(topic)
        run.wait(worker, lambda: run.tally.count >= jobs)
        time.sleep(2)  # For the last results and commits.

        def used() -> tuple[float, int]:
            return cpu_seconds(worker), run.fleet.redis.client.info("stats")["total_commands_processed"]

        before = used()
        time.sleep(seconds)
        cpu, commands = (end - start for start, end in zip(before, used(), strict=True))
        commands -= 1  # Our own first INFO.
        peak = run.peak_mb(worker)
        run.finish(worker, jobs)
        return {"cpu_percent": 100 * cpu / seconds, "redis_per_s": commands / seconds, "peak_mb": peak}
