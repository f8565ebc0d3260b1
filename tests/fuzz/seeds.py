"""Writes starting inputs for the PBF fuzzer into a folder."""

import sys
from pathlib import Path

from pbf_writer import Block, Encoding, frames
from random_map import random_map

for seed in range(24):
    encoding = Encoding(dense=seed % 2 == 0, lists=["packed", "split", "unpacked"][seed % 3], block_size=9)
    elements = random_map(seed, relations=3, size=3 + seed % 2)[:: -1 if seed % 5 == 0 else 1]
    Path(sys.argv[1], f"block{seed}").write_bytes(Block(encoding).encode(elements))
    Path(sys.argv[1], f"file{seed}").write_bytes(b"".join(frames(elements, encoding)))
