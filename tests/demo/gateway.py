"""A fake payment gateway. It does not deduplicate: every request that it accepts is one more charge.

    POST /ANYTHING        a charge; `script` decides what happens to it
    GET  /charges/KEY     the reconciler: what became of this idempotency key
    GET  /ledger          totals, as JSON

Run it with `python3 gateway.py [--host HOST] [--port PORT]`, or use `with Gateway() as gateway` in a program.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import math
import signal
import socket
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self, cast
from urllib.parse import unquote

FOREVER = math.inf
HEAD_MAX = 1 << 20


@dataclass(frozen=True)
class Reply:
    """What to do with a call, in this order: wait for `gate` and `delay`, charge, wait for `hang`, answer."""

    status: int = 200
    gate: threading.Event | None = None
    delay: float = 0  # The charge lands after this even if the caller has gone.
    charge: bool | None = None  # By default, when the status is 2xx.
    hang: float = 0
    drop: bool = False  # Close the connection in place of answering.
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Call:
    method: str
    path: str
    headers: dict[str, str]  # Names in lower case.
    body: bytes
    peer: int  # The caller's port.
    time: float = field(default_factory=time.time)
    ended: float | None = None  # When it was answered, or the caller went away.
    number: int = 1  # Among this gateway's calls of the same kind for the same key.

    def __post_init__(self) -> None:
        self.key = self.headers.get("idempotency-key", "")
        self.job, self.tenant, self.id, self.record_key = (
            unquote(self.headers.get(f"penstock-{name}", ""), errors="surrogateescape")
            for name in ("job", "tenant", "id", "record-key")
        )
        self.attempt = int(self.headers.get("penstock-attempt", 0))

    def chance(self) -> float:
        """A number in [0, 1) that depends only on the id and `number`, so that a run can be repeated."""
        return zlib.crc32(f"{self.id!r}/{self.number}".encode()) / 2**32


def outcome(word: str) -> Reply:
    """A reconciler's answer."""
    return Reply(body=json.dumps({"outcome": word}).encode(), headers={"Content-Type": "application/json"})


def troubled(call: Call) -> Reply:
    """A script for a gateway on a bad day: it throttles, declines, and sometimes charges and then fails."""
    chance = call.chance()
    if chance < 0.04:
        return Reply(429)
    if chance < 0.06:
        return Reply(402, delay=0.02)
    if chance < 0.07:
        return Reply(charge=True, hang=FOREVER)
    if chance < 0.08:
        return Reply(500, charge=True)
    return Reply(delay=0.02)


