"""How a matrix is dealt out to workers."""

from dataclasses import dataclass
from typing import Literal, get_args

from gridgemm import _core

Order = Literal["C", "F"]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A two-dimensional block-cyclic distribution over a context's first workers, as in ScaLAPACK."""

    grid: tuple[int, int] = (0, 0)
    """Rows and columns of workers. 0 for both: the squarest grid of all. 0 for one: as many as fit."""
    tile: tuple[int, int] = (128, 128)
    source: tuple[int, int] = (0, 0)
    """The place on the grid that has the first tile."""
    grid_order: Order = "C"
    """The workers fill the grid row by row ("C"), or column by column ("F")."""


def to_core(layout: Layout | None, order: Order = "F") -> _core.Layout:
    """`order` is that of each worker's array."""
    layout = layout or Layout()
    return _core.Layout(layout.grid, layout.tile, layout.source, layout.grid_order, order)


ON_FIRST_WORKER = {order: to_core(Layout(grid=(1, 1)), order) for order in get_args(Order)}
