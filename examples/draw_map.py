"""Draw the land use, roads and buildings of an extract."""

import argparse

from matplotlib.figure import Figure

import selion

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("extract", nargs="?", default="town.osm.pbf")
parser.add_argument("output", nargs="?", default="map.png")
parser.add_argument("--bbox", nargs=4, type=float, metavar=("W", "S", "E", "N"))
arguments = parser.parse_args()

STYLES = [
    ("multipolygons", ["landuse=forest,grass,meadow", "leisure=park,garden", "natural=wood"], "#c9dfb6", 0),
    ("multipolygons", ["natural=water", "leisure=marina"], "#a9cde3", 0),
    ("lines", ["highway"], "#a9a9a9", 0.4),
    ("lines", ["highway=motorway,trunk,primary,secondary"], "#e08a3c", 1.2),
    ("multipolygons", ["building"], "#34495e", 0),
]

figure = Figure(figsize=(10, 5))
axes = figure.add_axes((0, 0, 1, 1))
for layer, tags, color, width in STYLES:
    frame = selion.read_osm(arguments.extract, layer, filter=tags, bbox=arguments.bbox).to_geopandas()
    if len(frame):
        frame.plot(ax=axes, color=color, linewidth=width)
if arguments.bbox:
    axes.set(xlim=arguments.bbox[0::2], ylim=arguments.bbox[1::2])
axes.set_axis_off()
credit = "© OpenStreetMap contributors"
axes.text(0.995, 0.01, credit, transform=axes.transAxes, ha="right", size=8, backgroundcolor="white")
figure.savefig(arguments.output, dpi=130, bbox_inches="tight", pad_inches=0)
