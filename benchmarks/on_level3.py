"""Times a level 3 routine with its default settings, the check included, in turns with cuBLAS's own.

The operands are square, in f64 and on the GPU. The call is from the left, on the lower triangle, with no
transpose, an alpha of 1 and a beta of 0. It prints one JSON object.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import cupy as cp
from mpi4py import MPI

import gridgemm
from benchmarks.on_real_data import KINDS, Matrix, operands, print_report

ROUTINES = ["syrk", "syr2k", "symm", "trmm", "trsm"]


class Cublas:
    """CuPy does not wrap most of these routines."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL(f"libcublas.so.{cp.cuda.runtime.runtimeGetVersion() // 1000}")
        self.handle = ctypes.c_void_p()
        self.call("cublasCreate_v2", ctypes.byref(self.handle))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    def run(self, routine: str, *matrices: Matrix) -> None:
        """TRMM is out of place, which is its faster form."""
        n = len(matrices[0])
        a, b, c = ((ctypes.c_void_p(each.data.ptr), n) for each in matrices)
        one, zero = (ctypes.byref(ctypes.c_double(value)) for value in (1, 0))
        left = lower = plain = non_unit = 0
        arguments = {
            "syrk": (lower, plain, n, n, one, *a, zero, *c),
            "syr2k": (lower, plain, n, n, one, *a, *b, zero, *c),
            "symm": (left, lower, n, n, one, *a, *b, zero, *c),
            "trmm": (left, lower, plain, non_unit, n, n, one, *a, *b, *c),
            "trsm": (left, lower, plain, non_unit, n, n, one, *a, *c),
        }[routine]
        self.call(f"cublasD{routine}_v2", self.handle, *arguments)


def cholesky_factor(x: Matrix) -> Matrix:
    """Of the Gram matrix, with a ridge that makes it definite."""
    gram = x @ x.T
    at = cp.arange(len(x))
    gram[at, at] *= 1.01
    return cp.linalg.cholesky(gram)


def compare(
    context: gridgemm.Context, cublas: Cublas, kind: str, arguments: argparse.Namespace
) -> dict[str, Any]:
    routine = arguments.routine
    a, b = operands(kind, arguments.size, "f64")
    a, b = (cp.asfortranarray(each) for each in (cholesky_factor(a) if routine.startswith("tr") else a, b))
    c = cp.empty_like(b)
    cp.get_default_memory_pool().free_all_blocks()
    whole = gridgemm.Layout(grid=(1, 1))
    given = (a, b, c) if routine in ("syr2k", "symm") else (a, c)
    matrices = [gridgemm.Matrix.wrap(context, each.shape, [each], layout=whole) for each in given]
    outcomes: list[gridgemm.Outcome] = []

    def run_ours() -> None:
        outcomes.append(getattr(gridgemm, routine)(*matrices, triangle="lower"))

    def run_theirs() -> None:
        cublas.run(routine, a, b, c)

    def seconds_of(call: Callable[[], None]) -> float:
        c[...] = b
        cp.cuda.Device().synchronize()
        start = time.perf_counter()
        call()
        cp.cuda.Device().synchronize()
        return time.perf_counter() - start

    seconds_of(run_theirs)
    expected = c.copy()
    seconds_of(run_ours)
    agrees = bool(cp.linalg.norm(c - expected) <= 1e-12 * cp.linalg.norm(expected))
    ours: list[float] = []
    theirs: list[float] = []
    while len(ours) < 3 or sum(theirs) < arguments.seconds:
        theirs.append(seconds_of(run_theirs))
        ours.append(seconds_of(run_ours))
    context.release()
    operations = (2e-12 if routine in ("syr2k", "symm") else 1e-12) * arguments.size**3
    return {
        "kind": kind,
        "verified": agrees and all(each.verdict and each.verdict.verified for each in outcomes),
        "tflops": operations / median(ours),
        "baseline_tflops": operations / median(theirs),
        "moduli": outcomes[-1].moduli,
        "fallback_fraction": outcomes[-1].fallback_fraction,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routine", choices=ROUTINES)
    parser.add_argument("kinds", nargs="*", help=f"by default all of {', '.join(KINDS)}")
    parser.add_argument("--size", type=int, default=16384)
    parser.add_argument("--seconds", type=float, default=0.25, help="for cuBLAS, on each kind")
    arguments = parser.parse_args()
    context = gridgemm.Context(MPI.COMM_SELF, backend="cuda", devices=[0])
    cublas = Cublas()
    print_report([compare(context, cublas, kind, arguments) for kind in arguments.kinds or KINDS])


if __name__ == "__main__":
    main()
