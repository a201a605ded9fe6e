"""Sums, multiples, copies and assignments, in any layouts and views. All are compared exactly."""

import copy
import itertools

import numpy as np
import pytest
from arrays import integers
from shares import BY_ROWS, FORMS, SMALL_TILES, WORLD, everywhere, expect, shares_of

import gridgemm
from gridgemm import BadInputError, Layout, Matrix

DTYPES = ["float32", "float64", "complex64", "complex128"]


def reals(*shape, dtype="float64", seed=0):
    return (integers(*shape, dtype=dtype, seed=seed) / np.pi).astype(dtype)


@pytest.mark.parametrize("left", FORMS)
def test_sums_and_multiples_have_numpys_bits(context, left):
    a, b = (reals(13, 10, dtype="complex128", seed=seed) for seed in (1, 2))
    x = FORMS[left](context, a)
    for form in FORMS.values():
        y = form(context, b)
        expect(x + y, a + b)
        expect(3 * x - y * 0.1, 3 * a - b * 0.1)
    expect(-x / 4, -a / 4)
    expect(np.float64(2) * x * 1j, 2j * a)
    expect(x, a)


@pytest.mark.parametrize("left", FORMS)
def test_in_place_operators_change_the_elements(context, left):
    a, b = (integers(13, 10, dtype="complex64", seed=seed) for seed in (1, 2))
    x = FORMS[left](context, a)
    view = x.T
    for form in FORMS.values():
        x += form(context, b)
    x *= 2j
    x -= FORMS["tiled"](context, b.real.astype(float))
    x /= 4
    expect(view, ((a + len(FORMS) * b) * 2j - b.real).T / 4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_matrix_of_many_tiles_and_odd_sides(context, dtype):
    """A GPU has a kernel of its own for long columns."""
    a, b = reals(777, 301, dtype=dtype, seed=1), reals(301, 777, dtype=dtype, seed=2)
    x, y = Matrix.scatter(context, a), Matrix.scatter(context, b)
    expect(x - 2 * y.T, a - 2 * b.T)
    expect(x.astype("complex64"), a.astype("complex64"))
    expect(x.H / 2 - x.T, a.conj().T / 2 - a.T)
    x[3:-2, 1:-1] -= (3 * x)[3:-2, 1:-1]
    a[3:-2, 1:-1] -= 3 * a[3:-2, 1:-1]
    expect(x, a)


def test_types_are_converted_and_promoted_as_in_numpy(context):
    for first, second in itertools.product(DTYPES, repeat=2):
        a, b = reals(7, 9, dtype=first), reals(7, 9, dtype=second, seed=1)
        x = FORMS["conjugated"](context, a)
        expect(x + FORMS["tiled"](context, b), a + b)
        if np.can_cast(first, second, "same_kind"):
            expect(x.astype(second), a.astype(second))
    a = np.array([[-0.0, np.inf, np.nan, 1e-45]], "float32")
    x = Matrix.scatter(context, a)
    assert everywhere(x.astype(float)).tobytes()[:16] == a.astype(float).tobytes()[:16]
    expect(0 * x, np.array([[0, np.nan, np.nan, 0]], "float32"))
    expect(x[:, :1] * 1j, np.zeros((1, 1), "complex64"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("make", [Matrix.copy, copy.copy, copy.deepcopy])
def test_a_copy_has_its_own_elements(context, form, make):
    a = reals(9, 11, dtype="complex128")
    x = FORMS[form](context, a)
    y = make(x)
    x[:] = 0
    expect(y, a)
    expect(x, 0 * a)
    assert y.layout == x.layout


@pytest.mark.parametrize("form", FORMS)
def test_assignments_may_overlap(context, form):
    a = reals(12, 12, dtype="complex128")
    x = FORMS[form](context, a)
    for m, adjoint in (a, lambda m: m.conj().T), (x, lambda m: m.H):
        m[1:] = m[:-1]
        m[:, :-5] = m[:, 5:]
        m[...] = m.T
        m[2:9, 3:10] += adjoint(m[1:8, 1:8])
        m[:] = adjoint(m)
        m[:4] -= m[:4]
        m[5:7, 1:] = 2 + 1j
        m[7:, 2:5] = np.arange(3)
        m[:2, :3] = [[1, 2, 3], [4, 5, 6j]]
        m[3:3] = 1
    expect(x, a)


@pytest.mark.parametrize("dtype", DTYPES)
def test_eye_and_random_do_not_depend_on_the_layout(context, cpu, dtype):
    wanted = everywhere(Matrix.random(cpu, (40, 50), seed=7, dtype=dtype))
    parts = wanted.view(wanted.real.dtype)
    assert -1 <= parts.min() < -0.99 < 0.99 < parts.max() < 1
    for layout in None, SMALL_TILES, BY_ROWS, Layout(tile=1):
        expect(Matrix.eye(context, 17, dtype=dtype, layout=layout), np.eye(17, dtype=dtype))
        expect(Matrix.random(context, (31, 23), seed=7, dtype=dtype, layout=layout), wanted[:31, :23])
    others = (
        everywhere(Matrix.random(context, (2, 2), seed=seed, dtype=dtype)) for seed in (7, 8, None, None)
    )
    assert len({other.tobytes() for other in others}) == 4


def test_empty_matrices(context):
    x = Matrix.random(context, (0, 3), seed=1)
    expect(2 * x + x.copy(), np.zeros((0, 3)))
    expect(Matrix.eye(context, 0), np.eye(0))


def test_the_layout_says_where_the_elements_are(cpu):
    assert Layout(tile=64) == Layout(tile=(64, 64)) == Layout(tile=np.int64(64)) == Layout(tile=[64, 64])
    x = Matrix.zeros(cpu, (40, 30), layout=Layout(grid=(0, 1), tile=(4, 64)))
    assert x.layout == Layout(grid=(WORLD.size, 1), tile=(4, 64))
    y = Matrix.zeros(cpu, (40, 30), layout=SMALL_TILES)
    for view in x, x.T, x[4:], y.H, y[4:, 9:], y[8:, 3:].T:
        (part,), (same,) = view.parts(), Matrix.zeros(cpu, view.shape, layout=view.layout).parts()
        np.testing.assert_equal((part.rows, part.cols), (same.rows, same.cols))


def test_asarray_gives_the_values_or_an_error(context):
    a = integers(5, 4)
    x = Matrix.scatter(context, a)
    if WORLD.size == 1:
        np.testing.assert_array_equal(np.asarray(x.T, "float32"), a.T.astype("float32"), strict=True)
    else:
        with pytest.raises(BadInputError, match="gather"):
            np.asarray(x)


def test_arithmetic_waits_for_a_product(context):
    a = integers(19, 19)
    x, z = Matrix.scatter(context, a), Matrix.zeros(context, a.shape)
    gridgemm.gemm_async(x, x, z)
    x *= 2
    expect(z + x, a @ a + 2 * a)


def read_only(x):
    arrays = shares_of(x.context, np.ones(x.shape))
    for array in arrays:
        array.flags.writeable = False
    return Matrix.wrap(x.context, x.shape, arrays, layout=SMALL_TILES)


BAD_CALLS = {
    "an operand is 3x5, and should be 5x5": lambda x: x + x[:3],
    "an operand is 5x5, and should be 2x5": lambda x: x.__setitem__(slice(2), x),
    r"the array is \(4,\)": lambda x: x.__setitem__(..., np.ones(4)),
    "different contexts": lambda x: x - Matrix.eye(gridgemm.Context(backend="cpu"), 5),
    "f64 cannot hold complex": lambda x: x.__imul__(1j),
    "f32 cannot hold complex": lambda x: (1j * x).astype("float32"),
    "cannot hold complex values": lambda x: x.__setitem__(..., 1j),
    "outside the range": lambda x: x * np.inf,
    "not int32": lambda x: x.astype("int32"),
    "read-only": lambda x: read_only(x).__iadd__(x),
    "seed is -1": lambda x: Matrix.random(x.context, (2, 2), seed=-1),
    "cannot be -1x-1": lambda x: Matrix.eye(x.context, -1),
    "axis is 2": lambda x: x.sum(2),
    "ord is 2": lambda x: x.norm(2),
    "a vector or a block": lambda x: x @ np.ones(4),
    "tile is 1.5": lambda x: Layout(tile=1.5),
    "grid is 4": lambda x: Layout(grid=4),
    "too large": lambda x: Layout(grid=(2**31, 1)),
    "math is 'quick'": lambda x: gridgemm.Context(backend="cpu", math="quick"),
    "must be at least 1e-16": lambda x: gridgemm.Context(backend="cpu", tolerance=2),
    "`tolerance` needs": lambda x: gridgemm.Context(backend="cpu", math="native", tolerance=1e-9),
}
CALLS_THAT_DIFFER = [
    lambda x: x * WORLD.rank,
    lambda x: x.astype("float32" if WORLD.rank else float),
    lambda x: x.__setitem__(..., WORLD.rank),
    lambda x: x.trace() if WORLD.rank else x.norm(),
    lambda x: Matrix.random(x.context, (2, 2), seed=WORLD.rank),
    lambda x: x @ np.full(5, WORLD.rank),
    lambda x: gridgemm.Context(backend="cpu", tolerance=1e-9 if WORLD.rank else None),
]


def refused_by_all(context, call, words=None):
    a = integers(5, 5)
    x = Matrix.scatter(context, a)
    with pytest.raises(BadInputError, match=words) as caught:
        call(x)
    assert caught.value.on_all_ranks
    expect(x + x, 2 * a)


@pytest.mark.parametrize("words", BAD_CALLS)
def test_all_ranks_refuse_bad_input_and_go_on(cpu, words):
    refused_by_all(cpu, BAD_CALLS[words], words)


@pytest.mark.skipif(WORLD.size == 1, reason="needs several ranks")
@pytest.mark.parametrize("call", CALLS_THAT_DIFFER)
def test_ranks_must_agree(cpu, call):
    refused_by_all(cpu, call)


def test_a_matrix_that_does_not_fit_changes_nothing():
    context = gridgemm.Context(backend="cpu", memory=1 << 20)
    n = int((0.6 * (1 << 20) / 8) ** 0.5)
    x = Matrix.eye(context, n, layout=Layout(grid=(1, 1)))
    with pytest.raises(BadInputError, match="out of memory"):
        x += x.T
    assert x.trace() == x.sum() == n
