"""What a call that raises leaves running."""

import contextlib
import gc
import weakref

import numpy as np
import pytest
from arrays import integers
from mpi4py import MPI
from processes import run_python

import gridgemm
from gridgemm import CheckError, Layout, Matrix


@pytest.fixture
def alone():
    return gridgemm.Context(MPI.COMM_SELF, backend="cpu")


def wrap(context, *arrays):
    return [Matrix.wrap(context, x.shape, [x], layout=Layout()) for x in arrays]


def failing(context, file):
    """a, b and c of a product that fails its check: two mappings of one file hide that c overwrites a."""
    b = integers(19, 19)
    b.tofile(file)
    a, c = (np.memmap(file, float, shape=b.shape) for _ in range(2))
    return wrap(context, a, b, c)


@pytest.mark.parametrize("others", [2, 12])
def test_a_group_names_its_first_failure_and_leaves_none_for_later(alone, others, tmp_path):
    good = wrap(alone, integers(9, 9), integers(9, 9), np.zeros((9, 9)))
    members = [good, *(failing(alone, tmp_path / str(i)) for i in range(others))]
    with pytest.raises(CheckError, match="in member 1: the check failed"):
        gridgemm.gemm(*zip(*members, strict=True), beta=1)
    assert gridgemm.gemm(*good).verdict
    alone.release()


def test_release_completes_all_requests_before_it_raises(alone, tmp_path):
    requests = [gridgemm.gemm_async(*failing(alone, tmp_path / name), beta=1) for name in "xy"]
    with pytest.raises(CheckError):
        alone.release()
    alone.release()
    for request in requests:
        with pytest.raises(CheckError):
            request.wait()


def test_the_arrays_of_a_failed_group_can_be_freed(tmp_path):
    script = """
        import gc, numpy as np, gridgemm
        np.arange(361.0).tofile("a")
        a, c = (np.memmap("a", float, shape=(19, 19)) for _ in range(2))
        def group(first):
            # With NaN, completing a check reads the operands again.
            return [first, *(np.diag([np.nan] + [1.0] * 499) for _ in range(3))]
        try:
            gridgemm.matmul(group(a), group(np.ones((19, 19))), out=group(c), beta=1)
        except gridgemm.CheckError:
            print("caught")
        gc.collect()
        print(gridgemm.matmul(np.ones((2, 2, 2)), np.ones((2, 2, 2))).sum())
    """
    # With no GPU, which would copy the operand first. Arrays of this size go back to the system when freed.
    environment = {"CUDA_VISIBLE_DEVICES": "", "MALLOC_MMAP_THRESHOLD_": "1000000"}
    assert run_python(script, cwd=tmp_path, environment=environment) == "caught\n16.0\n"


def test_an_interrupted_start_still_holds_its_arrays(alone, monkeypatch):
    start = gridgemm._core.gemm_async

    def interrupted(*arguments):
        start(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(gridgemm._core, "gemm_async", interrupted)
    a, c = integers(19, 19), np.zeros((19, 19))
    expected, reference = a @ a, weakref.ref(a)
    with contextlib.suppress(KeyboardInterrupt):
        gridgemm.gemm_async(*wrap(alone, a, a, c))
    del a
    gc.collect()
    assert reference() is not None
    alone.release()
    assert reference() is None
    np.testing.assert_array_equal(c, expected)


def test_shapes_that_do_not_fit_are_refused_on_all_ranks():
    with pytest.raises(gridgemm.BadInputError) as caught:
        gridgemm.matmul(np.ones((2, 3)), np.ones((4, 2)))
    assert caught.value.on_all_ranks
