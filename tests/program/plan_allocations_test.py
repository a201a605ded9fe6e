"""plan with files, nodes, shipped machines and storage."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest
from launcher import PROGRAM, ROOT
from matrices import integers, load_report, save

REPORT = ("--report", "report.json")
LARGE = ("--shape", "65536x65536x65536")
WHOLE = (*LARGE, "--math", "reproducible")  # not in slabs, which would hide some reading and writing


@pytest.fixture
def plan(gridgemm):
    """Returns the report, with the summary under "stdout"."""
    gridgemm.backend = None

    def run(*arguments):
        stdout = gridgemm("plan", *arguments, *REPORT).stdout
        return load_report() | {"stdout": stdout}

    return run


def machine(backend="cuda", **figures):
    lines = "".join(f'{key} = "{value}"\n' for key, value in figures.items())
    Path("m.toml").write_text(f'format = 1\nbackend = "{backend}"\n[assumed]\n{lines}')
    return "--machine", "m.toml"


@pytest.mark.parametrize(
    ("product", "gram"),
    [
        ("in.h5:X in.h5:Y --op-b t --column-major", False),
        ("in.h5:X in.h5:X --op-a t", True),
        ("in.h5:X in.h5:X --op-a t --memory 300KiB --host-memory 300KiB", True),
    ],
)
def test_files_are_planned_as_multiply_plans_them(gridgemm, plan, product, gram):
    save(X=integers(3000, 60).astype("f4"), Y=integers(3000, 50).astype("f4"))
    flags = [*product.split(), "-o", "out.h5", *machine("cpu"), "--backend", "cpu", "--math", "native"]
    planned = plan(*flags, "--workers", 2)
    assert not Path("out.h5").exists()
    gridgemm("multiply", *flags, *REPORT, ranks=2)
    done = load_report()
    keys = ["shape", "type", "inputs", "gram", "grid", "tile", "block", "residence", "predicted_seconds"]
    assert {key: planned[key] for key in keys} == {key: done[key] for key in keys}
    assert (planned["type"], planned["gram"]) == ("f32", gram)


def test_only_headers_are_read_and_a_gram_product_reads_once(plan):
    with h5py.File("huge.h5", "w") as file:
        for name in "XY":
            file.create_dataset(name, (10**7, 4096), "f8", chunks=(1024, 4096), fillvalue=1)[0] = 2
    job = ("--op-a", "t", "--nodes", 4, "--machine", "cluster", "--math", "native")
    gram, general = (plan("huge.h5:X", f"huge.h5:{b}", *job) for b in "XY")
    assert gram["seconds"]["read"] == pytest.approx(general["seconds"]["read"] / 2)
    assert gram["seconds"]["multiply"] < 0.75 * general["seconds"]["multiply"]
    assert plan("--shape", "4096x4096x1e7", "--gram", *job)["seconds"] == gram["seconds"]


def test_a_list_of_counts_gives_each_its_node_hours_and_line(plan):
    job = (*LARGE, "--machine", "h100-node")
    report = plan(*job, "--nodes", 7, "--nodes", "1,3,2")
    assert [(row["nodes"], row["workers"]) for row in report["allocations"]] == [(1, 8), (3, 24), (2, 16)]
    for row in report["allocations"]:
        assert row["node_hours"] == pytest.approx(row["nodes"] * row["total_seconds"] / 3600)
        assert f"--nodes={row['nodes']} --gpus-per-node=8 --ntasks-per-node=8 " in row["sbatch"]
        assert row["sbatch"] in report["stdout"]
    alone = plan(*job, "--workers", 24)
    assert alone["allocations"] == report["allocations"][1:2]
    assert f"{alone['node_hours']:.3g} node-hours" in alone["stdout"]
    assert plan(*job, "--nodes", 3, "--workers-per-node", 2)["workers"] == 6


def test_a_count_that_cannot_run_does_not_hide_the_others(plan):
    report = plan(*LARGE, "--workers", "2,4", "--grid", "2x2")
    refused, good = report["allocations"]
    assert ("needs 4 workers" in refused["error"], refused["sbatch"]) == (True, None)
    assert refused["error"] in report["stdout"]
    assert (good["error"], report["workers"]) == (None, 4)


def test_a_name_means_a_shipped_machine_unless_a_file_has_it(gridgemm, plan):
    job = (*LARGE, "--nodes", 2)
    for path in (ROOT / "configs/machines").glob("*.toml"):
        assert plan(*job, "--machine", path.stem)["seconds"] == plan(*job, "--machine", path)["seconds"]
    assert "cluster, h100-node, workstation" in gridgemm.refuses("plan", *job, "--machine", "clustre")

    # The name needs no file beside the program, and in a config it is not taken for a path.
    Path("cluster").mkdir()
    Path("cluster/plan.toml").write_text('machine = "cluster"\nworkers-per-node = 4\n')
    assert plan(*job, "--config", "cluster/plan.toml")["peak_tflops"] == pytest.approx(8 * 19.5)
    machine(f64="2 TFLOP/s")
    shutil.copy("m.toml", "cluster/cluster")
    assert plan(*job, "--config", "cluster/plan.toml")["peak_tflops"] == pytest.approx(8 * 2)
    shutil.copy("m.toml", "workstation")
    assert plan(*job, "--machine", "workstation")["peak_tflops"] == pytest.approx(8 * 2)


def test_the_defaults_that_decide_are_named(plan):
    job = (*LARGE, "--nodes", 1)
    a100 = machine(f64="19.5 TFLOP/s", workers_per_node=4)
    report = plan(*job, *a100)
    assert f"int8 = {report['defaults']['int8']}" in report["stdout"]
    assert "file-bandwidth" in report["defaults"]
    assert not {"f64", "f32", "workers-per-node", "between-bandwidth", "launch"} & report["defaults"].keys()
    assert "int8" not in plan(*job, *a100, "--math", "native")["defaults"]
    assert "int8" not in plan(*job, *machine(f64="19.5 TFLOP/s", int8="440 TFLOP/s"))["defaults"]


def test_storage_has_a_limit_for_all_nodes_together(plan):
    figures = machine(file_bandwidth="5 GB/s", file_system_bandwidth="20 GB/s")
    for nodes, rate in [(2, 10e9), (4, 20e9), (16, 20e9)]:
        seconds = plan(*WHOLE, *figures, "--nodes", nodes)["seconds"]
        assert (seconds["read"], seconds["write"]) == pytest.approx((2**36 / rate, 2**35 / rate), rel=0.03)
    assert "file-system-bandwidth" in plan(*LARGE, "--machine", "cluster", "--nodes", 64)["defaults"]


def test_a_rank_reads_no_faster_than_its_cores(plan):
    seconds = plan(*WHOLE, *machine(file_bandwidth="100 GB/s", cores_per_rank=1), "--nodes", 1)["seconds"]
    assert seconds["read"] == pytest.approx(2**36 / (4 * 5e9), rel=0.03)


@pytest.mark.parametrize(
    "product", ["1500x1x1500", "4000x1x4000", "1024x1024x1024", "64x64x5e4 --gram --op-a t"]
)
def test_all_ranks_share_the_reading_of_a_thin_product(plan, product):
    # With links this slow, the multiply alone is quickest on one worker.
    figures = machine(cores_per_rank=1, inside_latency="100 us")
    assert plan("--shape", *product.split(), "--workers", 4, *figures)["grid"] in {
        "4x1",
        "1x1x4",
        "2x1x2",
        "2x2",
    }
    assert plan("--shape", "32x32x32", "--workers", 4, *figures)["grid"] == "1x1"


def test_multiply_reads_a_matrix_for_a_vector_on_all_ranks(gridgemm):
    save(A=integers(1500, 1500), B=integers(1500, 1))
    gridgemm.environment["OPENBLAS_NUM_THREADS"] = "1"
    gridgemm("multiply", "in.h5:A", "in.h5:B", "-o", "out.h5", *machine(), *REPORT, ranks=4)
    assert load_report()["grid"] in {"4x1", "1x1x4", "2x1x2"}


def test_the_sbatch_line_keeps_text_as_text(plan):
    source, output = "-in  'a' \"b\" $(touch x);\n.h5", "*.h5"
    save(source, A=integers(7, 5), B=integers(5, 6))
    names = [f"./{source}:A", f"./{source}:B", "-o", output]
    line = plan(*names, "--alpha", "(1+2j)", "--overwrite", "--workers", 7)["sbatch"]
    shell = ["sh", "-c", line.replace("sbatch --nodes", "printf '%s\\0' --nodes")]
    words = subprocess.run(shell, capture_output=True, text=True, check=True).stdout.split("\0")[:-1]
    assert words[:3] == ["--nodes=2", "--gpus-per-task=1", "--ntasks=7"]
    assert words[-6:] == [*names, "--alpha=(1+2j)", "--overwrite"]
    assert Path(words[-7]).read_text() == (ROOT / "jobs/multiply.sbatch").read_text()


@pytest.mark.parametrize("folder", ["bin", "lib/python3.11/site-packages/gridgemm"])
def test_an_installed_program_finds_its_batch_script(tmp_path, folder):
    prefix = tmp_path / "a prefix"
    shutil.copytree(ROOT / "jobs", prefix / "share/gridgemm/jobs", ignore=lambda *_: ["gridgemm-slurm"])
    for each in {folder, "bin"}:
        (prefix / each).mkdir(parents=True)
    shutil.copy(ROOT / "jobs/gridgemm-slurm", prefix / "bin")
    command = [shutil.copy(PROGRAM, prefix / folder), "plan", *LARGE, "--nodes=1", "--machine=cluster"]
    for path, first in [("/usr/bin", f"PATH={prefix}/bin:$PATH"), (f"{prefix}/bin", "sbatch")]:
        run = subprocess.run(
            command, env=os.environ | {"PATH": path}, capture_output=True, text=True, check=True
        )
        words = shlex.split(run.stdout.splitlines()[-1])
        assert words[0] == first
        assert f"{prefix}/share/gridgemm/jobs/multiply.sbatch" in words


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--nodes 1", "--shape is missing"),
        ("in.h5:A --nodes 1", "B is missing"),
        ("in.h5:A in.h5:B --shape 2x2x2 --nodes 1", "cannot go with files"),
        ("in.h5:A in.h5:A --nodes 1", "in.h5"),
        ("in.h5:A in.h5:Z --nodes 1", "Z"),
        ("in.h5:S in.h5:S --nodes 1", "one ordinary product"),
        ("in.h5:A in.h5:B --nodes 1 --report in.h5", "a name of its own"),
        ("in.h5:A in.h5:B --nodes 1 --gram", "name one dataset"),
        ("--shape 2x3x2 --nodes 1 --gram --op-a t", "m = n"),
        ("--shape 2x2x2 --nodes 1 --gram", "t or c"),
        ("--shape 2x2x2 --nodes 1 --workers 4", "cannot go with --workers"),
        ("--shape 2x2x2 --nodes 1,,2", "such as 1,2,4"),
        ("--shape 2x2x2 --nodes 1e6", "more than"),
    ],
)
def test_plan_refuses(gridgemm, flags, words):
    save(A=integers(7, 5), B=integers(5, 6), S=integers(6, 3).reshape(2, 3, 3))
    assert words in gridgemm.refuses("plan", *flags.split())


def test_the_planners_refusal_blames_no_rank(gridgemm):
    save(A=integers(70, 50), B=integers(50, 60))
    message = gridgemm.refuses("multiply", "in.h5:A", "in.h5:B", "-o", "out.h5", "--memory", "1KiB", ranks=2)
    assert re.match("gridgemm: the 70x60x50 product does not fit in memory", message)
