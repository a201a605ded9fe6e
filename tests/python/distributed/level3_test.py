"""The rest of level 3: rounding, range and memory caps. tests/mpi/api has every form, on integers."""

import numpy as np
import pytest
import scipy.linalg
from arrays import integers
from mpi4py import MPI
from shares import BY_ROWS, FORMS, everywhere, shares_of

import gridgemm
from gridgemm import BadInputError, Layout, Matrix

TILES = Layout(tile=16)
ROUTINES = ["syrk", "herk", "syr2k", "her2k", "symm", "hemm", "trmm", "trsm"]


def normal(rows, cols, dtype="float64", seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, rows, cols))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def with_nan_above(a):
    return np.where(np.tri(len(a), dtype=bool), a, np.nan).astype(a.dtype)


def solve(context, t, b, routine=gridgemm.trsm, **options):
    x = Matrix.scatter(context, b, layout=TILES)
    outcome = routine(
        Matrix.scatter(context, with_nan_above(t), layout=TILES), x, triangle="lower", **options
    )
    return everywhere(x), outcome.verdict


def run_and_compare(name, place, n, dtype, fetch=everywhere, **options):
    """With lower triangles and alpha = 2. Returns the result and the outcome."""
    a, b, c = (normal(n, n, dtype, seed) for seed in range(3))
    a += n * np.eye(n, dtype=dtype) * (name == "trsm")
    turned = (lambda x: x.conj().T) if name.startswith("he") else np.transpose
    lower = np.tril(a)
    if name in ("trmm", "trsm"):
        operands = [with_nan_above(a), b]
        wanted = 2 * (lower @ b if name == "trmm" else scipy.linalg.solve_triangular(a, b, lower=True))
    elif name in ("symm", "hemm"):
        operands, half = [with_nan_above(a), b, c], lower - np.diag(a.diagonal()) / 2
        wanted = 2 * (half + turned(half)) @ b + 3 * c
    else:
        operands = [a, b, with_nan_above(c)] if "2" in name else [a, with_nan_above(c)]
        terms = a @ turned(b) + b @ turned(a) if "2" in name else a @ turned(a)
        half = np.tril(c) - np.diag(c.diagonal()) / 2
        wanted = with_nan_above(2 * terms + 3 * (half + turned(half)))
    if not name.startswith("tr"):
        options["beta"] = 3
    matrices = [place(x) for x in operands]
    outcome = getattr(gridgemm, name)(*matrices, triangle="lower", alpha=2, **options)
    result = fetch(matrices[-1])
    error = 30 * max(np.finfo(dtype).eps, options.get("tolerance", 0)) * np.nanmax(abs(wanted))
    np.testing.assert_allclose(result, wanted, rtol=0, atol=error)
    assert outcome.verdict.verified
    return result, outcome


@pytest.mark.parametrize("name", ROUTINES)
def test_matrices_larger_than_both_caps(context, name):
    cap = 384 << 10
    tight = gridgemm.Context(backend=context.backend, memory=cap, host_memory=cap)

    shares = []

    def place(x):
        shares.append(shares_of(context, x, TILES, "F"))
        return Matrix.wrap(tight, x.shape, shares[-1], layout=TILES)

    def fetch(result):  # which needs room for a copy
        return everywhere(Matrix.wrap(context, result.shape, shares[-1], layout=TILES))

    run_and_compare(name, place, 330, "complex128", fetch)


@pytest.mark.parametrize("name", ROUTINES)
def test_reproducible_bits_depend_on_neither_layout_nor_back_end(context, cpu, name):
    def bits(where, layout):
        def place(x):
            return Matrix.scatter(where, x, layout=layout)

        result, outcome = run_and_compare(name, place, 70, "complex64", math="reproducible")
        assert outcome.math == "reproducible"
        return result.tobytes()

    assert bits(context, TILES) == bits(context, BY_ROWS) == bits(cpu, Layout(grid=(1, 1)))


@pytest.mark.parametrize("layout", [TILES, BY_ROWS])
def test_residues_leave_out_only_what_is_below_the_stairs(context, layout):
    """Several stairs on each worker. Gram products and SYRK share them."""
    n = 2500 if context.backend == "cuda" else 600
    a, c = integers(n, 40), integers(n, n, seed=1)
    x, y = (Matrix.scatter(context, values, layout=layout) for values in (a, c))
    assert gridgemm.syrk(x, y, triangle="lower", beta=1, math="reproducible").moduli > 0
    np.testing.assert_array_equal(everywhere(y), np.tril(a @ a.T) + c)


