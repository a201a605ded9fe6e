"""Products of one process's own arrays."""

import threading
from typing import Any

import numpy as np

from gridgemm import _core, _mpi
from gridgemm._arrays import common_type, lend, lend_new, lend_or_copy
from gridgemm._context import Context
from gridgemm._errors import BadInputError
from gridgemm._libraries import Library, library_of
from gridgemm._matrix import Matrix, wrap_whole
from gridgemm._products import Math


class _OwnContext(Context):
    """Of this process alone: on one GPU, or with None on whatever there is."""

    def __init__(self, gpu: int | None) -> None:
        _mpi.require()
        from mpi4py import MPI

        # The job's other ranks need the node's other GPUs.
        self._shares_the_node = MPI.COMM_WORLD.size > 1
        if gpu is None:
            super().__init__(MPI.COMM_SELF)
        else:
            super().__init__(MPI.COMM_SELF, backend="cuda", devices=[gpu])

    def _one_worker(self) -> bool:
        return self._shares_the_node


_contexts: dict[int | None, Context] = {}
_contexts_lock = threading.Lock()


def _context_for(gpu: int | None) -> Context:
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
    b: Any,
    /,
    *,
    out: Any = None,
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "native",
    check: bool = True,
) -> Any:
    """alpha * a @ b + beta * out, for NumPy, CuPy or PyTorch matrices and vectors.

    The result is `out`, or a new array of the operands' library on their device. On a GPU the product follows
    what is on the current stream. It is complete on return, and one that fails the check raises CheckError.
    Under mpirun each rank multiplies its own arrays.
    """
    library = _common_library(a, b, out)
    alpha, beta = complex(alpha), complex(beta)
    a, b = library.adopt(a), library.adopt(b)
    target = None if out is None else library.adopt(out)
    shape = _result_shape(a, b)
    dtype = common_type(*(library.dtype(x) for x in (a, b, target) if x is not None))
    if alpha.imag != 0 or beta.imag != 0:
        dtype = np.promote_types(dtype, np.complex64)
    if target is not None:
        _require_fit(library, target, shape, dtype)
    elif beta != 0:
        raise BadInputError("beta is not 0, so out must be given")

    with library.on_device():
        options = _core.GemmOptions(math, bool(check), library.streams())
        result = library.empty(shape, dtype) if target is None else target
        c = result
        if a.ndim == 1:
            a, c = a[None], c[None]
        if b.ndim == 1:
            b, c = b[:, None], c[:, None]
        if target is not None:
            library.note_write(target)
        _multiply(library, dtype, alpha, a, b, beta, c, options)
    if out is not None:
        return out
    return result if shape else result[()]


def _common_library(a: Any, b: Any, out: Any) -> Library:
    library = library_of(a)
    for name, array in (("a", a), ("b", b), ("out", out)):
        if isinstance(array, Matrix):
            raise TypeError(f"{name} is a distributed Matrix: use @ or gridgemm.gemm")
        if array is not None and (other := library_of(array)) != library:
            raise BadInputError(f"a is from {library}, and {name} from {other}")
    if out is not None and not library.owns(out):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    return library


def _result_shape(a: Any, b: Any) -> tuple[int, ...]:
    shapes = f"a has shape {tuple(a.shape)}, and b {tuple(b.shape)}"
    if a.ndim not in (1, 2) or b.ndim not in (1, 2):
        raise BadInputError(f"{shapes}; each must have 1 or 2 dimensions")
    if a.shape[-1] != b.shape[0]:
        raise BadInputError(f"{shapes}; a needs as many columns as b has rows")
    return (*a.shape[:-1], *b.shape[1:])


def _require_fit(library: Library, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if tuple(out.shape) != shape:
        raise BadInputError(f"out has shape {tuple(out.shape)}, and the result {shape}")
    if not np.can_cast(dtype, library.dtype(out), "same_kind"):
        raise BadInputError(f"out is of {out.dtype}, which cannot hold a result of {dtype}")
    if not library.is_writable(out):
        raise BadInputError("out is read-only")


def _multiply(
    library: Library,
    dtype: np.dtype[Any],
    alpha: complex,
    a: Any,
    b: Any,
    beta: complex,
    c: Any,
    options: _core.GemmOptions,
) -> None:
    """c = alpha * a @ b + beta * c, for 2-D arrays of any types and strides, which may overlap."""
    context = _context_for(library.gpu)
    lent_a, lent_b = lend_or_copy(library, a, dtype), lend_or_copy(library, b, dtype)
    work, lent_c = c, lend(library, c, dtype)
    if lent_c is None or lent_c.conjugated or lent_c.overlaps(lent_a) or lent_c.overlaps(lent_b):
        work, lent_c = lend_new(library, c.shape, dtype)
        if beta != 0:
            work[...] = c
    with context._use():
        x, y, z = (
            wrap_whole(context, tuple(array.shape), dtype, loan, loan.order)
            for array, loan in ((a, lent_a), (b, lent_b), (c, lent_c))
        )
        _core.gemm(alpha, x, y, beta, z, options)
    if work is not c:
        c[...] = work
