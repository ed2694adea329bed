# shellcheck shell=bash
# Sourced by ./dev: large or rarely needed programs, kept in the cache.

# from_conda NAME FOLDER SPEC...
from_conda() {
  conda_client >/dev/null || fail "$1 comes from conda-forge, which needs micromamba or conda"
  say "installing $1 into $2"
  conda_create "${@:2}"
}

create_trino() { from_conda Trino "$1" trino-server; }

create_minio() { from_conda MinIO "$1" minio-server; }

create_pgbouncer() { unpack_debian "$1" pgbouncer; }

# The package admits later versions of these libraries, with which Superset fails.
create_superset() {
  from_conda Superset "$1" superset=4.1 psycopg2 \
    'flask-limiter<3.13' 'marshmallow<4' 'paramiko<4' 'setuptools<81' 'wtforms<3'
}

# Prints the folder of a program, after installing it if it is missing.
fetch_program() {
  [[ $1 =~ ^(minio|trino|pgbouncer|superset)$ ]] ||
    fail "there is no program named '$1': use minio, trino, pgbouncer or superset"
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
