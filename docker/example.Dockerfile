# dbt and the example project, for compose.yaml.
ARG BASE=docker.io/library/python:3.14-slim

FROM $BASE
COPY tests/requirements.txt /tmp/versions.txt
RUN python3 -m venv /opt/dbt \
    && /opt/dbt/bin/pip install --no-cache-dir --constraint /tmp/versions.txt dbt-core dbt-postgres \
    && useradd --create-home dbt

COPY --chown=dbt:dbt examples/shop /home/dbt/shop
USER dbt
WORKDIR /home/dbt/shop
ENTRYPOINT ["/opt/dbt/bin/dbt"]
CMD ["build"]
