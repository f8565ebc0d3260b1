"""How outputs take the place of what was there."""

import stat
from concurrent.futures import ThreadPoolExecutor


def test_a_replaced_file_keeps_its_permissions(run, town, tmp_path):
    output = tmp_path / "private.parquet"
    output.touch(0o600)
    run("convert", town, output, "--replace", umask=0o022)
    assert output.stat().st_size and stat.S_IMODE(output.stat().st_mode) == 0o600


def test_runs_in_one_folder_remove_only_what_was_abandoned(run, town, tmp_path):
    (tmp_path / ".selion-partial-killed").mkdir()
    names = [f"{number}.parquet" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: run("convert", town, tmp_path / name, "--layer", "points"), names))
    assert sorted(path.name for path in tmp_path.iterdir()) == names
