#!/usr/bin/env bash
# Decodes an extract, loads it into the private server, and runs three queries: demo.sh SELION FILE.osm.pbf
set -euo pipefail
selion=$1
extract=$2

heading() { printf '\n== %s\n' "$1"; }

query() {
    heading "$1"
    printf '%s\n\n' "$2"
    printf '\\set QUIET on\n\\timing on\n%s\n' "$2" | "$selion" sql "$extract" -f -
}

heading "Decoding $extract"
"$selion" check "$extract"

heading "Loading it into a private PostgreSQL with PostGIS and Selion"
"$selion" sql "$extract" -c "SELECT extname, extversion FROM pg_extension ORDER BY 1"

query "A filter on ST_Area" "\
SELECT count(*) AS large_areas
FROM multipolygons
WHERE ST_Area(geom) > 1e-7;"

# Real extracts hold invalid polygons, on which PostGIS's union can fail.
query "A union" "\
SELECT ST_NumGeometries(built) AS blocks, round(ST_Area(built::geography)) AS square_metres
FROM (SELECT ST_Union(geom) AS built FROM multipolygons WHERE building IS NOT NULL AND ST_IsValid(geom)) AS s;"

query "A point-in-polygon join" "\
SELECT a.landuse, count(*) AS points
FROM multipolygons a JOIN points p ON ST_Contains(a.geom, p.geom)
WHERE a.landuse IS NOT NULL
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;"
