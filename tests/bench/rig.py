"""The servers, the data sets, and one run of one program."""

import contextlib
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tally import Tally

from support import BUILD, ROOT, Fleet, Gateway, Kafka, Redis
from support.process import Process

PROGRAMS = BUILD / "tests/bench/programs"
PEERS = BUILD / "tests/bench/peers"
WARM_UP = 0.3  # The part of a run that is left out, for the JVM's sake and so for everyone.
STALL_SECONDS = 120
PARTITIONS = 6
SLOTS = 2048  # Four batches of 512 in flight.

Figures = dict[str, float]


@dataclass(frozen=True)
class Load:
    """Jobs numbered from `first`. Tenants and keys take turns of `run` jobs, and are named `prefix` and a number."""

    count: int
    first: int = 0
    size: int = 200
    tenants: int = 100
    keys: int = 10_000
    first_key: int = 0
    prefix: str = "t"
    run: int = 1
    rate: int = 0  # Jobs a second; 0 is as fast as they can be written.
    not_before: str = ""
    traced: int = 0  # One job in this many has a `traceparent`, and one in a hundred of those is sampled.

    def __post_init__(self) -> None:
        assert min(self.count, self.keys, self.run) > 0, "this case needs more jobs; raise JOBS"

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.count)


@dataclass
class Rig:
    kafka: Kafka
    jobs: int
    overrides: Mapping[str, Any] = field(default_factory=dict)
    wrapper: Sequence[str] = ()
    warm_ups: int = 0  # How many runs of small requests the broker has had.

    @property
    def experimental(self) -> bool:
        """Such figures are shown and not kept."""
        return bool(self.overrides or self.wrapper)

    def write(self, topic: str, load: Load, tally: Tally | None = None) -> None:
        settings = {**vars(load), "kafka": self.kafka.address, "topic": topic, "tally": tally.path if tally else ""}
        subprocess.run([PROGRAMS / "load"], env=environment(settings), check=True)

    def data(self, name: str, partitions: int, *loads: Load) -> str:
        """A topic that is written once and read by many groups. A broker that is left running keeps it."""
        total = sum(load.count for load in loads)
        topic = f"bench-{name}-{total}"
        if topic not in self.kafka.topics():
            self.kafka.create_topic(topic, partitions)
            for load in loads:
                self.write(topic, load)
        assert sum(self.kafka.ends(topic).values()) == total, f"{topic} was left half written; delete it"
        return topic

    def plain(self) -> str:
        """The jobs on which consumers are compared."""
        return self.data("plain", PARTITIONS, Load(self.jobs))

    @contextlib.contextmanager
    def fleet(self) -> Iterator[Fleet]:
        """A fresh group, Redis and fake gateway."""
        with (
            tempfile.TemporaryDirectory(prefix="penstock-bench-") as folder,
            Redis(Path(folder)) as redis,
            Gateway() as gateway,
        ):
            fleet = Fleet(Path(folder), self.kafka, redis, gateway)
            try:
                with contextlib.closing(fleet):
                    yield fleet
            finally:
                self.kafka.delete_topics(topic for topic in self.kafka.topics() if topic.startswith(fleet.name))
        assert not gateway.errors, gateway.errors[:3]

    @contextlib.contextmanager
    def run(self, jobs: int) -> Iterator["Run"]:
        with self.fleet() as fleet, contextlib.ExitStack() as stack:
            yield Run(self, stack, fleet, Tally(fleet.folder / "tally", jobs))


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    return {**os.environ, **{f"BENCH_{name.upper()}": str(value) for name, value in settings.items()}}


def peer_command(name: str, heap: str = "256m") -> list[str]:
    """Builds the peer if need be."""
    path = PEERS / name
    target = (path if name == "go" else path / "Main.class").relative_to(ROOT)
    subprocess.run(["make", "--silent", f"BUILD={BUILD.relative_to(ROOT)}", target], cwd=ROOT, check=True)
    return [str(path)] if name == "go" else ["java", f"-Xmx{heap}", "-cp", f"{path}:{path}/*", "Main"]


def cpu_seconds(process: Process) -> float:
    return time.clock_gettime(~process.pid << 3 | 2)  # What clock_getcpuclockid(3) returns on Linux.


