"""Each fault gives exit 2 and one message, and leaves every file as it was (see Launcher.refuses)."""

import gzip
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from launcher import PROGRAM
from matrices import PRODUCT, assert_same, integers, load, save
from producers import MATLAB


@pytest.fixture(autouse=True)
def inputs(gridgemm):
    save(A=integers(21, 13), B=integers(13, 17), wide=integers(19, 23, "c64"))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("a", "words"),
    [
        ("absent.h5:/A", ["absent.h5"]),
        ("cut.h5:/A", ["cut.h5"]),
        ("in.h5:/absent", ["absent", "/A", "/B", "/wide"]),
        ("in.h5:/wide", ["19 ?x ?23", "13 ?x ?17"]),
    ],
)
def test_bad_operand(gridgemm, a, words, ranks):
    Path("cut.h5").write_bytes(Path("in.h5").read_bytes()[:-1000])
    message = gridgemm.refuses("multiply", a, "in.h5:/B", "-o", "out.h5", "--report", "r.json", ranks=ranks)
    assert all(re.search(word, message) for word in words), message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--grid 2x2", ["2 ?x ?2", "3"]),
        ("--frobnicate", ["--frobnicate"]),
        ("--tile 0", ["--tile", "'0'"]),
        ("--beta 1", ["--c"]),
        ("--c in.h5:/wide --beta 1", ["19 ?x ?23", "21 ?x ?17"]),
        ("--devices 7", ["7"]),
        ("--config absent.toml", ["absent.toml"]),
        ("--report absent/report.json", ["absent/report.json"]),
        ("--report ./in.h5", ["--report", "in.h5"]),
    ],
)
def test_bad_option(gridgemm, flags, words):
    message = gridgemm.refuses(*PRODUCT, *flags.split(), ranks=3)
    assert all(re.search(word, message) for word in words), message


def test_bad_option_on_one_rank_alone(gridgemm):
    first_rank = [PROGRAM, "info", "--backend", "cpu", ":", "-np", "1"]
    message = gridgemm.refuses("info", "--devices", "x", ranks=2, wrapper=first_rank)
    assert "rank 2" in message
    assert "--devices" in message


def test_several_matrices_and_no_dataset(gridgemm):
    assert "/wide" in gridgemm.refuses("multiply", "in.h5", "in.h5:/B", "-o", "out.h5")


def test_output_folder_is_missing(gridgemm):
    assert "absent/out.h5" in gridgemm.refuses(
        "multiply", "in.h5:/A", "in.h5:/B", "-o", "absent/out.h5", ranks=2
    )


def test_imaginary_part_is_never_dropped(gridgemm):
    flags = ["-o", "out.h5", "--op-b", "c", "--type", "f64"]
    assert "wide" in gridgemm.refuses("multiply", "in.h5:/wide", "in.h5:/wide", *flags)


def test_cuda_with_no_gpu(gridgemm):
    gridgemm.backend = "cuda"
    gridgemm.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "cuda" in gridgemm.refuses(*PRODUCT, ranks=2).lower()


def test_product_that_does_not_fit_says_what_it_needs_and_has(gridgemm):
    save("big.h5", A=integers(400, 400))
    message = gridgemm.refuses("multiply", "big.h5", "big.h5", "-o", "out.h5", "--memory", "1KiB", ranks=2)
    assert "1 KiB" in message
    assert len(re.findall(r"[\d.]+ [KMG]iB", message)) >= 2


def test_narrowing_that_overflows_is_refused(gridgemm):
    save("big.h5", A=np.full((2, 2), 1e40))
    message = gridgemm.refuses("multiply", "big.h5", "big.h5", "-o", "out.h5", "--type", "f32")
    assert "too large for single precision" in message


def test_a_read_error_on_one_rank_in_mid_product_leaves_no_output(gridgemm):
    with h5py.File("in.h5", "w") as file:
        file["B"] = np.ones((400, 400))
        a = file.create_dataset("A", data=np.ones((400, 400)), chunks=(100, 400), compression="gzip")
        a.id.write_direct_chunk((300, 0), b"not what gzip writes")
    caps = ("--memory", "300KiB", "--host-memory", "300KiB")
    stderr = gridgemm(*PRODUCT, "--grid", "2x1", *caps, ranks=2, status=2).stderr
    assert "rank 1" in stderr
    assert "in.h5:/A" in stderr
    assert [path.name for path in gridgemm.files()] == ["in.h5"]


def why_not_listed(gridgemm, name):
    """As multiply would say it, without the time to start MPI."""
    gridgemm.backend = None
    return gridgemm.refuses("ls", name)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"MATLAB 5.0 MAT-file, Platform", "-v7.3"),
        (struct.pack("<5i", 0, 1, 1, 0, 2) + b"A\0" + bytes(8), "v4 MAT-file"),
        (struct.pack(">5i", 1000, 1, 1, 0, 2) + b"A\0" + bytes(8), "v4 MAT-file"),
        (b"# Created by Octave 7.3.0\n# name: A\n# type: matrix\n 1 2\n", "save -hdf5"),
        (b"CDF\1" + bytes(28), "nccopy -k nc4"),
        (gzip.compress(b"1,2\n"), "unpack"),
        (MATLAB.ljust(300), "truncated"),
        (b"\x89HDF\r\n\x1a\n\0\0\0", "truncated"),
        (b"Dear reader,\nthis is prose.\n", "not an HDF5 file but text"),
        (bytes(2000), "not an HDF5 file; save"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_hdf5_is_named_for_what_it_is(gridgemm, start, words):
    Path("data").write_bytes(start)
    assert words in why_not_listed(gridgemm, "data")


def test_a_fifo_is_not_waited_for(gridgemm):
    os.mkfifo("pipe.h5")
    assert "pipe" in gridgemm.refuses("multiply", "pipe.h5:A", "in.h5:/B", "-o", "out.h5", ranks=2, limit=30)


TABLE = np.array([[1, 2.5], [-3, 4]])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ('it\'s "$(é)" \\n:1.npz', lambda file: np.savez(file, A=np.asfortranarray(TABLE))),
        ("new\nline's \\n\x1b.npz", lambda file: np.savez(file, A=TABLE)),
        ("plain.h5", lambda file: file.write(b"1,2.5\n-3,4")),
        ("excel.csv", lambda file: file.write(b"\xef\xbb\xbf1,2.5\r\n-3,4\r\n")),
    ],
)
def test_the_line_that_converts_a_file_works(gridgemm, name, write):
    with open(name, "wb") as file:
        write(file)
    before = set(Path().iterdir())
    message = why_not_listed(gridgemm, name).removesuffix("\n")
    assert message.isprintable()
    line = message.partition("convert it with: ")[2]
    subprocess.run(
        ["bash", "-c", f'python3() {{ "$0" "$@"; }}; {line}', sys.executable], check=True, timeout=60
    )
    (made,) = set(Path().iterdir()) - before
    assert_same(load(made, "A"), TABLE)


@pytest.mark.parametrize("side", [2**20, 2**62])
def test_a_header_that_claims_too_much_is_refused_at_once(gridgemm, side):
    save("big.h5", A=integers(21, 13))
    claimed = Path("big.h5").read_bytes().replace(struct.pack("<2Q", 21, 13), struct.pack("<2Q", side, side))
    Path("big.h5").write_bytes(claimed)
    assert "big.h5:/A" in gridgemm.refuses("multiply", "big.h5:A", "big.h5:A", "-o", "out.h5", limit=30)
