global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # The alert rules expect this name.
  - job_name: wardroom
    authorization: {credentials_file: /tmp/metrics.key}
    static_configs:
      - targets: ["node-a:7700", "node-b:7700", "node-c:7700"]
