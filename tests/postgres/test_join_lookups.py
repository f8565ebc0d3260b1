"""A subquery that searches a table for each row of the outer query gives stock's rows."""

from random import Random

import pytest

from join_helpers import Grid, assert_same_rows, explain, joins, load_with_odd_rows, rows, stock_rows

ON = "ST_Intersects(a.geom, b.geom)"


@pytest.fixture(scope="module", autouse=True)
def tables(server, database):
    grid = Grid(Random(3), size=40)
    with server.connect(database) as db:
        for table, count in [("a", 300), ("plain", 200), ("indexed", 900)]:
            load_with_odd_rows(db, table, grid, count)
        db.execute("CREATE INDEX ON indexed USING gist (geom); ANALYZE")


def lookups(db, query, options="VERBOSE"):
    nodes = explain(db, query, options)
    return [node for node in nodes if node.get("Custom Plan Provider") == "Selion Spatial Lookup"]


def scans_of_each_plan(db, query):
    (lookup,) = lookups(db, query, "ANALYZE, VERBOSE")
    return [plan["Actual Loops"] for plan in lookup["Plans"]]


QUERIES = [
    f"SELECT id, (SELECT count(*) FROM {{}} b WHERE {ON}) FROM a",
    f"SELECT id, EXISTS (SELECT FROM {{}} b WHERE {ON} AND b.id % 9 = 0 AND b.id <> a.id) FROM a",
    "SELECT id, ARRAY(SELECT b::text FROM {} b WHERE ST_Within(b.geom, a.geom) ORDER BY id)::text FROM a",
    "SELECT id, (SELECT max(b.ctid) FROM {} b WHERE ST_Covers(b.geom, a.geom) AND a.id > 7) FROM a",
    "SELECT id, (SELECT sum(id) FROM {} b WHERE b.geom && a.geom AND ST_NPoints(b.geom) > 4) FROM a",
    """SELECT a.id, near.* FROM a, LATERAL (
       SELECT b.id + 1, b.geom FROM {} b
       WHERE ST_DWithin(a.geom, b.geom, abs(a.id % 3)) ORDER BY 1 LIMIT 2) near""",
    """SELECT id, (SELECT sum(id) FROM {} b WHERE ST_DWithin(ST_Translate(a.geom, 1, 0), b.geom, b.id % 2))
       FROM a""",
    f"""SELECT a.id, s.* FROM a, LATERAL (SELECT b.id % 2 AS odd, ST_NPoints(b.geom) FROM {{}} b
        WHERE {ON} AND b.id % 2 = 1 ORDER BY 1 LIMIT 999) s""",
    f"SELECT id, (SELECT (SELECT min(b.id) FROM {{}} b WHERE {ON}) OFFSET 0) FROM a",
]


@pytest.mark.parametrize("table", ["plain", "indexed"])
@pytest.mark.parametrize("query", QUERIES)
def test_lookups_change_to_the_join(db, query, table):
    query = query.format(table)
    assert_same_rows(query, rows(db, query), stock_rows(db, query))
    scans, joined = scans_of_each_plan(db, query)
    assert 0 < scans < joined


def test_an_update_reads_its_own_table_as_it_was(db):
    update = f"UPDATE indexed a SET id = (SELECT sum(id) FROM indexed b WHERE {ON}) RETURNING id"
    results = []
    for run in [rows, stock_rows, scans_of_each_plan]:
        with db.transaction(force_rollback=True):
            results.append(run(db, update))
    assert results[0] == results[1]
    assert len(results[2]) == 2


def test_a_clause_sees_only_the_rows_that_an_index_would_find(db):
    """It divides by zero for the empty row."""
    query = f"SELECT id, (SELECT count(*) FROM indexed b WHERE {ON} AND 900 / (b.id + 2) > 1) FROM a"
    assert_same_rows(query, rows(db, query), stock_rows(db, query))
    assert len(scans_of_each_plan(db, query)) == 2


def test_a_maximum_that_a_clause_fixes(db):
    query = f"SELECT id, (SELECT max(b.id % 3 + 1) FROM indexed b WHERE {ON} AND b.id % 3 + 1 = 3) FROM a"
    assert lookups(db, query)
    assert_same_rows(query, rows(db, query), stock_rows(db, query))


def test_a_join_with_far_more_candidates_gives_way_again(db):
    db.execute(
        """CREATE TEMP TABLE tiles AS SELECT i, geom FROM ST_SquareGrid(1, ST_MakeEnvelope(0, 0, 70, 70));
           INSERT INTO tiles VALUES (0, ST_MakeEnvelope(0, 0, 60, 60));
           CREATE INDEX ON tiles USING gist (geom); ANALYZE tiles"""
    )
    query = """SELECT n, (SELECT count(*) FROM tiles
                           WHERE ST_Contains(geom, ST_MakeEnvelope(0, 0, n % 9 + 55, 59)))
               FROM generate_series(1, 4000) n"""
    assert_same_rows(query, rows(db, query), stock_rows(db, query))
    scans, joined = scans_of_each_plan(db, query)
    assert 0 < joined < scans / 5


@pytest.mark.parametrize("index", ["gist (geom) WHERE id % 9 = 0", "gist (int4range(id, id + 1), geom)"])
def test_an_index_that_selects_by_more_than_boxes_stays(db, index):
    db.execute(f"CREATE TEMP TABLE b AS TABLE indexed; CREATE INDEX ON b USING {index}; ANALYZE b")
    db.execute("SET random_page_cost = 0")
    rest = "b.id % 9 = 0 AND int4range(b.id, b.id + 1) @> a.id"
    assert not lookups(db, f"SELECT (SELECT count(*) FROM b WHERE {ON} AND {rest}) FROM a")


def test_few_lookups_build_no_index(db):
    assert scans_of_each_plan(db, QUERIES[0].format("indexed") + " WHERE id < 4 AND id > 0") == [3]


def test_an_index_that_outgrows_its_memory_is_dropped(db):
    db.execute("CREATE TEMP TABLE unindexed AS TABLE indexed; SET selion.join_memory = '64kB'")
    query = f"SELECT id, (SELECT count(*) FROM unindexed b WHERE {ON} AND b.id % 1 = 0) FROM a"
    assert_same_rows(query, rows(db, query), stock_rows(db, query))
    _, joined = scans_of_each_plan(db, query)
    assert joined == 0


@pytest.mark.parametrize(
    "rest",
    [
        f"{ON} ORDER BY a.geom <-> b.geom LIMIT 1",
        f"{ON} AND random() < 2 LIMIT 1",
        f"{ON} LIMIT 1 FOR UPDATE",
        "ST_Intersects(a.geom, ST_Translate(b.geom, a.id, 0)) LIMIT 1",
        "b.id > a.id AND ST_Intersects(a.geom, ST_Translate(b.geom, 1 / (b.id + 1), 0)) LIMIT 1",
    ],
)
def test_what_stays_stock(db, rest):
    db.execute("SET enable_sort = off")
    query = f"SELECT (SELECT b.id FROM indexed b WHERE {rest}) FROM a"
    assert not lookups(db, query)
    assert not joins(db, query)
