"""Redis as the chaos run has it, and the faults that befall it. Each fault mends what it broke before it returns."""

import contextlib
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import redis

from support import Redis, RedisCluster, Sentinel, wait_until

Fault = Callable[[], None]


class Store(Protocol):
    first: Redis
    settings: dict[str, Any]

    def faults(self, fleet: str, kill_worker: Fault) -> dict[str, Fault]: ...


def cut_connections(server: Redis) -> None:
    for _ in range(5):
        server.client.client_kill_filter(_type="normal")
        time.sleep(0.3)


def kill_with_lost_writes(primary: Redis, replica: Redis, kill_worker: Fault) -> None:
    """The replica is frozen first and the link cut, so the failover loses writes, and the worker its memory."""
    replica.freeze()
    primary.client.client_kill_filter(_type="slave")
    time.sleep(0.5)
    primary.kill()
    kill_worker()
    replica.thaw()


class Watched:
    """A primary, a replica and a Sentinel."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.first = stack.enter_context(Redis(folder, "--repl-diskless-sync-delay", "0"))
        self.servers = [self.first, stack.enter_context(Redis(folder, *self.following(self.first)))]
        timing = ("sentinel down-after-milliseconds main 1500", "sentinel failover-timeout main 3000")
        self.sentinel = stack.enter_context(Sentinel(folder, self.first, *timing))
        self.settings: dict[str, Any] = {"sentinel": {"master": "main", "addresses": [self.sentinel.address]}}

    @staticmethod
    def following(primary: Redis) -> list[str]:
        return ["--repl-diskless-sync-delay", "0", "--replicaof", "127.0.0.1", str(primary.port)]

    def primary(self) -> Redis:
        """Once the Sentinel knows of a replica that has caught up, so that a failover is possible."""

        def settled() -> Redis | None:
            with contextlib.suppress(redis.RedisError):
                port = self.sentinel.client.sentinel_master("main")["port"]
                replicas = self.sentinel.client.sentinel_slaves("main")
                if any(row["flags"] == "slave" and row["master-link-status"] == "ok" for row in replicas):
                    server = next(server for server in self.servers if server.port == port)
                    return server if server.client.info("replication")["connected_slaves"] == 1 else None
            return None

        return wait_until(settled, "a primary with its replica")

    def other_than(self, server: Redis) -> Redis:
        return next(other for other in self.servers if other is not server)

    def wait_failover(self, old: Redis) -> None:
        wait_until(lambda: self.sentinel.client.sentinel_master("main")["port"] != old.port, "a failover")

    def faults(self, fleet: str, kill_worker: Fault) -> dict[str, Fault]:
        def kill() -> None:
            old = self.primary()
            kill_with_lost_writes(old, self.other_than(old), kill_worker)
            self.wait_failover(old)
            old.args = self.following(self.other_than(old))
            old.start()

        def freeze() -> None:
            old = self.primary()
            old.freeze()
            self.wait_failover(old)
            old.thaw()

        return {
            "kill Redis and a worker": kill,
            "freeze Redis": freeze,
            "cut Redis": lambda: cut_connections(self.primary()),
        }


class Sharded:
    """Six shards on a cluster of three primaries, each with a replica."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack, chance: random.Random) -> None:
        timing = ("--cluster-node-timeout", "2000", "--cluster-replica-validity-factor", "0")
        self.cluster = stack.enter_context(RedisCluster(folder, 3, *timing, replicas=True))
        self.first: Redis = self.cluster.nodes[0]
        self.settings: dict[str, Any] = {**self.cluster.settings, "shards": 6}
        self.random = chance

    def faults(self, fleet: str, kill_worker: Fault) -> dict[str, Fault]:
        cluster = self.cluster

        def fail_over() -> None:
            old = self.random.choice(cluster.primaries())
            replica = cluster.replica_of(old)
            kill_with_lost_writes(old, replica, kill_worker)
            wait_until(lambda: replica.is_primary, "a failover")
            old.start()
            cluster.wait_settled()

        def flush() -> None:
            self.random.choice(cluster.primaries()).client.flushall()
            kill_worker()

        def move_slot() -> None:
            holders = wait_until(lambda: [node for node in cluster.primaries() if cluster.slots_in_use(node, fleet)])
            source = self.random.choice(holders)
            target = self.random.choice([node for node in cluster.primaries() if node is not source])
            cluster.move_slot(self.random.choice(cluster.slots_in_use(source, fleet)), source, target)
            cluster.wait_settled()

        return {
            "kill a primary and a worker": fail_over,
            "flush a primary and kill a worker": flush,
            "move a slot": move_slot,
            "cut a primary": lambda: cut_connections(self.random.choice(cluster.primaries())),
        }
