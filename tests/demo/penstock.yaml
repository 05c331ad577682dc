# The demo's fleet. demo.py sets the variables.
name: demo
start: earliest
admin:
  listen: "127.0.0.1:${DEMO_PORT:-9400}"
slots: 32
buffer: {jobs: 800} # Far smaller than the flood.

tenants:
  default:
    concurrency: ${DEMO_CAP:-4}
  megacorp:
    concurrency: ${DEMO_FLOOD_CAP:-8}

jobs:
  charge:
    topic: charges
    id: json:/order
    tenant: json:/account
    handler:
      http:
        url: "${DEMO_GATEWAY:-http://127.0.0.1:8080}/charge"
        reconcile_url: "${DEMO_GATEWAY:-http://127.0.0.1:8080}/charges/{idempotency_key}"
        statuses: {402: rejected}
    retry: {base: 200ms, cap: 2s}
    timeouts: {attempt: 1500ms, settle: 1s}
    slo: {objective: 99, within: 60s}
