# helm install eu deploy/helm/stockade -f deploy/helm/regions/eu.yaml
region: eu
nodes:
  # With `--survive region`, one is enough.
  replicas: 3
  secret: eu-nodes
routers:
  secret: eu-routers
