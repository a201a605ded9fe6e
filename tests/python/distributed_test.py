"""Contexts and distributed matrices. All ranks run these tests together, and any number will do."""

import gc
import tempfile
import weakref
from pathlib import Path

import h5py
import numpy as np
import pytest
from arrays import TYPES, integers
from mpi4py import MPI

import gridgemm
from gridgemm import BadInputError, Layout, Matrix, Stack

WORLD = MPI.COMM_WORLD
SMALL_TILES = Layout(tile=(4, 3))
BY_ROWS = Layout(grid=(0, 1), tile=(5, 7))


@pytest.fixture(scope="module")
def cpu():
    return gridgemm.Context(backend="cpu")


@pytest.fixture(scope="module")
def cuda():
    return gridgemm.Context(backend="cuda")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def context(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder():
    """The same on all ranks."""
    with tempfile.TemporaryDirectory() as mine:
        yield Path(WORLD.bcast(mine))
        WORLD.barrier()


def expect(matrix, wanted):
    whole = matrix.gather()
    assert (whole is None) == (WORLD.rank != 0)
    assert (matrix.shape, matrix.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_array_equal(WORLD.bcast(whole), wanted, strict=True)


def shares_of(context, whole, layout=SMALL_TILES, order="C"):
    parts = Matrix.zeros(context, whole.shape, layout=layout).parts()
    return [whole[np.ix_(part.rows, part.cols)].copy(order) for part in parts]


def wrapped(context, whole, convert=lambda share: share):
    """A matrix that alone holds its arrays, and weak references to them."""
    arrays = [convert(share) for share in shares_of(context, whole)]
    return Matrix.wrap(context, whole.shape, arrays, layout=SMALL_TILES), list(map(weakref.ref, arrays))


def alive(references):
    gc.collect()
    return [reference() is not None for reference in references]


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


@pytest.mark.skipif(WORLD.size == 1, reason="needs several ranks")
def test_refuses_different_matrices_on_different_ranks(context):
    x, y = (Matrix.scatter(context, integers(12, 12, seed=seed), layout=SMALL_TILES) for seed in (0, 1))
    with pytest.raises(BadInputError, match="on rank 0"):
        (x if WORLD.rank == 0 else y) @ x
    # A dict that is built from a set has another order in each process.
    names = "xy" if WORLD.rank == 0 else "yx"
    results = {name: Matrix.zeros(context, x.shape) for name in "xy"}
    with pytest.raises(BadInputError, match="on rank 0"):
        gridgemm.gemm({name: {"x": x, "y": y}[name] for name in names}, x, results)
    expect(results["x"], np.zeros(x.shape))


def test_redistributes(context):
    a = integers(19, 13)
    target = Matrix.zeros(context, (13, 19), layout=BY_ROWS)
    gridgemm.redistribute(wrapped(context, a)[0].T, target)
    expect(target, a.T)


def test_reads_writes_and_multiplies_files(context, folder):
    a, b = integers(21, 15, dtype="int32"), integers(21, 9, dtype="float32")
    if WORLD.rank == 0:
        with h5py.File(folder / "in.h5", "w") as file:
            file["A"], file["B"] = a, b
    WORLD.barrier()
    x = gridgemm.read(context, f"{folder}/in.h5:A", layout=SMALL_TILES)
    y = gridgemm.read(context, f"{folder}/in.h5:B", dtype=float)
    out = folder / "out.h5"
    gridgemm.write(x, out)
    with pytest.raises(BadInputError, match="overwrite"):
        gridgemm.write(y, out)
    gridgemm.write(x.T @ y, out, overwrite=True)
    expect(gridgemm.read(context, out), a.T @ b)

    names = f"{folder}/in.h5:A", f"{folder}/in.h5:B", f"{out}:D"
    assert gridgemm.gemm_files(context, *names, op_a="t", alpha=1j, c=f"{out}:C", beta=2).verdict
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["D"][...], (2 + 1j) * (a.T @ b), strict=True)


def test_files_of_r_need_their_order_said(context, folder):
    a, name = integers(9, 9, dtype="float64"), folder / "r.h5"
    if WORLD.rank == 0:
        with h5py.File(name, "w") as file:
            file.create_dataset("A", data=a).attrs["rhdf5-NA.OK"] = 1
    WORLD.barrier()
    with pytest.raises(gridgemm.BadInputError, match="saved by R"):
        gridgemm.read(context, name)
    expect(gridgemm.read(context, name, row_major=True), a)
    gridgemm.gemm_files(context, name, name, folder / "square.h5", row_major=True)
    expect(gridgemm.read(context, folder / "square.h5"), a @ a)


def test_files_in_column_major_order(context, folder):
    a, b = integers(21, 15, dtype="int32"), integers(15, 9, dtype="float32")
    source, out = folder / "caf\udce9.h5", folder / "out.h5"
    if WORLD.rank == 0:
        with h5py.File(source, "w") as file:
            file["A"], file["B"] = a.T, b.T
    WORLD.barrier()
    x = gridgemm.read(context, f"{source}:A", column_major=True, layout=SMALL_TILES)
    expect(x, a.astype(float))
    gridgemm.write(x, f"{out}:A", column_major=True)
    outcome = gridgemm.gemm_files(context, f"{source}:/A", f"{source}:/B", out, column_major=True)
    assert outcome.operations == 2 * 21 * 15 * 9
    assert outcome.inputs == (
        gridgemm.Input("a", f"{source}:/A", (21, 15), "i32", "F", ""),
        gridgemm.Input("b", f"{source}:/B", (15, 9), "f32", "F", ""),
    )
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["A"][...], a.T)
        np.testing.assert_array_equal(file["C"][...], (a @ b).T)


