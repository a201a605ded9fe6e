"""gridgemm-study through job arrays."""

import json
import re

import pytest
from local_slurm import wait_until
from studies import AWKWARD, QUICK, Study, call


@pytest.fixture
def study(slurm, tmp_path):
    return Study(tmp_path / f"{AWKWARD}.toml", slurm, ranks=None, nodes=1)


def submit(study, *flags):
    (job,) = re.findall(r"submitted job (\d+)", study("run", *flags))
    return job


def wait_for(job, slurm):
    wait_until(lambda: not call(["squeue", "--noheader", f"--jobs={job}"], slurm), "the array to end")


def test_an_array_runs_each_missing_point_once(study, slurm):
    site = ["--ntasks-per-node=2", f"--comment={AWKWARD}"]
    study.keys |= {"type": ["f32", "f64"], "sbatch": [*site, "--hold"]}
    job = submit(study)
    assert call(["squeue", "--noheader", f"--jobs={job}", "--format=%k"], slurm).strip() == AWKWARD
    assert study("run", "--retry").startswith("runs: 2 queued")

    call(["scancel", f"{job}_1"], slurm)
    assert "f64 native on 1 node: never started" in study("run", status=1)
    call(["scontrol", "release", f"{job}_0"], slurm)
    study.keys["sbatch"] = [*site, "--time=5"]
    again = submit(study, "--retry")
    wait_for(f"{job},{again}", slurm)

    assert study("run").startswith("runs: 2 done")
    reports = [json.loads((run / "report.json").read_text()) for run in study.runs()]
    assert [(report["type"], report["hardware"]["ranks"]) for report in reports] == [("f32", 2), ("f64", 2)]
    assert sorted(log.stem for log in study.output.glob("slurm/*")) == [f"{job}_0", f"{again}_0"]


def test_a_job_that_slurm_kills_is_reported_with_its_words(study, slurm):
    study.keys |= {"shape": "1500x1500x1500", "options": [*QUICK, "--seconds=100"]}
    job = submit(study)
    wait_until(lambda: any(log.read_text() for log in study.runs("*/log")), "the run to start")
    call(["scancel", job], slurm)
    wait_for(job, slurm)
    study("report")
    (row,) = study.rows()
    assert row["state"] == "failed"
    assert re.match(r"killed: JOB \d+ ON \S+ CANCELLED", row["reason"])
    assert row["reason"] in (study.output / "report.html").read_text()


def test_what_sbatch_refuses_stays_missing(study):
    study.keys["sbatch"] = ["--partition=absent"]
    assert "invalid partition" in study("run", status=1).lower()
    assert "runs: 1 missing" in study("run", "--dry-run")
