"""However a dataset is stored, all of its values are there and are read, or it is refused."""

import os
import re
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t, h5z
from launcher import PROGRAM
from matrices import PRODUCT, assert_same, integers, load, load_all, save

A = integers(24, 10)
TOP, BOTTOM = np.s_[:12], np.s_[12:]


@pytest.fixture(autouse=True)
def identity(gridgemm):
    save(B=np.eye(10))


def create(name="A", path="in.h5", written=np.s_[:], **options):
    with h5py.File(path, "a") as file:
        dataset = file.create_dataset(name, **{"shape": A.shape, "dtype": "f8"} | options)
        if written is not None:
            dataset[written] = A[written]


def virtual(*mappings, name="A", path="in.h5", dtype="f8", **options):
    """Each mapping is some rows, and the FILE:DATASET that has them in the same place."""
    layout = h5py.VirtualLayout(A.shape, dtype)
    for rows, source in mappings:
        layout[rows] = h5py.VirtualSource(*source.split(":"), A.shape)[rows]
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(name, layout, **options)


def refusal(gridgemm, words, **options):
    message = gridgemm.refuses(*PRODUCT, **options)
    assert "in.h5:/A" in message
    assert re.search(words, message), message


@pytest.mark.parametrize("ranks", [1, 4])
def test_each_layout(gridgemm, ranks):
    create("A/gzip", chunks=(5, 3), compression="gzip", shuffle=True, fletcher32=True)
    create("A/szip", chunks=(8, 10), compression="szip")
    create("A/lzf", chunks=(12, 10), compression="lzf", shuffle=True, fletcher32=True)
    create("A/scaled", chunks=(5, 3), dtype="i4", scaleoffset=0)
    create("A/growing", chunks=(5, 3), maxshape=(None, None))
    create("A/raw", external=[("first.bin", 16, 800), ("rest.bin", 0, h5py.h5f.UNLIMITED)])
    create("A/sparse", written=TOP, chunks=(6, 5), fillvalue=7)
    with h5py.File("in.h5", "a") as file:
        compact, packed = h5p.create(h5p.DATASET_CREATE), h5p.create(h5p.DATASET_CREATE)
        compact.set_layout(h5d.COMPACT)
        packed.set_chunk((5, 3))
        packed.set_filter(h5z.FILTER_NBIT)
        short = h5t.STD_I8LE.copy()
        short.set_precision(7)
        for name, kind, creation in (b"compact", h5t.IEEE_F64BE, compact), (b"nbit", short, packed):
            h5d.create(file["A"].id, name, kind, h5s.create_simple(A.shape), creation).write(
                h5s.ALL, h5s.ALL, A
            )
    create(path="100%.h5", dtype="i2", compression="gzip")
    virtual((np.s_[::2], "100%%.h5:A"), (np.s_[1::2], ".:A/gzip"), name="A/woven")
    virtual((np.s_[:20], ".:A/woven"), (BOTTOM, "/moved/100%%.h5:A"), name="A/nested")
    virtual((TOP, "100%%.h5:A"), name="A/half", fillvalue=7)
    virtual((np.s_[:8], ".:A/lzf"), (np.s_[4:], ".:A/half"), name="A/overlapping", dtype=">f8")
    virtual((TOP, ".:A/raw"), (TOP, ".:A/compact"), name="A/twice", fillvalue=7)
    gridgemm(*PRODUCT, ranks=ranks)
    half = np.vstack([A[TOP], np.full_like(A[BOTTOM], 7)])
    found = load_all("out.h5")["C"]
    assert len(found) == 14
    for name, values in found.items():
        gaps = name in ("sparse", "half", "overlapping", "twice")
        np.testing.assert_array_equal(values, half if gaps else A, name)


