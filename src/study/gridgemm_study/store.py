"""The output folder. Each run has a folder in runs/, named after all the settings that could change it."""

import contextlib
import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import BadInputError
from .study import Point, Study, flag_name

FORMAT = 1
Json = dict[str, Any]

# The files of a run.
RECORD = "run.json"  # there once the run is started or submitted
SCRIPT = "run.sh"
MACHINE = "machine.toml"
REPORT = "report.json"
LOG = "log"
CPUS = "cpus"  # the hardware threads of each core that the run could use on its first node, a core a line
EXIT = "exit"  # the script's status, written last

# These decide whether and when a job runs, and not how fast.
NEUTRAL_SBATCH = {
    "time",
    "account",
    "qos",
    "reservation",
    "begin",
    "dependency",
    "hold",
    "mail-type",
    "mail-user",
}


@dataclass(frozen=True)
class Run:
    point: Point
    settings: Json
    folder: Path

    def read(self, name: str) -> str:
        return read_if_there(self.folder / name)

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def mark_started(self, job: str | None = None, cluster: str | None = None) -> None:
        record = {"format": FORMAT, "settings": self.settings, "job": job, "cluster": cluster}
        draft = self.folder / f"{RECORD}.part"
        draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        draft.replace(self.folder / RECORD)

    def record(self) -> Json | None:
        path = self.folder / RECORD
        if not path.exists():
            return None
        try:
            record: Json = json.loads(self.read(RECORD))
            version = record["format"]
        except (ValueError, LookupError, TypeError):
            raise BadInputError(f"{path} is damaged; remove its folder to repeat that run") from None
        if version != FORMAT:
            raise BadInputError(f"{path} has format {version}, and this gridgemm-study reads {FORMAT}")
        return record


def read_if_there(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""


def runs_of(study: Study) -> list[Run]:
    """Repeat by repeat, so that a slow spell of the machine widens the spread and biases no point."""
    runs = []
    for repeat in range(1, study.repeats + 1):
        for point in study.points():
            settings = {
                "command": study.command,
                study.unit: point.count,
                "shape": str(point.shape),
                "type": point.type,
                "math": point.math,
                "options": study.options,
                "sbatch": sorted(flag for flag in study.sbatch if flag_name(flag) not in NEUTRAL_SBATCH),
                "machine": study.machine_text or (study.machine and study.machine.name),
            }
            digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]
            runs.append(Run(point, settings, study.output / "runs" / f"{point}-{digest}-{repeat}"))
    return runs


def take_lock(descriptor: int, kind: int) -> bool:
    """False if another process has it. Some parallel file systems have no locks, and must work without."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextlib.contextmanager
def locked(study: Study) -> Iterator[int]:
    """Keeps a second `run` out of the folder. Yields the descriptor that holds the lock."""
    try:
        study.output.mkdir(parents=True, exist_ok=True)
        file = (study.output / ".lock").open("a")
    except OSError as error:
        raise BadInputError(f"cannot write in {study.output}: {error.strerror}; set output") from None
    with file:
        if not take_lock(file.fileno(), fcntl.LOCK_EX):
            raise BadInputError(f"another gridgemm-study is running in {study.output}")
        yield file.fileno()


def is_locked(study: Study) -> bool:
    try:
        with (study.output / ".lock").open() as file:
            return not take_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False
