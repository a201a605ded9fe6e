"""Products of distributed matrices."""

import numpy as np
import pytest
from arrays import TYPES, integers
from mpi4py import MPI
from shares import BY_ROWS, SMALL_TILES, WORLD, expect, shares_of, wrapped

import gridgemm
from gridgemm import Layout, Matrix, Stack


@pytest.mark.parametrize("shape", [(600, 8, 600), (40, 40, 8)])
def test_adds_a_conjugated_matrix_wherever_c_is_summed(context, shape):
    m, n, k = shape
    a, b, old = (integers(*extents, dtype=np.complex128) for extents in ((m, k), (k, n), (n, m)))
    x, y, z, addend = (Matrix.scatter(context, array) for array in (a, b, a @ b, old))
    gridgemm.gemm(x, y, z, beta=1, old_c=addend.H)
    expect(z, a @ b + old.conj().T)


@pytest.mark.parametrize("dtype", TYPES)
def test_multiplies_matrices_in_different_layouts(context, dtype):
    a, b, c = integers(31, 17, dtype=dtype), integers(17, 23, dtype=dtype), integers(31, 23, dtype=dtype)
    x = Matrix.scatter(context, a if WORLD.rank == 0 else None, layout=SMALL_TILES)
    y = Matrix.scatter(context, np.asfortranarray(b), layout=BY_ROWS)
    expect(x @ y, a @ b)

    z = Matrix.scatter(context, c, layout=Layout(grid=(1, 0), tile=(2, 2), source=(0, context.workers - 1)))
    outcome = gridgemm.gemm(x, y, z, alpha=2, beta=-1)
    expect(z, 2 * a @ b - c)
    assert outcome.math == "native"
    assert outcome.verdict.residual <= outcome.verdict.tolerance
    assert 1 <= np.prod(outcome.grid) <= context.workers


def test_passes_on_the_options(context):
    x, z = Matrix.scatter(context, integers(9, 9)), Matrix.zeros(context, (9, 9))
    outcome = gridgemm.gemm(x, x, z, math="reproducible", check=False)
    assert (outcome.math, outcome.verdict) == ("reproducible", None)
    assert outcome.moduli > 0
    assert (outcome.passes, outcome.fallback_fraction) == (1, 0)
    assert gridgemm.gemm(x, x, z, math="native").moduli == 0


def test_every_call_takes_a_tolerance(context, folder):
    a = integers(40, 40)
    x, z = Matrix.scatter(context, a), Matrix.zeros(context, a.shape)
    gridgemm.write(x, f"{folder}/in.h5:A")
    names = f"{folder}/in.h5:A", f"{folder}/in.h5:A", folder / "out.h5"
    # This is below the native product's bound, and needs the default to be fast.
    assert gridgemm.gemm(x, x, z, tolerance=1e-15).math == "fast"
    assert gridgemm.gemm_async(x, x, z, tolerance=1e-15).wait().math == "fast"
    assert gridgemm.gemm_files(context, *names, tolerance=1e-15).math == "fast"
    rough = Matrix.scatter(context, a @ a + 1e-8)
    assert gridgemm.verify(x, x, rough, tolerance=1e-9)
    assert not gridgemm.verify(x, x, rough, tolerance=1e-14)


@pytest.mark.parametrize("layout", [SMALL_TILES, BY_ROWS])
def test_multiplies_stacks(context, layout):
    a, b, c = integers(5, 9, 7), integers(5, 7, 4), integers(9, 4)
    x = Stack(Matrix.scatter(context, np.hstack(a), layout=layout), 5)
    y = Stack(Matrix.scatter(context, np.vstack(b).T, layout=SMALL_TILES).T, 5)
    z = Matrix.zeros(context, (9, 20), layout=layout)
    assert (x.shape, y.shape) == (a.shape, b.shape)
    outcome = gridgemm.gemm(x, y, Stack(z, 5), old_c=Matrix.scatter(context, c), beta=2)
    assert (outcome.pages, outcome.verdict.ok) == (5, True)
    expect(z, np.hstack(a @ b + 2 * c))


