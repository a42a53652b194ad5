# promtool test rules alerts_test.yml
# Each case shows an alert quiet, and then firing.
rule_files: [alerts.yml]

tests:
  - name: a queue turns late
    interval: 1m
    input_series:
      - series: 'tickwheel_lateness_seconds_bucket{tenant="shop", queue="mail", le="5.0"}'
        values: 0+60x10 600x30
      - series: 'tickwheel_lateness_seconds_bucket{tenant="shop", queue="mail", le="10.0"}'
        values: 0+60x10 600x30
      - series: 'tickwheel_lateness_seconds_bucket{tenant="shop", queue="mail", le="+Inf"}'
        values: 0+60x40
    alert_rule_test:
      - {alertname: TickwheelJobsLate, eval_time: 15m}
      - alertname: TickwheelJobsLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: shop, queue: mail}
            exp_annotations:
              summary: "Jobs on shop/mail start up to 10s late"
              runbook: docs/runbook.md#jobs-start-late

  - name: jobs are held back, apart from those that only lack an executor
    interval: 1m
    input_series:
      - series: 'tickwheel_oldest_pending_age_seconds{tenant="shop", queue="mail"}'
        values: 0+60x20
      - series: 'tickwheel_oldest_ready_age_seconds{tenant="shop", queue="mail"}'
        values: 0x20
      - series: 'tickwheel_queue_paused{tenant="shop", queue="mail"}'
        values: 0x20
      - series: 'tickwheel_oldest_pending_age_seconds{tenant="shop", queue="other"}'
        values: 0+60x20
      - series: 'tickwheel_oldest_ready_age_seconds{tenant="shop", queue="other"}'
        values: 0+60x20
      - series: 'tickwheel_queue_paused{tenant="shop", queue="other"}'
        values: 0x20
    alert_rule_test:
      - {alertname: TickwheelJobsHeldBack, eval_time: 15m}
      - alertname: TickwheelJobsHeldBack
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: shop, queue: mail}
            exp_annotations:
              summary: "A job on shop/mail has been held back for 20m 0s"
              runbook: docs/runbook.md#jobs-are-held-back

  - name: jobs wait, and a paused queue is excused
    interval: 1m
    input_series:
      - series: 'tickwheel_oldest_ready_age_seconds{tenant="shop", queue="mail"}'
        values: 0+60x10
      - series: 'tickwheel_queue_paused{tenant="shop", queue="mail"}'
        values: 0x10
      - series: 'tickwheel_oldest_ready_age_seconds{tenant="shop", queue="other"}'
        values: 0+60x10
      - series: 'tickwheel_queue_paused{tenant="shop", queue="other"}'
        values: 1x10
    alert_rule_test:
      - {alertname: TickwheelJobsWaiting, eval_time: 5m}
      - alertname: TickwheelJobsWaiting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: shop, queue: mail}
            exp_annotations:
              summary: "A job on shop/mail has waited 10m 0s"
              runbook: docs/runbook.md#jobs-are-due-and-do-not-start

  - name: a loss is counted, its notice is stored later, and it is cleared
    interval: 1m
    input_series:
      - series: 'tickwheel_data_loss_total{instance="a"}'
        values: 0x5 2x40
      - series: 'tickwheel_data_loss_shards{instance="a"}'
        values: 0x9 2x20 0x15
    alert_rule_test:
      - {alertname: TickwheelDataLoss, eval_time: 5m}
      - alertname: TickwheelDataLoss
        eval_time: 7m
        exp_alerts: &data_loss
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Redis has lost writes that it acknowledged"
              runbook: docs/runbook.md#redis-has-lost-data
      - {alertname: TickwheelDataLoss, eval_time: 25m, exp_alerts: *data_loss}
      - {alertname: TickwheelDataLoss, eval_time: 35m}

  - name: one dead letter
    interval: 1m
    input_series:
      - series: 'tickwheel_events_total{event="deadlettered"}'
        values: 0x5 1x5
    alert_rule_test:
      - {alertname: TickwheelDeadLetters, eval_time: 5m}
      - alertname: TickwheelDeadLetters
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Jobs were dead-lettered in the last 15 minutes"
              runbook: docs/runbook.md#jobs-end-as-dead-letters

  - name: retries rise from 5% to 25%
    interval: 1m
    input_series:
      - series: 'tickwheel_events_total{event="completed"}'
        values: 0+95x20 1975+75x30
      - series: 'tickwheel_events_total{event="retry_scheduled"}'
        values: 0+5x20 125+25x30
    alert_rule_test:
      - {alertname: TickwheelManyRetries, eval_time: 20m}
      - alertname: TickwheelManyRetries
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "25% of attempts fail and are retried"
              runbook: docs/runbook.md#many-jobs-are-retried

  - name: a few retries on a quiet cluster
    interval: 1m
    input_series:
      - series: 'tickwheel_events_total{event="retry_scheduled"}'
        values: 0x10 3x10
    alert_rule_test:
      - {alertname: TickwheelManyRetries, eval_time: 20m}

  - name: a job misses its SLA
    interval: 1m
    input_series:
      - series: 'tickwheel_sla_missed_total'
        values: 0x5 1x5
    alert_rule_test:
      - {alertname: TickwheelSlaMissed, eval_time: 5m}
      - alertname: TickwheelSlaMissed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Jobs missed their SLA in the last 15 minutes"
              runbook: docs/runbook.md#an-sla-was-missed

  - name: two dispatchers name one schedule
    interval: 1m
    input_series:
      - series: 'tickwheel_schedule_sla_missed{tenant="shop", schedule="daily-sales", instance="a"}'
        values: _ _ 1x5
      - series: 'tickwheel_schedule_sla_missed{tenant="shop", schedule="daily-sales", instance="b"}'
        values: _ _ 1x5
    alert_rule_test:
      - {alertname: TickwheelScheduleMissedSla, eval_time: 1m}
      - alertname: TickwheelScheduleMissedSla
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: shop, schedule: daily-sales}
            exp_annotations:
              summary: "The schedule shop/daily-sales missed its SLA"
              runbook: docs/runbook.md#an-sla-was-missed

  - name: planning stops
    interval: 1m
    input_series:
      - series: 'tickwheel_planning_overdue_seconds'
        values: 0x5 60+60x5
    alert_rule_test:
      - {alertname: TickwheelScheduleOverdue, eval_time: 5m}
      - alertname: TickwheelScheduleOverdue
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A schedule has waited 3m 0s for a planner"
              runbook: docs/runbook.md#a-schedule-did-not-run

  - name: a schedule is damaged
    interval: 1m
    input_series:
      - series: 'tickwheel_schedules_damaged'
        values: 0x5 1x5
    alert_rule_test:
      - {alertname: TickwheelScheduleDamaged, eval_time: 5m}
      - alertname: TickwheelScheduleDamaged
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Damaged schedules, which make no jobs: 1"
              runbook: docs/runbook.md#a-schedule-is-damaged

  - name: a handover is excused, and a lasting gap is not
    interval: 1m
    input_series:
      - series: 'tickwheel_shards_unowned{role="dispatcher"}'
        values: 0 8 0 0 16x5
      - series: 'tickwheel_shards_unowned{role="planner"}'
        values: 0x10
    alert_rule_test:
      - {alertname: TickwheelShardUnowned, eval_time: 1m}
      - alertname: TickwheelShardUnowned
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, role: dispatcher}
            exp_annotations:
              summary: "Shards with no dispatcher: 16"
              runbook: docs/runbook.md#a-shard-has-no-owner

  - name: dispatch stops
    interval: 1m
    input_series:
      - series: 'tickwheel_dispatch_overdue_seconds'
        values: 0x5 60+60x5
    alert_rule_test:
      - {alertname: TickwheelDispatchOverdue, eval_time: 5m}
      - alertname: TickwheelDispatchOverdue
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A due job has waited 3m 0s for a dispatcher"
              runbook: docs/runbook.md#jobs-are-overdue

  - name: events pile up
    interval: 1m
    input_series:
      - series: 'tickwheel_events_unrelayed'
        values: 0+50000x10
    alert_rule_test:
      - {alertname: TickwheelAuditLogBehind, eval_time: 5m}
      - alertname: TickwheelAuditLogBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "500k events are waiting for Kafka"
              runbook: docs/runbook.md#the-audit-log-falls-behind

  - name: Kafka goes away
    interval: 1m
    input_series:
      - series: 'tickwheel_reachable{server="kafka"}'
        values: 1x5 0x5
      - series: 'tickwheel_reachable{server="redis"}'
        values: 1x10
    alert_rule_test:
      - {alertname: TickwheelServerUnreachable, eval_time: 6m}
      - alertname: TickwheelServerUnreachable
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, server: kafka}
            exp_annotations:
              summary: "A service cannot reach kafka"
              runbook: docs/runbook.md#redis-or-kafka-cannot-be-reached

  - name: a slow start is excused, and a stall is not
    interval: 1m
    input_series:
      - series: 'tickwheel_ready{role="executor", instance="e1"}'
        values: 0 0 1 1 0x10
    alert_rule_test:
      - {alertname: TickwheelServiceNotReady, eval_time: 1m}
      - alertname: TickwheelServiceNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, role: executor, instance: e1}
            exp_annotations:
              summary: "The executor at e1 makes no progress"
              runbook: docs/runbook.md#a-service-is-not-ready

  - name: the intake stops
    interval: 1m
    input_series:
      - series: tickwheel_intake_lag
        values: 2x10 5000x30
      - series: tickwheel_intake_records_total
        values: 0+100x10 1000x30
    alert_rule_test:
      - {alertname: TickwheelIntakeBehind, eval_time: 5m}
      - alertname: TickwheelIntakeBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "At least 5k intake records have been waiting for a planner"
              runbook: docs/runbook.md#the-intake-falls-behind
      - {alertname: TickwheelIntakeStopped, eval_time: 5m}
      - alertname: TickwheelIntakeStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No planner applies the 5k records that wait in the intake"
              runbook: docs/runbook.md#the-intake-falls-behind

  - name: the intake rejects records, cannot copy them, and loses some
    interval: 1m
    input_series:
      - series: tickwheel_intake_rejected_total
        values: 0x10 3x10
      - series: tickwheel_rejected_topic_refusing
        values: 0x10 1x10
      - series: tickwheel_intake_log_losses_total
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: TickwheelIntakeRejections, eval_time: 5m}
      - alertname: TickwheelIntakeRejections
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Intake records were rejected in the last 15 minutes"
              runbook: docs/runbook.md#intake-records-are-rejected
      - {alertname: TickwheelRejectedTopicRefusing, eval_time: 5m}
      - alertname: TickwheelRejectedTopicRefusing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The rejected topic does not keep whole copies of rejected records"
              runbook: docs/runbook.md#intake-records-are-rejected
      - {alertname: TickwheelIntakeLogLost, eval_time: 5m}
      - alertname: TickwheelIntakeLogLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Kafka lost records of the intake in the last hour"
              runbook: docs/runbook.md#kafka-lost-intake-records

  - name: a clock falls behind
    interval: 1m
    input_series:
      - series: 'tickwheel_clock_skew_seconds{role="planner", instance="p1"}'
        values: 0.2x15 -20x15
    alert_rule_test:
      - {alertname: TickwheelClockSkew, eval_time: 15m}
      - alertname: TickwheelClockSkew
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, role: planner, instance: p1}
            exp_annotations:
              summary: "The clock of p1 is 20s from Redis's"
              runbook: docs/runbook.md#clocks-disagree

  - name: a replica stays away
    interval: 1m
    input_series:
      - series: 'tickwheel_redis_replica_missing{primary="r1"}'
        values: 0x4 1x5
    alert_rule_test:
      - {alertname: TickwheelRedisReplicaMissing, eval_time: 6m}
      - alertname: TickwheelRedisReplicaMissing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, primary: r1}
            exp_annotations:
              summary: "Redis at r1 goes on without a replica"
              runbook: docs/runbook.md#redis-has-lost-its-replica

  - name: Redis fills up, and one with no limit is excused
    interval: 1m
    input_series:
      - series: 'tickwheel_redis_memory_used_bytes{primary="r1"}'
        values: 50x4 95x5
      - series: 'tickwheel_redis_memory_limit_bytes{primary="r1"}'
        values: 100x10
      - series: 'tickwheel_redis_memory_used_bytes{primary="r2"}'
        values: 95x10
      - series: 'tickwheel_redis_memory_limit_bytes{primary="r2"}'
        values: 0x10
    alert_rule_test:
      - {alertname: TickwheelRedisNearlyFull, eval_time: 4m}
      - alertname: TickwheelRedisNearlyFull
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, primary: r1}
            exp_annotations:
              summary: "Redis at r1 uses 95% of its maxmemory"
              runbook: docs/runbook.md#redis-is-full-or-may-evict

  - name: Redis is switched to an evicting policy
    interval: 1m
    input_series:
      - series: 'tickwheel_redis_may_evict{primary="r1"}'
        values: 0x4 1x5
    alert_rule_test:
      - {alertname: TickwheelRedisMayEvict, eval_time: 4m}
      - alertname: TickwheelRedisMayEvict
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, primary: r1}
            exp_annotations:
              summary: "Redis at r1 has a maxmemory-policy that deletes jobs"
              runbook: docs/runbook.md#redis-is-full-or-may-evict

  - name: Redis evicts
    interval: 1m
    input_series:
      - series: 'tickwheel_redis_evicted_keys_total{primary="r1"}'
        values: 3x4 9x5
    alert_rule_test:
      - {alertname: TickwheelRedisEvicted, eval_time: 4m}
      - alertname: TickwheelRedisEvicted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, primary: r1}
            exp_annotations:
              summary: "Redis at r1 evicted keys in the last hour"
              runbook: docs/runbook.md#redis-is-full-or-may-evict

  - name: every planner and dispatcher is gone
    interval: 1m
    input_series:
      - series: 'tickwheel_shards_unowned{role="planner"}'
        values: 0x5 stale
    alert_rule_test:
      - {alertname: TickwheelSilent, eval_time: 5m}
      - alertname: TickwheelSilent
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No planner or dispatcher reports on the cluster"
              runbook: docs/runbook.md#the-metrics-have-stopped
