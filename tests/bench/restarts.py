"""How long a partition's jobs stop starting while three workers are replaced in turn."""

import itertools
import threading
import time
from collections.abc import Iterator

from rig import PARTITIONS, Figures, Rig

from support import Fleet, Record, wait_until

WORKERS = 3
EVERY_S = 0.02
REST_S = 2  # After each change, so that a pause which comes late is still its own.


def owners(fleet: Fleet) -> dict[int, str]:
    """Which member has each partition, once every worker has its share."""

    def settled() -> dict[int, str] | None:
        group = fleet.kafka.admin.describe_consumer_groups([fleet.name])[fleet.name].result()
        found = {
            part.partition: member.member_id
            for member in group.members
            for part in member.assignment.topic_partitions
            if part.topic == fleet.topic("charge")
        }
        stable = group.state.name == "STABLE" and len(group.members) == len(fleet.live())
        return found if stable and len(found) == PARTITIONS else None

    return wait_until(settled, "the group to settle")


def steady(done: threading.Event) -> Iterator[Record]:
    for number in itertools.count():
        if done.wait(EVERY_S):
            return
        for partition in range(PARTITIONS):
            yield Record(headers={"id": f"{partition}-{number}", "tenant": "acme"}, partition=partition)


def longest_gap(fleet: Fleet, partition: int, start: float, end: float) -> float:
    calls = sorted(call.time for call in fleet.gateway.ledger if call.id.startswith(f"{partition}-"))
    return max(later - earlier for earlier, later in itertools.pairwise(calls) if later > start and earlier < end)


def rolling(rig: Rig, protocol: str) -> Figures:
    done = threading.Event()
    with rig.fleet() as fleet:
        fleet.use_protocol(protocol, session_ms=10_000)
        fleet.job(partitions=PARTITIONS)
        for _ in range(WORKERS):
            fleet.start()
        producer = threading.Thread(target=fleet.produce, args=(steady(done), "charge", {"linger.ms": 0}))
        producer.start()
        changes = []
        try:
            before = owners(fleet)
            time.sleep(REST_S)
            for worker in fleet.live():
                for change in (worker.stop, fleet.start):
                    start = time.time()
                    change()
                    after = owners(fleet)
                    time.sleep(REST_S)
                    changes.append((start, time.time(), before, after))
                    before = after
        finally:
            done.set()
            producer.join()
        fleet.assert_charged_once(record.header("id") or "" for record in fleet.read("charge"))
        gaps = [
            (old[partition] != new[partition], longest_gap(fleet, partition, start, end))
            for start, end, old, new in changes
            for partition in range(PARTITIONS)
        ]
        return {
            "moved_s": max(gap for moved, gap in gaps if moved),
            "stayed_s": max(gap for moved, gap in gaps if not moved),
        }
