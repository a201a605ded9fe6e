"""Bad input is refused on all ranks."""

import numpy as np
import pytest
from arrays import integers
from mpi4py import MPI
from shares import SMALL_TILES, WORLD, expect, shares_of, wrapped

import gridgemm
from gridgemm import BadInputError, Layout, Matrix, Stack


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
    "one entry for each": lambda x: gridgemm.gemm(x, x, x @ x, rows=[True] * 4),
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
        lambda: x + a,
        lambda: a - x,
        lambda: x + 1,
        lambda: x * x,
        lambda: a * x,
        lambda: x @ 2,
        lambda: gridgemm.matmul(x, x),
        lambda: gridgemm.gemm(a, a, x),
        Matrix,
    ):
        with pytest.raises(TypeError):
            call()


def test_a_cpu_context_refuses_device_arrays(device_xp, cpu):
    with pytest.raises(BadInputError, match="its worker on the CPU"):
        wrapped(cpu, integers(19, 19), device_xp)
