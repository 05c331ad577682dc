"""The wait from the write of a job to its handler, when the consumer is keeping up."""

import statistics

from rig import PARTITIONS, PROGRAMS, SLOTS, Figures, Load, Rig

RATE = 1000
SECONDS = 8
BROKER_WARM_UPS = 5


def percentiles(waits_ms: list[float]) -> Figures:
    cuts = statistics.quantiles(waits_ms, n=100)
    return {"p50_ms": cuts[49], "p99_ms": cuts[98]}


def steady_flow(rig: Rig, bare: bool) -> Figures:
    """The first jobs are not timed. They show that the consumer has its partitions."""
    first = Load(600)
    timed = Load(RATE * SECONDS, first=first.count, rate=RATE)
    with rig.run(first.count + timed.count) as run:
        topic = run.create_topic(first, partitions=PARTITIONS)
        process = run.start([PROGRAMS / "bare_kafka"], topic=topic) if bare else run.start_penstock(topic, slots=SLOTS)
        run.wait_ran(process, first.numbers)
        figures = percentiles(run.waits_ms(process, topic, timed))
        run.finish(process, run.tally.jobs)
        return figures


def on_a_warm_broker(rig: Rig, bare: bool) -> Figures:
    """Until the broker's JVM has compiled the paths of small requests, it adds tens of milliseconds to any consumer."""
    while rig.warm_ups < BROKER_WARM_UPS:
        rig.warm_ups += 1
        steady_flow(rig, bare=rig.warm_ups % 2 == 0)
    return steady_flow(rig, bare)
