"""Finds gridgemm, and lets it judge a study's settings before any time is spent on them."""

import functools
import itertools
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .config import suggestion
from .errors import BadInputError, StudyError
from .store import Json
from .study import Study, flag_name


class Program:
    def __init__(self, beside: Path) -> None:
        found = shutil.which(beside / "gridgemm") or shutil.which("gridgemm")
        if not found:
            raise BadInputError(f"gridgemm is neither in {beside} nor on PATH")
        self.path = Path(found).absolute()
        self.names = functools.cache(self.ask_names)

    def ask(self, *arguments: str) -> str:
        """For the commands that need neither MPI nor a GPU."""
        result = subprocess.run([self.path, *arguments], capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            kind = BadInputError if result.returncode == BadInputError.status else StudyError
            raise kind(result.stderr.strip().removeprefix("gridgemm: "))
        return result.stdout

    def plan(self, study: Study, *arguments: str) -> Json:
        """The report of `gridgemm plan`, on the study's machine."""
        machine = [f"--machine={study.machine}"] if study.machine else []
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "plan.json")
            self.ask("plan", *arguments, *machine, f"--report={path}")
            report: Json = json.loads(path.read_text(encoding="utf-8"))
        return report

    def peaks(self, study: Study) -> dict[str, float]:
        """A worker's TFLOP/s in a large GEMM, for the types whose rate the study's machine states."""
        plans = {
            type_: self.plan(study, "--shape=1x1x1", "--workers=1", f"--type={type_}")
            for type_ in (study.types if study.machine else [])
        }
        return {type_: plan["peak_tflops"] for type_, plan in plans.items() if type_ not in plan["defaults"]}

    def ask_names(self, command: str) -> list[str]:
        return re.findall(r"^  (?:-\w,)?--([\w-]+)", self.ask(command, "--help"), re.MULTILINE)

    def taken_by(self, command: str, options: list[str]) -> list[str]:
        return [option for option in options if flag_name(option) in self.names(command)]

    def check(self, study: Study) -> None:
        known = self.names(study.command)
        for name in map(flag_name, study.options):
            if name not in known:
                advice = suggestion(name, known)
                raise BadInputError(f"{study.origins['options']}: {study.command} has no --{name}; {advice}")
        for type_, math in itertools.product(study.types, study.maths):
            flags = {
                "math": [f"--type={type_}", f"--math={math}"],
                "machine": [f"--machine={study.machine}"] if study.machine else [],
                "options": self.taken_by("plan", study.options),
            }
            # The keys join in one by one, so that a refusal has its line.
            command = ["plan", "--shape=1x1x1", "--workers=1"]
            for key in filter(flags.get, flags):
                command += flags[key]
                try:
                    self.ask(*command)
                except BadInputError as error:
                    raise BadInputError(f"{study.origins[key]}: {error}") from None
