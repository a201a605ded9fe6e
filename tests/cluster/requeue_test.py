"""A job that is warned of its time limit. SLURM reads its clock only every 30 s, so the tests warn it."""

import os
import re
import signal
from pathlib import Path

import pytest
from batch import Job
from launcher import PROGRAM, ROOT
from local_slurm import wait_until
from matrices import PRODUCT, assert_same, integers, load, load_report, save

pytestmark = pytest.mark.usefixtures("in_tmp_path")

CHECKPOINT = "--checkpoint=0.001"


class Product(Job):
    """A job that multiplies for about a second."""

    def __init__(self, slurm, folder, *arguments, flags=(), launcher="srun", size=512):
        a, b = integers(size, size, seed=1), integers(size, size, seed=2)
        save(A=a, B=b)
        self.expected = a @ b
        wrapper = folder / "gridgemm"
        wrapper.write_text(f'#!/bin/sh\n[ "$1" = multiply ] && echo $$ >>pids\nexec "{PROGRAM}" "$@"\n')
        wrapper.chmod(0o755)
        slurm = slurm | {"PATH": f"{folder}:{slurm['PATH']}", "GRIDGEMM_LAUNCHER": launcher}
        slow = ["--backend=cpu", "--math=reproducible", "--moduli=20", "--report=report.json"]
        script = [ROOT / "jobs/multiply.sbatch", *PRODUCT[1:], *slow, *arguments]
        super().__init__(slurm | {"OPENBLAS_NUM_THREADS": "1"}, folder, *flags, *script)

    def until(self, condition, what):
        try:
            wait_until(condition, what)
        except TimeoutError as error:
            pytest.fail(f"{error}; the job is {self.field('JobState')}\n{self.log()}")

    def says(self, words):
        self.until(lambda: words in self.log(), f"'{words}' in the log")

    def saves(self):
        journal = self.folder / "out.h5.C.checkpoint/journal.jsonl"
        self.until(lambda: journal.exists() and '"done"' in journal.read_text(), "the first save")

    def restart(self):
        """Cuts the wait in the queue short, once the node has cleared the old run away."""
        spool = Path(self.slurm["SLURM_CONF"]).with_name("spool")
        self.until(lambda: self.field("JobState") == "PENDING", "the requeueing")
        self.until(lambda: not any(spool.glob(f"*_{self.id}.*")), "the old steps to go")
        self.run("scontrol", "update", f"JobId={self.id}", "StartTime=now+1")

    def warn(self, answer, cancel=False):
        """Holds a rank, and so the product, until the script has answered."""
        pid = int((self.folder / "pids").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        self.run("scancel", "--batch", "--signal=USR1", self.id)
        self.says(answer)
        if cancel:
            self.run("scancel", self.id)  # which sends SIGCONT, and then SIGTERM
        else:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(("launcher", "checkpoint"), [("srun", CHECKPOINT), ("mpirun", "--config=job.toml")])
def test_a_warned_job_requeues_and_finishes(slurm, tmp_path, launcher, checkpoint):
    (tmp_path / "job.toml").write_text("checkpoint = 0.001\n")
    job = Product(slurm, tmp_path, checkpoint, flags=["--ntasks=2", "--comment=my job"], launcher=launcher)
    job.saves()
    job.warn("stops after its current block")
    job.restart()
    log = job.ends()
    assert job.field("Restarts") == "1", log
    assert_same(load(), job.expected)
    assert load_report()["resumed_fraction"] > 0
    saved = re.search(r"stopped with (\d+%)", log)[1]
    assert f"Comment=my job gridgemm-saved={saved}" in job.run("scontrol", "show", "job", job.id)


def test_a_warned_job_without_a_checkpoint_goes_on(slurm, tmp_path):
    (tmp_path / "job.toml").write_text("# checkpoint = 0.001\n")
    job = Product(slurm, tmp_path, "--config=job.toml", size=1024)
    job.says("read")
    job.warn("the time limit is near")
    assert "stops" not in job.ends()
    assert job.field("Restarts") == "0"
    assert_same(load(), job.expected)


def test_a_job_that_got_no_further_is_not_requeued(slurm, tmp_path):
    job = Product(slurm, tmp_path, CHECKPOINT, flags=["--comment=gridgemm-saved=100%"])
    job.saves()
    job.warn("stops after its current block")
    assert "no headway" in job.ends("FAILED", 75)
    assert job.field("Restarts") == "0"


def test_a_short_limit_defers_the_stop_and_scancel_is_final(slurm, tmp_path):
    job = Product(slurm, tmp_path, CHECKPOINT, flags=["--time=4"])
    job.saves()
    job.warn("the time limit is near", cancel=True)
    wait_until(lambda: job.field("JobState") == "CANCELLED", "the job to end")
    assert job.field("Restarts") == "0"
    assert "stops after" not in job.log()
    assert "stopped with" in job.log()