def test_weights_masks_and_reduces(context):
    a, b, y, inner = integers(30, 6), integers(3, 6, 2), integers(30, 1), integers(3, 6)
    rows = y[:, 0] > -2
    x = Matrix.scatter(context, a, layout=SMALL_TILES)
    weights = Stack(Matrix.scatter(context, inner.T), 3)
    errors = Matrix.zeros(context, (2, 3))
    fits, old_c = Stack(Matrix.scatter(context, np.hstack(b)), 3), Matrix.scatter(context, y)
    gridgemm.gemm(x, fits, Stack(errors, 3), old_c=old_c, beta=-1, inner=weights, rows=rows, reduce="sumsq")
    expect(errors.T, ((a * inner[:, None] @ b - y)[:, rows] ** 2).sum(axis=1))

    scaled = Matrix.zeros(context, (30, 18), layout=BY_ROWS)
    gridgemm.gemm(x, None, Stack(scaled, 3), inner=weights)
    expect(scaled, np.hstack(a * inner[:, None]))


def test_multiplies_a_group(context):
    a, b = {"p": integers(9, 5), "q": integers(2, 5), "r": integers(14, 5)}, integers(5, 6)
    x = {name: Matrix.scatter(context, array, layout=SMALL_TILES) for name, array in a.items()}
    z = {name: Matrix.zeros(context, (len(array), 6)) for name, array in a.items()}
    outcomes = gridgemm.gemm(x, Matrix.scatter(context, b), z)
    for name in a:
        assert outcomes[name].verdict
        expect(z[name], a[name] @ b)


def test_verify_tells_right_from_wrong(context):
    a, old = integers(12, 12), integers(12, 12, seed=1)
    c = 2 * a @ a + old
    x, old_c = Matrix.scatter(context, a), Matrix.scatter(context, old)
    assert gridgemm.verify(x, x, Matrix.scatter(context, c), alpha=2, beta=1, old_c=old_c)
    c[7, 3] += 1
    verdict = gridgemm.verify(x, x, Matrix.scatter(context, c), alpha=2, beta=1, old_c=old_c)
    assert not verdict
    assert verdict.residual > verdict.tolerance
    assert "7" in verdict.fault


def test_a_failed_check_has_its_own_class(tmp_path):
    # Two mappings of one file hide that the result overwrites an operand.
    b = integers(19, 19)
    b.tofile(tmp_path / "a")
    a, c = (np.memmap(tmp_path / "a", float, shape=b.shape) for _ in range(2))
    alone = gridgemm.Context(MPI.COMM_SELF, backend="cpu")
    request = gridgemm.gemm_async(
        *(Matrix.wrap(alone, b.shape, [x], layout=Layout()) for x in (a, b, c)), beta=1
    )
    with pytest.raises(gridgemm.CheckError) as caught:
        request.wait()
    assert caught.value.on_all_ranks
    assert not isinstance(caught.value, ValueError)


def test_a_context_takes_any_communicator_and_several_workers():
    half = WORLD.Split(WORLD.rank % 2)
    context = gridgemm.Context(half, backend="cpu", devices=[0, 0], memory=2**26)
    assert (context.backend, context.workers, context.devices) == ("cpu", 2 * half.size, [0, 0])
    first = half.rank == 0
    half.Free()
    a = integers(17, 17, seed=WORLD.rank % 2)
    x, _ = wrapped(context, a)
    whole = (x @ x).gather()
    assert np.array_equal(whole, a @ a) if first else whole is None


def test_matmul_is_each_ranks_own(xp):
    a = integers(10 + WORLD.rank, 10 + WORLD.rank)
    for _ in range(1 + WORLD.rank):
        xp.expect(gridgemm.matmul(xp(a), xp(a)), a @ a)


def test_an_asynchronous_product_follows_the_given_stream(device_xp, cuda):
    a = integers(19, 19)
    ready = [device_xp(share) for share in shares_of(cuda, a)]
    if len(ready) > 1:
        pytest.skip("needs one GPU for each rank")
    late = [0 * ready[0]]
    x, z = Matrix.wrap(cuda, a.shape, late, layout=SMALL_TILES), Matrix.zeros(cuda, a.shape)
    stream, address = device_xp.new_stream()
    with stream:
        # The first round loads kernels and allocates, either of which may wait for the whole GPU.
        for factor in (1, 2):
            device_xp.synchronize()
            device_xp.stall()
            late[0][...] = factor * ready[0]
            gridgemm.gemm_async(x, x, z, streams=[address]).wait()
            expect(z, factor**2 * a @ a)