@pytest.mark.parametrize("options", [(), ("--grid", "2x2", "--tile", "3")], ids=["whole", "in tiles"])
def test_sources_of_other_shapes(gridgemm, options):
    layout = h5py.VirtualLayout(A.shape, "f8")
    with h5py.File("in.h5", "a") as file:
        for name, place, values, part in [
            ("scalar", np.s_[0, 0], A[0, 0], None),
            ("row", np.s_[0, 1:], A[0], np.s_[1:]),
            ("flat", np.s_[1:4], A[1:4].ravel(), None),
            ("frames", np.s_[4:12], np.stack([-A, A])[None], np.s_[0, 1, 4:12]),
            ("folded", np.s_[12:, :4], A[12:, :4].reshape(3, 2, 2, 4), None),
            ("strided", np.s_[12:, 4:], A[12:, 4:].repeat(2, 1), np.s_[:, ::2]),
        ]:
            source = h5py.VirtualSource(file.create_dataset(name, data=values, chunks=values.shape or None))
            layout[place] = source if part is None else source[part]
        file.create_virtual_dataset("A", layout)
    gridgemm(*PRODUCT, *options, ranks=4 if options else 1)
    assert_same(load(), A)


def test_sources_are_found_as_hdf5_finds_them(gridgemm):
    for folder in "data", "prefix":
        Path(folder).mkdir()
    save("data/beside.h5", A=A)
    save("prefix/first.h5", A=A)
    save("beside.h5", other=A)
    save("data/first.h5", other=A)
    virtual((TOP, "beside.h5:A"), (BOTTOM, "first.h5:A"), path="data/in.h5")
    gridgemm.environment["HDF5_VDS_PREFIX"] = "${ORIGIN}/../prefix"
    gridgemm("multiply", "data/in.h5:A", "in.h5:B", "-o", "out.h5", "--tile", "2", ranks=4)
    assert_same(load(), A)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("never written", {"written": None, "chunks": (6, 5), "fillvalue": 1}),
        ("only 4 of its 8 chunks .* fillvalue", {"written": TOP, "chunks": (6, 5), "compression": "gzip"}),
        ("only 4 of", {"written": TOP, "chunks": (6, 5), "fillvalue": 1, "fill_time": "never"}),
        ("only 1 of", {"written": np.s_[:6, :5], "chunks": (6, 5), "shape": (10**15, 10)}),
        ("raw.bin, which has 960 bytes and needs 1920", {"written": TOP, "external": "raw.bin"}),
        ("raw.bin, which is missing", {"written": None, "external": "raw.bin"}),
    ],
)
def test_values_that_were_not_written(gridgemm, words, options):
    create(**options)
    refusal(gridgemm, words)


def test_a_header_that_claims_more_than_is_stored(gridgemm):
    create()
    stored = Path("in.h5").read_bytes()
    Path("in.h5").write_bytes(stored.replace(struct.pack("<2Q", 24, 10), struct.pack("<2Q", 2**40, 10)))
    refusal(gridgemm, "only 1920 are stored|invalid dataset size", ranks=2)


@pytest.mark.parametrize(
    ("words", "second", "ranks"),
    [
        ("absent.h5:A: no such file", (BOTTOM, "absent.h5:A"), 2),
        ("parts.h5:absent: no such dataset", (BOTTOM, "parts.h5:absent"), 1),
        ("parts.h5:blank: .* never written", (BOTTOM, "parts.h5:blank"), 1),
        ("parts.h5:short: is 20x10", (BOTTOM, "parts.h5:short"), 1),
        ("parts.h5:packed: has netCDF packing", (BOTTOM, "parts.h5:packed"), 1),
        ("parts.h5:long: .* exactly", (BOTTOM, "parts.h5:long"), 1),
        ("source of itself", (BOTTOM, ".:A"), 1),
        ("only 230 of its 240", (np.s_[13:], "parts.h5:A"), 1),
        ("only 230 of its 240", (np.s_[11:23], "parts.h5:A"), 1),
    ],
)
def test_a_source_that_is_amiss(gridgemm, words, second, ranks):
    save("parts.h5", A=A, short=A[:20], packed=A, long=A.astype("i8"))
    create("blank", "parts.h5", written=None)
    with h5py.File("parts.h5", "a") as file:
        file["packed"].attrs["scale_factor"] = 2.0
    virtual((TOP, "parts.h5:A"), second)
    refusal(gridgemm, words, ranks=ranks)


