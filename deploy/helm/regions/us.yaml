# helm install us deploy/helm/stockade -f deploy/helm/regions/us.yaml
region: us
nodes:
  # With `--survive region`, one is enough.
  replicas: 3
  secret: us-nodes
routers:
  secret: us-routers
