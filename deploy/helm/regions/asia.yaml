# helm install asia deploy/helm/stockade -f deploy/helm/regions/asia.yaml
region: asia
nodes:
  # With `--survive region`, one is enough.
  replicas: 3
  secret: asia-nodes
routers:
  secret: asia-routers
