global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: tickwheel
    # With TICKWHEEL_METRICS_KEY, put the key in the file metrics-key beside this one, and add:
    # authorization: {credentials_file: metrics-key}
    # Compose answers with an address for each copy, so `--scale` needs no change here.
    dns_sd_configs:
      - names: [planner, dispatcher, executor]
        type: A
        port: 8080
        refresh_interval: 15s
