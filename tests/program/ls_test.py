"""gridgemm ls, and through it what each producer's entries are taken for."""

import re
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import save
from producers import (
    JLD,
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
    triqs,
    with_header,
)

A = np.ones((2, 3))


@pytest.fixture
def ls(gridgemm):
    """Gives each name's other columns, joined by single spaces."""
    gridgemm.backend = None

    def run(*arguments, **options):
        heading, *lines = gridgemm("ls", *arguments, **options).stdout.splitlines()
        assert heading.split() == ["name", "shape", "type", "order"]
        rows = [re.split("  +", line) for line in lines]
        assert len({row[0] for row in rows}) == len(rows)
        return {row[0]: " ".join(row[1:]) for row in rows}

    return run


def assert_lists(listing, **words):
    """Two underscores in a name stand for a slash."""
    assert set(listing) == {"/" + name.replace("__", "/") for name in words}
    for name, expected in words.items():
        assert expected in listing["/" + name.replace("__", "/")]


def test_matlab(ls):
    with with_header("a.mat", MATLAB) as file:
        matlab(file, "A", A)
        matlab(file, "pages", np.ones((2, 3, 4), "f4"), "single")
        matlab(file, "mask", np.uint8(A), "logical")
        matlab(file, "empty", np.ones((0, 4)), "int16")
        matlab(file, "broken", np.ones((0, 4)))[0] = 5
        matlab(file, "text", np.uint16(A), "char")
        matlab(file, "blank", np.ones((0, 0)), "char")
        matlab(file, "table", np.uint32(A), "table", MATLAB_object_decode=3)
        matlab(file, "handle", None, "function_handle")["x"] = A
        matlab(file, "sparse", None, "logical", MATLAB_sparse=3)["jc"] = [0, 0, 0]
        matlab(matlab(file, "s", None, "struct"), "x", A)
        refs = [[matlab(file.create_group("#refs#"), "a", A).ref]]
        file.create_dataset("cell", data=refs, dtype=h5py.ref_dtype).attrs["MATLAB_class"] = "cell"
        matlab(file, "many", None, "struct").create_dataset("x", data=refs, dtype=h5py.ref_dtype)
        file["#subsystem#/MCOS"] = A
    assert_lists(
        ls("a.mat"),
        A="2x3 f64 column-major (MATLAB)",
        pages="2x3x4 f32",
        mask="2x3 u8",
        empty="0x4 i16",
        broken="dimensions are damaged",
        text="MATLAB text",
        blank="MATLAB text",
        table="class 'table'",
        handle="function handle",
        sparse="full(A)",
        s__x="2x3",
        cell="cell2mat",
        many__x="struct array",
    )
    assert_lists(ls("a.mat:sparse/jc"), sparse__jc="is part of /sparse")


def test_octave(ls):
    padded = np.dtype({"names": ["real", "imag"], "formats": ["f4", "f4"], "offsets": [0, 8], "itemsize": 16})
    with h5py.File("a.h5", "w") as file:
        octave(file, "A", A)
        octave(file, "ints", np.int32(A), "int32 matrix")
        octave(file, "mask", np.uint8(A), "bool matrix")
        octave(file, "yes", 1.0, "bool")
        octave(file, "empty", np.ones((2, 0, 3)), "complex matrix")
        octave(file, "garbled", np.zeros((2, 3), padded), "float complex matrix")
        octave(file, "text", np.int8(A), "sq_string")
        octave(file, "range", np.zeros((), "f8,f8,f8"), "double_range")
        octave(file, "diagonal", A, "diagonal matrix")
        octave(file, "sparse", None, "sparse matrix")["data"] = A
        octave(octave(file, "cell", None, "cell"), "_0", A)
        octave(octave(octave(file, "s", None, "scalar struct"), "t", None, "scalar struct"), "x", A)
    assert_lists(
        ls("a.h5"),
        A="2x3 f64 column-major (Octave)",
        ints="2x3 i32",
        mask="2x3 u8",
        yes="1x1",
        empty="2x0x3 c128",
        garbled="double(A)",
        text="Octave text",
        range="save [A]",
        diagonal="full(A)",
        sparse="full(A)",
        cell="cell2mat",
        s__t__x="2x3",
    )
    assert_lists(ls("a.h5:s/value/t/value/x/value"), s__value__t__value__x__value="2x3 f64 column-major")
    assert_lists(ls("a.h5:sparse/value/data"), sparse__value__data="is part of /sparse")


