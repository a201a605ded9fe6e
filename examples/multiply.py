"""Multiplies NumPy arrays on each rank, and then two matrices that are spread over all ranks.

mpirun -np 4 python examples/multiply.py
"""

import numpy as np
from mpi4py import MPI

import gridgemm

random = np.random.default_rng(1)
a, b = random.random((300, 200)), random.random((200, 100))
local = gridgemm.matmul(a, b)

context = gridgemm.Context(MPI.COMM_WORLD)
product = gridgemm.Matrix.scatter(context, a) @ gridgemm.Matrix.scatter(context, b)
whole = product.gather()
if whole is not None:  # on rank 0
    np.testing.assert_allclose(local, a @ b)
    np.testing.assert_allclose(whole, a @ b)
    print(f"The product on {context.workers} {context.backend} workers agrees with NumPy's.")
