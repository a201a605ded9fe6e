"""The check, on results that NumPy computed."""

import numpy as np
import pytest
from matrices import load_report, random, save

VERIFY = ("verify", "in.h5:/A", "in.h5:/B", "in.h5:/R")


@pytest.mark.parametrize("kind", ["f32", "c128"])
def test_passes_a_right_result_only_with_its_own_options(gridgemm, kind):
    a, b, c = random(70, 90, kind), random(70, 50, kind), random(90, 50, kind)
    save(A=a, B=b, C=c, R=-2 * a.conj().T @ b + 3 * c)
    flags = ["--op-a", "c", "--alpha", -2, "--c", "in.h5:/C"]
    gridgemm(*VERIFY, *flags, "--beta", 3, "--report", "report.json", ranks=3)
    report = load_report()
    assert report["verified"] is True
    assert report["residual"] <= report["tolerance"]
    assert report["tflops"] is None
    gridgemm.refuses(*VERIFY, *flags, "--beta", 2, status=3)


def test_finds_one_wrong_entry(gridgemm, each_backend):
    a, b = random(300, 200), random(200, 250)
    result = a @ b
    result[271, 133] += 1e-6
    save(A=a, B=b, R=result)
    stderr = gridgemm(*VERIFY, "--report", "report.json", ranks=2, status=3).stderr
    assert stderr.count("gridgemm: ") == 1
    report = load_report()
    assert (report["checked"], report["verified"]) == (True, False)
    assert report["fault"] in stderr
    assert "271" in report["fault"]
    assert "133" in report["fault"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_fails_a_value_that_the_inputs_do_not_explain(gridgemm, value):
    a, b = random(30, 20), random(20, 25)
    a[3, 7] = np.nan
    result = a @ b
    result[19, 11] = value
    save(A=a, B=b, R=result)
    gridgemm(*VERIFY, "--report", "report.json", status=3)
    assert load_report()["verified"] is False


def test_result_of_the_wrong_shape_is_bad_input(gridgemm):
    save(A=random(30, 20), B=random(20, 25), R=random(25, 30))
    assert "in.h5:/R" in gridgemm.refuses(*VERIFY, ranks=2)
