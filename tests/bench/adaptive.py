"""Three workers and a cap of 200, against a server whose capacity goes from 40 calls at once to 10 and back."""

import time

from rig import PARTITIONS, Figures, Load, Rig

from support import Call, Reply, wait_until

CAPACITIES = (40, 10, 40)
PHASE_SECONDS = 20
SECONDS = PHASE_SECONDS * len(CAPACITIES)
LATENCY = 0.1


def busy_seconds(served: list[Call], began: float, phase: int) -> float:
    """The time that calls spent in the server. Those that a fall in capacity finds there do not count for more."""
    start, end = began + phase * PHASE_SECONDS, began + (phase + 1) * PHASE_SECONDS
    changes = [(call.time, 1) for call in served] + [(call.ended or end, -1) for call in served]
    busy, running, last = 0.0, 0, start
    for moment, change in sorted(changes):
        now = min(max(moment, start), end)
        busy += min(running, CAPACITIES[phase]) * (now - last)
        running, last = running + change, now
    return busy


def dip(rig: Rig, adaptive: bool, breaker: bool = True) -> Figures:
    """Measured from the first call on, so the climb from a cold start counts."""
    # Refusals use up first attempts, and with no breaker they come as fast as the server can give them.
    load = Load(30_000 if adaptive else 300_000 if breaker else 1_000_000, size=20)
    with rig.fleet() as fleet:
        gateway = fleet.gateway
        served: list[Call] = []

        def serve(call: Call) -> Reply:
            phase = min(int((call.time - gateway.calls[0].time) / PHASE_SECONDS), len(CAPACITIES) - 1)
            if gateway.running["all"] > CAPACITIES[phase]:
                return Reply(429)
            served.append(call)
            return Reply(delay=LATENCY)

        gateway.script = serve
        bank = {"concurrency": 200, "adaptive": adaptive, **({} if breaker else {"breaker": "off"})}
        fleet.config |= {"slots": 100, "dependencies": {"bank": bank}}
        fleet.job(partitions=PARTITIONS, dependency="bank", tenant=None, retry={"base": "1s", "cap": "10s"})
        fleet.start_many(3)
        rig.write(fleet.topic("charge"), load)
        began = wait_until(lambda: gateway.calls)[0].time
        time.sleep(max(0, began + SECONDS + 2 * LATENCY - time.time()))

        calls = [call for call in gateway.calls[:] if call.time < began + SECONDS]
        served_in_time = [call for call in served[:] if call.time < began + SECONDS]
        assert sum(call.number == 1 for call in calls) < load.count, "the backlog ran out"
        busy = sum(busy_seconds(served_in_time, began, phase) for phase in range(len(CAPACITIES)))
        return {
            "used_percent": 100 * busy / (PHASE_SECONDS * sum(CAPACITIES)),
            "refused_percent": 100 * (1 - len(served_in_time) / len(calls)),
            "served_per_s": len(served_in_time) / SECONDS,
        }
