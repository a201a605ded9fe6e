"""Inputs that end in a slice, against NumPy's own indexing."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import assert_same, integers, load, save

A = integers(23, 17)
STACK = integers(5 * 9, 7).reshape(5, 9, 7)


def sliced(values, text):
    return eval(f"values{text}", {"values": values})


def save_as(kind, values):
    """Returns the name under which gridgemm's user sees `values`."""
    if kind.startswith("npy"):
        np.save("x.npy", np.asarray(values, order=kind[-1]))
        return "x.npy"
    with h5py.File("x.h5", "w") as file:
        if kind == "matlab":
            file.create_dataset("X", data=values.T).attrs["MATLAB_class"] = np.bytes_("double")
        elif kind == "gzip":
            file.create_dataset("X", data=values, chunks=(2, 4, 3)[-values.ndim :], compression="gzip")
        else:
            file["X"] = values
    return "x.h5:X"


def read_by(gridgemm, name, expected, *options, **launch):
    """Multiplies by an identity, which must give what is expected."""
    np.save("eye.npy", np.eye(expected.shape[-1]))
    gridgemm("multiply", name, "eye.npy", "-o", "out.h5", "--overwrite", *options, **launch)
    assert_same(load(), expected)


@pytest.mark.parametrize(
    "text",
    [
        "[3:11,:]",
        "[ -5 : , 2 : -3 , ]",
        "[:1_000,-99:4]",
        "[...,4]",
        "[-1]",
        "[20:2:-3,::-1]",
        "[9:3]",
        "[99::-5]",
    ],
)
def test_spellings(gridgemm, text):
    read_by(gridgemm, save_as("plain", A) + text, sliced(A, text))


@pytest.mark.parametrize("kind", ["plain", "gzip", "matlab", "npyC", "npyF"])
def test_matrices_on_several_ranks(gridgemm, kind):
    name = save_as(kind, A)
    read_by(gridgemm, name + "[5:-1,2:13]", A[5:-1, 2:13], "--grid", "1x2", "--tile", 2, ranks=2)
    read_by(gridgemm, name + "[::-2,1::3]", A[::-2, 1::3], "--grid", "2x1", "--tile", 2, ranks=2)


@pytest.mark.parametrize("kind", ["plain", "gzip", "matlab", "npyC", "npyF"])
def test_stacks(gridgemm, kind):
    name = save_as(kind, STACK)
    for text in ["[1:4,2:,1:6]", "[::-2,1::3,::2]", "[:,3]", "[...,-2]"]:
        expected = sliced(STACK, text)
        pages_last = kind == "matlab" and expected.ndim == 3
        read_by(gridgemm, name + text, np.moveaxis(expected, 2, 0) if pages_last else expected)


def test_every_input_of_multiply_and_verify(gridgemm):
    c, w, mask = integers(30, 9), integers(4, 40), np.arange(60).reshape(20, 3) % 4
    save(A=A, C=c, w=w, mask=mask)
    options = ["--inner", "in.h5:w[2,:34:2]", "--rows", "in.h5:mask[4:14,1]"]
    options += ["--c", "in.h5:C[::3,:6]", "--beta", 2]
    operands = ["in.h5:A[:10]", "in.h5:A[3:20,-6:]"]
    expected = (A[:10] * w[2, :34:2] @ A[3:20, -6:] + 2 * c[::3, :6])[mask[4:14, 1] != 0]
    gridgemm("multiply", *operands, *options, "-o", "out.h5", ranks=2)
    assert_same(load(), expected)
    save(padded=np.pad(expected, 1))
    gridgemm("verify", *operands, "in.h5:padded[1:-1,1:-1]", *options)
    gridgemm("verify", *operands, "in.h5:padded[:-2,1:-1]", *options, status=3)


@pytest.mark.parametrize(("other", "gram"), [("[ -20:-13, : ]", True), ("[4:11]", False)])
def test_only_equal_slices_make_a_gram_product(gridgemm, other, gram):
    name = save_as("gzip", A)
    gridgemm(
        "multiply", name + "[3:10]", name + other, "--op-a", "t", "-o", "out.h5", "--report", "report.json"
    )
    assert_same(load(), A[3:10].T @ sliced(A, other))
    assert f'"gram": {str(gram).lower()}' in Path("report.json").read_text()


