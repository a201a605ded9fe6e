"""Vectors, stacks and groups in files, against NumPy. Most refusals are in tests/mpi/io_stack_test.cpp.

A launch is slow, so the members of one group try many shapes at once.
"""

import h5py
import numpy as np
import pytest
from launcher import injecting
from matrices import DTYPES, PRODUCT, assert_same, load, load_all, load_report, save

VERIFY = ("verify", "in.h5:/A", "in.h5:/B", "out.h5:/C")
REPORT = ("--report", "report.json")
ADD_C = ("--c", "in.h5:/C", "--beta", -1)
WEIGHTS_AND_MASK = ("--inner", "in.h5:/W", "--rows", "in.h5:/M")
TIGHT = ("--memory", "256KiB", "--host-memory", "512KiB")


def whole(*shape, kind="f64", seed=0):
    """Small whole numbers, whose products are exact in every type."""
    parts = np.random.default_rng([seed, *shape]).integers(-3, 4, size=(2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if kind.startswith("c") else parts[0], DTYPES[kind])


def save_members(cases, path="in.h5"):
    """`cases` has, for each member's name, its dataset in each group."""
    save(path, **{f"{group}/{name}": x for name, case in cases.items() for group, x in case.items()})


def assert_members(expected, path="out.h5", group="C"):
    actual = load_all(path)[group]
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert_same(actual[name], values)


def spoil(name, index):
    with h5py.File("out.h5", "a") as file:
        file[name][index] += 1


def test_members_broadcast_as_in_numpy(gridgemm, each_backend):
    lefts = [(5,), (4, 5), (1, 4, 5), (3, 4, 5), (3, 1, 5)]
    rights = [(5,), (5, 6), (1, 5, 6), (3, 5, 6), (3, 5, 1)]
    shapes = [(a, b) for a in lefts for b in rights]
    shapes += [((0, 4, 5), (5, 6)), ((1, 4, 5), (0, 5, 6)), ((3, 0, 5), (3, 5, 6)), ((3, 4, 0), (3, 0, 6))]
    cases, expected = {}, {}
    for a_shape, b_shape in shapes:
        a, b = whole(*a_shape, kind="c64"), whole(*b_shape, kind="f32", seed=1)
        c = whole(*np.shape(a @ b), kind="f32", seed=2)
        stored = a.conj() if a.ndim == 1 else a.conj().swapaxes(-1, -2)
        cases[f"{a_shape} {b_shape}"] = {"A": stored, "B": b, "C": c}
        expected[f"{a_shape} {b_shape}"] = 2 * a @ b - c
    save_members(cases)
    flags = ("--op-a", "c", "--alpha", 2, *ADD_C)
    gridgemm(*PRODUCT, *flags, ranks=3)
    assert_members(expected)
    assert load(name="C/(5,) (5,)").dtype == np.complex64
    gridgemm(*VERIFY, *flags)
    spoil("C/(3, 4, 5) (3, 5, 6)", (2, 1, 0))
    assert "(3, 4, 5) (3, 5, 6)" in gridgemm(*VERIFY, *flags, status=3).stderr


@pytest.mark.parametrize(("reduce", "ranks"), [(None, 2), ("sum", 1), ("sumsq", 3)])
def test_what_is_dropped_may_hold_nan(gridgemm, each_backend, reduce, ranks):
    m, k, n = 9, 5, 4
    some, none = np.arange(m) % 3 != 1, np.zeros(m, bool)
    forms = [  # the shapes of A, B, the weights and C, and the mask
        ((m, k), (k, n), (k,), (m, n), some),
        ((m, k), (k, n), (k, 1), (m,), 7 * some[:, None]),
        ((m, k), (k, n), (3, k), (m, 1), 0.5 * some[None]),
        ((m, k), (3, k, n), (3, k), (3, m, 1), some),
        ((3, m, k), (3, k, n), (1, k), (3, m, n), some),
        ((3, m, k), (k, n), (k,), (m, n), none),
        ((m, k), (k, n), (0, k), (m,), some),
    ]
    cases, expected = {}, {}
    for number, (*shapes, mask) in enumerate(forms):
        a, b, w, c = (whole(*shape, kind="c64", seed=seed) for seed, shape in enumerate(shapes))
        w = w.real.astype(np.int64)
        kept, weights = mask.ravel() != 0, w.reshape(-1) if w.shape == (k, 1) else w
        weights[..., 2] = 0
        addend = c[:, None] if c.ndim == 1 else c
        result = (a * weights[..., None, :] @ b - addend)[..., kept, :]
        squares = result.real**2 + result.imag**2
        expected[str(number)] = {None: result, "sum": result.sum(-2), "sumsq": squares.sum(-2)}[reduce]
        a[..., 2] = b[..., 2, :] = a[..., ~kept, :] = addend[..., ~kept, :] = np.nan
        cases[str(number)] = {"A": a, "B": b, "W": w, "C": c, "M": mask}
    save_members(cases)
    gridgemm(*PRODUCT, *ADD_C, *WEIGHTS_AND_MASK, *(("--reduce", reduce) if reduce else ()), ranks=ranks)
    assert_members(expected)
    assert load(name="C/0").dtype == (np.float32 if reduce == "sumsq" else np.complex64)
    if not reduce:
        gridgemm(*VERIFY, *ADD_C, *WEIGHTS_AND_MASK)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "flags"),
    [
        ((30, 7, 5), (5, 6), ("--grid", "2x1", "--tile", 3)),
        ((300, 70, 5), (5,), TIGHT),
        ((70, 50), (300, 50, 1), TIGHT),
    ],
)
def test_a_shared_operand_folds_and_can_update_in_place(gridgemm, a_shape, b_shape, flags):
    a, b = whole(*a_shape), whole(*b_shape)
    c = whole(*(a @ b).shape)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("A", data=a, chunks=(4,) * a.ndim, compression="gzip")
    save(B=b, C=c)
    in_place = ("-o", "in.h5:/C", "--overwrite", "--checkpoint", 60)  # which only a folded product takes
    gridgemm(*PRODUCT[:3], *ADD_C, *in_place, *flags, *REPORT, ranks=2)
    assert_same(load("in.h5"), a @ b - c)
    assert_same(load("in.h5", "A"), a)
    report = load_report()
    assert (report["pages"], report["shape"]["m"]) == (len(c), a_shape[-2])
    assert report["tflops"] == pytest.approx(2 * c.size * a_shape[-1] / report["seconds"]["multiply"] / 1e12)


