"""gridgemm.matmul, on the arrays of each library."""

import linecache
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import TYPES, Arrays, integers

import gridgemm


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("orders", ["CCC", "FFF", "CFF", "FCC"])
def test_scales_and_adds_in_each_type_and_order(xp, dtype, orders):
    shapes = (150, 70), (70, 130), (150, 130)
    a, b, c = (integers(*shape, dtype=dtype).copy(order) for shape, order in zip(shapes, orders, strict=True))
    xp.expect(gridgemm.matmul(xp(a), xp(b)), a @ b)
    out = xp(c)
    assert gridgemm.matmul(xp(a), xp(b), out=out, alpha=2, beta=-3) is out
    xp.expect(out, 2 * a @ b - 3 * c)


def test_real_values_are_within_the_error_bound(xp):
    a, b = np.random.default_rng(0).normal(size=(2, 200, 200))
    error = abs(xp.host(gridgemm.matmul(xp(a), xp(b))) - a @ b)
    assert (error <= 2 * 200 * np.finfo(float).eps * (abs(a) @ abs(b))).all()


VIEWS = {
    "padded": lambda x: x[3:23, 5:25],
    "transposed": lambda x: x[3:23, 5:25].T,
    "every other row": lambda x: x[::2, :20],
    "every other element": lambda x: x[::2, 1::2],
    "reversed": lambda x: x[19::-1, :20],
}


@pytest.mark.parametrize("name", VIEWS)
def test_takes_views_and_writes_only_inside_them(xp, name):
    if name == "reversed" and xp.name == "torch":
        pytest.skip("PyTorch has no negative strides")
    view = VIEWS[name]
    a, b, c = (integers(40, 40, seed=seed) for seed in range(3))
    whole = xp(c)
    gridgemm.matmul(view(xp(a)), view(xp(b)), out=view(whole), beta=1)
    view(c)[...] += view(a) @ view(b)
    xp.expect(whole, c)


def test_takes_broadcast_arrays(xp):
    row, b = integers(1, 6), integers(6, 4)
    xp.expect(gridgemm.matmul(xp.module.broadcast_to(xp(row), (5, 6)), xp(b)), np.tile(row, (5, 1)) @ b)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("float32", "float64", "float64"),
        ("float64", "complex64", "complex128"),
        ("int8", "float32", "float32"),
        ("int64", "float32", "float64"),
        ("int8", "int8", "float64"),
        ("bool", "bool", "float64"),
        ("float16", "float16", "float32"),
    ],
)
def test_promotes_types(xp, left, right, result):
    a, b = integers(5, 300, dtype=left), integers(300, 4, dtype=right)
    xp.expect(gridgemm.matmul(xp(a), xp(b)), a.astype(result) @ b.astype(result))


def test_a_complex_alpha_makes_the_result_complex(xp):
    a = integers(4, 4, dtype="float32")
    xp.expect(gridgemm.matmul(xp(a), xp(a), alpha=2j), (2j * a @ a).astype("complex64"))


@pytest.mark.parametrize(("operands", "result"), [("float64", "float32"), ("float32", "complex128")])
def test_out_may_have_another_type(xp, operands, result):
    a, c = integers(4, 4, dtype=operands), integers(4, 4, dtype=result, seed=1)
    xp.expect(gridgemm.matmul(xp(a), xp(a), out=xp(c), beta=2), (a @ a + 2 * c).astype(result))


@pytest.mark.parametrize(
    ("left", "right"),
    [((7,), (7, 3)), ((3, 7), (7,)), ((3, 1), (1, 4)), ((0, 7), (7, 3)), ((3, 7), (7, 0)), ((3, 0), (0, 4))],
)
def test_vectors_and_empty_shapes(xp, left, right):
    a, b = integers(*left), integers(*right)
    xp.expect(gridgemm.matmul(xp(a), xp(b)), a @ b)
    c = integers(*(a @ b).shape, seed=1)
    xp.expect(gridgemm.matmul(xp(a), xp(b), out=xp(c), beta=2), a @ b + 2 * c)


def test_two_vectors_give_a_scalar(xp):
    a = integers(9, 2)
    columns = xp(a)
    result = gridgemm.matmul(columns[:, 0], columns[:, 1])
    assert type(result) is type(columns[:, 0] @ columns[:, 1])
    assert result.shape == ()
    assert float(result) == a[:, 0] @ a[:, 1]
    out = gridgemm.matmul(columns[:, 0], columns[:, 1], out=xp(np.array(5.0)), beta=1)
    assert float(out) == float(result) + 5


