"""The rest of level 3 BLAS, on distributed matrices in any layouts. All calls are collective.

`triangle` is that of the view that is given, and the other one is neither read nor written. `math`,
`tolerance` and `check` are as for `gemm`.
"""

from collections.abc import Callable
from typing import Literal

from gridgemm import _core
from gridgemm._context import Math
from gridgemm._errors import BadInputError
from gridgemm._matrix import Matrix, require_one_context
from gridgemm._outcome import Outcome

Triangle = Literal["upper", "lower"]
Side = Literal["left", "right"]


def run(
    matrices: list[Matrix],
    math: Math,
    tolerance: float | None,
    check: bool,
    call: Callable[[_core.GemmOptions], Outcome],
) -> Outcome:
    with require_one_context(*matrices)._use():
        return call(_core.GemmOptions(math, tolerance, bool(check), []))


def real(name: str, value: complex) -> float:
    if value.imag != 0:
        raise BadInputError(f"{name} is {value}, and must be real for the result to be Hermitian")
    return value.real


def syrk(
    a: Matrix,
    c: Matrix,
    *,
    triangle: Triangle,
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """c = alpha * a @ a.T + beta * c, in one triangle."""
    return run(
        [a, c],
        math,
        tolerance,
        check,
        lambda options: _core.rank_k(False, triangle, alpha, a._handle, beta, c._target(), options),
    )


def herk(
    a: Matrix,
    c: Matrix,
    *,
    triangle: Triangle,
    alpha: float = 1,
    beta: float = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """c = alpha * a @ a.H + beta * c, in one triangle, whose diagonal becomes real."""
    return run(
        [a, c],
        math,
        tolerance,
        check,
        lambda options: _core.rank_k(
            True, triangle, real("alpha", alpha), a._handle, real("beta", beta), c._target(), options
        ),
    )


def syr2k(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    triangle: Triangle,
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """c = alpha * (a @ b.T + b @ a.T) + beta * c, in one triangle."""
    return run(
        [a, b, c],
        math,
        tolerance,
        check,
        lambda options: _core.rank_2k(
            False, triangle, alpha, a._handle, b._handle, beta, c._target(), options
        ),
    )


def her2k(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    triangle: Triangle,
    alpha: complex = 1,
    beta: float = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """c = alpha * a @ b.H + conj(alpha) * b @ a.H + beta * c, in one triangle, with a real diagonal."""
    return run(
        [a, b, c],
        math,
        tolerance,
        check,
        lambda options: _core.rank_2k(
            True, triangle, alpha, a._handle, b._handle, real("beta", beta), c._target(), options
        ),
    )


def symm(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    triangle: Triangle,
    side: Side = "left",
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """c = alpha * a @ b + beta * c, or with b @ a, where one triangle gives a symmetric `a`."""
    return run(
        [a, b, c],
        math,
        tolerance,
        check,
        lambda options: _core.symmetric(
            False, side, triangle, alpha, a._handle, b._handle, beta, c._target(), options
        ),
    )


def hemm(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    triangle: Triangle,
    side: Side = "left",
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """c = alpha * a @ b + beta * c, or with b @ a, where one triangle gives a Hermitian `a`."""
    return run(
        [a, b, c],
        math,
        tolerance,
        check,
        lambda options: _core.symmetric(
            True, side, triangle, alpha, a._handle, b._handle, beta, c._target(), options
        ),
    )


def trmm(
    a: Matrix,
    b: Matrix,
    *,
    triangle: Triangle,
    side: Side = "left",
    unit_diagonal: bool = False,
    alpha: complex = 1,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """b = alpha * a @ b, or b @ a, for a triangular `a`."""
    return run(
        [a, b],
        math,
        tolerance,
        check,
        lambda options: _core.triangular(
            False, side, triangle, bool(unit_diagonal), alpha, a._handle, b._target(), options
        ),
    )


def trsm(
    a: Matrix,
    b: Matrix,
    *,
    triangle: Triangle,
    side: Side = "left",
    unit_diagonal: bool = False,
    alpha: complex = 1,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Outcome:
    """b becomes the solution of a @ x = alpha * b, or of x @ a = alpha * b, for a triangular `a`."""
    return run(
        [a, b],
        math,
        tolerance,
        check,
        lambda options: _core.triangular(
            True, side, triangle, bool(unit_diagonal), alpha, a._handle, b._target(), options
        ),
    )
