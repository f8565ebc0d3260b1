"""OpenStreetMap .osm.pbf files as Arrow batches, decoded on every core or on a GPU."""

from . import _native
from ._batch import Buffer, Column
from ._outputs import convert, load
from ._reading import Features, read_osm
from ._report import Problem, Report

__all__ = ["Buffer", "Column", "Features", "Problem", "Report", "convert", "load", "read_osm"]
__version__ = _native.version()
