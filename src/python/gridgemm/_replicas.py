"""Arrays that every rank has a copy of, as operands beside a distributed matrix. Rank 0's is used."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgemm import _core
from gridgemm._arrays import NOTHING, TYPE_NAMES, Loan, common_type, lend_new, lend_or_copy
from gridgemm._context import Context
from gridgemm._errors import BadInputError
from gridgemm._layout import ON_FIRST_WORKER, Order
from gridgemm._libraries import Library, library_of

_MOST_IN_A_MESSAGE = 1 << 26


def wrap_whole(
    context: Context, shape: tuple[int, int], dtype: np.dtype[Any], loan: Loan, order: Order
) -> _core.Matrix:
    """A matrix that is all on the first worker. Other ranks lend nothing. The caller keeps the loan alive."""
    return _core.wrap(
        context._handle, shape, TYPE_NAMES[dtype], ON_FIRST_WORKER[order], [(loan.address, loan.ld[order])]
    )


@dataclass(frozen=True)
class _Replica:
    """The caller's array, or a copy on the host if the first worker cannot use it or ranks compare it."""

    library: Library
    array: Any

    @staticmethod
    def of(context: Context, given: Any) -> "_Replica":
        """Collective. Ranks whose arrays differ would soon part ways, so that is refused."""
        library, array = library_of(given), None

        def adopt() -> object:
            nonlocal library, array
            array = library.adopt(given)
            common_type(library.dtype(array))
            reachable = library.gpu is None or (context.backend, context.devices[0]) == ("cuda", library.gpu)
            if context._comm is None and reachable:
                return None
            library, array = Library(), library.to_host(array)
            return array.shape, array.dtype, zlib.crc32(np.ascontiguousarray(array).data)

        if len(set(context._agree(adopt))) > 1:
            raise BadInputError(
                "the array must be the same on all ranks, and is not; seed random numbers, or broadcast it"
            )
        return _Replica(library, array)

    def lend(self, context: Context, array: Any, dtype: np.dtype[Any]) -> tuple[_core.Matrix, Loan]:
        """A 2-D view of the array as a matrix, and the loan that must outlive that. Collective."""
        loan = NOTHING

        def borrow() -> Order:
            nonlocal loan
            if context._rank == 0:
                with self.library.on_device():
                    loan = lend_or_copy(self.library, array, dtype)
            return loan.order

        order = context._agree(borrow)[0]
        return wrap_whole(context, tuple(array.shape), dtype, loan, order), loan


def assign_array(context: Context, target: _core.Matrix, given: Any) -> None:
    """The array is broadcast as in NumPy. Collective."""
    replica = _Replica.of(context, given)
    shape = tuple(replica.array.shape)
    ends = zip(reversed(shape), reversed(target.shape()), strict=False)
    if len(shape) > 2 or any(have not in (1, need) for have, need in ends):
        raise BadInputError(f"the shapes do not fit: the array is {shape}, and the view {target.shape()}")
    whole = replica.library.broadcast(replica.array, target.shape())
    source, _loan = replica.lend(context, whole, common_type(replica.library.dtype(whole)))
    _core.scale_into(1, source, target)


def multiply_array(context: Context, matrix: _core.Matrix, given: Any, *, from_left: bool) -> Any:
    """matrix @ array or array @ matrix, as an array of the same library on every rank. Collective."""
    replica = _Replica.of(context, given)
    library, array = replica.library, replica.array
    if array.ndim not in (1, 2) or array.shape[-1 if from_left else 0] != matrix.shape()[not from_left]:
        raise BadInputError(
            f"the shapes do not fit: the matrix is {matrix.shape()}, and the array {tuple(array.shape)};"
            " it must be a vector or a block"
        )
    dtype = common_type(np.dtype(matrix.dtype()), library.dtype(array))
    if dtype != matrix.dtype():
        matrix = _core.astype(matrix, dtype.name)
    if from_left:
        matrix = matrix.with_op("t")
    columns = array[:, None] if array.ndim == 1 else array.T if from_left else array
    block, _loan = replica.lend(context, columns, dtype)

    shape = matrix.shape()[0], block.shape()[1]
    result: Any = None
    loan = NOTHING

    def allocate() -> None:
        nonlocal result, loan
        with library.on_device():
            result, loan = lend_new(library, shape, dtype)

    context._agree(allocate)
    product = wrap_whole(context, shape, dtype, loan if context._rank == 0 else NOTHING, "C")
    a, b, c = (_core.Stack(x, 1) for x in (matrix, block, product))
    _core.gemm([_core.Batch(a, b, c, 1, 0, None, None, None, "none")], context._options)
    if context._comm is not None:
        for start in range(0, result.size, _MOST_IN_A_MESSAGE):
            context._comm.Bcast(result.reshape(-1)[start : start + _MOST_IN_A_MESSAGE])
    if (wanted := library_of(given)) != library:
        result = wanted.from_host(result)
    return result[:, 0] if array.ndim == 1 else result.T if from_left else result
