# Alerts for penstock. Scrape each fleet under a `job` of its own. docs/runbook.md has an entry for each alert.
groups:
  - name: penstock-burn-rates
    # 1 means that the error budget would last exactly the 30 days.
    rules:
      - record: penstock:slo_burn:rate5m
        expr: >-
          sum by (job, type) (rate(penstock_slo_jobs_total{result="bad"}[5m]))
          / sum by (job, type) (rate(penstock_slo_jobs_total[5m]))
          / (1 - max by (job, type) (penstock_slo_objective_ratio))
      - record: penstock:slo_burn:rate30m
        expr: >-
          sum by (job, type) (rate(penstock_slo_jobs_total{result="bad"}[30m]))
          / sum by (job, type) (rate(penstock_slo_jobs_total[30m]))
          / (1 - max by (job, type) (penstock_slo_objective_ratio))
      - record: penstock:slo_burn:rate1h
        expr: >-
          sum by (job, type) (rate(penstock_slo_jobs_total{result="bad"}[1h]))
          / sum by (job, type) (rate(penstock_slo_jobs_total[1h]))
          / (1 - max by (job, type) (penstock_slo_objective_ratio))
      - record: penstock:slo_burn:rate6h
        expr: >-
          sum by (job, type) (rate(penstock_slo_jobs_total{result="bad"}[6h]))
          / sum by (job, type) (rate(penstock_slo_jobs_total[6h]))
          / (1 - max by (job, type) (penstock_slo_objective_ratio))
      - record: penstock:slo_burn:rate3d
        expr: >-
          sum by (job, type) (rate(penstock_slo_jobs_total{result="bad"}[3d]))
          / sum by (job, type) (rate(penstock_slo_jobs_total[3d]))
          / (1 - max by (job, type) (penstock_slo_objective_ratio))

  - name: penstock
    rules:
      - alert: PenstockNotReady
        expr: max by (job) (penstock_ready) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No worker of {{ $labels.job }} can run jobs."
          runbook: docs/runbook.md#penstocknotready

      - alert: PenstockQueueAge
        expr: >-
          max by (job, type, held) (
            penstock_oldest_job_age_seconds{held=~"none|breaker|budget|deploy|commit|copy|redis|publish|reading"}
          ) > 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A {{ $labels.type }} job has waited over 5 minutes (held: {{ $labels.held }})."
          runbook: docs/runbook.md#penstockqueueage

      - alert: PenstockKeyStuck
        # A key that has been freed keeps its age while it drains, and is no longer stuck.
        expr: >-
          max by (job, type) (penstock_oldest_job_age_seconds{held="order"}) > 1800
          and on (job) sum by (job) (penstock_stuck_keys) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.type }} jobs have waited over 30 minutes behind a stuck key."
          runbook: docs/runbook.md#penstockkeystuck

      - alert: PenstockPartitionStalled
        expr: max by (job, type) (penstock_oldest_job_age_seconds{held="stalled"}) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A partition that {{ $labels.type }} reads has records, and delivers none."
          runbook: docs/runbook.md#penstockpartitionstalled

      - alert: PenstockRetryBudgetSpent
        expr: >-
          max by (job) (penstock_retry_budget_tokens) < 1
          and on (job) max by (job) (penstock_oldest_job_age_seconds{held="budget"}) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Retries of {{ $labels.job }} are waiting for the retry budget."
          runbook: docs/runbook.md#penstockretrybudgetspent

      - alert: PenstockDeadLetterRate
        expr: >-
          sum by (job, type) (rate(penstock_jobs_total{ending="dead"}[10m]))
          / sum by (job, type) (rate(penstock_jobs_total[10m])) > 0.01
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Over 1% of {{ $labels.type }} jobs are ending dead."
          runbook: docs/runbook.md#penstockdeadletterrate

      - alert: PenstockReviewAge
        expr: max by (job, type) (penstock_oldest_entry_age_seconds{queue="review"}) > 4 * 3600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A {{ $labels.type }} job has been in review for over 4 hours."
          runbook: docs/runbook.md#penstockreviewage

      - alert: PenstockBreakerOpen
        expr: >-
          max by (job, dependency) (penstock_breaker_open)
          > max by (job, dependency) (penstock_breaker_open_tenants)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The breaker of {{ $labels.dependency }} is open."
          runbook: docs/runbook.md#penstockbreakeropen

      - alert: PenstockTenantBreakersOpen
        expr: max by (job, dependency) (penstock_breaker_open_tenants) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "Some tenants of {{ $labels.dependency }} have open breakers."
          runbook: docs/runbook.md#penstocktenantbreakersopen

      - alert: PenstockBacklogNearRetention
        # Retention does not reach the parked topic. With plain `order: key`, jobs wait in their own.
        expr: >-
          max by (job, type) (
            penstock_oldest_job_age_seconds{held!~"order|pending"}
            or (penstock_oldest_job_age_seconds{held="order"} unless on (job, type) penstock_parked_jobs)
          )
          > min by (job, type) (penstock_retention_seconds) / 2
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The oldest {{ $labels.type }} job is past half of its topic's retention."
          runbook: docs/runbook.md#penstockbacklognearretention

      - alert: PenstockJobsLost
        # increase() misses what a worker has counted before its first scrape, so this rule and two more also ask for
        # series that are new.
        expr: >-
          sum by (job, topic) (
            increase(penstock_lost_total[1h]) > 0
            or (penstock_lost_total > 0 unless penstock_lost_total offset 1h)
          )
        labels: {severity: page}
        annotations:
          summary: "Kafka deleted jobs of {{ $labels.topic }} before they ran."
          runbook: docs/runbook.md#penstockjobslost

      - alert: PenstockLogReplaced
        expr: >-
          sum by (job, topic) (
            increase(penstock_replaced_logs_total[1h]) > 0
            or (penstock_replaced_logs_total > 0 unless penstock_replaced_logs_total offset 1h)
          )
        labels: {severity: page}
        annotations:
          summary: "A partition of {{ $labels.topic }} was made anew or cut short."
          runbook: docs/runbook.md#penstocklogreplaced

      - alert: PenstockErrorBudgetBurn
        expr: >-
          (penstock:slo_burn:rate1h > 14.4 and penstock:slo_burn:rate5m > 14.4)
          or (penstock:slo_burn:rate6h > 6 and penstock:slo_burn:rate30m > 6)
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.type }} is spending its error budget fast."
          runbook: docs/runbook.md#penstockerrorbudgetburn

      - alert: PenstockErrorBudgetLeak
        expr: penstock:slo_burn:rate3d > 1 and penstock:slo_burn:rate6h > 1
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.type }} will miss its objective at this rate."
          runbook: docs/runbook.md#penstockerrorbudgetleak

      - alert: PenstockSpendNearLimit
        expr: >-
          min by (job, dependency) (penstock_dependency_cost_left)
          < max by (job, dependency) (penstock_dependency_cost_limit) / 10
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Under 10% of the budget of {{ $labels.dependency }} is left."
          runbook: docs/runbook.md#penstockspendnearlimit

      - alert: PenstockTokenQuotaSpent
        expr: >-
          min by (job, dependency) (max_over_time(penstock_dependency_tokens_left[30m]))
          < max by (job, dependency) (penstock_dependency_tokens_limit) / 10
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.dependency }} is running at its token quota."
          runbook: docs/runbook.md#penstocktokenquotaspent

      - alert: PenstockSpendUnknown
        expr: max by (job) (penstock_spend_unknown) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Redis lost its count of spending, so work with a cost limit is held."
          runbook: docs/runbook.md#penstockspendunknown

      - alert: PenstockScheduleMissed
        expr: >-
          sum by (job, schedule) (
            increase(penstock_schedule_missed_total[1h]) > 0
            or (penstock_schedule_missed_total > 0 unless penstock_schedule_missed_total offset 1h)
          )
          or max by (job, schedule) (penstock_schedule_overdue_seconds) > 600
        labels: {severity: ticket}
        annotations:
          summary: "The schedule {{ $labels.schedule }} missed a run or is overdue."
          runbook: docs/runbook.md#penstockschedulemissed

      - alert: PenstockCalendarRunningOut
        expr: min by (job, calendar) (penstock_schedule_calendar_left_seconds) < 30 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "The calendar {{ $labels.calendar }} ends within 30 days."
          runbook: docs/runbook.md#penstockcalendarrunningout
