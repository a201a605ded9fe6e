"""gridgemm.matmul on stacks and groups, with weights, masks and reductions."""

import tracemalloc

import numpy as np
import pytest
from arrays import TYPES, integers

import gridgemm
from gridgemm import BadInputError


@pytest.fixture
def outcomes(monkeypatch):
    """What each call of the extension has reported."""
    calls, gemm = [], gridgemm._core.gemm

    def recorded(*arguments):
        calls.append(gemm(*arguments))
        return calls[-1]

    monkeypatch.setattr(gridgemm._core, "gemm", recorded)
    # The short route reports nothing.
    monkeypatch.setattr(gridgemm._matmul, "_short_route", lambda *_: None)
    return calls


def turned(stack):
    """The same values, in pages that are transposed views."""
    return stack.swapaxes(-1, -2).copy().swapaxes(-1, -2)


def reduced(product, reduce):
    if reduce is None:
        return product
    return (product if reduce == "sum" else (product * product.conj()).real).sum(axis=-2)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((4, 5, 7), (4, 7, 3)),
        ((4, 5, 7), (7, 3)),
        ((5, 7), (4, 7, 3)),
        ((1, 5, 7), (4, 7, 3)),
        ((4, 5, 7), (4, 7, 1)),
        ((4, 5, 7), (7,)),
        ((7,), (4, 7, 3)),
        ((5, 7), (4, 7, 1)),
        ((4, 1, 7), (4, 7, 1)),
        ((4, 5, 1), (4, 1, 3)),
        ((2, 3, 5, 7), (2, 3, 7, 4)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((0, 5, 7), (7, 3)),
        ((2, 0, 5, 7), (1, 7, 3)),
        ((4, 0, 7), (4, 7, 3)),
        ((4, 5, 0), (4, 0, 3)),
        ((4, 5, 7), (4, 7, 0)),
    ],
)
def test_broadcasts_as_numpy_does(xp, left, right):
    a, b = integers(*left), integers(*right, seed=1)
    xp.expect(gridgemm.matmul(xp(a), xp(b)), a @ b)
    c = integers(*(a @ b).shape, seed=2)
    xp.expect(gridgemm.matmul(xp(a), xp(b), out=xp(c), alpha=3, beta=2), 3 * a @ b + 2 * c)
    xp.expect(gridgemm.matmul(xp(a), xp(b), c=xp(c), beta=2), a @ b + 2 * c)


VIEWS = {
    "padded rows": lambda x: x[:3, :, :6],
    "padded pages": lambda x: x[:3, :4, :4],
    "transposed pages": lambda x: x[:3].swapaxes(1, 2),
    "every other page": lambda x: x[::2],
    "pages innermost": lambda x: x[:, :, :3].swapaxes(0, 2),
    "pages between the rows": lambda x: x[:, :3, :6].swapaxes(0, 1),
    "one row of each": lambda x: x[:, 2:3],
    "one column of each": lambda x: x[:, :, 2:3],
}


@pytest.mark.parametrize("name", VIEWS)
def test_takes_views_of_stacks_and_writes_only_inside_them(xp, name):
    view = VIEWS[name]
    a, c = integers(6, 6, 8), integers(6, 6, 8, seed=1)
    pages, _, k = view(a).shape
    b, whole = integers(pages, k, k), xp(c)
    gridgemm.matmul(view(xp(a)), xp(b), out=view(whole), beta=1)
    view(c)[...] += view(a) @ b
    xp.expect(whole, c)


@pytest.mark.parametrize("dtype", TYPES)
def test_random_products_agree_with_numpy(xp, dtype):
    random = np.random.default_rng(TYPES.index(dtype))

    def stack(*shape):
        batch = [(), (1,), (pages,), (pages,)][random.integers(4)]
        values = integers(*batch, *shape, dtype=dtype, seed=random.integers(99))
        return turned(values) if values.ndim > 1 and random.integers(2) else values

    for _ in range(60):
        pages, m, n, k = random.integers(1, 7, 4)
        a, b, inner = stack(m, k), stack(k, n), stack(k)
        options, product = {"alpha": 2}, 2 * a
        if weighted := random.integers(2):
            options["inner"], product = xp(inner), product * inner[..., None, :]
        if weighted and random.integers(2):
            b, n = None, k
        else:
            product = product @ b
        if random.integers(2):
            c = stack(m, random.choice([n, 1]))
            options["c"], options["beta"], product = xp(c), -1, product - c
        if random.integers(2):
            rows = random.random(m) < 0.6
            options["rows"], product = xp(rows), product[..., rows, :]
        reduce = [None, "sum", "sumsq"][random.integers(3)]
        result = gridgemm.matmul(xp(a), None if b is None else xp(b), reduce=reduce, **options)
        xp.expect(result, reduced(product, reduce))


