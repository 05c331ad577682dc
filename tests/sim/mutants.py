"""Shows that the simulator's checks can fail: breaks the core in one way at a time, and looks for a seed.

Each way is a MUTANT(name) in the source. Run by `make mutants`, which passes the simulator. ONLY=word picks some.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SEEDS = os.environ.get("SEEDS", "20000")
# These show only where a bound of the core is reached.
TIGHT = {
    "forget_a_loss_when_ranges_merge",
    "date_a_checkpoint_by_a_lost_clock",
    "let_a_crowd_fill_the_buffer",
    "move_a_bookmark_past_its_jobs",
    "leave_bookmarks_out_of_the_checkpoint",
    "date_a_crowd_by_its_last_commit",
    "promote_a_bookmark_as_if_untouched",
    "leave_jobs_away_after_a_pause",
}


def mutants() -> list[str]:
    sources = sorted(path for folder in ("core", "model") for path in Path("worker", folder).rglob("*.[ch]"))
    return [name for path in sources for name in re.findall(r"\bMUTANT\((\w+)\)", path.read_text())]


def catch(simulator: str, mutant: str) -> str | None:
    """The line that names the first seed to fail. A crash does not count: a check must have seen the harm."""
    switches = {"MUTANT": mutant} | ({"TIGHT": "1"} if mutant in TIGHT else {})
    result = subprocess.run(
        [simulator, SEEDS], env=os.environ | switches, capture_output=True, text=True, errors="replace", check=False
    )
    return next((line for line in result.stdout.splitlines() if line.startswith("seed ")), None)


def main() -> int:
    chosen = [name for name in mutants() if os.environ.get("ONLY", "") in name]
    survivors = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, failure in zip(chosen, pool.map(lambda name: catch(sys.argv[1], name), chosen), strict=True):
            survivors += failure is None
            print(f"{name}\n    {failure or 'NOT CAUGHT'}", flush=True)
    print(f"{len(chosen) - survivors} caught, {survivors} not caught")
    return 1 if survivors or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
