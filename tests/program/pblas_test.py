"""ScaLAPACK's own tester of PBLAS, error exits included, with the drop-in preloaded."""

import re
import subprocess
from pathlib import Path

import pytest
from launcher import PROGRAM

TESTERS = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests/PBLAS"), None)
INPUTS = Path("/usr/share/scalapack/PBLAS")


def run_tester(gridgemm, precision, options):
    if TESTERS is None:
        pytest.skip("needs Debian's scalapack-mpi-test")
    name = f"P{precision.upper()}BLAS3TST.dat"
    only_gemm = re.sub(r"(?m)^(P(?!.GEMM)\w+ +)T", r"\1F", (INPUTS / name).read_text())
    Path(name).write_text(only_gemm)
    library = PROGRAM.with_name("libgridgemm_scalapack.so")
    settings = ["-x", f"LD_PRELOAD={library}", "-x", f"GRIDGEMM_OPTIONS=backend=cpu,{options}"]
    command = ["timeout", "120", "mpirun", "-np", "4", *settings, TESTERS / f"{precision}pb3tst"]
    run = subprocess.run(command, env=gridgemm.environment, capture_output=True, text=True, check=False)
    return run.stdout + run.stderr


@pytest.mark.parametrize(
    ("precision", "options"),
    [
        *((precision, "threshold=0") for precision in "sdcz"),
        ("z", "math=reproducible"),
        ("d", "threshold=256"),
    ],
)
def test_the_pblas_tester_passes(gridgemm, precision, options):
    output = run_tester(gridgemm, precision, f"{options}, summary=true")
    # It exits with 0 whatever happens.
    assert "ERROR" not in output
    total, passed = re.search(r"GEMM\s+(\d+)\s+(\d+)", output[output.index("SUBROUTINE  TOTAL") :]).groups()
    assert total == passed != "0"
    taken, passed_on = map(
        int, re.search(r"took (\d+) calls of p\?gemm, and passed on (\d+)", output).groups()
    )
    assert (taken > 0, passed_on > 0) == ((False, True) if options == "threshold=256" else (True, False))


def test_a_call_that_does_not_fit_is_passed_on(gridgemm):
    output = run_tester(gridgemm, "d", "threshold=1, memory=1KiB, summary=true")
    assert "ERROR" not in output
    assert int(re.search(r"took (\d+)", output)[1]) < 16  # of the tester's 16 products, and one error exit


@pytest.mark.parametrize(("tolerance", "takes"), [(1e-16, True), (1e-8, False)])
def test_small_calls_are_passed_on_only_if_that_keeps_the_tolerance(gridgemm, tolerance, takes):
    output = run_tester(gridgemm, "d", f"tolerance={tolerance}, summary=true")
    assert "ERROR" not in output
    assert (int(re.search(r"took (\d+)", output)[1]) >= 16) == takes


def test_a_bad_option_is_named(gridgemm):
    assert "GRIDGEMM_OPTIONS: `tolerance` needs" in run_tester(gridgemm, "d", "math=native,tolerance=1e-9")
    assert "GRIDGEMM_OPTIONS: treshold=0" in run_tester(gridgemm, "d", "treshold=0")
