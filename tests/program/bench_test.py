from pathlib import Path

import pytest
from matrices import strict_json

QUICK = ("--repeats", 3, "--seconds", 0, "--report", "bench.jsonl")


def rows():
    return [strict_json(line) for line in Path("bench.jsonl").read_text().splitlines()]


def test_sweep(gridgemm, each_backend):
    Path("bench.jsonl").write_text("an earlier run\n")
    stdout = gridgemm("bench", "--size", "64:192:64", "--shape", "90x30x1e3", "--op-a", "t", *QUICK).stdout
    shapes = ["{m}x{n}x{k}".format(**row["shape"]) for row in rows()]
    assert shapes == ["90x30x1000", "64x64x64", "128x128x128", "192x192x192"]
    table = {cells[0]: cells for cells in map(str.split, stdout.splitlines()) if cells}
    for shape, row in zip(shapes, rows(), strict=True):
        assert (row["verified"], row["op_a"], row["error"]) == (True, "t", None)
        for timing in row["timing"], row["baseline_timing"]:
            assert 0 < timing["min"] <= timing["median"] <= timing["max"]
            assert timing["runs"] >= 3
        assert row["seconds"]["multiply"] == row["timing"]["median"]
        _, _, _, predicted, _, ours, vendor, ratio, _, _, check = table[shape]
        assert float(predicted) == pytest.approx(row["predicted_seconds"], rel=1e-3)
        assert float(ours) == pytest.approx(row["tflops"], rel=1e-3)
        assert float(vendor) == pytest.approx(row["baseline_tflops"], rel=1e-3)
        assert float(ratio) == pytest.approx(row["tflops"] / row["baseline_tflops"], abs=1e-3)
        assert check == "ok"


def test_goes_on_past_a_size_that_cannot_run(gridgemm):
    shapes = ["--shape", "50x60x70", "--shape", "1e7x1e7x1e7", "--shape", "70x60x50"]
    run = gridgemm("bench", *shapes, "--type", "c64", "--no-baseline", *QUICK, ranks=2, status=2)
    assert [row["verified"] for row in rows()] == [True, False, True]
    small, huge, _ = rows()
    assert (small["type"], small["baseline_tflops"], huge["tflops"]) == ("c64", None, None)
    assert list(huge) == list(small)
    assert huge["error"] in run.stdout
    assert run.stderr.count("gridgemm: 1 of 3 sizes") == 1


def operations(row, side=""):
    return row[f"{side}tflops"] * 1e12 * row[f"{side}timing"]["median"]


def test_pages(gridgemm, each_backend):
    stdout = gridgemm("bench", "--shape", "30x1x20", "--size", 16, "--pages", 7, *QUICK).stdout
    assert "A * B in f64, 7 pages; the vendor's is one plain A * B per page" in stdout
    table = {cells[0]: cells for cells in map(str.split, stdout.splitlines()) if cells}
    for shape, each, row in zip(["30x1x20", "16x16x16"], [600, 4096], rows(), strict=True):
        assert (row["verified"], row["pages"], row["algorithm"]) == (True, 7, "batched")
        assert operations(row) == pytest.approx(7 * 2 * each)
        assert operations(row, "baseline_") == pytest.approx(7 * 2 * each)
        assert float(table[shape][5]) == pytest.approx(row["tflops"], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "ranks", "kept", "fields"),
    [
        ("--shape 9x8x7 --pages 5 --op-a t --op-b c --type c64", 3, 5 * 8 * 504, {"bytes_received": 0}),
        ("--shape 9x8x7 --pages 5 --shared b --devices 0,0", 1, 5 * 2 * 504, {"shared": "b"}),
        (
            "--group --shape 9x8x7 --size 1:3:1",
            3,
            2 * (504 + 1 + 8 + 27),
            {"pages": 4, "bytes_received": 0, "baseline_tflops": None},
        ),
        ("--shape 40x40x90 --gram --op-a c --type c128", 2, 8 * 144000, {"gram": True, "pages": 1}),
        (
            "--shape 58x4x4 --pages 10 --inner 0.5 --no-b --type f32",
            2,
            10 * 58 * 2,
            {"no_b": True, "inner": 0.5, "baseline_tflops": None},
        ),
        (
            "--shape 5000x5x40 --pages 6 --shared a --rows 0.2 --inner 0.25 --reduce sumsq --memory 1MiB",
            2,
            6 * 2 * 1000 * 5 * 10,
            {"rows": 0.2, "rows_kept": 1000, "reduce": "sumsq", "baseline_tflops": None},
        ),
        ("--shape 50x5x4 --rows 0 --reduce sum", 1, 0, {"rows_kept": 0, "reduce": "sum"}),
    ],
)
def test_batches_count_what_is_kept(gridgemm, options, ranks, kept, fields):
    gridgemm("bench", *options.split(), *QUICK, ranks=ranks)
    (row,) = rows()
    assert row["verified"]
    assert {key: row[key] for key in fields} == fields
    assert operations(row) == pytest.approx(kept)
    if "baseline_tflops" not in fields and row["reduce"] is None:
        assert operations(row, "baseline_") == pytest.approx(kept)


def test_goes_on_past_a_batch_that_cannot_run(gridgemm):
    shapes = ["--shape", "5x6x7", "--shape", "1e5x1e5x1e5", "--shape", "1e8x1e8x1e8", "--shape", "3x3x7"]
    gridgemm("bench", *shapes, "--pages", 1000, "--gram", "--op-b", "t", *QUICK, ranks=2, status=2)
    oblong, huge, overflowing, small = rows()
    assert oblong["error"] == "--gram needs m = n, but they are 5 and 6"
    assert "--memory" in huge["error"]
    assert "too large to address" in overflowing["error"]
    assert small["verified"]
    assert list(huge) == list(small)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shared a", "--shared needs --pages"),
        ("--no-b", "--no-b needs --inner"),
        ("--no-b --inner 1 --op-b t", "--no-b cannot go with"),
        ("--gram", "--gram needs t or c"),
        ("--gram --op-a t --pages 2 --shared a", "--gram cannot go with --shared"),
        ("--pages 2 --tile 4", "--tile cannot go with --pages"),
        ("--reduce sum --math reproducible", "--math reproducible cannot go with"),
    ],
)
def test_refuses_options_that_do_not_go_together(gridgemm, options, message):
    assert message in gridgemm.refuses("bench", "--size", 8, *options.split())
