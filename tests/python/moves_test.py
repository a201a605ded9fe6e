"""The check covers what moves between a caller's layouts and those of the product."""

import itertools
import sys

import pytest
from processes import faults_library, run

SCRIPT = """
import numpy as np, gridgemm
context = gridgemm.Context(backend="cpu")
rng = np.random.default_rng(0)
a, b, c = (
    gridgemm.Matrix.scatter(context, rng.random((60, 60)), layout=gridgemm.Layout(grid=grid, tile=tile))
    for grid, tile in [((1, 2), (7, 7)), ((2, 1), (5, 5)), ((1, 2), (3, 3))]
)
try:
    gridgemm.gemm(a, b, c, beta=1, {options})
except gridgemm.CheckError:
    print("caught")
"""


@pytest.mark.parametrize("options", ["", "inner=gridgemm.Matrix.scatter(context, np.ones((1, 60)))"])
def test_any_message_that_changes_on_its_way_is_caught(options):
    """Rank 1 sends nothing before the product, as rank 0 has the arrays."""
    for nth in itertools.count(1):
        faults = ("env", f"LD_PRELOAD={faults_library()}", f"INJECT=1 MPI_Isend {nth} spoil 1")
        done = run("mpirun", "-np", 2, *faults, sys.executable, "-c", SCRIPT.format(options=options))
        assert ("caught" in done.stdout) == ("injected" in done.stderr)
        if "injected" not in done.stderr:
            break
    assert nth > 1
