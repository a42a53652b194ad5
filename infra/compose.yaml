# Tickwheel and its monitoring on one host, with every port on loopback. See docs/deploying.md.
#   export TICKWHEEL_ADMIN_KEY=$(openssl rand -hex 24)
#   docker compose -f infra/compose.yaml up --build
name: tickwheel

x-image: &image
  build: {context: .., dockerfile: infra/Dockerfile}
  restart: unless-stopped

x-settings: &settings
  TICKWHEEL_REDIS_URL: redis://redis:6379
  TICKWHEEL_KAFKA_BOOTSTRAP: kafka:9092
  # If this is set, give it to Prometheus too: see prometheus/prometheus.yml.
  TICKWHEEL_METRICS_KEY: ${TICKWHEEL_METRICS_KEY:-}

x-service: &service
  <<: *image
  environment: *settings
  # Compose would otherwise kill a service 10 s after asking it to stop.
  stop_grace_period: 15s
  depends_on:
    redis: {condition: service_healthy}
    kafka: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health/ready', timeout=3)"]
    interval: 10s
    timeout: 5s
    start_period: 30s

services:
  redis:
    image: redis:8.8
    command: [redis-server, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, noeviction]
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # With the default of three copies, consumer groups never form on one broker.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  planner:
    <<: *service
    command: [planner, --host, 0.0.0.0, --port, "8080", --grpc-port, "50051"]
    environment:
      <<: *settings
      # There is no default key: without one the planner says so and exits.
      TICKWHEEL_ADMIN_KEY: ${TICKWHEEL_ADMIN_KEY:-}
      # For `docker compose exec planner tickwheel ...`.
      TICKWHEEL_URL: http://127.0.0.1:8080
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:50051:50051"]

  dispatcher:
    <<: *service
    command: [dispatcher, --host, 0.0.0.0, --port, "8080"]

  executor:
    <<: *service
    command: [executor, --app, "tickwheel_cli.demo.app:app", --drain-seconds, "25", --host, 0.0.0.0, --port, "8080"]
    # The drain, and 15 s more to stop what is left and leave.
    stop_grace_period: 40s

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes:
      - ./alertmanager/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]
    restart: unless-stopped

  alert-log:
    <<: *image
    entrypoint: [tini, --, python, /app/alert_log.py, 0.0.0.0, "8080"]
    volumes: ["./alertmanager/alert_log.py:/app/alert_log.py:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this host may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tickwheel.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  redis:
  kafka:
  prometheus:
  alertmanager:
