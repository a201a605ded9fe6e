"""Runs other processes, under a time limit."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command, limit=120, environment=None, **options):
    """Expects success. `timeout` ends mpirun in a way that takes its ranks along."""
    # Naming the environment keeps out what MPI has added to this process's own.
    done = subprocess.run(
        ["timeout", "--kill-after=10", str(limit), *map(str, command)],
        env=os.environ | (environment or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def run_python(script, ranks=1, python=sys.executable, **options):
    """Expects success, and nothing on standard error. Returns the standard output."""
    mpirun = ["mpirun", "-np", ranks] if ranks > 1 else []
    done = run(*mpirun, python, "-c", textwrap.dedent(script), **options)
    assert done.stderr == ""
    return done.stdout


def faults_library():
    """For LD_PRELOAD. It passes GEMMs on to BLAS, which Python would load out of its sight."""
    from gridgemm import _core

    blas = os.environ.get("GRIDGEMM_TEST_BLAS", "libopenblas.so.0").split()
    return ":".join([str(Path(_core.__file__).parents[2] / "libinject.so"), *(x for x in blas if ".so" in x)])
