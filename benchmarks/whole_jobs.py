"""Whole processes from cached files to a file on the disk."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.comparisons import ROUNDS, Figures, generate_inputs, hardware
from benchmarks.runner import Report, Runner, Shape

BLOCK = 32 << 20


def seconds_to_move(inputs: list[Path], output: Path) -> float:
    """One thread's, to read the inputs, and to write and sync as many bytes as the output has."""
    size = output.stat().st_size
    output.unlink()
    block = bytearray(BLOCK)
    start = time.perf_counter()
    for path in inputs:
        with path.open("rb", buffering=0) as source:
            while source.readinto(block):
                pass
    with output.open("wb", buffering=0) as target:
        for done in range(0, size, BLOCK):
            target.write(memoryview(block)[: size - done])
        os.fsync(target.fileno())
    return time.perf_counter() - start


@dataclass(frozen=True)
class WholeJob:
    """The time in which one thread only reads, writes and syncs the files, over a whole `multiply`'s."""

    shape: Shape
    options: str
    gram: bool = False  # of B

    def measure(self, runner: Runner) -> Figures:
        m, n, k = self.shape
        a, b, c = generate_inputs(runner, (1, n, k) if self.gram else (m, n, k))
        operands = [b, b, "--op-a", "t"] if self.gram else [a, b]
        inputs = [runner.scratch / f"{name}.h5" for name in ("B" if self.gram else "AB")]
        output = runner.scratch / "C.h5"
        runs: list[tuple[float, Report]] = []
        for _ in range(ROUNDS):
            output.unlink(missing_ok=True)
            runs.append(runner.gridgemm(["multiply", *operands, "-o", c, *self.options.split()]))
        seconds, report = sorted(runs, key=lambda run: run[0])[ROUNDS // 2]
        rate = sum(path.stat().st_size for path in inputs) / report["seconds"]["read"] / 1e9
        phases = ", ".join(f"{phase} {taken:.2f} s" for phase, taken in report["seconds"].items())
        baseline = seconds_to_move(inputs, output)
        return Figures(
            seconds, baseline, "s", baseline / seconds, hardware(report), f"{phases}; reading {rate:.1f} GB/s"
        )
