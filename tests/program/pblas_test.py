"""ScaLAPACK's own tester of level 3, error exits included, with the drop-in preloaded."""

import random
import re
import subprocess
from pathlib import Path

import pytest
from launcher import PROGRAM

TESTERS = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests/PBLAS"), None)
INPUTS = Path("/usr/share/scalapack/PBLAS")
pytestmark = pytest.mark.skipif(TESTERS is None, reason="needs Debian's scalapack-mpi-test")


def seeded_problems(seed, sources):
    """The lines of the tester's table. Its matrices are large enough for any routine's submatrices."""
    rng = random.Random(seed)
    problems = []
    for _ in range(20):
        letters = [f"'{rng.choice(choices)}'" for choices in ("NU", "LR", "NTC", "NTC", "UL")]
        problem = [*letters, *(rng.randint(1, 45) * (rng.random() > 0.05) for _ in "mnk")]
        for _ in "ABC":
            blocks = [rng.randint(1, 9) for _ in range(4)]
            problem += [56, 55, *blocks, *rng.choices(sources, k=2), rng.randint(1, 9), rng.randint(1, 9)]
        problems.append(problem)
    return ["20", *(" ".join(map(str, line)) for line in zip(*problems, strict=True))]


def run_tester(gridgemm, precision, options, changes=None):
    """`changes` replaces lines of the stock input, from those numbers on."""
    name = f"P{precision.upper()}BLAS3TST.dat"
    lines = (INPUTS / name).read_text().splitlines()
    for first, new in (changes or {}).items():
        lines[first : first + len(new)] = new
    Path(name).write_text("\n".join(lines) + "\n")
    library = PROGRAM.with_name("libgridgemm_scalapack.so")
    settings = ["-x", f"LD_PRELOAD={library}", "-x", f"GRIDGEMM_OPTIONS=backend=cpu,{options}"]
    command = ["timeout", "120", "mpirun", "-np", "4", *settings, TESTERS / f"{precision}pb3tst"]
    run = subprocess.run(command, env=gridgemm.environment, capture_output=True, text=True, check=False)
    return run.stdout + run.stderr


def calls(output):
    """Taken and passed on, of GEMM and of the rest."""
    return [tuple(map(int, pair)) for pair in re.findall(r"took (\d+).*, and passed on (\d+)", output)]


def assert_all_pass(output, precision):
    # It exits with 0 whatever happens.
    assert "ERROR" not in output
    rows = re.findall(r"\| +P\w+ +(\d+) +(\d+) +(\d+)", output[output.index("SUBROUTINE  TOTAL") :])
    assert len(rows) == (8 if precision in "sd" else 11)
    assert all(passed != "0" and failed == "0" for _, passed, failed in rows), output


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
    assert_all_pass(output, precision)
    expected = (False, True) if options == "threshold=256" else (True, False)
    assert [(taken > 0, passed_on > 0) for taken, passed_on in calls(output)] == [expected] * 2


@pytest.mark.parametrize(
    ("precision", "sources", "scalars"),
    [
        *((precision, (0, 1), {}) for precision in "sdcz"),
        ("z", (-1, 0), {}),
        ("d", (-1, 0), {14: ["0.0"]}),
        ("z", (0, 1), {13: ["(0.0, 0.0)"]}),
        ("c", (0, 1), {13: ["(0.0, 0.0)", "(1.0, 0.0)"]}),
    ],
)
def test_it_passes_on_offsets_unequal_blocks_and_replicas(gridgemm, precision, sources, scalars):
    one_grid_without_error_exits = {5: ["F"], 10: ["1", "2", "2"]}
    changes = {**one_grid_without_error_exits, **scalars, 15: seeded_problems(precision, sources)}
    assert_all_pass(run_tester(gridgemm, precision, "threshold=0", changes), precision)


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