@pytest.mark.gpu
@pytest.mark.skipif(MPI.COMM_WORLD.size > 1, reason="ranks that share a GPU may gain nothing from residues")
@pytest.mark.parametrize("form", ["tiled", "transposed"])
@pytest.mark.parametrize(
    ("name", "n", "dtype"),
    [("syrk", 9900, "d"), ("syrk", 10_000, "d"), ("herk", 4100, "D"), ("trmm", 9000, "d")],
)
def test_large_triangles_go_through_residues_by_default(cuda, name, n, dtype, form):
    """The sizes are an odd and an even number of the GEMM's tiles, and ragged."""
    a = normal(n, n if name == "trmm" else 10_000, dtype)
    b, probe = normal(n, n, dtype, 1), normal(n, 3, dtype, 2)
    for triangle, half in (("lower", np.tril), ("upper", np.triu)):
        x, y = (FORMS[form](cuda, m) for m in (a, b))
        outcome = getattr(gridgemm, name)(x, y, triangle=triangle)
        assert outcome.moduli > 0
        assert outcome.verdict.verified
        result = everywhere(y)
        if name == "trmm":
            wanted = half(a) @ (b @ probe)
        else:
            result, wanted = half(result), a @ (a.conj().T @ probe)
            result = result + result.conj().T - np.diag(result.diagonal())
        np.testing.assert_allclose(result @ probe, wanted, rtol=0, atol=1e-13 * abs(wanted).max())


@pytest.mark.parametrize("name", ["syrk", "syr2k", "symm", "trmm", "trsm"])
def test_a_tolerance_below_natives_bound_takes_residues(context, name):
    _, outcome = run_and_compare(name, lambda x: Matrix.scatter(context, x), 130, "float64", tolerance=1e-15)
    assert outcome.moduli > 0


def test_a_gram_product_with_no_room_for_the_old_c_is_a_general_one(context):
    tight = gridgemm.Context(backend=context.backend, memory=384 << 10, host_memory=384 << 10)
    a, c = integers(700, 9), integers(700, 700, seed=1)
    shares = [shares_of(context, x, TILES, "F") for x in (a, c)]
    x, y = (Matrix.wrap(tight, m.shape, s, layout=TILES) for m, s in zip((a, c), shares, strict=True))
    assert not gridgemm.gemm(x, x.T, y, beta=1, check=False).gram
    np.testing.assert_array_equal(
        everywhere(Matrix.wrap(context, c.shape, shares[1], layout=TILES)), a @ a.T + c
    )


def test_a_kept_temporary_gives_way_when_memory_has_become_short():
    tight = gridgemm.Context(backend="cpu", memory=64 << 20, host_memory=2 << 20)
    n, whole = 620, Layout(grid=(1, 1))
    a, c = Matrix.random(tight, (n, 20), seed=1, layout=whole), Matrix.zeros(tight, (n, n), layout=whole)
    gridgemm.syrk(a, c, triangle="lower", math="native")
    ballast = Matrix.zeros(tight, (1024, 53 * 128), layout=whole)
    assert gridgemm.syrk(a, c, triangle="lower", math="reproducible").verdict.verified
    del ballast


@pytest.mark.parametrize("mebibytes", [3, 3.4, 3.8])
def test_the_plan_for_the_strips_of_residues_fits(cpu, mebibytes):
    tight = gridgemm.Context(backend="cpu", memory=int(mebibytes * 2**20))
    a, layout = normal(700, 60), Layout(grid=(0, 1), tile=32)
    x, y = (
        Matrix.wrap(tight, m.shape, shares_of(cpu, m, layout, "F"), layout=layout)
        for m in (a, np.zeros((700, 700)))
    )
    outcome = gridgemm.gemm(x, x.T, y, math="reproducible")
    assert outcome.gram
    assert outcome.verdict.verified


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_hemm_mirrors_a_nan_without_an_alarm(context, dtype):
    a, b = normal(70, 70, dtype), normal(70, 5, dtype, 1)
    a[40, 3] = complex(1, np.nan)
    x, y, z = (Matrix.scatter(context, m, layout=TILES) for m in (a, b, b))
    assert gridgemm.hemm(x, y, z, triangle="lower").verdict.ok
    assert np.flatnonzero(np.isnan(everywhere(z)).any(axis=1)).tolist() == [3, 40]


