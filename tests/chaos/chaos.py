"""Runs payments while workers, Kafka brokers and Redis are killed, frozen and cut off, and deploys roll through.

One fleet has a Redis that a Sentinel watches, and then another has shards on a Redis Cluster. The gateway's ledger
judges.
"""

import argparse
import contextlib
import gc
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stores import Fault, Sharded, Store, Watched

from support import (
    FOREVER,
    Call,
    Cluster,
    Fleet,
    Gateway,
    Kafka,
    Proxy,
    Record,
    Reply,
    Worker,
    free_port,
    wait_until,
)
from support.process import Process

WORKERS = 3
TENANTS = 50
KEYS = 1000
SESSION_S = 4
FREEZE_S = SESSION_S + 1
# A frozen worker can send its request on waking, so `settle` must outlast a freeze for the promise to hold.
SETTLE_S = 3 * FREEZE_S
JOBS_BETWEEN_FAULTS = 25_000
JOBS_OF_A_NEW_TYPE = 500


def unreliable(call: Call) -> Reply:
    call.headers.clear()  # A million of them would fill the memory.
    chance = call.chance()
    troubles = [Reply(429), Reply(500), Reply(500, charge=True), Reply(charge=True, drop=True), Reply(hang=FOREVER)]
    return troubles[int(chance / 0.0004)] if chance < 0.0004 * len(troubles) else Reply()


class Brokers:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.cluster = Cluster(folder)
        # Workers reach each broker through a proxy, on a listener that names the proxy as its address.
        self.proxies = [stack.enter_context(Proxy(free_port())) for _ in self.cluster.brokers]
        for broker, proxy in zip(self.cluster.brokers, self.proxies, strict=True):
            broker.properties |= {
                "listeners": f"{broker.properties['listeners']},WORKERS://127.0.0.1:{proxy.target_port}",
                "advertised.listeners": f"PLAINTEXT://{broker.address},WORKERS://127.0.0.1:{proxy.port}",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,WORKERS:PLAINTEXT",
            }
        stack.enter_context(self.cluster)


