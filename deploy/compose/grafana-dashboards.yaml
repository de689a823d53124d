apiVersion: 1
providers:
  - name: Wardroom
    type: file
    options: {path: /etc/grafana/dashboards}
