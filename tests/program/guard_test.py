"""Kinds of data that users bring: how many moduli they take, and how they err beside the native product."""

import numpy as np
import pytest
from maths import REPRODUCIBLE, decaying, multiply, slow_fp64
from matrices import DTYPES, assert_product, load, load_report, random, save

LINES, K = 48, 12288


def gaussian_kernel(rows, cols):
    points = np.random.default_rng(1).random((cols, 3))
    return np.exp(-((points[:rows, None] - points) ** 2).sum(axis=2) / 0.02)


def operands(kind):
    rng = np.random.default_rng(list(kind.encode()))
    a, b = rng.standard_normal((LINES, K)), rng.standard_normal((K, LINES))
    grade = np.exp2(rng.integers(-300, 300, K))
    waves = np.cos(np.pi * np.outer(rng.integers(0, K, LINES), np.arange(K) + 0.5) / K)
    counts, weights = rng.binomial(2, 0.3, a.shape), rng.random(b.shape)
    standardised = (counts - counts.mean(1, keepdims=True)) / counts.std(1, keepdims=True)
    return {
        "decaying": lambda: (decaying(a, 60), b),
        "gaussian kernel": lambda: (gaussian_kernel(LINES, K), b),
        "mixed units": lambda: (a * 10 ** rng.uniform(-3, 3, K), b),
        "rising spectrum": lambda: (a * np.logspace(-8, 0, K), b),
        "90% zeros": lambda: (a * (rng.random(a.shape) < 0.1), b),
        "half zeros": lambda: (np.maximum(a, 0), np.maximum(b, 0)),
        "graded over 2^600": lambda: (a * grade, b / grade[:, None]),
        "heavy tails": lambda: (a / rng.standard_normal(a.shape), b),
        "stochastic": lambda: (np.exp(3 * a), np.exp(3 * b)),
        "near identity": lambda: (np.eye(LINES, K) + 1e-6 * a, b),
        # Its partial sums stay small, so the native product errs far less than on random signs.
        "cosines": lambda: (waves, np.exp(-np.outer(np.linspace(0, 1, K), rng.random(LINES)))),
        # Equal elements are rounded alike, and positive weights add those errors up.
        "standardised counts": lambda: (standardised, weights),
        "standardised counts in B": lambda: (weights.T.copy(), standardised.T.copy()),
        "standardised counts, normal B": lambda: (standardised, b),
        "constant rows": lambda: (np.repeat(a[:, :1], K, axis=1), weights),
        "a positive floor": lambda: (np.eye(LINES, K) / 3 + 1e-17 * abs(a), 1 + weights),
    }[kind]()


def relative_errors(a, b):
    """Of the result, over |A||B|."""
    wide = np.result_type(a.dtype, np.longdouble)
    exact = np.array([(row * b.T.astype(wide, order="C")).sum(axis=1) for row in a.astype(wide)])
    return abs(load() - exact) / (abs(a).astype(float) @ abs(b).astype(float))


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(
    ("kind", "most"),
    [
        ("decaying", 15),
        ("gaussian kernel", 15),
        ("mixed units", 15),
        ("rising spectrum", 15),
        ("90% zeros", 15),
        ("half zeros", 15),
        ("graded over 2^600", 15),
        ("heavy tails", 16),
        ("stochastic", 17),
        ("near identity", 17),
        ("cosines", 16),
        ("standardised counts", 16),
        ("standardised counts in B", 16),
        ("standardised counts, normal B", 15),
        ("constant rows", 16),
        ("a positive floor", 18),
    ],
)
def test_one_pass_with_few_moduli_is_as_accurate_as_native(gridgemm, kind, most):
    a, b = operands(kind)
    save(A=a, B=b)
    multiply(gridgemm, "--math", "native")
    native = rms(relative_errors(a, b))
    for flags in (REPRODUCIBLE, slow_fp64()):
        multiply(gridgemm, *flags)
        report, errors = load_report(), relative_errors(a, b)
        assert (report["passes"], report["fallback_fraction"]) == (1, 0)
        assert 14 <= report["moduli"] <= most
        assert (errors <= ((a != 0) * 1.0 @ (b != 0)) * 2.0**-53).all()
        assert rms(errors) <= 2 * native


@pytest.mark.parametrize(
    ("kind", "k"), [*((kind, 300_000) for kind in DTYPES), ("f32", 8000), ("f32", 1_000_000)]
)
def test_a_long_k_errs_at_most_twice_as_much_as_native(gridgemm, kind, k):
    a, b = random(8, k, kind), random(k, 8, kind)
    save(A=a, B=b)
    multiply(gridgemm, "--math", "native")
    native = rms(relative_errors(a, b))
    multiply(gridgemm, *REPRODUCIBLE)
    assert rms(relative_errors(a, b)) <= 2 * native


@pytest.mark.parametrize("caps", ["", "--memory 1MiB --host-memory 512KiB"])
def test_only_the_blocks_with_nan_run_native(gridgemm, caps):
    a, b, c = random(320, 200), random(200, 330), random(320, 330)
    a[40, 7] = np.nan
    save(A=a, B=b, C=c)
    multiply(gridgemm, *slow_fp64(), "--c", "in.h5:/C", "--beta", 3, *caps.split(), ranks=2)
    report = load_report()
    assert (report["math"], report["fallback_fraction"]) == ("fast", 0.1)
    np.testing.assert_allclose(load(), a @ b + 3 * c, rtol=0, atol=1e-12)


def test_a_sample_rules_out_what_residues_cannot_serve(gridgemm):
    a, b = np.eye(64)[::-1], random(64, 64) * np.exp2(np.random.default_rng(0).integers(-60, 60, (64, 64)))
    save(A=a, B=b)
    multiply(gridgemm, *slow_fp64())
    assert (load() == b[::-1]).all()
    assert (load_report()["math"], load_report()["math_reason"][:8]) == ("native", "a sample")


@pytest.mark.gpu
def test_a_kernel_matrix_runs_through_residues_by_default(gridgemm):
    n = 10240
    points = np.random.default_rng(1).random((n, 3))
    squares = (points**2).sum(axis=1)
    a, b = np.exp(-np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0) / 0.02), random(n, n)
    save(A=a, B=b)
    gridgemm.backend = None
    multiply(gridgemm, ranks=4)
    report = load_report()
    assert (report["backend"], report["math"], report["verified"]) == ("cuda", "fast", True)
    assert report["fallback_fraction"] < 0.1
    assert_product(load(), a, b)
