# A hub on one machine. Set POSTGRES_PASSWORD, and then, in this folder:
#
#   docker compose up --detach
#   docker compose run --rm worker add https://example.org/team/shop.git
#   docker compose run --rm worker token add ann --repos shop
#
# The replicas listen on this machine's loopback, ports 5674 and 5675. Put a proxy with TLS in front of them.
# For repositories over SSH, add a volume at /home/lorebook/.ssh with a key and known_hosts that user 1000 owns.
name: lorebook

x-hub: &hub
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment:
    LOREBOOK_DATABASE: postgresql://lorebook@database/lorebook
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  volumes: ["cache:/cache"]
  depends_on:
    database: { condition: service_healthy }
  init: true
  restart: unless-stopped

services:
  database:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: lorebook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["database:/var/lib/postgresql"]
    shm_size: 1gb
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "lorebook"]
      interval: 5s
      retries: 20
    restart: unless-stopped

  replica-1: &replica
    <<: *hub
    ports: ["127.0.0.1:5674:5674"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:5674/ready')"]
      start_period: 2m

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:5675:5674"]

  worker:
    <<: *hub
    command: ["sync", "--worker", "--json"]

volumes:
  cache:
  database:
