"""Block power iteration: the largest eigenvalues of a distributed matrix. Each rank keeps the thin block.

mpirun -np 2 python -m mpi4py examples/power_iteration.py
"""

import numpy as np
from mpi4py import MPI

from gridgemm import Context, Matrix

context = Context()
x = Matrix.random(context, (2000, 400), seed=1)
x[:, :4] *= 5  # four features stand out
covariance = x.T @ x / x.shape[0]

block = np.linalg.qr(np.random.default_rng(2).standard_normal((400, 4)))[0]  # the same on all ranks
for _ in range(100):
    image = covariance @ block
    projected = block.T @ image
    if np.linalg.norm(image - block @ projected) < 1e-10 * np.linalg.norm(image):
        break
    block = np.linalg.qr(image)[0]

if MPI.COMM_WORLD.rank == 0:
    print("eigenvalues", *np.linalg.eigvalsh(projected))
