"""Charges a customer through Stripe's official SDK. A job is {"order", "customer", "amount", "currency"}."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import stripe

client = stripe.StripeClient(
    os.environ["STRIPE_KEY"],
    base_addresses={"api": os.environ.get("STRIPE_URL", stripe.DEFAULT_API_BASE)},
    max_network_retries=0,  # Retries have one owner.
    http_client=stripe.RequestsClient(timeout=15),  # Less than the attempt's timeout.
)


def charge(key: str, order: dict[str, Any]) -> dict[str, str]:
    fields: Any = {name: order[name] for name in ("customer", "amount", "currency")}
    fields["metadata"] = {"penstock_key": key}
    return {"charge": client.v1.charges.create(fields, {"idempotency_key": key}).id}


def reconcile(key: str, order: dict[str, Any]) -> dict[str, Any]:
    # A list, not a search: search lags, and would say "absent" about a charge that was just made.
    for made in client.v1.charges.list({"customer": order["customer"], "limit": 100}).auto_paging_iter():
        if "penstock_key" in made.metadata and made.metadata["penstock_key"] == key:
            outcome = {"succeeded": "done", "failed": "rejected"}.get(made.status, "pending")
            return {"outcome": outcome, "output": {"charge": made.id}}
    return {"outcome": "absent"}


class Payments(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = reconcile if self.path == "/reconcile" else charge
        try:
            status, reply = 200, action(self.headers["Idempotency-Key"], json.loads(body))
        except stripe.IdempotencyError:
            status, reply = 409, {}  # The key was used before, so something may have been charged.
        except stripe.StripeError as error:
            status, reply = error.http_status or 502, {}  # Stripe's statuses mean what penstock takes them to.
        except KeyError:
            status, reply = 400, {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Payments).serve_forever()
