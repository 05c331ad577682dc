"""What a sample of 1% costs. Half of the records have a `traceparent`, and one in a hundred of each half is sampled."""

import contextlib
import statistics
from collections.abc import Iterator

from rig import PARTITIONS, SLOTS, Figures, Load, Rig, Run, cpu_seconds

from support import Reply
from support.collector import Collector

PAIRS = 11
TURN_JOBS = 4000  # About 25 ms.
# All that tracing does for such jobs is done inside one of these functions. The last is the exporter's thread.
ENTRIES = ["tracer_new", "tracer_free", "span_begin", "span_end", "span_free", "export_all"]


def traced(rig: Rig, jobs: int) -> str:
    return rig.data("traced", PARTITIONS, Load(jobs, traced=2))


@contextlib.contextmanager
def sampling(jobs: int) -> Iterator[dict[str, object]]:
    """Gives the `otlp` of a worker that will run about this many jobs and stop, and then checks its spans."""
    with Collector() as collector:
        collector.script = lambda _: Reply(202)  # Reading the spans would take CPU from the worker.
        yield {"url": collector.url, "sample": 0.01}
    spans = sum(export.body.count(b"messaging.system") for export in collector.exports)
    assert spans > 0.008 * jobs, f"only {spans} spans were sent for {jobs} jobs; if those are few, raise JOBS"


class Rival:
    """A worker that is frozen except during its turns."""

    def __init__(self, run: Run, topic: str, otlp: object, warm: int) -> None:
        self.run, self.worker = run, run.start_penstock(topic, slots=SLOTS, otlp=otlp)
        self.run_to(warm)
        self._jobs_before, self._cpu_before = run.tally.count, cpu_seconds(self.worker)

    def run_to(self, jobs: int) -> None:
        if self.run.tally.count < jobs:
            self.worker.thaw()
            self.run.wait(self.worker, lambda: self.run.tally.count >= jobs)
        self.worker.freeze()

    def cpu_us(self) -> float:
        """Of all its threads, for each job since the warm-up."""
        jobs = self.run.tally.count - self._jobs_before
        assert jobs > 0, "the run was too short to measure; raise JOBS"
        return (cpu_seconds(self.worker) - self._cpu_before) / jobs * 1e6


def race(rig: Rig, topic: str, settings: dict[str, object], warm: int, jobs: int) -> dict[str, float]:
    """The CPU a job for each `otlp`. The machine's speed drifts far more than they differ, so they take short turns."""
    with contextlib.ExitStack() as stack:
        rivals = {
            name: Rival(stack.enter_context(rig.run(rig.jobs)), topic, otlp, warm) for name, otlp in settings.items()
        }
        for mark in range(warm, jobs + TURN_JOBS, TURN_JOBS):
            for rival in rivals.values():
                rival.run_to(mark)
        costs = {name: rival.cpu_us() for name, rival in rivals.items()}
        for rival in rivals.values():
            rival.worker.stop()
            rival.run.tally.verify(jobs, killed_early=True)
        return costs


def cpu(rig: Rig) -> Figures:
    topic, warm, jobs = traced(rig, rig.jobs), rig.jobs // 20, rig.jobs * 2 // 5
    pairs = []
    for pair in range(PAIRS):
        with sampling(jobs) as otlp:
            sides = [("off", "off"), ("sampled", otlp)]
            pairs.append(race(rig, topic, dict(sides if pair % 2 == 0 else reversed(sides)), warm, jobs))
    low, middle, high = statistics.quantiles(100 * (pair["sampled"] / pair["off"] - 1) for pair in pairs)
    off_us = statistics.median(pair["off"] for pair in pairs)
    return {"off_us": off_us, "more_percent": middle, "low_percent": low, "high_percent": high}
