# Three store nodes, two APIs and two workers.
# ODDONE_ADMIN_KEY=<a long random secret> docker compose -f deploy/cluster.compose.yml up --detach
name: oddone-cluster

x-node: &node
  image: valkey/valkey:9
  command: >-
    valkey-server --cluster-enabled yes --appendonly yes --appendfsync always --save "" --protected-mode no
    --maxmemory ${ODDONE_STORE_MEMORY:-2gb} --maxmemory-policy noeviction
  healthcheck: {test: [CMD, valkey-cli, ping], interval: 2s, retries: 15}
  restart: unless-stopped

x-oddone: &oddone
  build: {context: .., dockerfile: deploy/Dockerfile}
  networks: [default, store]
  depends_on:
    form: {condition: service_completed_successfully}
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  ODDONE_REDIS_URL: redis://172.29.77.11:6379
  ODDONE_WEBHOOK_ALLOW: ${ODDONE_WEBHOOK_ALLOW:-}

x-api: &api
  <<: *oddone
  command: [api]
  environment:
    <<: *environment
    ODDONE_ADMIN_KEY: ${ODDONE_ADMIN_KEY:?set it to a long random secret, such as the output of openssl rand -hex 24}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 15s

services:
  # Nodes remember each other by address, so theirs must not change.
  store-1:
    <<: *node
    networks: {store: {ipv4_address: 172.29.77.11}}
    volumes: ["store-1:/data"]
  store-2:
    <<: *node
    networks: {store: {ipv4_address: 172.29.77.12}}
    volumes: ["store-2:/data"]
  store-3:
    <<: *node
    networks: {store: {ipv4_address: 172.29.77.13}}
    volumes: ["store-3:/data"]

  # Joins the nodes, unless they already are a cluster.
  form:
    image: valkey/valkey:9
    command:
      - sh
      - -c
      - >-
        valkey-cli --cluster check 172.29.77.11:6379 ||
        valkey-cli --cluster create 172.29.77.11:6379 172.29.77.12:6379 172.29.77.13:6379 --cluster-yes
    networks: [store]
    depends_on:
      store-1: {condition: service_healthy}
      store-2: {condition: service_healthy}
      store-3: {condition: service_healthy}
    restart: on-failure

  api-1:
    <<: *api
    ports: ["${ODDONE_PUBLISH:-127.0.0.1}:8000:8000"]
  api-2:
    <<: *api
    ports: ["${ODDONE_PUBLISH:-127.0.0.1}:8001:8000"]

  worker:
    <<: *oddone
    command: [worker]
    environment:
      <<: *environment
      ODDONE_PUBLIC_URL: ${ODDONE_PUBLIC_URL:-http://localhost:8000}
    deploy: {replicas: 2}

networks:
  store:
    internal: true
    ipam:
      config: [{subnet: 172.29.77.0/24, ip_range: 172.29.77.128/25}]

volumes:
  store-1:
  store-2:
  store-3:
