# A whole system on one machine, for trying things: docker compose -f deploy/compose/compose.yaml up --build
name: penstock

x-worker: &worker
  build: {context: ../.., dockerfile: deploy/container/Dockerfile}
  volumes: ["./penstock.yaml:/etc/penstock/penstock.yaml:ro"]
  environment:
    CONSOLE_TOKEN: ${CONSOLE_TOKEN:-only-for-trying-things}
  depends_on:
    topic: {condition: service_completed_successfully}
    redis: {condition: service_started}
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 40s # Longer than `shutdown`.

services:
  kafka:
    image: &kafka apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  # penstock makes its own topics, but not yours.
  topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic charges
      --partitions 6
    depends_on:
      kafka: {condition: service_healthy}

  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]

  gateway:
    image: python:3.12-slim
    command: [python, /gateway.py, --host, 0.0.0.0]
    volumes: ["../../tests/demo/gateway.py:/gateway.py:ro"]
    ports: ["127.0.0.1:8080:8080"]

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:9400:9400"]

  worker-2: *worker

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ./grafana-source.yaml:/etc/grafana/provisioning/datasources/penstock.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/penstock.yaml:ro
      - ../grafana:/etc/grafana/penstock:ro
    ports: ["127.0.0.1:3000:3000"]
