"""Times one product of normal data with default settings, the check included, against CuPy's.

The operands are on the GPU, unless they are NumPy's. It prints one JSON object.
"""

import argparse
import json
from statistics import median

import cupy as cp
from mpi4py import MPI

import gridgemm
from benchmarks.on_real_data import random, times_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", required=True, metavar="MxNxK")
    parser.add_argument("--matmul", action="store_true", help="time gridgemm.matmul, which makes its result")
    parser.add_argument("--numpy", action="store_true", help="the same, from and to NumPy arrays")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each side")
    arguments = parser.parse_args()
    m, n, k = map(int, arguments.shape.split("x"))
    a, b, c = random.standard_normal((m, k)), random.standard_normal((k, n)), cp.empty((m, n))
    context = gridgemm.Context(MPI.COMM_SELF, backend="cuda", devices=[0])
    whole = gridgemm.Layout(grid=(1, 1))
    x, y, z = (gridgemm.Matrix.wrap(context, each.shape, [each], layout=whole) for each in (a, b, c))
    verdict = gridgemm.gemm(x, y, z).verdict

    on_host = (a.get(), b.get()) if arguments.numpy else ()

    def run_cupy() -> object:
        if on_host:
            return cp.matmul(*map(cp.asarray, on_host)).get()
        return cp.matmul(a, b, out=None if arguments.matmul else c)

    def run_ours() -> object:
        if on_host:
            return gridgemm.matmul(*on_host)
        return gridgemm.matmul(a, b) if arguments.matmul else gridgemm.gemm(x, y, z)

    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(2):  # rates drift, so the two take turns
        theirs += times_of(run_cupy, arguments.seconds / 2)
        ours += times_of(run_ours, arguments.seconds / 2)
    report = {
        "verified": verdict is not None and verdict.verified,
        "gpu": cp.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "seconds": median(ours),
        "baseline_seconds": median(theirs),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
