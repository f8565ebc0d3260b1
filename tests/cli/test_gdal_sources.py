import datetime
import json
import subprocess
import zipfile

import geopandas
import pyarrow.parquet
import pyogrio
import pytest
import shapely

from cli_support import assert_same_features, dsn_of, wait_until, write_frame, write_geojson

SQUARE = "POLYGON ((0 0, 0 1, 1 1, 1 0, 0 0))"
TWO_SQUARES = "MULTIPOLYGON (((2 0, 2 1, 3 1, 3 0, 2 0)), ((4 0, 4 1, 5 1, 5 0, 4 0)))"
NAMES = ["Québec", "l\u2019Île"]


@pytest.fixture
def converted(run, tmp_path):
    def convert(source, *options):
        run("convert", source, tmp_path / "converted.parquet", "--replace", *options)
        return geopandas.read_parquet(tmp_path / "converted.parquet")

    return convert


def write_shapefile(folder, encoding="UTF-8", crs="EPSG:3347"):
    return write_frame(folder / "Zones.shp", [SQUARE, TWO_SQUARES], crs, {"NAME": NAMES}, encoding=encoding)


@pytest.mark.parametrize("inside", [None, "", "data/2024/"], ids=["plain", "zipped", "in a folder"])
def test_shapefile(load, db, tmp_path, inside):
    source = write_shapefile(tmp_path, "CP1252")
    if inside is not None:
        parts, source = list(tmp_path.iterdir()), tmp_path / "Zones.shp.zip"
        with zipfile.ZipFile(source, "w") as archive:
            for part in parts:
                archive.write(part, inside + part.name)
                archive.writestr(f"__MACOSX/{inside}._{part.name}", "shadow")
    load(source)
    rows = db.execute("SELECT name, ST_NumGeometries(geom), ST_Area(geom) FROM Zones").fetchall()
    assert rows == [(NAMES[0], 1, 1), (NAMES[1], 2, 2)]
    assert db.execute("SELECT type, srid FROM geometry_columns").fetchall() == [("MULTIPOLYGON", 3347)]


@pytest.mark.parametrize(
    ("written", "declared"),
    [("CP1252", None), ("CP1252", "UTF-8"), ("UTF-8", "1252"), ("UTF-8", "ISO-8859-1"), ("UTF-8", "Klingon")],
)
def test_a_missing_or_wrong_encoding_is_never_garbled(run, converted, tmp_path, written, declared):
    source = write_shapefile(tmp_path, written)
    source.with_suffix(".cpg").unlink()
    if declared:
        source.with_suffix(".cpg").write_text(declared)
    run("convert", source, tmp_path / "out.parquet", refusal="--encoding")
    assert list(converted(source, "--encoding", written).NAME) == NAMES


def test_geojson_that_is_not_utf8(run, converted, tmp_path):
    source = write_geojson(tmp_path / "a.geojson", [({"année": NAMES[0]}, "POINT (1 2)")])
    source.write_bytes(source.read_text().encode("latin-1"))
    run("convert", source, tmp_path / "out.parquet", refusal="--encoding")
    assert list(converted(source, "--encoding", "LATIN1")["année"]) == NAMES[:1]


TYPED = {
    "flag": (True, True, "boolean"),
    "small": (-7, -7, "integer"),
    "large": (2**53 + 1, 2**53 + 1, "bigint"),
    "real": (0.1, 0.1, "double precision"),
    "text": ("a\tb\\N\n", "a\tb\\N\n", "text"),
    "day": ("1969-12-31", datetime.date(1969, 12, 31), "date"),
    "hour": ("23:59:58.250", datetime.time(23, 59, 58, 250000), "time without time zone"),
    "local": (
        "1950-01-02T03:04:05.678",
        datetime.datetime(1950, 1, 2, 3, 4, 5, 678000),
        "timestamp without time zone",
    ),
    "zoned": (
        "2020-01-01T00:30:00+05:45",
        datetime.datetime(2019, 12, 31, 18, 45, tzinfo=datetime.UTC),
        "timestamp with time zone",
    ),
    "flags": ([True, False], [True, False], "boolean[]"),
    "numbers": ([1, 2], [1, 2], "integer[]"),
    "reals": ([1.5], [1.5], "double precision[]"),
    "texts": (["a", "é,"], ["a", "é,"], "text[]"),
    "nested": ({"a": [1]}, {"a": [1]}, "jsonb"),
}