def test_compresses_files_on_request(context, folder):
    a, out = integers(21, 21), folder / "out.h5"
    gridgemm.write(Matrix.scatter(context, a), f"{out}:A", compress=True)
    gridgemm.gemm_files(context, f"{out}:A", f"{out}:A", f"{out}:C", compress=True)
    gridgemm.gemm_files(context, f"{out}:A", f"{out}:A", f"{out}:D")
    with h5py.File(out) as file:
        assert [file[name].compression for name in "ACD"] == ["gzip", "gzip", None]
        np.testing.assert_array_equal(file["C"][...], a @ a)


def test_weights_masks_and_reduces_files(context, folder):
    a, b, y, inner = integers(30, 6), integers(3, 6, 2), integers(30), integers(3, 6)
    if WORLD.rank == 0:
        with h5py.File(folder / "in.h5", "w") as file:
            file.update(A=a, B=b, y=y, W=inner, M=y > -2)
    WORLD.barrier()
    on, out = f"{folder}/in.h5:", folder / "out.h5"
    options = {"c": on + "y", "beta": -1, "inner": on + "W", "rows": on + "M", "reduce": "sumsq"}
    assert gridgemm.gemm_files(context, on + "A", on + "B", f"{out}:errors", **options).pages == 3
    gridgemm.gemm_files(context, on + "A", None, f"{out}:scaled", inner=on + "W")
    scaled = a * inner[:, None]
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["scaled"][...], scaled, strict=True)
        errors = ((scaled @ b - y[:, None])[:, y > -2] ** 2).sum(axis=1)
        np.testing.assert_array_equal(file["errors"][...], errors, strict=True)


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


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda share: share[:-1], "shape"),
        (lambda share: share.astype(int), "not int64"),
        (lambda share: share[::-1], "cannot be wrapped"),
        (lambda share: share.tolist(), "only 2-D"),
    ],
)
def test_a_bad_array_on_one_rank_is_refused_on_all(cpu, spoil, words):
    (share,) = shares_of(cpu, integers(30, 30))
    with pytest.raises(BadInputError, match=words):
        Matrix.wrap(
            cpu, (30, 30), [spoil(share) if WORLD.rank == WORLD.size - 1 else share], layout=SMALL_TILES
        )


