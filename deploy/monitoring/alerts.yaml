# Prometheus rules for nodes that are scraped as the job `wardroom`. Figures named wardroom_cluster_* are the same on
# every node, so they are taken with max, and all others with sum. Results keep `namespace`, where there is one, so that
# clusters in different namespaces of Kubernetes stay apart.
groups:
  - name: wardroom-cluster
    rules:
      - alert: WardroomNotScraped
        expr: absent(up{job="wardroom"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node answers Prometheus.
          description: If the nodes run, check the job's name, its key (WARDROOM_METRICS_KEY) and their --allow.
      - alert: WardroomNodeNotScraped
        expr: up{job="wardroom"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          description: No alert about its disk, its clock or its certificate can fire until it does.
      - alert: WardroomNoQuorum
        expr: max by (namespace) (wardroom_raft_quorum) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The cluster has no quorum, so requests get 503.
          description: Run `wardroom doctor` with the root key. It names the voters that are missing.
      - alert: WardroomNodeDown
        expr: max by (namespace) (wardroom_cluster_nodes{health="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the members are down."
          description: Their rooms have moved. Start them, or `wardroom cluster remove` those that are gone for good.
      - alert: WardroomFailingOver
        expr: sum by (namespace) (increase(wardroom_failovers_total[30m])) > 3 or max by (namespace) (increase(wardroom_leader_changes_total[30m])) > 6
        labels: {severity: warning}
        annotations:
          summary: Nodes or leaders keep being lost.
          description: Look for starved CPUs, slow syncs or a slow link. A longer --heartbeat tolerates more.
      - alert: WardroomNodeRestarting
        expr: changes(process_start_time_seconds{job="wardroom"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          description: The last line of its log says why it exited, unless it was killed for its memory.
      - alert: WardroomReplicaLagging
        expr: wardroom_raft_lag_entries > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} entries behind."
          description: Check its disk and its link to the leader.
      - alert: WardroomReplicasDiffer
        expr: wardroom_replicas_differ == 1
        labels: {severity: critical}
        annotations:
          summary: "`wardroom cluster verify` found replicas that differ."
          description: Take a backup, empty the odd node's data folder, let it join again, and verify through the same node.
      - alert: WardroomSlowDisk
        expr: histogram_quantile(0.99, rate(wardroom_raft_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes long to sync its log."
          description: Every write waits for a quorum's syncs. Give the data folder an SSD of its own.
      - alert: WardroomDiskNearlyFull
        expr: wardroom_disk_free_bytes < clamp(wardroom_disk_size_bytes / 20, 256 * 2^20, 5 * 2^30)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left."
          description: It exits when that is gone. Give it more room, or set `retention` in the network files.
      - alert: WardroomDiskFilling
        expr: predict_linear(wardroom_disk_free_bytes[6h], 24 * 3600) < 0 and wardroom_disk_free_bytes < wardroom_disk_size_bytes / 2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will fill its disk within a day."
          description: Give it more room, or set `retention` in the network files.
      - alert: WardroomClockSkew
        expr: abs(wardroom_clock_offset_seconds) > 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from the others'."
          description: A fast clock makes deadlines and expiries come early for the whole cluster. Run NTP.
      - alert: WardroomCertificateExpiring
        expr: (wardroom_tls_expiry_timestamp_seconds > 0) - time() < 2 * 24 * 3600
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has under two days left."
          description: Put a new pair in its files. If one is there, `wardroom doctor` says why it is not served.

  - name: wardroom-work
    rules:
      - alert: WardroomRequestsFailing
        expr: >-
          sum by (namespace) (rate(wardroom_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
          / sum by (namespace) (rate(wardroom_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."
          description: 502 is a model's fault; 503 is no quorum, a lost host or overload. Run `wardroom doctor`.
      - alert: WardroomOverloaded
        expr: rate(wardroom_denials_total{reason="overload"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is turning requests away."
          description: Its log names the limit. Add gateways or workers, or give keys a rate.
      - alert: WardroomModelFailing
        expr: >-
          sum by (namespace, network, model) (rate(wardroom_model_calls_total{outcome=~"unavailable|cut_off|refused"}[5m]))
          / sum by (namespace, network, model) (rate(wardroom_model_calls_total[5m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to the model {{ $labels.model }} of {{ $labels.network }} fail."
          description: Run `wardroom doctor`, which tries each model's server from each node.
      - alert: WardroomToolFailing
        expr: >-
          sum by (namespace, network, tool) (rate(wardroom_tool_calls_total{outcome=~"not_sent|unknown"}[5m]))
          / sum by (namespace, network, tool) (rate(wardroom_tool_calls_total[5m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to the tool {{ $labels.tool }} of {{ $labels.network }} get no answer."
          description: "`wardroom task logs` shows each fault."
      - alert: WardroomTasksFailing
        expr: >-
          max by (namespace, network) (rate(wardroom_cluster_tasks_ended_total{outcome="failed"}[15m]))
          / sum by (namespace, network) (max by (namespace, network, outcome) (rate(wardroom_cluster_tasks_ended_total[15m]))) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks of {{ $labels.network }} fail."
          description: "`wardroom task list --state failed` shows them."
      - alert: WardroomQueueStuck
        expr: min by (namespace, network) (wardroom_cluster_queue_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A task of {{ $labels.network }} has been ready for {{ $value | humanizeDuration }}."
          description: Raise the room's `max_tasks`, the model's `concurrency` or --max-tasks, or add workers.
      - alert: WardroomOutcomeUnknown
        expr: max by (namespace, network) (increase(wardroom_cluster_unknown_outcomes_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A call of {{ $labels.network }} may or may not have taken effect."
          description: It is not sent again until a person decides. See `wardroom board`.
      - alert: WardroomUndoFailed
        expr: sum by (namespace) (increase(wardroom_undos_total{outcome="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A workflow could not take back one of its steps.
          description: The failed task's error names the step, which a person must now undo.
      - alert: WardroomActorsRestarting
        expr: sum by (namespace, actor) (increase(wardroom_actor_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Actors of the kind {{ $labels.actor }} keep failing."
          description: The node's log gives the cause.
      - alert: WardroomWebhookFailing
        expr: sum by (namespace) (rate(wardroom_webhook_deliveries_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A webhook does not take its events.
          description: They are kept, and tried again. GET /v1/networks/{n}/webhooks says which and why.
      - alert: WardroomSpansDropped
        expr: rate(wardroom_spans_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The collector does not get all the spans of {{ $labels.instance }}."
          description: Requests are not slowed. `wardroom doctor` gives the cause.
