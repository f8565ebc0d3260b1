"""`selion convert`, `selion load` and `selion sql`, against the tools that do those jobs today."""

import functools
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow.parquet

import selion
from bench.measure import Case, Figures, Run, best, best_runs, compare, execute, race, timed
from bench.rig import BUILD, LAYERS, Rig


def parquet_rows(folder: Path) -> list[int]:
    return [pyarrow.parquet.read_metadata(folder / f"{layer}.parquet").num_rows for layer in LAYERS]


def run_convert(rig: Rig) -> Run:
    city, folder = rig.inputs.osm("city"), rig.empty_folder("selion")
    return timed(lambda: rig.selion("convert", city, f"{folder}/"), lambda _: parquet_rows(folder))


@functools.cache
def convert(rig: Rig) -> Figures:
    city = rig.inputs.osm("city")

    def ogr2ogr() -> Run:
        folder = rig.empty_folder("ogr2ogr")
        return timed(
            lambda: [rig.peer("ogr2ogr", folder / f"{layer}.parquet", city, layer) for layer in LAYERS],
            lambda _: parquet_rows(folder),
        )

    return race(partial(run_convert, rig), ogr2ogr)


def convert_through_pyarrow(rig: Rig) -> Figures:
    """The same reader under pyarrow's writer, which has no bounding-box column to make."""

    def write(folder: Path) -> None:
        for layer in LAYERS:
            table = pyarrow.table(selion.read_osm(rig.inputs.osm("city"), layer))
            pyarrow.parquet.write_table(table, folder / f"{layer}.parquet", compression="zstd")

    def peer() -> Run:
        folder = rig.empty_folder("pyarrow")
        return timed(lambda: write(folder), lambda _: parquet_rows(folder))

    return race(partial(run_convert, rig), peer)


def convert_size(rig: Rig) -> Figures:
    convert(rig)
    ours, theirs = (
        sum(file.stat().st_size for file in (rig.scratch / name).iterdir()) for name in ("selion", "ogr2ogr")
    )
    return Figures(ours / 1e6, theirs / 1e6, "MB")


def load(rig: Rig, job: Callable[[str], object], tables: list[str]) -> Run:
    """Times a job that is given a new database, and counts the rows of its tables."""
    server = rig.server
    database = server.create_database()
    with server.connect(database) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS hstore")
        connection.execute("CHECKPOINT")
        run = timed(
            lambda: job(server.dsn(database)),
            lambda _: [connection.execute(f"SELECT count(*) FROM {table}").fetchall() for table in tables],
        )
    with server.connect("postgres") as connection:
        connection.execute(f"DROP DATABASE {database} WITH (FORCE)")
    return run


def load_osm(rig: Rig) -> Figures:
    city = rig.inputs.osm("city")
    ours, ogr2ogr, osm2pgsql = best_runs(
        partial(load, rig, lambda dsn: rig.selion("load", city, "--dsn", dsn), LAYERS),
        partial(load, rig, lambda dsn: rig.peer("ogr2ogr", f"PG:{dsn}", city), LAYERS),
        # Its tables are its own, so there are no rows to compare.
        partial(load, rig, lambda dsn: rig.peer("osm2pgsql", "-l", "-k", "-d", dsn, city), []),
    )
    return compare(ours, Run(min(ogr2ogr.seconds, osm2pgsql.seconds), ogr2ogr.answer))


def load_shapefile(rig: Rig) -> Figures:
    path = rig.inputs.divisions()
    script = 'shp2pgsql -D -I -s 3347 -W LATIN1 "$1" pd | psql -Xq -v ON_ERROR_STOP=1 "$2"'
    return race(
        partial(load, rig, lambda dsn: rig.selion("load", path, "--dsn", dsn), ["pd"]),
        partial(
            load, rig, lambda dsn: rig.peer("bash", "-o", "pipefail", "-c", script, "-", path, dsn), ["pd"]
        ),
    )


def sql_latency(rig: Rig, limit: float, *, cached: bool) -> Figures:
    path = rig.inputs.small()
    command = [BUILD / "selion", "sql", path, "--csv", "-c", "SELECT count(*) FROM points"]

    def ask(cache: str) -> Run:
        env = os.environ | {"SELION_CACHE_DIR": cache}
        return timed(lambda: execute(*command, env=env), lambda text: int(text.split()[-1]))

    def session() -> Run:
        with tempfile.TemporaryDirectory(prefix="selion-cache-") as cache:
            first = ask(cache)
            return best(partial(ask, cache)) if cached else first

    return compare(session() if cached else best(session), Run(limit, rig.gdal_pass(path).answer["points"]))


def cases(rig: Rig) -> list[Case]:
    return [
        Case("convert", "convert_city", "ogr2ogr", 15, partial(convert, rig), headline=True),
        Case("convert", "convert_size", "ogr2ogr", 1, partial(convert_size, rig)),
        Case(
            "convert", "convert_writer", "read_osm and pyarrow", None, partial(convert_through_pyarrow, rig)
        ),
        Case("load", "load_city", "ogr2ogr or osm2pgsql", 4, partial(load_osm, rig), headline=True),
        Case("load", "load_shapefile", "shp2pgsql", 2, partial(load_shapefile, rig), headline=True),
        Case("sql", "sql_first", "a limit", 1, partial(sql_latency, rig, 3, cached=False)),
        Case("sql", "sql_again", "a limit", 1, partial(sql_latency, rig, 0.5, cached=True)),
    ]
