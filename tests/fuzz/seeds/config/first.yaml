name: payments
start: earliest
jobs:
  charge:
    topic: charges
    id: header:order-id
    handler:
      http:
        url: http://localhost:8080/charge
        reconcile_url: http://localhost:8080/charges/{idempotency_key}