def seconds_of(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def assert_recorded(jobs: int, *servers: Redis) -> None:
    """That the consumer did the work in Redis for which it gets the credit."""
    keys = sum(server.client.dbsize() for server in servers)
    assert keys >= jobs, f"only {keys} of {jobs} jobs left a record in Redis"


@dataclass
class Run:
    """A fleet whose programs note their jobs in a tally."""

    rig: Rig
    stack: contextlib.ExitStack
    fleet: Fleet
    tally: Tally

    def start(self, command: Sequence[str | Path], **settings: object) -> Process:
        process = Process(self.fleet.folder / f"{uuid.uuid4().hex}.log")
        common = {"kafka": self.rig.kafka.address, "group": self.fleet.name, "tally": self.tally.path, "redis": ""}
        process.launch(command, environment({**common, "count": self.tally.jobs, "delay_ms": 0, **settings}))
        self.stack.callback(process.kill)
        return process

    def start_penstock(
        self,
        topic: str,
        *,
        pool: bool = False,
        delay_ms: int = 0,
        failing: int = 0,
        job: Mapping[str, Any] = {},
        wrapper: Sequence[str] = (),
        **settings: Any,
    ) -> Process:
        """Runs programs/worker.c, or the command itself if `job` names a handler. `settings` are top-level keys."""
        fleet = self.fleet
        fleet.config["kafka"] = {"bootstrap.servers": self.rig.kafka.address}
        source = {"topic": topic, "id": "header:id", "tenant": "header:tenant"}
        fleet.config["jobs"]["job"] = {**source, "handler": "linked", "on_unknown": "review", **job}
        fleet.config |= {**settings, **self.rig.overrides}
        fleet.write_config()
        program = BUILD / "penstock" if "handler" in job else PROGRAMS / "worker"
        command = [*(wrapper or self.rig.wrapper), str(program), "run", "-c", str(fleet.config_file)]
        return self.start(command, delay_ms=delay_ms, failing=failing, **{"async": int(not pool)})

    def wait(self, process: Process, done: Callable[[], object], sample: Callable[[], None] = lambda: None) -> None:
        """Looks every 10 ms, and fails if the process ends or no job runs for a long time."""
        count, since = -1, 0.0
        while True:
            assert process.alive, process.log[-3000:]
            finished = done()
            sample()
            if finished:
                return
            if self.tally.count != count:
                count, since = self.tally.count, time.monotonic()
            assert time.monotonic() < since + STALL_SECONDS, f"stuck after {count} jobs:\n{process.log[-3000:]}"
            time.sleep(0.01)

    def wait_ran(self, process: Process, jobs: range) -> None:
        self.wait(process, lambda: self.tally.has_all(jobs))

    def create_topic(self, *loads: Load, partitions: int = 1) -> str:
        """The job type's topic, for this run alone."""
        topic = self.fleet.topic("job")
        self.rig.kafka.create_topic(topic, partitions)
        for load in loads:
            self.rig.write(topic, load)
        return topic

    def waits_ms(self, process: Process, topic: str, load: Load) -> list[float]:
        """Writes the jobs at their rate, and gives the time of each from the write to its handler."""
        sent = Tally(self.fleet.folder / "sent", self.tally.jobs)
        self.rig.write(topic, load, sent)
        self.wait_ran(process, load.numbers)
        return [1000 * (self.tally.time(job) - sent.time(job)) for job in load.numbers]

    def peak_mb(self, process: Process) -> float:
        """Resident, less the pages of the tally that this process holds. Over HTTP, only the server holds any."""
        return (process.peak_memory() - self.tally.resident_bytes(process.pid)) / 1e6

    def finish(self, process: Process, jobs: int, early: bool = False) -> None:
        """Ends the process, and checks that `jobs` ran once each. With `early`, more may have run."""
        time.sleep(0.1)  # Lets a job that would run twice do so, and the last results reach Redis.
        if self.rig.wrapper:
            process.stop()
        process.kill()
        self.tally.verify(jobs, early)

    def drain(self, process: Process, jobs: int) -> Figures:
        """Speed and cost until `jobs` have run."""
        samples: list[tuple[int, float, float]] = []
        self.wait(
            process,
            lambda: self.tally.count >= jobs,
            lambda: samples.append((self.tally.count, time.monotonic(), cpu_seconds(process))),
        )
        peak = self.peak_mb(process)
        self.finish(process, jobs, early=jobs < self.tally.jobs)
        warm = [sample for sample in samples[:-1] if sample[0] <= jobs * WARM_UP][-1:] or samples[:1]
        count, seconds, cpu = (end - start for start, end in zip(warm[0], samples[-1], strict=True))
        assert count > 0, "the run was too short to measure; raise JOBS"
        return {"jobs_per_s": count / seconds, "cpu_us": cpu / count * 1e6, "peak_mb": peak}
