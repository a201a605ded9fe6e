import os
import re
import signal

import h5py
import numpy as np
import pytest
from launcher import injecting, preloading
from matrices import apply, assert_product, assert_same, integers, load, load_report, random, save

REPORT = ("--report", "report.json")
GRAM = ("multiply", "in.h5:/X", "in.h5:/X", "-o", "out.h5", "--overwrite", *REPORT)


def measure(gridgemm, *arguments, ranks):
    """The multiplications and the bytes read of all ranks together; see tests/faults/meter.cpp."""
    wrapper = preloading("meter")
    stderr = gridgemm(*arguments, "--no-check", ranks=ranks, wrapper=wrapper).stderr
    counts = re.findall(r"meter (\d+) (\d+)", stderr)
    assert len(counts) >= ranks, stderr
    return np.array(counts, dtype=np.int64).sum(axis=0)


@pytest.mark.parametrize(
    ("ranks", "options", "residence"),
    [
        (1, (), "device"),
        (2, ("--grid", "2x1"), "device"),
        (2, ("--grid", "2x1", "--memory", "20MiB", "--host-memory", "8MiB"), "file"),
    ],
)
def test_x_is_read_once_for_about_half_the_arithmetic(gridgemm, ranks, options, residence):
    k, n = 4001, 1200
    x = integers(k, n)
    save(X=x)
    multiplications, read = measure(gridgemm, *GRAM, "--op-a", "t", *options, ranks=ranks)
    assert_same(load(), x.T @ x)
    report = load_report()
    assert report["gram"]
    assert report["residence"]["a"] == residence
    assert report["memory"]["peak"] <= report["memory"]["planned"]
    assert 0.5 < multiplications / (n * n * k) < 0.65
    assert 1 <= read / x.nbytes < 1.25


@pytest.mark.parametrize(
    ("kind", "ops", "ranks", "memory"),
    [("c64", "nc", 3, "1GiB"), ("c128", "cn", 2, "192KiB"), ("c128", "tn", 1, "192KiB")],
)
def test_the_result_is_exactly_symmetric_or_hermitian(gridgemm, each_backend, kind, ops, ranks, memory):
    x = random(301, 299, kind)
    save(X=x)
    caps = ("--memory", memory, "--host-memory", memory)
    gridgemm(*GRAM, "--op-a", ops[0], "--op-b", ops[1], *caps, ranks=ranks)
    result, report = load(), load_report()
    assert report["gram"]
    assert report["verified"]
    assert report["residence"]["c"] == ("device" if memory == "1GiB" else "file")
    assert_product(result, apply(ops[0], x), apply(ops[1], x))
    assert_same(result, apply(ops.replace("n", ""), result))


@pytest.mark.parametrize(
    ("ranks", "options", "gram"),
    [
        (1, (), True),
        (3, ("--tile", "16"), True),
        (2, ("--memory", "192KiB", "--host-memory", "192KiB"), True),
        (1, ("--memory", "1MiB", "--tolerance", "1e-15"), True),
        (2, ("--checkpoint", "0"), False),
        (1, ("--math", "reproducible"), False),
    ],
)
def test_beta_adds_a_c_that_is_not_symmetric(gridgemm, each_backend, ranks, options, gram):
    x, c = integers(301, 299), integers(299, 299, seed=1)
    save(X=x, C=c)
    gridgemm(*GRAM, "--op-a", "t", "--c", "in.h5:/C", "--beta", "-2", *options, ranks=ranks)
    assert_same(load(), x.T @ x - 2 * c)
    assert (load_report()["gram"], load_report()["verified"]) == (gram, True)


def test_members_of_a_group_add_a_c_that_is_not_symmetric(gridgemm):
    x, c = integers(30, 20), integers(20, 20, seed=1)
    save(**{"X/p": x, "X/q": 2 * x, "C/p": c, "C/q": c.T})
    gridgemm(
        "multiply", "in.h5:X", "in.h5:X", "--op-a", "t", "--c", "in.h5:C", "--beta", "1", "-o", "out.h5:R"
    )
    with h5py.File("out.h5") as file:
        assert_same(file["R/p"][:], x.T @ x + c)
        assert_same(file["R/q"][:], 4 * x.T @ x + c.T)


def test_one_dataset_is_known_by_any_name_and_no_other_is_taken_for_it(gridgemm):
    x, y = integers(30, 30), integers(30, 30, seed=1)
    save(X=x, Y=y)
    save("other.h5", X=y, alias=h5py.ExternalLink("in.h5", "X"))
    os.link("in.h5", "link.h5")
    for b, options, gram, expected in [
        ("./link.h5:X", ("--op-a", "t"), True, x.T @ x),
        ("other.h5:alias", ("--op-a", "t"), True, x.T @ x),
        ("in.h5:/Y", ("--op-a", "t"), False, x.T @ y),
        ("other.h5:/X", ("--op-a", "t"), False, x.T @ y),
        ("in.h5:/X", ("--op-a", "t", "--op-b", "t"), False, x.T @ x.T),
        ("in.h5:/X", ("--op-b", "t", "--c", "in.h5:/Y", "--beta", "1"), True, x @ x.T + y),
    ]:
        gridgemm(*GRAM[:2], b, *GRAM[3:], *options)
        assert load_report()["gram"] == gram, b
        assert_same(load(), expected)


def test_reproducible_bits_survive_other_grids_and_a_checkpoint(gridgemm):
    # So wide a range takes several passes, whose order is not the same for both triangles.
    x = random(200, 8, "c64")
    x[::7] *= 2.0 ** np.linspace(-35, 35, 8)
    x[3::7] *= 2.0 ** np.linspace(35, -35, 8)
    save(X=x)
    command = (*GRAM, "--op-b", "c", "--math", "reproducible")
    gridgemm(*command)
    whole = load()
    assert load_report()["passes"] > 1
    assert_same(whole, whole.conj().T)
    stop = injecting(f"0 rename 3 signal {signal.SIGUSR1:d}")
    caps = ("--memory", "1MiB", "--host-memory", "512KiB")
    gridgemm(*command, "--checkpoint", "0", *caps, "--grid", "1x2", ranks=2, wrapper=stop, status=75)
    gridgemm(*command, "--checkpoint", "0", "--grid", "3x1", ranks=3)
    assert 0 < load_report()["resumed_fraction"] < 1
    assert load().tobytes() == whole.tobytes()


@pytest.mark.parametrize(
    ("shape", "options", "ranks"),
    [((9, 41, 23), (), 2), ((3, 41, 23), ("--tile", "8"), 2), ((41, 150), ("--inner", "in.h5:/w"), 3)],
)
def test_pages_and_weighted_products_are_exactly_hermitian(gridgemm, each_backend, shape, options, ranks):
    x = random(np.prod(shape[:-1]), shape[-1], "c128").reshape(shape)
    w = random(1, 41, "f64")[0]
    save(X=x, w=w)
    gridgemm(*GRAM, "--op-a", "c", *options, ranks=ranks)
    result = load()
    assert load_report()["gram"]
    assert_same(result, result.conj().swapaxes(-1, -2))
    left = x.conj().swapaxes(-1, -2) * (w if "--inner" in options else 1)
    np.testing.assert_allclose(result, left @ x, atol=1e-12)
