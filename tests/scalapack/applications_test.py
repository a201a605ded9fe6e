"""Real programs get the same results over the drop-in. Needs Debian's cp2k, gpaw and scalapack-mpi-test."""

import re
import shutil
from pathlib import Path

import pytest
from preloading import counts, on_ranks, preloaded, run

INPUTS = Path(__file__).parent / "applications"


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def energy(pattern, output):
    return float(re.search(rf"{pattern}\s+(-\d+\.\d+)", output)[1])


def test_cp2k_keeps_its_rpa_energy_and_gets_gram_products(tmp_path):
    command = [installed("cp2k.psmp"), "-i", INPUTS / "water_rpa.inp"]
    plain = run(on_ranks(2, command), 300, cwd=tmp_path)
    for options in ("summary=true", "summary=true,threshold=0"):
        output = run(on_ranks(2, preloaded(*command, options=options)), 300, cwd=tmp_path)
        for name in ("RI-RPA energy *=", r"Total FORCE_EVAL \( QS \) energy \[a.u.\]:"):
            assert energy(name, output) == pytest.approx(energy(name, plain), rel=0, abs=1e-10)  # hartree
        assert re.search(r"pdtrsm, taken" if "threshold=0" in options else r"pdtrsm, passed on", output)
        assert re.search(r"pdgemm (NT|TN) .*, Gram product", output)


def test_gpaw_keeps_its_energy(tmp_path):
    command = [installed("gpaw"), "python", INPUTS / "silicon.py"]
    plain = energy("energy", run(on_ranks(2, command), 300, cwd=tmp_path))
    # Its products are small: one run takes them all, and the other passes them all on.
    for options, takes in (("summary=true", False), ("summary=true,threshold=0", True)):
        output = run(on_ranks(2, preloaded(*command, options=options)), 300, cwd=tmp_path)
        assert energy("energy", output) == pytest.approx(plain, rel=0, abs=1e-8)  # eV
        assert [count > 0 for count in counts(output)] == [takes, not takes]


@pytest.mark.parametrize(
    ("tester", "data"),
    [
        ("xdllt", "LLT"),
        ("xzllt", "LLT"),
        ("xdlu", "LU"),
        ("xclu", "LU"),
        ("xdsyevr", "SEPR"),
        ("xdgsep", "SEP"),
    ],
)
def test_scalapacks_testers_of_cholesky_lu_and_eigenvalues_pass(tmp_path, tester, data):
    found = next(Path("/usr/lib").glob(f"*/scalapack/openmpi-tests/{tester}"), tester)
    command = preloaded(installed(found), options="summary=true,threshold=0")
    # ScaLAPACK 2.2.1's condition estimator reads an uninitialised value, and may hang with or without us.
    settings = Path(f"/usr/share/scalapack/{data}.dat").read_text()
    (tmp_path / f"{data}.dat").write_text(re.sub(r"(?m)^T(?=.*Cond\. Est\.)", "F", settings))
    output = run(on_ranks(4, command), 300, cwd=tmp_path)
    assert int(re.search(r"(\d+) tests completed and passed", output)[1]) > 0
    assert re.search(r"(\d+) tests completed and failed", output)[1] == "0"
    assert re.search(r"rest of level 3 it took [1-9]\d*, and passed on 0", output)
