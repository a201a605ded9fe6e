"""Starts MPI through mpi4py, and says when it cannot be used."""

import functools
import os
import sys

from gridgemm import _core
from gridgemm._errors import Error


@functools.cache
def _start() -> int:
    """Returns the id of the process that MPI belongs to."""
    # Importing it initialises MPI, which `import gridgemm` alone should not.
    from mpi4py import MPI

    if not MPI.Is_initialized():
        raise Error("MPI is not initialised: call mpi4py.MPI.Init_thread() first", on_all_ranks=False)
    # Two copies of MPI do not see each other's start. Where one hides the other, their vendors tell.
    vendor, version = MPI.get_vendor()
    if (vendor == "Open MPI") != _core.built_for_open_mpi or not _core.mpi_is_initialized():
        raise Error(
            f"mpi4py uses {vendor} {'.'.join(map(str, version))}, which is not the MPI library that gridgemm"
            " was built with. Build both with one mpicc:"
            " pip install --force-reinstall --no-binary mpi4py mpi4py",
            on_all_ranks=False,
        )
    return os.getpid()


def require() -> None:
    """Starts MPI if need be. It raises where a call would hang or abort the process."""
    if _start() != os.getpid():
        raise Error("gridgemm does not survive fork: start processes with 'spawn'", on_all_ranks=False)
    if sys.modules["mpi4py.MPI"].Is_finalized():
        raise Error("MPI has been finalised", on_all_ranks=False)
