# A whole installation on one machine. See docs/deployment.md.
name: stockade

x-stockade: &stockade
  image: stockade
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  environment: &environment
    STOCKADE_CLUSTER: /etc/stockade
    STOCKADE_OPS_LISTEN: 0.0.0.0:7200
    STOCKADE_LOG_FORMAT: json

x-server: &server
  <<: *stockade
  restart: unless-stopped
  stop_grace_period: 30s
  ulimits: {nofile: 262144}
  depends_on:
    setup: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, -fs, "http://localhost:7200/readyz"]
    interval: 5s
    start_period: 1m

x-router: &router
  <<: *server
  command: [stockade, router, --listen=0.0.0.0:8080]
  volumes: [files-router:/etc/stockade:ro]
  environment:
    <<: *environment
    STOCKADE_POSTGRES: postgres://shop:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres:5432/shop
    # Docker takes its networks from these, and no router's port is published.
    STOCKADE_TRUSTED_PROXY: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16

services:
  # Only this one has the whole cluster's folder. It gives each of the others a volume with that one's own files.
  setup:
    <<: *stockade
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command:
      - sh
      - -ec
      - |
        [ -e /etc/stockade/cluster.toml ] ||
          stockade init /etc/stockade --node a=node-a:7100 --node b=node-b:7100 --node c=node-c:7100
        stockade cluster bundle --node a /srv/bundles/a
        stockade cluster bundle --node b /srv/bundles/b
        stockade cluster bundle --node c /srv/bundles/c
        stockade cluster bundle --router /srv/bundles/router
    volumes:
      - cluster:/etc/stockade
      - files-a:/srv/bundles/a
      - files-b:/srv/bundles/b
      - files-c:/srv/bundles/c
      - files-router:/srv/bundles/router

  node-a:
    <<: *server
    command: [stockade, node, --name=a, --listen=0.0.0.0:7100, --data=/var/lib/stockade]
    volumes: [files-a:/etc/stockade:ro, data-a:/var/lib/stockade]
  node-b:
    <<: *server
    command: [stockade, node, --name=b, --listen=0.0.0.0:7100, --data=/var/lib/stockade]
    volumes: [files-b:/etc/stockade:ro, data-b:/var/lib/stockade]
  node-c:
    <<: *server
    command: [stockade, node, --name=c, --listen=0.0.0.0:7100, --data=/var/lib/stockade]
    volumes: [files-c:/etc/stockade:ro, data-c:/var/lib/stockade]

  router-1: *router
  router-2: *router

  nginx:
    image: nginx:1.28
    user: "101:101"
    command: [nginx, -c, /etc/nginx/nginx.conf, -e, stderr, -g, daemon off;]
    restart: unless-stopped
    ulimits: {nofile: 262144}
    volumes: [./nginx.conf:/etc/nginx/nginx.conf:ro]
    # It looks up the routers' addresses only when it starts.
    depends_on:
      router-1: {condition: service_healthy, restart: true}
      router-2: {condition: service_healthy, restart: true}
    ports: ["${PUBLISH_ON:-127.0.0.1}:8080:8080"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes: [postgres:/var/lib/postgresql/data]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus/data
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../grafana/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: [127.0.0.1:9090:9090]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/deployment.md}
    volumes:
      - ../../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: [127.0.0.1:3000:3000]

volumes:
  cluster:
  files-a:
  files-b:
  files-c:
  files-router:
  data-a:
  data-b:
  data-c:
  postgres:
  prometheus:
  grafana:
