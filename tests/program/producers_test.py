"""Products of what other programs save. The matrices are square, so that a wrong order is a wrong value."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import assert_same, integers, load, load_all, save
from producers import JLD2, MATLAB, matlab, octave, transposed, with_header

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
        matlab(file, "S", None, MATLAB_sparse=7)["data"] = B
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
