name: digests
dependencies:
  us: {tokens: 90000/m, cost: 50/day}
routes:
  summary:
    version: "3"
    models:
      - {model: small-1, dependency: us, api: openai-compatible, url: "http://localhost:8000/v1",
         key: "${MODEL_KEY:-none}", price: {input: 2.5, output: 10}}
jobs:
  summarise:
    topic: articles
    handler:
      llm: {route: summary, prompt: "Summarise this: {{body}}", max_tokens: 500}
