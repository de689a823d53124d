# For `promtool test rules`: which alerts fire, for series that are made up. Each step is one minute.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a sound cluster, with one node that is cut off
    interval: 1m
    input_series:
      - {series: 'up{job="wardroom",instance="a"}', values: 1x40}
      - {series: 'wardroom_raft_quorum{instance="a"}', values: 1x40}
      - {series: 'wardroom_raft_quorum{instance="b"}', values: 0x40}
      - {series: 'wardroom_cluster_nodes{instance="a",health="down"}', values: 0x40}
      - {series: 'wardroom_tls_expiry_timestamp_seconds{instance="a"}', values: 0x40}
      - {series: 'wardroom_cluster_queue_age_seconds{instance="a",network="acme"}', values: 3x40}
      - {series: 'wardroom_cluster_queue_age_seconds{instance="b",network="acme"}', values: 0+60x40}
      - {series: 'wardroom_disk_free_bytes{instance="a"}', values: 100000000000x40}
      - {series: 'wardroom_disk_size_bytes{instance="a"}', values: 4000000000000x40}
      - {series: 'wardroom_http_requests_total{route="/readyz",status="503"}', values: 0+60x40}
      - {series: 'wardroom_http_requests_total{route="/v1/chat",status="200"}', values: 0+99x40}
      - {series: 'wardroom_http_requests_total{route="/v1/chat",status="502"}', values: 0+1x40}
      - {series: 'wardroom_cluster_tasks_ended_total{instance="a",network="acme",outcome="done"}', values: 0+9x40}
      - {series: 'wardroom_cluster_tasks_ended_total{instance="a",network="acme",outcome="failed"}', values: 0+1x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}

  - name: everything goes wrong
    interval: 1m
    input_series:
      - {series: 'wardroom_raft_quorum{namespace="x",instance="a"}', values: 0x120}
      - {series: 'wardroom_raft_quorum{namespace="y",instance="b"}', values: 1x120}
      - {series: 'wardroom_cluster_nodes{namespace="y",instance="b",health="down"}', values: 1x120}
      - {series: 'up{job="wardroom"}', values: 0x120}
      - {series: 'wardroom_tls_expiry_timestamp_seconds', values: 90000x120}
      - {series: 'wardroom_failovers_total', values: 0+1x120}
      - {series: 'process_start_time_seconds{job="wardroom"}', values: 0+60x120}
      - {series: 'wardroom_raft_lag_entries', values: 20000x120}
      - {series: 'wardroom_replicas_differ', values: 1x120}
      - {series: 'wardroom_raft_sync_seconds_bucket{le="0.25"}', values: 0+1x120}
      - {series: 'wardroom_raft_sync_seconds_bucket{le="1"}', values: 0+2x120}
      - {series: 'wardroom_raft_sync_seconds_bucket{le="+Inf"}', values: 0+2x120}
      - {series: 'wardroom_disk_free_bytes', values: 400000000-1000000x120}
      - {series: 'wardroom_disk_size_bytes', values: 10000000000x120}
      - {series: 'wardroom_clock_offset_seconds', values: -30x120}
      - {series: 'wardroom_http_requests_total{route="/v1/chat",status="503"}', values: 0+9x120}
      - {series: 'wardroom_denials_total{reason="overload"}', values: 0+9x120}
      - {series: 'wardroom_model_calls_total{model="default",outcome="unavailable"}', values: 0+9x120}
      - {series: 'wardroom_tool_calls_total{tool="pay",outcome="not_sent"}', values: 0+9x120}
      - {series: 'wardroom_cluster_tasks_ended_total{network="acme",outcome="failed"}', values: 0+9x120}
      - {series: 'wardroom_cluster_queue_age_seconds{network="acme"}', values: 0+60x120}
      - {series: 'wardroom_cluster_unknown_outcomes_total{network="acme"}', values: 0+1x120}
      - {series: 'wardroom_undos_total{outcome="failed"}', values: 0+1x120}
      - {series: 'wardroom_actor_restarts_total{actor="room"}', values: 0+1x120}
      - {series: 'wardroom_webhook_deliveries_total{outcome="failed"}', values: 0+1x120}
      - {series: 'wardroom_spans_dropped_total', values: 0+1x120}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 2h
        exp_samples: [{labels: '{}', value: 24}]
      - expr: count by (alertname, namespace) (ALERTS{namespace!=""})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="WardroomNoQuorum",namespace="x"}', value: 1}
          - {labels: '{alertname="WardroomNodeDown",namespace="y"}', value: 1}
