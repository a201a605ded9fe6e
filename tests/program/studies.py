"""Writes studies and runs gridgemm-study on them, as a user would."""

import csv
import json
import subprocess
import sys

from launcher import PROGRAM, TIME_LIMIT

TOOL = [sys.executable, str(PROGRAM.with_name("gridgemm-study"))]
QUICK = ["--backend=cpu", "--seconds=0", "--repeats=1"]
# For the shell, sbatch's file patterns, HTML and matplotlib's formulas.
AWKWARD = "a 'b' \"$(touch x)\" %j <i>&{c}é"


class Study:
    """`keys` may be changed between commands. A key whose value is None is left out."""

    def __init__(self, file, environment, **keys):
        self.file = file
        self.environment = environment
        self.output = file.with_name(f"{file.stem}-results")
        self.keys = {
            "scaling": "strong",
            "ranks": 1,
            "shape": "48x32x16",
            "repeats": 1,
            "options": QUICK,
        } | keys

    def command(self, *arguments):
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in self.keys.items() if value is not None]
        self.file.write_text("".join(lines))
        return [*TOOL, *arguments, self.file]

    def __call__(self, *arguments, status=0):
        return call(self.command(*arguments), self.environment, status)

    def runs(self, pattern="*"):
        return sorted((self.output / "runs").glob(pattern))

    def rows(self):
        with (self.output / "points.csv").open(newline="") as file:
            return list(csv.DictReader(file))


def call(command, environment=None, status=0):
    """Returns all that it printed."""
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIME_LIMIT)
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout + result.stderr
