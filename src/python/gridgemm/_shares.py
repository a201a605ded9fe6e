"""Checks the arrays that ranks offer as their shares of a matrix. The extension sees only their addresses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgemm._arrays import NOTHING, Loan, element_type, lend
from gridgemm._context import Context
from gridgemm._errors import BadInputError
from gridgemm._layout import Order
from gridgemm._libraries import library_of


@dataclass(frozen=True)
class Shares:
    """This rank's arrays, one for each worker, and what the arrays of all ranks have in common."""

    loans: list[Loan]
    shapes: list[tuple[int, ...] | None]
    dtype: np.dtype[Any]
    order: Order
    writable: bool

    def require_shapes(self, wanted: Sequence[tuple[int, int]]) -> None:
        for given, needed in zip(self.shapes, wanted, strict=True):
            both_empty = 0 in needed and (given is None or 0 in given)
            if given != needed and not both_empty:
                raise BadInputError(f"an array's shape is {given}, and the layout gives its worker {needed}")


@dataclass(frozen=True)
class _Traits:
    dtype: np.dtype[Any]
    orders: set[Order]
    writable: bool


def _lend_share(context: Context, device: int, given: Any) -> tuple[Loan, _Traits]:
    library = library_of(given)
    if not library.owns(given) or given.ndim != 2:
        raise BadInputError("only 2-D NumPy, CuPy or PyTorch arrays can be wrapped")
    if library.gpu is not None and (context.backend, device) != ("cuda", library.gpu):
        worker = f"GPU {device}" if context.backend == "cuda" else "the CPU"
        raise BadInputError(f"an array is on GPU {library.gpu}, and its worker on {worker}")
    array = library.adopt(given)
    dtype = element_type(library.dtype(array))
    loan = lend(library, array, dtype)
    if loan is None:
        raise BadInputError(
            "an array cannot be wrapped: its values must be stored as they are, aligned, in contiguous"
            " rows or columns"
        )
    return loan, _Traits(dtype, set(loan.ld), library.is_writable(array))


def agree_on_shares(context: Context, arrays: Sequence[Any]) -> Shares:
    """Collective."""
    loans: list[Loan] = []

    def lend_mine() -> list[_Traits]:
        devices = context.devices
        if not isinstance(arrays, list | tuple) or len(arrays) != len(devices):
            raise BadInputError(f"pass a list of {len(devices)}: an array for each of this rank's workers")
        mine = []
        for device, array in zip(devices, arrays, strict=True):
            loan = NOTHING
            if array is not None:
                loan, traits = _lend_share(context, device, array)
                mine.append(traits)
            loans.append(loan)
        return mine

    everyone = [traits for theirs in context._agree(lend_mine) for traits in theirs]
    dtypes = {traits.dtype.name for traits in everyone}
    if len(dtypes) != 1:
        raise BadInputError(f"the arrays must have one dtype, and have {sorted(dtypes)}")
    orders = set.intersection(*(traits.orders for traits in everyone))
    if not orders:
        raise BadInputError("some arrays are in C order, and others in Fortran order")
    shapes = [None if array is None else tuple(array.shape) for array in arrays]
    writable = all(traits.writable for traits in everyone)
    return Shares(loans, shapes, everyone[0].dtype, "F" if "F" in orders else "C", writable)
