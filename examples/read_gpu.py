"""Find the extent of the lines without leaving the GPU."""

import cupy

import selion

for batch in selion.read_osm("town.osm.pbf", "lines", device="cuda").batches():
    x, y = map(cupy.asarray, batch["geometry"].coordinates)
    print(len(batch), "lines from", x.min(), y.min(), "to", x.max(), y.max())
