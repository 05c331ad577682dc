name: payments
start: 2030-01-31T09:00:00Z
kafka:
  bootstrap.servers: ${BROKERS:-localhost:9092}
  session.timeout.ms: 10000
topics: {create: true, partitions: 6}
redis:
  url: redis://localhost:6379/1
  sentinel: {master: main, addresses: [one:26379, two]}
admin:
  listen: 127.0.0.1:9400
  tokens:
    ann: {token: 0123456789abcdef, role: operator}
slots: 16
buffer: {jobs: 10000, bytes: 32MiB}
retry_budget: {ratio: 0.1, min_per_second: 5, window: 10s}
tenants:
  default: {concurrency: 8}
  acme: {rate: 100/s, weight: 4, cost: 5/day}
dependencies:
  gateway:
    rate: 500/s
    breaker: {failures: 20, open_for: 5s, per: tenant}
    tokens: 90000/m
jobs:
  charge:
    topic: charges
    when: {"header:type": [charge, capture]}
    tenant: json:/account
    order: key
    dependency: gateway
    reserve: {tokens: 1000, cost: 0.02}
    handler:
      http:
        url: http://localhost:8080/charge
        headers: {Accept: text/plain}
        statuses: {402: rejected, 5xx: retry}
    on_unknown: review
    retry:
      max_attempts: 6
      base: 2s
      cap: 30s
      jitter: none
    timeouts: {attempt: 20s, total: 1h30m, review: 3d}
    escalate: rest
    slo: {objective: 99.9, within: 30s}
  rest:
    topic: charges
    handler: skip
