"""Joins of geographies give stock's rows."""

import math
import os
from collections import Counter
from random import Random

import pytest

from join_helpers import Grid, check, load, measured_join, pairs, rows, stock_rows

SEED = int(os.environ.get("SELION_SEED", "1"))


def test__poles_and_antimeridian(db):
    random = Random(SEED)

    def place(centre):
        longitude, latitude = centre[0] + random.uniform(-1, 1) * centre[2], centre[1] + random.uniform(-1, 1)
        return f"{(longitude + 180) % 360 - 180} {max(-89.9, min(90, latitude))}"

    def draw():
        centre = random.choice(
            [(180, 0, 1), (-180, 65, 2), (0, 89.3, 180), (0, -89.3, 180), (9, 47, 1), (90, 0, 1)]
        )
        a, b, c = (place(centre) for _ in range(3))
        shapes = [f"POINT({a})"] * 3 + [
            f"LINESTRING({a},{b})",
            f"LINESTRING({a},{b},{c})",
            f"POLYGON(({a},{b},{c},{a}))",
        ]
        return "SRID=4326;" + random.choice(shapes if abs(centre[1]) < 80 else shapes[:5])

    for table in "ab":
        extremes = [
            "POINT(180 0)",
            "POINT(-180 0)",
            "LINESTRING(-80 60, 80 60)",
            "POINT(0 84.3)",
            "POINT EMPTY",
        ]
        load(
            db,
            table,
            [*(draw() for _ in range(90)), *(f"SRID=4326;{text}" for text in extremes)],
            only_valid=False,
        )
    assert check(db, pairs("ST_DWithin(a.geom::geography, b.geom::geography, 30000)"), workers=[0, 4])
    for table in "ab":
        db.execute(f"ALTER TABLE {table} ALTER geom TYPE geography")
    for distance in ["0", "60000, false", "a.id * 1000", "b.id * 1000", "15000000"]:
        assert check(db, pairs(f"ST_DWithin(a.geom, b.geom, {distance})"), workers=[0])
    assert check(db, pairs("ST_Intersects(a.geom, b.geom)"))
    join = measured_join(db, pairs("ST_DWithin(a.geom, b.geom, 1000)"))
    assert join["Passed to PostGIS"] < join["Candidates"] / 2
    assert join["Candidates"] < 95 * 95 / 5


def load_geographies(db, table, texts, srid=4326):
    load(db, table, [f"SRID={srid};{text}" for text in texts], only_valid=False)
    db.execute(f"ALTER TABLE {table} ALTER geom TYPE geography; ANALYZE {table}")


@pytest.mark.parametrize("latitude, size", [(0, 1e-4), (47, 1e-3), (-33, 0.03), (79, 0.2)])
def test_points_near_small_shapes(db, latitude, size):
    """Some points lie a hair's breadth on either side of the distance, or of an edge's great circle."""
    random = Random(SEED)

    def ring(x, y, radius):
        angles = [(i + random.random() * 0.8) * math.tau / 5 for i in range(5)]
        corners = [f"{x + radius * math.cos(angle)} {y + radius * math.sin(angle)}" for angle in angles]
        return f"({','.join([*corners, corners[0]])})"

    def draw():
        x, y = (at + random.uniform(-4, 4) * size for at in (9, latitude))
        shell, hole, other = ring(x, y, size), ring(x, y, size / 4), ring(x + 2.5 * size, y, size)
        shapes = [f"POINT({x} {y})", f"LINESTRING{shell}", f"POLYGON({shell})", f"POLYGON({shell},{hole})"]
        return random.choice([*shapes, f"MULTIPOLYGON(({shell}),({other}))", f"MULTIPOINT{shell}"])

    metres = size * 5e4
    load_geographies(db, "a", [draw() for _ in range(24)])
    load_geographies(db, "b", [])
    db.execute(
        f"""SELECT setseed(0.{SEED}); INSERT INTO b SELECT row_number() OVER (), ST_Project(
                ST_PointN(ST_Segmentize(edge::geography, {metres})::geometry, -2)::geography,
                reach * {metres} * (1 + (random() - 0.5) * 0.2 ^ step), random() * 6.28)
            FROM a, ST_Points(geom::geometry) points,
                 ST_MakeLine(ST_GeometryN(points, 1), ST_GeometryN(points, 2)) edge,
                 unnest(ARRAY[1, 0.3, 1e-3]) reach, generate_series(0, 7) step;
            INSERT INTO b SELECT -id, ST_Project(geom, {metres} * (1 + (random() - 0.5) * 0.1 ^ step), step)
            FROM a, generate_series(1, 9) step WHERE ST_NPoints(geom::geometry) = 1; ANALYZE b"""
    )
    for condition in [
        f"ST_DWithin(a.geom, b.geom, {metres})",
        f"ST_DWithin(b.geom, a.geom, {metres}, false)",
        f"ST_Distance(a.geom, b.geom) <= {metres}",
        "ST_Intersects(a.geom, b.geom)",
        "ST_CoveredBy(b.geom, a.geom)",
    ]:
        assert check(db, pairs(condition))
        join = measured_join(db, pairs(condition))
        assert join["Passed to PostGIS"] < join["Candidates"] * 0.7


