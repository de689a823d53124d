apiVersion: v1
kind: Service
metadata:
  name: {{ include "wardroom.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "wardroom.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  {{- end }}
  selector:
    {{- include "wardroom.selector" . | nindent 4 }}
    {{- if .Values.service.gatewaysOnly }}
    app.kubernetes.io/component: gateway
    {{- end }}
  ports:
    - name: api
      port: {{ int .Values.service.port }}
      targetPort: api
      appProtocol: {{ include "wardroom.scheme" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "wardroom.fullname" . }}-headless
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "wardroom.labels" . | nindent 4 }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  # Nodes must find each other to become ready, and their metrics matter most when they are not.
  publishNotReadyAddresses: true
  selector: {{- include "wardroom.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 7700, targetPort: api}
    - {name: peer, port: 7701, targetPort: peer}
