{{- range $when := list "pre" "post" }}
{{- with $ }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "wardroom.fullname" . }}-{{ $when }}-retire
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "wardroom.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $when }}-upgrade,{{ $when }}-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  # One that Helm has given up on must not start later, and remove members then.
  activeDeadlineSeconds: {{ add 240 (int .Values.graceSeconds) }}
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      # Under another name, so that no Service takes this pod for a node.
      {{- $labels := dict "app.kubernetes.io/name" "wardroom-retire" "app.kubernetes.io/instance" .Release.Name }}
      labels: {{- merge $labels .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "wardroom.pod" . | nindent 6 }}
      {{- include "wardroom.placement" .Values.voters | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: retire
          {{- include "wardroom.container" . | nindent 10 }}
          command:
            - bash
            - -c
            - |
              {{- /* Kubernetes reads $(NAME) in a command as a variable, and $$ as a plain dollar. */}}
              {{- .Files.Get "files/retire.sh" | trim | replace "$(" "$$(" | nindent 14 }}
          env:
            - {name: WHEN, value: {{ $when }}}
            - {name: PREFIX, value: {{ include "wardroom.fullname" . | quote }}}
            - {name: DOMAIN, value: {{ include "wardroom.domain" . | quote }}}
            - {name: SCHEME, value: {{ include "wardroom.scheme" . }}}
            - {name: VOTERS, value: "{{ int .Values.voters.replicas }}"}
            - {name: WORKERS, value: "{{ int .Values.workers.replicas }}"}
            - {name: GATEWAYS, value: "{{ int .Values.gateways.replicas }}"}
            - name: WARDROOM_KEY
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.existingSecret }}, key: root-key}
            {{- if .Values.tls.existingSecret }}
            - {name: WARDROOM_TLS_CERT, value: /etc/wardroom/tls/tls.crt}
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/wardroom/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}]}
        {{- end }}
{{- end }}
{{- end }}
