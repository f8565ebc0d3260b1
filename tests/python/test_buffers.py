"""Buffers lent by batches(), against pyarrow's view of the same layer read on the CPU."""

import ctypes
import gc

import numpy as np
import pyarrow as pa
import pytest

import selion

LAYERS = ["points", "lines", "multilinestrings", "multipolygons"]


def require_gpu():
    try:
        found = ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        found = False
    if not found:
        pytest.skip("there is no GPU")


@pytest.fixture(params=["numpy", "cupy", "torch"])
def consumer(request):
    """The device to read on, and a function that takes a buffer without a copy and gives it as NumPy."""
    if request.param == "numpy":
        return "cpu", np.asarray
    require_gpu()
    library = pytest.importorskip(request.param)

    def fetch(buffer):
        address = buffer.__cuda_array_interface__["data"][0]
        if request.param == "cupy":
            array = library.asarray(buffer)
            assert array.data.ptr == address or not array.size
            return array.get()
        tensor = library.as_tensor(buffer, device="cuda")
        assert tensor.data_ptr() == address or not tensor.numel()
        return tensor.cpu().numpy()

    return "cuda", fetch


def rebuild(column, fetch):
    """A column's rows as Python values, from its buffers alone."""
    if column.format == "+s":
        x, y = (fetch(axis).tolist() for axis in column.coordinates)
        rows = [{"x": x[i], "y": y[i]} for i in range(len(column))]
    elif column.format in ("i", "l"):
        rows = fetch(column.values).tolist()
    else:
        items = rebuild(column.children[0], fetch) if column.children else fetch(column.values).tobytes()
        offsets = fetch(column.offsets).tolist()
        assert offsets[-1] == len(items)
        rows = [items[offsets[i] : offsets[i + 1]] for i in range(len(column))]
        rows = [row.decode() for row in rows] if column.format in ("u", "U") else rows
    if column.validity is None:
        return rows
    bits = np.unpackbits(fetch(column.validity), bitorder="little")
    return [row if bit else None for row, bit in zip(rows, bits, strict=False)]


@pytest.mark.parametrize("layer", [*LAYERS, "other_relations"])
def test_every_column_can_be_rebuilt_from_its_buffers(town, consumer, layer):
    device, fetch = consumer
    expected = pa.table(selion.read_osm(town, layer, geometry_encoding="geoarrow")).to_pydict()
    batches = list(selion.read_osm(town, layer, device=device, geometry_encoding="geoarrow").batches())
    assert expected["geometry"]
    for name, rows in expected.items():
        assert [row for batch in batches for row in rebuild(batch[name], fetch)] == rows, name


def test_a_buffer_outlives_its_batch_and_reader(town, consumer):
    device, fetch = consumer
    batches = selion.read_osm(town, "multipolygons", device=device, geometry_encoding="geoarrow").batches()
    buffer = next(batches)["geometry"].coordinates[0]
    before = fetch(buffer).copy()
    del batches
    gc.collect()
    list(selion.read_osm(town, "lines", device=device).batches())
    assert len(before) and np.array_equal(fetch(buffer), before)


def test_the_device_stream_names_its_device(town, consumer):
    device, _ = consumer
    capsule = selion.read_osm(town, "points", device=device).__arrow_c_device_stream__()
    prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int32), ctypes.py_object, ctypes.c_char_p)
    stream = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_device_array_stream")
    assert stream[0] == {"cpu": 1, "cuda": 2}[device]


def test_a_host_consumer_gets_the_rows_that_the_gpu_read(town):
    require_gpu()
    on_gpu = pa.table(selion.read_osm(town, "lines", device="cuda"))
    assert on_gpu.equals(pa.table(selion.read_osm(town, "lines")))


def test_wkb_has_no_coordinates(town):
    batch = next(selion.read_osm(town, "lines").batches())
    with pytest.raises(TypeError, match="not GeoArrow"):
        _ = batch["geometry"].coordinates
