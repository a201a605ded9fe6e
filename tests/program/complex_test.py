"""Complex numbers that are not a compound: a last axis of 2, and HDF5 2's own class."""

import re

import h5py
import numpy as np
import pytest
from matrices import PRODUCT, assert_same, integers, load, load_report
from producers import triqs

TIGHT = ("--memory", "256KiB", "--host-memory", "256KiB")


def values(*shape, seed=0):
    return integers(int(np.prod(shape)), 1, "c128", seed).reshape(shape)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "storage", "ranks", "options"),
    [
        ((70, 50), (50, 30), {}, 4, ("--grid", "2x2", "--tile", 3)),
        ((70, 50), (50, 30), {"chunks": (16, 7, 1)}, 2, ("--tile", 8)),
        ((70, 50), (50, 30), {"chunks": (16, 7, 2), "compression": "gzip"}, 3, ()),
        ((200, 150), (150, 120), {}, 2, TIGHT),
        ((200, 150), (150, 120), {"chunks": (150, 1, 2)}, 1, TIGHT),
        ((200, 150), (150, 120), {"chunks": (32, 32, 1), "compression": "gzip"}, 2, TIGHT),
        ((5, 7, 4), (5, 4, 3), {}, 2, ()),
        ((5, 7, 4), (5, 4, 3), {"chunks": (1, 4, 3, 2), "compression": "gzip"}, 2, ()),
        ((5, 1, 2), (2,), {"chunks": True}, 1, ()),
        ((9,), (9, 1), {}, 2, ()),
        ((0, 4), (4, 3), {}, 2, ()),
    ],
)
def test_a_last_axis_of_parts(gridgemm, a_shape, b_shape, storage, ranks, options):
    a, b = values(*a_shape), values(*b_shape, seed=1)
    with h5py.File("in.h5", "w") as file:
        triqs(file, "A", a, **storage)
        triqs(file, "B", b, np.int8(1), **storage)
    gridgemm(*PRODUCT, *options, ranks=ranks)
    assert_same(load(), a @ b)


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_a_scalar(gridgemm, storage):
    a, b = values(6), values(6, seed=1)
    with h5py.File("in.h5", "w") as file:
        file.update(A=a, B=b)
        triqs(file, "z", 2 - 3j, **storage)
    gridgemm(*PRODUCT, "--c", "in.h5:z", "--beta", 1, ranks=2)
    assert_same(load(), a @ b + 2 - 3j)


def test_groups_types_and_order(gridgemm):
    a, b = values(4, 5), values(5, 3)
    with h5py.File("in.h5", "w") as file:
        for kind in (">f4", "f8", "i2"):
            triqs(file, f"A/{kind}", a.T, dtype=kind)
        triqs(file, "B", b.T)
    assert "imaginary part" in gridgemm.refuses(*PRODUCT, "--column-major", "--type", "f64")
    gridgemm(*PRODUCT, "--column-major", "--report", "report.json", ranks=2)
    assert load_report()["inputs"]["a"]["element"] == "c64"
    for kind in (">f4", "f8", "i2"):
        assert_same(load(name=f"C/{kind}").T, a @ b)


def test_a_virtual_dataset(gridgemm):
    a = values(4, 4)
    with h5py.File("in.h5", "w") as file:
        triqs(file, "B", a)
        layout = h5py.VirtualLayout((8, 4, 2), "f8")
        layout[:4] = layout[4:] = h5py.VirtualSource(file["B"])
        file.create_virtual_dataset("A", layout).attrs["__complex__"] = "1"
    gridgemm(*PRODUCT)
    assert_same(load(), np.vstack([a, a]) @ a)


def test_imaginary_parts_that_were_never_written(gridgemm):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("A", (4, 4, 2), "f8", chunks=(4, 4, 1)).attrs["__complex__"] = "1"
        file["A"][..., 0] = file["B"] = np.eye(4)
    assert "only 1 of its 2 chunks" in gridgemm.refuses(*PRODUCT)


@pytest.mark.skipif(not hasattr(h5py.h5t, "COMPLEX_IEEE_F64LE"), reason="this h5py has no HDF5 2")
def test_the_class_of_hdf5_2(gridgemm):
    a, b = values(7, 5), values(5, 3)
    with h5py.File("in.h5", "w") as file:
        for name, stored, kind in (
            (b"A", a, h5py.h5t.COMPLEX_IEEE_F64LE),
            (b"B", b.astype(">c8"), h5py.h5t.COMPLEX_IEEE_F32BE),
        ):
            dataset = h5py.h5d.create(file.id, name, kind, h5py.h5s.create_simple(stored.shape))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, stored, kind)
    if re.search(r"hdf5 +1\.", gridgemm("info").stdout):
        message = gridgemm.refuses(*PRODUCT)
        assert "native complex" in message
        assert "{r, i}" in message
    else:
        gridgemm(*PRODUCT, ranks=2)
        assert_same(load(), a @ b)
