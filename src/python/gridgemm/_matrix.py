"""Distributed matrices and their views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gridgemm import _core
from gridgemm._arrays import NOTHING, TYPE_NAMES, Loan, common_type, element_type, lend_new, lend_or_copy
from gridgemm._context import Context, HandleOwner
from gridgemm._errors import BadInputError
from gridgemm._layout import ON_FIRST_WORKER, Layout, Order, to_core
from gridgemm._libraries import Library
from gridgemm._shares import agree_on_shares


@dataclass(frozen=True, eq=False)
class Part:
    """What one worker holds of a matrix: `array[i, j]` is element `(rows[i], cols[j])`."""

    array: Any
    """The matrix's own memory: a NumPy array, or on a GPU an object for `cupy.from_dlpack` and its like."""
    rows: NDArray[np.int64]
    cols: NDArray[np.int64]
    conjugated: bool
    """The matrix is a view whose elements are the conjugates of the array's."""


class Matrix(HandleOwner):
    """A distributed matrix, or a view of one. Views and parts share its elements, and keep them alive.

    `zeros`, `scatter`, `wrap` and `gridgemm.read` make one.
    """

    # NumPy's operators would otherwise take a Matrix for a scalar.
    __array_ufunc__ = None

    _handle: _core.Matrix
    _context: Context
    _loans: Sequence[Loan]
    _writable: bool

    def __init__(self) -> None:
        raise TypeError("make a Matrix with Matrix.zeros, Matrix.scatter, Matrix.wrap or gridgemm.read")

    @staticmethod
    def zeros(
        context: Context,
        shape: tuple[int, int],
        *,
        dtype: DTypeLike = np.float64,
        layout: Layout | None = None,
    ) -> "Matrix":
        """On the workers' devices. Collective."""
        with context._use():
            return matrix_of(
                context, _core.zeros(context._handle, shape, element_type(dtype).name, to_core(layout))
            )

    @staticmethod
    def scatter(context: Context, array: ArrayLike | None, *, layout: Layout | None = None) -> "Matrix":
        """A copy of rank 0's array, on the workers' devices. Other ranks may pass None. Collective."""
        host, loan = Library(), NOTHING

        def describe() -> Any:
            nonlocal loan
            if context._rank != 0:
                return None
            whole = host.adopt(array)
            if whole.ndim != 2:
                raise BadInputError(f"the array must have 2 dimensions, and its shape is {whole.shape}")
            dtype = common_type(whole.dtype)
            loan = lend_or_copy(host, whole, dtype)
            return whole.shape, dtype, loan.order

        with context._use():
            shape, dtype, order = context._agree(describe)[0]
            matrix = Matrix.zeros(context, shape, dtype=dtype, layout=layout)
            _core.redistribute(wrap_whole(context, shape, dtype, loan, order), matrix._handle)
        return matrix

    @staticmethod
    def wrap(context: Context, shape: tuple[int, int], arrays: Sequence[Any], *, layout: Layout) -> "Matrix":
        """The caller's own NumPy, CuPy or PyTorch arrays, with no copy. Collective.

        There is one for each of this rank's workers, or None for a worker that owns nothing. On all ranks
        they have one dtype and one order, and are all in host memory or all on their workers' GPUs.
        """
        with context._use():
            shares = agree_on_shares(context, arrays)
            addresses = [(loan.address, loan.ld[shares.order]) for loan in shares.loans]
            handle = _core.wrap(
                context._handle, shape, shares.dtype.name, to_core(layout, shares.order), addresses
            )
            matrix = matrix_of(context, handle, shares.loans, shares.writable)
            # Nothing has been read yet, and only now is it known how large the arrays must be.
            context._agree(
                lambda: shares.require_shapes([(len(p.rows), len(p.cols)) for p in matrix.parts()])
            )
        return matrix

    @property
    def context(self) -> Context:
        return self._context

    @property
    def shape(self) -> tuple[int, int]:
        return self._handle.shape()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.dtype())

    @property
    def T(self) -> "Matrix":
        """The transpose, as a view."""
        with self._context._use():
            return self._view(self._handle.with_op("t"))

    @property
    def H(self) -> "Matrix":
        """The conjugate transpose, as a view."""
        with self._context._use():
            return self._view(self._handle.with_op("c"))

    def __getitem__(self, index: slice | tuple[slice, slice]) -> "Matrix":
        """A view of some rows, or of some rows and columns. Not collective."""
        spans = index if isinstance(index, tuple) else (index, slice(None))
        if len(spans) != 2 or not all(isinstance(s, slice) and s.step in (None, 1) for s in spans):
            raise BadInputError("a matrix is indexed by one or two slices of step 1, as in m[2:5, :]")
        rows, cols = range(self.shape[0])[spans[0]], range(self.shape[1])[spans[1]]
        with self._context._use():
            return self._view(self._handle.sub(rows.start, cols.start, len(rows), len(cols)))

    def __matmul__(self, other: "Matrix") -> "Matrix":
        """The checked product, as a new matrix in the default layout. Collective."""
        if not isinstance(other, Matrix):
            return NotImplemented
        require_one_context(self, other)
        with self._context._use():
            product = Matrix.zeros(self._context, (self.shape[0], other.shape[1]), dtype=self.dtype)
            a, b, result = (_core.Stack(x._handle, 1) for x in (self, other, product))
            batch = _core.Batch(a, b, result, 1, 0, None, None, None, "none")
            _core.gemm([batch], _core.GemmOptions("fast", None, True, []))
        return product

    def gather(self) -> NDArray[Any] | None:
        """A copy of the whole matrix on rank 0, and None on the other ranks. Collective."""
        context, whole, loan = self._context, None, NOTHING

        def allocate() -> None:
            nonlocal whole, loan
            if context._rank == 0:
                whole, loan = lend_new(Library(), self.shape, self.dtype)

        with context._use():
            context._agree(allocate)
            _core.redistribute(self._handle, wrap_whole(context, self.shape, self.dtype, loan, "C"))
        return whole

    def parts(self) -> list[Part]:
        """One for each of this rank's workers. They copy no elements. Not collective."""
        with self._context._use():
            found = self._handle.parts(self)
        parts = []
        for memory, on_gpu, conjugated, rows, cols in found:
            array = memory if on_gpu else np.asarray(memory)
            if not on_gpu and not self._writable:
                array.flags.writeable = False
            parts.append(Part(array, np.array(rows, np.int64), np.array(cols, np.int64), conjugated))
        return parts

    def __repr__(self) -> str:
        return f"<gridgemm.Matrix: {self.shape[0]} x {self.shape[1]} {self.dtype}>"

    def _view(self, handle: _core.Matrix) -> "Matrix":
        return matrix_of(self._context, handle, self._loans, self._writable)

    def _target(self) -> _core.Matrix:
        """The handle, for a call that changes the elements."""
        if not self._writable:
            raise BadInputError("the result wraps an array that is read-only")
        return self._handle


@dataclass(frozen=True)
class Stack:
    """A matrix cut into pages of one shape, for `gemm`.

    The pages follow one another as the lines of the workers' arrays do. So they lie side by side, but one
    below another in a transposed view, or in a matrix that wraps arrays in C order.
    """

    matrix: Matrix
    pages: int

    def __post_init__(self) -> None:
        require_one_context(self.matrix)
        if self.pages < 1 or math.prod(self.shape) != math.prod(self.matrix.shape):
            lines = "rows" if self._downward() else "columns"
            raise BadInputError(f"the {lines} of shape {self.matrix.shape} do not make {self.pages} pages")

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of pages, and the shape of one."""
        rows, cols = self.matrix.shape
        if self.pages > 1 and self._downward():
            return self.pages, rows // self.pages, cols
        return self.pages, rows, cols // self.pages

    def _downward(self) -> bool:
        with self.matrix.context._use():
            return self.matrix._handle.by_rows()


def redistribute(source: Matrix, target: Matrix) -> None:
    """Copies between matrices of one shape and dtype, in any two layouts and memories. Collective."""
    with require_one_context(source, target)._use():
        _core.redistribute(source._handle, target._target())


def matrix_of(
    context: Context, handle: _core.Matrix, loans: Sequence[Loan] = (), writable: bool = True
) -> Matrix:
    matrix = Matrix.__new__(Matrix)
    matrix._handle, matrix._context, matrix._loans, matrix._writable = handle, context, loans, writable
    return matrix


def wrap_whole(
    context: Context, shape: tuple[int, int], dtype: np.dtype[Any], loan: Loan, order: Order
) -> _core.Matrix:
    """A matrix that is all on the first worker. Other ranks lend nothing. The caller keeps the loan alive."""
    return _core.wrap(
        context._handle, shape, TYPE_NAMES[dtype], ON_FIRST_WORKER[order], [(loan.address, loan.ld[order])]
    )


def require_one_context(*matrices: Matrix) -> Context:
    """Returns it. Its lock then covers all the matrices."""
    for matrix in matrices:
        if not isinstance(matrix, Matrix):
            raise TypeError(f"expected a gridgemm.Matrix, not {type(matrix).__name__}; matmul takes arrays")
        if matrix.context is not matrices[0].context:
            raise BadInputError("the matrices belong to different contexts")
    return matrices[0].context
