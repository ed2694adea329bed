# shellcheck shell=bash disable=SC2154
# Sourced by ./dev: builds the Debian package and the source archive, and marks a release.

VERSION=$(sed -n "s/^default_version = '\(.*\)'/\1/p" "$root/extension.control")
DIST=${CARBONLAKE_DIST:-$root/build/dist}

# Prints the packages of the libraries that a shared object links to, as a Depends field.
library_packages() (
  cd "$(dirname "$1")" && mkdir debian && : >debian/control
  # The server provides the symbols that no library does, of which this would warn.
  dpkg-shlibdeps --warnings=0 -O "$2" | sed 's/^shlibs:Depends=//'
)

# Prints the path of the package, for the PostgreSQL of PG_CONFIG. The extension is built already.
package_deb() (
  [[ $("$PG_CONFIG" --version) =~ ^PostgreSQL\ ([0-9]+)\..*\((Debian|Ubuntu) ]] ||
    fail "a Debian package must be built against a PostgreSQL from apt" \
      "$PG_CONFIG --version says: $("$PG_CONFIG" --version)"
  local major=${BASH_REMATCH[1]} work libraries
  local name=postgresql-$major-carbonlake architecture
  architecture=$(dpkg --print-architecture)
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  umask 022
  local tree=$work/tree library=usr/lib/postgresql/$major/lib

  # These folders are not the ones of PG_CONFIG if its packages were only unpacked.
  make -s -C "$root" install DESTDIR="$tree" pkglibdir="/$library" \
    datadir="/usr/share/postgresql/$major" >&2
  strip --strip-unneeded "$tree/$library/carbonlake.so"
  chmod 644 "$tree/$library/carbonlake.so"
  install -Dm644 "$root/LICENSE" "$tree/usr/share/doc/$name/copyright"
  cp -R --no-preserve=mode "$root"/{README.md,CHANGELOG.md,docs} "$tree/usr/share/doc/$name"
  libraries=$(library_packages "$tree" "$tree/$library/carbonlake.so")

  # libcurl is loaded when an object store is first used, so the linker does not know of it.
  mkdir "$tree/DEBIAN"
  cat >"$tree/DEBIAN/control" <<END
Package: $name
Version: $VERSION-1
Architecture: $architecture
Maintainer: The carbonlake maintainers
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: postgresql-$major, libcurl4, ca-certificates, $libraries
Section: database
Priority: optional
Description: indexed Delta Lake tables for PostgreSQL $major
 A table access method and a foreign data wrapper whose tables are Delta Lake
 tables, sorted and indexed for scans, drill-downs and row lookups.
END
  mkdir -p "$DIST"
  dpkg-deb --root-owner-group --build "$tree" "$DIST/${name}_$VERSION-1_$architecture.deb" >/dev/null
  echo "$DIST/${name}_$VERSION-1_$architecture.deb"
)

# Prints the path of the archive, which holds the last commit.
package_source() {
  mkdir -p "$DIST"
  git -C "$root" archive --prefix="carbonlake-$VERSION/" -o "$DIST/carbonlake-$VERSION.zip" HEAD
  echo "$DIST/carbonlake-$VERSION.zip"
}

# Keeps the install script of this version, from which the tests upgrade. Prints its path.
freeze_script() {
  local script=carbonlake--$VERSION.sql
  make -s -C "$root" "$script"
  install -Dm644 "$root/$script" "$root/upgrades/released/$script"
  echo "$root/upgrades/released/$script"
}
