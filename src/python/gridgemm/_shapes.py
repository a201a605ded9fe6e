"""How the shapes of `matmul`'s arguments fit together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgemm._errors import BadInputError
from gridgemm._libraries import library_of

Shape = tuple[int, ...]


def kept_rows(mask: Any, a: Shape) -> NDArray[np.int64]:
    """The mask may be of any library, and on any device. `a` has two or more dimensions."""
    library = library_of(mask)
    marks = library.to_host(library.adopt(mask))
    if marks.shape != (a[-2],):
        raise BadInputError(f"a has shape {a}, and rows {marks.shape}; rows needs a mark for each row of a")
    # Integers could as well be meant as the rows' numbers.
    if marks.dtype != bool:
        raise BadInputError(f"rows must be a mask of bools, and is of {marks.dtype}")
    return np.flatnonzero(marks)


@dataclass(frozen=True)
class Form:
    """A product's arrays as stacks of pages: (..., rows, columns), with an axis of 1 for a vector."""

    stacks: dict[str, Any]
    """Views of a, b, c and inner, where they are given."""
    rows: NDArray[np.int64] | None
    batch: Shape
    """The result's leading axes, to which those of the stacks broadcast."""
    m: Shape
    """The result's axis for the rows of a page, if it has one."""
    n: Shape

    @property
    def shape(self) -> Shape:
        return (*self.batch, *self.m, *self.n)

    def stacked(self, result: Any) -> Any:
        return _with_axes(result, bool(self.m), bool(self.n))


def _with_axes(array: Any, has_rows: bool, has_columns: bool) -> Any:
    array = array if has_columns else array[..., None]
    return array if has_rows else array[..., None, :]


def form_of(arrays: dict[str, Any], mask: Any, reduced: bool) -> Form:
    """`arrays` has a, which is already transposed if it is to be, and any of b, c and inner."""
    shapes = {name: tuple(array.shape) for name, array in arrays.items()}

    def misfit(first: str, second: str, rule: str) -> BadInputError:
        return BadInputError(f"{first} has shape {shapes[first]}, and {second} {shapes[second]}; {rule}")

    for name in "a", "b", "inner":
        if shapes.get(name) == ():
            raise BadInputError(f"{name} has shape (); it must have at least 1 dimension")
    has_m, has_n = len(shapes["a"]) > 1, len(shapes.get("b", (0, 0))) > 1
    if not has_m and (mask is not None or reduced):
        raise BadInputError(f"a has shape {shapes['a']}; a vector has no rows to keep or to reduce")

    stacks = {"a": _with_axes(arrays["a"], has_m, True)}
    m, k = stacks["a"].shape[-2:]
    n = k
    if "b" in arrays:
        stacks["b"] = _with_axes(arrays["b"], True, has_n)
        n = stacks["b"].shape[-1]
        if stacks["b"].shape[-2] != k:
            raise misfit("a", "b", "a needs as many columns as b has rows")
    elif "inner" not in arrays:
        raise BadInputError("b may be left out only if inner is given")
    if "inner" in arrays:
        stacks["inner"] = _with_axes(arrays["inner"], False, True)
        if shapes["inner"][-1] != k:
            raise misfit("a", "inner", "inner needs a weight for each column of a")
    if "c" in arrays:
        stacks["c"] = _addend(arrays["c"], (m,) * has_m, (n,) * has_n)

    batches = {name: tuple(stack.shape[:-2]) for name, stack in stacks.items() if stack.ndim > 2}
    for first, x in batches.items():
        for second, y in batches.items():
            if any(p != q and 1 not in (p, q) for p, q in zip(x[::-1], y[::-1], strict=False)):
                raise misfit(first, second, "their leading axes do not broadcast")
    batch = np.broadcast_shapes(*batches.values()) if batches else ()
    rows = None if mask is None else kept_rows(mask, shapes["a"])
    return Form(
        stacks, rows, batch, (m if rows is None else len(rows),) * (has_m and not reduced), (n,) * has_n
    )


def _addend(c: Any, m: Shape, n: Shape) -> Any:
    """It has pages like the product's, with all their rows; or in their place single columns."""
    page, shape = (*m, *n), tuple(c.shape)
    if m and n and shape == m:
        return c[:, None]
    if shape[len(shape) - len(page) :] in (page, (*m, *(1,) * len(n))):
        return _with_axes(c, bool(m), bool(n))
    raise BadInputError(f"c has shape {shape}, and each page of the product {page}")