@pytest.mark.parametrize(
    "flags",
    [
        ("--grid", "1x2", "--tile", 8),
        ("--math", "reproducible", "--memory", "512KiB", "--host-memory", "512KiB"),
    ],
)
def test_pages_take_turns_on_the_grid(gridgemm, flags):
    a, b, c = whole(1, 150, 90), whole(3, 140, 90), whole(150, 140)
    save(A=a, B=b, C=c)
    gridgemm(*PRODUCT, "--op-b", "t", *ADD_C, *flags, *REPORT, ranks=2)
    assert_same(load(), a @ b.swapaxes(1, 2) - c)
    assert load_report()["bytes_received"] > 0


def test_a_checkpoint_knows_the_extents_of_its_stack(gridgemm):
    a, b = whole(6, 100, 300), whole(300, 200)
    save(A=a, B=b)
    save("other.h5", A=a.reshape(3, 200, 300))
    flags = ("in.h5:/B", "-o", "out.h5", "--checkpoint", 0, "--math", "reproducible", *REPORT)
    gridgemm("multiply", "in.h5:/A", *flags, wrapper=injecting("0 rename 4 signal 15"), status=75)
    assert "6x100x300 and 300x200, not 3x200x300" in gridgemm.refuses("multiply", "other.h5", *flags)
    gridgemm("multiply", "in.h5:/A", *flags)
    assert load_report()["resumed_fraction"] > 0
    assert_same(load(), a @ b)


