"""The `run` command."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess

from . import slurm, store
from .errors import BadInputError, StudyError
from .outcomes import Outcome, State, judge, survey, tally
from .program import Program
from .script import commands_of, environment_of, launcher_of, write_script
from .store import Run
from .study import Study


def wanted(outcomes: list[Outcome], retry: bool) -> list[Run]:
    states = (State.MISSING, State.FAILED) if retry else (State.MISSING,)
    # Two shapes of a weak study may grow into the same one.
    return list({o.run.folder: o.run for o in outcomes if o.state in states}.values())


def dry_run(study: Study, program: Program, retry: bool) -> None:
    outcomes = survey(study, running_here=store.is_locked(study))
    runs = wanted(outcomes, retry)
    for group in [runs] if study.local else slurm.arrays(runs):
        if not study.local:
            print(shlex.join(slurm.sbatch_command(study, group)))
        for run in group:
            print(f"  # in runs/{run.folder.name}")
            for command in commands_of(study, run, program):
                print("  " + shlex.join([*environment_of(study, run), *command]))
    print(f"{tally(outcomes)}; would start {len(runs)}")


def run_here(run: Run, lock: int) -> Outcome:
    """The script inherits the lock, so the folder stays locked for as long as the run lives."""
    command = ["bash", str(run.folder / store.SCRIPT)]
    run.mark_started()
    with subprocess.Popen(command, start_new_session=True, pass_fds=[lock]) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            run.clear()  # it did not fail, so the next `run` makes it
            raise
    return judge(run)


def start(study: Study, program: Program, runs: list[Run], lock: int) -> None:
    if study.local:
        for number, run in enumerate(runs, 1):
            write_script(study, run, program)
            outcome = run_here(run, lock)
            verdict = f"{outcome.report['tflops']:.4g} TFLOP/s" if outcome.report else "failed"
            print(f"[{number}/{len(runs)}] {describe(study, run)}: {verdict}", flush=True)
        return
    for array in slurm.arrays(runs):
        for run in array:
            write_script(study, run, program)
        job = slurm.submit(study, array)
        print(f"submitted job {job}, an array of {len(array)} on {study.amount(array[0].point.count)}")


def describe(study: Study, run: Run) -> str:
    point = run.point
    return f"{point.shape} {point.type} {point.math} on {study.amount(point.count)}"


def run_study(study: Study, program: Program, retry: bool) -> None:
    launcher = launcher_of(study)
    if not shutil.which(program.path.parent / launcher) and not shutil.which(launcher):
        raise BadInputError(f"{launcher} is neither in {program.path.parent} nor on PATH")
    with store.locked(study) as lock:
        start(study, program, wanted(survey(study, running_here=False), retry), lock)
        outcomes = survey(study, running_here=False)
    print(f"{tally(outcomes)}; in {study.output}")
    failures = [
        f"\n  {describe(study, outcome.run)}: {outcome.reason} (runs/{outcome.run.folder.name})"
        for outcome in outcomes
        if outcome.state is State.FAILED
    ]
    if failures:
        raise StudyError(f"these runs failed, and --retry repeats them:{''.join(failures)}")
