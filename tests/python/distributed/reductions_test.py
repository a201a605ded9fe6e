"""Diagonals, traces, sums and norms: accurate at any scale, and with the same bits in any layout."""

import math

import numpy as np
import pytest
from shares import FORMS

import gridgemm
from gridgemm import Layout, Matrix


def wide_ranging(shape, dtype):
    """Any sum in floating point would depend on its order."""
    random = np.random.default_rng(3)
    real, imaginary = random.standard_normal((2, *shape)) * 10.0 ** random.integers(-6, 7, (2, *shape))
    return np.array(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def exact_sum(values):
    total = complex(math.fsum(values.real.flat), math.fsum(values.imag.flat))
    return total if values.dtype.kind == "c" else total.real


def norms(x):
    return [x.norm(), x.norm(1), x.norm(np.inf)]


def expect_exact_sums(x, a):
    np.testing.assert_array_equal(x.diagonal(), a.diagonal(), strict=True)
    assert (x.trace(), x.sum()) == (exact_sum(a.diagonal()), exact_sum(a))
    for axis, lines in (0, a.T), (1, a), (-1, a):
        np.testing.assert_array_equal(
            x.sum(axis), np.array(list(map(exact_sum, lines)), a.dtype), strict=True
        )


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(23, 14), (1, 9), (9, 30)])
def test_sums_are_rounded_once_and_norms_are_the_same_everywhere(context, cpu, dtype, shape):
    a = wide_ranging(shape, dtype)
    wanted = norms(Matrix.scatter(cpu, a, layout=Layout(grid=(1, 1))))
    np.testing.assert_allclose(
        wanted, [np.linalg.norm(a.astype(complex), o) for o in ("fro", 1, np.inf)], 2e-15
    )
    for form in FORMS.values():
        x = form(context, a)
        expect_exact_sums(x, a)
        assert norms(x) == wanted


def test_a_matrix_of_many_tiles_and_long_lines(context):
    a = wide_ranging((300, 9001), "float64")
    x = Matrix.scatter(context, a, layout=Layout(grid=(0, 1)))
    expect_exact_sums(x, a)
    assert x.norm() == FORMS["transposed"](context, a).norm() == pytest.approx(np.linalg.norm(a), rel=1e-13)


def test_lines_longer_than_the_staging():
    context = gridgemm.Context(backend="cpu", memory=1 << 20, host_memory=1 << 18)
    a = wide_ranging((3, 9001), "float64")
    expect_exact_sums(Matrix.scatter(context, a), a)


@pytest.mark.parametrize("exponent", [-1074, -1030, -600, 0, 600, 1020])
def test_nothing_overflows_or_underflows_on_the_way(context, exponent):
    unit = 2.0**exponent
    x = FORMS["tiled"](context, np.array([[3, 0], [0, -4]]) * unit)
    assert norms(x) == [5 * unit, 4 * unit, 4 * unit]
    assert norms(FORMS["tiled"](context, np.array([[complex(3 * unit, 4 * unit)]]))) == [5 * unit] * 3
    y = FORMS["tiled"](context, np.diag([15, 15, -15, -14]) * unit)
    assert y.trace() == y.sum() == unit


def test_each_row_has_its_own_scale(context):
    a = np.array([[1e300, 1e300], [1e-300, 2e-300], [0, 0]])
    np.testing.assert_array_equal(Matrix.scatter(context, a).sum(1), a.sum(1))


def test_nan_and_infinity_are_kept(context):
    inf, nan = np.inf, np.nan
    x = FORMS["tiled"](context, np.array([[inf, 1], [-inf, 1], [inf, -inf], [1e308, 1e308], [nan, 1]]))
    np.testing.assert_array_equal(x.sum(1), [inf, -inf, nan, inf, nan])
    assert norms(x[:3]) == [inf] * 3
    assert np.isnan(norms(x)).all()
    assert x.trace() == inf
    assert FORMS["tiled"](context, np.array([[complex(1, -inf), 2]])).sum() == complex(3, -inf)


def test_empty_and_zero_matrices(context):
    for shape in (0, 3), (3, 0), (2, 2):
        x = Matrix.zeros(context, shape)
        expect_exact_sums(x, np.zeros(shape))
        assert norms(x) == [0, 0, 0]