@pytest.mark.parametrize("flags", [(), ("--tile", 64)])
def test_one_spoilt_member_keeps_the_whole_group_out(gridgemm, flags):
    save_members({name: {"A": whole(90, 80), "B": whole(80, 70)} for name in ("first", "second")})
    spoilt = injecting("0 cblas 2 spoil 1")
    assert "in second, " in gridgemm.refuses(*PRODUCT, *flags, wrapper=spoilt, status=3)


def test_subset_regression_within_tight_caps(gridgemm, each_backend):
    a, b, y = whole(20000, 12), whole(6, 12, 5), whole(20000)
    subsets, mask = whole(6, 12) > 0, whole(20000, seed=1) > 1
    save(A=a, B=b, C=y, W=subsets, M=mask)
    run = gridgemm(*PRODUCT, *ADD_C, *WEIGHTS_AND_MASK, "--reduce", "sumsq", *TIGHT, *REPORT, ranks=2)
    assert_same(load(), ((a[mask] * subsets[:, None] @ b - y[mask, None]) ** 2).sum(1))
    assert f"6 pages with m = {mask.sum()} kept" in run.stdout
    report = load_report()
    assert [report[key] for key in ("pages", "rows_kept", "reduce")] == [6, mask.sum(), "sumsq"]
    assert report["verified"]
    assert report["memory"]["peak"] <= 256 * 1024
    assert 8 * mask.sum() <= report["host_memory"]["peak"] <= 512 * 1024
    with h5py.File("out.h5") as file:
        assert [file["C"].attrs[key] for key in ("inner", "rows", "reduce")] == [
            *WEIGHTS_AND_MASK[1::2],
            "sumsq",
        ]


def test_scaling_by_diagonals_needs_no_b(gridgemm):
    a, w = whole(40, 58, 3, kind="f32"), whole(40, 3)
    save(A=np.where(w[:, None] == 0, np.float32("nan"), a), W=w)
    gridgemm("multiply", "in.h5:/A", "--inner", "in.h5:/W", "-o", "out.h5")
    assert_same(load(), a * w[:, None])
    assert load().dtype == np.float64
    spoil("C", (39, 57, 2))
    gridgemm("verify", "in.h5:/A", "out.h5", "--inner", "in.h5:/W", status=3, ranks=2)


def test_large_and_many_small_members_replace_a_group_beside_their_inputs(gridgemm):
    b = whole(1024, 512, kind="f32")
    lefts = {f"m{i}": whole(1 + i % 3, 1024, kind="f32", seed=i) for i in range(30)}
    lefts["large"] = whole(1024, 1024, kind="f32")
    save_members({name: {"A": a} for name, a in lefts.items()} | {"stale": {"C": b}})
    save(B=b)
    gridgemm(*PRODUCT[:3], "-o", "in.h5:/C", "--overwrite", *REPORT, ranks=2)
    assert_members({name: a @ b for name, a in lefts.items()}, "in.h5")
    assert_members(lefts, "in.h5", "A")
    report = load_report()
    assert (report["pages"], report["shape"]["m"], report["verified"]) == (31, 1024, True)


def test_a_misfit_is_refused_once_on_many_ranks(gridgemm):
    save(A=whole(4, 2, 3), B=whole(5, 3, 6))
    message = gridgemm.refuses(*PRODUCT, ranks=3)
    assert "4x2x3" in message
    assert "5x3x6" in message


def test_generate_folds_a_stack(gridgemm):
    gridgemm("generate", "out.h5:/stack", "--shape", "5x7x3", "--tile", 4, ranks=2)
    gridgemm("generate", "out.h5", "--shape", "35x3")
    assert_same(load(name="stack"), load().reshape(5, 7, 3))
