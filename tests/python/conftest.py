import os
import subprocess
import sys
from pathlib import Path

import pytest

from pbf_writer import Node, Way, write_pbf

BUILD = Path(__file__).resolve().parents[2] / os.environ.get("SELION_BUILD", "build")
sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture
def short_way(tmp_path):
    """Way 10 is whole, and way 11 has one node in the file."""
    path = tmp_path / "short.osm.pbf"
    road = {"highway": "path"}
    write_pbf(path, [Node(1, 0, 0), Node(2, 10, 10), Way(10, [1, 2], road), Way(11, [2, 3], road)])
    return path


@pytest.fixture
def environment():
    """For a child process that imports the built package and runs the built command."""
    path = f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return os.environ | {"PYTHONPATH": str(BUILD / "python"), "PATH": path}


@pytest.fixture
def run_python(environment):
    def run(script, *arguments):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
