"""Right results that look wrong, wrong ones that look right, and sums that must keep their digits."""

from fractions import Fraction
from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import DTYPES, PRODUCT, integers, load, load_report, random, save

REPORT = ("--report", "report.json")
ADD_C = ("--c", "in.h5:/C", "--beta")


def verify(gridgemm, result, right, *flags, ranks=1):
    Path("result.h5").unlink(missing_ok=True)
    save("result.h5", C=result)
    gridgemm("verify", *PRODUCT[1:3], "result.h5", *flags, *REPORT, ranks=ranks, status=0 if right else 3)
    report = load_report()
    assert report["verified"] == right
    assert (report["residual"] <= report["tolerance"]) == right


def multiply(gridgemm, *flags, ranks=1):
    gridgemm(*PRODUCT, "--overwrite", *flags, *REPORT, ranks=ranks)
    assert load_report()["verified"]
    return load()


def one_sweep(a, b):
    """As a GEMM that adds its terms one after another does."""
    return np.array([[np.cumsum(row * column)[-1] for column in b.T] for row in a])


def hard_operands(data, k, kind):
    rng = np.random.default_rng(k)
    a, b = rng.random((3, k)), rng.random((k, 3))
    a, b = {
        "positive": (a, b),
        "centred": (a - 0.5, b - 0.5),
        "constant": (0 * a + 0.1, 0 * b + 1.3),
        "squares": (rng.standard_normal(a.shape) ** 2, 0 * b + 1),
        "up and down": (np.where(np.arange(k) < 3 * k // 4, 0.1, -0.3) + 0 * a, 0 * b + 1.3),
        "one giant": (np.where(np.arange(k) == 0, 1, 5e-8) + 0 * a, 0 * b + 1),
    }[data]
    phase = 0.6 + 0.8j if kind.startswith("c") else 1
    return (a * phase).astype(DTYPES[kind]), b.astype(DTYPES[kind])


@pytest.mark.parametrize("data", ["positive", "centred", "constant", "squares", "up and down", "one giant"])
@pytest.mark.parametrize(("kind", "k"), [("f32", 1_000_000), ("c64", 200_000), ("f64", 200_000)])
def test_no_order_of_summation_is_a_false_alarm(gridgemm, data, kind, k):
    a, b = hard_operands(data, k, kind)
    save(A=a, B=b)
    verify(gridgemm, a @ b, True)
    verify(gridgemm, one_sweep(a, b), True, ranks=2 if kind == "c64" else 1)
    multiply(gridgemm)


@pytest.mark.parametrize("kind", ["f32", "c64"])
def test_a_long_k_is_summed_far_better_than_in_one_sweep(gridgemm, each_backend, kind):
    a, b = hard_operands("constant", 1_000_003, kind)
    save(A=a, B=b)
    exact = a.astype("D") @ b
    assert abs(multiply(gridgemm) / exact - 1).max() < 1e-5 < 1e-3 < abs(one_sweep(a, b) / exact - 1).max()
    assert load_report()["tolerance"] < 1e-4


def test_verify_refuses_what_is_wrong_at_a_long_k(gridgemm):
    rng = np.random.default_rng(0)
    a, b = rng.random((8, 1_000_000), "f"), rng.random((1_000_000, 8), "f")
    save(A=a, B=b)
    verify(gridgemm, (a @ b)[::-1], False)
    verify(gridgemm, a[:, 5000:] @ b[5000:], False)
    Path("in.h5").unlink()
    a, b = a - 0.5, b - 0.5
    save(A=a, B=b)
    for flags in (), ("--math", "bf16"):
        verify(gridgemm, 0 * (a @ b), False, *flags)
        verify(gridgemm, a[:, 100_000:] @ b[100_000:], False, *flags)


@pytest.mark.parametrize(("kind", "unit"), [("f32", 2.0**-24), ("f64", 2.0**-52)])
@pytest.mark.parametrize(("n", "k"), [(3, 1000), (3000, 20), (500, 500)])
def test_the_smallest_error_that_the_manual_names_is_caught(gridgemm, kind, unit, n, k):
    a, b = random(30, k, kind), random(k, n, kind)
    save(A=a, B=b)
    result = a @ b
    result[17, n // 2] += max(3 * (k + 4), 10 * n**0.5) * unit * (abs(a[17]) @ abs(b[:, n // 2]))
    verify(gridgemm, result, False)


@pytest.mark.parametrize(("math", "bits"), [("tf32", 11), ("bf16", 8)])
def test_shortened_operands_pass_though_their_errors_add_up(gridgemm, math, bits):
    rng = np.random.default_rng(1)
    a = np.where(rng.random((5, 50_000)) < 0.3, 0.7, -0.3).astype("f")
    b = rng.random((50_000, 5), "f")
    save(A=a, B=b)
    last = 1 << (24 - bits)
    for bias in last // 2, 0:
        x, y = (((m.view("i") + bias) & -last).view("f") for m in (a, b))
        verify(gridgemm, x @ y, True, "--math", math)
    verify(gridgemm, x @ y, False)


@pytest.mark.parametrize("pages", [(), (3,)])
def test_nan_in_the_old_c_hides_no_other_entry(gridgemm, each_backend, pages):
    rng = np.random.default_rng(2)
    a, b, old = rng.standard_normal((3, *pages, 100, 100))
    old[rng.random(old.shape) < 0.05] = np.nan
    old[..., 7] = np.inf
    old[..., 93, 50] = 1
    save(A=a, B=b, C=old)
    result = multiply(gridgemm, *ADD_C, 1)
    result[..., 93, 50] += 1e-9
    verify(gridgemm, result, False, *ADD_C, 1)
    assert "entry (93, 50)" in load_report()["fault"]


@pytest.mark.parametrize("beta", [0, 1])
def test_a_giant_in_b_hides_no_column(gridgemm, beta):
    a, b, old = random(50, 40, "f32"), random(40, 30, "f32"), random(50, 30, "f32")
    a[:, 0] = 0
    b[0, 3] = 1e9
    b[:, 0] *= 1e8
    save(A=a, B=b, C=old)
    result = a @ b + beta * old
    flags = (*ADD_C, 1) if beta else ()
    verify(gridgemm, result, True, *flags)
    result[:, 3] = 0
    verify(gridgemm, result, False, *flags)


def test_verify_passes_a_total_whose_errors_all_add_up(gridgemm):
    a, b = np.full((200_000, 2), 0.1, "f"), np.ones((2, 2), "f")
    save(A=a, B=b)
    verify(gridgemm, (a @ b).sum(0), True, "--reduce", "sum")
    verify(gridgemm, ((a @ b) ** 2).sum(0), True, "--reduce", "sumsq")


@pytest.mark.parametrize(("large", "dtype"), [(3e38, "f"), (1.5e308, "d")])
def test_a_result_that_cannot_be_judged_is_written_but_not_verified(gridgemm, large, dtype):
    save(A=np.array([[large, large], [1, 2]], dtype), B=np.array([[2, 1e-3], [-2, 0]], dtype))
    stdout = gridgemm(*PRODUCT, *REPORT).stdout
    assert "NOT VERIFIED" in stdout
    assert "overflow" in stdout
    assert [load_report()[key] for key in ("checked", "verified", "unchecked_rows")] == [True, False, 1]
    with h5py.File("out.h5") as file:
        assert file["C"].attrs["verified"] in ("false", b"false")


@pytest.mark.parametrize("kind", ["f32", "c128"])
@pytest.mark.parametrize("reduce", ["sum", "sumsq"])
def test_verify_takes_a_reduction(gridgemm, reduce, kind):
    a, b = random(3000, 20, kind), random(60, 6, kind).reshape(3, 20, 6)
    y, w, mask = random(3000, 1, kind), random(3, 20, kind), np.arange(3000) % 3 > 0
    save(A=a, B=b, C=y, W=w, M=mask)
    flags = (*ADD_C, -1, "--inner", "in.h5:/W", "--rows", "in.h5:/M", "--reduce", reduce)
    residuals = a[mask] * w[:, None] @ b - y[mask]
    result = (abs(residuals) ** 2 if reduce == "sumsq" else residuals).sum(axis=1)
    verify(gridgemm, result, True, *flags, ranks=2)
    result[2, 4] += 0.002 * abs(result).max()
    verify(gridgemm, result, False, *flags, ranks=2)
    assert "page 2, entry (0, 4)" in load_report()["fault"]


@pytest.mark.parametrize("kind", ["f32", "f64"])
def test_a_sum_of_residuals_keeps_what_cancels(gridgemm, each_backend, kind):
    rng = np.random.default_rng(3)
    x, fit = (100 * rng.random((5000, 4))).astype(DTYPES[kind]), rng.random((4, 1)).astype(DTYPES[kind])
    y = x @ fit
    save(A=x, B=fit, C=y)
    exact = sum(
        sum(map(Fraction, column.tolist())) * Fraction(f)
        for column, f in zip(x.T, fit[:, 0].tolist(), strict=True)
    )
    exact -= sum(map(Fraction, y[:, 0].tolist()))
    np.testing.assert_allclose(multiply(gridgemm, *ADD_C, -1, "--reduce", "sum"), float(exact), rtol=1e-6)


@pytest.mark.parametrize(("kind", "large"), [("f32", 1e36), ("f64", 1e306)])
def test_a_sum_is_finite_where_only_the_columns_of_a_overflow(gridgemm, kind, large):
    save(A=np.full((1000, 2), large, DTYPES[kind]), B=np.full((2, 2), 10 / large, DTYPES[kind]))
    gridgemm(*PRODUCT, "--reduce", "sum")
    np.testing.assert_allclose(load(), [2e4] * 2, rtol=1e-6)


@pytest.mark.parametrize("reduce", [(), ("--reduce", "sum")])
@pytest.mark.parametrize(("kind", "extreme"), [("f32", 1e25), ("f64", 1e200), ("f64", 1e-200)])
def test_weights_leave_the_range_in_neither_order(gridgemm, kind, extreme, reduce):
    """First w * B is out of range, and then A * w."""
    for a, b in (1 / extreme, extreme), (extreme, 1 / extreme):
        Path("in.h5").unlink(missing_ok=True)
        full = {"A": ((300, 2), a), "B": ((2, 2), b), "W": ((2, 2), extreme)}
        save(**{name: np.full(shape, value, DTYPES[kind]) for name, (shape, value) in full.items()})
        gridgemm(*PRODUCT, "--overwrite", "--inner", "in.h5:/W", *reduce)
        np.testing.assert_allclose(load(), 2 * extreme * (300 if reduce else 1), rtol=1e-5)


@pytest.mark.parametrize("kind", ["f32", "c128"])
@pytest.mark.parametrize(("m", "n"), [(3, 6000), (6000, 3), (130, 128)])
@pytest.mark.parametrize("op", ["n", "t"])
def test_an_update_of_a_thin_result(gridgemm, kind, m, n, op):
    """With a BLAS other than OpenBLAS, it is summed apart from C, in several tiles."""
    a, b, c = integers(m, 7, kind), integers(7, n, kind, 1), integers(m, n, kind, 2)
    save(A=a.T if op == "t" else a, B=b.T if op == "t" else b, C=c)
    flags = ("--op-a", op, "--op-b", op, "--c", "in.h5:/C", "--beta", -2, "--math", "native")
    assert np.array_equal(multiply(gridgemm, *flags), a @ b - 2 * c)
