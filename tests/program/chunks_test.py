"""Chunks of any shape are read a few times at most, and within the memory caps."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from launcher import preloading
from matrices import PRODUCT, assert_same, integers, load, save

TIGHT = ("--memory", "1MiB", "--host-memory", "2MiB")


def chunked(values, chunk, path="in.h5", name="A", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values, chunks=chunk, **options)


def bytes_read(gridgemm, *arguments, ranks=1):
    stderr = gridgemm(*arguments, ranks=ranks, wrapper=preloading("meter")).stderr
    return sum(map(int, re.findall(r"meter \d+ (\d+)", stderr)))


@pytest.mark.parametrize(
    ("shape", "chunk", "op", "ranks", "virtual"),
    [
        ((100_000, 10), (100_000, 1), "t", 1, False),
        ((100_000, 10), (30_000, 3), "t", 2, False),
        ((100_000, 10), (100_000, 1), "t", 1, True),
        ((2000, 500), (2000, 1), "t", 2, False),
        ((100, 10_000), (1, 10_000), "n", 1, False),
        ((100, 10_000), (100, 10_000), "n", 2, False),
    ],
    ids=["columns", "ragged", "in a source", "many columns", "rows", "one chunk"],
)
def test_uncompressed_chunks_stream_as_a_contiguous_dataset_does(gridgemm, shape, chunk, op, ranks, virtual):
    a, b = integers(*shape), integers(max(shape), 5)
    save("plain.h5", A=a)
    save(B=b)
    chunked(a, chunk, name="source" if virtual else "A")
    if virtual:
        with h5py.File("in.h5", "a") as file:
            layout = h5py.VirtualLayout(shape, "f8")
            layout[:] = h5py.VirtualSource(file["source"])
            file.create_virtual_dataset("A", layout)
    rest = (*PRODUCT[2:], "--op-a", op, "--overwrite", *TIGHT)
    plain, ours = (bytes_read(gridgemm, "multiply", f"{x}.h5:A", *rest, ranks=ranks) for x in ("plain", "in"))
    assert ours < plain + 2 * a.nbytes
    assert_same(load(), (a.T if op == "t" else a) @ b)


@pytest.mark.parametrize("options", [(), TIGHT, ("--grid", "2x2", "--tile", 7)])
def test_any_chunks_of_matrices_and_stacks(gridgemm, options):
    a, b = integers(30 * 70, 90).reshape(30, 70, 90), integers(90, 8)
    save(B=b)
    stacks = {"across": (30, 5, 1), "pages": (1, 70, 90), "ragged": (7, 33, 4), "tiny": (1, 2, 3)}
    matrices = {
        "columns": (2100, 1),
        "strips": (500, 7),
        "ribbons": (2000, 2),
        "rows": (2, 90),
        "small": (3, 2),
    }
    for name, chunk in (stacks | matrices).items():
        chunked(a if name in stacks else a.reshape(-1, 90), chunk, name=f"A/{name}", dtype=">f4")
    gridgemm(*PRODUCT, *options, ranks=4 if "--grid" in options else 1)
    for name in stacks | matrices:
        assert_same(load(name=f"C/{name}").reshape(30, 70, 8), a @ b)


@pytest.mark.parametrize("options", [{}, {"shuffle": True}], ids=["plain", "filtered"])
def test_tiny_chunks_take_little_more_memory_than_a_contiguous_dataset(gridgemm, options):
    a = integers(2000, 500)
    save("plain.h5", A=a)
    save(B=np.eye(500, 2))
    with h5py.File("in.h5", "a") as file:
        dataset = file.create_dataset("A", a.shape, "f8", chunks=(1, 2), **options)
        for row in range(len(a)):  # all at once would take h5py gigabytes
            dataset[row] = a[row]

    def peak(path):
        arguments = ("multiply", f"{path}:A", *PRODUCT[2:], "--overwrite", "--host-memory", "32MiB")
        gridgemm(*arguments, wrapper=("time", "--format=%M", "--output=peak"))
        return int(Path("peak").read_text()) * 1024

    assert peak("plain.h5") + 24 * 2**20 > peak("in.h5")
    assert_same(load(), a[:, :2])


def test_chunks_that_the_ranks_of_a_node_could_not_decode_at_once(gridgemm):
    free = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) * 1024
    rows = 2**28 - 1  # just under 4 GiB, which is HDF5's limit
    ranks = free // (32 * rows) + 2
    if ranks > 8:
        pytest.skip("there is too much memory")
    rows = min(rows, free // 48)
    save(B=np.eye(2))
    with h5py.File("in.h5", "a") as file:
        dataset = file.create_dataset("A", (ranks * rows, 2), "f8", chunks=(rows, 2), compression="gzip")
        for rank in range(ranks):
            dataset.id.write_direct_chunk((rank * rows, 0), b"never decoded")
    assert "save it with smaller ones" in gridgemm.refuses(*PRODUCT, ranks=ranks)
