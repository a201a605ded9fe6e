"""What calls report. The extension fills these in by position."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """What the residual check found. It is true if the result passed."""

    ok: bool
    residual: float
    """The largest error seen, relative to |alpha||A||B| + |beta||C|."""
    tolerance: float
    """The classical bound on that ratio."""
    fault: str
    """When not ok: the entry at fault, its value, and what it should be."""
    unchecked_rows: int
    """Rows in which overflow, or NaN in the old C, kept some entries from the check."""

    def __bool__(self) -> bool:
        return self.ok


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
    """One triangle was computed, and mirrored."""
