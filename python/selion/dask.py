"""An extract as a dask-geopandas frame, whose partitions are read independently."""

import errno
import os
from collections.abc import Mapping
from typing import Unpack

import dask.dataframe
import dask_geopandas
import geopandas
import pyarrow

from ._options import ContentOptions, Layers, StrPath, anchored
from ._reading import Features, geopandas_frame

BYTES_PER_PARTITION = 128 << 20


def version_of(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def read_partition(
    partition: tuple[int, int],
    path: str,
    version: tuple[int, int],
    layer: Layers,
    options: Mapping[str, object],
) -> geopandas.GeoDataFrame:
    frame = Features(path, layer, {**options, "partition": partition}).to_geopandas()
    if version_of(path) != version:
        raise OSError(errno.ESTALE, f"{path} has changed since the frame was made")
    return frame


def read_osm(
    path: StrPath, layer: Layers = "all", npartitions: int | None = None, **options: Unpack[ContentOptions]
) -> dask_geopandas.GeoDataFrame:
    """Like `selion.read_osm`. Every worker must find the file at the same path."""
    path = anchored(path)
    if config := options.get("config"):
        options["config"] = anchored(config)
    empty = geopandas_frame(pyarrow.schema(Features(path, layer, options)).empty_table())
    version = version_of(path)
    count = version[0] // BYTES_PER_PARTITION + 1 if npartitions is None else npartitions
    if count < 1 or "partition" in options:
        raise ValueError("give npartitions, of at least 1, and not partition")
    partitions = [(share, count) for share in range(1, count + 1)]
    # Dask would otherwise turn a column of tag maps into text.
    with dask.config.set({"dataframe.convert-string": False}):
        return dask.dataframe.from_map(
            read_partition, partitions, args=[path, version, layer, options], meta=empty, label="read-osm"
        )
