# shellcheck shell=bash disable=SC2154
# Sourced by ./dev: finds PostgreSQL, and installs the extension into a private copy of it.

read -ra PG_MAJORS < <(sed -n 's/^PG_MAJORS = //p' "$root/Makefile")
SUPPORTED="PostgreSQL $(IFS=/ && echo "${PG_MAJORS[*]}")"
if [[ -n ${PG_MAJOR:-} ]]; then
  [[ " ${PG_MAJORS[*]} " == *" $PG_MAJOR "* ]] || fail "PG_MAJOR must name $SUPPORTED"
  PG_MAJORS=("$PG_MAJOR")
  SUPPORTED="PostgreSQL $PG_MAJOR"
fi
CONDA_POSTGRES=$CACHE/postgresql-${PG_MAJORS[0]}-conda

# Whether a pg_config belongs to a supported major, with both the server and its headers.
is_usable() {
  [[ $("$1" --version 2>/dev/null) =~ ^PostgreSQL\ ([0-9]+)\. ]] &&
    [[ " ${PG_MAJORS[*]} " == *" ${BASH_REMATCH[1]} "* ]] &&
    [[ -x $("$1" --bindir)/initdb && -e $("$1" --includedir-server)/postgres.h ]]
}

# Prints a supported major whose packages we have unpacked, or else one that apt offers.
debian_major() {
  local major
  for major in "${PG_MAJORS[@]}"; do
    if [[ -e $CACHE/postgresql-$major-debian/.complete ]]; then echo "$major" && return; fi
  done
  have apt-get || return 1
  update_package_lists
  for major in "${PG_MAJORS[@]}"; do
    if [[ $(LC_ALL=C apt-cache policy "postgresql-server-dev-$major") == *"Candidate: "[0-9]* ]]; then
      echo "$major" && return
    fi
  done
  return 1
}

unpack_debian_postgres() {
  unpack_debian "$2" postgresql{,-client,-server-dev}-"$1"
}

create_conda_postgres() {
  say "installing PostgreSQL ${PG_MAJORS[0]} from conda-forge into $1"
  conda_create "$1" "postgresql=${PG_MAJORS[0]}"
}

# Exports PG_CONFIG: the user's choice, or an installed PostgreSQL, or else one that we fetch.
require_postgres() {
  if [[ -n ${PG_CONFIG:-} ]]; then
    is_usable "$PG_CONFIG" ||
      fail "PG_CONFIG must name $SUPPORTED, with its server and headers installed" \
        "$PG_CONFIG --version says: $("$PG_CONFIG" --version 2>&1)"
    export PG_CONFIG
    return
  fi

  local major
  export PG_CONFIG=pg_config
  if is_usable "$PG_CONFIG"; then return; fi
  for major in "${PG_MAJORS[@]}"; do
    PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
    if is_usable "$PG_CONFIG"; then return; fi
  done
  if [[ -e $CONDA_POSTGRES/.complete ]]; then
    PG_CONFIG=$CONDA_POSTGRES/bin/pg_config
  elif major=$(debian_major); then
    cached "$CACHE/postgresql-$major-debian" unpack_debian_postgres "$major"
    PG_CONFIG=$CACHE/postgresql-$major-debian/usr/lib/postgresql/$major/bin/pg_config
  elif conda_client >/dev/null; then
    cached "$CONDA_POSTGRES" create_conda_postgres
    PG_CONFIG=$CONDA_POSTGRES/bin/pg_config
  else
    fail "carbonlake supports only $SUPPORTED, which this system does not offer" \
      "Add the PostgreSQL project's apt repository or install micromamba, then run this again." \
      "Or set PG_CONFIG to the pg_config of your own $SUPPORTED."
  fi
}

# Copies PostgreSQL to a temporary folder, which is removed on exit, and sets `private_copy`.
copy_postgres() {
  local kind folder
  private_copy=$(mktemp -d -t carbonlake-install-XXXXXX)
  trap 'rm -rf "$private_copy"' EXIT
  for kind in bindir pkglibdir sharedir; do
    folder=$("$PG_CONFIG" --$kind)
    mkdir -p "$private_copy$folder"
    cp -R "$folder/." "$private_copy$folder"
  done
  # The original may have another version of the extension installed.
  find "$private_copy" -name 'carbonlake*' ! -type d -delete
  folder=$("$private_copy$("$PG_CONFIG" --bindir)/pg_config" --pkglibdir)
  [[ $folder == "$(realpath "$private_copy")"/* ]] ||
    fail "cannot make a private copy of the PostgreSQL of $PG_CONFIG, as it does not relocate" \
      "Use another, or run: make install installcheck"
}

# Installs the extension where no other server sees it. Exports CARBONLAKE_BINDIR.
install_privately() {
  private_copy=
  if [[ $PG_CONFIG == "$CONDA_POSTGRES"/* ]]; then
    # conda's build does not relocate, but this one is ours. Other checkouts must wait their turn.
    exec 8>"$CONDA_POSTGRES.lock"
    flock 8
  else
    copy_postgres
  fi
  make -s -C "$root" install DESTDIR="$private_copy"
  [[ -z $private_copy ]] || chmod -R a+rX "$private_copy"
  CARBONLAKE_BINDIR=$private_copy$("$PG_CONFIG" --bindir)
  export CARBONLAKE_BINDIR
}
