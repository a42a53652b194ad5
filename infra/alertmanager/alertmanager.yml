route:
  receiver: webhook
  group_by: [alertname]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h

receivers:
  - name: webhook
    webhook_configs:
      # This one only logs. Put your chat's or pager's URL here.
      - url: http://alert-log:8080/
        send_resolved: true

# One cause, one page.
inhibit_rules:
  - source_matchers: ['alertname="TickwheelShardUnowned"', 'role="planner"']
    target_matchers: ['alertname="TickwheelScheduleOverdue"']
  - source_matchers: ['alertname="TickwheelShardUnowned"', 'role="dispatcher"']
    target_matchers: ['alertname="TickwheelDispatchOverdue"']
  - source_matchers: ['alertname="TickwheelServerUnreachable"']
    target_matchers: ['alertname="TickwheelServiceNotReady"']
