"""The @ operator, with arrays and under a context's math."""

import numpy as np
import pytest
from arrays import integers
from shares import BY_ROWS, FORMS, SMALL_TILES, everywhere, expect

import gridgemm
from gridgemm import Matrix


@pytest.mark.parametrize("form", FORMS)
def test_vectors_and_blocks_on_either_side(context, form):
    a = integers(14, 9, dtype="complex128")
    x = FORMS[form](context, a)
    block = integers(9, 6, dtype="complex128")
    for b in block, np.asfortranarray(block), block[:, 2], block[::-1, ::2], block[:, :1], block[:, :0]:
        np.testing.assert_array_equal(x @ b, a @ b, strict=True)
        np.testing.assert_array_equal(b.T @ x.T, b.T @ a.T, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32", "float64", "complex64"])
def test_types_are_promoted_as_in_numpy(context, dtype):
    a, v = integers(6, 5, dtype="float32"), integers(5, dtype=dtype)
    np.testing.assert_array_equal(Matrix.scatter(context, a) @ v, a @ v, strict=True)


def test_the_result_is_of_the_arrays_library(xp, context):
    a, block = integers(14, 9), integers(9, 4)
    x = Matrix.scatter(context, a, layout=SMALL_TILES)
    xp.expect(x @ xp(block), a @ block)
    xp.expect(x @ xp(block)[:, 1], a @ block[:, 1])
    xp.expect(xp(block.T) @ x.T, block.T @ a.T)
    x[:9, 2:6] = xp(block)
    x[9:] = xp(block[:, 0])
    a[:9, 2:6], a[9:] = block, block[:, 0]
    expect(x, a)


def test_a_reproducible_loop_does_not_depend_on_the_layout(context):
    def loop(backend, layout):
        exact = gridgemm.Context(backend=backend, math="reproducible")
        x = Matrix.random(exact, (40, 40), seed=1, layout=layout)
        for _ in range(2):
            x += x @ x.T / x.norm() - x.trace() * Matrix.eye(exact, 40)
        return everywhere(x), x @ x.sum(0)

    np.testing.assert_equal(loop(context.backend, SMALL_TILES), loop("cpu", BY_ROWS))


def test_the_contexts_math_and_tolerance_reach_the_product():
    loose = gridgemm.Context(backend="cpu", math="reproducible", tolerance=1e-4)
    assert (loose.math, loose.tolerance) == ("reproducible", 1e-4)
    x, z = Matrix.random(loose, (30, 30), seed=1), Matrix.zeros(loose, (30, 30))
    gridgemm.gemm(x, x, z, math="reproducible", tolerance=1e-4)
    expect(x @ x, everywhere(z))
    a = everywhere(x)
    for product in everywhere(z), x @ a:
        assert 1e-12 < abs(product - a @ a).max() < 1e-4 * 30
