"""One fleet on a Redis Cluster: how evenly it loads the nodes, and what that costs."""

from typing import Any

from rig import Figures, Rig

from support import Redis, RedisCluster

PRIMARIES = 4


def cpu_seconds(server: Redis) -> float:
    used = server.client.info("cpu")
    return float(used["used_cpu_sys"] + used["used_cpu_user"])


def spread(rig: Rig, topic: str, shards: int, **settings: Any) -> Figures:
    with rig.run(rig.jobs) as run, RedisCluster(run.fleet.folder, PRIMARIES) as cluster:
        worker = run.start_penstock(topic, redis={**cluster.settings, "shards": shards}, **settings)
        figures = run.drain(worker, rig.jobs)
        keys = [node.client.dbsize() for node in cluster.nodes]
        cpu = [cpu_seconds(node) for node in cluster.nodes]
        assert sum(keys) >= rig.jobs, f"only {sum(keys)} of {rig.jobs} jobs left a record in Redis"
        return figures | {
            "redis_cpu_us": sum(cpu) / rig.jobs * 1e6,
            "records_percent": 100 * max(keys) / sum(keys),
            "cpu_percent": 100 * max(cpu) / sum(cpu),
        }
