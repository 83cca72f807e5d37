# Built from deploy/Dockerfile.
image: stockade:0.1.0
imagePullSecrets: []

# This release's region, as `stockade init` was given it. Only for a cluster with several.
region: ""

nodes:
  # They are named RELEASE-node-0 and so on, and found at NAME.RELEASE-nodes:7100.
  replicas: 3
  # Has the files of `stockade cluster bundle --node`, for all of them. A node's container gets only its own.
  secret: stockade-nodes
  # Each needs a machine of its own with the label topology.kubernetes.io/zone. Turn it off only to try the chart.
  mustSpread: true
  storage:
    size: 50Gi
    className: ""
  resources:
    requests: {cpu: "2", memory: 4Gi}
  nodeSelector: {}
  tolerations: []

routers:
  # Has the files of `stockade cluster bundle --router`.
  secret: stockade-routers
  # Has the URL of the Postgres to feed, under the key `url`.
  postgresSecret: ""
  # Of the type kubernetes.io/tls, to serve TLS with.
  tlsSecret: ""
  # Any of the router's variables, such as STOCKADE_TRUSTED_PROXY.
  env: {}
  # A rush is over before an autoscaler has acted, so raise `min` ahead of a sale.
  autoscaling: {min: 2, max: 20, cpuPercent: 50}
  resources:
    requests: {cpu: "1", memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  service:
    type: ClusterIP
    port: 8080
    annotations: {}

# For the Prometheus Operator. The pods also have prometheus.io annotations.
podMonitor: false
