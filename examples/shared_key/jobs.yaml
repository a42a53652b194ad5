owner: shared-key-example

handlers:
  crunch: {command: [python3, crunch.py]}

# Either job needs most of the database server's memory, so they share a key. Their queues may be on different hosts.
schedules:
  - name: daily-rollup
    type: crunch
    queue_name: etl
    cron_expression: "0 1 * * *"
    payload_template: {name: "{{schedule}}", hours: 2}
    key: database-memory
    overlap: wait
  - name: weekly-report
    type: crunch
    queue_name: reports
    cron_expression: "0 2 * * SUN"
    payload_template: {name: "{{schedule}}", hours: 1}
    key: database-memory
    overlap: wait
