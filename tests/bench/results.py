"""The figures that have been measured: keeping them, showing them, and judging them by their targets."""

import json
import statistics
from pathlib import Path
from typing import Any

from targets import Target

from support import BUILD

RESULTS = BUILD / "tests/bench/results.json"
NOT_MEASURED = "not measured"


def save(machine: str, case: str, jobs: int, runs: list[dict[str, float]]) -> None:
    """Replaces the figures of one case. One that failed has no runs, which removes its old figures."""
    saved: dict[str, Any] = json.loads(RESULTS.read_text()) if RESULTS.exists() else {"cases": {}}
    saved["machine"] = machine
    saved["cases"][case] = {"jobs": jobs, "runs": [{key: round(run[key], 3) for key in run} for run in runs]}
    RESULTS.write_text(json.dumps(saved, indent=1) + "\n")


def number(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


class Results:
    def __init__(self, path: Path = RESULTS) -> None:
        saved = json.loads(path.read_text())
        self.machine: str = saved["machine"]
        self.cases = {name: case for name, case in saved["cases"].items() if case["runs"]}

    def values(self, case: str, figure: str) -> list[float]:
        return [run[figure] for run in self.cases[case]["runs"]] if case in self.cases else []

    def median(self, case: str, figure: str) -> float:
        return statistics.median(self.values(case, figure))

    def spread(self, case: str, figure: str) -> str:
        values = self.values(case, figure)
        if not values:
            return "-"
        middle = number(statistics.median(values))
        return f"{middle} ({number(min(values))} to {number(max(values))})" if len(values) > 1 else middle

    def judge(self, target: Target) -> list[str]:
        """A row: what, the figure, the bound, and whether it is met. Runs of unlike sizes are not compared."""
        sizes = {self.cases.get(case, {}).get("jobs") for case in (target.case, target.against or target.case)}
        if None in sizes or len(sizes) > 1:
            return [target.text, NOT_MEASURED, bound_of(target), ""]
        value, shown = self.median(target.case, target.figure), self.spread(target.case, target.figure)
        if target.against:
            other = self.median(target.against, target.figure)
            pair = f"{number(value)} against {number(other)}"
            value = value - other if target.minus else value / other
            shown = f"{number(value)}{' more' if target.minus else 'x'} ({pair})"
        if not bound_of(target):
            return [target.text, shown, "", ""]
        met = (target.least is None or value >= target.least) and (target.most is None or value <= target.most)
        return [target.text, shown, bound_of(target), "yes" if met else "**no**"]


def bound_of(target: Target) -> str:
    bounds = {"at least": target.least, "at most": target.most}
    more = " more" if target.minus else ""
    return " and ".join(f"{words} {number(bound)}{more}" for words, bound in bounds.items() if bound is not None)
