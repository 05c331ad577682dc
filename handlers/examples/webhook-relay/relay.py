"""Delivers each event to its tenant's own URL, which it looks up in tenants.json."""

import json
import os
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Relay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # Read for each attempt, so a tenant who corrects a URL gets what is still waiting.
        url = json.loads(Path("tenants.json").read_text()).get(unquote(self.headers["Penstock-Tenant"]))
        if url is None:
            return self.answer(404, "failed")
        try:
            status, retry_after = self.deliver(url, body)
        except (OSError, HTTPException):
            return self.answer(502, "unknown")
        if 200 <= status < 300:
            return self.answer(200, "done")
        # A tenant's 401 or 404 is often a bad deploy, so only 410 Gone is final.
        self.answer(max(status, 400), "rejected" if status == 410 else "retry", retry_after)

    def deliver(self, url: str, body: bytes) -> tuple[int, str]:
        to = urlsplit(url)
        connection = (HTTPSConnection if to.scheme == "https" else HTTPConnection)(to.netloc, timeout=10)
        headers = {"Content-Type": "application/json", "webhook-id": self.headers["Idempotency-Key"]}
        try:
            connection.request("POST", to._replace(scheme="", netloc="").geturl(), body, headers)
            reply = connection.getresponse()
            return reply.status, reply.getheader("Retry-After", "")
        finally:
            connection.close()

    def answer(self, status: int, outcome: str, retry_after: str = "") -> None:
        self.send_response(status)
        self.send_header("Penstock-Outcome", outcome)
        if retry_after.isascii() and retry_after.isdigit():
            self.send_header("Retry-After", retry_after)
        self.end_headers()


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Relay).serve_forever()
