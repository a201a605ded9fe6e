"""What the tests of --math and of its guard share."""

from pathlib import Path

import numpy as np
from matrices import PRODUCT, load

REPORT = ("--report", "report.json")
REPRODUCIBLE = ("--math", "reproducible")


def multiply(gridgemm, *flags, **options):
    """The result's bytes."""
    gridgemm(*PRODUCT, "--overwrite", *REPORT, *flags, **options)
    return load().tobytes()


def decaying(matrix, bits):
    """Falls by that many bits from its diagonal to its far corners, which no balancing evens out."""
    rows, cols = (np.linspace(0, 1, extent) for extent in matrix.shape)
    return matrix * np.exp2(-bits * abs(rows[:, None] - cols))


def slow_fp64():
    """Flags under which `fast` falls back only for the guard's reasons."""
    Path("machine.toml").write_text('format = 1\nbackend = "cpu"\n[assumed]\nf64 = "0.000001 TFLOP/s"\n')
    return "--machine", "machine.toml"
