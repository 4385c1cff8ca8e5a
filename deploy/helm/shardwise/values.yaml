image:
  # Where you pushed the image built from deploy/Dockerfile.
  repository: shardwise
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# The proxy's configuration file. `clusters` is required. It is stored in a ConfigMap, so write
# passwords as {env: NAME} or {file: /etc/shardwise/secret/NAME}, and put NAME in existingSecret.
# Each listener must be 0.0.0.0:PORT, and becomes a port of the Service.
config:
  listen:
    http: 0.0.0.0:8123
    native: 0.0.0.0:9000
  admin:
    listen: 0.0.0.0:9363
  clusters: {}

# A Secret whose keys become environment variables, and files in /etc/shardwise/secret.
existingSecret: ""

service:
  type: ClusterIP
  # An HTTP session and KILL QUERY must reach the pod that saw the client's earlier requests.
  sessionAffinity: ClientIP

# Keep this above config.timeouts.drain, which defaults to 30s.
terminationGracePeriodSeconds: 45

# Keep the memory limit above config.limits.exchange_memory plus config.cache.results.
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 4Gi}

# Needs the Prometheus operator.
podMonitor: false

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
