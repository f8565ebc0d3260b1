"""The buffers of a batch, lent without a copy to CuPy and PyTorch on a GPU, or to NumPy on the host."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import _cuda, _native

# By Arrow format: the type of a column's values, and of its offsets.
VALUE_TYPES = {"c": "|i1", "i": "<i4", "l": "<i8", "g": "<f8"}
OFFSET_TYPES = {"u": "<i4", "z": "<i4", "+l": "<i4", "+m": "<i4", "U": "<i8", "Z": "<i8", "+L": "<i8"}


@dataclass(frozen=True)
class Memory:
    owner: object  # releases the batch when the last buffer is gone
    gpu: int | None

    def integer(self, address: int, size: int) -> int:
        data = ctypes.string_at(address, size) if self.gpu is None else _cuda.read(self.gpu, address, size)
        return int.from_bytes(data, "little")


class Buffer:
    """Pass it to `cupy.asarray` or `torch.as_tensor`, or on the host to `numpy.asarray`."""

    def __init__(self, memory: Memory, address: int, length: int, typestr: str) -> None:
        self._memory = memory
        # PyTorch refuses read-only memory, and the interface for GPUs wants no address for an empty array.
        data = (address, True) if memory.gpu is None else (address if length else 0, False)
        interface = {"version": 3, "data": data, "shape": (length,), "typestr": typestr}
        setattr(self, "__array_interface__" if memory.gpu is None else "__cuda_array_interface__", interface)


class Column:
    """An Arrow array. A batch is one too: `batch["osm_id"]` is its child of that name."""

    def __init__(self, memory: Memory, layout: "_native.Layout") -> None:
        self._memory = memory
        self.name, self.format, self._length, offset, self._addresses, children = layout
        assert offset == 0
        self.children = [Column(memory, child) for child in children]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> "Column":
        return {child.name: child for child in self.children}[name]

    def __repr__(self) -> str:
        return f"Column({self.name!r}, {self.format!r}, {len(self)} rows, {[c.name for c in self.children]})"

    def _buffer(self, index: int, typestr: str, length: int) -> Buffer:
        return Buffer(self._memory, self._addresses[index], length, typestr)

    def _type(self, types: dict[str, str], part: str) -> str:
        if self.format not in types:
            raise TypeError(f"{self!r} has no {part}")
        return types[self.format]

    @property
    def validity(self) -> Buffer | None:
        """A bit per row, lowest first, that is 0 for a null. None when there are no nulls."""
        return self._buffer(0, "|u1", (len(self) + 7) // 8) if self._addresses[0] else None

    @property
    def offsets(self) -> Buffer:
        """Where each row starts in the bytes of a string column, or in the child of a list."""
        return self._buffer(1, self._type(OFFSET_TYPES, "offsets"), len(self) + 1)

    @property
    def values(self) -> Buffer:
        """The numbers, or the bytes of all strings."""
        if self.format in ("u", "z", "U", "Z"):
            width = int(OFFSET_TYPES[self.format][-1])
            return self._buffer(2, "|u1", self._memory.integer(self._addresses[1] + len(self) * width, width))
        return self._buffer(1, self._type(VALUE_TYPES, "values"), len(self))

    @property
    def coordinates(self) -> tuple[Buffer, Buffer]:
        """The x and the y of every vertex of a GeoArrow column."""
        if [child.name for child in self.children] == ["x", "y"]:
            return self["x"].values, self["y"].values
        if len(self.children) != 1:
            raise TypeError(f"{self!r} is not GeoArrow geometry")
        return self.children[0].coordinates


def batches(device_stream: Any) -> Iterator[Column]:
    while batch := _native.next_batch(device_stream):
        owner, gpu, event, layout = batch
        if event:
            _cuda.wait(gpu, event)
        yield Column(Memory(owner, None if gpu < 0 else gpu), layout)
