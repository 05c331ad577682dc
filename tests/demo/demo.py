"""`make demo`: payments go through a bad gateway and a killed worker, and the gateway's ledger says what happened."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gateway import Call, Gateway, Reply, troubled

TENANTS = ["acme", "globex", "initech", "umbrella", "wonka"]
FLOODER = "megacorp"
PAYMENTS, FLOOD, DUPLICATES, CONFLICTS, MALFORMED = 2000, 5000, 100, 3, 12
CAP, FLOOD_CAP = 4, 8
PATIENCE = 180  # Seconds for any one step.

Payment = dict[str, Any]


class DemoError(Exception):
    pass


def make_payments() -> tuple[list[Payment], list[Payment]]:
    """The flood, and everyone else's payments with their duplicates and mistakes."""
    rng = random.Random(1)

    def payment(order: str, account: str) -> Payment:
        return {"order": order, "account": account, "cents": rng.randrange(100, 50_000)}

    flood = [payment(f"bulk-{number}", FLOODER) for number in range(FLOOD)]
    usual = [payment(f"order-{number}", rng.choice(TENANTS)) for number in range(PAYMENTS)]
    for mistake in usual[:MALFORMED]:
        mistake["cents"] = "twelve"
    usual += rng.sample(usual, DUPLICATES)
    rng.shuffle(usual)
    sound = [each for each in usual if isinstance(each["cents"], int)]
    return flood, usual + [{**each, "cents": each["cents"] + 1} for each in sound[:CONFLICTS]]


def script(call: Call) -> Reply:
    if not isinstance(json.loads(call.body)["cents"], int):
        return Reply(400, body=b"cents must be a number")
    return Reply(delay=0.02) if call.tenant == FLOODER else troubled(call)


