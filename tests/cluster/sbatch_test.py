"""The batch scripts start the program as the job's flags say."""

import shlex
import shutil
import subprocess

import pytest
from batch import Job
from launcher import PROGRAM, ROOT
from matrices import PRODUCT, assert_same, integers, load, load_report, save

MULTIPLY = ROOT / "jobs/multiply.sbatch"
pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_rank_per_gpu_gets_its_arguments_as_text(slurm, tmp_path, launcher):
    a, b = integers(70, 50), integers(50, 60)
    source, output = "in  'a' \"b\" $HOME;.h5", "*.h5"
    save(source, A=a, B=b)
    arguments = ["multiply", f"{source}:/A", f"{source}:/B", "-o", output, "--alpha", "-2"]
    arguments += ["--report", "report.json", "--backend", "cpu"]
    flags = ["--ntasks=2", "--gpus-per-task=1", "--cpus-per-task=3"]
    slurm = {name: value for name, value in slurm.items() if not name.endswith("_NUM_THREADS")}
    slurm |= {"GRIDGEMM_LAUNCHER": launcher, "NCCL_HOSTID": "one"}
    job = Job(slurm, tmp_path, *flags, shutil.copy(MULTIPLY, tmp_path), *arguments[1:])
    job.ends()

    assert_same(load(output), -2 * a @ b)
    report = load_report()
    assert report["arguments"][1:] == arguments
    assert report["hardware"]["ranks"] == 2
    assert len(report["environment"]["CUDA_VISIBLE_DEVICES"].split(",")) == 2, "the job's GPUs, and no others"
    assert report["environment"]["OPENBLAS_NUM_THREADS"] == "3"
    assert "NCCL_HOSTID" not in report["environment"]


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_benchmark_has_a_rank_per_node_by_default(slurm, tmp_path, launcher):
    script = [
        ROOT / "jobs/bench.sbatch",
        "--size=64",
        "--seconds=0.01",
        "--report=report.json",
        "--backend=cpu",
    ]
    Job(slurm | {"GRIDGEMM_LAUNCHER": launcher}, tmp_path, "--exclusive", "--gpus-per-node=4", *script).ends()
    report = load_report()
    assert report["verified"]
    assert report["hardware"]["ranks"] == 1
    assert report["environment"]["CUDA_VISIBLE_DEVICES"] == "0,1,2,3"


def test_the_selftest_runs_on_all_tasks(slurm, tmp_path):
    (tmp_path / "machine.toml").write_text('format = 1\nbackend = "cpu"\n')
    script = [
        ROOT / "jobs/selftest.sbatch",
        "--machine=machine.toml",
        "--report=report.json",
        "--backend=cpu",
    ]
    assert "\npassed " in Job(slurm, tmp_path, "--ntasks=2", *script).ends()
    report = load_report()
    assert report["hardware"]["ranks"] == 2
    assert [trial["checksum_ok"] and trial["verified"] for trial in report["algorithms"]] == [True] * 4


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_the_job_fails_with_the_programs_status(slurm, tmp_path, launcher):
    job = Job(slurm | {"GRIDGEMM_LAUNCHER": launcher}, tmp_path, "--ntasks=2", MULTIPLY, *PRODUCT[1:])
    assert "gridgemm: " in job.ends("FAILED", 2)


def test_tasks_that_would_each_run_alone_are_refused(slurm, tmp_path):
    save(A=integers(4, 4), B=integers(4, 4))
    # With the launcher's variables gone, MPI starts as it does under a launcher that it does not know.
    deaf = tmp_path / "gridgemm"
    deaf.write_text(
        f'#!/bin/bash\nunset "${{!SLURM_@}}" "${{!PMIX_@}}"\nTMPDIR=$(mktemp -d) exec "{PROGRAM}" "$@"\n'
    )
    deaf.chmod(0o755)
    job = Job(slurm | {"PATH": f"{tmp_path}:{slurm['PATH']}"}, tmp_path, "--ntasks=2", MULTIPLY, *PRODUCT[1:])
    assert "the 2 tasks would each run alone" in job.ends("FAILED", 2)
    assert not (tmp_path / "out.h5").exists()


def test_a_launch_that_failed_is_no_success(environment, tmp_path):
    srun = tmp_path / "srun"
    srun.write_text("#!/bin/sh\necho 'srun: error: task 0 launch failed: Unspecified error' >&2\n")
    srun.chmod(0o755)
    job = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "1", "GRIDGEMM_LAUNCHER": "srun"}
    job["PATH"] = f"{tmp_path}:{environment['PATH']}"
    result = subprocess.run([MULTIPLY, *PRODUCT[1:]], env=job, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "launch failed" in result.stderr


@pytest.mark.parametrize("workers", [2, 4], ids=["part of a node", "a whole node"])
def test_the_line_that_plan_prints_runs_the_job(slurm, tmp_path, workers):
    a, b = integers(70, 50), integers(50, 60)
    source = "in 'a' $HOME;.h5"
    save(source, A=a, B=b)
    (tmp_path / "m.toml").write_text('format = 1\nbackend = "cpu"\n[assumed]\ncores-per-rank = 2\n')
    plan = [
        PROGRAM,
        "plan",
        f"{source}:A",
        f"{source}:B",
        "-o",
        "*.h5",
        "--alpha",
        "-2",
        "--machine",
        "m.toml",
    ]
    subprocess.run([*plan, f"--workers={workers}", "--report=report.json"], env=slurm, check=True, timeout=60)
    command, *arguments = shlex.split(load_report()["sbatch"])
    assert command == "sbatch"
    assert f" in {workers} ranks " in Job(slurm, tmp_path, *arguments).ends()
    assert_same(load("*.h5"), -2 * a @ b)