@pytest.mark.parametrize("latitude, size", [(0, 1e-5), (52, 1e-4), (-70, 0.01)])
def test_small_shapes_on_a_grid(db, latitude, size):
    """Their edges are often parallel, and meet at vertices."""
    grid = Grid(Random(SEED), size=16)
    for table in "ab":
        load(db, table, [grid.geometry() for _ in range(50)], size)
        db.execute(f"ALTER TABLE {table} ALTER geom TYPE geography USING ST_Translate(geom, 11, {latitude})")
    near = f"ST_DWithin(a.geom::geometry, b.geom::geometry, {size * 4})"
    for condition in ["ST_Intersects(a.geom, b.geom)", f"ST_DWithin(a.geom, b.geom, {size * 8e4})"]:
        answers = Counter()
        for order in ["a.id, b.id", "b.id, a.id", "a.id - b.id, a.id"]:  # PostGIS prepares a, b or neither.
            ordered = f"""SELECT a.id AS i, b.id AS j, a.geom AS a, b.geom AS b FROM a, b
                          WHERE {near} ORDER BY {order} OFFSET 0"""
            answers += stock_rows(db, f"SELECT i, j, {condition.replace('.geom', '')} FROM ({ordered}) s")
        found = rows(db, pairs(condition))
        assert all((*pair, True) in answers for pair in found)
        assert all((a, b, (a, b) in found) in answers for a, b, _ in answers)
        join = measured_join(db, pairs(condition))
        assert join["Passed to PostGIS"] < join["Candidates"] * 0.7


@pytest.mark.parametrize(
    "centre, count", [((9, 47), 3), ((9, 47), 400), ((180, -20), 40), ((90, 0), 40), ((0, 90), 3)]
)
def test_only_the_rows_near_the_build_side_are_read(db, centre, count):
    db.execute(
        f"""DROP TABLE IF EXISTS a, b; SELECT setseed(0.{SEED});
            CREATE TABLE b AS SELECT id, ST_Project(ST_Point{centre}::geography, random() * 9e4, id) AS geom
            FROM generate_series(1, 2000) id;
            UPDATE b SET geom = ST_MakeLine(geom::geometry, ST_Project(geom, 900, id * 7)::geometry)
            WHERE id % 9 = 0;
            CREATE TABLE a AS SELECT * FROM b WHERE id <= {count};
            INSERT INTO b VALUES (-1, NULL), (-2, 'POINT EMPTY');
            CREATE INDEX ON b USING gist (geom); ANALYZE a, b;
            SET enable_nestloop = off; SET seq_page_cost = 999"""
    )
    query = pairs("ST_DWithin(a.geom, b.geom, 700)")
    assert check(db, query)
    assert count <= measured_join(db, query)["Plans"][0]["Actual Rows"] < 1500


def test_metres_on_the_moon(db):
    for table in "ab":
        load_geographies(db, table, [f"POINT({i / 100} {i % 3 / 100})" for i in range(60)], srid=104903)
    assert len(check(db, pairs("ST_DWithin(a.geom, b.geom, 1000)"))) > 200
