name: office
calendars:
  china: {off: [2027-01-01], working: [2027-02-07]}
schedules:
  daily-report: {cron: "0 9 * * *", zone: Asia/Shanghai, calendar: china, workflow: report}
workflows:
  report:
    deadline: 6h
    steps:
      - {job: draft, compensate: withdraw}
      - {approval: sign-off, timeout: 4h}
      - mail
x-step: &step
  on_unknown: retry
  timeouts: {total: 30m}
jobs:
  draft: {<<: *step, handler: {exec: {command: [./draft]}}}
  withdraw: {<<: *step, handler: {exec: {command: [./withdraw]}}}
  mail: {<<: *step, on_unknown: review, handler: {exec: {command: [./mail]}}}
