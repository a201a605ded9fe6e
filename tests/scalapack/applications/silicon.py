"""GPAW's energy of eight silicon atoms, in atomic orbitals with ScaLAPACK on two ranks."""

from ase.build import bulk
from gpaw import GPAW
from gpaw.mpi import world

atoms = bulk("Si", cubic=True)
atoms.rattle(0.05, seed=1)
atoms.calc = GPAW(
    mode="lcao",
    basis="dzp",
    h=0.3,
    convergence={"density": 1e-5},
    parallel={"band": 2, "sl_default": (2, 1, 16)},
    txt=None,
)
energy = atoms.get_potential_energy()
if world.rank == 0:
    print(f"energy {energy:.12f}")
