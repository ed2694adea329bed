# PostgreSQL with carbonlake, MinIO and sample data, for trying out on one machine:
#   docker compose -f docker/compose.yaml up
#   psql postgresql://postgres:carbonlake@localhost/postgres
name: carbonlake

services:
  postgres:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    depends_on:
      minio:
        condition: service_healthy
    environment:
      POSTGRES_PASSWORD: carbonlake
      SAMPLE_ENDPOINT: http://minio:9000
      SAMPLE_REGION: us-east-1
      SAMPLE_ACCESS_KEY_ID: &user carbonlake
      SAMPLE_SECRET_ACCESS_KEY: &password carbonlake
      SAMPLE_LOCATION: s3://lake/sales
      SAMPLE_ROWS: "1000000"
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - ./20-sample.sql:/docker-entrypoint-initdb.d/20-sample.sql:ro
      - ../bench/demo.sql:/bench/demo.sql:ro

  minio:
    image: minio/minio
    # A folder in a single-drive MinIO is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/lake && exec minio server /data]
    environment:
      MINIO_ROOT_USER: *user
      MINIO_ROOT_PASSWORD: *password
      MINIO_UPDATE: "off"
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30
    ports:
      - 127.0.0.1:9000:9000
