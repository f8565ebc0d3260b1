"""Writes a file with a row in each layer. Most of its blobs are raw, so that damage reaches the decoders."""

import sys
from pathlib import Path

from pbf_writer import Block, Encoding, Node, Relation, Way, framed, header

nodes = [Node(i, i % 3 * 100, i // 3 * 100, {"name": "é"} if i == 4 else {}) for i in range(9)]
ways = [
    Way(2, [0, 2, 8], {"highway": "path", "x": "y"}, locations=[(0, 0), (200, 0), (200, 200)]),
    Way(3, [8, 6, 0]),
    Way(5, [4, 5, 7, 4], {"building": "yes"}),
    Way(4, [0, 1, 99, 3, 0], {"area": "yes", "x": "y"}),
    Way(6, [1, 2]),
]
relations = [
    Relation(1, [("way", 2, "outer"), ("way", 3, "outer"), ("way", 5, "outer")], {"type": "multipolygon"}),
    Relation(2, [("way", 3, "")], {"type": "route"}),
    Relation(3, [("node", 1, ""), ("way", 4, "")], {"x": "y"}),
]
raw, zlib = Encoding(blob_field=1, compress=bytes, features=()), Encoding(dense=False)
blocks = [(nodes[:7], raw), (nodes[7:], zlib), (ways, raw), (relations, raw)]
Path(sys.argv[1]).write_bytes(
    header(raw) + b"".join(framed("OSMData", Block(coding).encode(block), coding) for block, coding in blocks)
)
