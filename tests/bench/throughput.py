"""Speed, CPU and memory while a backlog is drained: by penstock, by its peers, and with other shapes of backlog."""

from typing import Any

from rig import PARTITIONS, SLOTS, Figures, Load, Rig, Run, assert_recorded, cpu_seconds, peer_command

from support import Redis, RedisCluster
from support.process import Process

POOL_SLOTS = 256
PRIMARIES = 4
CAPS = {"default": {"concurrency": 64}}


class RedisMeter:
    """What a server uses from now on."""

    def __init__(self, server: Redis) -> None:
        self.server = server
        self._bytes_before, self._cpu_before = self._bytes(), cpu_seconds(server)

    def _bytes(self) -> int:
        return int(self.server.client.info("memory")["used_memory"])

    def bytes_added(self) -> int:
        return self._bytes() - self._bytes_before

    def cpu_us(self) -> float:
        return (cpu_seconds(self.server) - self._cpu_before) * 1e6


def drain_guarded(run: Run, meter: RedisMeter, process: Process) -> Figures:
    jobs = run.rig.jobs
    figures = run.drain(process, jobs)
    assert_recorded(jobs, meter.server)
    return figures | {"redis_bytes": meter.bytes_added() / jobs, "redis_cpu_us": meter.cpu_us() / jobs}


def penstock(rig: Rig, pool: bool = False, **settings: Any) -> Figures:
    topic = rig.plain()
    with rig.run(rig.jobs) as run:
        meter = RedisMeter(run.fleet.redis)
        worker = run.start_penstock(topic, pool=pool, slots=POOL_SLOTS if pool else SLOTS, **settings)
        return drain_guarded(run, meter, worker)


def keep_off(rig: Rig, **settings: Any) -> Figures:
    topic = rig.plain()
    with rig.run(rig.jobs) as run:
        meter, client = RedisMeter(run.fleet.redis), run.fleet.redis.client
        figures = run.drain(run.start_penstock(topic, job={"keep": "off"}, slots=SLOTS, **settings), rig.jobs)
        figures["redis_cpu_us"] = meter.cpu_us() / rig.jobs
        of_the_fleet = {f"{{{run.fleet.name}}}:{name}".encode() for name in ("epoch", "live", "status")}
        left = sum(client.memory_usage(key) or 0 for key in client.scan_iter() if key not in of_the_fleet)
        return figures | {"redis_bytes": left / rig.jobs}


def sharded(rig: Rig, shards: int) -> Figures:
    """How evenly one fleet loads the nodes of a Redis Cluster, and what that costs."""
    topic = rig.plain()
    with rig.run(rig.jobs) as run, RedisCluster(run.fleet.folder, PRIMARIES) as cluster:
        meters = [RedisMeter(node) for node in cluster.nodes]
        worker = run.start_penstock(topic, redis={**cluster.settings, "shards": shards}, slots=SLOTS, tenants=CAPS)
        figures = run.drain(worker, rig.jobs)
        assert_recorded(rig.jobs, *cluster.nodes)
        keys, cpu_us = [node.client.dbsize() for node in cluster.nodes], [meter.cpu_us() for meter in meters]
        return figures | {
            "redis_cpu_us": sum(cpu_us) / rig.jobs,
            "records_percent": 100 * max(keys) / sum(keys),
            "cpu_percent": 100 * max(cpu_us) / sum(cpu_us),
        }


def peer(rig: Rig, name: str, guarded: bool) -> Figures:
    command, topic = peer_command(name), rig.plain()
    with rig.run(rig.jobs) as run:
        if not guarded:
            return run.drain(run.start(command, topic=topic), rig.jobs)
        meter = RedisMeter(run.fleet.redis)
        return drain_guarded(run, meter, run.start(command, topic=topic, redis=f"127.0.0.1:{meter.server.port}"))


def ordered(rig: Rig, pool: bool) -> Figures:
    load = Load(rig.jobs // 4)
    topic = rig.data("ordered", 1, load)
    with rig.run(load.count) as run:
        worker = run.start_penstock(topic, pool=pool, delay_ms=10, job={"order": "key"}, slots=1000)
        figures = run.drain(worker, load.count)
        times = run.tally.times(load.numbers)
        gaps = [later - earlier for earlier, later in zip(times, times[load.keys :], strict=False)]
        assert gaps, "no key had two jobs; raise JOBS"
        assert min(gaps) > 0.009, "two jobs of one key overlapped, or ran out of order"
        return figures


def scale(rig: Rig, name: str, backlog: float = 0.5, partitions: int = PARTITIONS, **shape: Any) -> Figures:
    """Runs half as many jobs as the throughput cases do, whatever the backlog."""
    load = Load(int(rig.jobs * backlog), **shape)
    topic = rig.data(name, partitions, load)
    with rig.run(load.count) as run:
        return run.drain(run.start_penstock(topic, slots=SLOTS), rig.jobs // 2)