class Demo:
    def __init__(self, program: str, folder: Path, gateway: Gateway) -> None:
        self.program, self.folder, self.gateway = program, folder, gateway
        self.log = folder / "worker.log"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        settings = {"PORT": port, "GATEWAY": gateway.url, "CAP": CAP, "FLOOD_CAP": FLOOD_CAP}
        self.env = os.environ | {f"DEMO_{name}": str(value) for name, value in settings.items()}
        self.env["no_proxy"] = "127.0.0.1"
        shutil.copy(Path(__file__).with_name("penstock.yaml"), folder)
        with self.log.open("wb") as log:
            self.servers = subprocess.Popen(
                [program, "run", "--embedded"], cwd=folder, env=self.env, stdout=log, stderr=log
            )

    def close(self) -> None:
        self.servers.terminate()
        self.servers.wait()

    def cli(self, *args: str, lines: Iterable[Payment] = ()) -> str:
        text = "".join(json.dumps(line) + "\n" for line in lines)
        done = subprocess.run(
            [self.program, *args], input=text, text=True, capture_output=True, cwd=self.folder, env=self.env
        )
        if done.returncode != 0:
            raise DemoError(f"penstock {' '.join(args)}: {done.stderr}")
        return done.stdout

    def entries(self, queue: str) -> set[str]:
        return {json.loads(line)["id"] for line in self.cli(queue, "list", "--json").splitlines()}

    def get(self, path: str) -> str:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                self.url + path, timeout=10
            ) as reply:
                return str(reply.read().decode())
        except OSError:
            return ""

    def worker_pid(self) -> int:
        return int(re.findall(r"the worker is process (\d+)", self.log.read_text())[-1])

    def answered(self) -> set[str]:
        return {call.id for call in self.gateway.ledger + self.gateway.declined}

    def idle(self) -> bool:
        gauges = re.findall(r"^penstock_(?:buffer_jobs|oldest_job_age_seconds)\b.* (\S+)$", self.get("/metrics"), re.M)
        return bool(gauges) and not any(map(float, gauges))

    def progress(self) -> tuple[int, int]:
        """How many payments, and how many of the flood, the gateway has charged or declined."""
        answered = self.answered()
        flood = sum(order.startswith("bulk-") for order in answered)
        return len(answered) - flood, flood

    def wait(self, condition: Callable[[], object]) -> bool:
        """Draws the progress meanwhile. False if patience ran out."""

        def bar(label: str, count: int, total: int) -> str:
            return f"{label} [{'#' * (16 * count // total):16}] {count:4}/{total}"

        end = time.monotonic() + PATIENCE
        while not (met := bool(condition())) and time.monotonic() < end:
            if self.servers.poll() is not None:
                raise DemoError("penstock stopped")
            if sys.stdout.isatty():
                payments, flood = self.progress()
                print(f"\r  {bar('payments', payments, PAYMENTS)}  {bar('flood', flood, FLOOD)}", end="", flush=True)
            time.sleep(0.1)
        if sys.stdout.isatty():
            print("\r\033[K", end="")
        return met

    def run(self) -> bool:
        start = time.monotonic()

        def say(text: str) -> None:
            print(f"{time.monotonic() - start:5.1f}s  {text}", flush=True)

        say("Starting a worker, with a throw-away broker and Redis.")
        if not self.wait(lambda: self.get("/readyz")):
            raise DemoError("the worker did not become ready")
        say(f"The console is at {self.url}/")

        flood, usual = make_payments()
        say(f"{FLOODER} floods the topic with {FLOOD:,} payments.")
        self.cli("send", "charge", "--lines", lines=flood)
        say(f"Behind them, {len(TENANTS)} other tenants send {PAYMENTS:,}: some twice, some malformed.")
        self.cli("send", "charge", "--lines", lines=usual)
        say("The gateway throttles, declines, and sometimes charges and then hangs. It does not deduplicate.")

        self.wait(lambda: self.progress()[0] >= PAYMENTS // 2)
        os.kill(self.worker_pid(), signal.SIGKILL)
        say(f"Halfway: SIGKILL for the worker, with {self.gateway.running['all']} calls in flight. It starts again.")
        self.wait(lambda: self.progress()[0] >= (PAYMENTS - MALFORMED) * 0.95)
        say(f"The others are 95% done, though {FLOOD - self.progress()[1]:,} of the flood ahead of them still wait.")
        finished = self.wait(lambda: sum(self.progress()) >= PAYMENTS - MALFORMED + FLOOD and self.idle())
        say("Finished." if finished else "Gave up waiting.")
        return self.report({each["order"] for each in flood + usual}) and finished

    def report(self, orders: set[str]) -> bool:
        gateway = self.gateway
        charges = Counter(gateway.charged().values())
        twice = sum(count for times, count in charges.items() if times > 1)
        dead, review = self.entries("dead"), self.entries("review")
        lost = len(orders - self.answered() - dead - review)
        peak = max(gateway.peak[f"tenant:{tenant}"] for tenant in TENANTS)
        flood_peak = gateway.peak[f"tenant:{FLOODER}"]
        rows = [
            ("payments", len(orders), f"and {DUPLICATES} duplicates"),
            ("charged once", charges[1], ""),
            ("charged twice", twice, ""),
            ("lost", lost, ""),
            ("declined", len({call.id for call in gateway.declined}), ""),
            ("reconciled", len({call.id for call in gateway.reconciles}), "looked up before any retry"),
            ("dead", len(dead), "malformed"),
            ("in review", len(review), "a known order with another amount"),
            ("peak concurrency", peak, f"cap {CAP} for each tenant"),
            ("  of the flood", flood_peak, f"cap {FLOOD_CAP}"),
        ]
        print("\nCounted from the gateway's ledger and the topics:\n")
        for label, count, note in rows:
            print(f"  {label:18}{count:6,}   {note}".rstrip())
        good = twice == 0 and lost == 0 and peak <= CAP and flood_peak <= FLOOD_CAP
        print("\nNone lost, and none charged twice." if good else "\nFAILED: a promise was broken.")
        return good


def main() -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    good = False
    with tempfile.TemporaryDirectory(prefix="penstock-demo-") as folder, Gateway() as gateway:
        gateway.script = script
        demo = Demo(os.path.abspath(sys.argv[1]), Path(folder), gateway)
        try:
            good = demo.run()
            if good and sys.stdin.isatty() and sys.stdout.isatty():
                input(f"\nExplore the dead letters and the review inbox at {demo.url}/\nPress Enter to stop. ")
        except DemoError as error:
            print(f"\n{error}\n{demo.log.read_text()[-3000:]}", file=sys.stderr)
        except (KeyboardInterrupt, EOFError):
            print()
        finally:
            demo.close()
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
