"""What GDAL's writers would change without a word is kept, or refused."""

import sqlite3

import pyogrio
import pytest

from cli_support import write_frame, write_geojson

POINT = "POINT (1 2)"


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_a_replaced_shapefile_does_not_inherit_the_old_crs(run, tmp_path):
    output = write_frame(tmp_path / "out.shp", [POINT], "EPSG:3347")
    source = write_frame(tmp_path / "a.shp", [POINT], None)
    run("convert", source, output, "--replace", refusal="out.prj")
    run("convert", source, output, "--replace", "--source-crs", "4326")
    assert pyogrio.read_info(output)["crs"] == "EPSG:4326"


@pytest.mark.parametrize("name", ["out.geojson", "out.gml"])
def test_a_crs_that_the_format_cannot_state(run, tmp_path, name):
    source = write_frame(tmp_path / "a.shp", [POINT], "+proj=laea +lat_0=12.5 +lon_0=33 +datum=WGS84")
    run("convert", source, tmp_path / name, refusal="--target-crs")
    run("convert", source, tmp_path / name, "--target-crs", "EPSG:4326")
    assert pyogrio.read_dataframe(tmp_path / name).geometry[0].x == pytest.approx(33)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["out.shp", "out.fgb"])
def test_heights_are_kept_or_refused(run, tmp_path, name):
    high = "POINT Z (1 2 3)"
    mixed = write_frame(tmp_path / "mixed.gpkg", [POINT, high], geometry_type="Unknown")
    run("convert", mixed, tmp_path / name, refusal="would drop Z")
    run("convert", write_frame(tmp_path / "high.gpkg", [high]), tmp_path / name)
    assert pyogrio.read_dataframe(tmp_path / name).geometry[0].wkt == high


@pytest.mark.parametrize(
    ("wkt", "loss"), [("POINT M (1 2 3)", "M values"), ("CIRCULARSTRING (0 0,1 1,2 0)", "curves")]
)
def test_measures_and_curves_are_kept_or_refused(run, tmp_path, wkt, loss):
    source = tmp_path / "a.csv"
    source.write_text(f'WKT,n\n"{wkt}",1\n')
    run("convert", source, tmp_path / "out.geojson", refusal=f"would drop {loss}")
    run("convert", source, tmp_path / "out.gpkg")


def test_a_shapefile_keeps_the_time_of_day(run, tmp_path):
    values = {"zoned": "2020-01-02T03:04:05.678Z", "local": "1950-01-02T03:04:05.000", "hour": "23:59:58.250"}
    run("convert", write_geojson(tmp_path / "a.geojson", [(values, POINT)]), tmp_path / "out.shp")
    assert pyogrio.read_dataframe(tmp_path / "out.shp")[list(values)].to_dict("records") == [values]


def test_attributes_named_like_a_geopackages_own_columns(run, tmp_path):
    rows = [(5, "a", "b"), (5, "c", "d"), (None, "e", "f")]
    features = [(dict(zip(("FID", "fid_2", "geom"), row, strict=True)), POINT) for row in rows]
    run("convert", write_geojson(tmp_path / "a.geojson", features), tmp_path / "a.gpkg")
    database = sqlite3.connect(tmp_path / "a.gpkg")
    assert database.execute("SELECT fid, fid_2, geom FROM a").fetchall() == rows
    database.close()


def test_a_geopackages_ids_stay_its_ids(run, tmp_path):
    source = write_frame(tmp_path / "a.gpkg", [POINT, POINT], columns={"fid": [4, 9]})
    run("convert", source, tmp_path / "b.gpkg")
    assert list(pyogrio.read_dataframe(tmp_path / "b.gpkg", fid_as_index=True).index) == [4, 9]


def test_an_osm_name_does_not_give_vector_tiles(run, town, tmp_path):
    run("convert", town, tmp_path / "out.osm.pbf", refusal="writes no OSM files")
    assert not list(tmp_path.iterdir())
