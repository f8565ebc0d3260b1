import os
import shutil
import signal

import dask_geopandas
import distributed
import pytest

import selion
import selion.dask

pytestmark = pytest.mark.no_sanitizer


def rows(frame):
    return sorted(map(str, frame.to_wkb().itertuples(index=False)))


@pytest.mark.parametrize(
    ("layer", "count", "options"),
    [
        ("all", 3, {}),
        ("points", None, {"tags": "map"}),
        ("multipolygons", 2, {"target_crs": 3857, "filter": "building"}),
        ("other_relations", 9, {"geometry_encoding": "geoarrow"}),
        ("lines", 9, {"geometry_encoding": "geoarrow"}),
    ],
)
def test_partitions_hold_the_rows_of_one_read(town, layer, count, options):
    frame = selion.dask.read_osm(town, layer, npartitions=count, **options)
    whole = selion.read_osm(town, layer, **options).to_geopandas()
    assert isinstance(frame, dask_geopandas.GeoDataFrame)
    assert (frame.npartitions, frame.crs) == (count or 1, whole.crs)
    assert rows(frame.compute()) == rows(whole) != []


def test_a_changed_file_is_an_error(town, tmp_path):
    path = shutil.copy(town, tmp_path)
    frame = selion.dask.read_osm(path, "points", npartitions=2)
    os.utime(path, (0, 0))
    with pytest.raises(OSError, match="has changed"):
        frame.compute()


def test_a_cluster_loses_no_row_with_a_killed_worker(town, tmp_path):
    def kill_first_worker_with_rows(partition):
        if len(partition):
            try:
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return partition.assign(worker=os.getpid())

    frame = selion.dask.read_osm(town, "multipolygons", npartitions=6, tags=False)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster, local_directory=tmp_path):
        result = frame.map_partitions(
            kill_first_worker_with_rows, meta=frame._meta.assign(worker=0)
        ).compute()
    assert (tmp_path / "killed").exists()
    assert os.getpid() not in set(result.pop("worker"))
    assert rows(result) == rows(selion.read_osm(town, "multipolygons", tags=False).to_geopandas())
