"""The library returns no values from a file that changed while it was read."""

import os
import subprocess
import sys
from pathlib import Path
from signal import SIGCONT, SIGSTOP

import h5py
import numpy as np

from gridgemm import _core

SCRIPT = """
import gridgemm
try:
    gridgemm.read(gridgemm.Context(backend="cpu"), "in.h5:A")
except ValueError as error:
    print(error)
"""


def test_read(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["A"] = np.ones((100, 100))
    environment = {
        "LD_PRELOAD": str(Path(_core.__file__).parents[2] / "libinject.so"),
        "INJECT": f"0 pread 1 signal {SIGSTOP:d}",
    }
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | environment, stdout=subprocess.PIPE
    ) as process:
        assert (
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED
        )
        os.truncate(tmp_path / "in.h5", 50_000)
        process.send_signal(SIGCONT)
        assert b"in.h5 was changed while it was being read" in process.communicate(timeout=120)[0]
