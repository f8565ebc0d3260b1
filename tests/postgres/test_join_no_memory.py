"""Each allocation of a join fails in turn.

The predicates, outlines and trees allocate nothing themselves. They work in memory that the join takes from
the server, so that is where it is refused.
"""

import mmap
import subprocess
import tempfile
from pathlib import Path
from random import Random

import psycopg
import pytest

from join_helpers import Grid, assert_files_go, assert_nothing_is_held, check, load, rows
from plans import use_workers

pytestmark = pytest.mark.no_sanitizer  # which has a malloc of its own
PROCESS, ALLOCATIONS_LEFT, HEAP_BYTES = range(3)


@pytest.fixture(scope="module")
def rigged(start_server):
    """A server, and the orders for its malloc."""
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, source = Path(name), Path(__file__).with_name("failing_malloc.c")
        subprocess.run(
            ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", folder / "fail.so"], check=True
        )
        with (folder / "orders").open("w+b") as file:
            file.truncate(24)
            orders = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        for path in [folder, *folder.iterdir()]:
            path.chmod(0o755 if path.name != "orders" else 0o666)
        patch.setenv("LD_PRELOAD", str(folder / "fail.so"))
        patch.setenv("FAILING_MALLOC", str(folder / "orders"))
        return start_server(), orders


def fail_each_allocation(db, orders, query, expected):
    """Returns the number of errors, and then the size of the heap."""
    errors = 0
    for failing in range(10**6):
        orders[ALLOCATIONS_LEFT] = failing
        try:
            assert rows(db, query) == expected
        except psycopg.errors.OutOfMemory:
            errors += 1
        left, orders[ALLOCATIONS_LEFT] = orders[ALLOCATIONS_LEFT], -1
        if left >= 0:
            break
    assert_nothing_is_held(db)
    orders[HEAP_BYTES] = 0
    assert_nothing_is_held(db)
    return errors, orders[HEAP_BYTES]


@pytest.mark.parametrize("workers, memory", [(0, "256MB"), (0, "64kB"), (1, "256MB")])
def test_each_failure_is_an_error_or_harmless(rigged, workers, memory):
    server, orders = rigged
    grid = Grid(Random(1), size=40)
    with server.connect("spatial") as db:
        for table in "ab":
            load(db, table, [grid.geometry() for _ in range(12 if workers else 100)], 0.1)
            db.execute(
                f"INSERT INTO {table} VALUES (0, ST_Multi(ST_Segmentize(ST_MakeEnvelope(0, 0, 1, 3), 0.01)))"
            )
        db.execute(f"SET selion.join_memory = '{memory}'")
        use_workers(db, workers)
        query = "SELECT a.id, b.id FROM a LEFT JOIN b ON ST_Covers(a.geom, b.geom)"
        expected = check(db, query, [workers])
        orders[ALLOCATIONS_LEFT], orders[PROCESS] = -1, db.info.backend_pid
        sweeps = [fail_each_allocation(db, orders, query, expected) for _ in range(3)]
        orders[PROCESS] = 0
    (errors, heap), (_, later_heap) = sweeps[1:]  # The first fills the server's caches.
    assert errors > 5
    assert later_heap - heap < 4096
    assert_files_go(server)
