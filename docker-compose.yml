# FLEETLENS_BROKER_HOST=fleet.example.com docker compose up --detach
# docs/deploying.md explains the rest.

x-logging: &logging
  driver: json-file
  options: {max-size: 10m, max-file: "5"}

x-fleetlens: &fleetlens
  build: .
  init: true
  logging: *logging
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]

x-patience: &patience
  interval: 10s
  timeout: 5s
  start_period: 60s

services:
  init:
    <<: *fleetlens
    command: [init, --postgres-at, "postgres:5432", --broker-at, "broker:8883", --postgres-password, /secrets/postgres]
    restart: "no"
    volumes: ["data:/data", "secrets:/secrets"]

  postgres:
    image: postgres:17-bookworm
    user: "999:999"
    logging: *logging
    restart: unless-stopped
    environment:
      POSTGRES_USER: fleetlens
      POSTGRES_PASSWORD_FILE: /secrets/postgres
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, fleetlens]

  broker:
    <<: *fleetlens
    command: [broker, --listen, "0.0.0.0:8883", --broker-host, "${FLEETLENS_BROKER_HOST:-localhost}", --broker-host, broker]
    ports: ["8883:8883"]
    ulimits:
      nofile: 65536
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import ssl; ssl.get_server_certificate(('127.0.0.1', 8883))"]

  backend:
    <<: *fleetlens
    command: [serve, --no-dashboard, --metrics, "0.0.0.0:9464"]
    environment: [FLEETLENS_NOTIFY, FLEETLENS_PUBLIC_URL, TZ]
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      postgres: {condition: service_healthy}
      broker: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz')"]

  dashboard:
    <<: *fleetlens
    # A proxy on the host arrives from the network's gateway.
    command: [dashboard, --dashboard-listen, "0.0.0.0:8501", --first-password, /data/operator.password,
              --proxy, "${FLEETLENS_PROXY:-172.29.88.1}"]
    environment: [FLEETLENS_PUBLIC_URL, TZ]
    ports: ["127.0.0.1:8501:8501"]
    depends_on:
      backend: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8501))"]

  # docker compose --profile demo up demo
  demo:
    <<: *fleetlens
    profiles: [demo]
    command: [demo, --port, "8502"]
    restart: "no"
    volumes: []
    # The demo has no sign-in, so it listens on loopback alone, which must then be the host's.
    network_mode: host
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8502))"]

networks:
  default:
    ipam:
      config: [{subnet: "${FLEETLENS_SUBNET:-172.29.88.0/24}"}]

volumes:
  data:
  postgres:
  secrets:
