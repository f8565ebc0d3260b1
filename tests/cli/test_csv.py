import csv
import gzip
import io
import os
import random
import subprocess

import geopandas
import pyarrow.parquet
import pytest
import shapely

from cli_support import random_text


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("id,name\n1,a\n2,Smith, J\n", "line 3: it has more fields than the 2"),
        ('id;name\r\n1;"a\r\nb"\r\n2;c;"d"\r\n', "line 4: it has more fields"),
        ("sep=;\nid;name;size\n1;a;2\n", "looks like a title"),
        ("Report,,\nid,name,size\n1,a,2\n", "looks like a title"),
        ("Place,,Size\nWKT,name,m\nPOINT (1 2),a,2\n", "WKT is read as a value"),
        ("WKT,2020\nPOINT (1 2),5\n", "any number in double quotes"),
        ('id,name\n1,"a\n2,b\n', "quote is not closed"),
        ("id,name,size\n1,a\0,2\n", "line 2: it holds a NUL"),
        ('id,WKT\n1,"POINT (1, 2)"\n', "is not a geometry"),
        ("", "is empty"),
    ],
)
def test_a_csv_file_that_gdal_would_read_in_part(run, tmp_path, text, refusal):
    (tmp_path / "a.csv").write_bytes(text.encode())
    run("convert", tmp_path / "a.csv", tmp_path / "a.parquet", refusal=refusal)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_csv_file_as_spreadsheets_save_it(converted, tmp_path, separator):
    text = '\ufeff"name"|WKT\r\n"a|""b""\nc"|POINT (1 2)||\r\n\r\nd|\r\n'
    (tmp_path / "a.csv").write_bytes(text.replace("|", separator).encode())
    frame = converted(tmp_path / "a.csv")
    assert list(frame.name) == [f'a{separator}"b"\nc', "d"]
    assert list(frame.geometry) == [shapely.Point(1, 2), None]


def test_a_bare_quote_in_a_csv_field_is_kept_or_refused(selion, tmp_path):
    (tmp_path / "a.csv").write_text('WKT,size\nPOINT (1 2),5" pipe\nPOINT (3 4),7" pipe\n')
    done = subprocess.run([selion, "convert", "a.csv", "a.parquet"], cwd=tmp_path, capture_output=True)
    if b"line 2: a field holds a double quote" not in done.stderr:
        assert list(geopandas.read_parquet(tmp_path / "a.parquet")["size"]) == ['5" pipe', '7" pipe']


@pytest.mark.parametrize(
    ("name", "separator", "ending", "has_names"),
    [("a.csv", ",", "\n", True), ("a.csv.gz", ";", "\r\n", True), ("a.tsv", "\t", "\r", False)],
)
def test_runs_on_several_threads_give_each_row_once(run, tmp_path, name, separator, ending, has_names):
    rng = random.Random(name)
    rows = [[str(n), random_text(rng) * rng.choice([1, 30]), random_text(rng)] for n in range(9000)]
    text = io.StringIO("\ufeff" * has_names, newline="")
    text.seek(0, io.SEEK_END)
    for row in [["n", "a", "b"]] * has_names + rows:
        csv.writer(text, delimiter=separator).writerow(row)
        text.write("\r\n" * (rng.random() < 0.01))
    data = text.getvalue().replace("\r\n", ending).encode()
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    for threads in "13":
        run("convert", name, f"{threads}.parquet", "--threads", threads, cwd=tmp_path)
    assert [
        list(row.values()) for row in pyarrow.parquet.read_table(tmp_path / "3.parquet").to_pylist()
    ] == rows
    assert (tmp_path / "1.parquet").read_bytes() == (tmp_path / "3.parquet").read_bytes()


def test_every_run_has_the_types_and_the_first_error_is_named(run, converted, tmp_path):
    source, count = tmp_path / "a.csv", 9000
    rows = [f"{n},2.5,{n},2020-01-02 03:04:05\n" for n in range(count)]
    source.write_text("x,y,n,t\n" + "".join(rows))
    source.with_suffix(".csvt").write_text("CoordX,CoordY,Integer,DateTime\n")
    source.with_suffix(".prj").write_text("EPSG:3857")
    frame = converted(source)
    assert list(frame.n) == list(frame.geometry.x) == list(range(count)) and frame.crs.to_epsg() == 3857
    assert set(frame.t) == {geopandas.pd.Timestamp("2020-01-02 03:04:05")}
    rows[8000] = rows[8300] = "1,2,many,\n"
    source.write_text("x,y,n,t\n" + "".join(rows))
    assert "record" not in run("convert", source, tmp_path / "b.parquet", refusal="feature 8001: ").stderr


@pytest.mark.parametrize("name", ["a.csv", "a.geojson"])
def test_utf16_is_named(run, tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n" if name == "a.csv" else '{"features": []}', "utf-16")
    run("convert", name, "a.parquet", refusal="UTF-16", cwd=tmp_path)


def test_the_text_of_a_geometry_gets_a_name_of_its_own(run, tmp_path):
    (tmp_path / "a.csv").write_text("WKT,WKT_text\nPOINT (1 2),a\n")
    run("convert", "a.csv", "b.csv", cwd=tmp_path)
    assert (tmp_path / "b.csv").read_text().splitlines()[0] == "WKT,WKT_text_2,WKT_text"


def test_a_crs_is_not_lost_without_projs_database(run, tmp_path):
    (tmp_path / "a.csv").write_text("WKT,n\nPOINT (1 2),1\n")
    (tmp_path / "a.prj").write_text("EPSG:3857")
    bare = os.environ | {"PROJ_DATA": str(tmp_path)}
    refused = run("convert", "a.csv", "a.parquet", refusal="proj", cwd=tmp_path, env=bare)
    assert refused.stderr.startswith("selion: a.csv: ")


def test_each_layer_of_a_gazetteer_has_its_own_points(run, tmp_path):
    names = "ID|PRIM_LAT_DEC|PRIM_LONG_DEC|SOURCE_LAT_DEC|SOURCE_LONG_DEC"
    (tmp_path / "CO_Features_1.txt").write_text(f"{names}\n1|40.5|-100.5|41.5|-101.5\n")
    run("convert", "CO_Features_1.txt", "out/", cwd=tmp_path)
    assert [geopandas.read_parquet(path).geometry[0].y for path in sorted(tmp_path.glob("out/*"))] == [
        40.5,
        41.5,
    ]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (",format,n\n0,WKT,x\n", [["0", "WKT", "x"]]),
        ('a,b\n\ufeff"x\ny",z\n', [["x\ny", "z"]]),
        ("a, b\tc\n" + "x\ty\n" * 5000, [["x", "y"]] * 5000),
    ],
    ids=["index column", "joined files", "two separators"],
)
def test_odd_but_sound_files(run, tmp_path, text, rows):
    (tmp_path / "a.csv").write_text(text)
    run("convert", "a.csv", "a.parquet", cwd=tmp_path)
    assert [
        list(row.values()) for row in pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()
    ] == rows
