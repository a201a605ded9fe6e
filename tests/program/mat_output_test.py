"""Results for MATLAB, as libmatio reads them."""

from pathlib import Path

import h5py
import matio
import numpy as np
import pytest
from matio import load_mat
from matrices import DTYPES, assert_same, integers, save

pytestmark = pytest.mark.skipif(not matio.LIBRARY, reason="libmatio is not installed")

A, B = integers(20, 13), integers(13, 17)
INTO = ("multiply", "in.h5:/A", "in.h5:/B", "-o")
MARK = b"\0\2IM"


@pytest.mark.parametrize(
    ("kind", "ranks", "flags"),
    [("f64", 1, ()), ("c64", 3, ("--tile", 4)), ("f32", 1, ("--compress",)), ("c128", 2, ("--compress",))],
)
def test_a_new_file_is_laid_out_as_matlab_does(gridgemm, kind, ranks, flags):
    a, b = integers(310, 5, kind), integers(5, 270, kind)
    save(A=a, B=b)
    gridgemm(*INTO, "out.MAT", *flags, ranks=ranks)
    result = load_mat("out.MAT")["C"]
    assert_same(result, a @ b)
    assert result.dtype == DTYPES[kind]

    start = Path("out.MAT").read_bytes()[:521]
    assert start.startswith(b"MATLAB 7.3 MAT-file, ")
    assert start[:116].rstrip().endswith(b" HDF5 schema 1.00 .")
    assert start[116:] == bytes(8) + MARK + bytes(384) + b"\x89HDF\r\n\x1a\n\0"
    with h5py.File("out.MAT") as file:
        assert file["C"].attrs.get_id("MATLAB_class").dtype == "S6"
        assert file["C"].attrs["gridgemm_order"] == "column-major"
        assert file["C"].compression == ("gzip" if "--compress" in flags else None)


@pytest.mark.parametrize(("ranks", "flags"), [(1, ()), (2, ("--compress",))])
def test_a_group_is_a_struct_of_every_shape(gridgemm, ranks, flags):
    stack = integers(3 * 20, 13).reshape(3, 20, 13)
    members = {
        "matrix": (A, B, A @ B),
        "pages": (stack, B, np.moveaxis(stack @ B, 0, 2)),
        "column": (A, B[:, 0], A @ B[:, :1]),
        "row": (A[0], B, A[:1] @ B),
        "scalar": (A[0], B[:, 0], A[:1] @ B[:, :1]),
        "no_rows": (A[:0], B, np.zeros((0, 17))),
        "no_pages": (stack[:0], B, np.zeros((20, 17, 0))),
    }
    for name, (a, b, _) in members.items():
        save(**{f"A/{name}": a, f"B/{name}": b})
    gridgemm(*INTO, "out.mat:all", *flags, ranks=ranks)
    struct = load_mat("out.mat")["all"]
    assert set(struct) == set(members)
    for name, (_, _, expected) in members.items():
        assert_same(struct[name], expected)


def test_an_empty_result_is_its_dimensions(gridgemm):
    save(A=A.astype(np.float32), B=B[:, :0].astype(np.float32))
    gridgemm(*INTO, "out.mat", "--compress", ranks=2)
    result = load_mat("out.mat")["C"]
    assert (result.shape, result.dtype) == ((20, 0), np.float32)


def test_matlabs_file_keeps_its_header_and_variables_under_any_name(gridgemm):
    save(A=A, B=B)
    with h5py.File("work.dat", "w", userblock_size=512) as file:
        file["old"] = A.T
        file["old"].attrs["MATLAB_class"] = np.array(b"double", "S7")
    header = b"MATLAB 7.3 MAT-file, Platform: GLNXA64".ljust(124) + MARK
    with Path("work.dat").open("r+b") as file:
        file.write(header)
    gridgemm(*INTO, "work.dat:P", ranks=2)
    gridgemm(*INTO, "work.dat:Q", "--alpha", 2, "--compress")
    gridgemm(*INTO, "work.dat:P", "--alpha", 3, "--overwrite")
    variables = load_mat("work.dat")
    assert set(variables) == {"old", "P", "Q"}
    for name, expected in {"old": A, "P": 3 * A @ B, "Q": 2 * A @ B}.items():
        assert_same(variables[name], expected)
    assert Path("work.dat").read_bytes().startswith(header)
