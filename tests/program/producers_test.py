"""Products of what other programs save. The matrices are square, so that a wrong order is a wrong value."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import PRODUCT, assert_same, integers, load, load_all, save
from producers import (
    JLD2,
    MATLAB,
    frame,
    matlab,
    octave,
    pandas,
    pytables,
    rhdf5,
    sparse,
    transposed,
    with_header,
)

A, B, C = (integers(7, 7, seed=seed) for seed in range(3))


@pytest.mark.parametrize("ranks", [1, 4])
def test_one_product_mixes_producers(gridgemm, ranks):
    z = integers(7, 7, "c128")
    with with_header("é 12:30.MAT", MATLAB) as file:
        matlab(matlab(file, "s", None, "struct"), "field", A)
    with h5py.File("octave.h5", "w") as file:
        octave(octave(file, "s", None, "scalar struct"), "Z", z, "complex matrix")
    with with_header("c.jld2", JLD2) as file:
        file["C"] = transposed(C)
    inputs = ("é 12:30.MAT:s/field", "octave.h5:s/Z", "--c", "c.jld2", "--beta", 1)
    gridgemm("multiply", *inputs, "-o", "12:30.JLD2.h5", ranks=ranks)
    assert_same(load("12:30.JLD2.h5"), A @ z + C)


def test_the_only_matrix_is_the_users(gridgemm):
    with with_header("a.mat", MATLAB) as file:
        matlab(file, "A", A)
        matlab(file, "n", 7.0)
        matlab(file, "title", np.uint16([[104, 105]]), "char")
        matlab(file.create_group("#refs#"), "b", B)
    with h5py.File("b.nc", "w") as file:
        file["v"] = B[0]
        file["x"] = np.arange(7.0)
        file["x"].make_scale("x")
        file["alias"] = h5py.SoftLink("/v")
    gridgemm("multiply", "a.mat", "b.nc", "-o", "out.h5")
    assert_same(load(), A @ B[0])


def test_a_vector_does_not_stand_in_for_a_matrix_that_cannot_be_read(gridgemm):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("A", (7, 7), "f8")
        file["v"] = B[0]
    assert "never written" in gridgemm.refuses("multiply", "in.h5", "in.h5:v", "-o", "out.h5")


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda file: sparse(file, "X"), "sparse"),
        (lambda file: matlab(file, "X", None, MATLAB_sparse=7), "sparse"),
        (lambda file: octave(file, "X", None, "sparse matrix"), "sparse"),
        (lambda file: pandas(file, "X", "frame_table"), "pandas table"),
        (lambda file: rhdf5(file, "X", A), "saved by R"),
        (lambda file: file.create_dataset("X", (7, 7), "f8"), "never written"),
        (lambda file: file.update(X=h5py.ExternalLink("gone.h5", "X")), "no such file"),
    ],
)
def test_no_other_matrix_stands_in_for_one_that_is_refused(gridgemm, add, cause):
    with h5py.File("in.h5", "w") as file:
        file["obsm/pca"] = B
        add(file)
    message = gridgemm.refuses("multiply", "in.h5", "in.h5:obsm/pca", "-o", "out.h5")
    assert cause in message
    assert "name one" in message


def test_empties_have_their_shape_and_type(gridgemm):
    with with_header("a.mat", MATLAB) as file:
        matlab(file, "A", np.zeros((3, 0)), "single")
    with h5py.File("b.h5", "w") as file:
        octave(file, "B", np.zeros((0, 4)), "float matrix")
    gridgemm("multiply", "a.mat", "b.h5:B/value", "-o", "out.h5", ranks=2)
    assert_same(load(), np.zeros((3, 4)))
    assert load().dtype == np.float32


def test_an_octave_scalar_is_1x1(gridgemm):
    with h5py.File("in.h5", "w") as file:
        octave(file, "x", 2 + 1j, "complex scalar")
        octave(file, "row", A[:1])
    gridgemm("multiply", "in.h5:x", "in.h5:row", "-o", "out.h5", ranks=2)
    assert_same(load(), (2 + 1j) * A[:1])


def test_structs_serve_as_groups(gridgemm):
    with with_header("a.mat", MATLAB) as file:
        fields = matlab(file, "s", None, "struct")
        matlab(fields, "type", A)
        matlab(fields, "value", B)
    with h5py.File("b.h5", "w") as file:
        fields = octave(file, "s", None, "scalar struct")
        octave(fields, "type", B)
        octave(fields, "value", C)
    gridgemm("multiply", "a.mat:s", "b.h5:s", "-o", "out.h5", ranks=2)
    products = load_all("out.h5")["C"]
    assert_same(products["type"], A @ B)
    assert_same(products["value"], B @ C)


def test_a_sparse_matrix_is_not_a_group(gridgemm):
    with with_header("a.mat", MATLAB) as file:
        matlab(file, "S", None, MATLAB_sparse=7).update(data=A[0], ir=A[1], jc=A[2])
    assert "full(A)" in gridgemm.refuses("multiply", "a.mat:S", "a.mat:S", "-o", "out.h5", ranks=2)


def test_vectors_of_a_sparse_matrix_are_not_multiplied(gridgemm):
    with h5py.File("in.h5", "w") as file:
        sparse(file, "A")
        file["B"] = np.ones(3)
        file.update({f"dense/{name}": A[0, :3] for name in ("data", "row", "col")})
    assert "toarray()" in gridgemm.refuses(*PRODUCT, ranks=2)
    gridgemm("multiply", "in.h5:dense", "in.h5:B", "-o", "out.h5")
    assert load(name="C/row") == A[0, :3].sum()


@pytest.mark.parametrize(
    "parts", ["val row col", "data rows cols", "v i j", "values indices_1 pointers_to_1"]
)
def test_sparse_matrices_are_known_under_their_usual_names(gridgemm, parts):
    with h5py.File("in.h5", "w") as file:
        sparse(file, "A", parts.split())
        file["B"] = np.ones(3)
    assert "is a sparse matrix" in gridgemm.refuses(*PRODUCT)


def test_a_dense_matrix_with_numbered_rows_and_columns_is_not_sparse(gridgemm):
    with h5py.File("in.h5", "w") as file:
        file.update(data=A, row=np.arange(7), col=np.arange(7))
    gridgemm("multiply", "in.h5", "in.h5", "-o", "out.h5")
    assert_same(load(), A @ A)


def test_a_pandas_key_is_its_values(gridgemm):
    with h5py.File("a.h5", "w") as file:
        frame(file, "df", A, list(map(np.bytes_, "gfedcba")))
    with h5py.File("in.h5", "w") as file:
        frame(file, "frames/x", np.int64(B))
        frame(file, "frames/y", C.T, turned=False)
        series = pandas(file, "weights", "series")
        pytables(series, "index", np.arange(7))
        pytables(series, "values", B[0])
    gridgemm("multiply", "a.h5", "in.h5:frames", "--inner", "in.h5:weights", "-o", "out.h5", ranks=2)
    assert_same(load(name="C/x"), (A * B[0]) @ B)
    assert_same(load(name="C/y"), (A * B[0]) @ C)
    gridgemm("multiply", "a.h5:df", "a.h5:df/block0_values", "-o", "out.h5:D", "--column-major")
    assert_same(load(name="D").T, A @ A)


@pytest.mark.parametrize("native", [False, True])
def test_r_needs_its_order_said(gridgemm, native):
    with h5py.File("in.h5", "w") as file:
        rhdf5(file, "A", A, native)
        rhdf5(file, "B", B, native)
    message = gridgemm.refuses(*PRODUCT)
    assert "--column-major, or --row-major" in message
    gridgemm(*PRODUCT, "--row-major" if native else "--column-major", ranks=2)
    assert_same(load() if native else load().T, A @ B)


def test_rs_na_is_nan(gridgemm):
    logical = h5py.enum_dtype({"FALSE": 0, "TRUE": 1, "NA": 2}, "u1")
    with h5py.File("in.h5", "w") as file:
        for name, kind in {"integer": "i4", "integer64": "i8", "logical": "i1", "byte": "i1"}.items():
            rhdf5(
                file, f"A/{name}", np.array([[1], [np.iinfo(kind).min], [0]], kind), logical=name == "logical"
            )
        file["A/hdf5r"] = np.array([[1, 2, 0]], logical)
        file["A/unmarked"] = np.int32([[1, -(2**31), 0]])
        file["B"] = [[1.0]]
    assert "saved by R" in gridgemm.refuses("multiply", "in.h5:A/hdf5r", "in.h5:B", "-o", "out.h5")
    gridgemm(*PRODUCT, "--column-major")
    found = load_all("out.h5")["C"]
    middle = dict.fromkeys(("integer", "integer64", "logical", "hdf5r"), np.nan)
    for name, value in (middle | {"byte": -128, "unmarked": -(2**31)}).items():
        assert_same(found[name], [[1, value, 0]])


def test_links_lead_to_the_targets_order(gridgemm):
    Path("runs/data").mkdir(parents=True)
    with with_header("runs/data/a.jld2", JLD2) as file:
        file["g/A"] = transposed(A)
        file["g/alias"] = h5py.SoftLink("A")
    save("runs/b.h5", B=B)
    with with_header("runs/index.mat", MATLAB) as file:
        file["g"] = h5py.ExternalLink("data/a.jld2", "/g")
        file["B"] = h5py.ExternalLink("/moved/away/b.h5", "B")
    gridgemm("multiply", "runs/index.mat:g/alias", "runs/index.mat:B", "-o", "out.h5", "--tile", 2, ranks=4)
    assert_same(load(), A @ B)


def test_a_virtual_dataset_does_not_hide_its_sources_order(gridgemm):
    with with_header("a.mat", MATLAB) as file:
        matlab(file, "A", A)
    with h5py.File("in.h5", "w") as file:
        file["B"] = B
        file["B"].attrs["gridgemm_order"] = "row-major"
        for name, source in {"V": "a.mat:A", "nested": ".:V", "W": ".:B"}.items():
            layout = h5py.VirtualLayout(A.shape, "f8")
            layout[:] = h5py.VirtualSource(*source.split(":"), A.shape)
            file.create_virtual_dataset(name, layout)
    product = ("multiply", "in.h5:nested", "in.h5:W", "-o", "out.h5")
    assert "a source is column-major" in gridgemm.refuses(*product, ranks=2)
    assert "a source is row-major" in gridgemm.refuses(*product, "--column-major")
    with h5py.File("in.h5", "a") as file:
        file["nested"].attrs["gridgemm_order"] = "column-major"
    gridgemm(*product)
    assert_same(load(), A @ B)


def test_a_vector_accumulates_in_a_matlab_file(gridgemm):
    save(v=A[0], B=B)
    product = ("multiply", "in.h5:v", "in.h5:B", "-o", "out.mat")
    gridgemm(*product)
    gridgemm(*product, "--c", "out.mat", "--beta", 2, "--overwrite", ranks=2)
    assert_same(load("out.mat").T, 3 * A[:1] @ B)


def test_empty_pages_take_no_time(gridgemm):
    save(A=np.zeros((2**50, 0, 0)))
    gridgemm("multiply", "in.h5:A", "in.h5:A", "-o", "out.h5", "--tile", 4, limit=20)
    assert load().shape == (2**50, 0, 0)


def test_a_groups_members_may_lie_in_other_files(gridgemm):
    with with_header("a.jld2", JLD2) as file:
        file["A"] = transposed(A)
    save(**{"g/x": h5py.ExternalLink("a.jld2", "A"), "g/y": B, "g/z": h5py.ExternalLink("a.jld2", "A")}, C=C)
    gridgemm("multiply", "in.h5:g", "in.h5:C", "-o", "out.h5", ranks=2)
    for name, a in {"x": A, "y": B, "z": A}.items():
        assert_same(load(name=f"C/{name}"), a @ C)
