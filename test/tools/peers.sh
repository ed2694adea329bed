# shellcheck shell=bash disable=SC2154
# Sourced by ./dev: a Python environment with the packages in peers.txt.

PEERS_LIST=$root/test/tools/peers.txt

create_peers() {
  local specs
  say "installing the test peers into $1"
  if conda_client >/dev/null; then
    mapfile -t specs < <(sed 's/^duckdb/python-duckdb/' "$PEERS_LIST")
    conda_create "$1" python=3.12 "${specs[@]}"
  else
    mapfile -t specs < <(sed 's/^psycopg/psycopg[binary]/' "$PEERS_LIST")
    require_packages python3-venv
    python3 -m venv "$1"
    "$1/bin/python" -m pip install --quiet "${specs[@]}"
  fi
}

# Sets CARBONLAKE_PEERS to the environment's folder, unless the user has.
require_peers() {
  [[ -z ${CARBONLAKE_PEERS:-} ]] || return 0
  CARBONLAKE_PEERS=$CACHE/peers-$(sha256sum <"$PEERS_LIST" | cut -c -12)
  cached "$CARBONLAKE_PEERS" create_peers
}
