"""Add up the area of the buildings with GeoPandas."""

import selion

buildings = selion.read_osm(
    "town.osm.pbf", "multipolygons", filter="building", target_crs=6933
).to_geopandas()
print(f"{len(buildings)} buildings cover {buildings.area.sum():,.0f} square metres")