@pytest.mark.parametrize(("spoil", "words"), [(np.asfortranarray, "order"), (np.float32, "one dtype")])
def test_wrapped_arrays_must_be_alike(spoil, words):
    context = gridgemm.Context(backend="cpu", devices=[0, 0])
    first, second = shares_of(context, integers(30, 30))
    with pytest.raises(BadInputError, match=words):
        Matrix.wrap(context, (30, 30), [first, spoil(second)], layout=SMALL_TILES)


def test_read_only_arrays_stay_so(cpu):
    a = integers(19, 19)
    (share,) = shares_of(cpu, a)
    share.flags.writeable = WORLD.rank != 0
    x = Matrix.wrap(cpu, a.shape, [share], layout=SMALL_TILES)
    assert not x.parts()[0].array.flags.writeable
    with pytest.raises(BadInputError, match="read-only"):
        gridgemm.redistribute(x @ x, x.T)


BAD_CALLS = {
    "intracommunicator": lambda x: gridgemm.Context(MPI.COMM_NULL),
    "one of: auto cuda cpu": lambda x: gridgemm.Context(backend="tpu"),
    "2 dimensions": lambda x: Matrix.scatter(x.context, None),
    "not int64": lambda x: Matrix.zeros(x.context, (2, 2), dtype=int),
    "cannot be -1x2": lambda x: Matrix.zeros(x.context, (-1, 2)),
    "grid is 99x1": lambda x: Matrix.zeros(x.context, (2, 2), layout=Layout(grid=(99, 1))),
    "pass a list": lambda x: Matrix.wrap(x.context, (2, 2), np.ones((2, 2)), layout=Layout()),
    "slices of step 1": lambda x: x[::2],
    "one or two slices": lambda x: x[0, 0],
    "do not fit": lambda x: x @ x[:3],
    "one type": lambda x: x @ Matrix.zeros(x.context, x.shape, dtype="float32"),
    "different contexts": lambda x: x @ Matrix.zeros(gridgemm.Context(backend="cpu"), x.shape),
    "overlaps": lambda x: gridgemm.gemm(x, x, x),
    "do not make 2 pages": lambda x: Stack(x, 2),
    "a mark for each row": lambda x: gridgemm.gemm(x, x, x @ x, rows=[True] * 4),
    "a has 2 members, and c 1": lambda x: gridgemm.gemm([x, x], x, [x @ x]),
    "old_c must be given": lambda x: gridgemm.verify(x, x, x, beta=1),
    "no such file": lambda x: gridgemm.read(x.context, "missing-\udcff.h5"),
    "cannot name a file": lambda x: gridgemm.write(x, "a\0.h5"),
    "c must be given": lambda x: gridgemm.gemm_files(x.context, "a", "b", "c", beta=1),
}


@pytest.mark.parametrize("words", BAD_CALLS)
def test_all_ranks_refuse_bad_input_and_go_on(cpu, words):
    a = integers(5, 5)
    x = Matrix.scatter(cpu, a)
    with pytest.raises(BadInputError, match=words) as caught:
        BAD_CALLS[words](x)
    assert caught.value.on_all_ranks
    expect(x @ x, a @ a)


def test_arrays_and_matrices_do_not_mix(cpu):
    a = np.ones((2, 2))
    x = Matrix.scatter(cpu, a)
    for call in (
        lambda: x @ a,
        lambda: a @ x,
        lambda: gridgemm.matmul(x, x),
        lambda: gridgemm.gemm(a, a, x),
        Matrix,
    ):
        with pytest.raises(TypeError):
            call()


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


def test_a_cpu_context_refuses_device_arrays(device_xp, cpu):
    with pytest.raises(BadInputError, match="its worker on the CPU"):
        wrapped(cpu, integers(19, 19), device_xp)
