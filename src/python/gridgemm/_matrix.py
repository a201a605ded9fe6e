"""Distributed matrices and their views."""

import math
import numbers
import operator
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gridgemm import _core
from gridgemm._arrays import NOTHING, Loan, common_type, element_type, lend_new, lend_or_copy
from gridgemm._context import Context, HandleOwner
from gridgemm._errors import BadInputError
from gridgemm._layout import Layout, to_core
from gridgemm._libraries import Library, library_of
from gridgemm._replicas import assign_array, multiply_array, wrap_whole
from gridgemm._shares import agree_on_shares

Slices = slice | tuple[slice, slice] | EllipsisType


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

    `zeros`, `eye`, `random`, `scatter`, `wrap` and `gridgemm.read` make one.
    """

    # NumPy's operators would otherwise take a Matrix for a scalar.
    __array_ufunc__ = None

    _handle: _core.Matrix
    _context: Context
    _loans: Sequence[Loan]
    _writable: bool

    def __init__(self) -> None:
        raise TypeError("make a Matrix with Matrix.zeros, eye, random, scatter or wrap, or gridgemm.read")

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
    def eye(
        context: Context, n: int, *, dtype: DTypeLike = np.float64, layout: Layout | None = None
    ) -> "Matrix":
        """The identity. Collective."""
        with context._use():
            return matrix_of(
                context, _core.eye(context._handle, n, element_type(dtype).name, to_core(layout))
            )

    @staticmethod
    def random(
        context: Context,
        shape: tuple[int, int],
        *,
        seed: int | None = None,
        dtype: DTypeLike = np.float64,
        layout: Layout | None = None,
    ) -> "Matrix":
        """Uniform in [-1, 1), as is each part of a complex element. Collective.

        An element depends only on the seed, the dtype and its position. Without a seed, a fresh one is drawn.
        """

        def choose_seed() -> int:
            if seed is not None and not 0 <= operator.index(seed) < 2**64:
                raise BadInputError(f"seed is {seed}, and must be from 0 to 2**64 - 1")
            return secrets.randbits(64) if seed is None else seed

        with context._use():
            first = context._agree(choose_seed)[0]
            name, own = element_type(dtype).name, first if seed is None else seed
            return matrix_of(context, _core.random(context._handle, shape, name, own, to_core(layout)))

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
    def layout(self) -> Layout:
        """With no 0 in its grid. A view that starts within a tile has shorter first tiles than this says."""
        with self._context._use():
            grid, tile, source, grid_order = self._handle.layout()
        return Layout(grid=grid, tile=tile, source=source, grid_order=grid_order)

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

    def __getitem__(self, index: Slices) -> "Matrix":
        """A view of some rows, or of some rows and columns. Not collective."""
        spans = (slice(None),) if index is ... else index if isinstance(index, tuple) else (index,)
        if len(spans) not in (1, 2) or not all(isinstance(s, slice) and s.step in (None, 1) for s in spans):
            raise BadInputError("a matrix is indexed by one or two slices of step 1, as in m[2:5, :]")
        rows, cols = (range(n)[span] for n, span in zip(self.shape, (*spans, slice(None)), strict=False))
        with self._context._use():
            return self._view(self._handle.sub(rows.start, cols.start, len(rows), len(cols)))

    def __setitem__(self, index: Slices, value: Any) -> None:
        """Sets a view to a number, an array that all ranks have, or any matrix, even itself. Collective."""
        view = self[index]
        with self._context._use():
            if isinstance(value, Matrix):
                require_one_context(self, value)
                _core.scale_into(1, value._handle, view._target())
            elif (number := _number(value)) is not None:
                _core.fill(view._target(), number)
            else:
                assign_array(self._context, view._target(), value)

    # Arithmetic is collective. A new matrix has the layout of the left one, and the dtype that holds both.

    def __add__(self, other: "Matrix") -> "Matrix":
        return self._add(1, other, in_place=False)

    def __sub__(self, other: "Matrix") -> "Matrix":
        return self._add(-1, other, in_place=False)

    def __iadd__(self, other: "Matrix") -> "Matrix":
        return self._add(1, other, in_place=True)

    def __isub__(self, other: "Matrix") -> "Matrix":
        return self._add(-1, other, in_place=True)

    def __neg__(self) -> "Matrix":
        return self * -1

    def __mul__(self, factor: complex) -> "Matrix":
        return self._scale(_factor(factor), in_place=False)

    __rmul__ = __mul__

    def __imul__(self, factor: complex) -> "Matrix":
        return self._scale(_factor(factor), in_place=True)

    def __truediv__(self, divisor: complex) -> "Matrix":
        return self._scale(1 / _factor(divisor), in_place=False)

    def __itruediv__(self, divisor: complex) -> "Matrix":
        return self._scale(1 / _factor(divisor), in_place=True)

    @overload
    def __matmul__(self, other: "Matrix") -> "Matrix": ...
    @overload
    def __matmul__(self, other: Any) -> Any: ...
    def __matmul__(self, other: Any) -> Any:
        """The checked product, by the context's math. Collective.

        With a Matrix, it is a new one in the default layout. With a vector or block that is the same on all
        ranks, it is an array of the same library on all ranks.
        """
        if not isinstance(other, Matrix):
            return self._times_array(other, from_left=False)
        with require_one_context(self, other)._use():
            return self._new(_core.multiply(self._handle, other._handle, self._context._options))

    def __rmatmul__(self, other: Any) -> Any:
        return self._times_array(other, from_left=True)

    def copy(self) -> "Matrix":
        """A new matrix on the devices, in the same layout. Collective."""
        return self.astype(self.dtype)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Matrix":
        return self.copy()

    def astype(self, dtype: DTypeLike) -> "Matrix":
        """A copy in that dtype. A complex matrix cannot become a real one. Collective."""
        with self._context._use():
            return self._new(_core.astype(self._handle, element_type(dtype).name))

    # Reductions are collective. All ranks get the result, which has the same bits in any layout.

    def diagonal(self) -> NDArray[Any]:
        """A copy, as a NumPy vector on all ranks. Collective."""
        with self._context._use():
            return self._in_own_dtype(_core.diagonal(self._handle))

    def trace(self) -> Any:
        """A float or a complex, on all ranks. Collective."""
        with self._context._use():
            return self._real_if_real(_core.trace(self._handle))

    def sum(self, axis: int | None = None) -> Any:
        """A float or a complex, or along an axis a NumPy vector, on all ranks. Collective."""
        if axis not in (None, 0, 1, -1, -2):
            raise BadInputError(f"axis is {axis!r}, and must be 0, 1 or None")
        with self._context._use():
            if axis is None:
                return self._real_if_real(_core.total(self._handle))
            return self._in_own_dtype(_core.row_sums((self if axis % 2 else self.T)._handle))

    def norm(self, ord: float | Literal["fro"] | None = None) -> float:
        """Frobenius's; or the largest sum of moduli in a column (1) or a row (numpy.inf). Collective."""
        if ord not in (None, "fro", 1, math.inf):
            raise BadInputError(f"ord is {ord!r}, and must be 'fro', 1 or inf")
        with self._context._use():
            return _core.norm((self.T if ord == 1 else self)._handle, ord in (None, "fro"))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """NumPy may ask on one rank alone, which would wait for the others for ever. So it takes one rank."""
        if self._context._comm is not None:
            raise BadInputError(
                "a matrix on several ranks is not an array: call gather() on all, or use parts()"
            )
        if copy is False:
            raise BadInputError("a matrix cannot become an array without a copy: use parts()")
        return np.asarray(self.gather(), dtype)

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

    def _add(self, sign: int, other: "Matrix", *, in_place: bool) -> "Matrix":
        if not isinstance(other, Matrix):
            raise TypeError(
                f"only a Matrix adds to a Matrix, not {type(other).__name__}: see its scatter and eye"
            )
        with require_one_context(self, other)._use():
            if not in_place:
                return self._new(_core.add(1, self._handle, sign, other._handle))
            _core.add_into(1, self._handle, sign, other._handle, self._target())
        return self

    def _scale(self, factor: complex, *, in_place: bool) -> "Matrix":
        with self._context._use():
            if not in_place:
                return self._new(_core.scale(factor, self._handle))
            _core.scale_into(factor, self._handle, self._target())
        return self

    def _times_array(self, array: Any, *, from_left: bool) -> Any:
        if not library_of(array).owns(array):
            return NotImplemented
        with self._context._use():
            return multiply_array(self._context, self._handle, array, from_left=from_left)

    def _real_if_real(self, values: Any) -> Any:
        return values if self.dtype.kind == "c" else values.real

    def _in_own_dtype(self, values: NDArray[np.complex128]) -> NDArray[Any]:
        return np.array(self._real_if_real(values), self.dtype)

    def _new(self, handle: _core.Matrix) -> "Matrix":
        return matrix_of(self._context, handle)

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


def _number(value: Any) -> complex | None:
    """None unless it is a number, or an array of no dimensions."""
    is_scalar_array = library_of(value).owns(value) and value.ndim == 0
    return complex(value) if is_scalar_array or isinstance(value, numbers.Complex) else None


def _factor(value: Any) -> complex:
    if (number := _number(value)) is None:
        raise TypeError(
            f"a Matrix is scaled by a number, not {type(value).__name__}; the matrix product is @"
        )
    return number


def require_one_context(*matrices: Matrix) -> Context:
    """Returns it. Its lock then covers all the matrices."""
    for matrix in matrices:
        if not isinstance(matrix, Matrix):
            raise TypeError(f"expected a gridgemm.Matrix, not {type(matrix).__name__}; matmul takes arrays")
        if matrix.context is not matrices[0].context:
            raise BadInputError("the matrices belong to different contexts")
    return matrices[0].context
