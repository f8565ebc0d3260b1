"""How outputs take the place of what was there."""

import os
import stat
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest


def test_a_replaced_file_keeps_its_permissions(run, town, tmp_path):
    output = tmp_path / "private.parquet"
    output.touch(0o600)
    run("convert", town, output, "--replace", umask=0o022)
    assert output.stat().st_size and stat.S_IMODE(output.stat().st_mode) == 0o600


def test_a_replaced_file_keeps_its_acl(run, town, tmp_path):
    output, name = tmp_path / "shared.parquet", "system.posix_acl_access"
    output.touch()
    # As tag, rights and id: the owner and user 7 may read and write, the group and others nothing.
    entries = [(1, 6, -1), (2, 6, 7), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(output, name, acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    run("convert", town, output, "--replace")
    assert output.stat().st_size and os.getxattr(output, name) == acl


def test_runs_in_one_folder_remove_only_what_was_abandoned(run, town, tmp_path):
    (tmp_path / ".selion-partial-killed").mkdir()
    names = [f"{number}.parquet" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: run("convert", town, tmp_path / name, "--layer", "points"), names))
    assert sorted(path.name for path in tmp_path.iterdir()) == names
