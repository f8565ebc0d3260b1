"""The recipe of docs/sharding.md on three servers, against the same queries on unsharded tables."""

import subprocess
from contextlib import ExitStack

import pytest

from pg_server import ROOT, Server

pytestmark = pytest.mark.no_sanitizer

ROWS = {
    "parcels": """SELECT x / 10, y / 10, ST_Buffer(ST_Point(x, y), 0.6, 4)
                  FROM generate_series(0, 79) x, generate_series(0, 29) y""",
    "trees": """SELECT floor(x / 10), 'oak', ST_Point(x, y)
                FROM generate_series(0.1, 79.9, 0.4) x, generate_series(0.1, 29.9, 0.4) y""",
}
QUERIES = {
    "st_contains": """SELECT p.region, count(*) FROM parcels p
                      JOIN trees t ON p.region = t.region AND ST_Contains(p.geom, t.geom) GROUP BY 1""",
    "st_union": "SELECT region, district, ST_Area(ST_Union(geom)) FROM parcels GROUP BY 1, 2",
}
EXPLAIN_ALL = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": 0,
    "auto_explain.log_verbose": "on",
}


def run_script(server, name, **variables):
    settings = [f"--set={key}={value}" for key, value in {"ON_ERROR_STOP": 1, **variables}.items()]
    script = ROOT / "examples/sharding" / name
    subprocess.run(
        [server.bindir / "psql", "-Xq", *settings, "-f", script, server.dsn("postgres")], check=True
    )


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        coordinator, *shards = started = [Server(fsync="off", **EXPLAIN_ALL) for _ in range(3)]
        for server in started:
            stack.callback(server.stop)
        for i, (name, shard) in enumerate(zip(["west", "east"], shards, strict=True)):
            run_script(shard, "shard.sql")
            address = {"host": shard.folder, "port": 5432, "database": "postgres"}
            run_script(coordinator, "coordinator.sql", shard=name, remainder=i, shards=2, **address)
        with coordinator.connect("postgres") as db:
            db.execute("CREATE SCHEMA whole")
            for table, rows in ROWS.items():
                db.execute(f"INSERT INTO {table} {rows}; CREATE TABLE whole.{table} AS TABLE {table}")
                db.execute(f"CREATE INDEX ON whole.{table} USING gist (geom)")
        for server in started:
            with server.connect("postgres") as db:
                db.execute("ANALYZE")
        yield coordinator, shards


@pytest.mark.parametrize("function", QUERIES)
def test_the_work_runs_in_selion_on_every_shard(servers, function):
    coordinator, shards = servers
    query = QUERIES[function]
    with coordinator.connect("postgres") as db:
        plan = [line for (line,) in db.execute(f"EXPLAIN (VERBOSE) {query}")]
        logged = [shard.log.stat().st_size for shard in shards]
        sharded = sorted(db.execute(query))
        db.execute("SET search_path = whole, public; SET selion.enabled = off")
        expected = sorted(db.execute(query))

    remote = [line for line in plan if "Remote SQL" in line]
    assert len(remote) == 2 and all(function in line and "GROUP BY" in line for line in remote), plan
    for shard, start in zip(shards, logged, strict=True):
        assert b"selion" in shard.log.read_bytes()[start:].lower()
    assert len(expected) >= 8
    assert sharded == [pytest.approx(row, rel=1e-9) for row in expected]
