"""Lends callers' arrays to the extension, and copies those that it cannot read where they are."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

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


@dataclass(frozen=True, eq=False)
class Loan:
    """An array's memory, which stays while this lives.

    Leading axes are pages, whose lines follow one another: the rows in order C, and the columns in order F.
    """

    array: Any
    address: int
    size: int
    """Bytes from its first element to the end of its last."""
    ld: dict[Order, int]
    """For each order that the array can be read in: elements from one line to the next."""

    @property
    def order(self) -> Order:
        """A vector can be read in both, and is best read as one long line."""
        return max(self.ld, key=self.ld.__getitem__)


NOTHING = Loan(None, 0, 0, {"F": 0, "C": 0})


def overlapping(loans: Sequence[Loan | None]) -> set[int]:
    """The positions of those whose span of memory meets another's."""
    found: set[int] = set()
    reach, furthest = 0, 0
    for start, end, i in sorted((x.address, x.address + x.size, i) for i, x in enumerate(loans) if x):
        if start < reach:
            found.update((i, furthest))
        if end > reach:
            reach, furthest = end, i
    return found


def _ld(lines: Sequence[tuple[int, int]], along: tuple[int, int], itemsize: int) -> int | None:
    """None unless each line is contiguous, and the lines follow each other evenly and without overlap.

    An axis is its length and its stride. `lines` has those that count the lines, the outermost first.
    """
    length, step = along
    if length > 1 and step != itemsize:
        return None
    axes = [axis for axis in lines if axis[0] > 1]
    if not axes:
        return length
    if any(outer != count * inner for (_, outer), (count, inner) in itertools.pairwise(axes)):
        return None
    between = axes[-1][1]
    return between // itemsize if between % itemsize == 0 and between >= length * itemsize else None


def lend(library: Library, array: Any, dtype: np.dtype[Any]) -> Loan | None:
    """None if the array, of two or more dimensions, is not of `dtype` or cannot be used where it is."""
    if library.dtype(array) != dtype or library.is_negated(array) or library.is_conjugated(array):
        return None
    if 0 in array.shape:
        return NOTHING
    *pages, down, across = axes = list(zip(array.shape, library.strides(array), strict=True))
    ld: dict[Order, int] = {}
    if by_columns := _ld([*pages, across], down, dtype.itemsize):
        ld["F"] = by_columns
    if by_rows := _ld([*pages, down], across, dtype.itemsize):
        ld["C"] = by_rows
    address = library.address(array)
    if not ld or address % dtype.itemsize != 0:
        return None
    size = sum((count - 1) * step for count, step in axes) + dtype.itemsize
    return Loan(array, address, size, ld)


def as_dense(library: Library, array: Any, itemsize: int) -> tuple[int, int, int, bool] | None:
    """A matrix's address, rows and columns, and whether it is in order C. It is much quicker than `lend`.

    None unless it is contiguous, has elements, and can be used where it is. The caller keeps it alive.
    """
    if library.is_negated(array) or library.is_conjugated(array):
        return None
    (rows, cols), (down, across) = array.shape, library.strides(array)
    by_rows = across == itemsize and down == cols * itemsize
    if not (rows and cols and (by_rows or (down == itemsize and across == rows * itemsize))):
        return None
    address = library.address(array)
    return None if address % itemsize else (address, rows, cols, by_rows)


def lend_new(library: Library, shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[Any, Loan]:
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
