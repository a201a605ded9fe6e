"""Each algorithm, and operands that stream from the host or from their files."""

import re

import pytest
from matrices import PRODUCT, apply, assert_same, integers, load, load_report, save

REPORT = ("--report", "report.json")


@pytest.mark.parametrize(
    ("algorithm", "shape", "grid"),
    [
        ("stationary-c", (500, 500, 500), r"\dx\d"),
        ("stationary-a", (600, 40, 900), r"\dx1x[24]"),
        ("stationary-b", (40, 600, 900), r"1x\dx[24]"),
        ("split-k", (500, 500, 500), r"\dx\dx[24]"),
    ],
)
def test_each_algorithm(gridgemm, algorithm, shape, grid):
    m, n, k = shape
    a, b, c = integers(m, k, "c128"), integers(k, n, "c128", 1), integers(m, n, "c128", 2)
    save(A=apply("c", a), B=b, C=c)
    flags = ["--op-a", "c", "--c", "in.h5:/C", "--beta", "2i", "--algorithm", algorithm]
    gridgemm(*PRODUCT, *flags, *REPORT, ranks=4)
    assert_same(load(), a @ b + 2j * c)
    report = load_report()
    assert report["algorithm"] == algorithm
    assert re.fullmatch(grid, report["grid"])
    assert report["bytes_received"] > 0


def test_an_algorithm_and_a_grid_that_disagree(gridgemm):
    save(A=integers(4, 3), B=integers(3, 5))
    assert "does not suit" in gridgemm.refuses(*PRODUCT, "--algorithm", "split-k", "--grid", "2x1", ranks=2)


@pytest.mark.parametrize(("op", "b_shape"), [("t", (200_000, 48)), ("n", (64, 48))])
def test_a_tall_matrix_stays_where_it_is(gridgemm, op, b_shape):
    a, b = integers(200_000, 64), integers(*b_shape, seed=1)
    save(A=a, B=b)
    gridgemm(*PRODUCT, "--op-a", op, *REPORT, ranks=4)
    assert_same(load(), apply(op, a) @ b)
    assert 0 < load_report()["bytes_received"] <= 0.02 * a.nbytes


def check_streaming(gridgemm, ranks, flags, memory, host_memory):
    """Updates C in place under caps in KiB, and returns where the operands resided."""
    a, b, c = integers(1001, 900), integers(900, 1103, seed=1), integers(1001, 1103, seed=2)
    save(A=a, B=b.T)
    save("out.h5", C=c)
    update = ["--op-b", "t", "--alpha", 2, "--c", "out.h5:/C", "--beta", -3, "--overwrite"]
    caps = ["--memory", f"{memory}KiB", "--host-memory", f"{host_memory}KiB"]
    gridgemm(*PRODUCT, *update, *caps, *flags.split(), *REPORT, ranks=ranks)
    assert_same(load(), 2 * a @ b - 3 * c)
    report = load_report()
    assert report["verified"]
    assert 0.9 * report["memory"]["planned"] <= report["memory"]["peak"] <= report["memory"]["planned"]
    assert report["memory"]["planned"] <= 1024 * memory
    assert report["host_memory"]["peak"] <= report["host_memory"]["planned"] <= 1024 * host_memory
    return set(report["residence"].values())


def test_streaming_from_the_host(gridgemm, each_backend):
    # Under CUDA IPC, such small steps wait so long for their turns that reading a file again is free.
    assert check_streaming(gridgemm, 2, "--devices 0 --transport mpi --grid 1x2", 2048, 65536) == {"host"}


def test_streaming_from_files(gridgemm, each_backend):
    assert check_streaming(gridgemm, 2, "--devices 0 --grid 1x1x2", 2048, 1024) == {"file"}


@pytest.mark.parametrize(
    ("ranks", "flags"), [(1, ""), (3, ""), (4, "--grid 2x2 --tile 100"), (2, "--devices 0,0 --grid 2x1x2")]
)
def test_streaming_from_files_on_other_grids(gridgemm, ranks, flags):
    assert check_streaming(gridgemm, ranks, flags, 1024, 1024) == {"file"}


def test_the_caps_that_a_refusal_quotes_work(gridgemm):
    a, b = integers(300, 200), integers(200, 310)
    save(A=a, B=b)
    message = gridgemm.refuses(*PRODUCT, "--memory", "1KiB", "--host-memory", "1KiB", ranks=2)
    memory, host_memory = re.findall(r"at least (\S+ \w+)", message)
    gridgemm(*PRODUCT, "--memory", memory, "--host-memory", host_memory, ranks=2)
    assert_same(load(), a @ b)
