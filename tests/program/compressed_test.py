"""Each chunk of a compressed input is decoded once, however it lies across the tiles."""

import math
import os
import re

import h5py
import numpy as np
import pytest
from disks import fill, small_disk
from launcher import preloading
from matrices import PRODUCT, apply, assert_same, integers, load, load_all, load_report

TILED = ("--grid", "2x2", "--tile", "64")
TIGHT = ("--memory", "512KiB", "--host-memory", "512KiB")
ADDING = ("--c", "in.h5:/C", "--beta", "2")
M, N, K = 410, 390, 430


def compress(**datasets):
    """Saves each (values, chunk), and returns the number of chunks."""
    count = 0
    with h5py.File("in.h5", "a") as file:
        for name, (values, chunk) in datasets.items():
            chunk = tuple(map(min, chunk, values.shape))
            file.create_dataset(name, data=values, chunks=chunk, compression="gzip", compression_opts=1)
            count += math.prod(-(-extent // side) for extent, side in zip(values.shape, chunk, strict=True))
    return count


def decoded(gridgemm, *arguments, ranks=1, wrapper=()):
    """The chunks that all ranks inflated; see tests/faults/meter.cpp."""
    wrapper = (*wrapper, *preloading("meter"))
    stderr = gridgemm(*arguments, "--report", "report.json", ranks=ranks, wrapper=wrapper).stderr
    counts = re.findall(r"meter \d+ \d+ (\d+)", stderr)
    assert len(counts) >= ranks, stderr
    assert not [name for name in os.listdir() if name.startswith(".")]
    return sum(map(int, counts))


@pytest.mark.parametrize(
    ("ranks", "options", "ops", "chunks"),
    [
        (4, TILED, "nc", [(1000, 37), (1000, 1000), (1, 1000)]),
        (4, (*TILED, *TIGHT), "cn", [(1000, 1), (37, 1000), (1000, 1000)]),
        (1, ("--host-memory", "2MiB"), "tn", [(1000, 1), (1000, 1000), (50, 70)]),
        (1, TIGHT, "nt", [(1000, 1000), (1000, 37), (1000, 1)]),
    ],
)
def test_a_product_and_its_check(gridgemm, each_backend, ranks, options, ops, chunks):
    a, b, c = integers(M, K, "c64"), integers(K, N, "c64"), integers(M, N, "c64")
    count = compress(A=(apply(ops[0], a), chunks[0]), B=(apply(ops[1], b), chunks[1]), C=(c, chunks[2]))
    options = (*options, *ADDING, "--op-a", ops[0], "--op-b", ops[1])
    assert decoded(gridgemm, *PRODUCT, *options, ranks=ranks) == count
    assert_same(load(), a @ b + 2 * c)
    report = load_report()
    assert report["verified"]
    assert (report["residence"]["a"] == "file") == ("--memory" in options)
    assert report["host_memory"]["peak"] <= report["host_memory"]["planned"]


def test_verify(gridgemm):
    a, b = integers(M, K), integers(K, N)
    count = compress(A=(a, (1000, 37)), B=(b, (1000, 1)), C=(a @ b, (1000, 1000)))
    assert decoded(gridgemm, "verify", "in.h5:/A", "in.h5:/B", "in.h5:/C", ranks=3) == count
    assert load_report()["seconds"]["read"] > 0


@pytest.mark.parametrize("options", [("--op-a", "t"), ("--op-a", "t", *TIGHT), (), ("--checkpoint", "9")])
def test_one_dataset_as_both_operands(gridgemm, options):
    x = integers(M, M)
    count = compress(X=(x, (1000, 37)))
    assert decoded(gridgemm, "multiply", "in.h5:/X", "in.h5:/X", "-o", "out.h5", *options, ranks=2) == count
    assert_same(load(), (x.T if "t" in options else x) @ x)


@pytest.mark.parametrize(
    ("b_pages", "chunk", "options"),
    [((), (5, 7, 11), TILED), ((12,), (12, 3, 1), ()), ((12,), (1, 7, 11), ()), ((12,), (5, 7, 11), TILED)],
    ids=["folded", "on the workers", "page by page", "on the grid"],
)
def test_stacks(gridgemm, b_pages, chunk, options):
    a = integers(12 * 70, 90).reshape(12, 70, 90)
    b = integers(math.prod(b_pages) * 90, 80).reshape(*b_pages, 90, 80)
    count = compress(A=(a, chunk), B=(b, chunk[-b.ndim :]))
    assert decoded(gridgemm, *PRODUCT, *options, ranks=4) == count
    assert_same(load(), a @ b)


def test_column_major_matrices_and_weights(gridgemm):
    a, b, w = integers(70, 90), integers(90, 80), integers(12, 90)
    count = compress(A=(a.T, (90, 7)), B=(b.T, (9, 90)), w=(w.T, (11, 12)))
    assert decoded(gridgemm, *PRODUCT, "--column-major", "--inner", "in.h5:/w", ranks=2) == count
    assert_same(load().swapaxes(1, 2), a * w[:, None] @ b)


@pytest.mark.parametrize("options", [(), ("--tile", "16")], ids=["on the workers", "on the grid"])
def test_a_group_and_a_matrix_that_its_members_share(gridgemm, options):
    members, b = {f"m{i}": integers(40 + 90 * i, K) for i in range(4)}, integers(K, N)
    count = compress(B=(b, (1000, 37)), **{f"A/{name}": (a, (1000, 9)) for name, a in members.items()})
    assert decoded(gridgemm, *PRODUCT, *options, ranks=2) == count
    for name, a in members.items():
        assert_same(load_all("out.h5")["C"][name], a @ b)


def test_without_room_on_the_disk_chunks_are_decoded_again(gridgemm):
    a, b = integers(M, 2000), integers(2000, 20)
    count = compress(A=(a, (100, 200)), B=(b, (1000, 20)))
    assert decoded(gridgemm, *PRODUCT, *TIGHT, wrapper=("prlimit", f"--fsize={5 * 2**20}")) > count
    assert_same(load(), a @ b)
    with small_disk() as disk:
        if disk is None:
            return
        ballast = fill(disk, leave=2**20)
        assert decoded(gridgemm, *PRODUCT[:-1], disk / "out.h5", *TIGHT, ranks=2) > count
        assert_same(load(disk / "out.h5"), a @ b)
        assert sorted(disk.iterdir()) == [ballast, disk / "out.h5"]


@pytest.mark.parametrize("options", [(), TIGHT], ids=["into memory", "streamed"])
def test_a_damaged_chunk_that_one_rank_finds_is_bad_input(gridgemm, options):
    compress(A=(np.ones((M, K)), (1000, 37)), B=(np.ones((K, N)), (1000, 37)))
    with h5py.File("in.h5", "a") as file:
        file["A"].id.write_direct_chunk((0, 37), b"not what gzip writes")
    with gridgemm.start(*PRODUCT, *options, ranks=2) as process:
        stderr = process.communicate()[1]
    assert process.returncode == 2
    assert "in.h5:/A" in stderr
    assert os.listdir() == ["in.h5"]


@pytest.mark.parametrize("options", [(), TIGHT], ids=["held", "streamed"])
@pytest.mark.parametrize(("text", "chunks"), [("[70:549,3:380]", 10 * 6), ("[540:60:-2,130::4]", 10 * 5)])
def test_a_slice_decodes_its_own_chunks_once(gridgemm, text, chunks, options):
    x = integers(600, 400)
    compress(A=(x, (50, 64)))
    a = eval("x" + text)
    b = integers(a.shape[1], N)
    np.save("b.npy", b)
    product = ("multiply", "in.h5:A" + text, "b.npy", "-o", "out.h5")
    assert decoded(gridgemm, *product, *options, ranks=2) == chunks
    assert_same(load(), a @ b)
