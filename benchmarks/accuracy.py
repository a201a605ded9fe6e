"""Measures the error of native, fast and reproducible f64 products, for the plot of docs/math.md.

A seeded sample of entries is compared with exact integer arithmetic. The exit status is 1 if an entry breaks
the classical bound, or if a dense family's root-mean-square error is over twice native's.
It runs the gridgemm in the folder GRIDGEMM_BIN, by default build.
Usage: python -m benchmarks.accuracy --out DIR
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.runner import Report, RunFailed

Matrix = NDArray[np.floating[Any]]
Operands = tuple[Matrix, Matrix]
Maker = Callable[[Generator, int], Operands]

PROGRAM = Path(os.environ.get("GRIDGEMM_BIN", Path(__file__).resolve().parents[1] / "build")) / "gridgemm"
MODES = ("native", "fast", "reproducible")
SAMPLED_LINES = 48
# With FP64 this slow, `fast` falls back to native only for the guard's reasons.
MACHINE = 'format = 1\nbackend = "{}"\n[assumed]\nf64 = "0.000001 TFLOP/s"\n'


def uniform(random: Generator, n: int) -> Matrix:
    return random.uniform(-1, 1, (n, n))


def normal(random: Generator, n: int) -> Matrix:
    return random.normal(size=(n, n))


def both(make: Callable[[Generator, int], Matrix]) -> Maker:
    return lambda random, n: (make(random, n), make(random, n))


def log_normal(sigma: float) -> Maker:
    return both(lambda random, n: random.choice([-1, 1], (n, n)) * np.exp(sigma * normal(random, n)))


def graded(bits: int) -> Maker:
    def make(random: Generator, n: int) -> Operands:
        d = np.exp2(np.linspace(0, bits, n))
        return normal(random, n) * d, normal(random, n) / d[:, None]

    return make


def times_inverse(random: Generator, n: int) -> Operands:
    a = normal(random, n)
    return a, np.linalg.inv(a)


def extreme_scales(random: Generator, n: int) -> Operands:
    rows, cols = random.integers(-480, 481, (2, n))
    return np.ldexp(normal(random, n), rows[:, None]), np.ldexp(normal(random, n), cols)


def not_finite(random: Generator, n: int) -> Operands:
    a, b = normal(random, n), normal(random, n)
    for matrix in a, b:
        rows, cols = random.integers(n, size=(2, n // 4))
        matrix[rows, cols] = random.choice([np.nan, np.inf, -np.inf, 0], n // 4)
    return a, b


@dataclass(frozen=True)
class Family:
    make: Maker
    dense: bool = True


FAMILIES = {
    "uniform": Family(both(uniform)),
    "normal": Family(both(normal)),
    "all positive": Family(both(lambda random, n: random.random((n, n)))),
    **{f"log-normal, sigma {sigma}": Family(log_normal(sigma)) for sigma in (1, 2, 4)},
    **{f"graded over 2^{bits}": Family(graded(bits)) for bits in (40, 600)},
    "identity": Family(lambda random, n: (np.eye(n), normal(random, n)), dense=False),
    "triangular": Family(both(lambda random, n: np.triu(normal(random, n))), dense=False),
    "95% zero": Family(both(lambda random, n: normal(random, n) * (random.random((n, n)) < 0.05)), False),
    "times its inverse": Family(times_inverse),
    "scales to 2^±480": Family(extreme_scales),
    "subnormal A": Family(lambda random, n: (normal(random, n) * 2.0**-1030, normal(random, n) * 2.0**900)),
    "NaN and infinity": Family(not_finite),
}


def as_integers(matrix: Matrix) -> tuple[NDArray[np.object_], list[Fraction]]:
    """Python integers, and each row's unit. NaN and infinity count as zero."""
    fractions, exponents = np.frexp(np.where(np.isfinite(matrix), matrix, 0))
    lowest = exponents.min(axis=1, keepdims=True)
    integers = np.ldexp(fractions, 53).astype(np.int64).astype(object) << (exponents - lowest).astype(object)
    return integers, [Fraction(2) ** (int(exponent) - 53) for exponent in lowest.flat]


class Reference:
    """The exact product of some rows of A and some columns of B."""

    def __init__(self, a: Matrix, b: Matrix) -> None:
        (x, x_units), (y, y_units) = as_integers(a), as_integers(b.T)
        units = np.outer(np.array(x_units), np.array(y_units))
        self.values, self.sizes = x @ y.T * units, abs(x) @ abs(y.T) * units
        with np.errstate(invalid="ignore"):
            self.rounded = (a[:, :, None] * b).sum(axis=1)

    def errors(self, result: Matrix) -> Matrix:
        """Relative to |A||B|, of the entries that should be finite and have a term, and of any wrong ones."""
        errors = []
        for at, entry in np.ndenumerate(result):
            if math.isfinite(self.rounded[at]) and math.isfinite(entry) and self.sizes[at]:
                errors.append(float(abs(Fraction(float(entry)) - self.values[at]) / self.sizes[at]))
            elif not np.array_equal(entry, self.rounded[at], equal_nan=True):
                errors.append(math.inf)
        return np.array(errors)


