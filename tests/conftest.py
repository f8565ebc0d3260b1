import os
from pathlib import Path

import pytest

from pbf_writer import write_pbf
from town import make_town

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def selion():
    """The command."""
    return ROOT / os.environ.get("SELION_BUILD", "build") / "selion"


@pytest.fixture(scope="session")
def shared():
    """Reference data that belongs to others, and so is not part of the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(f"the reference data is not in {folder}")
    return folder


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    path = tmp_path_factory.mktemp("town") / "town.osm.pbf"
    write_pbf(path, make_town())
    return path
