# From the top of the checkout: docker build --file docker/Dockerfile --tag ddlgate .
# Both must be the same release of Debian.
ARG BUILDER=docker.io/library/gcc:16-trixie
ARG BASE=docker.io/library/debian:13-slim

FROM $BUILDER AS build
COPY . /src
RUN CC=gcc /src/scripts/build-deb

FROM $BASE
COPY --from=build /src/build/deb/ /tmp/deb/
# Naming the standalone sysusers keeps apt from choosing the whole of systemd.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends systemd-standalone-sysusers /tmp/deb/*.deb \
    && apt-get clean \
    && rm -rf /tmp/deb /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /var/lib/ddlgate
COPY docker/healthcheck /usr/local/bin/

ENV DDLGATE_LISTEN=0.0.0.0:6543 DDLGATE_HTTP=0.0.0.0:9543 XDG_STATE_HOME=/var/lib
# A number, so that Kubernetes can see that it is not root.
USER 65532:65532
EXPOSE 6543 9543
HEALTHCHECK --interval=5s --timeout=3s CMD ["healthcheck"]
ENTRYPOINT ["ddlgate"]