@pytest.mark.parametrize("through_gdal", [False, True])
def test_every_type(run, load, db, tmp_path, through_gdal):
    given, expected, kinds = zip(*TYPED.values(), strict=True)
    features = [(dict(zip(TYPED, given, strict=True)), "POINT Z (1 2 3)"), ({}, None)]
    source = write_geojson(tmp_path / "a.geojson", features)
    if through_gdal:
        run("convert", source, tmp_path / "a.json")
        source = tmp_path / "a.json"
    load(source)
    rows = db.execute(f"SELECT {', '.join(TYPED)}, ST_AsEWKT(geom) FROM a").fetchall()
    assert rows == [(*expected, "SRID=4326;POINT(1 2 3)"), (None,) * (len(TYPED) + 1)]
    assert (
        db.execute(f"SELECT {', '.join(f'pg_typeof({name})::text' for name in TYPED)} FROM a").fetchone()
        == kinds
    )

    run("convert", source, tmp_path / "a.parquet", "--sort")
    first, second = pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()
    first["nested"] = json.loads(first["nested"])
    assert tuple(first[name] for name in TYPED) == expected
    assert set(second.values()) == {None}
    column = json.loads(pyarrow.parquet.read_metadata(tmp_path / "a.parquet").metadata[b"geo"])["columns"][
        "geometry"
    ]
    assert column["geometry_types"] == ["Point Z"]


def test_values_of_mixed_kinds_become_text(load, db, tmp_path):
    values = [{"at": "2020-01-01T10:00:00Z", "any": {"a": 1}}, {"at": "2020-01-01T10:00:00", "any": "plain"}]
    load(write_geojson(tmp_path / "a.geojson", [(row, "POINT (1 2)") for row in values]))
    first, second = db.execute('SELECT at, "any" FROM a').fetchall()
    assert first[0].endswith("10:00:00+00") and second[0].endswith("10:00:00")
    assert (json.loads(first[1]), second[1]) == ({"a": 1}, "plain")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("last", "declared"),
    [("LINESTRING (0 0, 1 1)", "geometry(Geometry,4326)"), ("POINT Z (1 2 3)", "geometry")],
)
def test_a_late_feature_that_breaks_the_declared_type(load, db, tmp_path, last, declared):
    wkts = ["POINT (1 2)"] * 5000 + [last]
    load(write_frame(tmp_path / "a.gpkg", wkts, geometry_type="Point"))
    rows = db.execute("SELECT ST_AsBinary(geom), ST_SRID(geom) FROM a ORDER BY fid").fetchall()
    assert [(shapely.from_wkb(wkb).wkt, srid) for wkb, srid in rows] == [(wkt, 4326) for wkt in wkts]
    kind = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'a'::regclass"
    assert db.execute(f"{kind} AND attname = 'geom'").fetchone() == (declared,)


def test_layers_of_a_geopackage(load, db, tmp_path):
    source = write_frame(tmp_path / "a.gpkg", [SQUARE], layer="Parks")
    pyogrio.write_dataframe(geopandas.pd.DataFrame({"code": [4]}), source, layer="codes")
    load(source, "--layer", "roads", refusal="its layers are Parks, codes")
    load(source)
    assert db.execute("SELECT fid, ST_Area(geom) FROM parks").fetchall() == [(1, 1)]
    assert db.execute("TABLE codes").fetchall() == [(1, 4)]
    load(source, "--layer", "parks", "--geometry-only", "--table", "bare")
    assert [column.name for column in db.execute("TABLE bare").description] == ["geom"]


def test_crs_that_is_absent_or_in_no_registry(load, db, converted, tmp_path):
    custom = "+proj=laea +lat_0=12.5 +lon_0=33 +datum=WGS84 +units=m"
    source = write_shapefile(tmp_path, crs=custom)
    for table in "first", "second":
        load(source, "--table", table)
    corner = "SELECT ST_SRID(geom), ST_AsText(ST_Transform(ST_Centroid(geom), 4326), 3)"
    assert db.execute(f"{corner} FROM second").fetchone() == (910000, "POINT(33 12.5)")
    source.with_suffix(".prj").unlink()
    assert converted(source).crs is None
    load(source, "--target-crs", "4326", refusal="--source-crs")
    load(source, "--table", "unknown")
    load(source, "--table", "given", "--source-crs", "ESRI:102003")
    srids = dict(db.execute("SELECT f_table_name, srid FROM geometry_columns").fetchall())
    assert srids == {"first": 910000, "second": 910000, "unknown": 0, "given": 102003}


