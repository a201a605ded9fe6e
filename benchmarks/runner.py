"""Starts the programs that are timed, and refuses the figures of any run that failed or was not checked."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Report = dict[str, Any]
Shape = tuple[int, ...]


class RunFailed(Exception):
    """A case has no figure."""


class Skipped(Exception):
    """An optional case cannot run here, which is no failure."""


@dataclass(frozen=True)
class Launch:
    """How a program is started: under which launcher, and with which variables."""

    launcher: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


DIRECT = Launch()


def one_core_each(ranks: int) -> Launch:
    return Launch(
        ["mpirun", "-np", str(ranks), "--map-by", "core", "--bind-to", "core"], {"OPENBLAS_NUM_THREADS": "1"}
    )


def checked(text: str, program: str) -> Report:
    try:
        report: Report = json.loads(text)
    except ValueError as error:
        raise RunFailed(f"{program} did not report one JSON object: {text[-300:]!r}") from error
    if report.get("verified") is not True:
        raise RunFailed(f"the result of {program} was not verified: {text[-300:]}")
    return report


@dataclass
class Runner:
    programs: Path
    scratch: Path
    shrink: int
    timeout: float
    history: list[Report] = field(default_factory=list)  # each command, its wall time and any report

    def shape(self, extents: Shape) -> str:
        return "x".join(str(max(extent // self.shrink, 1)) for extent in extents)

    def run(self, command: Sequence[str | Path], launch: Launch = DIRECT) -> tuple[float, str]:
        """The wall time of the whole process, and its standard output."""
        words = [*launch.launcher, *map(str, command)]
        line = shlex.join([*(f"{name}={value}" for name, value in launch.environment.items()), *words])
        start = time.perf_counter()
        with subprocess.Popen(
            words,
            env={**os.environ, **launch.environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                stop(process)
                raise RunFailed(f"{line} took over {self.timeout:g} s") from None
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            tail = (output + errors).splitlines()[-15:]
            raise RunFailed("\n".join([f"{line} ended with status {process.returncode}", *tail]))
        self.history.append({"command": line, "wall_seconds": seconds})
        return seconds, output

    def gridgemm(self, arguments: Sequence[str], launch: Launch = DIRECT) -> tuple[float, Report]:
        """The wall time and the report of a command that multiplies."""
        path = self.scratch / "report.json"
        path.unlink(missing_ok=True)
        seconds, _ = self.run([self.programs / "gridgemm", *arguments, "--report", path], launch)
        report = self.history[-1]["report"] = checked(path.read_text(), "gridgemm")
        return seconds, report

    def peer(self, program: str, arguments: Sequence[str], launch: Launch = DIRECT) -> Report:
        """The report of one of this folder's programs, which print theirs."""
        if not (self.programs / program).exists():
            raise RunFailed(
                f"{program} is not in {self.programs}; it is built only when its library is found"
            )
        _, output = self.run([self.programs / program, *arguments], launch)
        report = self.history[-1]["report"] = checked(output, program)
        return report


def stop(process: subprocess.Popen[str]) -> None:
    """Asks first, because mpirun ends its ranks only if it gets the chance."""
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