def test_out_may_overlap_an_operand(xp):
    a, b = integers(200, 200), integers(200, 200, seed=1)
    x = xp(a)
    xp.expect(gridgemm.matmul(x, xp(b), out=x, beta=1), a @ b + a)


def test_out_is_not_read_when_beta_is_0(xp):
    a = integers(8, 8)
    xp.expect(gridgemm.matmul(xp(a), xp(a), out=xp(np.full((8, 8), np.nan)), check=False), a @ a)


def test_a_tolerance_below_the_native_bound_is_kept(xp):
    # Summed in any order of fewer than 512 parts, some of the small terms are lost beside the large one.
    a = np.full((3, 4096), 2.0**-27)
    a[:, 0] = 1
    error = xp.host(gridgemm.matmul(xp(a), xp(a.T), tolerance=1e-16)) - 1 - 4095 * 2.0**-54
    assert np.abs(error).max() <= 1e-16 + 2.0**-53


def test_reproducible_math_does_not_depend_on_the_order_of_k(xp):
    a, b = np.random.default_rng(0).normal(size=(2, 64, 64))
    shuffle = np.random.default_rng(1).permutation(64)
    first = xp.host(gridgemm.matmul(xp(a), xp(b), math="reproducible"))
    xp.expect(gridgemm.matmul(xp(a[:, shuffle]), xp(b[shuffle]), math="reproducible"), first)
    np.testing.assert_allclose(first, a @ b, atol=1e-12)


def test_threads_may_multiply_and_release_at_once(xp):
    def multiply(seed):
        a = integers(90, 90, seed=seed)
        if seed % 8 == 7:
            gridgemm.release()
        xp.expect(gridgemm.matmul(xp(a), xp(a)), a @ a)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(multiply, range(24)))


def test_takes_lists_and_odd_numpy_arrays():
    a = integers(3, 3)
    unaligned = np.frombuffer(b"." + a.tobytes(), offset=1).reshape(3, 3)
    records = np.zeros((3, 3), [("value", "f8"), ("flag", "i1")])
    records["value"] = a
    for odd in a.tolist(), a.astype(">f8"), unaligned, records["value"]:
        np.testing.assert_array_equal(gridgemm.matmul(odd, odd), a @ a, strict=True)


