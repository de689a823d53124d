image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # sha256:…, which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required: a Secret with the keys `root-key` and `cluster-secret`. It may also have `metrics-key`, which the
# ServiceMonitor needs, and `other-cluster-secret`, while the cluster's secret is being changed.
existingSecret: ""

# What network files call {secret: NAME}. Each is mounted as a file, so a new value needs no restart.
#   OPENAI: {name: model-keys, key: openai}
networkSecrets: {}

tls:
  # A Secret with `tls.crt` and `tls.key`. With it, the API speaks only HTTPS.
  existingSecret: ""

# How long work may take to finish when a pod stops. Set it above your longest tool timeout.
graceSeconds: 20

# The pods keep their disks and run no node, so that `kubectl exec` can read a data folder or restore into one.
maintenance: false

# Voters hold the quorum, and host rooms.
voters:
  # 1, 3, 5 or 7.
  replicas: 3
  # `required` puts each on its own machine. `preferred` lets them share one, and so fail together.
  podAntiAffinity: required
  # Kubernetes does not let these change after the first install.
  persistence:
    size: 10Gi
    storageClass: ""
  # The limit leaves room for both embedded models.
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  # A `podAntiAffinity` in here replaces the chart's.
  affinity: {}
  topologySpreadConstraints: []

# Workers host rooms, and do not vote. Each holds all the state.
workers:
  replicas: 0
  podAntiAffinity: preferred
  persistence:
    size: 10Gi
    storageClass: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# Gateways only answer requests. Each holds all the state too.
gateways:
  replicas: 0
  podAntiAffinity: preferred
  persistence:
    size: 10Gi
    storageClass: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

service:
  type: ClusterIP
  port: 7700
  annotations: {}
  # Send clients to the gateways alone, instead of to every node.
  gatewaysOnly: false
  # For a NodePort or a LoadBalancer. `Local` keeps the client's address, which WARDROOM_ALLOW needs.
  externalTrafficPolicy: Cluster

ingress:
  enabled: false
  className: ""
  annotations: {}
  # Host names, each of which is served from `/`.
  hosts: []
  # As in an Ingress: [{hosts: [NAME], secretName: NAME}]
  tls: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # As in a ServiceMonitor. With `tls`, give at least the `serverName` that the certificate holds.
  tlsConfig: {}

# Any other setting of a node, such as WARDROOM_ALLOW or OTEL_EXPORTER_OTLP_ENDPOINT, as in a container's `env`.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
priorityClassName: ""
# No token is mounted, since Wardroom never calls Kubernetes.
serviceAccountName: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# The start of every name. A member is known by its pod's name, so never change this or clusterDomain on a release.
fullnameOverride: ""
clusterDomain: cluster.local
