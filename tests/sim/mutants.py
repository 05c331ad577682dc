"""Shows that the simulator's checks can fail: breaks a copy of the core in one way at a time, and looks for a seed.

Run by `make mutants`, which passes the build folder and the simulator's sources. ONLY=word picks some by name.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

SEEDS = 20000


class Mutant(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str


MUTANTS = [
]


def build(mutant: Mutant, folder: Path, objects: dict[str, str]) -> Path:
    source = f"worker/core/{mutant.file}"
    text = Path(source).read_text()
    if text.count(mutant.right) != 1:
        sys.exit(f"{mutant.name}: {source} must hold this exactly once, so update the mutant: {mutant.right}")
    broken, program = folder / mutant.file, folder / "sim"
    broken.write_text(text.replace(mutant.right, mutant.wrong))
    others = [path for name, path in objects.items() if name != source]
    compiler, libraries = (shlex.split(os.environ[name]) for name in ("MUTANT_COMPILE", "MUTANT_LIBS"))
    subprocess.run([*compiler, "-w", "-o", str(program), str(broken), *others, *libraries], check=True)
    return program


def catch(program: Path) -> str | None:
    """The line that names the first seed to fail. A crash does not count: a check must have seen the harm."""
    output = subprocess.run([program, str(SEEDS)], capture_output=True, text=True, errors="replace", check=False).stdout
    return next((line for line in output.splitlines() if line.startswith("seed ")), None)


def main() -> int:
    objects = {source: f"{sys.argv[1]}/obj/{source.removesuffix('.c')}.o" for source in sys.argv[2:]}
    chosen = [mutant for mutant in MUTANTS if os.environ.get("ONLY", "") in mutant.name]
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        for mutant in chosen:
            failure = catch(build(mutant, Path(folder), objects))
            survivors += failure is None
            print(f"{mutant.name}\n    {failure or 'NOT CAUGHT'}", flush=True)
    print(f"{len(chosen) - survivors} caught, {survivors} not caught")
    return 1 if survivors or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
