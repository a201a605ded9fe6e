"""What calls report. The extension fills these in by position."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    """What the check found. It is true if the result passed."""

    ok: bool
    residual: float
    """The largest error seen, relative to |alpha||A||B| + |beta||C|."""
    tolerance: float
    """Its bound. A math that gives up accuracy raises it, and the residual is on the same scale."""
    fault: str
    """When not ok: the entry at fault, its value, and what it should be."""
    unchecked_rows: int
    """Rows in which overflow kept some entry from being judged."""

    @property
    def verified(self) -> bool:
        """Whether every entry was judged, and none is wrong."""
        return self.ok and self.unchecked_rows == 0

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Input:
    """How `gemm_files` took one of its inputs. Of a group, it is the first member."""

    role: str
    """The argument that named it: "a", "b", "c", "inner" or "rows"."""
    name: str
    shape: tuple[int, ...]
    """As its producer shows it, so a column-major stack has its pages last."""
    element: str
    """As it is stored, such as "i32"."""
    order: Literal["C", "F"]
    """Row-major or column-major, in NumPy's letters."""
    producer: str
    """Whose marker gave the order; empty if it has none."""


@dataclass(frozen=True)
class Outcome:
    """What a product ran as. The same on all ranks."""

    math: str
    """What ran, which is "native" where "fast" fell back."""
    math_reason: str
    """Why, in a phrase; empty if that goes without saying."""
    algorithm: str
    grid: tuple[int, int, int]
    """Workers along m, n and k."""
    verdict: Verdict | None
    """None when the check was turned off."""
    pages: int
    """Products in the batch."""
    gram: bool
    """One triangle mirrors the other."""
    operations: float
    """Of `gemm_files`, by the usual count; 0 from other calls."""
    inputs: tuple[Input, ...]
    """Of `gemm_files`; empty from other calls."""
    moduli: int = 0
    """Of a product of residues; 0 if none ran."""
    passes: int = 1
    """Over the operands. Only "reproducible" takes more than one."""
    fallback_fraction: float = 0.0
    """The share of the result that `moduli` did not serve: it ran native, or in further passes."""
