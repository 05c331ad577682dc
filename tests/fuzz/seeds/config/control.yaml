name: pay
redis:
  url: redis://127.0.0.1:6379
  shards: 4
workflows:
  checkout:
    topic: checkouts
    id: header:id
    results: checkout-results
    results_include: [conflict]
    steps:
      - reserve
      - event: paid
        early: 2h
jobs:
  reserve:
    handler: linked
    on_unknown: retry
  charge:
    topic: payments
    when:
      header:type: charge
    id: header:id
    handler: linked
    order:
      by: header:account
      strict: true
      group: money
  refund:
    topic: payments
    id: header:id
    handler: linked
    order:
      by: header:account
      group: money
  remind:
    topic: reminders
    handler: linked
    supersede: header:user
    delay: 5m
    results: reminded
    results_include:
      - duplicate
      - conflict
  render:
    topic: renders
    pending: true
    on_unknown: review
    concurrency: 2
    handler:
      http:
        url: http://127.0.0.1:8000/render
        statuses:
          202: pending
  click:
    topic: clicks
    handler: linked
    on_unknown: retry
    keep: off
    order:
      by: key
