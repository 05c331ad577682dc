"""The other side of programs/tally.h: which jobs ran, and when."""

import mmap
import re
import time
from pathlib import Path

HEADER_BYTES = 64


class Tally:
    def __init__(self, path: Path, jobs: int) -> None:
        self.path, self.jobs = path, jobs
        self.made_us = time.time_ns() // 1000
        with path.open("w+b") as file:
            file.truncate(HEADER_BYTES + 4 * jobs)
            view = memoryview(mmap.mmap(file.fileno(), 0))
        self._count, self.stamps = view[:8].cast("Q"), view[HEADER_BYTES:].cast("I")

    @property
    def count(self) -> int:
        return self._count[0]

    def has_all(self, jobs: range) -> bool:
        return all(self.stamps[job] for job in jobs)

    def time(self, job: int) -> float:
        """In seconds since 1970."""
        assert self.stamps[job], f"job {job} did not run"
        return (self.made_us + (self.stamps[job] - self.made_us) % 2**32) / 1e6

    def times(self, jobs: range) -> list[float]:
        """Of those that ran."""
        return [self.time(job) for job in jobs if self.stamps[job]]

    def resident_bytes(self, pid: int) -> int:
        """How much of that process's memory is this file."""
        mapping = rf" {re.escape(str(self.path.resolve()))}\n(?:.*\n)*?Rss: +(\d+) kB"
        return 1024 * sum(map(int, re.findall(mapping, Path(f"/proc/{pid}/smaps").read_text())))

    def verify(self, wanted: int, killed_early: bool = False) -> None:
        """Each call adds one to the count, so a job that ran twice leaves the count above the number of stamps."""
        ran = self.jobs - self.stamps.tolist().count(0)
        assert self.count <= ran, f"{self.count - ran} calls were for a job that had run already"
        assert ran >= wanted if killed_early else ran == wanted, f"{ran} jobs ran, not {wanted}"
