"""Submits a job and follows it. `sbatch --wait` would do, but it sleeps for up to 32 s between its polls."""

import re
import subprocess

from local_slurm import wait_until


class Job:
    """Submitted from `folder` in the environment `slurm`. `arguments` go to sbatch."""

    def __init__(self, slurm, folder, *arguments):
        self.slurm = slurm
        self.folder = folder
        self.id = self.run("sbatch", "--parsable", *arguments).strip()

    def run(self, *command):
        result = subprocess.run(
            list(map(str, command)),
            env=self.slurm,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert result.returncode == 0, f"{command}\n{result.stderr}"
        return result.stdout

    def field(self, name):
        """As `scontrol show job` has it."""
        return re.search(rf"\b{name}=(\S*)", self.run("scontrol", "show", "job", self.id))[1]

    def log(self):
        return "".join(file.read_text() for file in self.folder.glob(f"*-{self.id}.out"))

    def ends(self, state="COMPLETED", status=0):
        """Waits for the end, and returns the log."""
        active = ("PENDING", "RUNNING", "COMPLETING")
        wait_until(lambda: self.field("JobState") not in active, f"the end of job {self.id}")
        assert (self.field("JobState"), self.field("ExitCode")) == (state, f"{status}:0"), self.log()
        return self.log()
