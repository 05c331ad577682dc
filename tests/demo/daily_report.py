"""Runs the daily report example once: a stand-in API and model, a real SMTP server, and a throw-away broker.

Usage: daily_report.py PROGRAM
"""

import contextlib
import email
import email.policy
import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from email.message import EmailMessage
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

from gateway import Call, Gateway, Reply
from models import Answer, Provider, Request

CONFIG = Path(__file__).resolve().parents[2] / "handlers/examples/daily-report/penstock.yaml"
FIGURES = {"orders": 1284, "refunds": 17, "busiest_city": "杭州"}
PATIENCE = 90


class Mailbox:
    def __init__(self) -> None:
        self.messages: queue.Queue[EmailMessage] = queue.Queue()
        self.replies: list[str | None] = []  # For the next messages, in place of 250. None hangs up.

    async def handle_DATA(self, server: SMTP, _: Session, envelope: Envelope) -> str:
        reply = self.replies.pop(0) if self.replies else "250 OK"
        if reply is None or reply.startswith("250"):
            self.messages.put(email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default))
        if reply is None and server.transport is not None:
            server.transport.close()
        return reply or "250 never heard"


def summarise(request: Request) -> Answer:
    figures = json.loads(request.prompt[request.prompt.index("{") :])
    points = [f"{name.replace('_', ' ')}: {value}" for name, value in figures.items()]
    return Answer(json.dumps({"headline": f"{figures['orders']} orders yesterday", "points": points}))


@contextlib.contextmanager
def stand_ins(gateway: Gateway, mailbox: Mailbox, smtp_port: int) -> Iterator[dict[str, str]]:
    """Yields the variables that point the example at them."""
    provider = Provider()
    provider.answer = summarise

    def serve(call: Call) -> Reply:
        return Reply(body=json.dumps(FIGURES).encode()) if call.path == "/figures" else provider(call)

    gateway.script = serve
    smtp = Controller(mailbox, "127.0.0.1", smtp_port, server_hostname="localhost", ready_timeout=PATIENCE)
    smtp.start()
    try:
        yield {
            "FIGURES_URL": f"{gateway.url}/figures",
            "MODEL_URL": f"{gateway.url}/v1",
            "SMTP_URL": f"smtp://127.0.0.1:{smtp_port}",
        }
    finally:
        smtp.stop()


def run_once(program: Path, folder: str, env: dict[str, str], mailbox: Mailbox) -> None:
    worker = subprocess.Popen([program, "run", "--embedded"], cwd=folder, env=env, stderr=subprocess.PIPE, text=True)
    try:
        assert worker.stderr is not None
        for line in worker.stderr:
            print(line, end="", file=sys.stderr)
            if "ready: has" in line:
                break
        subprocess.run([program, "send", "report", "--id", "today"], cwd=folder, env=env, input=b"{}", check=True)
        message = mailbox.messages.get(timeout=PATIENCE)
    finally:
        worker.terminate()
        print(worker.communicate()[1], end="", file=sys.stderr)
    print("\nThe SMTP server received:\n")
    for name in ("From", "To", "Subject", "Message-ID"):
        print(f"{name}: {message[name]}")
    print("\n" + next(part for part in message.walk() if not part.is_multipart()).get_content())


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mailbox = Mailbox()
    with tempfile.TemporaryDirectory() as folder, Gateway() as gateway, stand_ins(gateway, mailbox, port) as variables:
        shutil.copy(CONFIG, folder)
        run_once(Path(sys.argv[1]).resolve(), folder, {**os.environ, **variables, "ADMIN_LISTEN": "off"}, mailbox)


if __name__ == "__main__":
    main()