def triangles(n, dtype):
    random = np.tril(normal(n, n, dtype))
    grades = np.logspace(0, np.log10(np.finfo(dtype).eps), n).astype(random.real.dtype)
    rotation = np.linalg.qr(normal(n, n, dtype, 1))[0]
    angle = 1.4
    yield random + 4 * np.eye(n, dtype=dtype)
    yield grades[:, None] * (random + 9 * np.eye(n, dtype=dtype))
    yield (random + 9 * np.eye(n, dtype=dtype)) * grades[::-1]
    yield np.linalg.qr(grades[:, None] * rotation)[1].T  # its condition number is 1 / eps
    kahan = np.sin(angle) ** np.arange(n) * (np.eye(n) - np.cos(angle) * np.tri(n, k=-1))
    yield kahan.astype(dtype)


def backward_error(t, x, b):
    """Oettli and Prager's, in extended precision."""
    t, x = t.astype(np.clongdouble), x.astype(np.clongdouble)
    return (abs(t @ x - b) / (abs(t) @ abs(x))).max()


@pytest.mark.parametrize("math", ["fast", "reproducible"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_trsm_has_lapacks_backward_error_on_ill_conditioned_and_graded_triangles(context, dtype, math):
    for t in triangles(300, dtype):
        # An inverted diagonal block fails on right-hand sides whose solutions are small.
        b = np.hstack([normal(300, 4, dtype, 2), t @ normal(300, 4, dtype, 3)])
        x, verdict = solve(context, t, b, math=math)
        assert verdict.verified
        assert backward_error(t, x, b) <= 3 * backward_error(
            t, scipy.linalg.solve_triangular(t, b, lower=True), b
        )


@pytest.mark.parametrize("routine", ["trmm", "trsm"])
@pytest.mark.parametrize("fault", ["zero pivot", "nan in b", "nan in t", "infinite pivot", "overflow"])
def test_nan_and_infinity_go_where_blas_puts_them_and_raise_no_alarm(context, routine, fault):
    t, b = np.tril(normal(90, 90)) + 20 * np.eye(90), normal(90, 7, seed=1)
    target, at, value = {
        "zero pivot": (t, (50, 50), 0),
        "nan in b": (b, (50, 3), np.nan),
        "nan in t": (t, (50, 3), np.nan),
        "infinite pivot": (t, (50, 50), np.inf),
        "overflow": (t, (50, 50), 1e-300),
    }[fault]
    target[at] = value
    b[:, 2] *= 1e20
    wanted = b.copy()
    with np.errstate(all="ignore"):
        for i in range(90):
            wanted[i] = (
                t[i, : i + 1] @ b[: i + 1] if routine == "trmm" else (b[i] - t[i, :i] @ wanted[:i]) / t[i, i]
            )
    x, verdict = solve(context, t, b, getattr(gridgemm, routine))
    finite = np.isfinite(wanted)
    np.testing.assert_array_equal(np.isfinite(x), finite)
    np.testing.assert_allclose(x[finite], wanted[finite], rtol=1e-9)
    assert verdict.ok
    assert routine == "trmm" or not verdict.verified


def test_a_solution_that_underflows_raises_no_alarm(context):
    t = 1e9 * np.eye(60) + np.eye(60, k=-1)
    x, verdict = solve(context, t, np.eye(60, 2))
    assert verdict.verified
    assert x[20, 0] == pytest.approx(1e-189, rel=1e-14)
    assert x[-1, 0] == 0


def test_sides_units_and_refusals(context):
    t, b = integers(9, 9), integers(5, 9)
    a, x = Matrix.scatter(context, t), Matrix.scatter(context, b)
    assert (
        gridgemm.trmm(a.T, x, triangle="upper", side="right", unit_diagonal=True, check=False).verdict is None
    )
    np.testing.assert_array_equal(everywhere(x), b @ (np.tril(t, -1) + np.eye(9)).T)
    with pytest.raises(BadInputError, match="triangle is 'U', and must be one of: upper lower"):
        gridgemm.trsm(a, x, triangle="U")
    with pytest.raises(BadInputError, match="must be real"):
        gridgemm.herk(x.T, a, triangle="upper", alpha=1j)