@pytest.mark.parametrize(
    ("header", "parts", "dimensions"),
    [(JLD, ("re_", "im_"), {"dims": [0, 4]}), (JLD2, ("re", "im"), {"dimensions": [4, 0]})],
)
def test_julia(ls, header, parts, dimensions):
    with with_header("a.jld", header) as file:
        file["g/A"] = transposed(A)
        file["_types/1"] = transposed(A * 1j, parts).dtype
        file.create_dataset("Z", data=transposed(A * 1j, parts), dtype=file["_types/1"])
        bits = h5py.h5d.create(file.id, b"mask", h5py.h5t.STD_B8LE, h5py.h5s.create_simple((3, 2)))
        bits.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ones((3, 2), "u1"), h5py.h5t.STD_B8LE)
        file.create_dataset("empty", data=h5py.Empty("f4")).attrs.update(dimensions)
        file.create_dataset("adjoint", (), [("parent", h5py.ref_dtype)])
        file["_types/2"] = np.dtype("i8")
        file.create_dataset("custom", data=np.int64(A), dtype=file["_types/2"])
    assert_lists(
        ls("a.jld"),
        g__A="2x3 f64 column-major (Julia)",
        Z="2x3 c128",
        mask="2x3 bool",
        empty="0x4 f32",
        adjoint="Matrix{Float64}(A)",
        custom="Julia objects",
    )


def test_pandas(ls):
    def with_levels(name, codes):
        key = frame(file, name, A)
        for axis, labels in {"axis0": [0, 1, 2], "block0_items": codes}.items():
            del key[axis]
            pytables(key, f"{axis}_label0", [0, 0, 0])
            pytables(key, f"{axis}_label1", labels)

    with h5py.File("in.h5", "w") as file:
        frame(frame(file, "df", A), "nested", np.float32(A))
        frame(file, "mixed", A, blocks=[[0, 2], [1]])
        frame(file, "reordered", A, blocks=[[2, 0, 1]])
        frame(file, "bare", A[:, :0], blocks=[])
        frame(file, "empty", A[:1, :1], shape=b"(I1\nI0\ntp0\n.", value_type=b"float64")
        frame(file, "dates", np.int64(A), value_type=b"datetime64[ns]")
        del frame(file, "cut", A)["block0_values"]
        with_levels("levels", [0, 1, 2])
        with_levels("swapped", [1, 0, 2])
        pytables(pandas(file, "series", "series"), "values", A[0])
        pandas(file, "table", "frame_table").update(
            {"table": np.zeros(2, "i8,f8"), "_i_table/index/bounds": A}
        )
    assert_lists(
        ls("in.h5"),
        df="2x3 f64 row-major (pandas)",
        df__nested="2x3 f32",
        mixed="df.astype(float)",
        reordered="another order",
        bare="no columns",
        empty="is empty",
        dates="dates",
        cut="lacks block0_values",
        levels="2x3",
        swapped="another order",
        series="a vector of 3",
        table="format='fixed'",
    )
    assert_lists(ls("in.h5:mixed/block1_values"), mixed__block1_values="2x1")
    assert_lists(ls("in.h5:empty/block0_values"), empty__block0_values="is empty")


def test_sparse_matrices(ls):
    with h5py.File("in.h5", "w") as file:
        sparse(file, "X").attrs["encoding-type"] = "csr_matrix"
        sparse(file, "matrix").update(shape=[2, 2], barcodes=["a", "b"], dense=A)
        sparse(file, "coo", ("data", "row", "col"))
        sparse(file, "r", "xip")
    refused = dict.fromkeys(("X", "matrix", "coo", "r"), "is a sparse matrix")
    assert_lists(ls("in.h5"), matrix__barcodes="text", matrix__dense="2x3", **refused)


def test_r_triqs_and_keras(ls):
    with h5py.File("in.h5", "w") as file:
        rhdf5(file, "r", A)
        rhdf5(file, "v", np.int32(A[0]))
        triqs(file, "z", np.ones((4, 2, 3), "c8"))
        file.update(odd=A, records=A * 1j, weights=np.zeros((2, 3), "V2"), opaque=np.zeros((2, 3), "V2"))
        file["odd"].attrs["__complex__"] = file["records"].attrs["__complex__"] = "1"
        file["weights"].attrs["dtype"] = "bfloat16"
    rest = {
        "v": "a vector of 3 i32",
        "z": "4x2x3 c64 row-major",
        "odd": "no last axis of 2",
        "records": "2x3 c128",
        "weights": "2x3 bf16",
        "opaque": "attrs['dtype']",
    }
    assert_lists(ls("in.h5"), r="saved by R", **rest)
    assert_lists(ls("in.h5", "--row-major"), r="3x2 f64 row-major", **rest)


