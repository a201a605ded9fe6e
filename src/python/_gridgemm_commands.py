"""The commands that pip installs. They are outside the package, so that a rank starts without NumPy."""

import os
import signal
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().with_name("gridgemm")


def program() -> None:
    """`gridgemm`: becomes the compiled program, which so gets the launcher's signals itself."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would hand that on
        signal.signal(number, signal.SIG_DFL)
    os.execv(PACKAGE / "gridgemm", sys.argv)


def study() -> int:
    """`gridgemm-study`, with the program and the launchers that lie beside it."""
    from gridgemm_study.cli import main

    return main(Path(sys.argv[0]).resolve().parent)


def dropin_path() -> None:
    """`gridgemm-dropin-path`, for LD_PRELOAD."""
    print(PACKAGE / "libgridgemm_scalapack.so")
