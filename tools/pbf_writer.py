"""Writes .osm.pbf files in any of the format's encodings, with the standard library alone."""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from os import PathLike
from typing import Literal

Text = str | bytes
Tags = dict[str, str] | Sequence[tuple[Text, Text]]
MEMBER_KINDS = ("node", "way", "relation")


@dataclass
class Info:
    version: int = 1
    timestamp: int = 0
    changeset: int = 0
    uid: int = 0
    user: str = ""


@dataclass
class Node:
    """Its position is in units of 1e-7 degrees."""

    id: int
    x: int
    y: int
    tags: Tags = ()
    info: Info | None = None


@dataclass
class Way:
    id: int
    nodes: Sequence[int]
    tags: Tags = ()
    info: Info | None = None
    locations: Sequence[tuple[int, int]] = ()


@dataclass
class Relation:
    """Each member is a kind, an id and a role."""

    id: int
    members: Sequence[tuple[str, int, str]]
    tags: Tags = ()
    info: Info | None = None


Element = Node | Way | Relation


@dataclass
class Encoding:
    block_size: int = 8000
    dense: bool = True
    lists: Literal["packed", "split", "unpacked"] = "packed"
    granularity: int = 100
    offset: tuple[int, int] = (0, 0)
    # The Blob field that holds the data (1 raw, 3 zlib, 6 LZ4, 7 zstd), and how to make it.
    blob_field: int = 3
    compress: Callable[[bytes], bytes] = zlib.compress
    features: Sequence[str] = ("OsmSchema-V0.6", "DenseNodes")


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def zigzag(value: int) -> int:
    value = (value + 2**63) % 2**64 - 2**63
    return value << 1 ^ value >> 63


def deltas(values: Sequence[int]) -> list[int]:
    return [zigzag(value - before) for before, value in zip([0, *values], values, strict=False)]


def number(key: int, value: int) -> bytes:
    return varint(key << 3) + varint(value)


def span(key: int, data: bytes) -> bytes:
    return varint(key << 3 | 2) + varint(len(data)) + data


def frame(kind: str, blob: bytes) -> bytes:
    header = span(1, kind.encode()) + number(3, len(blob))
    return struct.pack(">I", len(header)) + header + blob


def framed(kind: str, data: bytes, encoding: Encoding) -> bytes:
    return frame(kind, number(2, len(data)) + span(encoding.blob_field, encoding.compress(data)))


def header(encoding: Encoding) -> bytes:
    return framed("OSMHeader", b"".join(span(4, name.encode()) for name in encoding.features), encoding)


@dataclass
class Block:
    encoding: Encoding
    # Index 0 ends a dense node's tags, so no text gets it.
    strings: dict[bytes | None, int] = field(default_factory=lambda: {None: 0})

    def string(self, text: Text) -> int:
        return self.strings.setdefault(text.encode() if isinstance(text, str) else text, len(self.strings))

    def tag_indexes(self, tags: Tags) -> list[int]:
        return [
            self.string(text) for pair in (tags.items() if isinstance(tags, dict) else tags) for text in pair
        ]

    def stored(self, coordinate: int, axis: int) -> int:
        return (100 * coordinate - self.encoding.offset[axis]) // self.encoding.granularity

    def repeated(self, key: int, values: Sequence[int]) -> bytes:
        if self.encoding.lists == "unpacked":
            return b"".join(number(key, value) for value in values)
        half = len(values) // 2 if self.encoding.lists == "split" else 0
        return b"".join(
            span(key, b"".join(map(varint, run))) for run in (values[:half], values[half:]) if run
        )

    def positions(self, first_key: int, points: Sequence[tuple[int, int]]) -> bytes:
        latitudes, longitudes = ([self.stored(point[axis], axis) for point in points] for axis in (1, 0))
        return self.repeated(first_key, deltas(latitudes)) + self.repeated(first_key + 1, deltas(longitudes))

    def info_numbers(self, info: Info) -> list[int]:
        return [info.version, info.timestamp, info.changeset, info.uid, self.string(info.user)]

    def dense(self, nodes: Sequence[Node]) -> bytes:
        out = self.repeated(1, deltas([node.id for node in nodes]))
        if any(node.info for node in nodes):
            columns = enumerate(
                zip(*(self.info_numbers(node.info or Info()) for node in nodes), strict=True), 1
            )
            out += span(5, b"".join(self.repeated(key, deltas(c) if key > 1 else c) for key, c in columns))
        out += self.positions(8, [(node.x, node.y) for node in nodes])
        if any(node.tags for node in nodes):
            out += self.repeated(10, [index for node in nodes for index in [*self.tag_indexes(node.tags), 0]])
        return span(2, out)

    def element(self, element: Element) -> bytes:
        indexes = self.tag_indexes(element.tags)
        out = self.repeated(2, indexes[::2]) + self.repeated(3, indexes[1::2])
        if element.info:
            out += span(4, b"".join(number(*pair) for pair in enumerate(self.info_numbers(element.info), 1)))
        if isinstance(element, Node):
            out += number(8, zigzag(self.stored(element.y, 1))) + number(9, zigzag(self.stored(element.x, 0)))
            return span(1, number(1, zigzag(element.id)) + out)
        out = number(1, element.id) + out
        if isinstance(element, Way):
            return span(
                3, out + self.repeated(8, deltas(element.nodes)) + self.positions(9, element.locations)
            )
        out += self.repeated(8, [self.string(role) for _, _, role in element.members])
        out += self.repeated(9, deltas([member for _, member, _ in element.members]))
        return span(4, out + self.repeated(10, [MEMBER_KINDS.index(kind) for kind, _, _ in element.members]))

    def encode(self, elements: Sequence[Element]) -> bytes:
        groups = b""
        for kind, group in groupby(elements, type):
            if kind is Node and self.encoding.dense:
                groups += span(2, self.dense([node for node in group if isinstance(node, Node)]))
            else:
                groups += span(2, b"".join(map(self.element, group)))
        table = span(1, b"".join(span(1, text or b"") for text in self.strings))
        longitude, latitude = self.encoding.offset
        return (
            table
            + groups
            + number(17, self.encoding.granularity)
            + number(19, latitude)
            + number(20, longitude)
        )


def frames(elements: Iterable[Element], encoding: Encoding) -> Iterator[bytes]:
    yield header(encoding)
    remaining = iter(elements)
    while block := list(islice(remaining, encoding.block_size)):
        yield framed("OSMData", Block(encoding).encode(block), encoding)


def write_pbf(
    path: str | PathLike[str], elements: Iterable[Element], encoding: Encoding | None = None
) -> None:
    """Keeps the elements' order."""
    with open(path, "wb") as file:
        file.writelines(frames(elements, encoding or Encoding()))
