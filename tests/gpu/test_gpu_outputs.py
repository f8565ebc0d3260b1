"""`load` and `sql` with `--device cuda` give the tables that they give on the CPU."""

import os
import shutil
import tempfile

import pytest

from gpu_maps import tangle
from gpu_reading import LAYERS

ALL_ROWS = " UNION ALL ".join(f"SELECT t::text FROM {layer} t" for layer in LAYERS) + " ORDER BY 1"


@pytest.fixture(scope="module")
def extension(selion):
    if not (selion.parent / "extension").exists():
        pytest.skip("the extension is not built")
    return selion.parent / "extension"


@pytest.fixture(scope="module")
def server(extension):
    server = pytest.importorskip("pg_server").Server(fsync="off")
    yield server
    server.stop()


def run_on(device, reader, *arguments, **environment):
    done = reader.run(*arguments, "--device", device, "--verbose", **environment)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(": built on ") == (len(LAYERS) if device == "cuda" else 0), done.stderr
    return done.stdout


def test_load(reader, server):
    path = reader.write(tangle(1), block_size=300)
    tables = []
    for device in ("cuda", "cpu"):
        database = server.create_database()
        run_on(device, reader, "load", path, "--dsn", server.dsn(database))
        with server.connect(database) as connection:
            tables.append(connection.execute(ALL_ROWS).fetchall())
    assert len(tables[0]) > 500 and tables[0] == tables[1]


# It loads as `load` does, and making its server takes seconds.
@pytest.mark.parametrize("command", ["cuda"], indirect=True)
def test_sql(reader, extension):
    first = reader.write(tangle(1), block_size=300)
    # The cache would answer for the same file.
    second = shutil.copy(first, reader.folder / "copy.osm.pbf")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        environment = {"SELION_CACHE_DIR": f"{folder}/cache", "SELION_EXTENSION_DIR": str(extension)}
        on_gpu, on_cpu = (
            run_on(device, reader, "sql", path, "--csv", "-c", ALL_ROWS, **environment)
            for device, path in [("cuda", first), ("cpu", second)]
        )
    assert on_gpu.count("\n") > 500 and on_gpu == on_cpu
