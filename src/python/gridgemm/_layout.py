"""How a matrix is dealt out to workers."""

import operator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from gridgemm import _core
from gridgemm._errors import BadInputError

Order = Literal["C", "F"]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A two-dimensional block-cyclic distribution over a context's first workers, as in ScaLAPACK."""

    grid: tuple[int, int] = (0, 0)
    """Rows and columns of workers. 0 for both: the squarest grid of all. 0 for one: as many as fit."""
    tile: int | tuple[int, int] = (128, 128)
    """One number means square tiles, and is kept as a pair."""
    source: tuple[int, int] = (0, 0)
    """The place on the grid that has the first tile."""
    grid_order: Order = "C"
    """The workers fill the grid row by row ("C"), or column by column ("F")."""

    def __post_init__(self) -> None:
        for name in ("grid", "tile", "source"):
            object.__setattr__(self, name, _pair(name, getattr(self, name)))


def _pair(name: str, given: Any) -> tuple[int, int]:
    is_tile = name == "tile"
    try:
        first, second = map(operator.index, (given, given) if is_tile and not np.iterable(given) else given)
    except (TypeError, ValueError):
        kinds = "an integer or a pair of them" if is_tile else "a pair of integers"
        raise BadInputError(f"a layout's {name} is {given!r}, and must be {kinds}") from None
    if max(abs(first), abs(second)) >= 2 ** (63 if is_tile else 31):
        raise BadInputError(f"a layout's {name}, {given!r}, is too large")
    return first, second


def to_core(layout: Layout | None, order: Order = "F") -> _core.Layout:
    """`order` is that of each worker's array."""
    layout = layout or Layout()
    return _core.Layout(layout.grid, _pair("tile", layout.tile), layout.source, layout.grid_order, order)


ON_FIRST_WORKER = {order: to_core(Layout(grid=(1, 1)), order) for order in get_args(Order)}
