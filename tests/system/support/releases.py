"""The released builds, which today's must get along with."""

import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .fleet import Fleet
from .process import ROOT


@dataclass(frozen=True)
class Release:
    commit: str
    format: int

    @cached_property
    def root(self) -> Path:
        """Its source tree, built on first use."""
        command = [str(ROOT / "tools/setup"), "release", self.commit]
        return Path(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip())

    @property
    def build(self) -> Path:
        return self.root / "build"

    @property
    def program(self) -> Path:
        return self.build / "penstock"

    def read(self, path: str) -> str:
        return (self.root / path).read_text()

    def use_documented_acl(self, fleet: Fleet) -> None:
        """Has the fleet log in to its Redis with only the rights that this release's docs grant."""
        (acl,) = re.findall(r"^ACL SETUSER .*", self.read("docs/redis.md"), re.MULTILINE)
        fleet.redis.client.execute_command(*acl.replace("payments", fleet.name).split())
        fleet.config["redis"]["url"] = f"redis://worker:PASSWORD@127.0.0.1:{fleet.redis.port}"


def _listed() -> list[Release]:
    lines = (ROOT / "tests/compat/releases.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return [Release(commit, int(number)) for commit, number in rows]


RELEASES = _listed()