@pytest.mark.parametrize(
    "options", [(), ("--memory", "256KiB", "--host-memory", "2MiB")], ids=["held", "streamed"]
)
def test_chunks_outside_the_slice_are_never_decoded(gridgemm, options):
    values = integers(600, 400)
    with h5py.File("x.h5", "w") as file:
        dataset = file.create_dataset("X", data=values, chunks=(50, 64), compression="gzip")
        for corner in [(0, 0), (550, 64), (100, 384)]:
            dataset.id.write_direct_chunk(corner, b"this is not deflated")
    for text in ["[70:549,3:380]", "[540:60:-3,1:384:2]"]:
        read_by(gridgemm, "x.h5" + text, sliced(values, text), *options, ranks=2)
    gridgemm("verify", "x.h5[540:60:-3,1:384:2]", "eye.npy", "out.h5")
    gridgemm("verify", "x.h5[:160,1:384:2]", "eye.npy", "out.h5", status=2)


def test_names_with_brackets(gridgemm):
    save("odd.h5", **{"A": A, "A[1]": 2 * A, "A[0:2]": 3 * A})
    save("run[1]", A=4 * A)
    for name, expected in [("odd.h5:A[1]", 2 * A), ("odd.h5:A[0:2][:4]", 3 * A[:4]), ("run[1]", 4 * A)]:
        read_by(gridgemm, name, expected)
    for output in ["new.h5:C[1]", "new.h5:C[old]", "odd.h5:A[0:2]"]:
        gridgemm("multiply", "odd.h5:A", "eye.npy", "-o", output, "--overwrite")
        assert_same(load(*output.split(":", 1)), A)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("A[23]", "out of bounds for axis 0 of 23x17"),
        ("A[:,:,:]", "too many indices"),
        ("A[::0]", "cannot be zero"),
        ("A[[1,2],:]", "cannot list indices"),
        ("A[1:end]", "'end' is not an integer"),
        ("A[]", "empty index"),
        ("A[...,...]", "only one '...'"),
        ("g[:2]", "is a group"),
    ],
)
def test_refusals(gridgemm, name, words):
    save(**{"A": A, "g/A": A})
    assert words in gridgemm.refuses("multiply", f"in.h5:{name}", "in.h5:A", "-o", "out.h5")


@pytest.mark.parametrize("output", ["out.h5:C[0:23,:]", "in.h5:A[3]", "out.npy[:]", "out.npy[1]"])
def test_an_output_cannot_be_a_slice(gridgemm, output):
    save(A=A)
    product = ("multiply", "in.h5:A", "in.h5:A", "--op-b", "t", "--overwrite")
    assert "an output cannot be a slice" in gridgemm.refuses(*product, "-o", output, ranks=2)


def test_ls(gridgemm):
    gridgemm.backend = None
    assert "/X[2:4,:,0]  2x9" in gridgemm("ls", save_as("matlab", STACK) + "[2:4,:,0]").stdout


def test_an_update_in_place_from_a_slice_is_applied_once(gridgemm):
    save(A=A)
    with h5py.File("out.h5", "w") as file:
        file["C"] = integers(30, 30).T
        file["C"].attrs.update(gridgemm_order="column-major", unit="m")
    update = ("multiply", "in.h5:A[:4]", "in.h5:A[:17,:6]", "--c", "out.h5:C[:4,:6]", "--beta", 1)
    update += ("-o", "out.h5:C", "--overwrite", "--checkpoint", 0)
    gridgemm(*update)
    assert_same(load().T, A[:4] @ A[:17, :6] + integers(30, 30)[:4, :6])
    with h5py.File("out.h5") as file:
        assert (file["C"].attrs["unit"], file["C"].attrs["a"]) == ("m", "in.h5:/A[:4]")
    assert "already holds this very update" in gridgemm.refuses(*update)
