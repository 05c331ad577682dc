"""Job types that publish their endings, so that a test can read what each attempt came to."""

import hashlib
import json
from typing import Any

from .fleet import Fleet
from .process import wait_until

# One attempt, whose outcome shows in the ending and its reason.
ONCE: dict[str, Any] = {"on_unknown": "review", "retry": {"max_attempts": 1}}
OUTCOMES = {"attempts": "retry", "asked": "review"}


def reporting_job(fleet: Fleet, name: str, handler: object, **settings: Any) -> None:
    if not any("results" in job for job in fleet.config["jobs"].values()):
        fleet.kafka.create_topic(fleet.topic("results"))
    if not (isinstance(handler, dict) and "llm" in handler) and "dependency" not in settings:
        fleet.config.setdefault("dependencies", {})["unbroken"] = {"breaker": "off"}
        settings["dependency"] = "unbroken"
    fleet.job(name, handler=handler, results=fleet.topic("results"), **settings)


def results(fleet: Fleet, count: int) -> dict[str, dict[str, Any]]:
    """Waits for `count` results or more, and gives them by id. Each gains the last attempt's `outcome`."""

    def enough() -> dict[str, dict[str, Any]] | None:
        found = {result["id"]: result for result in (json.loads(r.value or "") for r in fleet.read("results"))}
        return found if len(found) >= count else None

    found = wait_until(enough, f"{count} results")
    for result in found.values():
        reason = result.get("reason") or result["ending"]
        result["outcome"] = OUTCOMES.get(reason, reason)
    return found


def outcomes(found: dict[str, dict[str, Any]]) -> dict[str, str]:
    return {name: result["outcome"] for name, result in found.items()}


def idempotency_key(*parts: str) -> str:
    """Of a fleet's name, a job type, a tenant and an id."""
    return hashlib.sha256(b"".join(len(part.encode()).to_bytes(4) + part.encode() for part in parts)).hexdigest()[:32]
