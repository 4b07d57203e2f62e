# PostgreSQL, ddlgate and the example project. No port is published. In this folder:
#
#     docker compose run --rm dbt build
#     docker compose logs ddlgate
#     docker compose down --volumes
name: ddlgate-example

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: &password example
    healthcheck:
      # Over TCP, since the server that runs during set-up answers on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      retries: 30

  ddlgate:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DDLGATE_UPSTREAM: postgres
      # This PostgreSQL has no certificate. Leave the line out for a real warehouse.
      DDLGATE_UPSTREAM_SSLMODE: disable
    volumes:
      - certificate:/var/lib/ddlgate
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than --stop-timeout.
    stop_grace_period: 30s
    depends_on:
      postgres:
        condition: service_healthy

  # It is not on ddlgate's loopback, so it needs a password and TLS, which dbt-postgres prefers.
  dbt:
    build:
      context: ..
      dockerfile: docker/example.Dockerfile
    environment:
      DDLGATE_HOST: ddlgate
      PGPASSWORD: *password
    depends_on:
      ddlgate:
        condition: service_healthy

volumes:
  certificate:
