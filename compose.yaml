# Remit on one machine, with production settings. Run deploy/compose/init.sh first; see docs/deploy.md.
name: remit

x-remit: &remit
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [servers]

x-service: &service
  <<: *remit
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    migrate: { condition: service_completed_successfully }
    nats: { condition: service_started }
    redis: { condition: service_started }

x-settings: &settings
  REMIT_DATABASE_URL_FILE: /run/secrets/database-url
  REMIT_NATS_URL_FILE: /run/secrets/nats-url
  REMIT_MONITOR_LISTEN: 0.0.0.0:9090
  REMIT_LOG_FORMAT: json
  # A setting with no value here has the one from your environment, if there is one.
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-server: &server
  restart: unless-stopped
  networks: [servers]

services:
  api:
    <<: *service
    command: [api]
    environment:
      <<: *settings
      REMIT_LISTEN: 0.0.0.0:8080
      REMIT_REDIS_URL_FILE: /run/secrets/redis-url
      REMIT_VAULT_KEY_FILE: /run/secrets/vault-key
      REMIT_OPERATOR_ISSUER: ${REMIT_OPERATOR_ISSUER:?set it to the iss of your operators' tokens}
      REMIT_OPERATOR_AUDIENCE: ${REMIT_OPERATOR_AUDIENCE:?set it to an aud that only operators get}
      REMIT_ALLOW_NETWORKS:
    secrets:
      - { source: api-database-url, target: database-url }
      - { source: api-nats-url, target: nats-url }
      - redis-url
      - vault-key
    networks: [servers, outside]
    # It is plain HTTP, for a TLS proxy on this machine.
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, remit, health]
      interval: 10s

  # It cannot start a sandbox as it is. docs/deploy.md has the override that lets it.
  worker:
    <<: *service
    command: [worker]
    environment:
      <<: *settings
      REMIT_VAULT_KEY_FILE: /run/secrets/vault-key
      REMIT_DRAIN_SECONDS: 30
      REMIT_ALLOW_NETWORKS:
    stop_grace_period: 45s
    secrets:
      - { source: worker-database-url, target: database-url }
      - { source: worker-nats-url, target: nats-url }
      - vault-key
    networks: [servers, outside]

  audit:
    <<: *service
    command: [audit]
    environment:
      <<: *settings
      REMIT_AUDIT_KEYS_FILE: /run/secrets/audit-keys
    secrets:
      - { source: audit-database-url, target: database-url }
      - { source: audit-nats-url, target: nats-url }
      - audit-keys

  migrate:
    <<: *remit
    command: [migrate]
    environment:
      REMIT_DATABASE_URL_FILE: /run/secrets/database-url
    secrets:
      - { source: owner-database-url, target: database-url }
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    <<: *server
    image: postgres:15
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres-password
    secrets:
      - postgres-password
      - { source: roles.sql, target: /docker-entrypoint-initdb.d/roles.sql }
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      # Over TCP, because the server that runs roles.sql listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 1m

  nats:
    <<: *server
    image: nats:2.10
    command: [--config, /etc/nats/nats.conf, --store_dir, /data]
    secrets:
      - { source: nats.conf, target: /etc/nats/nats.conf }
    configs:
      - { source: permissions.conf, target: /etc/nats/permissions.conf }
    volumes: ["nats:/data"]

  redis:
    <<: *server
    image: redis:7.2
    command: [redis-server, /run/secrets/redis.conf]
    secrets: [redis.conf]

networks:
  # It has no way out, so the audit service and the servers reach only what is on it.
  servers: { internal: true }
  outside:

volumes:
  postgres:
  nats:

configs:
  permissions.conf: { file: deploy/nats/permissions.conf }

secrets:
  api-database-url: { file: deploy/compose/secrets/api-database-url }
  api-nats-url: { file: deploy/compose/secrets/api-nats-url }
  audit-database-url: { file: deploy/compose/secrets/audit-database-url }
  audit-keys: { file: deploy/compose/secrets/audit-keys }
  audit-nats-url: { file: deploy/compose/secrets/audit-nats-url }
  nats.conf: { file: deploy/compose/secrets/nats.conf }
  owner-database-url: { file: deploy/compose/secrets/owner-database-url }
  postgres-password: { file: deploy/compose/secrets/postgres-password }
  redis-url: { file: deploy/compose/secrets/redis-url }
  redis.conf: { file: deploy/compose/secrets/redis.conf }
  roles.sql: { file: deploy/compose/secrets/roles.sql }
  vault-key: { file: deploy/compose/secrets/vault-key }
  worker-database-url: { file: deploy/compose/secrets/worker-database-url }
  worker-nats-url: { file: deploy/compose/secrets/worker-nats-url }
