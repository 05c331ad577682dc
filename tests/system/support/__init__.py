"""What the system tests share. tests/README.md is the guide."""

from gateway import FOREVER, Call, Gateway, Reply, outcome

from .fleet import Fleet, ids
from .kafka import Kafka, Record
from .process import BUILD, ROOT, free_port, holds_for, wait_until
from .proxy import Proxy
from .redis_cluster import RedisCluster
from .releases import RELEASES, Release
from .servers import Broker, Cluster, Redis, Sentinel, SteadyBroker
from .worker import Metrics, Worker

__all__ = [
    "BUILD", "FOREVER", "RELEASES", "ROOT", "Broker", "Call", "Cluster", "Fleet", "Gateway", "Kafka", "Metrics",
    "Proxy", "Record", "Redis", "RedisCluster", "Release", "Reply", "Sentinel", "SteadyBroker", "Worker",
    "free_port", "holds_for", "ids", "outcome", "wait_until",
]  # fmt: skip
