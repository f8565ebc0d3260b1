"""An osmconf.ini means what it means to GDAL."""

import datetime
from pathlib import Path

import pyogrio
import pytest

from pbf_writer import Node
from random_map import random_map
from reading import LAYERS, ReadError, assert_same, gdal_rows, rows

DEFAULT = (Path(pyogrio.get_gdal_data_path()) / "osmconf.ini").read_text()
METADATA = [
    (f"osm_{name}=no", f"osm_{name}=yes") for name in ("version", "timestamp", "uid", "user", "changeset")
]


@pytest.fixture
def config(tmp_path):
    return tmp_path / "osmconf.ini"


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [("#report_all_nodes", "report_all_nodes"), ("#report_all_ways", "report_all_ways")],
        [("#report_all_tags", "report_all_tags"), (",note,", ",")],
        [("#tags_format", "tags_format"), ("#all_tags=yes", "all_tags=yes")],
        [("#other_tags=no", "other_tags=no"), ("osm_id=yes", "osm_id=no")],
        [
            ("polygons=aeroway", "polygons=name=yes,layer,bridge=1,aeroway"),
            ("building,craft,geological,historic,landuse", "x"),
        ],
        [("attributes=name,", "attributes=note,addr:street,source,bridge,name,")],
        [("#attribute_name", "attribute_name"), ("attributes=name,", "attributes=addr:street,")],
        [
            ("attributes=name,highway,", "unsignificant=name,layer\nattributes="),
            ("ignore=", "ignore=addr:,source:,"),
        ],
        [
            ("attributes=name,", "attributes=layer,ele,name,"),
            ("\nignore=", "\nlayer_type=Integer\nele_type=Real\nignore="),
        ],
        METADATA,
    ],
    ids=lambda edits: edits[0][1] if edits else "default",
)
def test_settings(write, config, edits):
    text = DEFAULT
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    config.write_text(text)
    path = write(random_map(11))
    expected = gdal_rows(path, CONFIG_FILE=str(config))
    for row in (row for layer in LAYERS for row in expected[layer] if "osm_timestamp" in row):
        row["osm_timestamp"] = row["osm_timestamp"].replace(tzinfo=datetime.UTC)
    assert_same(rows(path, config=config), expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("[general]\n", "").rstrip().encode(),
        lambda text: (
            text.replace("attributes=name,", "  attributes = name, ").replace("=yes\n", "=YES \n").encode()
        ),
        lambda text: ("# café\n" + text).encode("latin-1"),
    ],
)
def test_files_as_people_save_them(write, config, save):
    config.write_bytes(save(DEFAULT))
    path = write(random_map(11, relations=20))
    assert_same(rows(path, config=config), rows(path))


def test_dates(write, config):
    config.write_text("[points]\nattributes=when\nwhen_type=DateTime\n")
    texts = [
        "2020-02-03",
        "2020/02/03 04:05:06",
        "2020-02-03T04:05:06.5+02:00",
        "2020-02-03T04:05Z",
        "spring",
    ]
    found = rows(write([Node(node, 0, 0, {"when": text}) for node, text in enumerate(texts)]), config=config)
    times = [row["when"] and row["when"].strftime("%F %T") for row in found["points"]]
    assert times == [
        "2020-02-03 00:00:00",
        "2020-02-03 04:05:06",
        "2020-02-03 02:05:06",
        "2020-02-03 04:05:00",
        None,
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"[lines]\ncomputed_attributes=z_order,speed\n", "line 2: the column speed is computed by SQL"),
        (b'[lines]\nz_order_sql="SELECT 1"\n', "line 2: z_order_sql is not GDAL's default"),
        (b"[roads]\n", 'line 1: "roads" is not one of general, points'),
        (b"[points]\natributes=name\n", "line 2: atributes is not a setting"),
        (b"[points]\nosm_id=maybe\n", '"maybe" is not one of no, yes'),
        (b"[points]\nattributes=a:b,a_b\n", "already has a column named a_b"),
        (b"[points]\nattributes=caf\xe9\n", "not UTF-8"),
        ("[points]\n".encode("utf-16"), "expected UTF-8"),
    ],
)
def test_refusals(town, config, text, cause):
    config.write_bytes(text)
    with pytest.raises(ReadError, match=f"osmconf.ini.*{cause}"):
        rows(town, config=config)
