"""What each figure should be."""

from dataclasses import KW_ONLY, dataclass

PENSTOCK = "throughput/async"
KEEP_OFF = "keep-off/async"


@dataclass(frozen=True)
class Target:
    """A figure, or its ratio to (or, with `minus`, its distance from) the same figure of another case.

    One with neither `least` nor `most` is only shown."""

    text: str
    case: str
    figure: str
    _: KW_ONLY
    least: float | None = None
    most: float | None = None
    against: str = ""
    minus: bool = False


TARGETS = [
    Target("Jobs/s, against the Go loop", PENSTOCK, "jobs_per_s", least=1, against="peers/go"),
    Target("Jobs/s, against Spring Kafka", PENSTOCK, "jobs_per_s", least=1.4, against="peers/spring"),
    Target("Jobs/s, against Parallel Consumer", PENSTOCK, "jobs_per_s", least=2.5, against="peers/parallel-consumer"),
    Target("Jobs/s on the pool, against the Go loop", "throughput/pool", "jobs_per_s", least=1, against="peers/go"),
    Target("Jobs/s with tenant caps, against without", f"{PENSTOCK}-caps", "jobs_per_s", least=0.85, against=PENSTOCK),
    Target("CPU a job, against the Go loop", PENSTOCK, "cpu_us", most=0.7, against="peers/go"),
    Target("Memory, against the Go loop", PENSTOCK, "peak_mb", most=0.5, against="peers/go"),
    Target("Memory, against Spring Kafka", PENSTOCK, "peak_mb", most=0.1, against="peers/spring"),
    Target("Memory, against Parallel Consumer", PENSTOCK, "peak_mb", most=0.1, against="peers/parallel-consumer"),
    Target("Redis bytes for a finished operation", PENSTOCK, "redis_bytes", most=170),
    Target("`keep: off`: jobs/s, against the Go loop", KEEP_OFF, "jobs_per_s", least=2.5, against="peers/go"),
    Target("`keep: off`: jobs/s, against with records", KEEP_OFF, "jobs_per_s", least=2, against=PENSTOCK),
    Target(
        "`keep: off`: jobs/s, against Spring Kafka with no guard",
        KEEP_OFF,
        "jobs_per_s",
        least=1,
        against="peers/spring-bare",
    ),
    Target(
        "`keep: off`: with tenant caps, against without", f"{KEEP_OFF}-caps", "jobs_per_s", least=0.85, against=KEEP_OFF
    ),
    Target("`keep: off`: Redis bytes for a finished job", KEEP_OFF, "redis_bytes", most=0),
    Target("`keep: off`: memory, against the Go loop", KEEP_OFF, "peak_mb", most=0.5, against="peers/go"),
    Target("4 shards on 4 primaries: the fullest's % of the records", "shards/4", "records_percent", most=30),
    Target("The same: the busiest's % of Redis's CPU", "shards/4", "cpu_percent", most=35),
    Target(
        "The same: Redis's CPU a job, against one server",
        "shards/4",
        "redis_cpu_us",
        most=1.3,
        against=f"{PENSTOCK}-caps",
    ),
    Target("16 shards: Redis's CPU a job, against one server", "shards/16", "redis_cpu_us", against=f"{PENSTOCK}-caps"),
    Target("Ordered, 10 ms handler, 1,000 at once: jobs/s", "ordered/async", "jobs_per_s", least=85_000),
    Target("The same on 1,000 threads", "ordered/pool", "jobs_per_s", least=80_000),
    Target("HTTP calls/s, against bare libcurl", "http/penstock", "jobs_per_s", least=0.8, against="http/bare"),
    Target(
        "The same, when libcurl sends as many headers",
        "http/penstock",
        "jobs_per_s",
        least=0.9,
        against="http/bare-headers",
    ),
    Target("HTTP calls/s, against the Go loop", "http/penstock", "jobs_per_s", least=1, against="http/go"),
    Target("HTTP: memory, against the Go loop", "http/penstock", "peak_mb", most=1, against="http/go"),
    Target(
        "HTTP batches of 100: jobs/s, against single calls",
        "http/batches",
        "jobs_per_s",
        least=5,
        against="http/penstock",
    ),
    Target("Enqueueing over HTTP on 64 connections: requests/s", "enqueue", "requests_per_s", least=10_000),
    Target("The same: ms for the slowest console page meanwhile", "enqueue", "page_ms", most=1000),
    Target("The same: µs of the worker's CPU to take and run a job", "enqueue", "cpu_us"),
    Target("p99 wait at 1,000/s, ms", "latency/penstock", "p99_ms", most=3, against="latency/bare", minus=True),
    Target("Flood: seconds to the first quiet job", "flood/penstock", "first_quiet_s", most=5),
    Target(
        "The same, against Parallel Consumer",
        "flood/penstock",
        "first_quiet_s",
        most=0.2,
        against="flood/parallel-consumer",
    ),
    Target("Flood: MB", "flood/penstock", "peak_mb", most=100),
    Target(
        "The same, against Parallel Consumer", "flood/penstock", "peak_mb", most=0.02, against="flood/parallel-consumer"
    ),
    Target("Flood: quiet tenants' p99 wait, ms", "flood/penstock", "p99_ms", most=100),
    Target("Flood: the flooder's jobs/s, of 80 that its cap allows", "flood/penstock", "flooder_per_s", least=72),
    *(
        target
        for case, text in {"crowd": "1,000 floods, mixed", "crowd-in-runs": "1,000 floods, one after another"}.items()
        for target in (
            Target(f"{text}: seconds to the last quiet job", f"fairness/{case}", "last_quiet_s", most=10),
            Target(f"{text}: MB", f"fairness/{case}", "peak_mb", most=100),
        )
    ),
    Target("1,000 backlogged partitions: seconds to the last", "fairness/partitions", "last_partition_s", most=10),
    Target("End of a pause: seconds to the last moved job", "fairness/pause", "last_start_s", most=10),
    Target("End of an open breaker: the same", "fairness/breaker", "last_start_s", most=10),
    *(
        target
        for name, text in {
            "backlog": "Ten times the backlog",
            "tenants": "100,000 tenants",
            "partitions": "1,000 partitions",
        }.items()
        for target in (
            Target(f"{text}: CPU a job, against the plain case", f"scale/{name}", "cpu_us", most=1.5, against=PENSTOCK),
            Target(f"{text}: MB", f"scale/{name}", "peak_mb", most=100),
        )
    ),
    Target("100/s over 3 workers: % off the rate", "sharing/weights", "rate_error_percent", most=5),
    Target("The same with weights 3 and 1: % off that ratio", "sharing/weights", "share_error_percent", most=10),
    Target("Beside a hanging dependency: % of a tenant's cap used", "sharing/hanging", "percent_of_cap", least=90),
    Target("Beside 400 dead tenants: the same", "sharing/dead-tenants", "percent_of_cap", least=90),
    Target("Capacity of 40, 10, 40, adaptive up to 200: % of it used", "adaptive/on", "used_percent", least=85),
    Target("The same: % of calls refused", "adaptive/on", "refused_percent", most=5),
    Target("The same with a fixed cap of 200, which opens the breaker: % used", "adaptive/fixed", "used_percent"),
    Target("The same with a fixed cap of 200: % refused", "adaptive/fixed", "refused_percent"),
    Target("The same with a fixed cap of 200 and no breaker: % used", "adaptive/no-breaker", "used_percent"),
    Target("The same with a fixed cap of 200 and no breaker: % refused", "adaptive/no-breaker", "refused_percent"),
    Target(
        "A rolling restart, `consumer`: seconds that a partition which stays stops",
        "restarts/consumer",
        "stayed_s",
        most=1,
    ),
    Target("A live limit: seconds to the last of 3 workers, at worst", "live-limits/one", "reach_s", most=2),
    Target("The same beside 100,000 plans", "live-limits/plans", "reach_s", most=2),
    Target("100,000 plans: seconds to set them", "live-limits/plans", "set_s", most=30),
    Target("100,000 plans: MB", "live-limits/plans", "peak_mb", most=100),
    Target(
        "100,000 plans: seconds more to start",
        "live-limits/plans",
        "start_s",
        most=2,
        against="live-limits/one",
        minus=True,
    ),
    Target("100,000 plans: seconds for `status`", "live-limits/plans", "status_s", most=2),
    Target("100,000 plans: ms for a search in the console", "live-limits/plans", "page_ms", most=1000),
    Target("A backlog of 1 kB jobs: MB", "scale/large", "peak_mb", most=100),
    Target("A tenth as many jobs, delayed an hour: MB", "delayed", "peak_mb", most=100),
    Target("Idle: % of a core", "idle", "cpu_percent", most=1),
    Target("Idle: Redis commands/s", "idle", "redis_per_s", most=20),
    Target("Summary of as many dead letters: seconds", "dead-letters", "seconds", most=5),
    Target("Summary of as many dead letters: MB", "dead-letters", "peak_mb", most=100),
    *(
        Target(
            f"With as many closed decisions, against none: {what}",
            "history/closed",
            figure,
            most=2,
            against="history/none",
        )
        for what, figure in [
            ("`dead list`", "list_ms"),
            ("`review resolve`", "resolve_ms"),
            ("`POST /api/events`", "event_ms"),
            ("a console page", "page_ms"),
        ]
    ),
    Target(
        "The same: MB more in the leader", "history/closed", "leader_mb", most=10, against="history/none", minus=True
    ),
    Target("The first index of that history: seconds", "history/closed", "first_s"),
    Target("The first index of that history: MB", "history/closed", "first_mb"),
    Target("With as many open entries: ms for a console page", "history/open", "page_ms", most=1000),
    Target("The same: MB in the leader", "history/open", "leader_mb"),
    Target("Traces at 1%: % more CPU a job than none", "traces/cpu", "more_percent", most=3),
    Target("The same in instructions", "traces/instructions", "more_percent", most=3),
    Target("Instructions a job in the core", "instructions", "core"),
    Target("Instructions a job in the whole process", "instructions", "process"),
]
