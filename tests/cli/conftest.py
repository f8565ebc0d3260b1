import random
import subprocess

import geopandas
import pytest

from cli_support import dsn_of, random_text
from pbf_writer import Node, write_pbf
from pg_server import Server


@pytest.fixture(scope="session")
def run(selion):
    """Runs the command, which must succeed, or must fail with a message that holds `refusal`."""

    def run(*arguments, refusal=None, program=selion, **settings):
        done = subprocess.run(
            [program, *arguments], capture_output=True, errors="replace", timeout=120, **settings
        )
        assert done.returncode in ((1, 2) if refusal else (0,)), done.stderr
        assert (refusal or "") in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """The path and nodes of two row groups of scattered points, with runs of absent and of odd tags."""
    rng = random.Random(5)
    texts = [random_text(rng) for _ in range(500)]
    nodes = []
    while len(nodes) < 80_000:
        density = rng.choice([0, 0.02, 0.5, 1])
        for _ in range(rng.choice([1, 7, 8, 33, 900])):
            tags = {"amenity": "bench"} if rng.random() < density else {"highway": "stop"}
            if rng.random() < density:
                tags |= {"name": rng.choice(texts), f"k{rng.choice(texts)}": rng.choice(texts)}
            nodes.append(
                Node(len(nodes) + 1, rng.randint(-(10**8), 10**8), rng.randint(-(10**8), 10**8), tags)
            )
    path = tmp_path_factory.mktemp("crowd") / "crowd.osm.pbf"
    write_pbf(path, nodes)
    return path, nodes


@pytest.fixture(scope="session")
def load_server():
    server = Server(fsync="off")
    yield server
    server.stop()


@pytest.fixture
def db(load_server):
    """A connection to an empty database with PostGIS."""
    with load_server.connect(load_server.create_database()) as connection:
        yield connection
        name = connection.info.dbname
    with load_server.connect("postgres") as connection:
        connection.execute(f"DROP DATABASE {name} (FORCE)")


@pytest.fixture
def load(run, db):
    return lambda *arguments, **settings: run("load", "--dsn", dsn_of(db), *arguments, **settings)


@pytest.fixture
def converted(run, tmp_path):
    def convert(source, *options):
        run("convert", source, tmp_path / "converted.parquet", "--replace", *options)
        return geopandas.read_parquet(tmp_path / "converted.parquet")

    return convert