class Gateway:
    """Serves on a thread of its own. Scripts run on that thread; the lists only grow, and any thread may read them."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        self.script: Callable[[Call], Reply] = lambda _: Reply()
        self.reconcile_script: Callable[[Call], Reply] = self.look_up
        self.calls: list[Call] = []  # Requests to charge, in order of arrival.
        self.reconciles: list[Call] = []
        self.ledger: list[Call] = []  # The calls that took effect, in that order.
        self.declined: list[Call] = []  # Those answered with 402.
        # Calls that are open now, and the most there ever were, under "all", "tenant:NAME" and "job:NAME".
        self.running: Counter[str] = Counter()
        self.peak: Counter[str] = Counter()
        self.errors: list[str] = []  # From scripts that raised.
        self._outcomes: dict[str, str] = {}
        self._numbers: Counter[tuple[bool, str]] = Counter()
        self._socket = socket.create_server((host, port), backlog=1024)
        self.url = f"http://{host}:{self._socket.getsockname()[1]}"
        self._connections: set[_Connection] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def charged(self) -> Counter[str]:
        """How often each id was charged."""
        return Counter(call.id for call in self.ledger[:])

    def look_up(self, call: Call) -> Reply:
        """The truth so far. A charge that is still on its way is `absent`, as at a real provider."""
        return outcome(self._outcomes.get(call.path.rpartition("/")[2], "absent"))

    def totals(self) -> dict[str, int]:
        counts = Counter(call.key for call in self.ledger[:]).values()
        return {
            "calls": len(self.calls),
            "charged_once": sum(count == 1 for count in counts),
            "charged_twice": sum(count > 1 for count in counts),
            "declined": len(self.declined),
            "reconciles": len(self.reconciles),
        }

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: self.errors.append(repr(context)))
        server = await loop.create_server(lambda: _Connection(self), sock=self._socket, backlog=1024)
        await _wait(self._stopping)
        server.close()
        for connection in list(self._connections):
            connection.transport.abort()

    def _accept(self, connection: _Connection, call: Call) -> None:
        # A task starts after the closes seen in the same turn of the loop, so a call and its successor never overlap.
        task = asyncio.create_task(self._handle(connection, call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _handle(self, connection: _Connection, call: Call) -> None:
        if call.path == "/ledger":
            connection.answer(Reply(body=json.dumps(self.totals()).encode() + b"\n"))
            return
        reconciling = call.path.startswith("/charges/")
        self._numbers[reconciling, call.key] += 1
        call.number = self._numbers[reconciling, call.key]
        (self.reconciles if reconciling else self.calls).append(call)
        connection.begin(call)
        reply = self.reconcile_script(call) if reconciling else self.script(call)
        if reply.gate is not None:
            await _wait(reply.gate)
        if reply.delay:
            await asyncio.sleep(reply.delay)
        if not reconciling:
            self._book(call, reply)
        if reply.hang == FOREVER:
            return
        if reply.hang:
            await asyncio.sleep(reply.hang)
        connection.answer(reply)

    def _book(self, call: Call, reply: Reply) -> None:
        if 200 <= reply.status < 300 if reply.charge is None else reply.charge:
            self.ledger.append(call)
            self._outcomes[call.key] = "done"
        elif reply.status == 402:
            self.declined.append(call)
            self._outcomes.setdefault(call.key, "rejected")

    def _count(self, call: Call, change: int) -> None:
        for scope in ("all", f"tenant:{call.tenant}", f"job:{call.job}"):
            self.running[scope] += change
            self.peak[scope] = max(self.peak[scope], self.running[scope])


async def _wait(event: threading.Event) -> None:
    while not event.is_set():
        await asyncio.sleep(0.02)


class _Connection(asyncio.Protocol):
    """Just enough HTTP/1.1: keep-alive, one request at a time, bodies with a Content-Length."""

    transport: asyncio.Transport

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.buffer = bytearray()
        self.call: Call | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.gateway._connections.add(self)

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        head_size = self.buffer.find(b"\r\n\r\n")
        if head_size < 0:
            if len(self.buffer) > HEAD_MAX:
                self.transport.abort()
            return
        request, *lines = self.buffer[:head_size].decode("latin-1").split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        end = head_size + 4 + int(headers.get("content-length", 0))
        if len(self.buffer) < end:
            return
        method, path, _ = request.split(" ")
        body = bytes(self.buffer[head_size + 4 : end])
        del self.buffer[:end]
        peer = self.transport.get_extra_info("peername") or ("", 0)
        self.gateway._accept(self, Call(method, path, headers, body, peer[1]))

    def eof_received(self) -> None:
        self.end()

    def connection_lost(self, exc: Exception | None) -> None:
        self.end()
        self.gateway._connections.discard(self)

    def begin(self, call: Call) -> None:
        self.call = call
        self.gateway._count(call, +1)
        if self.transport.is_closing():
            self.end()

    def end(self) -> None:
        if self.call is not None:
            self.call.ended = time.time()
            self.gateway._count(self.call, -1)
            self.call = None

    def answer(self, reply: Reply) -> None:
        self.end()
        if reply.drop or self.transport.is_closing():
            self.transport.close()
            return
        headers = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
        head = f"HTTP/1.1 {reply.status} Reply\r\nContent-Length: {len(reply.body)}\r\n{headers}\r\n"
        self.transport.write(head.encode("latin-1") + reply.body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--calm", action="store_true", help="accept every charge at once")
    options = parser.parse_args()
    stop_signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)
    gateway = Gateway(options.host, options.port)
    if not options.calm:
        gateway.script = troubled
    with gateway:
        print(f"listening on {gateway.url}", flush=True)
        signal.sigwait(stop_signals)
        print(json.dumps(gateway.totals()))


if __name__ == "__main__":
    main()
