"""Times McWeeny purification on gridgemm's matrices, the check included, against the same loop on CuPy's.

It prints one JSON object.
"""

import argparse
import json
import time
from typing import Any

import cupy as cp
from mpi4py import MPI

import gridgemm
from benchmarks.on_real_data import Matrix, decaying

STEPS_IN_A_TURN = 5


def starting_matrix(n: int) -> Matrix:
    """An insulator's Hamiltonian, scaled into [0, 1] by Gershgorin's bound so that its gap is around 1/2.

    The sites' energies are -1 and 1 in turn, and the couplings, which decay, have a norm of about 0.75.
    """
    couplings = decaying(n)
    h = 0.015 * (couplings + couplings.T) + cp.diag(cp.arange(n) % 2 * 2.0 - 1)
    return cp.ascontiguousarray((cp.eye(n) - h / abs(h).sum(axis=1).max()) / 2)


def step(p: Any) -> Any:
    square = p @ p
    return 3 * square - 2 * (square @ p)


def seconds_since(start: float) -> float:
    cp.cuda.Device().synchronize()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=16384)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--tolerance", type=float, default=1e-14)
    arguments = parser.parse_args()
    n = arguments.size
    context = gridgemm.Context(MPI.COMM_SELF, backend="cuda", devices=[0], tolerance=arguments.tolerance)

    def as_ours(array: Matrix) -> gridgemm.Matrix:
        return gridgemm.Matrix.wrap(context, array.shape, [array], layout=gridgemm.Layout(grid=(1, 1)))

    p: dict[str, Any] = {"theirs": starting_matrix(n), "ours": gridgemm.Matrix.zeros(context, (n, n))}
    p["ours"][:] = as_ours(p["theirs"])
    cp.get_default_memory_pool().free_all_blocks()
    for side in p:  # each loads its kernels and takes its workspace
        step(p[side])

    steps: dict[str, list[float]] = {side: [] for side in p}
    for done in range(0, arguments.steps, STEPS_IN_A_TURN):  # rates drift, so the two take turns
        for side in p:
            cp.cuda.Device().synchronize()
            for _ in range(min(STEPS_IN_A_TURN, arguments.steps - done)):
                start = time.perf_counter()
                p[side] = step(p[side])
                steps[side].append(seconds_since(start))

    ours = p["ours"]
    start = time.perf_counter()
    3 * ours - 2 * ours
    elementwise = seconds_since(start)
    difference = (ours - as_ours(p["theirs"])).norm() / ours.norm()
    report = {
        "verified": difference < 1e-9,
        "gpu": cp.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "seconds": sum(steps["ours"]),
        "baseline_seconds": sum(steps["theirs"]),
        "relative_difference": difference,
        "trace": ours.trace(),
        "idempotency_error": (ours @ ours - ours).norm(),
        "elementwise_seconds_in_a_step": elementwise,
        "step_seconds": steps["ours"],
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
