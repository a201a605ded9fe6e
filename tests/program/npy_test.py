"""NumPy's .npy files, as inputs and outputs."""

import errno
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from launcher import injecting
from matrices import assert_same, integers, load, load_report, save

A, B = integers(23, 17), integers(17, 11)
PRODUCT = ("multiply", "a.npy", "b.npy", "-o", "c.npy")


@pytest.fixture(autouse=True)
def operands(gridgemm):
    np.save("a.npy", A)
    np.save("b.npy", np.asfortranarray(B))


def handwritten(dictionary, version=b"\1\0"):
    text = dictionary.encode() + b"\n"
    return b"\x93NUMPY" + version + len(text).to_bytes(2, "little") + text + A.tobytes()


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("<f2", ">f4", "f4"),
        (">f8", "i1", "f8"),
        ("?", ">u2", "f8"),
        (">i8", "<u4", "f8"),
        (">c8", "<c8", "c8"),
    ],
)
def test_types(gridgemm, a, b, result):
    def values(shape, dtype):
        x = integers(*shape, "c128" if "c" in dtype else "f64")
        return (abs(x) if "u" in dtype else x).astype(dtype)

    x, y = values(A.shape, a), values(B.shape, b)
    np.save("a.npy", x)
    np.save("b.npy", np.asfortranarray(y))
    gridgemm(*PRODUCT)
    assert np.load("c.npy").dtype == result
    assert_same(np.load("c.npy"), x.astype(result) @ y.astype(result))


@pytest.mark.skipif(np.finfo(np.longdouble).bits == 64, reason="long double is double")
def test_long_doubles_are_rounded_only_on_request(gridgemm):
    np.save("a.npy", (A + 1j).astype(np.dtype(np.clongdouble).newbyteorder()))
    assert "give --type c128" in gridgemm.refuses(*PRODUCT)
    gridgemm(*PRODUCT, "--type", "c128")
    assert_same(np.load("c.npy"), (A + 1j) @ B)


def test_versions_and_any_name(gridgemm):
    for name, values, version in [("a.h5", A, (2, 0)), ("b", np.asfortranarray(B), (3, 0))]:
        with open(name, "wb") as file:
            np.lib.format.write_array(file, values, version)
    gridgemm("multiply", "a.h5", "b", "-o", "out.h5", "--column-major")
    assert_same(load().T, A @ B)
    Path("a.npy").write_bytes(handwritten("""{"shape":(23L,17L),"descr":"<f8", 'fortran_order':False}"""))
    gridgemm(*PRODUCT)
    assert_same(np.load("c.npy"), A @ B)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((4, 9, 5), (4, 5, 3)),
        ((4, 9, 5), (5,)),
        ((9, 5), (4, 5, 1)),
        ((5,), (5, 3)),
        ((5,), (5,)),
        ((0, 9, 5), (5, 3)),
    ],
)
def test_shapes(gridgemm, a, b, order):
    rng = np.random.default_rng(0)
    x, y = (np.asarray(rng.integers(-9, 9, shape), float, order=order) for shape in (a, b))
    np.save("a.npy", x)
    np.save("b.npy", y)
    gridgemm(*PRODUCT, *["--column-major"] * (order == "F"), ranks=2 if len(b) == 3 else 1)
    assert_same(np.load("c.npy"), x @ y)
    assert np.load("c.npy").flags[order]


@pytest.mark.parametrize("options", [(), ("--column-major",)])
def test_streamed_on_several_ranks(gridgemm, each_backend, options):
    x = integers(500, 300)
    np.save("a.npy", np.asfortranarray(x))
    caps = ("--memory", "1MiB", "--host-memory", "1MiB") if each_backend == "cpu" else ()
    gram = ("a.npy", "a.npy", "--op-b", "t", *caps)
    gridgemm("multiply", *gram, "-o", "c.npy", *options, ranks=3)
    assert_same(np.load("c.npy"), x @ x.T)
    assert np.load("c.npy").flags.f_contiguous == bool(options)
    gridgemm("verify", *gram[:2], "c.npy", *gram[2:])


def test_generate_gives_the_same_values_in_any_format(gridgemm):
    shape = ("--shape", "3x700x400", "--type", "c64", "--seed", 5)
    gridgemm("generate", "out.h5", *shape)
    gridgemm("generate", "c.npy", *shape)
    assert_same(np.load("c.npy"), load())
    gridgemm("generate", "f.h5", *shape, "--column-major")
    gridgemm("generate", "f.npy", *shape, "--column-major", ranks=2)
    assert_same(np.load("f.npy"), load("f.h5").transpose(0, 2, 1))
    assert np.load("f.npy").flags.f_contiguous


