"""Writes an invented town as an .osm.pbf file, with something in every layer."""

import argparse
import random
from dataclasses import dataclass, field
from itertools import product

from pbf_writer import Element, Node, Relation, Tags, Way, write_pbf

WEST, SOUTH = 95_000_000, 471_000_000
BLOCK = 12_000  # about 100 m
BLOCKS_PER_DISTRICT = 8
LAND_USES = ["residential"] * 5 + ["commercial", "industrial", "retail", "grass"]
AMENITIES = ["cafe", "restaurant", "school", "pharmacy", "bank", "bench", "library"]
NAMES = ["Linden", "Mühle", "Église", "Harbour", "Orchard", "Žatva", "Mill", "Garden"]


@dataclass
class Town:
    blocks: int
    rng: random.Random
    nodes: list[Node] = field(default_factory=list)
    ways: list[Way] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    node_ids: dict[tuple[int, int], int] = field(default_factory=dict)

    def node(self, x: int, y: int, tags: Tags = ()) -> int:
        if tags or (x, y) not in self.node_ids:
            self.nodes.append(Node(len(self.nodes) + 1, WEST + x, SOUTH + y, tags))
            self.node_ids[x, y] = len(self.nodes)
        return self.node_ids[x, y]

    def way(self, nodes: list[int], tags: Tags = ()) -> int:
        self.ways.append(Way(len(self.ways) + 1, nodes, tags))
        return len(self.ways)

    def relation(self, members: list[tuple[str, int, str]], **tags: str) -> None:
        self.relations.append(Relation(len(self.relations) + 1, members, tags))

    def rectangle(self, x: int, y: int, width: int, height: int, tags: Tags = ()) -> int:
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)]
        return self.way([self.node(*corner) for corner in corners], tags)

    def add_block(self, x: int, y: int) -> None:
        rng = self.rng
        if rng.random() < 0.04:
            shore = self.rectangle(x + 1500, y + 1500, 9000, 9000)
            island = self.rectangle(x + 5000, y + 5000, 2000, 2000)
            self.relation(
                [("way", shore, "outer"), ("way", island, "inner")], type="multipolygon", natural="water"
            )
            return
        self.rectangle(x, y, BLOCK, BLOCK, {"landuse": rng.choice(LAND_USES)})
        for top in (y + 1000, y + 7500):
            for house in range(rng.randint(2, 5)):
                left = x + 1000 + 2000 * house
                self.rectangle(
                    left, top, 2000, 3000, {"building": "house", "addr:housenumber": str(house + 1)}
                )
                if rng.random() < 0.3:
                    tags = {"amenity": rng.choice(AMENITIES), "name": rng.choice(NAMES)}
                    self.node(left + rng.randrange(100, 1900), top + rng.randrange(100, 2900), tags)

    def grid_line(self, across: int, start: int, end: int, *, northward: bool, tags: Tags = ()) -> int:
        points = [(across * BLOCK, along * BLOCK) for along in range(start, end + 1)]
        return self.way([self.node(*(point if northward else point[::-1])) for point in points], tags)

    def add_streets(self) -> None:
        for across in range(self.blocks + 1):
            is_main = across % BLOCKS_PER_DISTRICT == 0
            tags = {
                "highway": "primary" if is_main else "residential",
                "name": f"{self.rng.choice(NAMES)} Street",
            }
            first, second = (
                self.grid_line(across, 0, self.blocks, northward=way, tags=tags) for way in (True, False)
            )
            if is_main:
                crossing = self.node(across * BLOCK, across * BLOCK)
                self.relation(
                    [("way", first, ""), ("way", second, "")], type="route", route="bus", ref=str(across)
                )
                turn = [("way", first, "from"), ("node", crossing, "via"), ("way", second, "to")]
                self.relation(turn, type="restriction", restriction="no_left_turn")

    def add_district(self, west: int, south: int) -> None:
        east, north = (min(edge + BLOCKS_PER_DISTRICT, self.blocks) for edge in (west, south))
        sides = [self.grid_line(edge, south, north, northward=True) for edge in (west, east)]
        sides += [self.grid_line(edge, west, east, northward=False) for edge in (south, north)]
        name = f"{self.rng.choice(NAMES)} {west}-{south}"
        members = [("way", side, "outer") for side in sides]
        self.relation(members, type="boundary", boundary="administrative", admin_level="9", name=name)


def make_town(blocks: int = 32, seed: int = 1) -> list[Element]:
    town = Town(blocks, random.Random(seed))
    for column, row in product(range(blocks), repeat=2):
        town.add_block(column * BLOCK, row * BLOCK)
    town.add_streets()
    for west, south in product(range(0, blocks, BLOCKS_PER_DISTRICT), repeat=2):
        town.add_district(west, south)
    return [*town.nodes, *town.ways, *town.relations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--blocks", type=int, default=32, help="along each side")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    write_pbf(arguments.output, make_town(arguments.blocks, arguments.seed))


if __name__ == "__main__":
    main()
