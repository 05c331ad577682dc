"""Real Kafka and Redis on loopback ports. main() serves one of each until Ctrl-C."""

import functools
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .process import ROOT, Process, accepts, free_port

QUICK_START = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


@functools.cache
def jars() -> str:
    return subprocess.check_output([ROOT / "tools/setup", "kafka"], text=True).strip() + "/*"


def java(tuning: tuple[str, ...] = QUICK_START) -> list[str]:
    """The command that runs a class from Kafka's jars, or from the folder `plugins`."""
    logging = "-Dorg.slf4j.simpleLogger"
    return [
        "java", "-Xmx1g", *tuning, "-cp", f"{jars()}:plugins",
        f"{logging}.defaultLogLevel=warn", f"{logging}.log.kafka.server.KafkaRaftServer=info",
    ]  # fmt: skip


class Broker(Process):
    """One Kafka node. `properties` may be changed before start(); its data outlives stop() and kill()."""

    tuning: tuple[str, ...] = QUICK_START

    def __init__(
        self, folder: Path, properties: Mapping[str, object] = {}, format_args: Sequence[str] = (), port: int = 0
    ) -> None:
        super().__init__(folder / "kafka.log")
        self.folder = folder
        self.format_args = format_args
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.controller = f"127.0.0.1:{free_port()}"
        self.starts = 0
        self.properties: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{self.controller}",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "group.consumer.min.session.timeout.ms": 1000,
            "group.consumer.min.heartbeat.interval.ms": 100,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "log.segment.delete.delay.ms": 5000,
            **properties,
        }

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_: object) -> None:
        self.kill()

    def add_plugin(self, name: str) -> str:
        """Compiles tests/kafka/NAME.java for this broker, and returns the class's name."""
        source = ROOT / f"tests/kafka/{name}.java"
        subprocess.run(
            ["javac", "-Werror", "-proc:none", "-cp", jars(), "-d", self.folder / "plugins", source], check=True
        )
        return name

    def start(self, wait: bool = True) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{name}={value}\n" for name, value in self.properties.items()))
        if self.starts == 0:
            storage = ["kafka.tools.StorageTool", "format", "-t", "AAAAAAAAAAAAAAAAAAAAAQ", "-c", str(settings)]
            self.launch([*java(), *storage, *self.format_args])
            assert self.wait() == 0, self.log
        self.starts = self.log.count("Kafka Server started") + 1
        self.launch([*java(self.tuning), "kafka.Kafka", settings])
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self) -> None:
        self.wait_for(lambda: self.log.count("Kafka Server started") >= self.starts, "Kafka to start")


class SteadyBroker(Broker):
    """For measuring. The serial collector stops a busy broker for tens of milliseconds every second or two."""

    tuning = ("-XX:+UseZGC", "-Xms1g")


class Cluster:
    """Three brokers that replicate every topic."""

    def __init__(self, folder: Path, properties: Mapping[str, object] = {}) -> None:
        self.brokers = [Broker(folder / f"broker-{node}") for node in range(3)]
        self.address = ",".join(broker.address for broker in self.brokers)
        voters = ",".join(f"{node}@{broker.controller}" for node, broker in enumerate(self.brokers))
        for node, broker in enumerate(self.brokers):
            broker.properties |= {
                "node.id": node,
                "controller.quorum.voters": voters,
                "default.replication.factor": 3,
                "offsets.topic.replication.factor": 3,
                "transaction.state.log.replication.factor": 3,
                "min.insync.replicas": 2,
                "broker.session.timeout.ms": 3000,
                "broker.heartbeat.interval.ms": 500,
                **properties,
            }

    def __enter__(self) -> Self:
        try:
            for broker in self.brokers:
                broker.start(wait=False)
            for broker in self.brokers:
                broker.wait_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.brokers:
            broker.kill()


class Redis(Process):
    """A redis-server that saves nothing unless told to. `args` may be changed before start()."""

    def __init__(self, folder: Path, *args: str, port: int = 0) -> None:
        self.port = port or free_port()
        super().__init__(folder / f"redis-{self.port}" / "redis.log")
        self.folder = self.log_file.parent
        self.args = list(args)
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client: Any = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 1))

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.client.close()

    def start(self) -> Self:
        self.launch(["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.args])
        self.wait_for(lambda: accepts(self.port), "Redis to start")
        return self


class Sentinel(Redis):
    """Watches `primary` by the name `main`, and decides alone. `lines` are added to its configuration file."""

    def __init__(self, folder: Path, primary: Redis, *lines: str, password: str = "") -> None:
        super().__init__(folder)
        self.address = f"127.0.0.1:{self.port}"
        settings = ["bind 127.0.0.1", f"port {self.port}", f"sentinel monitor main 127.0.0.1 {primary.port} 1", *lines]
        if password:
            settings.append(f"requirepass {password}")
            self.client.connection_pool.connection_kwargs["password"] = password
        self.folder.mkdir()
        (self.folder / "sentinel.conf").write_text("".join(f"{line}\n" for line in settings))

    def start(self) -> Self:
        self.launch(["redis-server", "sentinel.conf", "--sentinel"])
        self.wait_for(lambda: accepts(self.port), "Sentinel to start")
        return self


def main() -> None:
    kafka_port, redis_port = 9092, 6379
    if accepts(kafka_port):
        kafka_port = free_port()
    if accepts(redis_port):
        redis_port = free_port()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with (
        tempfile.TemporaryDirectory(prefix="penstock-") as folder,
        Redis(Path(folder), port=redis_port) as store,
        SteadyBroker(Path(folder), port=kafka_port) as broker,
    ):
        print(f"Kafka: {broker.address}\nRedis: {store.url}\nCtrl-C stops both and deletes their data.", flush=True)
        signal.pause()