@dataclass(frozen=True)
class Figures:
    rms: float
    over_bound: float
    report: Report


Results = dict[str, dict[str, Figures | None]]  # by family and mode; None if it was refused


def multiply(folder: Path, mode: str, backend: str) -> Report | None:
    command = [str(PROGRAM.resolve()), "multiply", "in.h5:/A", "in.h5:/B", "-o", "out.h5", "--overwrite"]
    command += ["--math", mode, "--backend", backend, "--devices", "0", "--memory", "2GiB"]
    command += ["--machine", "machine.toml", "--report", "report.json", "--no-check"]
    # Jobs that start together race to make Open MPI's folder under TMPDIR.
    environment = os.environ | {"TMPDIR": str(folder)}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    if run.returncode == 2 and "passes to keep its error bound" in run.stderr:
        return None
    if run.returncode != 0:
        raise RunFailed(f"{' '.join(command)}\n{run.stderr}")
    report: Report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    return report


def measure(name: str, n: int, backend: str) -> dict[str, Figures | None]:
    random = np.random.default_rng(list(name.encode()))
    a, b = FAMILIES[name].make(random, n)
    lines = random.permutation(n)[:SAMPLED_LINES]  # for rows and columns alike, to meet the diagonal
    reference = Reference(a[lines], b[:, lines])
    figures: dict[str, Figures | None] = dict.fromkeys(MODES)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "machine.toml").write_text(MACHINE.format(backend), encoding="utf-8")
        with h5py.File(folder / "in.h5", "w") as file:
            file["A"], file["B"] = a, b
        for mode in MODES:
            if report := multiply(folder, mode, backend):
                with h5py.File(folder / "out.h5") as file:
                    errors = reference.errors(file["C"][()][np.ix_(lines, lines)])
                figures[mode] = Figures(math.sqrt(np.mean(errors**2)), errors.max() / (n * 2.0**-53), report)
    return figures


def over_native(figures: Figures, native: Figures | None) -> float:
    assert native
    return figures.rms / native.rms if native.rms else math.inf if figures.rms else 1


def table(results: Results) -> str:
    rows = [["Data", "`--math`", "RMS error", "Over native", "Largest over bound", "Ran", "Moduli", "Passes"]]
    rows.append(["---"] * len(rows[0]))
    for name, modes in results.items():
        for mode, figures in modes.items():
            cells = ["", "", "", "refused", "", ""]
            if figures:
                report, ratio = figures.report, over_native(figures, modes["native"])
                cells = [f"{figures.rms:.1e}", f"{ratio:.2f}", f"{figures.over_bound:.1e}", report["math"]]
                cells += [str(report["moduli"]), str(report["passes"])] if report["moduli"] else ["", ""]
            rows.append([name if mode == MODES[0] else "", mode, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def faults(results: Results) -> list[str]:
    found = []
    for name, modes in results.items():
        for mode, figures in modes.items():
            if figures and figures.over_bound > 1:
                found.append(f"{name}, {mode}: an entry errs by {figures.over_bound:.3g} times the bound")
            if figures and FAMILIES[name].dense and (ratio := over_native(figures, modes["native"])) > 2:
                found.append(f"{name}, {mode}: the error is {ratio:.3g} times native's")
    return found


def draw(results: Results, title: str, folder: Path) -> None:
    # Imported here, so that the measuring processes start sooner.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="root-mean-square error, relative to |A||B|", title=title)
    for mode, marker in zip(MODES, "ox+", strict=True):
        errors = [f.rms if (f := modes[mode]) and f.rms else math.nan for modes in results.values()]
        axes.plot(errors, range(len(results)), marker, fillstyle="none", markersize=8, label=mode)
    for row, modes in enumerate(results.values()):
        notes = [f"{mode}: refused" for mode, f in modes.items() if not f]
        exact = [mode for mode, f in modes.items() if f and f.rms == 0]
        notes += [f"{', '.join(exact)}: exact"] if exact else []
        axes.text(1.02, row, "\n".join(notes), transform=axes.get_yaxis_transform(), va="center", size=8)
    axes.set_yticks(range(len(results)), list(results))
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=len(MODES), frameon=False)
    figure.savefig(folder / "accuracy.png")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gridgemm"}):
        figure.savefig(folder / "accuracy.svg", metadata={"Date": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for accuracy.md, .svg and .png")
    add("--backend", choices=["cuda", "cpu"], default="cuda", help="what computes (%(default)s)")
    add("--size", type=int, default=1024, metavar="N", help="m, n and k (%(default)s)")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="launches at a time")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(min(arguments.jobs, len(FAMILIES)), get_context("spawn")) as pool:
        measured = pool.map(partial(measure, n=arguments.size, backend=arguments.backend), FAMILIES)
        results = dict(zip(FAMILIES, measured, strict=True))

    native = results["uniform"]["native"]
    assert native
    title = f"f64, n = {arguments.size}, {native.report['hardware']['workers'][0]['model']}"
    text = f"{title}:\n\n{table(results)}\n"
    print(text, end="")
    (arguments.out / "accuracy.md").write_text(text, encoding="utf-8")
    draw(results, title, arguments.out)
    found = faults(results)
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
