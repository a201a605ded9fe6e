"""What became of each run, from the files that it left."""

import functools
import json
import re
import signal
from collections import Counter
from dataclasses import dataclass
from enum import Enum

from . import slurm, store
from .errors import BadInputError
from .store import Json, Run
from .study import Study

REPORT_SCHEMA = 1


class State(Enum):
    DONE = "done"
    FAILED = "failed"
    QUEUED = "queued"  # or running
    MISSING = "missing"


@dataclass(frozen=True)
class Outcome:
    run: Run
    state: State
    reason: str = ""  # of a failure
    report: Json | None = None  # only of a run that is done, and so verified


def read_report(run: Run) -> Json:
    """Empty if there is no whole one."""
    try:
        report: Json = json.loads(run.read(store.REPORT))
        schema = report["schema"]
    except (ValueError, LookupError, TypeError):
        return {}
    if schema != REPORT_SCHEMA:
        path = run.folder / store.REPORT
        raise BadInputError(f"{path} has schema {schema}, and this gridgemm-study reads {REPORT_SCHEMA}")
    return report


def explain_exit(status: int, log: str) -> str:
    if message := re.search(r"^gridgemm[\w.-]*: (.+)", log, re.MULTILINE):
        return message[1]
    if 128 < status < 128 + signal.NSIG:
        return f"killed by signal {status - 128} ({signal.strsignal(status - 128)})"
    # Open MPI frames its notices in dashes, and puts the cause first.
    notice = re.search(r"^-{20,}\n(.+?)\n(\n|-{20})", log, re.MULTILINE | re.DOTALL)
    words = notice[1] if notice else log.strip().rpartition("\n")[2]
    return f"exit status {status}: {' '.join(words.split())}".removesuffix(": ")


def judge(run: Run, scheduler_says: str = "") -> Outcome:
    """For a run that has ended, in whatever way."""
    report, status = read_report(run), run.read(store.EXIT).strip()
    if report.get("error"):
        reason = report["error"]
    elif report and not report.get("verified"):
        reason = f"not verified: {report.get('fault') or 'the check did not run'}"
    elif status == "0" and report:
        return Outcome(run, State.DONE, report=report)
    elif status == "0":
        reason = "the run left no whole report"
    elif scheduler_says:
        reason = f"killed: {scheduler_says}"
    elif not (run.folder / store.LOG).exists():
        reason = "never started: it was cancelled, or its node cannot write in the output folder"
    elif not status.isdecimal():
        reason = "killed before it could end"
    else:
        reason = explain_exit(int(status), run.read(store.LOG))
    return Outcome(run, State.FAILED, reason)


def survey(study: Study, *, running_here: bool) -> list[Outcome]:
    """`running_here` says that another process is working through a local study."""
    queued_jobs = functools.cache(slurm.queued_jobs)

    def is_queued(job: str, cluster: str | None) -> bool:
        """Without squeue's word, no job is taken for dead."""
        jobs = queued_jobs(cluster)
        return jobs is None or job in jobs

    def outcome(run: Run) -> Outcome:
        record = run.record()
        if record is None:
            return Outcome(run, State.MISSING)
        job = record["job"]
        # judge() reads the status again, so a job that leaves the queue meanwhile does not look killed.
        if not run.read(store.EXIT) and (is_queued(job, record["cluster"]) if job else running_here):
            return Outcome(run, State.QUEUED)
        return judge(run, slurm.last_words(study, job) if job else "")

    return [outcome(run) for run in store.runs_of(study)]


def tally(outcomes: list[Outcome]) -> str:
    counts = Counter(outcome.state for outcome in outcomes)
    return "runs: " + ", ".join(f"{counts[state]} {state.value}" for state in State if counts[state])
