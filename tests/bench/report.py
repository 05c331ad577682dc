"""Writes the tables and chart of docs/performance.md, and the report that judges the results by their targets."""

import re
from collections.abc import Iterable, Mapping

from chart import chart
from results import RESULTS, Results
from targets import KEEP_OFF, PENSTOCK, TARGETS

from support import ROOT

PAGE = ROOT / "docs/performance.md"
REPORT = ROOT / "tests/bench/report.md"
REPORTED = REPORT.with_suffix(".json")
COSTS = {"jobs_per_s": "Jobs/s", "cpu_us": "CPU a job, µs", "peak_mb": "Peak MB"}
CONTENDERS = {
    KEEP_OFF: "penstock, keep: off",
    f"{KEEP_OFF}-caps": "penstock, keep: off, tenant caps",
    PENSTOCK: "penstock, asynchronous handler",
    "throughput/async-caps": "penstock, asynchronous, tenant caps",
    "throughput/pool": "penstock, blocking handler",
    "throughput/pool-caps": "penstock, blocking, tenant caps",
    "peers/go": "Hand-written Go loop",
    "peers/spring": "Spring Kafka",
    "peers/parallel-consumer": "Parallel Consumer",
}
Figure = tuple[str, str, str]  # Its words, its case and its name.
FIGURES: dict[str, list[Figure]] = {
    "enqueue": [
        ("Requests a second", "enqueue", "requests_per_s"),
        ("The worker's CPU to take and run a job, in µs", "enqueue", "cpu_us"),
        ("The slowest console page meanwhile, in ms", "enqueue", "page_ms"),
    ],
    "latency": [
        ("penstock: the 99th percentile, in ms", "latency/penstock", "p99_ms"),
        ("A bare librdkafka loop: the same", "latency/bare", "p99_ms"),
    ],
    "order": [
        ("An asynchronous handler: jobs a second", "ordered/async", "jobs_per_s"),
        ("A blocking handler on 1,000 threads: jobs a second", "ordered/pool", "jobs_per_s"),
    ],
    "stuck": [
        ("Seconds until all are parked", "stuck/many", "committed_s"),
        ("Peak MB", "stuck/many", "peak_mb"),
        ("Seconds from a restart until 1,000 jobs have run", "stuck/many", "restart_s"),
        ("Jobs a second after all the keys are freed", "stuck/many", "drain_per_s"),
        ("Jobs a second after one key is freed", "stuck/one", "drain_per_s"),
    ],
    "floods": [
        ("One flood: seconds to the first quiet job", "flood/penstock", "first_quiet_s"),
        ("One flood: later quiet jobs' wait at the 99th percentile, in ms", "flood/penstock", "p99_ms"),
        ("One flood: peak MB", "flood/penstock", "peak_mb"),
        ("One flood, Parallel Consumer: seconds to the first quiet job", "flood/parallel-consumer", "first_quiet_s"),
        ("One flood, Parallel Consumer: peak MB", "flood/parallel-consumer", "peak_mb"),
        ("1,000 floods: seconds to the last quiet job", "fairness/crowd", "last_quiet_s"),
        ("1,000 floods: peak MB", "fairness/crowd", "peak_mb"),
        ("1,000 backlogged partitions: seconds until each has had a call", "fairness/partitions", "last_partition_s"),
        ("End of a pause: seconds until the last moved job starts", "fairness/pause", "last_start_s"),
    ],
    "limits": [
        ("Seconds from the start of the command until the last worker obeys it", "live-limits/plans", "reach_s"),
        ("Seconds to set the 100,000 plans through the API", "live-limits/plans", "set_s"),
        ("A worker's peak MB", "live-limits/plans", "peak_mb"),
    ],
    "traces": [
        ("Traces off: CPU a job, in µs", "traces/cpu", "off_us"),
        ("A sample of 1%: % more CPU a job, in the median pair", "traces/cpu", "more_percent"),
        ("The same at the lower quartile", "traces/cpu", "low_percent"),
        ("The same at the upper quartile", "traces/cpu", "high_percent"),
        ("Instructions a job in tracing", "traces/instructions", "tracing"),
        ("The same, as a % of all the others", "traces/instructions", "more_percent"),
    ],
    "memory": [
        ("A backlog of ten million jobs: peak MB", "scale/backlog", "peak_mb"),
        ("100,000 tenants: peak MB", "scale/tenants", "peak_mb"),
        ("1,000 partitions: peak MB", "scale/partitions", "peak_mb"),
        ("Bytes in Redis for each finished job", PENSTOCK, "redis_bytes"),
        ("An idle worker: % of a core", "idle", "cpu_percent"),
        ("An idle worker: Redis commands a second", "idle", "redis_per_s"),
    ],
    "entries": [
        ("A million open: seconds for a summary from the command line", "dead-letters", "seconds"),
        ("A million open: ms for a console page", "history/open", "page_ms"),
        ("A million open: MB in the leader", "history/open", "leader_mb"),
        ("A million closed: ms for `dead list`", "history/closed", "list_ms"),
        ("A million closed: seconds to index them the first time", "history/closed", "first_s"),
    ],
}


