import contextlib
import functools
import importlib
import os

import pytest

pytest.register_assert_rewrite("arrays", "processes")

from arrays import Arrays  # noqa: E402


@functools.cache
def why_no_gpu():
    """Empty when there is a GPU."""
    with contextlib.suppress(ImportError):
        importlib.import_module("torch")  # first, as it needs its own cuBLAS and NCCL
    from mpi4py import MPI

    import gridgemm

    try:
        gridgemm.Context(MPI.COMM_SELF, backend="cuda")
    except gridgemm.BadInputError as error:
        return str(error)
    return ""


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        (pytest.fail if os.environ.get("GRIDGEMM_REQUIRE_GPU") == "1" else pytest.skip)(why_no_gpu())


def on_gpu(*names):
    return [pytest.param(name, marks=pytest.mark.gpu) for name in names]


@pytest.fixture(params=["numpy", "torch-cpu", *on_gpu("numpy-gpu", "cupy", "torch-cuda")])
def xp(request):
    """Repeats a test for each kind of array. NumPy's are multiplied on the GPU wherever there is one."""
    return Arrays(request.param)


@pytest.fixture(params=on_gpu("cupy", "torch-cuda"))
def device_xp(request):
    return Arrays(request.param)


@pytest.fixture(params=["torch-cpu", *on_gpu("torch-cuda")])
def torch_xp(request):
    return Arrays(request.param)
