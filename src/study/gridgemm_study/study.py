"""A study, and the points that it sweeps."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Shape(NamedTuple):
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    def grown(self, factor: float) -> "Shape":
        """With the same proportions, and about `factor` times the operations."""

        def grow(extent: int) -> int:
            # Extents stay as aligned as 1% allows, so that ragged tiles do not pass for poor scaling.
            step = math.gcd(extent, 2 ** min(max(extent.bit_length() - 7, 0), 8))
            return round(extent * math.pow(factor, 1 / 3) / step) * step

        return Shape(*map(grow, self))


@dataclass(frozen=True)
class Point:
    base: Shape  # as the file has it
    type: str
    math: str
    count: int  # of nodes or ranks
    shape: Shape  # as it runs

    def __str__(self) -> str:
        return f"{self.shape}-{self.type}-{self.math}-{self.count}"


@dataclass(frozen=True)
class Study:
    file: Path
    origins: dict[str, str]  # of each key, for messages: "strong.toml:3: shape"
    scaling: str
    command: str
    unit: str  # what the counts count: "nodes" through sbatch, or "ranks" on this machine
    counts: list[int]  # ascending
    shapes: list[Shape]
    types: list[str]
    maths: list[str]
    repeats: int
    sbatch: list[str]  # these and the options are each --name or --name=value
    options: list[str]
    machine: Path | None  # a file, or a shipped machine's bare name
    machine_text: str | None  # of the file
    output: Path

    @property
    def local(self) -> bool:
        return self.unit == "ranks"

    def amount(self, count: int) -> str:
        return f"{count} {self.unit.removesuffix('s') if count == 1 else self.unit}"

    def points(self) -> list[Point]:
        weak = self.scaling == "weak"
        return [
            Point(base, type_, math_, count, base.grown(count / self.counts[0]) if weak else base)
            for base, type_, math_, count in itertools.product(
                self.shapes, self.types, self.maths, self.counts
            )
        ]


def flag_name(flag: str) -> str:
    return flag.removeprefix("--").partition("=")[0]