def table(titles: list[str], *rows: list[str]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [titles, ["---"] * len(titles), *rows])


def grid(results: Results, corner: str, cases: Mapping[str, str], figures: Mapping[str, str]) -> list[list[str]]:
    """The titles, and then a row for each case with a column for each figure. Both are mapped to their words."""
    rows = ([text, *(results.spread(case, figure) for figure in figures)] for case, text in cases.items())
    return [[corner, *figures.values()], *rows]


def throughput_table(results: Results) -> str:
    rows = grid(results, "Consumer", CONTENDERS, COSTS | {"redis_cpu_us": "Redis's CPU a job, µs"})
    unguarded = ["Jobs/s with no guard", *(results.spread(f"{case}-bare", "jobs_per_s") for case in CONTENDERS)]
    return table(*([*row, last] for row, last in zip(rows, unguarded, strict=True)))


def http_table(results: Results) -> str:
    callers = {
        "http/penstock": "penstock",
        "http/batches": "penstock, in batches of up to 100",
        "http/go": "Hand-written Go loop",
        "http/bare-headers": "libcurl alone, with the same headers",
    }
    return table(*grid(results, "Caller", callers, COSTS))


def shards_table(results: Results) -> str:
    figures = {
        "redis_cpu_us": "Redis's CPU a job, µs",
        "cpu_percent": "Busiest node's % of the CPU",
        "records_percent": "Fullest node's % of the records",
    }
    titles, *rows = grid(results, "Redis", {f"shards/{n}": f"4 primaries, {n} shards" for n in (4, 16)}, figures)
    return table(titles, ["One server", results.spread(f"{PENSTOCK}-caps", "redis_cpu_us"), "100", "100"], *rows)


def adaptive_table(results: Results) -> str:
    limits = {
        "adaptive/on": "`adaptive: true`",
        "adaptive/fixed": "A fixed cap",
        "adaptive/no-breaker": "A fixed cap, with `breaker: off`",
    }
    figures = {"used_percent": "% of the capacity used", "refused_percent": "% of calls refused"}
    return table(*grid(results, "Limit", limits, figures))


def restarts_table(results: Results) -> str:
    protocols = {f"restarts/{name}": f"`{name}`" for name in ("roundrobin", "cooperative-sticky", "consumer")}
    figures = {"moved_s": "A partition that moves", "stayed_s": "One that stays"}
    return table(*grid(results, "Protocol", protocols, figures))


def figures_table(results: Results, figures: Iterable[Figure]) -> str:
    return table(["Figure", "Measured"], *([text, results.spread(case, figure)] for text, case, figure in figures))


def main() -> None:
    source = RESULTS if RESULTS.exists() else REPORTED
    results = Results(source)
    sizes = " and ".join(f"{jobs:,}" for jobs in sorted({case["jobs"] for case in results.cases.values()}))
    sections = {
        "machine": f"Measured with {sizes} jobs on {results.machine}.\n",
        "throughput": throughput_table(results),
        "http": http_table(results),
        "shards": shards_table(results),
        "adaptive": adaptive_table(results),
        **{name: figures_table(results, figures) for name, figures in FIGURES.items()},
        "restarts": restarts_table(results),
        "targets": table(["Work", "Measured", "Target", "Met"], *map(results.judge, TARGETS)),
    }
    for path in (PAGE, REPORT):
        section = r"(<!-- (\w+) -->\n).*?(<!-- /\2 -->)"
        path.write_text(
            re.sub(section, lambda at: f"{at[1]}\n{sections[at[2]]}\n{at[3]}", path.read_text(), flags=re.S)
        )
    PAGE.with_suffix(".svg").write_text(chart(results, CONTENDERS))
    REPORTED.write_text(source.read_text())


if __name__ == "__main__":
    main()
