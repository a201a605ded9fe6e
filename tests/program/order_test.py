"""--column-major, where each matrix is stored as its transpose, and --row-major."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import PRODUCT, assert_same, integers, load, load_report, save


def values(*shape, kind="f64"):
    return integers(int(np.prod(shape[:-1])), shape[-1], kind).reshape(shape)


def turned(array):
    return array.swapaxes(-1, -2) if array.ndim > 1 else array


def test_a_square_product_is_not_misread(gridgemm):
    save(A=[[1.0, 3], [2, 4]], B=[[0.0, 1], [2, 0]])
    stdout = gridgemm(*PRODUCT, "--column-major", "--report", "report.json").stdout
    assert_same(load().T, [[2, 2], [4, 6]])
    assert "in.h5:/A: 2x2 f64, column-major (--column-major)" in stdout
    assert load_report()["inputs"]["b"] == {
        "name": "in.h5:/B",
        "shape": [2, 2],
        "element": "f64",
        "order": "column-major",
        "producer": None,
    }


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "ranks", "options"),
    [
        ((70, 50), (50, 30), 4, ("--grid", "2x2", "--tile", "8")),
        ((300, 200), (200, 250), 2, ("--memory", "192KiB", "--host-memory", "192KiB")),
        ((90, 50), (50, 60), 2, ("--checkpoint", "0")),
        ((5, 7, 4), (5, 4, 3), 2, ()),
        ((7, 4), (5, 4, 3), 1, ()),
        ((5, 7, 4), (4,), 3, ()),
        ((4,), (5, 4, 3), 1, ()),
        ((7, 4), (5, 4, 1), 1, ()),
        ((0, 4), (4, 3), 1, ()),
    ],
)
def test_products_and_their_checks(gridgemm, each_backend, a_shape, b_shape, ranks, options):
    a, b = values(*a_shape, kind="c128"), values(*b_shape)
    c = values(*(a @ b).shape)
    save(A=turned(a), B=turned(b), C=turned(c))
    common = ("--column-major", "--c", "in.h5:/C", "--beta", 2)
    gridgemm(*PRODUCT, *common, *options, ranks=ranks)
    assert_same(turned(load()), a @ b + 2 * c)
    gridgemm("verify", "in.h5:/A", "in.h5:/B", "out.h5", *common)


def test_weights_and_totals_with_a_row_for_each_page(gridgemm):
    a, b, w, keep = values(9, 4), values(5, 4, 3), values(5, 4), np.arange(9) % 2 == 0
    save(A=a.T, B=turned(b), W=w.T, M=keep[None])
    extras = ("--inner", "in.h5:/W", "--rows", "in.h5:/M", "--reduce", "sumsq")
    gridgemm(*PRODUCT, "--column-major", *extras, ranks=2)
    assert_same(load().T, (((a[keep] * w[:, None]) @ b) ** 2).sum(axis=1))


def test_one_row_of_weights_is_a_vector_and_a_gram_matrix_is_seen(gridgemm):
    x, w = values(9, 4), values(1, 9)
    save(X=x.T, W=w.T)
    gram = ("multiply", "in.h5:/X", "in.h5:/X", "--op-a", "t", "-o", "out.h5", "--report", "report.json")
    gridgemm(*gram, "--column-major", "--inner", "in.h5:/W")
    assert_same(load(), (x.T * w) @ x)
    assert load_report()["gram"]


def test_generate_gives_the_same_matrix_in_both_orders(gridgemm):
    gridgemm("generate", "out.h5:/R", "--shape", "5x3")
    gridgemm("generate", "out.h5:/F", "--shape", "5x3", "--column-major", ranks=2)
    with h5py.File("out.h5") as file:
        assert_same(file["F"][()].T, file["R"][()])


def test_one_order_is_given_and_a_flag_beats_the_config(gridgemm):
    a, b = values(4, 4), integers(4, 4, seed=1)
    save(A=a, B=b)
    assert "cannot go with" in gridgemm.refuses(*PRODUCT, "--row-major", "--column-major", ranks=2)
    Path("run.toml").write_text("column-major = true")
    assert "row-major (--row-major)" in gridgemm(*PRODUCT, "--config", "run.toml", "--row-major").stdout
    assert_same(load(), a @ b)
    Path("run.toml").write_text("row-major = true")
    gridgemm(*PRODUCT, "--config", "run.toml", "--column-major", "--overwrite")
    assert_same(load().T, a.T @ b.T)


def test_what_is_added_to_our_group_does_not_inherit_its_order(gridgemm):
    x = values(3, 3)
    save(B=np.eye(3), **{"A/x": x})
    gridgemm(*PRODUCT[:-1], "columns.h5:G", "--column-major")
    gridgemm(*PRODUCT[:-1], "rows.h5:G")
    save("columns.h5", **{"G/added": x})
    save("rows.h5", **{"G/added": x})

    copy = ("multiply", "columns.h5:G", "in.h5:B", "-o", "out.h5", "--overwrite")
    assert "G/added: was added to a column-major group" in gridgemm.refuses(*copy)
    stdout = gridgemm(*copy, "--row-major").stdout
    assert "columns.h5:/G/x is read column-major: its marker from gridgemm overrides --row-major" in stdout
    assert_same(load(name="C/added"), x)
    assert_same(load(name="C/x"), x.T)

    stdout = gridgemm("multiply", "rows.h5:G", *copy[2:], "--column-major").stdout
    assert stdout.count("overrides --column-major") == 1
    assert_same(load(name="C/added").T, x.T)
    assert_same(load(name="C/x").T, x)


def test_shapes_that_fit_only_when_turned_get_a_hint(gridgemm):
    save(A=values(5, 3), B=values(2, 5))
    assert "give --column-major" in gridgemm(*PRODUCT, status=2).stderr
