"""Invalid polygons where stock PostGIS has an answer, and the rows that ST_MemUnion never looks at."""

import psycopg
import pytest

from plans import fast, stock, use_workers

FLAT = "POLYGON((0 0,4 4,0 0,0 0))"
SPIKE = "POLYGON((0 0,2 0,2 2,5 5,2 2,0 2,0 0))"
COLLAPSED = [
    FLAT,
    SPIKE,
    "POLYGON((2 2,0 0,4 4,2 2))",
    "POLYGON((4 1,6 3,8 1,4 5,6 3,4 1))",
    "POLYGON((1 1,1 1,1 1,1 1))",
    "POLYGON((0 0,4 0,4 4,0 4,0 0),(0 1,2 1,2 2,0 2,0 1))",
    "POLYGON((0 0,4 0,4 4,0 0),(0 0,4 0,4 4,0 0))",
    "POLYGON((0 0,4 0,4 4,0 4,0 0),(1 1,2 2,1 1,1 1))",
]
COMPANY = [
    "SELECT 'POLYGON((9 0,13 4,9 0,9 0))'::geometry",
    "SELECT ST_MakeEnvelope(20, 20, 21, 21)",
    "SELECT ST_MakeEnvelope(1.5, -1, 2.5, 9)",
    "SELECT ST_MakeEnvelope(i * 5, -9, i * 5 + 1, 9) FROM generate_series(-1, 1) i",
    "SELECT ST_Segmentize(ST_MakeEnvelope(i, -1, i + 2, 1), 2 ^ -7) FROM generate_series(2, 7) i",
]
FORMS = [
    ("ST_Union(g)", "selion_union"),
    ("ST_MemUnion(g)", "selion_memunion"),
    ("ST_Union(array_agg(g))", "selion_union_array"),
    ("ST_UnaryUnion(ST_Collect(g))", "selion_unaryunion"),
]
SUMMARY = "SELECT GeometryType(u), ST_NumGeometries(u), ST_NRings(u), ST_Area(u), ST_Length(u)"


@pytest.mark.parametrize(("form", "own"), FORMS)
def test_parts_without_area(db, form, own):
    compared = 0
    for polygon in COLLAPSED:
        is_flat = db.execute("SELECT ST_Area(%s::geometry) = 0", [polygon]).fetchone()[0]
        for company in COMPANY if is_flat or own != "selion_memunion" else COMPANY[:-1]:
            rows = f"{company} UNION ALL SELECT '{polygon}'::geometry"
            query = f"{SUMMARY} FROM (SELECT {form} FROM ({rows}) r(g)) s(u)"
            ours = fast(db, query, own)  # even where stock fails
            try:
                theirs = stock(db, query)
            except psycopg.errors.InternalError:
                continue
            assert ours == theirs, query
            compared += 1
    assert compared > 20


@pytest.mark.parametrize(("form", "own"), FORMS[:2])
def test_a_flat_ring_in_a_growing_frame(db, form, own):
    for place in range(5):
        query = f"""{SUMMARY} FROM (
            SELECT {form} OVER (ORDER BY i) FROM generate_series(0, 4) i,
            LATERAL (SELECT CASE i WHEN {place} THEN '{FLAT}' ELSE ST_MakeEnvelope(1, -1, 2, 5 + i) END) r(g)
        ) s(u)"""
        ours, theirs = fast(db, query, own), stock(db, query)
        assert [row[:1] + row[3:] for row in ours] == [row[:1] + row[3:] for row in theirs]


def test_a_flat_ring_reaches_memunion_from_a_worker(db):
    db.execute(f"""
        CREATE TABLE bars WITH (parallel_workers = 2, fillfactor = 10) AS
        SELECT CASE i WHEN 1500 THEN '{FLAT}' ELSE ST_MakeEnvelope(i, -1, i + 1, 1) END AS g
        FROM generate_series(-999, 1500) i""")
    use_workers(db, 2)
    query = "SELECT GeometryType(u), ST_Area(u), ST_Length(u) FROM (SELECT ST_MemUnion(g) FROM bars) s(u)"
    assert fast(db, query, "PARTIAL selion_memunion") == [
        ("GEOMETRYCOLLECTION", 4998, pytest.approx(18**0.5))
    ]


@pytest.mark.parametrize(
    "west",
    [
        "POLYGON((0 0,4 4,4 0,0 4,0 0))",
        "POLYGON((0 0,2 0,2 2,0 2,0 0),(3 3,4 3,4 44,3 3))",
        "MULTIPOLYGON(((0 0,3 0,3 3,0 0)),((1 1,4 1,4 4,1 1)))",
        "MULTIPOINT(2 1,1 1,2 1)",
        "LINESTRING(0 0,4 4,4 0,0 4)",
        "MULTILINESTRING((0 0,1 1),(0 0,1 1))",
    ],
)
def test_memunion_lists_rows_that_lie_apart(db, west):
    for east in ["POLYGON((9 0,12 0,12 2,9 0))", "POINT(9 0)", "LINESTRING(9 0,9 1)"]:
        rows = f"VALUES ('{west}'::geometry), ('{east}')"
        union = f"SELECT ST_MemUnion(g) FROM ({rows}) r(g)"
        query = f"SELECT u, ST_MemSize(u), ST_BoundingDiagonal(u) FROM ({union}) s(u)"
        assert fast(db, query, "selion_memunion") == stock(db, query)


@pytest.mark.parametrize(
    "rows",
    [
        """SELECT CASE i WHEN 500 THEN 'POLYGON((5.25 5.5,5.5 5.5,5.75 5.5,5.25 5.5))'
                  ELSE ST_Expand(ST_Point(i % 8 * 2, i / 8 * 2), 0.5) END
           FROM generate_series(0, 699) i ORDER BY i = 500""",
        """VALUES ('POLYGON((1 0,5 0,6 0,1 0))'::geometry), ('POLYGON((6 5,7 5,8 5,6 5))'),
                  ('POLYGON((4 1,6 1,7 1,4 1))')""",
    ],
)
def test_a_flat_ring_between_the_others_becomes_a_line(db, rows):
    query = f"{SUMMARY} FROM (SELECT ST_MemUnion(g) FROM ({rows}) r(g)) s(u)"
    assert fast(db, query, "selion_memunion") == stock(db, query)


def test_a_spike_hides_no_valid_polygon(db):
    """Stock drops the square."""
    rows = """VALUES ('POLYGON((0 4,0 0,2 0,4 0,0 4))'::geometry), (ST_MakeEnvelope(2, 4, 5, 5)),
                     ('POLYGON((7 4,5 2,7 0,3 0,7 4),(4 4,4 4,3 3,4 4))')"""
    query = f"SELECT ST_Area(ST_MemUnion(g)) FROM ({rows}) r(g)"
    assert fast(db, query, "selion_memunion") == [(14.75,)]


def test_a_hole_in_a_hole_hides_no_valid_polygon(db):
    """Stock drops the small square, and returns an invalid polygon."""
    nested = "POLYGON((0 0,9 0,9 9,0 9,0 0),(1 1,8 1,8 8,1 8,1 1),(2 2,7 2,7 7,2 7,2 2))"
    rows = f"VALUES ('{nested}'::geometry), (ST_MakeEnvelope(4, 4, 5, 5))"
    query = f"SELECT ST_IsValid(u), ST_Area(u) FROM (SELECT ST_Union(g) FROM ({rows}) r(g)) s(u)"
    assert fast(db, query, "selion_union") == [(True, 33)]
