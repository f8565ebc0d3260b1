"""Small random maps on a coarse grid, where ends meet, rings touch and areas tie."""

import random
from itertools import pairwise

from pbf_writer import Info, Node, Relation, Way

KEYS = [
    *[
        "name",
        "highway",
        "building",
        "area",
        "type",
        "created_by",
        "source",
        "note",
        "layer",
        "bridge",
        "tunnel",
    ],
    *[
        "railway",
        "public_transport",
        "natural",
        "ele",
        "attribution",
        "openGeoDB:id",
        "source:date",
        "addr:street",
    ],
    *['quo"te', "ключ", "fixme", "z_order", "osm_id"],
]
VALUES = [
    *[
        "yes",
        "no",
        "platform",
        "primary",
        "trunk_link",
        "residential",
        "",
        "1",
        "-2",
        " 3",
        "+4x",
        "300000000",
    ],
    *[
        "back\\slash",
        'say "hi"',
        "line\nbreak\ttab\x01",
        "Zürich 東京 🗺",
        "plain text that is longer than 32 bytes",
    ],
]
TYPES = ["multipolygon"] * 6 + ["boundary", "route", "multilinestring", "site", None]
ROLES = ["outer", "outer", "inner", "", "subarea"]


def random_tags(rng, most):
    return [(rng.choice(KEYS), rng.choice(VALUES)) for _ in range(rng.randint(0, most))]


def random_ring(rng, grid, size):
    x, y = rng.randrange(size - 1), rng.randrange(size - 1)
    east, north = rng.randrange(x + 1, size), rng.randrange(y + 1, size)
    corners = [(x, y), (east, y), (east, north), (x, north)]
    if rng.random() < 0.3:
        corners = [(rng.randrange(size), rng.randrange(size)) for _ in range(rng.choice([2, 3, 5, 40]))]
    start = rng.randrange(len(corners))
    ring = [grid[corner] for corner in corners[start:] + corners[: start + 1]]
    return ring[:: rng.choice([1, -1])]


def cut_into_ways(rng, ring):
    cuts = sorted({0, len(ring) - 1, *(rng.randrange(len(ring)) for _ in range(rng.choice([0, 0, 1, 3])))})
    return [ring[start : end + 1][:: rng.choice([1, -1])] for start, end in pairwise(cuts)]


def random_map(seed, relations=150, size=9):
    """Sorted by type and id, with metadata."""
    rng = random.Random(seed)

    def info():
        user = rng.choice(["a", "ü"])
        return Info(
            rng.randint(1, 9), rng.randrange(2 * 10**9), rng.randint(1, 10**8), rng.randint(1, 999), user
        )

    step = rng.choice([1, 10**6, 1234567])
    places = [(x, y) for x in range(size) for y in range(size)]
    grid = dict(zip(places, sorted(rng.sample(range(1, 10**10), len(places))), strict=True))
    nodes = [
        Node(grid[x, y], (x - 3) * step + 1, (y + 2) * step, random_tags(rng, 3), info()) for x, y in places
    ]
    ways, out = [], []
    for relation in range(1, relations + 1):
        members = []
        for _ in range(rng.choice([0, 1, 2, 3, 4, 5])):
            for references in cut_into_ways(rng, random_ring(rng, grid, size)):
                present = [node if rng.random() < 0.99 else 10**11 for node in references]
                ways.append(
                    Way(
                        3 * len(ways) + 1, present[: rng.choice([99] * 60 + [1])], random_tags(rng, 4), info()
                    )
                )
                members += [("way", ways[-1].id, rng.choice(ROLES))] * rng.choice([1] * 30 + [0, 2])
        extras = [
            ("node", rng.choice(nodes).id, "label"),
            ("node", 10**11, ""),
            ("relation", 1, ""),
            ("way", 2, ""),
        ]
        members += [extra for extra in extras if rng.random() < 0.1]
        rng.shuffle(members)
        kind = rng.choice(TYPES)
        tags = [("type", kind)] * bool(kind) + random_tags(rng, rng.choice([0, 3]))
        # GDAL nests more than 16 rings of equal area in no defined order.
        out.append(Relation(relation, members[:16], tags, info()))
    return [*nodes, *ways, *out]
