# dbt and the example project, for compose.yaml.
ARG BASE=docker.io/library/debian:13-slim

FROM $BASE
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY tests/requirements.txt /tmp/versions.txt
RUN python3 -m venv /opt/dbt \
    && /opt/dbt/bin/pip install --no-cache-dir --constraint /tmp/versions.txt dbt-core dbt-postgres \
    && useradd --create-home dbt

COPY --chown=dbt:dbt examples/shop /home/dbt/shop
USER dbt
WORKDIR /home/dbt/shop
ENTRYPOINT ["/opt/dbt/bin/dbt"]
CMD ["build"]
