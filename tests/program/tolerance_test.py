"""--tolerance and the default math, as the program shows them and as the check follows them."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import PRODUCT, load, load_report, random, save

VERIFY = ("verify", "in.h5:/A", "in.h5:/B", "out.h5:/C")
REPORT = ("--report", "report.json")


def norms(a, b):
    return np.linalg.norm(a, axis=-1)[..., :, None] * np.linalg.norm(b, axis=-2)[..., None, :]


def figures_agree():
    report = load_report()
    return report["verified"] == (report["residual"] <= report["tolerance"])


def test_the_default_is_fast_and_says_nothing_of_a_native_product(gridgemm):
    save(A=random(30, 20), B=random(20, 25))
    assert "\nmath " not in gridgemm(*PRODUCT, *REPORT).stdout
    report = load_report()
    assert (report["math_requested"], report["math"], report["tolerance_requested"]) == (
        "fast",
        "native",
        None,
    )
    assert "\nmath " in gridgemm(*PRODUCT, "--overwrite", "--math", "fast").stdout


@pytest.mark.parametrize(("flags", "math"), [((), "fast"), (("--math", "native"), "native")])
def test_a_large_product_is_planned_with_residues_unless_native_is_named(gridgemm, flags, math):
    gridgemm.backend = None
    gridgemm("plan", "--shape", "16384x16384x16384", "--workers", 1, *flags, *REPORT)
    assert load_report()["math"] == math


def test_a_tolerance_is_kept_reported_and_stored(gridgemm, each_backend):
    a, b = random(60, 400), random(400, 50)
    save(A=a, B=b)
    Path("run.toml").write_text("tolerance = 1e-14\n")
    gridgemm(*PRODUCT, "--config", "run.toml", *REPORT, ranks=2)
    assert (np.abs(load() - a @ b) <= 1e-14 * norms(a, b)).all()
    report = load_report()
    assert (report["math"], report["tolerance_requested"], report["fallback_fraction"]) == ("fast", 1e-14, 0)
    assert figures_agree()
    with h5py.File("out.h5") as file:
        assert float(file["C"].attrs["tolerance"]) == 1e-14
    gridgemm(*PRODUCT, "--config", "run.toml", "--moduli", 12, "--overwrite", *REPORT)
    assert (load_report()["moduli"], load_report()["tolerance_requested"]) == (12, None)


@pytest.mark.parametrize("pages", [(), (3,)])
def test_verify_follows_a_tolerance(gridgemm, each_backend, pages):
    a, b = np.random.default_rng(0).normal(size=(2, *pages, 60, 60))
    save(A=a, B=b)
    gridgemm(*PRODUCT, "--moduli", 8)
    gridgemm(*VERIFY, "--tolerance", 1e-14, *REPORT, status=3)
    assert figures_agree()
    gridgemm(*VERIFY, "--tolerance", 1e-6, *REPORT)
    assert figures_agree()
    gridgemm(*PRODUCT, "--overwrite")
    gridgemm(*VERIFY, "--tolerance", 1e-14)


def test_the_figures_agree_where_the_norms_dwarf_the_entries(gridgemm, each_backend):
    scales = 2.0 ** np.linspace(-30, 30, 200)
    save(A=random(40, 200) * scales, B=random(200, 30) / scales[:, None])
    gridgemm(*PRODUCT, "--moduli", 16, *REPORT)
    assert 0 < load_report()["residual"] <= load_report()["tolerance"]


def test_batches_go_to_the_workers_only_if_native_math_keeps_the_tolerance(gridgemm):
    a, b = np.random.default_rng(0).normal(size=(2, 3, 40, 40))
    save(A=a, B=b, W=np.ones(40))
    for tolerance, math in (1e-8, "native"), (2e-15, "fast"):
        gridgemm(*PRODUCT, "--tolerance", tolerance, "--overwrite", *REPORT)
        assert load_report()["math"] == math
        assert (np.abs(load() - a @ b) <= tolerance * norms(a, b)).all()
    weighted = (*PRODUCT, "--inner", "in.h5:/W", "--overwrite", "--tolerance")
    gridgemm(*weighted, 1e-8)
    assert "--tolerance below the error bound" in gridgemm.refuses(*weighted, 2e-15)


def test_a_group_reports_the_share_that_ran_native(gridgemm):
    # Only for the longer k does the tolerance rule the native product out.
    save(**{"A/x": random(30, 4), "B/x": random(4, 10), "A/y": random(10, 400), "B/y": random(400, 10)})
    stdout = gridgemm(*PRODUCT, "--tolerance", 1e-14, *REPORT).stdout
    assert (load_report()["math"], load_report()["fallback_fraction"]) == ("fast", 0.75)
    assert "for 25% of C" in stdout


def test_bench_and_plan_take_a_tolerance(gridgemm):
    quick = ("bench", "--shape", "32x32x200", "--seconds", 0, "--repeats", 1, "--tolerance", 1e-14)
    for command in quick, (*quick, "--pages", 2), ("plan", *quick[1:3], "--workers", 2, *quick[-2:]):
        gridgemm(*command, *REPORT)
        assert (load_report()["math"], load_report()["tolerance_requested"]) == ("fast", 1e-14)
    assert "--group cannot go with a --tolerance" in gridgemm(*quick, "--group", status=2).stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tolerance 0", "--tolerance: '0' is not a number from"),
        ("--tolerance nan", "--tolerance: 'nan' is not a number from"),
        ("--tolerance 1", "below 1"),
        ("--tolerance 1e-9 --math native", "needs --math fast"),
        ("--tolerance 1e-9 --moduli 9", "give only one"),
    ],
)
def test_a_tolerance_that_makes_no_sense_is_refused(gridgemm, flags, cause):
    save(A=random(3, 2), B=random(2, 3))
    assert cause in gridgemm.refuses(*PRODUCT, *flags.split())


@pytest.mark.large
def test_a_line_of_many_millions_keeps_the_tolerance(gridgemm):
    """The scan rounds each part up, which here comes to more than the line's norm."""
    a = np.full((1, 2**24 + 2**22), 2.0**-40 / 3, "c8")
    a[0, 0] = 0.26
    a = np.vstack([a, 2 * a])
    save(A=a)
    gridgemm("multiply", "in.h5:/A", "in.h5:/A", "--op-b", "t", "-o", "out.h5:/C", "--tolerance", 1e-6)
    np.testing.assert_allclose(load(), np.array([[1, 2], [2, 4]]) * 0.26**2, rtol=2e-6)
