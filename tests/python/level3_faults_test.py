"""The check of each level 3 routine finds a wrong GEMM or message, and the result is then not stored."""

import pytest
from processes import faults_library, run_python

SCRIPT = """
    import os
    os.dup2(1, 2)
    import numpy as np, gridgemm
    context = gridgemm.Context(backend="cpu")
    n, layout = 96, gridgemm.Layout(grid=(0, 1), tile=8)
    a, b, c = (gridgemm.Matrix.random(context, (n, n), seed=i, layout=layout) for i in range(3))
    a += n * gridgemm.Matrix.eye(context, n)
    {change}
    before = c.copy()
    try:
        gridgemm.{call}
    except gridgemm.CheckError as error:
        os.write(1, f"refused {{(c - before).norm() == 0}} ".encode())
"""
CALLS = ["syrk(a, c, beta=2", "syr2k(a, b, c, beta=2", "symm(a, b, c", "trmm(a, c", "trsm(a, c"]


def outcomes(call, fault, change="", triangle="lower"):
    script = SCRIPT.format(call=f"{call}, triangle='{triangle}')", change=change)
    output = run_python(script, ranks=2, environment={"LD_PRELOAD": faults_library(), "INJECT": fault})
    assert "injected" in output
    return output


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("action", ["spoil 1", "drop 1"])
def test_a_wrong_gemm(call, action):
    output = outcomes(call, f"0 cblas_dgemm 1 {action}")
    assert output.count("refused") == 2
    assert output.count("True") == 2 or call.startswith("symm")  # whose product is GEMM's, in place


@pytest.mark.parametrize("call", CALLS)
def test_a_wrong_message(call):
    assert outcomes(call, "1 MPI_Isend 1 spoil 1").count("refused") == 2


@pytest.mark.parametrize(
    ("triangle", "change"),
    [("lower", "a[95:, 95:] = 0"), ("lower", "a[95:, :1] = np.nan"), ("upper", "a[:1, :1] = 0")],
)
def test_a_wrong_gemm_before_a_row_that_is_not_finite(triangle, change):
    assert outcomes("trsm(a, c", "0 cblas_dgemm 1 drop 1", change, triangle).count("refused True") == 2


def test_a_wrong_gemm_is_not_excused_by_the_overflow_that_it_causes():
    change = "a[90:91, 32:33] = 1e303"
    assert outcomes("trsm(a, c", "0 cblas_dgemm 1 spoil 1000000000", change).count("refused True") == 2
