name: reports
admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:9400}

calendars:
  office: {weekdays: [mon, tue, wed, thu, fri]}   # Add holidays under `off`, and worked weekends under `working`.

schedules:
  daily-report:
    cron: "0 9 * * *"
    zone: Asia/Shanghai
    calendar: office
    workflow: report
    catch_up: coalesce
    overlap: skip
    late: 6h
    deadline: 9h

workflows:
  report:
    deadline: 9h
    steps: [fetch, summarise, mail]
    results: reports.results

dependencies:
  figures: {concurrency: 2}
  models: {concurrency: 2, tokens: 90000/m, cost: 1/day}
  smtp: {concurrency: 1}

routes:
  summary:
    version: "1"
    models:
      - model: small-1
        dependency: models
        api: openai-compatible
        url: ${MODEL_URL:-http://localhost:8000/v1}
        key: ${MODEL_KEY:-none}
        price: {input: 2.5, output: 10}
        context: 32000

jobs:
  fetch:
    dependency: figures
    handler:
      http:
        url: ${FIGURES_URL:-http://localhost:8080/figures}
    on_unknown: retry   # It only reads.
    retry: {max_attempts: 8, base: 10s, cap: 10m}
    timeouts: {queue: 2h, attempt: 30s, settle: 30s, total: 1h, review: 8h}

  summarise:
    handler:
      llm:
        route: summary
        system: You write short, plain reports for an operations team.
        prompt: "Summarise these figures: {{json:/outputs/fetch}}"
        max_tokens: 500
        contract:
          type: object
          required: [headline, points]
          additionalProperties: false
          properties:
            headline: {type: string, minLength: 1, maxLength: 120}
            points: {type: array, minItems: 1, maxItems: 5, items: {type: string}}
    retry: {max_attempts: 5, base: 20s, cap: 10m}
    timeouts: {queue: 2h, attempt: 2m, settle: 30s, total: 1h, review: 8h}

  mail:
    dependency: smtp
    handler: linked
    on_unknown: review   # SMTP cannot be asked whether it took a message, so a person decides.
    retry: {max_attempts: 6, base: 30s, cap: 15m}
    timeouts: {queue: 2h, attempt: 1m, settle: 30s, total: 2h, review: 8h}
