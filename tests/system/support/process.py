"""Child processes, ports and waiting."""

import inspect
import os
import random
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("PENSTOCK_BUILD", "build")
PATIENCE = float(os.environ.get("PENSTOCK_TEST_PATIENCE", 90))  # Seconds. Only a failing test waits this long.

# Run at each turn of a wait, so that it ends as soon as, say, a worker has died.
watchers: list[Callable[[], None]] = []
_reservations: deque[socket.socket] = deque()


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = PATIENCE) -> T:
    """Returns the condition's first true value."""
    start = time.monotonic()
    while not (value := condition()):
        for watcher in watchers:
            watcher()
        waited = time.monotonic() - start
        assert waited < timeout, f"waited {timeout:g} s for: {what or inspect.getsource(condition).strip()}"
        time.sleep(min(0.02 + waited / 20, 0.25))
    return value


def holds_for(seconds: float, condition: Callable[[], object]) -> None:
    """Checks that something does not happen. A slow machine can only make this pass."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        assert condition(), f"did not hold: {inspect.getsource(condition).strip()}"
        time.sleep(0.05)


def free_port() -> int:
    """A loopback port below the kernel's range for clients. Its UDP twin is held, which keeps other tests off it."""
    while True:
        address = ("127.0.0.1", random.SystemRandom().randrange(12000, 32000))
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        if len(_reservations) > 200:
            _reservations.popleft().close()
        return address[1]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_running(pid: int | str) -> bool:
    """For any process. One that has ended and has not been waited for is not running."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def output(*command: str | Path, **options: Any) -> str:
    """What a command that must succeed prints. `options` are subprocess.run's."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": PATIENCE, **options}
    result = subprocess.run(command, **options)
    said = result.stdout + (result.stderr or "")
    assert result.returncode == 0, f"{command} ended with {result.returncode}:\n{said[-4000:]}"
    return str(result.stdout)


class Process:
    """A child whose output goes to a file. It can be launched again after it has ended."""

    def __init__(self, log_file: Path) -> None:
        self.log_file = log_file
        self.child: subprocess.Popen[bytes] | None = None

    def launch(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        assert not self.alive
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self.child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.log_file.parent, env=env
            )

    @property
    def alive(self) -> bool:
        return self.child is not None and self.child.poll() is None

    @property
    def pid(self) -> int:
        assert self.child is not None
        return self.child.pid

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def memory(self) -> int:
        """Resident now, in bytes."""
        return self._status_bytes("VmRSS")

    def peak_memory(self) -> int:
        """Resident, in bytes."""
        return self._status_bytes("VmHWM")

    def _status_bytes(self, field: str) -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024

    def signal(self, number: int) -> None:
        if self.child is not None:
            self.child.send_signal(number)

    def wait(self, timeout: float = PATIENCE) -> int:
        """The exit status, or minus the signal."""
        assert self.child is not None
        return self.child.wait(timeout)

    def kill(self) -> None:
        if self.alive:
            self.signal(signal.SIGKILL)
            self.wait()

    def stop(self) -> int:
        self.signal(signal.SIGTERM)
        self.thaw()
        return self.wait()

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """As wait_until, but fails at once if this process ends first."""

        def met() -> bool:
            alive = self.alive
            if condition():
                return True
            assert alive, f"{self.log_file.stem} ended while waiting for {what}:\n{self.log[-3000:]}"
            return False

        wait_until(met, f"{what} ({self.log_file})")