@pytest.mark.parametrize("order", "CF")
def test_copies_no_array_that_it_can_read_in_place(order):
    a = integers(400, 500).copy(order)[:, :400]
    a.flags.writeable = False
    out = np.empty((400, 400), order=order)
    gridgemm.matmul(a[:1, :1], a[:1, :1])
    tracemalloc.start()
    gridgemm.matmul(a, a.T, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < out.nbytes / 10
    np.testing.assert_array_equal(out, a @ a.T)


@pytest.mark.parametrize(("alpha", "call"), [(1, "_core.gemm_dense("), (2, "_core.gemm(")])
def test_other_threads_run_during_a_product(alpha, call):
    a = np.ones((1000, 1000))
    gridgemm.matmul(a, a)
    thread = threading.Thread(target=lambda: gridgemm.matmul(a, a, alpha=alpha))
    lines = set()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so the thread is seen only where it lets go of the GIL itself
    try:
        thread.start()
        while frame := sys._current_frames().get(thread.ident):
            lines.add(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
            time.sleep(1e-4)
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    assert any(call in line for line in lines)


SQUARE = np.ones((3, 3))


@pytest.fixture
def short_calls(monkeypatch):
    """The extension's calls on the short route."""
    calls, gemm_dense = [], gridgemm._core.gemm_dense

    def recorded(*arguments):
        calls.append(arguments[1:4])
        gemm_dense(*arguments)

    monkeypatch.setattr(gridgemm._core, "gemm_dense", recorded)
    return calls


def by_the_general_route(a, b, **options):
    """A group never takes the short one."""
    return gridgemm.matmul([a], [b], **options)[0]


def inexact(*shape, dtype="float64", seed=0):
    """Values whose products show the order of summation."""
    return integers(*shape, dtype=dtype, seed=seed) / 7


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_both_routes_give_the_same_bits(xp, short_calls, dtype, orders):
    shapes = (37, 50, 23), (1, 50, 23), (37, 50, 1), (37, 1, 23), (1, 50, 1), (1, 1, 1)
    for m, k, n in shapes:
        a = xp(inexact(m, k, dtype=dtype).copy(orders[0]))
        b = xp(inexact(k, n, dtype=dtype, seed=1).copy(orders[1]))
        result = gridgemm.matmul(a, b)
        xp.expect(result, xp.host(by_the_general_route(a, b)))
        assert xp.host(result).flags.c_contiguous
    assert len(short_calls) == len(shapes)


@pytest.mark.parametrize("options", [{"math": "reproducible"}, {"tolerance": 1e-16}, {"check": False}])
def test_both_routes_take_the_same_options(xp, short_calls, options):
    a, b = xp(inexact(30, 300)), xp(inexact(300, 20))
    xp.expect(gridgemm.matmul(a, b, **options), xp.host(by_the_general_route(a, b, **options)))
    assert len(short_calls) == 1


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("shape", [(37, 301), (301, 299)])
def test_both_routes_make_a_gram_matrix_exactly_symmetric(xp, short_calls, dtype, shape):
    a = xp(inexact(*shape, dtype=dtype))
    for x, y in (a, a.T), (a.T, a):
        result = gridgemm.matmul(x, y)
        xp.expect(result, xp.host(result).T)
        xp.expect(result, xp.host(by_the_general_route(x, y)))
    assert len(short_calls) == 2


def test_the_short_route_leaves_other_calls_alone(xp, short_calls):
    a = integers(6, 6)
    x = xp(a)
    for left, options, wanted in [
        (x, {"alpha": 2}, 2 * a @ a),
        (x, {"op_a": "t"}, a.T @ a),
        (x, {"op_b": "t"}, a @ a.T),
        (x, {"out": xp(a)}, a @ a),
        (x, {"c": x, "beta": 1}, a @ a + a),
        (x, {"inner": x[0]}, a * a[0] @ a),
        (x, {"rows": a[0] > 0}, a[a[0] > 0] @ a),
        (x, {"reduce": "sum"}, (a @ a).sum(axis=0)),
        (x[::2], {}, a[::2] @ a),
        (x[:0], {}, a[:0] @ a),
        (x[0], {}, a[0] @ a),
        (x[None], {}, a[None] @ a),
        (xp(a.astype("float32")), {}, a @ a),
    ]:
        xp.expect(gridgemm.matmul(left, x, **options), wanted)
    assert not short_calls


@pytest.mark.parametrize("options", [{"math": "quick"}, {"math": "tf32"}, {"tolerance": 0}, {"math": 1}])
def test_both_routes_raise_the_same_errors(xp, options):
    a = xp(SQUARE)
    with pytest.raises((gridgemm.BadInputError, TypeError)) as general:
        gridgemm.matmul(a, a, out=xp(SQUARE), **options)
    with pytest.raises(general.type) as short:
        gridgemm.matmul(a, a, **options)
    assert str(short.value) == str(general.value)


@pytest.mark.parametrize(
    ("a", "options", "words"),
    [
        (np.ones((3, 4)), {}, "as many columns"),
        (2.0, {}, "at least 1 dimension"),
        (SQUARE.astype(str), {}, "cannot be multiplied"),
        (SQUARE.astype(np.longdouble), {}, "not float128"),
        (np.ma.masked_equal(SQUARE, 1), {}, "masked"),
        (SQUARE, {"beta": 1}, "out must be given"),
        (SQUARE, {"alpha": np.nan}, "alpha"),
        (SQUARE, {"math": "quick"}, "one of: native fast"),
        (SQUARE, {"math": "tf32"}, "f32"),
        (SQUARE, {"math": "native", "tolerance": 1e-9}, "`tolerance` needs"),
        (SQUARE, {"tolerance": 0}, "`tolerance` must be"),
        (SQUARE, {"out": np.ones((3, 4))}, "out has shape"),
        (SQUARE, {"out": np.ones((3, 3), int)}, "cannot hold"),
        (SQUARE, {"out": np.ones((3, 3)), "alpha": 1j}, "cannot hold"),
        (SQUARE, {"out": np.broadcast_to(1.0, (3, 3))}, "read-only"),
    ],
)
def test_bad_input_is_a_value_error_and_changes_nothing(a, options, words):
    with pytest.raises(ValueError, match=words) as caught:
        gridgemm.matmul(a, SQUARE, **options)
    assert isinstance(caught.value, gridgemm.BadInputError)
    assert (options.get("out", SQUARE) == 1).all()
    assert (gridgemm.matmul(SQUARE, SQUARE) == 3).all()


def test_out_must_be_an_array():
    with pytest.raises(TypeError, match="out must be an array"):
        gridgemm.matmul(SQUARE, SQUARE, out=SQUARE.tolist())


def test_does_not_copy_an_unknown_device_array_to_the_host():
    class OnDevice:
        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(gridgemm.BadInputError, match="from_dlpack"):
        gridgemm.matmul(OnDevice(), SQUARE)


def test_reads_conjugated_and_negated_tensors(torch_xp):
    a, b = integers(6, 5, dtype="complex128"), integers(6, 4, dtype="complex128")
    x, y = torch_xp(a), torch_xp(b)
    torch_xp.expect(gridgemm.matmul(x.mH, y.conj()), a.conj().T @ b.conj())
    negated = x.conj().imag[:, :1]
    assert negated.is_neg()
    torch_xp.expect(gridgemm.matmul(negated.T, y.real), -a.imag[:, :1].T @ b.real)


def test_writes_a_conjugated_tensor(torch_xp):
    a, c = integers(5, 5, dtype="complex64"), integers(5, 5, dtype="complex64", seed=1)
    out = gridgemm.matmul(torch_xp(a), torch_xp(a), out=torch_xp(c).conj(), beta=1j)
    torch_xp.expect(out, a @ a + 1j * c.conj())


def test_promotes_bfloat16(torch_xp):
    a = integers(5, 5, dtype="float32")
    torch_xp.expect(gridgemm.matmul(torch_xp(a).bfloat16(), torch_xp(a).bfloat16()), a @ a)


def test_never_loses_a_gradient_silently(torch_xp):
    a = integers(4, 4)
    weights, saved = torch_xp(a).requires_grad_(), torch_xp(a)
    with pytest.raises(gridgemm.BadInputError, match="requires grad"):
        gridgemm.matmul(weights, saved)
    loss = (weights * saved).sum()
    with torch_xp.module.no_grad():
        torch_xp.expect(gridgemm.matmul(weights, weights, out=saved), a @ a)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch_xp.module.inference_mode():
        torch_xp.expect(gridgemm.matmul(weights, weights, out=torch_xp(a)), a @ a)


def test_refuses_sparse_tensors_and_mixed_libraries(torch_xp):
    with pytest.raises(gridgemm.BadInputError, match="dense"):
        gridgemm.matmul(torch_xp(SQUARE).to_sparse(), torch_xp(SQUARE))
    with pytest.raises(gridgemm.BadInputError, match="b from NumPy"):
        gridgemm.matmul(torch_xp(SQUARE), SQUARE)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["numpy", "cupy", "torch-cuda"])
@pytest.mark.parametrize("math", ["native", "fast"])
def test_a_large_product_runs_on_the_gpu(library, math):
    xp = Arrays(library)
    a, b, probe = integers(4100, 3900), integers(4000, 3900), integers(4000, 3)
    c = xp.host(gridgemm.matmul(xp(a), xp(b).T, math=math))
    np.testing.assert_array_equal(c @ probe, a @ (b.T @ probe))
    assert {context.backend for context in gridgemm._matmul._contexts.values()} == {"cuda"}


@pytest.mark.gpu
@pytest.mark.exclusive
def test_a_context_that_is_in_use_makes_do_with_what_cupy_leaves():
    cupy = pytest.importorskip("cupy")
    a, b = (cupy.random.default_rng(seed).standard_normal((12288, 12288)) for seed in (0, 1))
    c, probe = cupy.empty_like(a), cupy.ones(12288)
    expected = (a @ (b @ probe)).get()
    gridgemm.release()
    gridgemm.matmul(a[:4096, :4096], b[:4096, :4096])
    # Given the room, the product's scratch would be larger than what is left.
    ballast = cupy.cuda.Memory(cupy.cuda.Device().mem_info[0] - (1 << 30))
    try:
        gridgemm.matmul(a, b, out=c)
    finally:
        del ballast
        gridgemm.release()
    np.testing.assert_allclose((c @ probe).get(), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("dtype", ["float64", "int32"])  # the short route, and the general one
def test_follows_the_current_stream(device_xp, dtype):
    a = integers(256, 256, dtype=dtype)
    ready, late = device_xp(a), device_xp(np.zeros_like(a))
    stream, _ = device_xp.new_stream()
    with stream:
        # The first round loads kernels and allocates, either of which may wait for the whole GPU.
        for sign in (1, -1):
            device_xp.synchronize()
            device_xp.stall()
            late[...] = sign * ready
            device_xp.expect(gridgemm.matmul(late, ready), sign * (a @ a).astype(float))
