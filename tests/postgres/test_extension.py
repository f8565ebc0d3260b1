"""The extension as a database object."""

from join_helpers import check, joins, rows

TABLE = "CREATE TABLE t AS SELECT id, ST_Point(id, 0) AS geom FROM generate_series(1, 300) id; ANALYZE t"
QUERY = "SELECT a.id, b.id FROM t a JOIN t b ON ST_DWithin(a.geom, b.geom, 2.5)"


def test_version_matches_the_control_file(db):
    query = "SELECT selion_version() = extversion FROM pg_extension WHERE extname = 'selion'"
    assert db.execute(query).fetchone() == (True,)


def test_does_nothing_in_a_database_without_the_extension(server):
    with server.connect(server.create_database("template0")) as db:
        assert (
            db.execute("SELECT count(*) FROM pg_class a JOIN pg_class b ON a.oid = b.oid").fetchone()[0] > 0
        )
        db.execute("CREATE EXTENSION postgis")
        db.execute(TABLE)
        assert not joins(db, QUERY)
        for _ in range(2):
            db.execute("CREATE EXTENSION selion")
            assert joins(db, QUERY)
            db.execute("DROP EXTENSION selion")
            assert not joins(db, QUERY)
        assert not rows(db, "SELECT proname FROM pg_proc WHERE proname LIKE 'selion%'")


def test_finds_both_extensions_in_any_schema(server):
    with server.connect(server.create_database()) as db:
        db.execute(TABLE)
        expected = check(db, QUERY)
        db.execute("DROP EXTENSION postgis CASCADE; DROP TABLE t; CREATE SCHEMA gis; CREATE SCHEMA fast")
        db.execute("CREATE EXTENSION postgis SCHEMA gis; CREATE EXTENSION selion SCHEMA fast")
        db.execute(TABLE.replace("ST_", "gis.ST_"))
        check(db, QUERY.replace("ST_", "gis.ST_"), workers=[0, 1], expected=expected)


def test_is_stock_until_the_library_is_loaded(start_server):
    server = start_server(shared_preload_libraries="")
    with server.connect(server.create_database()) as db:
        db.execute(TABLE)
        assert not joins(db, QUERY)
        expected = rows(db, QUERY)
        db.execute("LOAD 'selion'")
        check(db, QUERY, workers=[0, 2], expected=expected)
