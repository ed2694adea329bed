# shellcheck shell=bash
# Sourced by ./dev: large or rarely needed programs, kept in the cache.

create_trino() {
  conda_client >/dev/null || fail "Trino comes from conda-forge, which needs micromamba or conda"
  say "installing Trino into $1"
  conda_create "$1" trino-server
}

create_minio() {
  conda_client >/dev/null || fail "MinIO comes from conda-forge, which needs micromamba or conda"
  say "installing MinIO into $1"
  conda_create "$1" minio-server
}

create_pgbouncer() { unpack_debian "$1" pgbouncer; }

# Prints the folder of a program, after installing it if it is missing.
fetch_program() {
  [[ $1 =~ ^(minio|trino|pgbouncer)$ ]] ||
    fail "there is no program named '$1': use minio, trino or pgbouncer"
  cached "$CACHE/$1" "create_$1"
  echo "$CACHE/$1"
}

# Sets CARBONLAKE_MINIO, unless the user has. Without MinIO, only the tests that need it fail.
provide_minio() {
  [[ -z ${CARBONLAKE_MINIO:-} ]] || return 0
  if [[ -e $CACHE/minio/.complete ]] || conda_client >/dev/null; then
    cached "$CACHE/minio" create_minio
    export CARBONLAKE_MINIO=$CACHE/minio/bin/minio
  elif ! have minio; then
    say "the tests of S3 will fail: install micromamba or conda, or set CARBONLAKE_MINIO"
  fi
}