def test_target_crs_and_bbox(converted, town, tmp_path):
    degrees = pyogrio.read_dataframe(town, layer="multipolygons", columns=["building"])
    source = tmp_path / "a.gpkg"
    pyogrio.write_dataframe(degrees.to_crs(3857), source)
    moved = converted(source, "--target-crs", "EPSG:4326")
    assert moved.crs.to_epsg() == 4326 and moved.geom_equals_exact(degrees, 1e-9).all()
    x, y = degrees.union_all().centroid.coords[0]
    box = (x + 1e-8, y + 1e-8, x + 0.003, y + 0.002)
    inside = converted(source, f"--bbox={','.join(map(str, box))}")
    assert list(inside.fid - 1) == list(degrees.index[degrees.intersects(shapely.box(*box))])
    assert 0 < len(inside) < len(degrees) and inside.crs.to_epsg() == 3857

    wkts = [
        "POINT (179.5 0)",
        "POINT (0 0)",
        "LINESTRING (-179.5 5, -170 -5)",
        "LINESTRING (-178 0, -180 0)",
        None,
    ]
    across = write_geojson(tmp_path / "a.geojson", [({"n": n}, wkt) for n, wkt in enumerate(wkts)])
    assert list(converted(across, "--bbox", "179,-1,-179,1").n) == [0, 3]


@pytest.mark.parametrize("part", [".shp", ".dbf", ".shx"])
def test_a_cut_shapefile_is_an_error(load, db, tmp_path, part):
    source = write_shapefile(tmp_path)
    source.with_suffix(part).write_bytes(source.with_suffix(part).read_bytes()[:-12])
    load(source, refusal="Zones.shp")
    assert db.execute("SELECT to_regclass('zones')").fetchone() == (None,)


def test_a_file_that_changes_while_it_is_read(selion, db, tmp_path):
    source = write_shapefile(tmp_path)
    command = [selion, "load", source, "--dsn", dsn_of(db)]
    with db.transaction():
        db.execute("LOCK spatial_ref_sys")
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        wait_until(lambda: db.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        table = source.with_suffix(".dbf")
        table.write_bytes(table.read_bytes().replace(b"bec", b"BEC"))
    assert "Zones.dbf changed while it was read" in process.communicate()[1]


def test_geoparquet_is_read_or_the_missing_driver_named(selion, town, tmp_path):
    expected = pyogrio.read_dataframe(town, layer="lines", columns=["name", "z_order"])
    expected.to_parquet(tmp_path / "a.parquet")
    done = subprocess.run(
        [selion, "convert", "a.parquet", "b.parquet"], cwd=tmp_path, capture_output=True, text=True
    )
    if done.returncode:
        assert "needs GDAL's Parquet driver" in done.stderr
    else:
        frame = geopandas.read_parquet(tmp_path / "b.parquet")
        assert_same_features(frame, expected)
        assert frame.crs.to_epsg() == 4326


def test_real_latin1_shapefile(converted, shared, tmp_path):
    source = shared / "data/polygons/new-brunswick-latin1.shp.zip"
    zipfile.ZipFile(source).extractall(tmp_path)
    expected = pyogrio.read_dataframe(next(tmp_path.rglob("*.shp")), encoding="ISO-8859-1")
    frame = converted(source, "--encoding", "LATIN1")
    assert frame.drop(columns="geometry").astype(str).equals(expected.drop(columns="geometry").astype(str))
    assert frame.crs.to_epsg() == 2953 and list(frame.area) == list(expected.area)


@pytest.mark.parametrize(
    ("ids", "properties", "expected"),
    [
        ([36061, 36047], {}, {"id": [36061, 36047]}),
        ([0, 7], {"id": "x"}, {"feature_id": [0, 7], "id": ["x", "x"]}),
        (["a", "b"], {}, {"id": ["a", "b"]}),
        ([0, 1], {"n": 1}, {"n": [1, 1]}),
    ],
)
def test_ids_of_geojson_features(converted, tmp_path, ids, properties, expected):
    source = write_geojson(tmp_path / "a.geojson", [(properties, SQUARE)] * 2)
    collection = json.loads(source.read_text())
    for feature, number in zip(collection["features"], ids, strict=True):
        feature["id"] = number
    source.write_text(json.dumps(collection))
    assert converted(source).drop(columns="geometry").to_dict("list") == expected


def test_an_integer_past_64_bits_is_an_error(run, tmp_path):
    source = write_geojson(tmp_path / "a.geojson", [({"n": 10**22}, SQUARE)])
    run("convert", source, tmp_path / "out.parquet", refusal="a value would be lost")


def test_a_shapefile_without_its_dbf(run, converted, tmp_path):
    source = write_shapefile(tmp_path)
    source.with_suffix(".dbf").unlink()
    run("convert", source, tmp_path / "out.parquet", refusal=".dbf")
    assert list(converted(source, "--geometry-only").area) == [1, 2]
