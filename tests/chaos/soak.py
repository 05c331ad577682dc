"""Keeps one worker under mixed load, and fails if its memory or descriptors are still growing in the second half."""

import argparse
import contextlib
import gc
import os
import signal
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support import FOREVER, Broker, Call, Fleet, Gateway, Kafka, Record, Redis, Reply, Worker, ids

ROUND_S = 2
CYCLE = 60  # Rounds. Each quarter of a run sees the same mixture.
# From the second quarter to the last. A peak is one moment of one burst, so the median shows a slow rise sooner.
PEAK_SLACK_MB = 3
MEDIAN_SLACK_MB = 0.5
DESCRIPTOR_SLACK = 8


def mixed(call: Call) -> Reply:
    call.headers.clear()
    chance = call.chance()
    troubles = [Reply(429), Reply(503, headers={"Retry-After": "40"}), Reply(400), Reply(500, charge=True)]
    troubles += [Reply(charge=True, drop=True), Reply(hang=FOREVER)]
    return troubles[int(chance / 0.003)] if chance < 0.003 * len(troubles) else Reply(delay=0.01)


def configure(fleet: Fleet) -> None:
    fleet.config |= {"buffer": {"jobs": 2000}, "tenants": {"default": {"concurrency": 4}, "flood": {"rate": "50/s"}}}
    fleet.config["kafka"]["session.timeout.ms"] = 10_000
    fleet.config["schedules"] = {"tick": {"cron": "* * * * *", "zone": "UTC", "job": "script"}}
    fleet.kafka.create_topic(fleet.topic("runs"), 2)
    fleet.config["workflows"] = {"pair": {"topic": fleet.topic("runs"), "id": "header:id", "steps": ["one", "two"]}}
    timeouts = {"attempt": "2s", "settle": "5s"}
    fleet.job("charge", partitions=3, timeouts=timeouts, keep="10m")
    fleet.job("ordered", partitions=3, order="key", reconcile=False, on_unknown="review", timeouts=timeouts)
    fleet.job("script", handler={"exec": {"command": ["true"]}}, on_unknown="retry")
    for step in ("one", "two"):
        fleet.job(step, topic=None, id=None, tenant=None, timeouts=timeouts)


def load(fleet: Fleet, worker: Worker, turn: int) -> None:
    """Tenants never come back, so a table that kept them all would show."""
    fresh = [Record(b"x" * 500, headers={"id": name, "tenant": f"t-{name}"}) for name in ids(60, f"c{turn}")]
    later = (datetime.now(UTC) + timedelta(seconds=45)).isoformat()
    delayed = Record(headers={"id": f"d{turn}", "tenant": "acme", "penstock-not-before": later})
    fleet.produce([*fresh, *fresh[:3], delayed, Record()])
    fleet.send(ids(10, f"o{turn}"), "ordered", key=f"key-{turn % 7}")
    fleet.send(f"s{turn}", "script")
    fleet.send(ids(2, f"r{turn}"), "runs")
    for path in ("/metrics", "/api/status"):
        worker.get(path)

    match turn % CYCLE:
        case 0:
            fleet.send(ids(4000, f"f{turn}"), tenant="flood")
        case 10:
            fleet.start(wait=False)
        case 20:
            fleet.workers[-1].stop()
        case 30:
            worker.signal(signal.SIGHUP)
        case 40:
            fleet.redis.client.client_kill_filter(_type="normal")
        case 50:
            redrive = '{"action": "redrive", "all": true, "reason": "failed"}'
            worker.request("POST", "/api/dead", redrive, {"Content-Type": "application/json"})


def measure(worker: Worker) -> tuple[float, int]:
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024, len(os.listdir(f"/proc/{worker.pid}/fd"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    minutes = parser.parse_args().minutes
    gc.disable()
    with tempfile.TemporaryDirectory(prefix="penstock-soak-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        address = os.environ.get("PENSTOCK_TEST_KAFKA") or stack.enter_context(Broker(folder)).address
        fleet = Fleet(folder, Kafka(address), stack.enter_context(Redis(folder)), stack.enter_context(Gateway()))
        stack.callback(fleet.close)
        fleet.gateway.script = mixed
        configure(fleet)
        worker, samples, start = fleet.start(), list[tuple[float, int]](), time.monotonic()
        while (elapsed := time.monotonic() - start) < minutes * 60:
            load(fleet, worker, len(samples))
            fleet.check_alive()
            samples.append(measure(worker))
            if len(samples) % CYCLE == 0:
                print(f"{elapsed / 60:3.0f} min: {samples[-1][0]:.1f} MB, {samples[-1][1]} descriptors", flush=True)
            time.sleep(max(0, len(samples) * ROUND_S - (time.monotonic() - start)))
        totals = fleet.gateway.totals()

    size = len(samples) // 4
    quarters = [samples[index * size : (index + 1) * size] for index in range(4)]
    peaks = [max(sample[0] for sample in quarter) for quarter in quarters]
    medians = [statistics.median(sample[0] for sample in quarter) for quarter in quarters]
    descriptors = [max(sample[1] for sample in quarter) for quarter in quarters]
    print(f"{totals['calls']:,} calls, {totals['charged_twice']} charged twice")
    print("Peak of each quarter:", ", ".join(f"{mb:.1f} MB" for mb in peaks), "and", descriptors, "descriptors")
    print("Median of each quarter:", ", ".join(f"{mb:.1f} MB" for mb in medians))
    flat = (
        peaks[3] <= peaks[1] + PEAK_SLACK_MB
        and medians[3] <= medians[1] + MEDIAN_SLACK_MB
        and descriptors[3] <= descriptors[1] + DESCRIPTOR_SLACK
    )
    return 0 if flat and totals["charged_twice"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
