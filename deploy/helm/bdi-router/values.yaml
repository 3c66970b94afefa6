# Required: the image that you built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []

# Required: the https URL that parties use.
publicURL: ""

# Give one of these two.
# A secret of type kubernetes.io/tls, which serves HTTP and NATS.
tlsSecret: ""
# A proxy provides TLS. The router then serves plain HTTP in the cluster, and
# NATS only over WebSocket at that port.
behindProxy: false

# One node, or a cluster of three.
replicas: 1
# Required for three: a secret whose key `secret` has 32 characters or more. The
# chart makes none, as rendering it anew would lock an upgraded node out.
clusterSecret: ""
# No two nodes run where this label is the same. Empty allows it, for a trial.
spreadBy: kubernetes.io/hostname

# Any other flag of `bdi-router serve`. It goes into a ConfigMap. These budgets fit storage.size.
config:
  log-format: json
  disk-budget: 30GiB
  audit-budget: 5GiB
  operation-files: 10GiB

# Secrets with files that config names. Each is mounted at /etc/bdi-router/secrets/NAME.
secrets: []

storage:
  size: 50Gi
  # The cluster's default unless given. It must honour fsync and file locks.
  className: ""

service:
  type: ClusterIP
  annotations: {}

resources:
  requests:
    cpu: 500m
    memory: 1Gi

podAnnotations: {}
nodeSelector: {}
tolerations: []