def test_which_marker_wins(ls):
    with h5py.File("in.h5", "w") as file:
        file.update(dict.fromkeys(("plain", "ours", "g/x", "g/y", "odd", "newer", "h/x"), A))
        for name, order in {"ours": "row", "g": "column", "g/y": "row", "odd": "any"}.items():
            file[name].attrs["gridgemm_order"] = f"{order}-major"
        file["newer"].attrs["gridgemm_format"] = file["h"].attrs["gridgemm_format"] = 2
        matlab(file, "copied", A, gridgemm_order="row-major")
    marked = {
        "ours": "2x3 f64 row-major (gridgemm)",
        "g__x": "3x2 f64 column-major (gridgemm)",
        "g__y": "2x3 f64 row-major (gridgemm)",
        "copied": "2x3 f64 column-major (MATLAB)",
        "odd": "'any-major'",
        "newer": "format 2",
        "h": "format 2",
    }
    assert_lists(ls("in.h5"), plain="2x3 f64 row-major", **marked)
    marked["ours"] += ", despite --column-major"
    assert_lists(ls("in.h5", "--column-major"), plain="3x2 f64 column-major", **marked)


def test_a_dataset_added_to_a_matlab_file_needs_its_order_said(ls):
    with with_header("a.mat", MATLAB) as file:
        file.update(added=A, said=A, v=A[0])
        file["said"].attrs["gridgemm_order"] = "row-major"
    rest = {"said": "2x3 f64 row-major", "v": "a vector of 3"}
    assert_lists(ls("a.mat"), added="order is unknown", **rest)
    assert_lists(ls("a.mat", "--row-major"), added="2x3 f64 row-major", **rest)
    assert_lists(ls("a.mat", "--column-major"), added="3x2 f64 column-major", **rest)


def test_links_and_damage(ls):
    with h5py.File("in.h5", "w") as file:
        file["g/A"] = file["damaged"] = A
        file["g/up"] = file["/"]
        file["alias"] = h5py.SoftLink("/g")
        file["loop"] = h5py.SoftLink("/loop")
        file["dangling"] = h5py.SoftLink("g/gone")
        file["absent"] = h5py.ExternalLink("absent.h5", "/A")
        file["there"] = h5py.ExternalLink("other.h5", "/back")
        file["outside"] = h5py.ExternalLink("other.h5", "/")
        file["dimension"] = A[0]
        file["dimension"].make_scale("This is a netCDF dimension but not a netCDF variable.         3")
        address = h5py.h5o.get_info(file["damaged"].id).addr
    save("other.h5", back=h5py.ExternalLink("in.h5", "/there"), B=A.T)
    with open("in.h5", "r+b") as file:
        file.seek(address)
        file.write(b"\xff" * 16)
    assert_lists(
        ls("in.h5"),
        g__A="2x3",
        g__up="another name for the group /",
        alias="another name for the group /g",
        loop="cycle",
        dangling="g/gone, which is missing",
        absent="absent.h5:/A: no such file",
        there="cycle",
        outside__back="cycle",
        outside__B="3x2",
        damaged="damaged",
    )


def test_it_refuses_in_the_words_of_multiply(ls, gridgemm):
    save(text=["a"])
    message = gridgemm.refuses("multiply", "in.h5:text", "in.h5:text", "-o", "out.h5", "--backend", "cpu")
    assert message == f"gridgemm: in.h5:/text: {ls('in.h5')['/text']}\n"


def test_names_stay_text(ls, gridgemm):
    with h5py.File("in.h5", "w") as file:
        file["é\x1b[2J\n\x9b"] = file[b"\xff"] = A
    assert set(ls("in.h5")) == {r"/é\x1b[2J\x0a\xc2\x9b", r"/\xff"}
    assert r"/é\x1b[2J" in gridgemm.refuses("ls", "in.h5:absent")


def test_it_prints_once_under_mpirun(ls, gridgemm):
    save(A=A)
    assert_lists(ls("in.h5", ranks=3), A="2x3")
    Path("empty.h5").touch()
    assert "it is empty" in gridgemm.refuses("ls", "empty.h5", ranks=3)


def test_groups_have_a_limit_of_depth(ls, gridgemm):
    with h5py.File("in.h5", "w") as file:
        group = file.create_group(None)
        group["A"] = A
        for _ in range(20_000):  # from the inside out, so that h5py has no long names to keep
            outer = file.create_group(None)
            outer["g"], group = group, outer
        file["g"] = group
        file["g/" * 63 + "A"] = A
        file["far"] = h5py.SoftLink("/g" * 20_001 + "/A")
    refused = {"far": "64 levels deep", "g__" * 64 + "g": "64 levels deep"}
    assert_lists(ls("in.h5", limit=20), **{"g__" * 63 + "A": "2x3"}, **refused)
    for name in ("in.h5", "in.h5:far", "in.h5:" + "g/" * 20_001 + "A"):
        product = ("multiply", name, name, "-o", "out.h5", "--backend", "cpu")
        assert "64 levels deep" in gridgemm.refuses(*product, limit=20)


def test_many_entries(ls):
    with h5py.File("in.h5", "w") as file:
        file["0"] = A
        for number in range(1, 10_000):
            h5py.h5o.copy(file.id, b"0", file.id, b"%d" % number)
    start = time.monotonic()
    assert len(ls("in.h5")) == 10_000
    assert time.monotonic() - start < 30  # about a second, unless each entry costs a pass over the others
