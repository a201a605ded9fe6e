"""Layouts, views, and the arrays behind a matrix."""

import numpy as np
import pytest
from arrays import integers
from shares import BY_ROWS, SMALL_TILES, WORLD, alive, expect, shares_of, wrapped

import gridgemm
from gridgemm import Layout, Matrix


def test_views_share_the_elements(context):
    a = integers(20, 30, dtype="complex128")
    x = Matrix.scatter(context, a, layout=SMALL_TILES)
    expect(x.T, a.T)
    expect(x.H[2:-3, 5:], a.conj().T[2:-3, 5:])
    expect(x[15:99], a[15:])
    expect(x[7:2, 40:], a[7:2, 40:])
    expect(x.H @ x, a.conj().T @ a)
    assert gridgemm.gemm(x, x.H, Matrix.zeros(context, (20, 20), dtype=complex)).gram

    z = Matrix.zeros(context, (12, 12), dtype=complex, layout=BY_ROWS)
    gridgemm.gemm(x[1:6, 3:10], x[2:6, 3:10].H, z[2:7, 5:9])
    c = np.zeros((12, 12), complex)
    c[2:7, 5:9] = a[1:6, 3:10] @ a[2:6, 3:10].conj().T
    expect(z, c)


def test_scatters_integers_strided_and_empty_arrays(context):
    a = integers(10, 10, dtype="int16")[::2, ::-1]
    expect(Matrix.scatter(context, a), a.astype(float))
    expect(
        Matrix.scatter(context, np.ones((3, 0))) @ Matrix.scatter(context, np.ones((0, 2))), np.zeros((3, 2))
    )


def test_a_layout_is_block_cyclic(cpu):
    rows = 2 if WORLD.size % 2 == 0 else 1
    cols = WORLD.size // rows
    layout = Layout(grid=(rows, cols), tile=(2, 3), source=(rows - 1, 0), grid_order="F")
    (part,) = Matrix.zeros(cpu, (11, 13), layout=layout).parts()
    assert part.rows.tolist() == [i for i in range(11) if (i // 2 + rows - 1) % rows == WORLD.rank % rows]
    assert part.cols.tolist() == [j for j in range(13) if j // 3 % cols == WORLD.rank // rows]


def test_parts_are_the_matrix_itself(cpu):
    a = integers(14, 11, dtype="complex64")
    x = Matrix.zeros(cpu, a.shape, dtype=a.dtype, layout=SMALL_TILES)
    (part,) = x.parts()
    part.array[...] = a[np.ix_(part.rows, part.cols)]
    expect(x, a)
    for view, values in (x[3:, 2:9].H, a[3:, 2:9].T), (x[:1, :1].H, a[:1, :1]):
        (part,) = view.parts()
        assert part.conjugated
        np.testing.assert_array_equal(part.array, values[np.ix_(part.rows, part.cols)], strict=True)


@pytest.mark.parametrize("order", "CF")
def test_a_product_lands_in_the_wrapped_arrays(context, order):
    a = integers(19, 19)
    x = Matrix.wrap(context, a.shape, shares_of(context, a), layout=SMALL_TILES)
    arrays = shares_of(context, a, BY_ROWS, order)
    gridgemm.gemm(x, x, Matrix.wrap(context, a.shape, arrays, layout=BY_ROWS), beta=1)
    np.testing.assert_equal(arrays, shares_of(context, a @ a + a, BY_ROWS))


def test_a_worker_that_owns_nothing_needs_no_array(context):
    a = integers(6, 6)
    arrays = [a if WORLD.rank == i == 0 else None for i in range(len(context.devices))]
    x = Matrix.wrap(context, a.shape, arrays, layout=Layout(grid=(1, 1)))
    expect(x @ x, a @ a)


def test_arrays_live_as_long_as_a_view_or_a_part(context):
    a = integers(19, 19)
    x, references = wrapped(context, a)
    view, parts = x.T[1:], x.parts()
    del x
    assert all(alive(references))
    expect(view, a.T[1:])
    arrays = [part.array for part in parts]
    del view, parts
    assert all(alive(references))
    del arrays
    assert not any(alive(references))


@pytest.mark.parametrize("waited", [True, False])
def test_arrays_live_as_long_as_a_product_needs_them(context, waited):
    a = integers(19, 19)
    (x, references), z = wrapped(context, a), Matrix.zeros(context, a.shape)
    request = gridgemm.gemm_async(x, x, z, alpha=3)
    del x
    if not waited:
        del request
    assert all(alive(references))
    if waited:
        assert request.wait().verdict
        assert request.wait() == request.wait()
    else:
        context.release()
    assert not any(alive(references))
    expect(z, 3 * a @ a)


def test_redistributes(context):
    a = integers(19, 13)
    target = Matrix.zeros(context, (13, 19), layout=BY_ROWS)
    gridgemm.redistribute(wrapped(context, a)[0].T, target)
    expect(target, a.T)


def test_device_arrays_are_wrapped_and_lent_without_a_copy(device_xp, cuda):
    a = integers(19, 19)
    x, _ = wrapped(cuda, a, device_xp)
    z = Matrix.zeros(cuda, a.shape, layout=BY_ROWS)
    gridgemm.gemm(x, x, z)
    for part in z.parts():
        array = device_xp.module.from_dlpack(part.array)
        device_xp.expect(array, (a @ a)[np.ix_(part.rows, part.cols)])
        array += 1
    expect(z, a @ a + 1)
