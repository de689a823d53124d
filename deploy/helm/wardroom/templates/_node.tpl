{{/* The parts of a node's pod. Each takes `root`, `role`, and that role's `values`. */}}

{{- define "wardroom.env" -}}
{{- $root := .root -}}
{{- $domain := include "wardroom.domain" $root -}}
{{- $voters := list -}}
{{- range until (int $root.Values.voters.replicas) -}}
{{- $name := printf "%s-voter-%d" (include "wardroom.fullname" $root) . -}}
{{- $address := printf "%s.%s:7701" $name $domain -}}
{{- $voters = append $voters (eq $.role "voter" | ternary (printf "%s=%s" $name $address) $address) -}}
{{- end -}}
- name: WARDROOM_NODE
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- {name: WARDROOM_ROLE, value: {{ .role }}}
- name: {{ eq .role "voter" | ternary "WARDROOM_PEERS" "WARDROOM_JOIN" }}
  value: {{ join "," $voters | quote }}
- {name: WARDROOM_ADVERTISE, value: "$(WARDROOM_NODE).{{ $domain }}:7701"}
- {name: WARDROOM_PEER_LISTEN, value: "0.0.0.0:7701"}
- {name: WARDROOM_LISTEN, value: "0.0.0.0:7700"}
- {name: WARDROOM_DATA, value: /var/lib/wardroom}
- {name: WARDROOM_GRACE, value: {{ int $root.Values.graceSeconds }}s}
{{- range $key, $optional := dict "root-key" false "cluster-secret" false "other-cluster-secret" true "metrics-key" (not $root.Values.serviceMonitor.enabled) }}
- name: WARDROOM_{{ $key | upper | replace "-" "_" }}
  valueFrom:
    secretKeyRef: {name: {{ quote $root.Values.existingSecret }}, key: {{ $key }}, optional: {{ $optional }}}
{{- end }}
{{- range $name, $_ := $root.Values.networkSecrets }}
- {name: WARDROOM_SECRET_{{ $name }}_FILE, value: /etc/wardroom/secrets/{{ $name }}}
{{- end }}
{{- if $root.Values.tls.existingSecret }}
- {name: WARDROOM_TLS_CERT, value: /etc/wardroom/tls/tls.crt}
- {name: WARDROOM_TLS_KEY, value: /etc/wardroom/tls/tls.key}
{{- end }}
{{- end }}

{{- define "wardroom.antiAffinity" -}}
{{- $selector := dict "matchLabels" (include "wardroom.roleSelector" . | fromYaml) -}}
{{- $machine := dict "labelSelector" $selector "topologyKey" "kubernetes.io/hostname" -}}
{{- $zone := dict "labelSelector" $selector "topologyKey" "topology.kubernetes.io/zone" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 100, podAffinityTerm: {{ toJson $zone }}}
  {{- if eq .values.podAntiAffinity "preferred" }}
    - {weight: 100, podAffinityTerm: {{ toJson $machine }}}
  {{- else }}
  requiredDuringSchedulingIgnoredDuringExecution:
    - {{ toJson $machine }}
  {{- end }}
{{- end }}

{{- define "wardroom.node" -}}
{{- $all := .root.Values -}}
{{- $scheme := include "wardroom.scheme" .root | upper -}}
{{ include "wardroom.pod" .root }}
{{ include "wardroom.placement" .values }}
affinity:
  {{- with .values.affinity }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if not (hasKey .values.affinity "podAntiAffinity") }}
  {{- include "wardroom.antiAffinity" . | nindent 2 }}
  {{- end }}
{{- with .values.topologySpreadConstraints }}
topologySpreadConstraints: {{- toYaml . | nindent 2 }}
{{- end }}
# The pause before SIGTERM, the node's grace, and 10 s to close its store.
terminationGracePeriodSeconds: {{ add 5 (int $all.graceSeconds) 10 }}
containers:
  - name: wardroom
    {{- include "wardroom.container" .root | nindent 4 }}
    env:
      {{- include "wardroom.env" . | nindent 6 }}
      {{- with $all.extraEnv }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    ports:
      - {name: api, containerPort: 7700}
      - {name: peer, containerPort: 7701}
    {{- if $all.maintenance }}
    command: [bash, -c, "trap exit TERM; sleep infinity & wait"]
    {{- else }}
    args: [up]
    # Only readiness asks for a quorum. A restart would not bring one back.
    startupProbe:
      httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
      periodSeconds: 2
      timeoutSeconds: 2
      failureThreshold: 300
    livenessProbe:
      httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
      periodSeconds: 5
      timeoutSeconds: 4
      failureThreshold: 3
    lifecycle:
      # The pod leaves the Service before it stops listening.
      preStop: {sleep: {seconds: 5}}
    {{- end }}
    resources: {{- toYaml .values.resources | nindent 6 }}
    volumeMounts:
      - {name: data, mountPath: /var/lib/wardroom}
      # The embedded models are downloaded here, once for each disk.
      - {name: data, mountPath: /home/wardroom, subPath: home}
      - {name: tmp, mountPath: /tmp}
      {{- if $all.networkSecrets }}
      - {name: secrets, mountPath: /etc/wardroom/secrets, readOnly: true}
      {{- end }}
      {{- if $all.tls.existingSecret }}
      - {name: tls, mountPath: /etc/wardroom/tls, readOnly: true}
      {{- end }}
      {{- with $all.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with $all.networkSecrets }}
  - name: secrets
    projected:
      defaultMode: 0440
      sources:
        {{- range $name, $from := . }}
        - secret: {name: {{ quote $from.name }}, items: [{key: {{ quote $from.key }}, path: {{ quote $name }}}]}
        {{- end }}
  {{- end }}
  {{- with $all.tls.existingSecret }}
  - name: tls
    secret: {secretName: {{ quote . }}, defaultMode: 0440}
  {{- end }}
  {{- with $all.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
