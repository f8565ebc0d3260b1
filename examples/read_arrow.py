"""Count roads by class with DuckDB, straight from the file."""

import duckdb

import selion

roads = selion.read_osm("town.osm.pbf", "lines", filter="w/highway")
print(duckdb.sql("SELECT highway, count(*) FROM roads GROUP BY 1 ORDER BY 2 DESC"))
print(roads.report)
