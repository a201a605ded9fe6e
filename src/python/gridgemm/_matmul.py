"""Products of one process's own arrays."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgemm import _core, _mpi
from gridgemm._arrays import TYPE_NAMES, as_dense, common_type
from gridgemm._batches import Product, multiply
from gridgemm._context import Context, Math
from gridgemm._errors import BadInputError
from gridgemm._groups import Group
from gridgemm._libraries import Library, library_of
from gridgemm._matrix import Matrix, Stack
from gridgemm._products import Op, Reduce, reduction_name
from gridgemm._shapes import form_of


class _OwnContext(Context):
    """Of this process alone: on one GPU, or with None on whatever there is."""

    def __init__(self, gpu: int | None) -> None:
        _mpi.require()
        from mpi4py import MPI

        # The job's other ranks need the node's other GPUs.
        self._one_worker = MPI.COMM_WORLD.size > 1
        if gpu is None:
            super().__init__(MPI.COMM_SELF)
        else:
            super().__init__(MPI.COMM_SELF, backend="cuda", devices=[gpu])


_contexts: dict[int | None, Context] = {}
_contexts_lock = threading.Lock()


def _context_for(gpu: int | None) -> Context:
    if known := _contexts.get(gpu):
        return known
    with _contexts_lock:
        if gpu not in _contexts:
            _contexts[gpu] = _OwnContext(gpu)
        return _contexts[gpu]


def release() -> None:
    """Frees all that `matmul` keeps between calls. A call that is running keeps its share until it ends."""
    with _contexts_lock:
        _contexts.clear()


def matmul(
    a: Any,
    b: Any = None,
    /,
    *,
    out: Any = None,
    c: Any = None,
    alpha: complex = 1,
    beta: complex = 0,
    op_a: Op = "n",
    op_b: Op = "n",
    inner: Any = None,
    rows: Any = None,
    reduce: Reduce | None = None,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Any:
    """reduce(alpha * op_a(a)[rows] @ diag(inner) @ op_b(b) + beta * c[rows]), for NumPy, CuPy or PyTorch.

    Vectors, matrices and stacks of them broadcast as in numpy.matmul. `c` is by default `out`, and a vector
    of length m serves all columns. A zero in `inner` drops its column of a and its row of b, even with NaN.
    `rows` is a mask. Lists or dicts of arrays are a group of independent products, and give a list or dict.

    With a `tolerance`, an entry may err by that times the 2-norms of its row and its column, besides its own
    rounding.

    The result is `out`, or a new array of the operands' library on their device. On a GPU the product follows
    what is on the current stream. It is complete on return, and one that fails the check raises CheckError.
    Under mpirun each rank multiplies its own arrays.
    """
    alpha, beta = complex(alpha), complex(beta)
    no_extras = out is None and c is None and inner is None and rows is None and reduce is None
    if no_extras and alpha == 1 and beta == 0 and op_a == "n" and op_b == "n":
        result = _short_route(a, b, math, tolerance, check)
        if result is not None:
            return result

    call = _Call(alpha, beta, {"a": op_a, "b": op_b}, reduction_name(reduce))
    group = Group({"a": a, "b": b, "c": c, "inner": inner, "rows": rows, "out": out}, _is_array)
    group.require_own("out")
    members = group.each(call.prepare)
    if library := call.library:
        with library.on_device():
            options = _core.GemmOptions(math, tolerance, bool(check), library.streams())
            products = [product for product, _, _ in members]
            for product, _, given in members:
                if given is not None:
                    library.note_write(product.result)
            multiply(
                _context_for(library.gpu), library, products, call.alpha, call.beta, call.reduce, options
            )
    return group.answer(
        [(new if new.ndim else new[()]) if given is None else given for _, new, given in members]
    )


def _short_route(a: Any, b: Any, math: Math, tolerance: float | None, check: bool) -> Any:
    """a @ b for contiguous matrices of one library and type, and None for all else, including misfits.

    The general route takes longer to prepare a small product than a GPU does to compute it.
    """
    library = library_of(a)
    if library_of(b) is not library or not (library.owns(a) and library.owns(b)):
        return None
    a, b = library.adopt(a), library.adopt(b)
    if a.ndim != 2 or b.ndim != 2 or a.dtype != b.dtype:
        return None
    dtype = library.dtype(a)
    if not (name := TYPE_NAMES.get(dtype)):
        return None
    x, y = as_dense(library, a, dtype.itemsize), as_dense(library, b, dtype.itemsize)
    if x is None or y is None or x[2] != y[1]:
        return None
    with library.on_device():
        result = library.empty((x[1], y[2]), dtype)
        options = _core.GemmOptions(math, tolerance, bool(check), library.streams())
        context = _context_for(library.gpu)
        with context._use():
            _core.gemm_dense(context._handle, name, x, y, library.address(result), options)
    return result


def _is_array(value: object) -> bool:
    return isinstance(value, Matrix | Stack) or library_of(value).owns(value)


@dataclass
class _Call:
    """What the members of a group have in common."""

    alpha: complex
    beta: complex
    ops: dict[str, Op]
    reduce: str
    library: Library | None = None
    """That of the first member's a."""

    def __post_init__(self) -> None:
        for name, op in self.ops.items():
            if op not in ("n", "t", "c"):
                raise BadInputError(f"op_{name} is {op!r}, and must be one of: n t c")

    def prepare(self, rows: Any, out: Any, **given: Any) -> tuple[Product, Any, Any]:
        """Checks a member, and changes nothing. Also returns the result in its own shape, and `out`."""
        plain = rows is None and self.reduce == "none"
        if self.beta != 0 and given["c"] is None and (out is None or not plain):
            raise BadInputError(f"beta is not 0, so {'c or out' if plain else 'c'} must be given")
        if plain and given["c"] is out:
            given["c"] = None
        library = self.library = self.library or library_of(given["a"])
        arrays = {name: _adopt(library, name, x) for name, x in given.items() if x is not None or name == "a"}
        target = None if out is None else _adopt(library, "out", out)
        for name, op in self.ops.items():
            if op != "n" and name in arrays and arrays[name].ndim > 1:
                arrays[name] = arrays[name].swapaxes(-1, -2)

        form = form_of(arrays, rows, self.reduce != "none")
        if self.beta == 0:
            form.stacks.pop("c", None)
        dtype, result_dtype = self._types(
            {name: library.dtype(x) for name, x in (*arrays.items(), ("out", target)) if x is not None}
        )
        if target is None:
            with library.on_device():
                target = library.empty(form.shape, result_dtype)
        else:
            _require_fit(library, target, form.shape, result_dtype)
        conjugated = {name for name, op in self.ops.items() if op == "c"}
        return Product(form, conjugated, dtype, result_dtype, form.stacked(target)), target, out

    def _types(self, dtypes: dict[str, np.dtype[Any]]) -> tuple[np.dtype[Any], np.dtype[Any]]:
        """The product's and the result's."""
        if "inner" in dtypes and dtypes["inner"].kind in "biu":
            del dtypes["inner"]
        operands = TYPE_NAMES[common_type(*dtypes.values())]
        product, result = _core.product_types(operands, self.alpha, self.beta, self.reduce)
        return np.dtype(product), np.dtype(result)


def _adopt(library: Library, name: str, array: Any) -> Any:
    if isinstance(array, Matrix | Stack):
        raise TypeError(f"{name} is a distributed {type(array).__name__}: use @ or gridgemm.gemm")
    if (other := library_of(array)) != library:
        raise BadInputError(f"a is from {library}, and {name} from {other}")
    if name == "out" and not library.owns(array):
        raise TypeError(f"out must be an array, not {type(array).__name__}")
    return library.adopt(array)


def _require_fit(library: Library, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if tuple(out.shape) != shape:
        raise BadInputError(f"out has shape {tuple(out.shape)}, and the result {shape}")
    if not np.can_cast(dtype, library.dtype(out), "same_kind"):
        raise BadInputError(f"out is of {out.dtype}, which cannot hold a result of {dtype}")
    if not library.is_writable(out):
        raise BadInputError("out is read-only")
