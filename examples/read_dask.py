"""Add up the length of the roads by class, in partitions that any Dask cluster can read."""

import selion.dask

lines = selion.dask.read_osm("town.osm.pbf", "lines", npartitions=4, target_crs=3857)
print(lines.length.groupby(lines.highway).sum().compute())
