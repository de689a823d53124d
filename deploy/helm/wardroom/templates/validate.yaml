{{- /* The rules that values.schema.json cannot state, or cannot explain. This renders nothing. */}}
{{- if not .Values.image.repository }}
{{- fail "set image.repository to where you pushed the image that deploy/Dockerfile builds" }}
{{- end }}

{{- if not .Values.existingSecret }}
{{- fail "set existingSecret to the name of a Secret with the keys root-key and cluster-secret; `openssl rand -hex 32` makes a good value for each" }}
{{- end }}

{{- if not (regexMatch "^[a-z][a-z0-9-]*$" (include "wardroom.fullname" .)) }}
{{- fail "a Service's name starts with a letter and has no dot, so choose another release name or set fullnameOverride" }}
{{- end }}

{{- $members := add (int .Values.voters.replicas) (int .Values.workers.replicas) (int .Values.gateways.replicas) }}
{{- if gt $members 127 }}
{{- fail (printf "the replicas add up to %d, and at most 127 fit: a cluster has 128 places, and replacing a lost disk needs one" $members) }}
{{- end }}

{{- if and .Values.service.gatewaysOnly (not .Values.gateways.replicas) }}
{{- fail "service.gatewaysOnly needs gateways.replicas of 1 or more" }}
{{- end }}

{{- if and .Values.ingress.enabled (not .Values.ingress.hosts) }}
{{- fail "ingress.enabled needs a name in ingress.hosts" }}
{{- end }}

{{- if and .Values.serviceMonitor.enabled .Values.tls.existingSecret (not .Values.serviceMonitor.tlsConfig) }}
{{- fail "Prometheus dials pods by address, so with tls set serviceMonitor.tlsConfig.serverName to a name in the certificate" }}
{{- end }}

{{- $taken := list "WARDROOM_TLS_CERT" "WARDROOM_TLS_KEY" }}
{{- range $role := list "voter" "worker" }}
{{- range include "wardroom.env" (dict "root" $ "role" $role) | fromYamlArray }}
{{- $taken = append $taken (trimSuffix "_FILE" .name) }}
{{- end }}
{{- end }}
{{- range .Values.extraEnv }}
{{- if has (trimSuffix "_FILE" .name) $taken }}
{{- fail (printf "extraEnv may not set %s, which the chart sets from its other values" .name) }}
{{- end }}
{{- if and (hasPrefix "WARDROOM_SECRET_" .name) (not (hasSuffix "_FILE" .name)) (hasKey . "value") }}
{{- fail (printf "extraEnv gives %s in plain text; put it in a Secret, and name that in networkSecrets" .name) }}
{{- end }}
{{- if and (regexMatch "^OTEL_EXPORTER_OTLP_.*HEADERS$" .name) (hasKey . "value") }}
{{- fail (printf "extraEnv gives %s in plain text, and it usually holds a key; use valueFrom" .name) }}
{{- end }}
{{- end }}
