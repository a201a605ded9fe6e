"""SciPy's Lanczos solver over a distributed matrix. Every rank runs it, and they share the products.

mpirun -np 2 python -m mpi4py examples/eigsh.py
"""

import numpy as np
from mpi4py import MPI
from scipy.sparse.linalg import LinearOperator, eigsh

from gridgemm import Context, Matrix

context = Context()
n = 400
noise = Matrix.random(context, (n, n), seed=1)
h = noise + noise.T

operator = LinearOperator(h.shape, matvec=lambda vector: h @ vector, dtype=h.dtype)
start = np.random.default_rng(2).standard_normal(n)  # SciPy's own would differ between ranks
values, vectors = eigsh(operator, k=4, which="SA", v0=start, tol=1e-10)

if MPI.COMM_WORLD.rank == 0:
    print("eigenvalues", *values)