@pytest.mark.parametrize("weights", ["bool", "int64", "float32"])
def test_a_zero_weight_drops_nan_and_whole_weights_keep_the_type(xp, weights):
    a, b = integers(5, 6, dtype="float32"), integers(3, 6, 4, dtype="float32")
    inner = np.array([[1, 0, 2, 0, 1, 0], [0, 0, 1, 3, 0, 0], [0, 0, 0, 0, 0, 0]], weights)
    scaled = a * inner[:, None].astype("float32")
    wanted = scaled @ b
    a[:, 1], a[2, 5], b[inner == 0] = np.nan, np.inf, np.nan
    xp.expect(gridgemm.matmul(xp(a), xp(b), inner=xp(inner)), wanted)
    xp.expect(gridgemm.matmul(xp(a), inner=xp(inner)), scaled)


def test_other_weights_and_c_promote_the_type(xp):
    a, other = integers(5, 5, dtype="float32"), integers(5, dtype="complex128")
    xp.expect(gridgemm.matmul(xp(a), inner=xp(other)), a * other)
    xp.expect(gridgemm.matmul(xp(a), xp(a), c=xp(other), beta=1), a @ a + other[:, None])


@pytest.mark.parametrize("reduce", [None, "sum", "sumsq"])
@pytest.mark.parametrize("kept", [[], [1, 4]])
def test_dropped_rows_may_hold_nan_and_may_be_all(xp, kept, reduce):
    a, b, y = integers(6, 5), integers(3, 5, 2), integers(6)
    wanted = reduced(a[kept] @ b - y[kept, None], reduce)
    rows = np.isin(range(6), kept)
    a[~rows], y[~rows] = np.nan, np.nan
    for mask in xp(rows), rows, rows.tolist():
        out = xp(np.full(wanted.shape, np.nan))
        gridgemm.matmul(xp(a), xp(b), out=out, c=xp(y), beta=-1, rows=mask, reduce=reduce)
        xp.expect(out, wanted)


def test_vectors_lose_their_axes_under_weights_and_reductions(xp):
    a, x, y, inner = integers(3, 6, 5), integers(5), integers(3, 6), integers(3, 5)
    result = gridgemm.matmul(xp(a), xp(x), c=xp(y), beta=-1, reduce="sumsq")
    xp.expect(result, ((a @ x - y) ** 2).sum(axis=1))
    assert float(gridgemm.matmul(xp(a[0]), xp(x), reduce="sum")) == (a[0] @ x).sum()
    xp.expect(gridgemm.matmul(xp(x), inner=xp(inner)), x * inner)
    xp.expect(gridgemm.matmul(xp(x), xp(x), inner=xp(inner)), inner @ x**2)


def test_the_squared_error_of_a_good_fit_is_accurate(xp):
    random = np.random.default_rng(0)
    x, rows = random.normal(size=(3000, 12)), random.random(3000) < 0.4
    y = x[:, :3] @ [5.0, -2.0, 3.0] + 1e-7 * random.normal(size=3000)
    subsets = random.random((8, 12)) < 0.5
    subsets[:, :3] = True
    fits = np.full((8, 12, 1), np.nan)
    for fit, subset in zip(fits, subsets, strict=True):
        fit[subset, 0] = np.linalg.lstsq(x[rows][:, subset], y[rows], rcond=None)[0]
    errors = gridgemm.matmul(
        xp(x), xp(fits), inner=xp(subsets), rows=xp(rows), c=xp(y), beta=-1, reduce="sumsq"
    )
    wanted = reduced(x[rows].astype(np.longdouble) @ np.nan_to_num(fits) - y[rows, None], "sumsq")
    # These are 1e-16 of y @ y, so an expansion of the square would leave no digit.
    np.testing.assert_allclose(xp.host(errors), wanted.astype(float), rtol=1e-7)


def test_operands_may_be_transposed_or_conjugated(xp):
    a, b = integers(3, 7, 5, dtype="complex64"), integers(4, 7, dtype="complex64")
    xp.expect(gridgemm.matmul(xp(a), xp(b), op_a="c", op_b="t"), a.conj().swapaxes(1, 2) @ b.T)
    xp.expect(gridgemm.matmul(xp(b[0]), xp(b[1:]), op_a="c", op_b="c"), (b[1:] @ b[0]).conj())


