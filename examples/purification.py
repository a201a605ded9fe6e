"""McWeeny purification: the density matrix of an insulator, without diagonalizing its Hamiltonian.

mpirun -np 2 python -m mpi4py examples/purification.py
"""

from mpi4py import MPI

from gridgemm import Context, Matrix

context = Context(tolerance=1e-12)
n, occupied = 400, 100
noise = Matrix.random(context, (n, n), seed=1)
h = Matrix.eye(context, n) + (noise + noise.T) / n**0.5 / 4
h[:occupied, :occupied] -= 2 * Matrix.eye(context, occupied)  # a gap around 0

p = (Matrix.eye(context, n) - h / h.norm(1)) / 2  # eigenvalues in [0, 1], the occupied ones above 1/2
for _ in range(50):
    square = p @ p
    if (square - p).norm() < 1e-9:
        break
    p = 3 * square - 2 * (square @ p)

electrons, energy = p.trace(), (p @ h).trace()
if MPI.COMM_WORLD.rank == 0:
    print(f"electrons {electrons:.8f} energy {energy:.8f}")
