from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gridgemm._outcome import Outcome, Verdict

version: str
built_for_open_mpi: bool

def mpi_is_initialized() -> bool: ...

class Context:
    def __init__(
        self,
        comm: int,
        backend: str,
        transport: str,
        devices: Sequence[int],
        memory: int | None,
        host_memory: int | None,
        one_worker: bool,
        /,
    ) -> None: ...
    def backend(self) -> str: ...
    def workers(self) -> int: ...
    def devices(self) -> list[int]: ...
    def release(self) -> None: ...

class Layout:
    def __init__(
        self,
        grid: tuple[int, int],
        tile: tuple[int, int],
        source: tuple[int, int],
        grid_order: str,
        order: str,
        /,
    ) -> None: ...

class Matrix:
    def shape(self) -> tuple[int, int]: ...
    def dtype(self) -> str: ...
    def by_rows(self) -> bool: ...
    def layout(self) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int], Literal["C", "F"]]: ...
    def sub(self, row: int, col: int, rows: int, cols: int, /) -> Matrix: ...
    def with_op(self, op: str, /) -> Matrix: ...
    def parts(self, owner: object, /) -> list[tuple[Any, bool, bool, list[int], list[int]]]: ...

class Stack:
    def __init__(self, matrix: Matrix, pages: int, /) -> None: ...
    def with_op(self, op: str, /) -> Stack: ...

class Batch:
    def __init__(
        self,
        a: Stack,
        b: Stack | None,
        result: Stack,
        alpha: complex,
        beta: complex,
        c: Stack | None,
        inner: Stack | None,
        rows: NDArray[np.int64] | None,
        reduce: str,
        /,
    ) -> None: ...

class GemmOptions:
    def __init__(
        self, math: str, tolerance: float | None, check: bool, streams: Sequence[int], /
    ) -> None: ...

class Request:
    def wait(self) -> Outcome: ...

def zeros(context: Context, shape: tuple[int, int], dtype: str, layout: Layout, /) -> Matrix: ...
def wrap(
    context: Context, shape: tuple[int, int], dtype: str, layout: Layout, shares: Sequence[tuple[int, int]], /
) -> Matrix: ...
def redistribute(source: Matrix, target: Matrix, /) -> None: ...
def eye(context: Context, n: int, dtype: str, layout: Layout, /) -> Matrix: ...
def random(context: Context, shape: tuple[int, int], dtype: str, seed: int, layout: Layout, /) -> Matrix: ...
def astype(matrix: Matrix, dtype: str, /) -> Matrix: ...
def fill(matrix: Matrix, value: complex, /) -> None: ...
def add(alpha: complex, a: Matrix, beta: complex, b: Matrix, /) -> Matrix: ...
def add_into(alpha: complex, a: Matrix, beta: complex, b: Matrix, c: Matrix, /) -> None: ...
def scale(alpha: complex, a: Matrix, /) -> Matrix: ...
def scale_into(alpha: complex, a: Matrix, c: Matrix, /) -> None: ...
def trace(matrix: Matrix, /) -> complex: ...
def total(matrix: Matrix, /) -> complex: ...
def diagonal(matrix: Matrix, /) -> NDArray[np.complex128]: ...
def row_sums(matrix: Matrix, /) -> NDArray[np.complex128]: ...
def norm(matrix: Matrix, frobenius: bool, /) -> float: ...
def fit_arrays(
    a: Sequence[int] | None,
    b: Sequence[int] | None,
    inner: Sequence[int] | None,
    c: Sequence[int] | None,
    describe: Callable[[str], str],
    /,
) -> tuple[list[list[int]], list[int], bool, bool]: ...
def fit_mask(mask: Sequence[int], a: Sequence[int], describe: Callable[[str], str], /) -> None: ...
def product_types(operands: str, alpha: complex, beta: complex, reduce: str, /) -> tuple[str, str]: ...
def gemm(group: Sequence[Batch], options: GemmOptions, /) -> list[Outcome]: ...
def multiply(a: Matrix, b: Matrix, options: GemmOptions, /) -> Matrix: ...
def gemm_dense(
    context: Context,
    dtype: str,
    a: tuple[int, int, int, bool],
    b: tuple[int, int, int, bool],
    result: int,
    options: GemmOptions,
    /,
) -> None: ...
def gemm_async(
    alpha: complex, a: Matrix, b: Matrix, beta: complex, c: Matrix, options: GemmOptions, /
) -> Request: ...
def verify(
    alpha: complex, a: Matrix, b: Matrix, beta: complex, old_c: Matrix, c: Matrix, options: GemmOptions, /
) -> Verdict: ...
def rank_k(
    hermitian: bool,
    triangle: str,
    alpha: complex,
    a: Matrix,
    beta: complex,
    c: Matrix,
    options: GemmOptions,
    /,
) -> Outcome: ...
def rank_2k(
    hermitian: bool,
    triangle: str,
    alpha: complex,
    a: Matrix,
    b: Matrix,
    beta: complex,
    c: Matrix,
    options: GemmOptions,
    /,
) -> Outcome: ...
def symmetric(
    hermitian: bool,
    side: str,
    triangle: str,
    alpha: complex,
    a: Matrix,
    b: Matrix,
    beta: complex,
    c: Matrix,
    options: GemmOptions,
    /,
) -> Outcome: ...
def triangular(
    solves: bool,
    side: str,
    triangle: str,
    unit: bool,
    alpha: complex,
    a: Matrix,
    b: Matrix,
    options: GemmOptions,
    /,
) -> Outcome: ...
def read(
    context: Context, name: bytes, dtype: str | None, layout: Layout, column_major: bool, row_major: bool, /
) -> Matrix: ...
def write(matrix: Matrix, name: bytes, overwrite: bool, column_major: bool, compress: bool, /) -> None: ...
def gemm_files(
    context: Context,
    names: Sequence[bytes],
    alpha: complex,
    beta: complex,
    op_a: str,
    op_b: str,
    reduce: str,
    dtype: str | None,
    options: GemmOptions,
    overwrite: bool,
    column_major: bool,
    compress: bool,
    row_major: bool,
    /,
) -> Outcome: ...
