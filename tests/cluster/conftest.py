import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "program"))
pytest.register_assert_rewrite("batch", "launcher", "matrices")

import local_slurm  # noqa: E402
from launcher import MPI_SETTINGS, PROGRAM, open_mpi_series  # noqa: E402


@pytest.fixture(scope="session")
def environment():
    """The built gridgemm comes first on its PATH, and its MPI stays on this machine."""
    path = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        yield MPI_SETTINGS | dict(os.environ) | {"PATH": path, "TMPDIR": scratch}


@pytest.fixture(scope="session")
def slurm(environment):
    """The environment in which sbatch reaches a SLURM of one node, with 8 CPUs and 4 stand-in GPUs."""
    if not open_mpi_series():
        pytest.skip("the tests under SLURM start their ranks as Open MPI needs")
    if reason := local_slurm.why_not():
        pytest.skip(reason)
    # Not under TMPDIR: the daemons' sockets need a short path, through folders that everyone may enter.
    with (
        tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder,
        local_slurm.cluster(Path(folder), environment) as inside,
    ):
        yield inside


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
