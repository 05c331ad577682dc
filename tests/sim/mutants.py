"""Shows that the simulator's checks can fail: breaks the core in one way at a time, and looks for a seed.

Each way is a MUTANT(name) in the source. Run by `make mutants`, which passes the simulator. ONLY=word picks some.
mutants.txt has the seed that last caught each. When that no longer does, this looks for another and writes it there.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

SEEDS = int(os.environ.get("SEEDS", "20000"))
SKIPPING_GAIN = 20  # So many more seeds are looked at when most are passed over.
RANGE = 1_000_000  # The second million seeds have batches, and the third a live limit.
TABLE = Path(__file__).with_name("mutants.txt")


@dataclass(frozen=True)
class Mutant:
    name: str
    seed: int = 1
    needs: tuple[str, ...] = ()

    @property
    def features(self) -> list[str]:
        return [word for word in self.needs if word != "tight"]


def mutants() -> list[Mutant]:
    rows = [line.split() for line in TABLE.read_text().splitlines() if not line.startswith("#")]
    known = {name: Mutant(name, int(seed), tuple(needs)) for name, seed, *needs in rows}
    sources = [path for folder in ("core", "model") for path in Path("worker", folder).rglob("*.[ch]")]
    names = {name for path in sources for name in re.findall(r"\bMUTANT\((\w+)\)", path.read_text())}
    return [known.get(name, Mutant(name)) for name in sorted(names)]


def first_failure(mutant: Mutant, count: int, first: int, broken: bool = True) -> str | None:
    """The line that names the first seed to fail. A crash does not count: a check must have seen the harm."""
    switches = {"WITH": " ".join(mutant.features)}
    switches |= {"TIGHT": "1"} if "tight" in mutant.needs else {}
    switches |= {"MUTANT": mutant.name} if broken else {}
    command = [sys.argv[1], str(count), str(first)]
    result = subprocess.run(
        command, env=os.environ | switches, capture_output=True, text=True, errors="replace", check=False
    )
    return next((line for line in result.stdout.splitlines() if line.startswith("seed ")), None)


def catch(mutant: Mutant) -> tuple[Mutant, bool]:
    count = SEEDS * (SKIPPING_GAIN if mutant.features else 1)
    first = (mutant.seed - 1) // RANGE * RANGE + 1
    failure = first_failure(mutant, 1, mutant.seed) or first_failure(mutant, count, first)
    seed = int(failure.split()[1]) if failure else mutant.seed
    if failure is None:
        verdict = "NOT CAUGHT"
    elif first_failure(mutant, 1, seed, broken=False):
        verdict = f"NOT CAUGHT: seed {seed} fails without it too"
    else:
        verdict = failure
    print(f"{mutant.name}\n    {verdict}", flush=True)
    return replace(mutant, seed=seed), verdict == failure


def main() -> int:
    table = {mutant.name: mutant for mutant in mutants()}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(catch, [table[name] for name in table if os.environ.get("ONLY", "") in name]))
    table |= {mutant.name: mutant for mutant, caught in results if caught}
    lines = [line for line in TABLE.read_text().splitlines() if line.startswith("#")]
    lines += [" ".join([mutant.name, str(mutant.seed), *mutant.needs]) for mutant in table.values()]
    TABLE.write_text("\n".join(lines) + "\n")
    survivors = [mutant.name for mutant, caught in results if not caught]
    print(f"{len(results) - len(survivors)} caught, {len(survivors)} not caught", *survivors)
    return 1 if survivors or not results else 0


if __name__ == "__main__":
    sys.exit(main())
