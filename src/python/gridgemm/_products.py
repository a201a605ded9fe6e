"""Products of distributed matrices."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from gridgemm import _core
from gridgemm._context import Context, HandleOwner, Math
from gridgemm._errors import BadInputError, CheckError
from gridgemm._groups import Group
from gridgemm._libraries import library_of
from gridgemm._matrix import Matrix, Stack, require_one_context
from gridgemm._outcome import Outcome, Verdict
from gridgemm._shapes import kept_rows

Op = Literal["n", "t", "c"]
Reduce = Literal["sum", "sumsq"]
Operand = Matrix | Stack
Operands = Operand | Sequence[Operand] | Mapping[Any, Operand]


def reduction_name(reduce: Reduce | None) -> str:
    if reduce not in (None, "sum", "sumsq"):
        raise BadInputError(f"reduce is {reduce!r}, and must be one of: sum sumsq")
    return reduce or "none"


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
    a: Operands,
    b: Operands | None,
    c: Operands,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    old_c: Operands | None = None,
    inner: Operands | None = None,
    rows: Any = None,
    reduce: Reduce | None = None,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
) -> Any:
    """c = reduce(alpha * a[rows] @ diag(inner) @ b + beta * old_c[rows]), in any layouts. Collective.

    The operands are matrices or stacks of one dtype and context. `old_c` is by default `c`, which must
    overlap no other. `rows` is a mask, the same on all ranks. Lists or dicts are a group of
    independent products, and give a list or dict in place of the one Outcome. With a `tolerance`, an entry
    may err by that times the 2-norms of its row and its column, besides its own rounding.

    It starts after all earlier work on the GPUs, and returns when the result is there. A result that fails
    the check raises CheckError.
    """
    reduction = reduction_name(reduce)
    matrices: list[Matrix] = []

    def prepare(rows: Any, **given: Any) -> _core.Batch:
        stacks = {
            name: x if isinstance(x, Stack) else Stack(x, 1)
            for name, x in given.items()
            if x is not None or name in ("a", "c")
        }
        matrices.extend(stack.matrix for stack in stacks.values())
        handles = {
            name: _core.Stack(x.matrix._target() if name == "c" else x.matrix._handle, x.pages)
            for name, x in stacks.items()
        }
        b, old_c, inner = (handles.get(name) for name in ("b", "old_c", "inner"))
        kept = None if rows is None else kept_rows(rows, stacks["a"].shape[1:])
        return _core.Batch(handles["a"], b, handles["c"], alpha, beta, old_c, inner, kept, reduction)

    arguments = {"a": a, "b": b, "c": c, "old_c": old_c, "inner": inner, "rows": rows}
    group = Group(arguments, lambda x: isinstance(x, Operand) or library_of(x).owns(x))
    group.require_own("c")
    batches = group.each(prepare)
    if not batches:
        return group.answer([])
    with require_one_context(*matrices)._use():
        return group.answer(_core.gemm(batches, _core.GemmOptions(math, tolerance, bool(check), [])))


def gemm_async(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    math: Math = "fast",
    tolerance: float | None = None,
    check: bool = True,
    streams: Sequence[int] | None = None,
) -> Request:
    """Starts c = alpha * a @ b + beta * c. Collective.

    Until the request is complete, do not touch `c` or change `a` and `b`.
    `streams` has the address of a CUDA stream for each of this rank's workers. The product starts after what
    they hold now, or else after the GPUs' default streams.
    """
    context = require_one_context(a, b, c)
    options = _core.GemmOptions(math, tolerance, bool(check), [] if streams is None else list(streams))
    key = object()
    with context._use():
        # First, since Ctrl-C takes effect as soon as the product has started.
        if loans := [*a._loans, *b._loans, *c._loans]:
            context._lent[key] = loans
        try:
            handle = _core.gemm_async(alpha, a._handle, b._handle, beta, c._target(), options)
        except Exception:
            context._lent.pop(key, None)
            raise
    return Request(context, handle, key)


def verify(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    old_c: Matrix | None = None,
    math: Math = "fast",
    tolerance: float | None = None,
) -> Verdict:
    """Checks in O(n^2) that c is alpha * a @ b + beta * old_c, within the error that is allowed. Collective.

    `math` and `tolerance` are those of the product.
    """
    if old_c is None:
        if beta != 0:
            raise BadInputError("beta is not 0, so old_c must be given")
        old_c = c
    with require_one_context(a, b, c, old_c)._use():
        options = _core.GemmOptions(math, tolerance, True, [])
        return _core.verify(alpha, a._handle, b._handle, beta, old_c._handle, c._handle, options)
