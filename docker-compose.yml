# ODDONE_ADMIN_KEY=<a long random secret> docker compose up --detach
name: oddone

x-oddone: &oddone
  build: {context: ., dockerfile: deploy/Dockerfile}
  networks: [default, store]
  depends_on:
    store: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  ODDONE_REDIS_URL: redis://store:6379
  ODDONE_WEBHOOK_ALLOW: ${ODDONE_WEBHOOK_ALLOW:-}

services:
  store:
    image: valkey/valkey:9
    command: >-
      valkey-server --appendonly yes --appendfsync always --save "" --protected-mode no
      --maxmemory ${ODDONE_STORE_MEMORY:-2gb} --maxmemory-policy noeviction
    networks: [store]
    volumes: ["store:/data"]
    healthcheck: {test: [CMD, valkey-cli, ping], interval: 2s, retries: 15}
    restart: unless-stopped

  api:
    <<: *oddone
    command: [api]
    environment:
      <<: *environment
      ODDONE_ADMIN_KEY: ${ODDONE_ADMIN_KEY:?set it to a long random secret, such as the output of openssl rand -hex 24}
      ODDONE_PROCESSES: ${ODDONE_PROCESSES:-1}
    ports: ["${ODDONE_PUBLISH:-127.0.0.1}:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s

  worker:
    <<: *oddone
    command: [worker]
    environment:
      <<: *environment
      ODDONE_PUBLIC_URL: ${ODDONE_PUBLIC_URL:-http://localhost:8000}

networks:
  store: {internal: true}

volumes:
  store:
