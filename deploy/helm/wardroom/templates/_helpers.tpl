{{/* A StatefulSet's name has at most 52 characters, and "-gateway" takes 8. */}}
{{- define "wardroom.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "wardroom.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes `root` and `role`. */}}
{{- define "wardroom.roleSelector" -}}
{{ include "wardroom.selector" .root }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "wardroom.labels" -}}
{{ include "wardroom.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "wardroom.scheme" -}}
{{ empty .Values.tls.existingSecret | ternary "http" "https" }}
{{- end }}

{{/* What follows a pod's name in DNS. The last dot spares each look-up the search path. */}}
{{- define "wardroom.domain" -}}
{{ include "wardroom.fullname" . }}-headless.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}.
{{- end }}

{{/* What the nodes' pods and the Jobs' have in common. */}}
{{- define "wardroom.pod" -}}
automountServiceAccountToken: false
# Kubernetes would make variables such as WARDROOM_PORT of the Services' names.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "wardroom.container" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Takes a role's values. */}}
{{- define "wardroom.placement" -}}
nodeSelector: {{- merge (dict) .nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
