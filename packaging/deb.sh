#!/usr/bin/env bash
# Packs the trees STAGE/program and STAGE/extension as Debian packages: deb.sh STAGE OUTPUT_FOLDER
set -euo pipefail
umask 022
license=$(realpath "$(dirname "$0")/../LICENSE")
mkdir -p "$2"
output=$(realpath "$2")
cd "$1"

version=$(program/usr/bin/selion --version | cut -d' ' -f2)
major=$("$(<program/usr/lib/selion/extension/pg_bindir)/pg_config" --version | grep -oE '[0-9]+' | head -1)
server="postgresql-$major, postgresql-$major-postgis-3"

# dpkg-shlibdeps runs only beside a control file.
mkdir -p debian
touch debian/control
libraries() { dpkg-shlibdeps -O --warnings=0 "$@" | sed 's/^shlibs:Depends=//'; }

# pack TREE NAME DESCRIPTION FIELDS...
pack() {
    install -D -m 644 "$license" "$1/usr/share/doc/$2/copyright"
    mkdir -p "$1/DEBIAN"
    printf '%s\n' "Package: $2" "Version: $version" "Architecture: $(dpkg --print-architecture)" \
        "Maintainer: The Selion authors" "Section: database" "Priority: optional" \
        "Installed-Size: $(du -sk "$1" | cut -f1)" "${@:4}" "Description: $3" >"$1/DEBIAN/control"
    chmod -R u=rwX,go=rX "$1"
    dpkg-deb --root-owner-group -Zzstd --build "$1" "$output"
}

gzip -9n program/usr/share/man/man1/selion.1
install -D -m 644 /dev/stdin program/DEBIAN/triggers <<<'activate-noawait ldconfig'
depends=$(libraries program/usr/bin/selion program/usr/lib/libselion.so)
# PROJ and libpq are loaded on demand, so dpkg-shlibdeps does not see them.
proj=$(dpkg-query --search "$(realpath "$(pkg-config --variable=libdir proj)/libproj.so")" | cut -d: -f1)
pack program selion "reads OpenStreetMap extracts into GeoParquet and PostGIS on every core" \
    "Depends: $depends, $proj, libpq5" "Recommends: $server, gdal-bin"

depends=$(libraries "$(find extension -name selion.so)")
pack extension "postgresql-$major-selion" "parallel scans, joins and unions for PostGIS" \
    "Depends: $depends, $server"
