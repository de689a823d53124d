{{- range $role := list "voter" "worker" "gateway" }}
{{- if (get $.Values (printf "%ss" $role)).replicas }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "wardroom.fullname" $ }}-{{ $role }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "wardroom.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  {{- if ne $role "voter" }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {{- include "wardroom.roleSelector" (dict "root" $ "role" $role) | nindent 6 }}
{{- end }}
{{- end }}
