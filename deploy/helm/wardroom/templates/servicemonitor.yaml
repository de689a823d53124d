{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "wardroom.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "wardroom.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  # This makes the job `wardroom`, as the alert rules and the dashboard expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "wardroom.roleSelector" (dict "root" . "role" "headless") | nindent 6 }}
  endpoints:
    - port: api
      path: /metrics
      scheme: {{ include "wardroom.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        type: Bearer
        credentials: {name: {{ quote .Values.existingSecret }}, key: metrics-key}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
      relabelings:
        # A pod keeps its name, and not its address.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}
