owner: download-example

handlers:
  fetch-prices:
    command: [python3, fetch_and_verify.py]
    env: {SOURCE: "http://127.0.0.1:8000"}

schedules:
  - name: fetch-prices
    type: fetch-prices
    cron_expression: "0 6 * * *"
    timezone: Asia/Tokyo
    payload_template: {file: "prices-{{local_date}}.csv"}
    timeout_seconds: 180
    max_retries: 1
    backoff: {kind: fixed, delay_seconds: 360}
