"""--math and --moduli. The data uses all of its bits, as small integers sum exactly in any order."""

import re
from pathlib import Path

import numpy as np
import pytest
from maths import REPORT, REPRODUCIBLE, decaying, multiply, slow_fp64
from matrices import PRODUCT, apply, assert_product, assert_same, load, load_report, random, save

VERIFY = ("verify", "in.h5:/A", "in.h5:/B", "out.h5:/C")


def graded(a, b, bits):
    """A D and inv(D) B."""
    d = np.exp2(np.linspace(0, bits, len(b)))
    return a * d, b / d[:, None]


def test_the_same_bytes_on_any_grid(gridgemm):
    a, b = random(67, 301), random(301, 59)
    save(A=a, B=b)
    expected = multiply(gridgemm, *REPRODUCIBLE)
    assert_product(load(), a, b)
    assert multiply(gridgemm, "--math", "native") != expected
    for ranks, grid, flags in [
        (2, "2x1", "--algorithm stationary-a --tile 7"),
        (3, "1x3", "--algorithm stationary-b --lookahead 0"),
        (4, "2x2", "--algorithm stationary-c --tile 16"),
        (6, "2x1x3", "--algorithm split-k --tile 25"),
        (1, "1x1x3", "--devices 0,0,0"),
        (2, "1x2x2", "--devices 0,0 --tile 9"),
    ]:
        result = multiply(gridgemm, *REPRODUCIBLE, "--grid", grid, *flags.split(), ranks=ranks)
        assert result == expected, grid
        assert load_report()["grid"] == grid


@pytest.mark.parametrize(("kind", "ops"), [("f32", "tn"), ("f64", "nt"), ("c64", "ct"), ("c128", "tc")])
def test_the_same_bytes_from_stored_transposes(gridgemm, kind, ops):
    a, b = random(37, 153, kind), random(153, 29, kind)
    save(A=a, B=b)
    expected = multiply(gridgemm, *REPRODUCIBLE)
    assert_product(load(), a, b)
    Path("in.h5").unlink()
    save(A=apply(ops[0], a), B=apply(ops[1], b))
    assert multiply(gridgemm, *REPRODUCIBLE, "--op-a", ops[0], "--op-b", ops[1]) == expected


@pytest.mark.parametrize("beta", [0, -0.7])
@pytest.mark.parametrize(("k", "bits", "streamed"), [(420, 0, "abc"), (24, 40, "c")])
def test_the_same_bytes_when_streaming(gridgemm, k, bits, streamed, beta):
    """Each pass after the first reads back the C that the one before wrote."""
    a, b = decaying(random(401, k), bits), decaying(random(k, 390), bits)
    save(A=a, B=b, C=random(401, 390))
    flags = [*REPRODUCIBLE, "--alpha", 0.3, *(["--c", "in.h5:/C", "--beta", beta] if beta else [])]
    expected = multiply(gridgemm, *flags)
    assert (load_report()["passes"] > 1) == (bits > 0)
    for residence, ranks, caps in [
        ("host", 1, []),
        ("file", 2, ["--host-memory", "512KiB", "--grid", "1x1x2"]),
    ]:
        assert multiply(gridgemm, *flags, "--memory", "1MiB", *caps, ranks=ranks) == expected, residence
        report = load_report()
        assert {report["residence"][operand] for operand in streamed} == {residence}
        assert report["memory"]["peak"] <= 2**20


@pytest.mark.gpu
@pytest.mark.parametrize(("kind", "bits"), [("f64", 40), ("c64", 0)])
def test_the_cpu_and_the_gpu_give_the_same_bytes(gridgemm, kind, bits):
    a, b = graded(decaying(random(301, 520, kind), bits), decaying(random(520, 270, kind), bits), 3 * bits)
    a[5, 7], b[9, 11] = np.inf, np.nan
    save(A=a, B=b, C=random(301, 270, kind))
    flags = [*REPRODUCIBLE, "--type", kind, "--alpha", 0.3, "--c", "in.h5:/C", "--beta", -0.7]
    expected = multiply(gridgemm, *flags)
    gridgemm.backend = "cuda"
    for portable in "01":
        gridgemm.environment["GRIDGEMM_PORTABLE_KERNELS"] = portable
        assert multiply(gridgemm, *flags) == expected, portable
        assert load_report()["backend"] == "cuda"


