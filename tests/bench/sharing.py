"""How a fleet divides its speed, as the fake gateway sees it."""

import time
from collections import Counter

from rig import PARTITIONS, Figures, Rig

from support import FOREVER, Fleet, Record, Reply, ids, wait_until

SECONDS = 8
HEALTHY_DELAY = 0.05
HEALTHY_CAP = 10


def calls_per_second(fleet: Fleet) -> dict[str, float]:
    """For each tenant, once the first burst has passed."""
    time.sleep(2)
    began = time.time()
    time.sleep(SECONDS)
    counts = Counter(call.tenant for call in fleet.gateway.calls[:] if began <= call.time < began + SECONDS)
    return {tenant: count / SECONDS for tenant, count in counts.items()}


def weights(rig: Rig) -> Figures:
    """Three workers share 100 calls a second between tenants of weights 3 and 1, which are in every partition."""
    with rig.fleet() as fleet:
        fleet.config["tenants"] = {"big": {"weight": 3}, "small": {"weight": 1}}
        fleet.config["dependencies"] = {"bank": {"rate": "100/s"}}
        fleet.job(partitions=PARTITIONS, dependency="bank")
        fleet.start_many(3)
        fleet.produce(
            Record(headers={"id": name, "tenant": tenant}, partition=number % PARTITIONS)
            for number, name in enumerate(ids(3000))
            for tenant in ("small", "big")
        )
        rates = calls_per_second(fleet)
        return {
            "rate_error_percent": abs(rates["big"] + rates["small"] - 100),
            "share_error_percent": 100 * abs(rates["big"] / rates["small"] / 3 - 1),
        }


def beside_trouble(rig: Rig, hanging: bool) -> Figures:
    """A healthy tenant with a cap, beside a dependency that hangs or 400 tenants whose endpoints are dead."""
    with rig.fleet() as fleet:
        trouble = Reply(hang=FOREVER) if hanging else Reply(429)
        fleet.gateway.script = lambda call: Reply(delay=HEALTHY_DELAY) if call.tenant == "healthy" else trouble
        sick = {"concurrency": 20} if hanging else {"breaker": {"failures": 2, "per": "tenant", "open_for": "1m"}}
        fleet.config["tenants"] = {"healthy": {"concurrency": HEALTHY_CAP}}
        fleet.config |= {"slots": 30, "dependencies": {"sick": sick}}
        fleet.job("sick", dependency="sick", timeouts={"attempt": "5m"})
        if hanging:
            fleet.job("well")
        fleet.produce(
            (Record(headers={"id": name, "tenant": f"t{n % 400}"}) for n, name in enumerate(ids(20_000))), "sick"
        )
        fleet.send(ids(5000), "well" if hanging else "sick", tenant="healthy")
        fleet.start()
        wait_until(lambda: fleet.gateway.peak["tenant:healthy"] > 0)
        running = calls_per_second(fleet)["healthy"] * HEALTHY_DELAY
        assert any(call.tenant != "healthy" for call in fleet.gateway.calls[:]), "there was no trouble"
        return {"percent_of_cap": 100 * running / HEALTHY_CAP}
