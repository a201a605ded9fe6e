"""Submits runs as job arrays, and asks what became of them."""

import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict

from . import store
from .errors import BadInputError, StudyError
from .store import Run
from .study import Study

JOB_NAME = "gridgemm-study"
MOST_TASKS = 1000  # SLURM's default MaxArraySize is 1001
LOGS = "slurm"


def call(command: list[str], script: str = "") -> str:
    # Users' defaults for squeue would hide jobs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        result = subprocess.run(
            command, input=script, env=environment, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise BadInputError(f"there is no {command[0]} on PATH, and a study of nodes needs SLURM") from None
    if result.returncode != 0:
        raise StudyError(f"{shlex.join(command)} failed:\n{result.stderr.strip()}")
    return result.stdout


def arrays(runs: list[Run]) -> list[list[Run]]:
    """The tasks of an array all have the same number of nodes."""
    by_count = defaultdict(list)
    for run in runs:
        by_count[run.point.count].append(run)
    return [
        group[start : start + MOST_TASKS]
        for _, group in sorted(by_count.items())
        for start in range(0, len(group), MOST_TASKS)
    ]


def sbatch_command(study: Study, array: list[Run]) -> list[str]:
    return [
        "sbatch",
        *study.sbatch,
        f"--nodes={array[0].point.count}",
        f"--array=0-{len(array) - 1}",
        f"--job-name={JOB_NAME}",
        f"--chdir={study.output}",
        f"--output={str(study.output).replace('%', '%%')}/{LOGS}/%A_%a.log",
        "--no-requeue",
        "--parsable",
    ]


def submit(study: Study, array: list[Run]) -> str:
    """Returns the array's job id."""
    (study.output / LOGS).mkdir(exist_ok=True)
    scripts = "\n".join(
        shlex.quote(str(run.folder.relative_to(study.output) / store.SCRIPT)) for run in array
    )
    script = f'#!/usr/bin/env bash\nruns=(\n{scripts}\n)\nexec bash "${{runs[SLURM_ARRAY_TASK_ID]}}"\n'
    answer = call(sbatch_command(study, array), script)
    # Some sites print a notice as well.
    match = re.search(r"^(\d+)(?:;(\S+))?$", answer, re.MULTILINE)
    if not match:
        raise StudyError(f"sbatch named no job; look for one in squeue before you try again:\n{answer}")
    for task, run in enumerate(array):
        run.mark_started(f"{match[1]}_{task}", match[2])
    return match[1]


def queued_jobs(cluster: str | None) -> set[str] | None:
    """None if squeue does not answer."""
    command = ["squeue", "--noheader", "--all", "--array", f"--name={JOB_NAME}", "--format=%i"]
    try:
        return set(call(command + ([f"--clusters={cluster}"] if cluster else [])).split())
    except StudyError as error:
        print(f"gridgemm-study: jobs that have not ended count as queued, as {error}", file=sys.stderr)
        return None


def last_words(study: Study, job: str) -> str:
    """Why SLURM ended the job, if it said so."""
    log = store.read_if_there(study.output / LOGS / f"{job}.log")
    match = re.search(r"\*\*\* (JOB .+?) \*\*\*|(Detected \d+ oom.kill.*)", log)
    return (match[1] or match[2]) if match else ""
