"""Runs programs with the drop-in preloaded, and reads its summary."""

import os
import re
import subprocess
from pathlib import Path

BUILD = Path(os.environ["GRIDGEMM"]).parent
DROP_IN = BUILD / "libgridgemm_scalapack.so"


def preloaded(*command, options="summary=true", drop_in=DROP_IN):
    return ["env", f"LD_PRELOAD={drop_in}", f"GRIDGEMM_OPTIONS={options}", *command]


def on_ranks(ranks, command):
    return [os.environ["MPIEXEC"], "-n", ranks, *command]


def run(command, seconds=100, **how):
    """Its output and its errors, together."""
    words = ["timeout", "--kill-after=5", str(seconds), *map(str, command)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        words,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **how,
    )
    assert done.returncode == 0, done.stdout[-3000:]
    return done.stdout


def counts(output):
    """Of the calls that were taken and passed on, by the one summary."""
    (summary,) = re.findall(r"took (\d+) calls of p\?gemm, and passed on (\d+)", output)
    return tuple(map(int, summary))