def test_reads_conjugated_stacks_of_tensors(torch_xp):
    a, inner = integers(3, 6, 5, dtype="complex128"), integers(3, 6, dtype="complex128")
    x = torch_xp(a)
    wanted = a.conj().swapaxes(1, 2) * inner.conj()[:, None] @ a
    torch_xp.expect(gridgemm.matmul(x.mH, x, inner=torch_xp(inner).conj()), wanted)
    torch_xp.expect(gridgemm.matmul(x.conj(), x, op_a="c"), a.swapaxes(1, 2) @ a)


def test_out_may_be_c_or_overlap_anything(xp):
    a, b, c = (integers(4, 5, 5, seed=seed) for seed in range(3))
    z = xp(c)
    xp.expect(gridgemm.matmul(xp(a), xp(b), out=z, c=z, beta=2), a @ b + 2 * c)
    z = xp(c)
    xp.expect(gridgemm.matmul(xp(a), xp(b), out=z, c=z[1, :, 0], beta=1), a @ b + c[1, :, :1])
    z = xp(c)
    xp.expect(gridgemm.matmul(xp(a), out=z, inner=z[0, 0]), a * c[0, 0])


STACK = integers(40, 60, 60)
IN_PLACE = {
    "stacks": (STACK, STACK + 1),
    "transposed pages": (turned(STACK), STACK),
    "padded rows": (STACK[:, :, :50], turned(STACK)[:, :50]),
    "a broadcast page": (np.broadcast_to(STACK[0], STACK.shape), STACK),
    "two broadcast pages": (np.broadcast_to(STACK[0], STACK.shape), np.broadcast_to(STACK[1], STACK.shape)),
    "four dimensions": (STACK.reshape(5, 8, 60, 60), turned(STACK.reshape(5, 8, 60, 60))),
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_copies_no_stack_that_it_can_read_in_place(name):
    a, b = IN_PLACE[name]
    out = turned(np.zeros_like(a @ b))
    gridgemm.matmul(a, b)
    tracemalloc.start()
    gridgemm.matmul(a, b, out=out, c=STACK[0, 0], beta=1, inner=np.ones(a.shape[-1]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < STACK.nbytes / 10
    np.testing.assert_array_equal(out, a @ b + STACK[0, 0][:, None])


GRAM_OPERANDS = {
    "in place": lambda x: x,
    "copied for its strides": lambda x: x[::2, ::2],
    "real part": lambda x: x.real,
}


@pytest.mark.parametrize("name", GRAM_OPERANDS)
def test_a_gram_matrix_is_recognised_and_exactly_symmetric(xp, outcomes, name):
    whole = np.random.default_rng(0).normal(size=(90, 70, 2)) @ [1, 1j]
    a, x = GRAM_OPERANDS[name](whole), GRAM_OPERANDS[name](xp(whole))
    symmetric, hermitian = xp.host(gridgemm.matmul(x.T, x)), xp.host(gridgemm.matmul(x, x, op_b="c"))
    np.testing.assert_allclose(symmetric, a.T @ a, atol=1e-12)
    np.testing.assert_allclose(hermitian, a @ a.conj().T, atol=1e-12)
    assert (symmetric == symmetric.T).all()
    assert (hermitian == hermitian.conj().T).all()
    gridgemm.matmul(x.T, x + 1)
    # Only PyTorch conjugates without a copy.
    gridgemm.matmul(x, x.conj().T if xp.name == "torch" else x.T)
    assert [outcome.gram for (outcome,) in outcomes] == [True, True, False, True]


def test_a_group_is_one_call(xp, outcomes):
    shapes = (3, 4, 5), (20, 1, 7), (0, 2, 2), (6, 6, 6), (2, 0, 3)
    a = [integers(m, k, dtype=TYPES[m % 4]) for m, k, _ in shapes] + [integers(2, 3, 4), integers(0, 3, 4)]
    b = [integers(k, n, dtype="float32") for _, k, n in shapes] + [integers(4), integers(4, 2)]
    results = gridgemm.matmul([xp(x) for x in a], tuple(xp(x) for x in b), alpha=2)
    assert len(outcomes) == 1
    for result, x, y in zip(results, a, b, strict=True):
        xp.expect(result, 2 * x @ y)
    assert (gridgemm.matmul([], []), gridgemm.matmul({}, {})) == ([], {})


def test_dicts_match_by_name_and_a_plain_array_serves_all(xp):
    a, b, y = {"p": integers(5, 4), "q": integers(9, 4)}, integers(4, 3), {"q": integers(9), "p": integers(5)}
    rows = {"p": None, "q": y["q"] > 0}
    out = {name: xp(np.zeros(3)) for name in "qp"}
    on_a, on_y = ({name: xp(x) for name, x in group.items()} for group in (a, y))
    results = gridgemm.matmul(on_a, xp(b), out=out, c=on_y, beta=-1, rows=rows, reduce="sum")
    assert list(results) == ["p", "q"]
    assert all(results[name] is out[name] for name in out)
    xp.expect(out["p"], (a["p"] @ b - y["p"][:, None]).sum(axis=0))
    xp.expect(out["q"], (a["q"] @ b - y["q"][:, None])[rows["q"]].sum(axis=0))


def test_a_members_out_may_be_anothers_operand(xp):
    a = [integers(6, 6, seed=seed) for seed in range(3)]
    x = [xp(member) for member in a]
    gridgemm.matmul(x, x, out=x[1:] + x[:1], beta=1)
    for i in range(3):
        xp.expect(x[i], a[i - 1] @ a[i - 1] + a[i])


def test_it_takes_the_shapes_that_files_do(xp):
    a, b, w = integers(5, 4), integers(4, 3, seed=1), integers(4, 1, seed=2)
    mask = np.array([1, 0, 0, 1, 1])
    xp.expect(gridgemm.matmul(xp(a[0]), xp(b), reduce="sumsq"), (a[0] @ b) ** 2)
    xp.expect(gridgemm.matmul(xp(a), xp(b), inner=xp(w)), a * w.T @ b)
    for rows in mask, mask * 0.5, mask[:, None], mask[None] == 1:
        xp.expect(gridgemm.matmul(xp(a), xp(b), rows=rows), a[mask == 1] @ b)


A, B = np.ones((2, 5, 4)), np.ones((4, 3))


@pytest.mark.parametrize(
    ("a", "b", "options", "words"),
    [
        (A, np.ones((3, 4, 3)), {}, "a has shape (2, 5, 4), and b has shape (3, 4, 3)"),
        (A, B, {"op_b": "t"}, "a has shape (2, 5, 4), and b has shape (3, 4)"),
        (A, B, {"op_a": "h"}, "op_a is 'h'"),
        (A, None, {}, "only with `inner`"),
        (A, B, {"inner": np.ones(5)}, "a has shape (2, 5, 4), and inner has shape (5,)"),
        (
            A[0],
            np.ones((2, 4, 3)),
            {"inner": np.ones((3, 4))},
            "b has shape (2, 4, 3), and inner has shape (3, 4)",
        ),
        (A, B, {"inner": 2}, "inner has shape ()"),
        (A, B, {"inner": np.array(list("abcd"))}, "cannot be multiplied"),
        (A, B, {"rows": np.ones(4, bool)}, "a has shape (2, 5, 4), and rows has shape (4,)"),
        (A, B, {"rows": np.arange(5)}, "mask of bools"),
        (A, B, {"rows": np.full(5, np.nan)}, "without NaN"),
        (A[0, 0], B, {"rows": np.ones(1, bool)}, "a vector has no rows"),
        (A, B, {"reduce": "max"}, "one of: sum sumsq"),
        (A, B, {"c": np.ones(3), "beta": 1}, "c has shape (3,), and the product is 2x5x3"),
        (A, B, {"c": np.ones((3, 5, 3)), "beta": 1}, "a has shape (2, 5, 4), and c has shape (3, 5, 3)"),
        (A, B, {"out": np.ones((2, 3)), "beta": 1, "reduce": "sum"}, "so c must be given"),
        (
            A,
            B,
            {"out": np.ones((2, 5, 3)), "reduce": "sum"},
            "out has shape (2, 5, 3), and the result (2, 3)",
        ),
        ([A, A], [B], {}, "a has 2 members, and b 1"),
        ({"p": A, "q": A}, {"q": B, "r": B}, {}, "only a has ['p'], and only b has ['r']"),
        ([A], {0: B}, {}, "a is a list, and b a dict"),
        (
            {"p": A, "q": A},
            {"p": B, "q": B.T},
            {},
            "member 'q': the shapes do not fit: a has shape (2, 5, 4), and b has shape (3, 4)",
        ),
        ([A, A], B, {"out": np.ones((2, 5, 3))}, "cannot share one out"),
    ],
)
def test_misfits_are_named_and_change_nothing(a, b, options, words):
    with pytest.raises(BadInputError) as caught:
        gridgemm.matmul(a, b, **options)
    assert words in str(caught.value)
    assert (options.get("out", A) == 1).all()