class World:
    def __init__(
        self, folder: Path, stack: contextlib.ExitStack, chance: random.Random, brokers: Brokers, store: Store
    ) -> None:
        self.random, self.cluster, self.proxies, self.store = chance, brokers.cluster, brokers.proxies, store
        self.gateway = stack.enter_context(Gateway())
        self.gateway.script = unreliable
        self.fleet = Fleet(folder, Kafka(self.cluster.address), store.first, self.gateway)
        stack.callback(self.fleet.close)
        self.added: list[str] = []  # The ids of the jobs whose types came with a deploy.
        self.configure()

    def configure(self) -> None:
        config = self.fleet.config
        config["kafka"]["bootstrap.servers"] = ",".join(f"127.0.0.1:{proxy.port}" for proxy in self.proxies)
        config["kafka"]["session.timeout.ms"] = SESSION_S * 1000
        config["redis"] |= self.store.settings
        config |= {"slots": 64, "tenants": {"default": {"concurrency": 8}}, "shutdown": "5s"}
        self.add_type("charge", partitions=6, when={"header:type": "charge"})
        self.add_type("ordered", partitions=6, order="key")
        self.add_type("unrecorded", partitions=3, keep="off")
        config["jobs"]["rest"] = {"topic": self.fleet.topic("charge"), "handler": "skip"}

    def add_type(self, name: str, **settings: Any) -> None:
        timeouts = {"attempt": "3s", "settle": f"{SETTLE_S}s"}
        retry = {"max_attempts": "unlimited", "base": "200ms", "cap": "4s"}
        self.fleet.job(name, timeouts=timeouts, retry=retry, **settings)

    def send(self, numbers: range) -> None:
        """One job in ten is ordered, and one has `keep: off`. A key's jobs are numbered in the order of landing."""

        def records(job: str) -> Iterator[Record]:
            for number in numbers:
                if {0: "ordered", 1: "unrecorded"}.get(number % 10, "charge") == job:
                    key = number // 10 % KEYS
                    headers = {"id": str(number), "tenant": f"tenant-{key % TENANTS}", "type": "charge"}
                    yield Record(key=str(key) if job == "ordered" else None, headers=headers)

        for job in ("charge", "ordered", "unrecorded"):
            self.fleet.produce(records(job), job, {"enable.idempotence": True, "log_level": 3})

    # ---- Faults. Each mends what it broke before it returns. ----

    @staticmethod
    def freeze(process: Process) -> None:
        process.freeze()
        time.sleep(FREEZE_S)
        process.thaw()

    def kill_worker(self) -> None:
        self.random.choice(self.fleet.live()).kill()
        self.fleet.start(wait=False)

    def replace(self, worker: Worker) -> Worker:
        wait_until(lambda: worker.get("/healthz")[0] == 200, "the worker to have its signal handlers")
        worker.stop()
        return self.fleet.start(wait=False)

    def stop_worker(self) -> None:
        self.replace(self.random.choice(self.fleet.live()))

    def deploy(self) -> None:
        """Adds a job type beside the catch-all. Its jobs come while only the canary has it, and one old worker dies."""
        jobs, name = self.fleet.config["jobs"], f"added-{len(self.added)}"
        self.add_type(name, topic=self.fleet.topic("charge"), when={"header:type": name})
        jobs["rest"] = jobs.pop("rest")
        first, second, *others = self.fleet.live()
        wait_until(self.replace(first).ready, "the canary", timeout=300)
        names = [f"{name}-{number}" for number in range(JOBS_OF_A_NEW_TYPE)]
        self.added += names
        records = (Record(headers={"id": each, "tenant": "tenant-0", "type": name}) for each in names)
        self.fleet.produce(records, "charge", {"enable.idempotence": True, "log_level": 3})
        time.sleep(self.random.uniform(0, FREEZE_S))
        second.kill()
        self.fleet.start(wait=False)
        for worker in others:
            self.replace(worker)

    def roll_back_a_canary(self) -> None:
        jobs = self.fleet.config["jobs"]
        self.add_type("withdrawn", topic=self.fleet.topic("charge"), when={"header:type": "withdrawn"})
        jobs["rest"] = jobs.pop("rest")
        canary = self.replace(self.random.choice(self.fleet.live()))
        wait_until(canary.ready, "the canary", timeout=300)
        del jobs["withdrawn"]
        self.replace(canary)

    def freeze_worker(self) -> None:
        self.freeze(self.random.choice(self.fleet.live()))

    def kill_broker(self) -> None:
        broker = self.random.choice(self.cluster.brokers)
        broker.kill()
        time.sleep(FREEZE_S)
        broker.start()

    def freeze_broker(self) -> None:
        self.freeze(self.random.choice(self.cluster.brokers))

    def cut_kafka(self) -> None:
        for proxy in self.proxies:
            proxy.losing_replies = True
        time.sleep(self.random.uniform(0.2, 2))
        for proxy in self.proxies:
            proxy.up()

    def faults(self) -> dict[str, Fault]:
        """A cluster changes nothing about Kafka, nor about a worker that is not killed."""
        own: list[Fault] = [self.deploy] if isinstance(self.store, Sharded) else [
            self.kill_worker, self.stop_worker, self.freeze_worker, self.kill_broker, self.freeze_broker,
            self.cut_kafka, self.deploy, self.roll_back_a_canary,
        ]  # fmt: skip
        named = {fault.__name__.replace("_", " "): fault for fault in own}
        return named | self.store.faults(self.fleet.name, self.kill_worker)