def test_an_unlimited_mapping(gridgemm):
    save("part0.h5", A=A)
    space = h5s.create_simple(A.shape, (h5s.UNLIMITED, 10))
    space.select_hyperslab((0, 0), (h5s.UNLIMITED, 1), A.shape, A.shape)
    creation = h5p.create(h5p.DATASET_CREATE)
    creation.set_virtual(space, b"part%b.h5", b"A", h5s.create_simple(A.shape))
    with h5py.File("in.h5", "a") as file:
        h5d.create(file.id, b"A", h5t.IEEE_F64LE, space, creation)
    refusal(gridgemm, "unlimited mapping")


def test_more_sources_than_can_be_open(gridgemm):
    layout = h5py.VirtualLayout((120, 10), "f8")
    for row in range(120):
        save(f"{row}.h5", A=A[0])
        layout[row] = h5py.VirtualSource(f"{row}.h5", "A", (10,))
    with h5py.File("in.h5", "a") as file:
        file.create_virtual_dataset("A", layout)
    refusal(gridgemm, "ulimit -n", wrapper=("prlimit", "--nofile=110"))
    gridgemm(*PRODUCT)
    assert_same(load(), np.tile(A[0], (120, 1)))


def test_a_missing_filter(gridgemm):
    create(written=None, chunks=A.shape, compression=32015, allow_unknown_filter=True)
    with h5py.File("in.h5", "a") as file:
        file["A"].id.write_direct_chunk((0, 0), b"what Zstandard made")
    words = "filter 32015 .* pip install hdf5plugin .* HDF5_PLUGIN_PATH="
    refusal(gridgemm, words, ranks=2, wrapper=("env", f"HDF5_PLUGIN_PATH={os.devnull}"))


def test_lzf_with_chunks_that_it_could_not_shrink_and_one_that_is_damaged(gridgemm):
    values = np.vstack([A, np.frombuffer(np.random.default_rng(0).bytes(A.size * 4), "i4").reshape(A.shape)])
    with h5py.File("in.h5", "a") as file:
        dataset = file.create_dataset("A", data=values, dtype="i4", chunks=A.shape, compression="lzf")
        assert [dataset.id.get_chunk_info(i).filter_mask for i in (0, 1)] == [0, 1]
    gridgemm(*PRODUCT)
    assert_same(load(), values)
    with h5py.File("in.h5", "a") as file:
        file["A"].id.write_direct_chunk((0, 0), b"\xff" * 40)
    assert "in.h5:/A" in gridgemm.refuses(*PRODUCT, "--overwrite")


def test_a_format_from_the_future(gridgemm):
    create()
    stored = Path("in.h5").read_bytes()
    double = bytes.fromhex("11203f0008000000")  # the start of its datatype message, of version 1
    Path("in.h5").write_bytes(stored.replace(double, b"\xf1" + double[1:]))
    refusal(gridgemm, "too new .* h5repack")


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}], ids=["attribute", "layout"])
def test_the_latest_format_is_read_or_called_too_new(gridgemm, options):
    """Which it is depends on the HDF5 of h5py and on ours."""
    with h5py.File("in.h5", "w", libver="latest") as file:
        file["B"] = np.eye(10)
        file.create_dataset("A", data=A, **options).attrs["flag"] = True
    with gridgemm.start(*PRODUCT) as process:
        message = process.communicate()[1]
    if process.returncode == 0:
        assert_same(load(), A)
    else:
        assert process.returncode == 2
        assert "h5repack" in message
        assert "damaged" not in message


def test_a_source_that_one_rank_lacks(gridgemm):
    Path("local").mkdir()
    save("local/part.h5", A=A)
    virtual((np.s_[:], "part.h5:A"))
    others = ("env", "HDF5_VDS_PREFIX=local", PROGRAM, *PRODUCT, "--backend", "cpu", ":", "-np", "1")
    refusal(gridgemm, "rank 2.*part.h5:A: no such file", ranks=2, wrapper=others)


def test_a_damaged_chunk_that_one_rank_reads_into_memory(gridgemm):
    create(chunks=(12, 10), fletcher32=True)
    with h5py.File("in.h5", "a") as file:
        file["A"].id.write_direct_chunk((12, 0), b"\1" * 964)
    assert "checksum" in gridgemm.refuses(*PRODUCT, "--grid", "2x1", "--tile", "12", ranks=2)
