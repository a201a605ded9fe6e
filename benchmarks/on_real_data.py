"""Times gridgemm.gemm with its default settings, the check included, against CuPy's plain call of cuBLAS.

The operands are on the GPU, and of the kinds that users bring. It prints one JSON object.
"""

import argparse
import json
import time
from collections.abc import Callable
from statistics import median
from typing import Any, TypeAlias

import cupy as cp
import numpy as np
from mpi4py import MPI

import gridgemm

Matrix: TypeAlias = cp.ndarray
TYPES = {"f32": "f", "f64": "d", "c64": "F", "c128": "D"}
random = cp.random.default_rng(5)


def normal(n: int) -> Matrix:
    return random.standard_normal((n, n))


def uniform(n: int) -> Matrix:
    return 2 * random.random((n, n)) - 1


def decaying(n: int) -> Matrix:
    """As the density matrix of an insulator does, away from its diagonal."""
    at = cp.arange(n, dtype=float)
    return normal(n) * cp.exp(-cp.abs(at[:, None] - at) / 300)


def squared_distances(n: int) -> Matrix:
    points = random.random((n, 3))
    squares = (points**2).sum(1)
    return cp.maximum(squares[:, None] + squares - 2 * points @ points.T, 0)


def stochastic(n: int) -> Matrix:
    weights = cp.exp(3 * normal(n))
    return weights / weights.sum(1, keepdims=True)


def genotypes(n: int) -> Matrix:
    return cp.floor(3 * random.random((n, n)))


def single(n: int) -> Matrix:
    return normal(n).astype("f").astype("d")


Maker = Callable[[int], Matrix]

# The makers of A and B. Without one for B, A is squared.
KINDS: dict[str, tuple[Maker, Maker | None]] = {
    "normal": (normal, normal),
    "orthogonal": (lambda n: cp.linalg.qr(normal(n))[0], normal),
    "both-decaying": (decaying, decaying),
    "decaying": (decaying, normal),
    "gaussian-kernel": (lambda n: cp.exp(-squared_distances(n) / 0.02), normal),
    "coulomb": (lambda n: 1 / cp.sqrt(squared_distances(n) + 1e-6), normal),
    "mixed-units": (lambda n: normal(n) * 10 ** (6 * random.random(n) - 3), normal),
    "graded-spectrum": (lambda n: normal(n) * 10 ** (-8 * cp.arange(n) / n), normal),
    "triangular": (lambda n: cp.tril(normal(n)), normal),
    "near-identity": (lambda n: cp.eye(n) + 1e-6 * normal(n), normal),
    "half-zeros": (lambda n: cp.maximum(normal(n), 0), normal),
    "mostly-zeros": (lambda n: normal(n) * (random.random((n, n)) < 0.1), normal),
    "heavy-tails": (lambda n: normal(n) / normal(n), normal),
    "stochastic": (stochastic, None),
    "genotypes": (genotypes, genotypes),
    "f32-values": (single, single),
}
MAKERS = {**KINDS, "uniform": (uniform, uniform)}


def operands(kind: str, n: int, type_: str) -> tuple[Matrix, Matrix]:
    def make(maker: Maker) -> Matrix:
        values = maker(n) + 1j * maker(n) if type_.startswith("c") else maker(n)
        return cp.ascontiguousarray(values, TYPES[type_])

    of_a, of_b = MAKERS[kind]
    a = make(of_a)
    return a, a if of_b is None else make(of_b)


def times_of(call: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        cp.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return times


class Reference:
    """Some entries of the product, in extended precision."""

    def __init__(self, a: Matrix, b: Matrix, lines: int = 24) -> None:
        self.rows, self.cols = np.random.default_rng(1).integers(0, len(a), (2, lines))
        wide = np.result_type(a.dtype, np.longdouble)
        x, y = a[self.rows].get().astype(wide), b[:, self.cols].T.get().astype(wide, order="C")
        self.values = np.array([(row * y).sum(axis=1) for row in x])
        self.sizes = abs(a[self.rows]).get().astype(float) @ abs(b[:, self.cols]).get().astype(float)

    def rms_error(self, c: Matrix) -> float:
        errors = abs(c[self.rows][:, self.cols].get() - self.values) / np.maximum(self.sizes, 1e-300)
        return float(np.sqrt(np.mean(errors**2)))


def compare(context: gridgemm.Context, kind: str, arguments: argparse.Namespace) -> dict[str, Any]:
    a, b = operands(kind, arguments.size, arguments.type)
    c = cp.empty_like(a)
    cp.get_default_memory_pool().free_all_blocks()
    whole = gridgemm.Layout(grid=(1, 1))
    x, y, z = (gridgemm.Matrix.wrap(context, each.shape, [each], layout=whole) for each in (a, b, c))
    reference = Reference(a, b)
    gridgemm.gemm(x, y, z, math="native")
    native_error = reference.rms_error(c)
    outcome = gridgemm.gemm(x, y, z, tolerance=arguments.tolerance)
    error = reference.rms_error(c)

    cp.matmul(a, b, out=c)
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(2):  # rates drift, so the two take turns
        theirs += times_of(lambda: cp.matmul(a, b, out=c), arguments.seconds / 2)
        ours += times_of(lambda: gridgemm.gemm(x, y, z, tolerance=arguments.tolerance), arguments.seconds / 2)
    context.release()
    operations = (8e-12 if c.dtype.kind == "c" else 2e-12) * arguments.size**3
    return {
        "kind": kind,
        "verified": outcome.verdict is not None and outcome.verdict.verified,
        "tflops": operations / median(ours),
        "baseline_tflops": operations / median(theirs),
        "moduli": outcome.moduli,
        "fallback_fraction": outcome.fallback_fraction,
        "error": error,
        "native_error": native_error,
    }


def print_report(results: list[dict[str, Any]]) -> None:
    model = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    verified = all(each["verified"] for each in results)
    print(json.dumps({"verified": verified, "gpu": model, "results": results}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"by default all but the last of {', '.join(MAKERS)}")
    parser.add_argument("--size", type=int, default=12288)
    parser.add_argument("--type", choices=TYPES, default="f64")
    parser.add_argument("--tolerance", type=float)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each side of each kind")
    arguments = parser.parse_args()
    context = gridgemm.Context(MPI.COMM_SELF, backend="cuda", devices=[0])
    print_report([compare(context, kind, arguments) for kind in arguments.kinds or KINDS])


if __name__ == "__main__":
    main()
