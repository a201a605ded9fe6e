"""Lends callers' arrays to the extension, and copies those that it cannot read where they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gridgemm import _core
from gridgemm._errors import BadInputError
from gridgemm._layout import Order
from gridgemm._libraries import Library

# A table, because dtype.name takes microseconds.
TYPE_NAMES = {np.dtype(name): name for name in ("float32", "float64", "complex64", "complex128")}


def element_type(dtype: DTypeLike) -> np.dtype[Any]:
    """The dtype itself, if a matrix can have it."""
    found = np.dtype(dtype)
    if found not in TYPE_NAMES:
        raise BadInputError(f"a matrix holds float32, float64, complex64 or complex128, not {found}")
    return found


def common_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's promotion; and then integers and bools become float64, and halves float32."""
    for dtype in dtypes:
        if dtype.kind not in "biufc":
            raise BadInputError(f"arrays of {dtype} cannot be multiplied")
    common = np.result_type(*dtypes)
    return element_type(np.promote_types(common, np.float32) if common.kind in "fc" else np.float64)


@dataclass(frozen=True)
class Loan:
    """A 2-D array's memory, which stays while this lives."""

    memory: _core.Borrowed | None
    address: int
    size: int
    """Bytes from its first element to the end of its last."""
    ld: dict[Order, int]
    """For each order that the array can be read in: elements from one line to the next."""
    conjugated: bool = False

    @property
    def order(self) -> Order:
        """A vector can be read in both, and is best read as one long line."""
        return max(self.ld, key=self.ld.__getitem__)

    def overlaps(self, other: "Loan") -> bool:
        return max(self.address, other.address) < min(self.address + self.size, other.address + other.size)


NOTHING = Loan(None, 0, 0, {"F": 0, "C": 0})


def _ld(lines: int, length: int, between: int, along: int, itemsize: int) -> int | None:
    """None unless each line is contiguous, and the lines follow each other without overlap."""
    if length > 1 and along != itemsize:
        return None
    if lines == 1:
        return length
    return between // itemsize if between % itemsize == 0 and between >= length * itemsize else None


def lend(library: Library, array: Any, dtype: np.dtype[Any]) -> Loan | None:
    """None if the array is not of `dtype`, or cannot be used where it is."""
    if library.dtype(array) != dtype or library.is_negated(array):
        return None
    rows, cols = array.shape
    if rows == 0 or cols == 0:
        return NOTHING
    down, across = library.strides(array)
    ld: dict[Order, int] = {}
    if by_columns := _ld(cols, rows, across, down, dtype.itemsize):
        ld["F"] = by_columns
    if by_rows := _ld(rows, cols, down, across, dtype.itemsize):
        ld["C"] = by_rows
    if not ld:
        return None
    memory = _core.Borrowed(library.export(array))
    if memory.address() % dtype.itemsize != 0:
        return None
    size = (rows - 1) * down + (cols - 1) * across + dtype.itemsize
    return Loan(memory, memory.address(), size, ld, library.is_conjugated(array))


def lend_new(library: Library, shape: tuple[int, int], dtype: np.dtype[Any]) -> tuple[Any, Loan]:
    """A new array, with undefined values."""
    array = library.empty(shape, dtype)
    loan = lend(library, array, dtype)
    assert loan is not None
    return array, loan


def lend_or_copy(library: Library, array: Any, dtype: np.dtype[Any]) -> Loan:
    """For an array that is only read. A copy is made on the array's own device."""
    loan = lend(library, array, dtype)
    if loan is None:
        copy, loan = lend_new(library, array.shape, dtype)
        copy[...] = array
    return loan
