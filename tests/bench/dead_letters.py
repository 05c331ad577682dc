"""How long a summary of many dead letters takes, and how much memory."""

import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from support import Fleet, Record, Reply

VALUE_BYTES = 200
PARTITIONS = 6


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def fill(fleet: Fleet, count: int) -> None:
    """Lets one job die in an unused fleet, and copies its dead letter under other names until there are `count`."""
    fleet.config["topics"]["partitions"] = PARTITIONS
    fleet.gateway.script = lambda _: Reply(400)
    fleet.job()
    fleet.send("order-0", value=b"x" * VALUE_BYTES)
    worker = fleet.start()
    (real,) = fleet.entries("dead", 1)
    worker.stop()
    headers = dict(real.header_list())

    def copies() -> Iterator[Record]:
        for number in range(1, count):
            name = f"order-{number}"
            own = {"id": name, "penstock-id": name, "penstock-entry": f"{number:016x}"}
            own["penstock-error"] = f"HTTP {400 + number % 5}: no account for {name}"
            yield Record(real.value, name, {**headers, **own})

    fleet.produce(copies(), "dead")


def summarise(fleet: Fleet, count: int = 1_000_000) -> Cost:
    fill(fleet, count)
    # GNU time, because a child of this process would start with its peak memory.
    command = ["time", "-f", "%U %S %M", str(fleet.program), "dead", "summary", "--json", "-c", str(fleet.config_file)]
    began = time.monotonic()
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds = time.monotonic() - began
    assert sum(json.loads(line)["count"] for line in result.stdout.splitlines()) == count
    user, system, peak_kb = map(float, result.stderr.split()[-3:])
    return Cost(seconds, user + system, peak_kb * 1024 / 1e6)
