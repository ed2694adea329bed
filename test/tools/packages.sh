# shellcheck shell=bash disable=SC2034
# Sourced by ./dev: system packages, and the folder for tools that are not installed system-wide.

BUILD_PACKAGES=(
  g++ make cmake
  libbrotli-dev libdeflate-dev libfast-float-dev libhwy-dev liblz4-dev
  libsimdjson-dev libsnappy-dev libxxhash-dev libzstd-dev zlib1g-dev
  libcurl4-openssl-dev libpugixml-dev
  # PostgreSQL's headers include these, and we sign requests with the second.
  libicu-dev libssl-dev
)
TEST_PACKAGES=(
  clang-tidy libgmock-dev libgtest-dev libipc-run-perl libroaring-dev openssl sqlsmith unzip
  default-jdk-headless libpostgresql-jdbc-java odbc-postgresql python3-pyodbc
)
LINT_PACKAGES=(clang-format git shellcheck)

# The server runs as another user when we are root, and could not read root's home.
if ((EUID == 0)); then
  CACHE=${CARBONLAKE_CACHE:-/var/cache/carbonlake}
else
  CACHE=${CARBONLAKE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/carbonlake}
fi

say() { echo "== $*" >&2; }

fail() {
  printf '%s\n' "error: $1" "${@:2}" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Runs apt-get as root, without questions and without restarting any service.
apt_get() {
  local sudo=()
  if ((EUID != 0)); then
    have sudo || fail "packages are missing, and sudo is not available" "As root, run: apt-get $*"
    sudo=(sudo)
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null
}

update_package_lists() {
  [[ -z ${package_lists_updated:-} ]] || return 0
  # One broken third-party source need not stop us.
  apt_get update || say "could not update every package list"
  package_lists_updated=yes
}

# Installs those of the named packages that are missing. Other distributions are left to the user.
require_packages() {
  have apt-get || return 0
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  update_package_lists
  apt_get install "${missing[@]}"
}

# unpack_debian FOLDER PACKAGE...
# Installing a server's packages would start it, or upgrade and restart an existing one. So we only
# unpack them, and install the libraries that their programs need.
unpack_debian() {
  local folder=$1 archive libraries
  say "unpacking ${*:2} into $folder"
  update_package_lists
  mkdir "$folder"
  (cd "$folder" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${@:2}")
  mapfile -t libraries < <(
    for archive in "$folder"/*.deb; do
      [[ ${archive##*/} == *-dev-* ]] ||
        dpkg-deb --field "$archive" Depends | tr , '\n' | grep -E '^ *(lib|zlib|tzdata)'
    done
  )
  apt_get satisfy "${libraries[@]}"
  for archive in "$folder"/*.deb; do
    dpkg-deb --extract "$archive" "$folder"
    rm "$archive"
  done
}

# Prints the command that creates conda environments. Fails if there is none.
conda_client() { command -v micromamba || command -v conda; }

# conda_create PREFIX SPEC...
conda_create() {
  "$(conda_client)" create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
}

# cached FOLDER COMMAND... runs `COMMAND... FOLDER` unless an earlier run finished it.
cached() {
  local folder=$1
  [[ ! -e $folder/.complete ]] || return 0
  (
    umask 022
    mkdir -p "$CACHE"
    exec 9>"$folder.lock"
    flock 9
    [[ ! -e $folder/.complete ]] || exit 0
    rm -rf "$folder"
    "${@:2}" "$folder"
    touch "$folder/.complete"
  )
}