def run(world: World, jobs: int) -> Counter[str]:
    """Each kind of fault comes at least once, and each strikes while jobs are landing."""
    faults = world.faults()
    rounds = max(1, jobs // JOBS_BETWEEN_FAULTS // len(faults))
    plan = [fault for _ in range(rounds) for fault in world.random.sample(list(faults), len(faults))]
    for _ in range(WORKERS):
        world.fleet.start(wait=False)
    for step, fault in enumerate(plan):
        numbers = range(jobs * step // len(plan), jobs * (step + 1) // len(plan))
        world.send(numbers)
        wanted = numbers.start - len(numbers) // 2 if step > 0 else len(numbers) // 4
        wanted = max(wanted, min(len(world.gateway.ledger) + len(numbers) // 10, numbers.stop * 9 // 10))
        wait_until(lambda: len(world.gateway.ledger) >= wanted, "work to go on", timeout=300)  # noqa: B023
        print(
            clock(time.time()),
            f"{len(world.gateway.ledger):>9,} charged: {fault}",
            flush=True,
        )
        faults[fault]()
        world.fleet.check_alive()
    world.fleet.wait_drained(timeout=900)
    return Counter(plan)


def judge(world: World, jobs: int) -> dict[str, int]:
    charged, latest, disordered = world.gateway.charged(), dict[str, int](), 0
    for call in world.gateway.ledger:
        if call.job == "ordered":
            disordered += int(call.id) < latest.get(call.record_key, 0)
            latest[call.record_key] = int(call.id)
    return {
        "lost": sum(str(name) not in charged for name in (*range(jobs), *world.added)),
        "charged twice": sum(count > 1 for count in charged.values()),
        "out of order": disordered,
        "dead or in review": len(world.fleet.read("dead")) + len(world.fleet.read("review")),
    }


def show_calls(gateway: Gateway, names: set[str]) -> None:
    calls = [call for call in gateway.calls + gateway.reconciles if call.id in names]
    for call in sorted(calls, key=lambda call: (call.id, call.time)):
        print(call.id, clock(call.time), call.method, call.job, "attempt", call.attempt)


def show_longest_doubt(gateway: Gateway) -> None:
    times = defaultdict[str, list[float]](list)
    for call in gateway.reconciles:
        times[call.id].append(call.time)
    spans = {name: each[-1] - each[0] for name, each in times.items()}
    longest = max(spans, key=spans.__getitem__)
    print(f"{len(spans):,} jobs were reconciled, for up to {spans[longest]:.0f} s:")
    show_calls(gateway, {longest})


def explain(world: World) -> None:
    """Shows the calls of a few jobs that were charged twice, and keeps the workers' logs."""
    twice = [name for name, count in world.gateway.charged().items() if count > 1]
    show_calls(world.gateway, set(twice[:: len(twice) // 8 + 1]))
    kept = Path(tempfile.mkdtemp(prefix="penstock-chaos-logs-"))
    for worker in world.fleet.workers:
        shutil.copy(worker.log_file, kept)
    print(f"The workers' logs are in {kept}")


def clock(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.gmtime(seconds))


def endure(world: World, jobs: int) -> bool:
    """Returns whether every promise held."""
    start = time.monotonic()
    try:
        faults = run(world, jobs)
    except BaseException:
        for worker in world.fleet.workers[-WORKERS:]:
            print(f"--- {worker.log_file.name}\n{worker.log[-4000:]}", file=sys.stderr)
        raise
    wrong = judge(world, jobs)
    if any(wrong.values()):
        explain(world)
    show_longest_doubt(world.gateway)
    print(f"{faults.total()} faults in {time.monotonic() - start:.0f} s")
    print(", ".join(f"{name}: {count}" for name, count in wrong.items()), flush=True)
    return not any(wrong.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30), help="for the order of the faults")
    options = parser.parse_args()
    gc.disable()  # A collection over the ledger would stall the gateway.
    print(f"{options.jobs:,} jobs, seed {options.seed}", flush=True)
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory(prefix="penstock-chaos-") as name, contextlib.ExitStack() as stack:
        brokers, sound = Brokers(Path(name), stack), True
        for kind, jobs in (("sentinel", options.jobs - options.jobs // 3), ("cluster", options.jobs // 3)):
            folder = Path(name, kind)
            folder.mkdir()
            with contextlib.ExitStack() as own:
                store = Watched(folder, own) if kind == "sentinel" else Sharded(folder, own, chance)
                sound &= endure(World(folder, own, chance, brokers, store), jobs)
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
