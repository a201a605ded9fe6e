"""Only a writer's lock keeps an input from being opened."""

import errno

import h5py
import numpy as np
import pytest
from launcher import preloading
from matrices import PRODUCT, assert_same, integers, load, save

A, B = integers(600, 100), integers(100, 100)


def without_locks(number=errno.ENOLCK):
    return (*preloading("no_locks"), f"NO_LOCKS_ERRNO={number}")


@pytest.mark.parametrize("kind", ["plain", "link", "virtual"])
@pytest.mark.parametrize(
    ("number", "ranks", "options"),
    [(errno.ENOLCK, 1, ()), (524, 2, ("--grid", "1x2", "--algorithm", "stationary-c", "--tile", 50))],
    ids=["alone", "in short stretches"],
)
def test_a_file_system_without_locks(gridgemm, tmp_path_factory, kind, number, ranks, options):
    save("data.h5", A=A)
    save(B=B)
    with h5py.File("in.h5", "a") as file:
        if kind == "virtual":
            layout = h5py.VirtualLayout(A.shape, "f8")
            layout[:] = h5py.VirtualSource("data.h5", "A", A.shape)
            file.create_virtual_dataset("A", layout)
        else:
            file["A"] = A if kind == "plain" else h5py.ExternalLink("data.h5", "A")
    output = tmp_path_factory.mktemp("with-locks") / "out.h5"
    gridgemm(*PRODUCT[:-1], output, *options, ranks=ranks, wrapper=without_locks(number))
    assert_same(load(output), A @ B)


def test_locks_that_the_environment_insists_on(gridgemm):
    save(A=A, B=B)
    message = gridgemm.refuses(*PRODUCT, wrapper=(*without_locks(), "HDF5_USE_FILE_LOCKING=TRUE"))
    assert "unset HDF5_USE_FILE_LOCKING" in message


def test_a_writer(gridgemm):
    with h5py.File("in.h5", "w") as file:
        file.update(A=np.eye(2), B=np.eye(2))
        file.flush()
        assert "another program has the file open for writing" in gridgemm.refuses(*PRODUCT)
