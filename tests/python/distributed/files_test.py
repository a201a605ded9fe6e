"""Reading, writing and multiplying files."""

import h5py
import numpy as np
import pytest
from arrays import integers
from shares import SMALL_TILES, WORLD, expect

import gridgemm
from gridgemm import BadInputError, Matrix


def test_reads_writes_and_multiplies_files(context, folder):
    a, b = integers(21, 15, dtype="int32"), integers(21, 9, dtype="float32")
    if WORLD.rank == 0:
        with h5py.File(folder / "in.h5", "w") as file:
            file["A"], file["B"] = a, b
    WORLD.barrier()
    x = gridgemm.read(context, f"{folder}/in.h5:A", layout=SMALL_TILES)
    y = gridgemm.read(context, f"{folder}/in.h5:B", dtype=float)
    out = folder / "out.h5"
    gridgemm.write(x, out)
    with pytest.raises(BadInputError, match="overwrite"):
        gridgemm.write(y, out)
    gridgemm.write(x.T @ y, out, overwrite=True)
    expect(gridgemm.read(context, out), a.T @ b)

    names = f"{folder}/in.h5:A", f"{folder}/in.h5:B", f"{out}:D"
    assert gridgemm.gemm_files(context, *names, op_a="t", alpha=1j, c=f"{out}:C", beta=2).verdict
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["D"][...], (2 + 1j) * (a.T @ b), strict=True)


def test_files_of_r_need_their_order_said(context, folder):
    a, name = integers(9, 9, dtype="float64"), folder / "r.h5"
    if WORLD.rank == 0:
        with h5py.File(name, "w") as file:
            file.create_dataset("A", data=a).attrs["rhdf5-NA.OK"] = 1
    WORLD.barrier()
    with pytest.raises(gridgemm.BadInputError, match="saved by R"):
        gridgemm.read(context, name)
    expect(gridgemm.read(context, name, row_major=True), a)
    gridgemm.gemm_files(context, name, name, folder / "square.h5", row_major=True)
    expect(gridgemm.read(context, folder / "square.h5"), a @ a)


def test_files_in_column_major_order(context, folder):
    a, b = integers(21, 15, dtype="int32"), integers(15, 9, dtype="float32")
    source, out = folder / "caf\udce9.h5", folder / "out.h5"
    if WORLD.rank == 0:
        with h5py.File(source, "w") as file:
            file["A"], file["B"] = a.T, b.T
    WORLD.barrier()
    x = gridgemm.read(context, f"{source}:A", column_major=True, layout=SMALL_TILES)
    expect(x, a.astype(float))
    gridgemm.write(x, f"{out}:A", column_major=True)
    outcome = gridgemm.gemm_files(context, f"{source}:/A", f"{source}:/B", out, column_major=True)
    assert outcome.operations == 2 * 21 * 15 * 9
    assert outcome.inputs == (
        gridgemm.Input("a", f"{source}:/A", (21, 15), "i32", "F", ""),
        gridgemm.Input("b", f"{source}:/B", (15, 9), "f32", "F", ""),
    )
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["A"][...], a.T)
        np.testing.assert_array_equal(file["C"][...], (a @ b).T)


def test_compresses_files_on_request(context, folder):
    a, out = integers(21, 21), folder / "out.h5"
    gridgemm.write(Matrix.scatter(context, a), f"{out}:A", compress=True)
    gridgemm.gemm_files(context, f"{out}:A", f"{out}:A", f"{out}:C", compress=True)
    gridgemm.gemm_files(context, f"{out}:A", f"{out}:A", f"{out}:D")
    with h5py.File(out) as file:
        assert [file[name].compression for name in "ACD"] == ["gzip", "gzip", None]
        np.testing.assert_array_equal(file["C"][...], a @ a)


def test_weights_masks_and_reduces_files(context, folder):
    a, b, y, inner = integers(30, 6), integers(3, 6, 2), integers(30), integers(3, 6)
    if WORLD.rank == 0:
        with h5py.File(folder / "in.h5", "w") as file:
            file.update(A=a, B=b, y=y, W=inner, M=y > -2)
    WORLD.barrier()
    on, out = f"{folder}/in.h5:", folder / "out.h5"
    options = {"c": on + "y", "beta": -1, "inner": on + "W", "rows": on + "M", "reduce": "sumsq"}
    assert gridgemm.gemm_files(context, on + "A", on + "B", f"{out}:errors", **options).pages == 3
    gridgemm.gemm_files(context, on + "A", None, f"{out}:scaled", inner=on + "W")
    scaled = a * inner[:, None]
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["scaled"][...], scaled, strict=True)
        errors = ((scaled @ b - y[:, None])[:, y > -2] ** 2).sum(axis=1)
        np.testing.assert_array_equal(file["errors"][...], errors, strict=True)
