"""Contexts and distributed matrices. All ranks run these tests together, and any number will do."""

import tempfile
from pathlib import Path

import pytest
from mpi4py import MPI

import gridgemm

pytest.register_assert_rewrite("shares")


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
        yield Path(MPI.COMM_WORLD.bcast(mine))
        MPI.COMM_WORLD.barrier()
