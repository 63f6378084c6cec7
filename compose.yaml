# PostgreSQL, a server and a worker. This file has not been run: see docs/deployment.md.
name: hardwon

x-hardwon: &hardwon
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    HARDWON_DATABASE_URL: postgresql://hardwon:${POSTGRES_PASSWORD:?Set it to letters and digits}@postgres/hardwon
    # These are passed on only where they are set.
    HARDWON_PUBLIC_HOST:  # Each name that the server is called by, with spaces between; `server` from other containers.
    FORWARDED_ALLOW_IPS:
    HARDWON_LLM_BASE_URL:
    HARDWON_LLM_MODEL:
    HARDWON_LLM_API_KEY:
    HARDWON_RUNS_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_REGION:
    AWS_ENDPOINT_URL:
    AWS_ALLOW_HTTP:
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: hardwon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to letters and digits}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hardwon]
      interval: 2s
      retries: 30

  server:
    <<: *hardwon
    command: [serve, --no-worker]
    ports:
      # For a proxy with TLS on the same machine.
      - 127.0.0.1:8765:8765
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8765/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *hardwon
    command: [worker]

volumes:
  postgres:
