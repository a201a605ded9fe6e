"""How the shapes of `matmul`'s arguments fit together, by the extension's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgemm import _core
from gridgemm._errors import BadInputError
from gridgemm._libraries import library_of

Shape = tuple[int, ...]


def kept_rows(mask: Any, a: Shape) -> NDArray[np.int64]:
    """The mask may be of any library, and on any device."""
    library = library_of(mask)
    marks = library.to_host(library.adopt(mask))
    _core.fit_mask(marks.shape, a, lambda name: f"{name} has shape {a if name == 'a' else marks.shape}")
    if marks.dtype.kind not in "biuf" or np.isnan(marks).any():
        raise BadInputError(
            f"rows must be a mask of bools or real numbers without NaN, and is of {marks.dtype}"
        )
    if marks.dtype.kind in "iu" and ((marks < 0) | (marks > 1)).any():
        raise BadInputError(
            "rows has integers other than 0 and 1, which may be row numbers; give a mask of bools"
        )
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
        result = result if self.n else result[..., None]
        return result if self.m else result[..., None, :]


def form_of(arrays: dict[str, Any], mask: Any, reduced: bool) -> Form:
    """`arrays` has a, which is already transposed if it is to be, and any of b, c and inner."""
    names = "a", "b", "inner", "c"
    a, b, inner, c = (tuple(arrays[name].shape) if name in arrays else None for name in names)
    shapes, (*batch, m, n), has_m, has_n = _core.fit_arrays(
        a, b, inner, c, lambda name: f"{name} has shape {tuple(arrays[name].shape)}"
    )
    # Only axes of 1 come or go, so these are views.
    stacks = {
        name: x if list(x.shape) == shape else x.reshape(shape)
        for name, shape in zip(names, shapes, strict=True)
        if (x := arrays.get(name)) is not None
    }
    rows = None if mask is None else kept_rows(mask, tuple(arrays["a"].shape))
    return Form(
        stacks,
        rows,
        tuple(batch),
        (m if rows is None else len(rows),) * (has_m and not reduced),
        (n,) * has_n,
    )
