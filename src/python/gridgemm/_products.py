"""Products of distributed matrices."""

from collections.abc import Sequence
from typing import Literal

from gridgemm import _core
from gridgemm._context import Context, HandleOwner
from gridgemm._errors import BadInputError, CheckError
from gridgemm._matrix import Matrix, require_one_context
from gridgemm._outcome import Outcome, Verdict

Math = Literal["native", "fast", "reproducible", "tf32", "bf16"]


class Request(HandleOwner):
    """A product that `gemm_async` has started."""

    def __init__(self, context: Context, handle: _core.Request, key: object) -> None:
        self._handle, self._context, self._key = handle, context, key

    def wait(self) -> Outcome:
        """Completes it, check included. It may be called again, and gives the same answer. Collective."""
        with self._context._use():
            try:
                outcome = self._handle.wait()
            except CheckError:
                # After any other error the product may still be running.
                self._context._lent.pop(self._key, None)
                raise
            self._context._lent.pop(self._key, None)
        return outcome


def gemm(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "native",
    check: bool = True,
) -> Outcome:
    """c = alpha * a @ b + beta * c, for matrices of one dtype and context in any layouts. Collective.

    `c` must not overlap the others. It starts after all earlier work on the GPUs, and returns when the result
    is there. A result that fails the check raises CheckError.
    """
    with require_one_context(a, b, c)._use():
        return _core.gemm(
            alpha, a._handle, b._handle, beta, c._target(), _core.GemmOptions(math, bool(check), [])
        )


def gemm_async(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "native",
    check: bool = True,
    streams: Sequence[int] | None = None,
) -> Request:
    """Starts `gemm`. Until the request is complete, do not touch `c` or change `a` and `b`. Collective.

    `streams` has the address of a CUDA stream for each of this rank's workers. The product starts after what
    they hold now, or else after the GPUs' default streams.
    """
    context = require_one_context(a, b, c)
    options = _core.GemmOptions(math, bool(check), [] if streams is None else list(streams))
    key = object()
    with context._use():
        handle = _core.gemm_async(alpha, a._handle, b._handle, beta, c._target(), options)
        if loans := [*a._loans, *b._loans, *c._loans]:
            context._lent[key] = loans
    return Request(context, handle, key)


def verify(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    old_c: Matrix | None = None,
    math: Math = "native",
) -> Verdict:
    """Checks in O(n^2) that c is alpha * a @ b + beta * old_c, within the error of `math`. Collective."""
    if old_c is None:
        if beta != 0:
            raise BadInputError("beta is not 0, so old_c must be given")
        old_c = c
    with require_one_context(a, b, c, old_c)._use():
        return _core.verify(alpha, a._handle, b._handle, beta, old_c._handle, c._handle, math)