@pytest.mark.parametrize(
    ("requested", "bits", "ran", "reason"),
    [
        ("fast", 0, "fast", "the fewest that are as accurate as native"),
        ("fast", 200, "native", "as many moduli as this data needs would be slower"),
        ("reproducible", 80, "reproducible", r"in \d+ passes over bands"),
    ],
)
def test_the_report_and_the_summary_say_what_ran(gridgemm, requested, bits, ran, reason):
    a, b = decaying(random(30, 50), bits), decaying(random(50, 30), bits)
    save(A=a, B=b)
    stdout = gridgemm(*PRODUCT, "--math", requested, *slow_fp64(), *REPORT).stdout
    assert_product(load(), a, b)
    report = load_report()
    assert (report["math_requested"], report["math"]) == (requested, ran)
    assert re.match(reason, report["math_reason"])
    assert (report["moduli"] is None) == (ran == "native")
    assert (report["passes"] > 1) == (ran == "reproducible")
    moduli = f" with {report['moduli']} moduli" if report["moduli"] else ""
    assert f"{ran}{moduli}: {report['math_reason']}" in stdout


def test_fast_stays_native_where_that_is_quicker(gridgemm):
    save(A=random(40, 50), B=random(50, 30))
    multiply(gridgemm, "--math", "fast")
    report = load_report()
    assert (report["math"], report["moduli"], report["passes"]) == ("native", None, 1)
    assert "no quicker" in report["math_reason"]


def test_reproducible_refuses_too_many_passes(gridgemm):
    a, b = decaying(random(4, 50), 600), decaying(random(50, 4), 600)
    a[2, 0] *= 2.0**-500
    save(A=a, B=b)
    message = gridgemm.refuses(*PRODUCT, *REPRODUCIBLE, ranks=2)
    assert "row 2 of op(A)" in message
    assert "--tolerance" in message
    multiply(gridgemm, *REPRODUCIBLE, "--tolerance", 1e-14)
    assert load_report()["passes"] == 1


def test_few_moduli_verify_only_with_the_same_option(gridgemm):
    a, b = random(40, 50), random(50, 30)
    save(A=a, B=b)
    few = ("--math", "fast", "--moduli", 8)
    multiply(gridgemm, *few)
    assert (load_report()["moduli"], load_report()["verified"]) == (8, True)
    assert 1e-10 < np.abs(load() - a @ b).max() < 1e-5
    gridgemm(*VERIFY, *few)
    gridgemm(*VERIFY, status=3)
    gridgemm(*VERIFY, "--math", "fast", "--moduli", 11, status=3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--math exact", "reproducible"),
        ("--math native --moduli 8", "--moduli needs --math fast"),
        ("--math tf32 --type f32 --moduli 8", "--moduli needs --math fast"),
        ("--math fast --moduli 1", "--moduli"),
        ("--math reproducible --moduli 21", "from 2 to 20 for f64"),
        ("--math tf32", "is for f32"),
        ("--math bf16 --type c64", "is for f32"),
    ],
)
def test_bad_combinations(gridgemm, flags, message):
    save(A=random(4, 5), B=random(5, 3))
    assert message in gridgemm.refuses(*PRODUCT, *flags.split())


def test_tf32_and_bf16(gridgemm, each_backend):
    a, b = random(256, 512, "f32"), random(512, 384, "f32")
    save(A=a, B=b)
    exact = a.astype(float) @ b.astype(float)
    for math, bits in [("tf32", 11), ("bf16", 8)]:
        stdout = gridgemm(*PRODUCT, "--overwrite", "--math", math, *REPORT).stdout
        report = load_report()
        assert (report["math_requested"], report["verified"]) == (math, True)
        error = np.linalg.norm(load() - exact) / np.linalg.norm(exact)
        if each_backend == "cpu":
            assert report["math"] == "native"
            assert f"native: {math} needs a GPU" in stdout
            assert error < 2**-19
        else:
            assert report["math"] == math
            assert 2 ** -(bits + 3) < error < 2 ** -(bits - 2)


def test_a_refused_cap_works_when_typed_back(gridgemm):
    """The refusal comes before the data is seen, and this data needs the most that any can."""
    a, b = decaying(random(30, 200), 60), decaying(random(200, 30), 60)
    a[3, 4] = np.inf
    save(A=a, B=b)
    message = gridgemm.refuses(*PRODUCT, *REPRODUCIBLE, "--memory", "1KiB", "--host-memory", "1KiB", ranks=2)
    memory, host_memory = re.findall(r"at least (\S+ \w+)", message)
    capped = multiply(gridgemm, *REPRODUCIBLE, "--memory", memory, "--host-memory", host_memory, ranks=2)
    assert load_report()["moduli"] == 20
    assert_same(load()[3], np.inf * b[4])
    assert multiply(gridgemm, *REPRODUCIBLE) == capped
