"""Matrices in HDF5 files, which are named FILE[:DATASET]. All these calls are collective."""

import os

from numpy.typing import DTypeLike

from gridgemm import _core
from gridgemm._arrays import element_type
from gridgemm._context import Context, Math
from gridgemm._errors import BadInputError
from gridgemm._layout import Layout, to_core
from gridgemm._matrix import Matrix, matrix_of, require_one_context
from gridgemm._outcome import Outcome
from gridgemm._products import Op, Reduce, reduction_name

Name = str | os.PathLike[str]


def _encoded(name: Name) -> bytes:
    encoded = os.fsencode(name)
    if not encoded or b"\0" in encoded:
        raise BadInputError(f"{name!r} cannot name a file")
    return encoded


def _optional(name: Name | None) -> bytes:
    return b"" if name is None else _encoded(name)


def _type_name(dtype: DTypeLike | None) -> str | None:
    return None if dtype is None else element_type(dtype).name


def read(
    context: Context,
    name: Name,
    *,
    dtype: DTypeLike | None = None,
    layout: Layout | None = None,
    column_major: bool = False,
    row_major: bool = False,
) -> Matrix:
    """Onto the workers' devices. The dtype is by default the file's own, and float64 for integers.

    `column_major` says that a file which carries no marker is stored transposed, as Fortran's are.
    `row_major` says that it is not. That is the default, but R's files need one of the two.
    """
    with context._use():
        handle = _core.read(
            context._handle,
            _encoded(name),
            _type_name(dtype),
            to_core(layout),
            bool(column_major),
            bool(row_major),
        )
        return matrix_of(context, handle)


def write(
    matrix: Matrix, name: Name, *, overwrite: bool = False, column_major: bool = False, compress: bool = False
) -> None:
    """`overwrite` replaces the dataset. The file's other datasets always stay.

    `column_major` stores it transposed, as a .mat file always does. `compress` applies shuffle and gzip.
    """
    with require_one_context(matrix)._use():
        _core.write(matrix._handle, _encoded(name), bool(overwrite), bool(column_major), bool(compress))


def gemm_files(
    context: Context,
    a: Name,
    b: Name | None,
    result: Name,
    *,
    c: Name | None = None,
    alpha: complex = 1,
    beta: complex = 0,
    op_a: Op = "n",
    op_b: Op = "n",
    inner: Name | None = None,
    rows: Name | None = None,
    reduce: Reduce | None = None,
    dtype: DTypeLike | None = None,
    math: Math = "fast",
    tolerance: float | None = None,
    overwrite: bool = False,
    check: bool = True,
    column_major: bool = False,
    row_major: bool = False,
    compress: bool = False,
) -> Outcome:
    """result = reduce(alpha * op_a(a)[rows] @ diag(inner) @ op_b(b) + beta * c[rows]), on files.

    They hold vectors, matrices, stacks or groups, which need not fit in memory. The dtype is by default the
    inputs' common one, made complex if alpha or beta is. A result that fails the check raises CheckError, and
    is not written. `column_major`, `row_major` and `compress` are those of `read` and `write`.
    """
    if c is None and beta != 0:
        raise BadInputError("beta is not 0, so c must be given")
    names = _encoded(a), _optional(b), _optional(c), _encoded(result), _optional(inner), _optional(rows)
    with context._use():
        return _core.gemm_files(
            context._handle,
            names,
            alpha,
            beta,
            op_a,
            op_b,
            reduction_name(reduce),
            _type_name(dtype),
            _core.GemmOptions(math, tolerance, bool(check), []),
            bool(overwrite),
            bool(column_major),
            bool(compress),
            bool(row_major),
        )
