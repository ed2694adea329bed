# shellcheck shell=bash
# Sourced by ./dev: large or rarely needed programs, kept in the cache.

create_trino() {
  conda_client >/dev/null || fail "Trino comes from conda-forge, which needs micromamba or conda"
  say "installing Trino into $1"
  conda_create "$1" trino-server
}

create_pgbouncer() { unpack_debian "$1" pgbouncer; }

# Prints the folder of a program, after installing it if it is missing.
fetch_program() {
  [[ $1 == trino || $1 == pgbouncer ]] || fail "there is no program named '$1': use trino or pgbouncer"
  cached "$CACHE/$1" "create_$1"
  echo "$CACHE/$1"
}
