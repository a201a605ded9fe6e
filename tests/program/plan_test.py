from pathlib import Path

import pytest
from launcher import ROOT
from matrices import PRODUCT, integers, load_report, save

REPORT = ("--report", "report.json")
MACHINES = ROOT / "configs/machines"


@pytest.mark.parametrize(("machine", "nodes"), [("workstation", 64), ("h100-node", 8), ("cluster", 16)])
def test_plan_needs_no_mpi(gridgemm, machine, nodes):
    gridgemm.environment["OMPI_MCA_pml"] = "absent"
    gridgemm.backend = None
    job = ["--shape", "1e5x1e5x1e5", "--workers", 64, "--machine", MACHINES / f"{machine}.toml"]
    stdout = gridgemm("plan", *job, "--math", "native", *REPORT).stdout
    report = load_report()
    assert "prediction" in stdout
    assert (report["prediction"], report["verified"], report["hardware"]["nodes"]) == (True, False, nodes)
    assert report["tflops"] == pytest.approx(2e3 / report["seconds"]["multiply"])
    assert 0 < report["efficiency"] < 1
    assert 0 < report["bytes_lower_bound"] <= report["bytes_received"]
    assert report["fewest_nodes"]["device"] == (11 if machine == "workstation" else 1)
    assert report["runners_up"]
    assert all(plan["grid"] in stdout for plan in [report, *report["runners_up"]])


@pytest.mark.parametrize("memory", ["64MiB", "1MiB"])
def test_plan_says_what_multiply_does(gridgemm, memory):
    Path("m.toml").write_text('format = 1\nbackend = "cpu"\n[assumed]\nf64 = "3 GFLOP/s"\n')
    save(A=integers(700, 500), B=integers(700, 600))
    flags = ["--op-a", "t", "--machine", "m.toml", "--memory", memory, "--host-memory", "2MiB", *REPORT]
    flags += ["--math", "native"]  # the number of moduli would depend on the data
    gridgemm("plan", "--shape", "500x600x700", "--workers", 4, *flags)
    planned = load_report()
    gridgemm(*PRODUCT, *flags, ranks=4)
    done = load_report()
    keys = ["algorithm", "grid", "tile", "block", "panel", "residence", "bytes_received", "predicted_seconds"]
    assert {key: done[key] for key in keys} == {key: planned[key] for key in keys}
    assert done["memory"] == planned["memory"]
    assert done.keys() <= planned.keys()
    assert done["predicted_seconds"] > 2 * 500 * 600 * 700 / 3e9 / 4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--workers is missing"),
        ("--workers 0", "--workers"),
        ("--workers 4 --devices 0", "does not take"),
        ("--workers 4 --grid 2x3", "needs 6 workers"),
        ("--workers 4 --memory 1KiB", "needs at least"),
        ("--workers 4 --machine absent.toml", "cannot read absent.toml"),
        ("--workers 4 --machine gpu.toml", "--backend"),
        ("--workers 4 --machine cpu.toml --report cpu.toml", "a name of its own"),
    ],
)
def test_plan_refuses(gridgemm, flags, words):
    gridgemm.environment["OMPI_MCA_pml"] = "absent"
    Path("gpu.toml").write_text('format = 1\nbackend = "cuda"\n')
    Path("cpu.toml").write_text('format = 1\nbackend = "cpu"\n')
    assert words in gridgemm.refuses("plan", "--shape", "900x900x900", *flags.split())


def test_calibrate_writes_a_file_that_bench_predicts_by(gridgemm):
    Path("here.toml").write_text("an earlier one")
    assert "--overwrite" in gridgemm.refuses("calibrate", "-o", "here.toml", ranks=2)
    gridgemm("calibrate", "-o", "here.toml", "--overwrite", "--memory", "32MiB", ranks=2)
    measured, assumed = Path("here.toml").read_text().split("[measured]")[1].split("[assumed]")
    assert all(f"\n{key} =" in measured for key in ["f64", "host-bandwidth", "inside-bandwidth"])
    assert all(f"\n{key} =" in assumed for key in ["memory", "between-bandwidth", "file-bandwidth"])

    # The operands need more than the file's memory, which bench must ignore.
    quick = ["--repeats", 1, "--seconds", 0, "--no-baseline"]
    gridgemm("bench", "--size", 1300, "--machine", "here.toml", *quick, *REPORT)
    tflops = float(measured.split('f64 = "')[1].split()[0])
    assert load_report()["predicted_seconds"] >= 2 * 1300**3 / tflops / 1e12
