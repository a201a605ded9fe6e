"""The shell script of one run. gridgemm-slurm and gridgemm-local start its ranks."""

import os
import shlex

from . import store
from .program import Program
from .store import Run
from .study import Study

TEMPLATE = """\
#!/usr/bin/env bash
# One run of a scaling study, written by gridgemm-study.
cd {folder} || exit
exec >{log} 2>&1 </dev/null
export PATH={bin}:$PATH {exports}
trap 'exit 143' TERM # once the launcher has ended its ranks
trap 'rm -f -- *.h5*' EXIT

for range in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
  for ((cpu = ${{range%-*}}; cpu <= ${{range#*-}}; ++cpu)); do
    cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list" 2>/dev/null || echo "$cpu"
  done
done >{cpus}

{commands}
echo $? >{exit}
"""


def launcher_of(study: Study) -> str:
    return "gridgemm-local" if study.local else "gridgemm-slurm"


def environment_of(study: Study, run: Run) -> list[str]:
    """Gives each local rank one GPU or one core. Left alone, one rank would take all that there are."""
    if not study.local:
        return []
    ranks, visible = run.point.count, os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = map(str, range(ranks)) if visible is None else visible.split(",")[:ranks]
    threads = [f"{library}_NUM_THREADS=1" for library in ("OMP", "MKL", "BLIS", "OPENBLAS")]
    return [f"GRIDGEMM_RANKS={ranks}", *threads, f"CUDA_VISIBLE_DEVICES={','.join(gpus)}"]


def commands_of(study: Study, run: Run, program: Program) -> list[list[str]]:
    """Their files are named from the run's folder."""
    point, launcher = run.point, launcher_of(study)
    shared = [f"--type={point.type}", f"--math={point.math}", f"--report={store.REPORT}", *study.options]
    if study.machine:
        shared.append(f"--machine={study.machine if study.machine_text is None else store.MACHINE}")
    if study.command == "bench":
        return [[launcher, "bench", f"--shape={point.shape}", "--no-baseline", *shared]]

    m, n, k = point.shape
    commands = []
    for seed, (name, rows, cols) in enumerate([("a", m, k), ("b", k, n)], 1):
        if any(option.lower() in (f"--op-{name}=t", f"--op-{name}=c") for option in study.options):
            rows, cols = cols, rows
        matrix = [f"{name}.h5", f"--shape={rows}x{cols}", f"--type={point.type}", f"--seed={seed}"]
        commands.append([launcher, "generate", *matrix, *program.taken_by("generate", study.options)])
    return [*commands, [launcher, "multiply", "a.h5", "b.h5", "--output=c.h5", *shared]]


def write_script(study: Study, run: Run, program: Program) -> None:
    """Into an empty folder, with a copy of the machine file: a queued run must not see later edits."""
    run.clear()
    run.folder.mkdir(parents=True)
    if study.machine_text is not None:
        (run.folder / store.MACHINE).write_text(study.machine_text, encoding="utf-8")
    text = TEMPLATE.format(
        folder=shlex.quote(str(run.folder)),
        bin=shlex.quote(str(program.path.parent)),
        exports=shlex.join(environment_of(study, run)),
        commands=" &&\n  ".join(map(shlex.join, commands_of(study, run, program))),
        log=store.LOG,
        cpus=store.CPUS,
        exit=store.EXIT,
    )
    (run.folder / store.SCRIPT).write_bytes(os.fsencode(text))
