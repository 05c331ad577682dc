"""The cases by name. Each measures one thing once, and bench.py repeats them in turn."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import adaptive
import dead_letters
import enqueueing
import fairness
import floods
import http_calls
import latency
import live_limits
import restarts
import sharing
import stuck_keys
import throughput
import tracing
import waiting
from rig import PARTITIONS, SLOTS, Figures, Load, Rig
from throughput import CAPS


def instructions(rig: Rig) -> Figures:
    """The core's are those of the functions in worker/core, model and base, without what they call in libraries."""
    jobs = rig.jobs // 20
    costs = count_instructions(rig, rig.data("http", PARTITIONS, Load(jobs)), jobs)
    core = sum(count for count, place in costs if re.search(r"worker/(core|model|base)/", place))
    assert core > 0, "the profile names no source file; build with -g"
    return {"core": core / jobs, "process": costs[0][0] / jobs}


def count_instructions(
    rig: Rig, topic: str, jobs: int, inclusive: bool = False, **settings: Any
) -> list[tuple[int, str]]:
    """The whole process's, and then each function's. With `inclusive`, a function's count has all that it calls."""
    with rig.run(jobs) as run:
        profile = run.fleet.folder / "callgrind.out"
        callgrind = ["valgrind", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={profile}"]
        worker = run.start_penstock(topic, wrapper=callgrind, slots=SLOTS, **settings)
        run.wait(worker, lambda: run.tally.count >= jobs)
        worker.stop()
        run.tally.verify(jobs)
        options = ["--threshold=100", "--auto=no", f"--inclusive={'yes' if inclusive else 'no'}"]
        text = subprocess.check_output(["callgrind_annotate", *options, profile], text=True)
    lines = re.findall(r"^ *([\d,]+) \(.*?\) +(.*)", text, re.M)
    return [(int(count.replace(",", "")), place) for count, place in lines]


def traced_instructions(rig: Rig) -> Figures:
    """Both parts come from one profile, since timers and the sizes of batches make two runs differ by up to 5%."""
    jobs = rig.jobs // 20
    with tracing.sampling(jobs) as otlp:
        costs = count_instructions(rig, tracing.traced(rig, jobs), jobs, inclusive=True, otlp=otlp)
    total = 0
    for name in tracing.ENTRIES:
        counts = [count for count, place in costs if re.search(rf"worker/trace/\w+\.c:{name}\b", place)]
        assert counts, f"the profile has no {name}(); build with -g"
        total += max(counts)  # Callgrind may also list it without the code that was inlined into it.
    return {"tracing": total / jobs, "more_percent": 100 * total / (costs[0][0] - total)}


@dataclass(frozen=True)
class Case:
    measure: Callable[[Rig], Figures]
    repeated: bool = True  # Those that noise hardly moves, or whose data takes long to write, run once.


CASES = {
    "throughput/async": Case(throughput.penstock),
    "throughput/async-caps": Case(partial(throughput.penstock, tenants=CAPS)),
    "shards/4": Case(partial(throughput.sharded, shards=4)),
    "shards/16": Case(partial(throughput.sharded, shards=16)),
    "keep-off/async": Case(throughput.keep_off),
    "keep-off/async-caps": Case(partial(throughput.keep_off, tenants=CAPS)),
    "throughput/pool": Case(partial(throughput.penstock, pool=True)),
    "throughput/pool-caps": Case(partial(throughput.penstock, pool=True, tenants=CAPS)),
    **{
        f"peers/{name}{'' if guarded else '-bare'}": Case(partial(throughput.peer, name=name, guarded=guarded))
        for name in ("go", "spring", "parallel-consumer")
        for guarded in (True, False)
    },
    "ordered/async": Case(partial(throughput.ordered, pool=False)),
    "ordered/pool": Case(partial(throughput.ordered, pool=True)),
    "stuck/many": Case(stuck_keys.many, repeated=False),
    "stuck/one": Case(stuck_keys.one),
    "http/penstock": Case(http_calls.penstock),
    "http/batches": Case(http_calls.batches),
    "http/go": Case(http_calls.go_loop),
    "http/bare": Case(partial(http_calls.libcurl, headers=False)),
    "http/bare-headers": Case(partial(http_calls.libcurl, headers=True)),
    "enqueue": Case(enqueueing.over_http),
    "latency/penstock": Case(partial(latency.on_a_warm_broker, bare=False)),
    "latency/bare": Case(partial(latency.on_a_warm_broker, bare=True)),
    "flood/penstock": Case(floods.penstock),
    "flood/parallel-consumer": Case(floods.parallel_consumer),
    "fairness/crowd": Case(partial(floods.crowd, in_runs=False)),
    "fairness/crowd-in-runs": Case(partial(floods.crowd, in_runs=True)),
    "fairness/partitions": Case(fairness.partitions),
    "fairness/pause": Case(partial(fairness.recall, paused=True)),
    "fairness/breaker": Case(partial(fairness.recall, paused=False)),
    "scale/backlog": Case(partial(throughput.scale, name="backlog", backlog=10)),
    "scale/tenants": Case(partial(throughput.scale, name="tenants", tenants=100_000)),
    "scale/partitions": Case(partial(throughput.scale, name="partitions", partitions=1000)),
    "scale/large": Case(partial(throughput.scale, name="large", backlog=1, size=1000), repeated=False),
    "sharing/weights": Case(sharing.weights, repeated=False),
    "sharing/hanging": Case(partial(sharing.beside_trouble, hanging=True)),
    "sharing/dead-tenants": Case(partial(sharing.beside_trouble, hanging=False)),
    "live-limits/one": Case(partial(live_limits.measure, planned=False), repeated=False),
    "live-limits/plans": Case(partial(live_limits.measure, planned=True), repeated=False),
    "adaptive/on": Case(partial(adaptive.dip, adaptive=True), repeated=False),
    "adaptive/fixed": Case(partial(adaptive.dip, adaptive=False), repeated=False),
    "adaptive/no-breaker": Case(partial(adaptive.dip, adaptive=False, breaker=False), repeated=False),
    "restarts/roundrobin": Case(partial(restarts.rolling, protocol="roundrobin")),
    "restarts/cooperative-sticky": Case(partial(restarts.rolling, protocol="cooperative-sticky")),
    "restarts/consumer": Case(partial(restarts.rolling, protocol="consumer")),
    "delayed": Case(waiting.delayed, repeated=False),
    "idle": Case(waiting.idle),
    "instructions": Case(instructions, repeated=False),
    "traces/cpu": Case(tracing.cpu, repeated=False),
    "traces/instructions": Case(traced_instructions, repeated=False),
    "dead-letters": Case(dead_letters.summary_command, repeated=False),
    "history/none": Case(partial(dead_letters.few_open, history=False)),
    "history/closed": Case(partial(dead_letters.few_open, history=True)),
    "history/open": Case(dead_letters.all_open, repeated=False),
}
