"""The extension as a database object."""


def test_version_matches_the_control_file(db):
    query = "SELECT selion_version() = extversion FROM pg_extension WHERE extname = 'selion'"
    assert db.execute(query).fetchone() == (True,)
