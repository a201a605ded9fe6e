"""The algorithms in examples/ run on 2 ranks, and find what LAPACK does."""

import sys

import numpy as np
import pytest
from processes import ROOT, run

from gridgemm import Context, Matrix

# An example takes the GPUs where there are any.
pytestmark = pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def printed_by(name, backend):
    path = ROOT / "examples" / name
    assert len(path.read_text().splitlines()) < 30
    environment = {"CUDA_VISIBLE_DEVICES": ""} if backend == "cpu" else {}
    output = run("mpirun", "-np", 2, sys.executable, "-m", "mpi4py", path, environment=environment).stdout
    return [float(word) for word in output.split() if not word.isalpha()]


def random(*shape):
    return np.asarray(Matrix.random(Context(backend="cpu"), shape, seed=1))


def test_purification_finds_the_occupied_states(backend):
    noise = random(400, 400)
    h = np.diag(np.where(np.arange(400) < 100, -1, 1)) + (noise + noise.T) / 80
    wanted = [100, np.linalg.eigvalsh(h)[:100].sum()]
    np.testing.assert_allclose(printed_by("purification.py", backend), wanted, rtol=1e-9)


def test_the_power_iteration_finds_the_largest_eigenvalues(backend):
    x = random(2000, 400) * np.where(np.arange(400) < 4, 5, 1)
    wanted = np.linalg.eigvalsh(x.T @ x / 2000)[-4:]
    np.testing.assert_allclose(printed_by("power_iteration.py", backend), wanted, rtol=1e-9)


def test_eigsh_finds_the_smallest_eigenvalues(backend):
    pytest.importorskip("scipy")
    noise = random(400, 400)
    wanted = np.linalg.eigvalsh(noise + noise.T)[:4]
    np.testing.assert_allclose(printed_by("eigsh.py", backend), wanted, rtol=1e-9)
