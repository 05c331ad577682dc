"""One `penstock run`, seen from outside."""

import http.client
import re
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

from .process import PATIENCE, Process, free_port

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE)
        ]

    def values(self, name: str, /, **labels: str) -> list[float]:
        """Of the samples that have these labels. The name's `penstock_` may be left out."""
        names = (name, f"penstock_{name}")
        return [value for sample, have, value in self.samples if sample in names and labels.items() <= have.items()]

    def sum(self, name: str, /, **labels: str) -> float:
        return sum(self.values(name, **labels))

    def max(self, name: str, /, **labels: str) -> float:
        return max(self.values(name, **labels), default=0)


class Worker(Process):
    def __init__(self, log_file: Path) -> None:
        super().__init__(log_file)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.may_exit = False
        self.on_answer: Callable[[str, str, int, str], None] = lambda method, path, status, text: None

    def signal(self, number: int) -> None:
        if number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT) and self.alive:
            self.may_exit = True
        super().signal(number)

    def wait(self, timeout: float = PATIENCE) -> int:
        self.may_exit = True
        return super().wait(timeout)

    def stop(self) -> int:
        status = super().stop()
        assert status == 0, f"{self.log_file.stem} ended with {status} on SIGTERM"
        return status

    def request(
        self, method: str, path: str, body: bytes | str | None = None, headers: Mapping[str, str] = {}
    ) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
            self.on_answer(method, path, response.status, text)
            return response.status, text
        finally:
            connection.close()

    def get(self, path: str) -> tuple[int, str]:
        """The status and body, or 0 and the error if nothing answers."""
        try:
            return self.request("GET", path)
        except ConnectionError as error:
            return 0, str(error)

    def ready(self) -> bool:
        return self.get("/readyz")[0] == 200

    def wait_ready(self) -> None:
        self.wait_for(self.ready, "readiness")

    def wait_log(self, pattern: str) -> None:
        self.wait_for(lambda: re.search(pattern, self.log), f"a log line like {pattern!r}")

    def metrics(self) -> Metrics:
        status, text = self.get("/metrics")
        assert status == 200, text
        return Metrics(text)