def test_ls(gridgemm):
    gridgemm.backend = None
    assert gridgemm("ls", "b.npy").stdout.split()[4:] == ["b.npy", "17x11", "f64", "column-major", "(NumPy)"]


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda: os.truncate("a.npy", 3255), "truncated, at 3255 of 3256 bytes"),
        (lambda: os.truncate("a.npy", 40), "truncated"),
        (lambda: np.save("a.npy", A.astype(object)), "pickled"),
        (lambda: np.save("a.npy", A.astype("f8,f8")), "structured"),
        (lambda: np.save("a.npy", A.astype(str)), "holds text"),
        (lambda: np.save("a.npy", np.zeros((2, 2, 2, 2))), "4 dimensions"),
        (lambda: (np.savez("z", A), os.rename("z.npz", "a.npy")), ".npz"),
        ("{'descr': '<f8', 'shape': (23, 17)}", "damaged"),
        ("{'descr': '<f8', 'fortran_order': False, 'shape': (-23, 17)}", "damaged"),
        ("{'descr': '<f8', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "too large"),
        (lambda: Path("a.npy").write_bytes(handwritten("{}", b"\4\0")), "version 4.0"),
    ],
)
def test_bad_inputs(gridgemm, write, words):
    write() if callable(write) else Path("a.npy").write_bytes(handwritten(write))
    assert words in gridgemm.refuses(*PRODUCT)


def test_what_cannot_apply_is_refused(gridgemm):
    save(**{"g/x": A})
    assert "cannot be compressed" in gridgemm.refuses(*PRODUCT, "--compress", ranks=2)
    assert "is a group" in gridgemm.refuses("multiply", "in.h5:g", "b.npy", "-o", "c.npy")
    assert "leave out :C" in gridgemm.refuses("multiply", "a.npy", "b.npy", "-o", "c.npy:C")
    assert "leave out :A" in gridgemm.refuses("multiply", "a.npy:A", "b.npy", "-o", "c.npy")


def test_overwriting_and_updating(gridgemm):
    np.save("c.npy", np.asfortranarray(integers(23, 11)))
    os.chmod("c.npy", 0o640)
    assert "pass --overwrite" in gridgemm.refuses(*PRODUCT)
    update = (*PRODUCT, "--c", "c.npy", "--beta", 1, "--overwrite")
    assert "cannot update a .npy file in place" in gridgemm.refuses(*update, "--checkpoint", 1)
    gridgemm(*update, ranks=2)
    assert_same(np.load("c.npy"), A @ B + integers(23, 11))
    assert np.load("c.npy").flags.f_contiguous
    assert os.stat("c.npy").st_mode & 0o777 == 0o640
    assert sorted(os.listdir()) == ["a.npy", "b.npy", "c.npy"]


def test_hdf5_under_the_name_of_npy(gridgemm):
    save("c.npy", C=A)
    save("more.npy", C=A, D=A)
    assert "not in the .npy format" in gridgemm.refuses(*PRODUCT, "-o", "more.npy", "--overwrite")
    gridgemm("multiply", "c.npy", "b.npy", "-o", "c.npy", "--overwrite")
    assert_same(np.load("c.npy"), A @ B)


@pytest.mark.parametrize("call", ["pwritev", "fdatasync"])
def test_a_full_disk_leaves_the_old_file(gridgemm, call):
    np.save("c.npy", A)
    full = injecting(f"1 {call} 1 break {errno.ENOSPC}")
    stderr = gridgemm(
        *PRODUCT, "--overwrite", "--grid", "2x1", "--tile", 4, ranks=2, wrapper=full, status=1
    ).stderr
    assert "No space left" in stderr
    assert_same(np.load("c.npy"), A)
    assert sorted(os.listdir()) == ["a.npy", "b.npy", "c.npy"]


def test_a_result_that_cannot_get_its_name_is_kept(gridgemm):
    np.save("c.npy", A)
    gridgemm(*PRODUCT, "--overwrite", wrapper=injecting(f"0 rename 1 fail {errno.EIO}"), status=1)
    (kept,) = Path().glob("c.npy.kept-*.npy")
    assert_same(np.load(kept), A @ B)
    assert_same(np.load("c.npy"), A)


def test_an_input_that_changes_is_noticed(gridgemm):
    np.save("a.npy", integers(500, 500))
    caps = ("--memory", "512KiB", "--host-memory", "512KiB")
    with gridgemm.paused("multiply", "a.npy", "a.npy", "-o", "c.npy", *caps, status=2) as process:
        assert not Path("c.npy").exists()
        os.truncate("a.npy", 1000)
    assert "changed while it was being read" in process.said
    assert sorted(os.listdir()) == ["a.npy", "b.npy"]


def test_a_checkpoint_resumes_only_with_the_same_slice(gridgemm):
    x, y = integers(401, 300), integers(300, 400)
    np.save("a.npy", x)
    np.save("b.npy", y)
    job = ("b.npy", "-o", "c.npy", "--checkpoint", 0)
    stop = injecting(f"0 rename 3 signal {signal.SIGUSR1:d}")
    gridgemm("multiply", "a.npy[1:]", *job, wrapper=stop, status=75)
    assert not Path("c.npy").exists()
    assert "other values of A" in gridgemm("multiply", "a.npy[:-1]", *job, status=2).stderr
    gridgemm("multiply", "a.npy[-400:]", *job, "--report", "report.json", ranks=2)
    assert_same(np.load("c.npy"), x[1:] @ y)
    assert load_report()["resumed_fraction"] > 0
    assert not Path("c.npy.checkpoint").exists()
