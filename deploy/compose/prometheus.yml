global:
  scrape_interval: 10s
rule_files: [rules.yml]
scrape_configs:
  - job_name: payments
    static_configs:
      - targets: ["worker-1:9400", "worker-2:9400"]
