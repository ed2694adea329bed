# Build from the repository's root: docker build -f docker/Dockerfile -t carbonlake .
ARG POSTGRES=18

FROM postgres:${POSTGRES}-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends "postgresql-server-dev-$PG_MAJOR"
COPY . /src
RUN /src/dev package deb

FROM postgres:${POSTGRES}-bookworm
RUN --mount=from=build,source=/src/build/dist,target=/dist \
    apt-get update && apt-get install -y --no-install-recommends /dist/*.deb && \
    rm -rf /var/lib/apt/lists/*
COPY docker/10-carbonlake.sql /docker-entrypoint-initdb.d/
