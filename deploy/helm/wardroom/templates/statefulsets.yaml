{{- /* Workers and gateways need lasting names too: a new pod then takes its own place, and leaves no dead member. */}}
{{- range $role := list "voter" "worker" "gateway" }}
{{- $values := get $.Values (printf "%ss" $role) }}
{{- $node := dict "root" $ "role" $role "values" $values }}
{{- if $values.replicas }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "wardroom.fullname" $ }}-{{ $role }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "wardroom.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ int $values.replicas }}
  serviceName: {{ include "wardroom.fullname" $ }}-headless
  # No voter is ready until the others have started. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  minReadySeconds: 5
  {{- if ne $role "voter" }}
  # These disks hold only copies, and one whose member was removed could not be used again.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}
  {{- end }}
  selector:
    matchLabels: {{- include "wardroom.roleSelector" $node | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "wardroom.roleSelector" $node | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec: {{- include "wardroom.node" $node | nindent 6 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $values.persistence.size }}}
{{- end }}
{{- end }}
