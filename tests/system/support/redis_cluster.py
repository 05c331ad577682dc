"""A real Redis Cluster on loopback ports."""

import contextlib
from pathlib import Path
from typing import Any, Self

import redis

from .process import free_port, wait_until
from .servers import Redis

SLOTS = 16384


class Node(Redis):
    def __init__(self, folder: Path, *args: str) -> None:
        self.bus = free_port()
        settings = ("--cluster-enabled", "yes", "--cluster-port", str(self.bus), "--repl-diskless-sync-delay", "0")
        super().__init__(folder, *settings, *args)
        self.plain: Any = redis.Redis("127.0.0.1", self.port, socket_timeout=5, protocol=2)
        self.plain.response_callbacks.clear()

    def cluster(self, *args: object) -> Any:
        return self.plain.execute_command("CLUSTER", *args)

    @property
    def is_primary(self) -> bool:
        return bool(self.client.info("replication")["role"] == "master")


class RedisCluster:
    """Each primary has an equal range of the slots, as `redis-cli --cluster create` gives them."""

    def __init__(self, folder: Path, primaries: int, *args: str, replicas: bool = False) -> None:
        self.first_primaries = primaries
        self.nodes = [Node(folder, *args) for _ in range(primaries * (1 + replicas))]
        self.settings = {"url": self.nodes[0].url, "cluster": True}
        self.stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with self.stack:
            for node in self.nodes:
                self.stack.enter_context(node)
            self.form()
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def form(self) -> None:
        count = self.first_primaries
        for number, node in enumerate(self.nodes):
            node.cluster("SET-CONFIG-EPOCH", number + 1)
            if number < count:
                node.cluster("ADDSLOTSRANGE", SLOTS * number // count, SLOTS * (number + 1) // count - 1)
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                node.cluster("MEET", "127.0.0.1", other.port, other.bus)
        names = [node.cluster("MYID") for node in self.nodes]
        wait_until(lambda: all(name in node.cluster("NODES") for node in self.nodes for name in names), "all to meet")
        for replica, name in zip(self.nodes[count:], names, strict=False):
            replica.cluster("REPLICATE", name)
        self.wait_settled()

    def wait_settled(self) -> None:
        """Until all agree on who has each slot, and every replica has caught up."""

        def view(node: Node) -> list[tuple[int, int, int]]:
            return sorted((first, last, primary[1]) for first, last, primary, *_ in node.cluster("SLOTS"))

        def is_well(node: Node) -> bool:
            link = node.client.info("replication").get("master_link_status", "up")
            return link == "up" and b"cluster_state:ok" in node.cluster("INFO") and b"fail" not in node.cluster("NODES")

        def settled() -> bool:
            with contextlib.suppress(redis.RedisError):
                agreed = all(is_well(node) and view(node) == view(self.nodes[0]) for node in self.nodes)
                return agreed and len(self.primaries()) == self.first_primaries
            return False

        wait_until(settled, "the Redis cluster to settle")

    def primaries(self) -> list[Node]:
        return [node for node in self.nodes if node.is_primary]

    def replica_of(self, primary: Node) -> Node:
        return next(node for node in self.nodes if node.client.info("replication").get("master_port") == primary.port)

    def slots_in_use(self, node: Node, fleet: str) -> list[int]:
        return sorted(node.cluster("KEYSLOT", key) for key in node.client.keys(f"{{{fleet}[:}}]*epoch*"))

    def move_slot(self, slot: int, source: Node, target: Node) -> None:
        """Key by key, as `redis-cli --cluster reshard` does."""
        target.cluster("SETSLOT", slot, "IMPORTING", source.cluster("MYID"))
        source.cluster("SETSLOT", slot, "MIGRATING", target.cluster("MYID"))
        while keys := source.cluster("GETKEYSINSLOT", slot, 200):
            source.plain.execute_command("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
        for node in (target, source, *(node for node in self.primaries() if node not in (target, source))):
            node.cluster("SETSLOT", slot, "NODE", target.cluster("MYID"))
