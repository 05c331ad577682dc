# promtool test rules rules_test.yml
# Each case has a series that must fire the alert, and one close to it that must not.
rule_files: [rules.yml]
tests:
  - name: PenstockNotReady
    interval: 1m
    input_series:
      - {series: 'penstock_ready{job="a",instance="1"}', values: 0x20}
      - {series: 'penstock_ready{job="b",instance="1"}', values: 0x20}
      - {series: 'penstock_ready{job="b",instance="2"}', values: 1x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockNotReady", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="a",severity="page"}', value: 1}]

  - name: PenstockQueueAge
    interval: 1m
    input_series:
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="charge",tenant="t",held="none"}', values: 0+60x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="charge",tenant="flood",held="limit"}', values: 9000x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",tenant="t",held="none"}', values: 299x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",tenant="t",held="deploy"}', values: 400x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",tenant="t",held="order"}', values: 9000x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",tenant="t",held="pending"}', values: 9000x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockQueueAge", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{job="a",type="charge",held="none",severity="page"}', value: 1}
          - {labels: '{job="a",type="mail",held="deploy",severity="page"}', value: 1}

  - name: PenstockKeyStuck
    interval: 1m
    input_series:
      - {series: 'penstock_stuck_keys{job="a"}', values: 1x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="charge",held="order"}', values: 1800+60x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",held="order"}', values: 1799x20}
      - {series: 'penstock_stuck_keys{job="draining"}', values: 0x20}
      - {series: 'penstock_oldest_job_age_seconds{job="draining",type="charge",held="order"}', values: 9000x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockKeyStuck", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="a",type="charge",severity="ticket"}', value: 1}]

  - name: PenstockPartitionStalled
    interval: 1m
    input_series:
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="charge",tenant="t",held="stalled"}', values: 0+60x10}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",tenant="t",held="stalled"}', values: 20x10}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockPartitionStalled", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{job="a",type="charge",severity="page"}', value: 1}]

  - name: PenstockRetryBudgetSpent
    interval: 1m
    input_series:
      - {series: 'penstock_retry_budget_tokens{job="a"}', values: 0x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",held="budget"}', values: 30x20}
      - {series: 'penstock_retry_budget_tokens{job="b"}', values: 0x20}
      - {series: 'penstock_oldest_job_age_seconds{job="b",held="budget"}', values: 0x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockRetryBudgetSpent", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{job="a",severity="ticket"}', value: 1}]

  - name: PenstockDeadLetterRate
    interval: 1m
    input_series:
      - {series: 'penstock_jobs_total{job="a",type="charge",ending="dead"}', values: 0+2x30}
      - {series: 'penstock_jobs_total{job="a",type="charge",ending="done"}', values: 0+98x30}
      - {series: 'penstock_jobs_total{job="a",type="mail",ending="dead"}', values: 0+1x30}
      - {series: 'penstock_jobs_total{job="a",type="mail",ending="done"}', values: 0+199x30}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockDeadLetterRate", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="a",type="charge",severity="page"}', value: 1}]

  - name: PenstockReviewAge
    interval: 1m
    input_series:
      - {series: 'penstock_oldest_entry_age_seconds{job="a",type="charge",queue="review"}', values: 14400+60x20}
      - {series: 'penstock_oldest_entry_age_seconds{job="a",type="mail",queue="dead"}', values: 90000x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockReviewAge", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="a",type="charge",severity="ticket"}', value: 1}]

  - name: PenstockBreakerOpen
    interval: 1m
    input_series:
      - {series: 'penstock_breaker_open{job="a",dependency="bank"}', values: 1x20}
      - {series: 'penstock_breaker_open_tenants{job="a",dependency="bank"}', values: 0x20}
      - {series: 'penstock_breaker_open{job="a",dependency="hooks"}', values: 1x20}
      - {series: 'penstock_breaker_open_tenants{job="a",dependency="hooks"}', values: 3x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockBreakerOpen", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="a",dependency="bank",severity="page"}', value: 1}]

  - name: PenstockTenantBreakersOpen
    interval: 1m
    input_series:
      - {series: 'penstock_breaker_open_tenants{job="a",dependency="bank"}', values: 0x80}
      - {series: 'penstock_breaker_open_tenants{job="a",dependency="hooks"}', values: 3x80}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockTenantBreakersOpen", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="a",dependency="hooks",severity="ticket"}', value: 1}]

  - name: PenstockBacklogNearRetention
    interval: 1m
    input_series:
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="charge",held="limit"}', values: 43300x20}
      - {series: 'penstock_retention_seconds{job="a",type="charge"}', values: 86400x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",held="limit"}', values: 43100x20}
      - {series: 'penstock_retention_seconds{job="a",type="mail"}', values: 86400x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",held="pending"}', values: 50000x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="mail",held="order"}', values: 50000x20}
      - {series: 'penstock_parked_jobs{job="a",type="mail"}', values: 7x20}
      - {series: 'penstock_oldest_job_age_seconds{job="a",type="plain-order",held="order"}', values: 50000x20}
      - {series: 'penstock_retention_seconds{job="a",type="plain-order"}', values: 86400x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockBacklogNearRetention", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{job="a",type="charge",severity="page"}', value: 1}
          - {labels: '{job="a",type="plain-order",severity="page"}', value: 1}

  - name: PenstockJobsLost
    interval: 1m
    input_series:
      - {series: 'penstock_lost_total{job="a",topic="charges"}', values: 0x80 7x20}
      - {series: 'penstock_lost_total{job="a",topic="found-at-start"}', values: _x80 1x20}
      - {series: 'penstock_lost_total{job="a",topic="long-ago"}', values: 1x100}
      - {series: 'penstock_lost_total{job="a",topic="mails"}', values: 0x100}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockJobsLost", alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{job="a",topic="charges",severity="page"}', value: 1}
          - {labels: '{job="a",topic="found-at-start",severity="page"}', value: 1}

  - name: PenstockLogReplaced
    interval: 1m
    input_series:
      - {series: 'penstock_replaced_logs_total{job="a",topic="charges"}', values: 0x80 1x20}
      - {series: 'penstock_replaced_logs_total{job="a",topic="restarted"}', values: _x80 1x20}
      - {series: 'penstock_replaced_logs_total{job="a",topic="long-ago"}', values: 1x100}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockLogReplaced", alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{job="a",topic="charges",severity="page"}', value: 1}
          - {labels: '{job="a",topic="restarted",severity="page"}', value: 1}

  - name: PenstockErrorBudgetBurn
    interval: 1m
    input_series:
      - {series: 'penstock_slo_jobs_total{job="a",type="charge",result="bad"}', values: 0+15x70}
      - {series: 'penstock_slo_jobs_total{job="a",type="charge",result="good"}', values: 0+985x70}
      - {series: 'penstock_slo_jobs_total{job="a",type="mail",result="bad"}', values: 0+5x70}
      - {series: 'penstock_slo_jobs_total{job="a",type="mail",result="good"}', values: 0+995x70}
      - {series: 'penstock_slo_objective_ratio{job="a",type="charge"}', values: 0.999x70}
      - {series: 'penstock_slo_objective_ratio{job="a",type="mail"}', values: 0.999x70}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockErrorBudgetBurn", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{job="a",type="charge",severity="page"}', value: 1}]

  - name: PenstockErrorBudgetLeak
    interval: 1m
    input_series:
      - {series: 'penstock_slo_jobs_total{job="a",type="charge",result="bad"}', values: 0+20x70}
      - {series: 'penstock_slo_jobs_total{job="a",type="charge",result="good"}', values: 0+9980x70}
      - {series: 'penstock_slo_jobs_total{job="a",type="mail",result="bad"}', values: 0+9x70}
      - {series: 'penstock_slo_jobs_total{job="a",type="mail",result="good"}', values: 0+9991x70}
      - {series: 'penstock_slo_objective_ratio{job="a",type="charge"}', values: 0.999x70}
      - {series: 'penstock_slo_objective_ratio{job="a",type="mail"}', values: 0.999x70}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockErrorBudgetLeak", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{job="a",type="charge",severity="ticket"}', value: 1}]

  - name: PenstockSpendNearLimit
    interval: 1m
    input_series:
      - {series: 'penstock_dependency_cost_left{job="a",dependency="us"}', values: 4x20}
      - {series: 'penstock_dependency_cost_limit{job="a",dependency="us"}', values: 50x20}
      - {series: 'penstock_dependency_cost_left{job="a",dependency="eu"}', values: 6x20}
      - {series: 'penstock_dependency_cost_limit{job="a",dependency="eu"}', values: 50x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockSpendNearLimit", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="a",dependency="us",severity="ticket"}', value: 1}]

  - name: PenstockTokenQuotaSpent
    interval: 1m
    input_series:
      - {series: 'penstock_dependency_tokens_left{job="a",dependency="us"}', values: 50x50}
      - {series: 'penstock_dependency_tokens_limit{job="a",dependency="us"}', values: 1500x50}
      - {series: 'penstock_dependency_tokens_left{job="a",dependency="eu"}', values: 50x20 1400 50x29}
      - {series: 'penstock_dependency_tokens_limit{job="a",dependency="eu"}', values: 1500x50}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockTokenQuotaSpent", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{job="a",dependency="us",severity="ticket"}', value: 1}]

  - name: PenstockSpendUnknown
    interval: 1m
    input_series:
      - {series: 'penstock_spend_unknown{job="a"}', values: 1x10}
      - {series: 'penstock_spend_unknown{job="b"}', values: 0x10}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockSpendUnknown", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{job="a",severity="page"}', value: 1}]

  - name: PenstockScheduleMissed
    interval: 1m
    input_series:
      - {series: 'penstock_schedule_missed_total{job="a",schedule="daily",reason="late"}', values: 0x80 1x20}
      - {series: 'penstock_schedule_missed_total{job="a",schedule="found-at-start",reason="late"}', values: _x80 1x20}
      - {series: 'penstock_schedule_missed_total{job="a",schedule="long-ago",reason="late"}', values: 1x100}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockScheduleMissed", alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{job="a",schedule="daily",severity="ticket"}', value: 1}
          - {labels: '{job="a",schedule="found-at-start",severity="ticket"}', value: 1}

  - name: PenstockCalendarRunningOut
    interval: 1m
    input_series:
      - {series: 'penstock_schedule_calendar_left_seconds{job="a",calendar="china"}', values: 2505600x10}
      - {series: 'penstock_schedule_calendar_left_seconds{job="a",calendar="us"}', values: 2592000x10}
    promql_expr_test:
      - expr: sum without (alertname, alertstate) (ALERTS{alertname="PenstockCalendarRunningOut", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{job="a",calendar="china",severity="ticket"}', value: 1}]
