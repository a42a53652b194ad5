apiVersion: 1
providers:
  - name: Tickwheel
    type: file
    options:
      path: /etc/grafana/dashboards
