# Every expression is a measure compared with a threshold, which is the number to tune.
# Planners and dispatchers all export the same cluster-wide gauges, hence `max`.
groups:
  - name: tickwheel-jobs
    rules:
      - alert: TickwheelJobsLate
        expr: histogram_quantile(0.99, sum by (tenant, queue, le) (rate(tickwheel_lateness_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Jobs on {{ $labels.tenant }}/{{ $labels.queue }} start up to {{ humanizeDuration $value }} late"
          runbook: docs/runbook.md#jobs-start-late

      # Lateness is measured at the start, so it says nothing of jobs that never start.
      - alert: TickwheelJobsWaiting
        expr: max by (tenant, queue) (tickwheel_oldest_ready_age_seconds * (1 - tickwheel_queue_paused)) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A job on {{ $labels.tenant }}/{{ $labels.queue }} has waited {{ humanizeDuration $value }}"
          runbook: docs/runbook.md#jobs-are-due-and-do-not-start

      # To wait for a key is by design, so this is slower and milder.
      - alert: TickwheelJobsHeldBack
        expr: >
          max by (tenant, queue) (
            tickwheel_oldest_pending_age_seconds * (1 - tickwheel_queue_paused)
            * (tickwheel_oldest_pending_age_seconds > bool tickwheel_oldest_ready_age_seconds)
          ) > 900
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.tenant }}/{{ $labels.queue }} has been held back for {{ humanizeDuration $value }}"
          runbook: docs/runbook.md#jobs-are-held-back

      # The gauge stands until the notice is cleared. The counter covers a Redis that cannot store the notice.
      - alert: TickwheelDataLoss
        expr: max(tickwheel_data_loss_shards or sum(increase(tickwheel_data_loss_total[5m]))) > 0
        labels: {severity: critical}
        annotations:
          summary: "Redis has lost writes that it acknowledged"
          runbook: docs/runbook.md#redis-has-lost-data

      - alert: TickwheelDeadLetters
        expr: sum(increase(tickwheel_events_total{event="deadlettered"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs were dead-lettered in the last 15 minutes"
          runbook: docs/runbook.md#jobs-end-as-dead-letters

      # The share of attempts that were retried. The floor keeps a few retries on a quiet cluster from counting.
      - alert: TickwheelManyRetries
        expr: >-
          sum(increase(tickwheel_events_total{event="retry_scheduled"}[15m]))
          / clamp_min(sum(increase(tickwheel_events_total{event=~"completed|retry_scheduled|deadlettered"}[15m])), 100)
          > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ humanizePercentage $value }} of attempts fail and are retried"
          runbook: docs/runbook.md#many-jobs-are-retried

      - alert: TickwheelSlaMissed
        expr: sum(increase(tickwheel_sla_missed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs missed their SLA in the last 15 minutes"
          runbook: docs/runbook.md#an-sla-was-missed

  - name: tickwheel-schedules
    rules:
      - alert: TickwheelScheduleMissedSla
        expr: max by (tenant, schedule) (tickwheel_schedule_sla_missed) > 0
        labels: {severity: critical}
        annotations:
          summary: "The schedule {{ $labels.tenant }}/{{ $labels.schedule }} missed its SLA"
          runbook: docs/runbook.md#an-sla-was-missed

      - alert: TickwheelScheduleOverdue
        expr: max(tickwheel_planning_overdue_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A schedule has waited {{ humanizeDuration $value }} for a planner"
          runbook: docs/runbook.md#a-schedule-did-not-run

      - alert: TickwheelScheduleDamaged
        expr: max(tickwheel_schedules_damaged) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Damaged schedules, which make no jobs: {{ $value }}"
          runbook: docs/runbook.md#a-schedule-is-damaged

  - name: tickwheel-intake
    rules:
      # The least lag of ten minutes is above zero only if planners never caught up in that time.
      - alert: TickwheelIntakeBehind
        expr: max(min_over_time(tickwheel_intake_lag[10m])) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "At least {{ humanize $value }} intake records have been waiting for a planner"
          runbook: docs/runbook.md#the-intake-falls-behind

      # This catches a few records that wait for ever, on an intake too quiet for the rule above.
      - alert: TickwheelIntakeStopped
        expr: >-
          max(tickwheel_intake_lag)
          * ((sum(increase(tickwheel_intake_records_total[5m])) or vector(0)) == bool 0)
          > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No planner applies the {{ humanize $value }} records that wait in the intake"
          runbook: docs/runbook.md#the-intake-falls-behind

      - alert: TickwheelIntakeRejections
        expr: sum(increase(tickwheel_intake_rejected_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Intake records were rejected in the last 15 minutes"
          runbook: docs/runbook.md#intake-records-are-rejected

      - alert: TickwheelRejectedTopicRefusing
        expr: max(tickwheel_rejected_topic_refusing) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The rejected topic does not keep whole copies of rejected records"
          runbook: docs/runbook.md#intake-records-are-rejected

      - alert: TickwheelIntakeLogLost
        expr: sum(increase(tickwheel_intake_log_losses_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka lost records of the intake in the last hour"
          runbook: docs/runbook.md#kafka-lost-intake-records

  - name: tickwheel-redis
    rules:
      - alert: TickwheelRedisReplicaMissing
        expr: max by (primary) (tickwheel_redis_replica_missing) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Redis at {{ $labels.primary }} goes on without a replica"
          runbook: docs/runbook.md#redis-has-lost-its-replica

      # A Redis with no maxmemory has a limit of 0, and counts as empty.
      - alert: TickwheelRedisNearlyFull
        expr: >-
          max by (primary) (tickwheel_redis_memory_used_bytes * sgn(tickwheel_redis_memory_limit_bytes)
          / clamp_min(tickwheel_redis_memory_limit_bytes, 1))
          > 0.9
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Redis at {{ $labels.primary }} uses {{ humanizePercentage $value }} of its maxmemory"
          runbook: docs/runbook.md#redis-is-full-or-may-evict

      - alert: TickwheelRedisMayEvict
        expr: max by (primary) (tickwheel_redis_may_evict) > 0
        labels: {severity: critical}
        annotations:
          summary: "Redis at {{ $labels.primary }} has a maxmemory-policy that deletes jobs"
          runbook: docs/runbook.md#redis-is-full-or-may-evict

      - alert: TickwheelRedisEvicted
        expr: max by (primary) (increase(tickwheel_redis_evicted_keys_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Redis at {{ $labels.primary }} evicted keys in the last hour"
          runbook: docs/runbook.md#redis-is-full-or-may-evict

  - name: tickwheel-cluster
    rules:
      - alert: TickwheelShardUnowned
        expr: max by (role) (tickwheel_shards_unowned) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Shards with no {{ $labels.role }}: {{ $value }}"
          runbook: docs/runbook.md#a-shard-has-no-owner

      - alert: TickwheelDispatchOverdue
        expr: max(tickwheel_dispatch_overdue_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A due job has waited {{ humanizeDuration $value }} for a dispatcher"
          runbook: docs/runbook.md#jobs-are-overdue

      - alert: TickwheelAuditLogBehind
        expr: max(tickwheel_events_unrelayed) > 100000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ humanize $value }} events are waiting for Kafka"
          runbook: docs/runbook.md#the-audit-log-falls-behind

      - alert: TickwheelServerUnreachable
        expr: min by (server) (tickwheel_reachable) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A service cannot reach {{ $labels.server }}"
          runbook: docs/runbook.md#redis-or-kafka-cannot-be-reached

      - alert: TickwheelServiceNotReady
        expr: min by (role, instance) (tickwheel_ready) < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} at {{ $labels.instance }} makes no progress"
          runbook: docs/runbook.md#a-service-is-not-ready

      - alert: TickwheelClockSkew
        expr: max by (role, instance) (abs(tickwheel_clock_skew_seconds)) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ humanizeDuration $value }} from Redis's"
          runbook: docs/runbook.md#clocks-disagree

      # With no such gauge, most of the rules above are blind.
      - alert: TickwheelSilent
        expr: (count(tickwheel_shards_unowned) or vector(0)) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No planner or dispatcher reports on the cluster"
          runbook: docs/runbook.md#the-metrics-have-stopped
