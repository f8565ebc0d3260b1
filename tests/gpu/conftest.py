import shutil
from pathlib import Path

import pytest

from gpu_reading import MODULE, Reader, has_gpu


@pytest.fixture(scope="module", params=["emulated", "cuda"])
def command(request, selion, tmp_path_factory):
    if request.param == "cuda":
        if not has_gpu():
            pytest.skip("there is no GPU")
        return selion
    emulation = selion.parent / "tests/gpu/libselion_emulated.so"
    if not emulation.exists():
        pytest.skip("the emulated module is built only with -Dtests=true")
    folder = tmp_path_factory.mktemp("emulated")
    (folder / MODULE).symlink_to(emulation)
    shutil.copy(selion.parent / "time_read", folder)
    return Path(shutil.copy(selion, folder))


@pytest.fixture
def reader(command, tmp_path):
    return Reader(command, tmp_path)
