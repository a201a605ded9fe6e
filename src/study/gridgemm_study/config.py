"""Reads a study's TOML file. Values are spelled as in gridgemm's own config files."""

import difflib
import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from .errors import BadInputError
from .study import Shape, Study, flag_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")

KEYS = "scaling command nodes ranks shape type math repeats sbatch options machine output".split()  # noqa: SIM905
MOST_RUNS = 10_000
MOST_BYTES = 2**20
MOST_LEVELS = 8
# A comment, one of TOML's four kinds of string, or a character that tells of nesting.
TOKEN = re.compile(
    r"""\#[^\n]* | "{3}(?:[^"\\]|\\.|"(?!""))*"* | "(?:[^"\\]|\\.)*"? | '{3}(?:[^']|'(?!''))*'* | '[^']*'?
    | [][{}.,=\n]""",
    re.VERBOSE | re.DOTALL,
)
TOML_RULES = (
    "The file must be TOML, saved as UTF-8. Only numbers (3, 1e4) stand bare; "
    'all else goes in straight quotes ("f32", "64x64x64", "runs/today"), with / between folders.'
)

# Flags that a study may not pass on, by the reason.
REFUSED_SBATCH = {
    "the study sets it": "nodes array job-name output error chdir parsable wrap wait test-only requeue",
    "it does not grow with the nodes; use --ntasks-per-node and --gpus-per-node": "ntasks gpus",
}
REFUSED_OPTIONS = {
    "the study sets it": "shape size type math machine report config output help",
    "it fits only one number of workers": "grid",
    "a result counts only if it is verified": "no-check",
    "a study has no C to add": "c beta",
}


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected text in quotes, not {value!r}")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError(f"{value!r} holds a control character; folders are separated by /, not \\")
    return value


def whole(value: object, most: int = 2**20) -> int:
    # Not "1.000", which some would mean as a thousand.
    spelled = isinstance(value, str) and re.fullmatch(r"\s*\+?\d+(_\d+)*((\.\d*)?[eE]\+?\d+)?\s*", value)
    number = float(str(value)) if spelled or type(value) in (int, float) else 0.0
    if not (1 <= number <= most and number.is_integer()):
        raise ValueError(f"{value!r} is not a whole number from 1 to {most}")
    return int(number)


def word(*words: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if (found := str(value).strip().lower()) not in words:
            raise ValueError(f"{value!r} is not one of {', '.join(words)}")
        return found

    return parse


def shape(value: object) -> Shape:
    try:
        m, n, k = (whole(side, 2**40) for side in re.split("[xX\N{MULTIPLICATION SIGN}]", text(value)))
    except ValueError:
        raise ValueError(f'{value!r} is not "MxNxK", each from 1 to 2^40') from None
    return Shape(m, n, k)


def sweep(parse: Callable[[object], T]) -> Callable[[object], list[T]]:
    """One value or an array of them."""

    def parse_all(value: object) -> list[T]:
        values = [parse(item) for item in (value if isinstance(value, list) else [value])]
        if not values:
            raise ValueError("the list is empty")
        return list(dict.fromkeys(values))

    return parse_all


def flags(refused: dict[str, str]) -> Callable[[object], list[str]]:
    """Each becomes one argument that starts with `--`, so that none can pass for a script or a file."""

    def parse(item: object) -> str:
        match = re.fullmatch(r"(--[a-z][a-z0-9-]*)(?:(?:=| +)(.+))?", text(item).strip())
        if not match or re.search(r" --[a-z]", match[0]):
            raise ValueError(f'{item!r} is not one long flag; write ["--name=value", "--other"]')
        for reason, names in refused.items():
            if flag_name(match[1]) in names.split():
                raise ValueError(f"{match[1]} cannot be given: {reason}")
        return f"{match[1]}={match[2]}" if match[2] else match[1]

    return lambda value: [parse(item) for item in (value if isinstance(value, list) else [value])]


def suggestion(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise BadInputError(f"{path} is over 1 MiB, the limit for a study or a machine file")
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{path}:{line}: this is not UTF-8; save the file in that encoding") from None


def expect_shallow(source: str, file: Path) -> None:
    """tomllib recurses for each bracket, and takes quadratic time and memory over a dotted key."""
    brackets, key_parts = 0, 1
    for token in TOKEN.finditer(source):
        brackets += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        key_parts = 1 if token[0] in ("\n", ",", "=") else key_parts + (token[0] == ".")
        if max(brackets, key_parts) > MOST_LEVELS:
            line = source.count("\n", 0, token.start()) + 1
            raise BadInputError(
                f"{file}:{line}: a key or a value is nested more than {MOST_LEVELS} levels deep, "
                f"which is the limit\n{TOML_RULES}"
            )


class Table:
    """The keys of a file. An error names the file, line and key."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.source = read_text(file)
        expect_shallow(self.source, file)
        try:
            typed = tomllib.loads(self.source)
        except ValueError as error:
            # Before Python 3.14 only the message has the place, as a line or as "end of document".
            place = re.search(r"\(at line (\d+)", str(error))
            line = place[1] if place else self.source.rstrip().count("\n") + 1
            raise BadInputError(f"{file}:{line}: {error}\n{TOML_RULES}") from None
        self.spellings: dict[str, str] = {}
        for key, value in typed.items():
            if isinstance(value, dict):
                raise self.error(key, "a study has no [tables]; its keys all stand at the top")
            if key.lower() not in KEYS:
                raise self.error(key, f"unknown key; {suggestion(key, KEYS)}")
            if key.lower() in self.spellings:
                self.spellings.clear()  # so that the message names this one
                raise self.error(key, "the key is also given in another spelling")
            self.spellings[key.lower()] = key
        self.values = {key.lower(): value for key, value in typed.items()}

    def origin(self, key: str) -> str:
        """Such as "strong.toml:3: shape"."""
        key = self.spellings.get(key, key)
        match = re.search(rf"""^[ \t\["']*{re.escape(key)}[ \t"']*[=\].]""", self.source, re.MULTILINE)
        line = ":" + str(self.source.count("\n", 0, match.start()) + 1) if match else ""
        return f"{self.file}{line}: {key}"

    def error(self, key: str, cause: object) -> BadInputError:
        return BadInputError(f"{self.origin(key)}: {cause}")

    def get(self, key: str, parse: Callable[[object], T], default: object = None) -> T:
        if key not in self.values and default is None:
            raise self.error(key, "this key is required")
        try:
            return parse(self.values.get(key, default))
        except (ValueError, BadInputError) as error:
            raise self.error(key, error) from None

    def path(self, value: object) -> Path:
        name = text(value)
        if "\\" in name:
            raise ValueError("folders are separated by /, not \\")
        return (Path.home() / name[2:] if name.startswith("~/") else self.file.parent / name).resolve()


def load_study(file: Path) -> Study:
    table = Table(file)
    units = [unit for unit in ("nodes", "ranks") if unit in table.values]
    if len(units) != 1:
        raise BadInputError(f"{file}: give either nodes, to run through sbatch, or ranks, to run here")
    if units == ["ranks"] and "sbatch" in table.values:
        raise table.error("sbatch", "a study of ranks runs here; give nodes to run through sbatch")
    machine = machine_file = table.get("machine", table.path) if "machine" in table.values else None
    if machine and not machine.is_file() and re.fullmatch(r"\w[\w-]*", name := table.get("machine", text)):
        machine, machine_file = Path(name), None  # gridgemm knows which machines it ships
    beside = file.with_name(f"{file.stem}-results").resolve()
    study = Study(
        file=file,
        origins={key: table.origin(key) for key in KEYS},
        scaling=table.get("scaling", word("strong", "weak")),
        command=table.get("command", word("bench", "multiply"), "bench"),
        unit=units[0],
        counts=sorted(table.get(units[0], sweep(whole))),
        shapes=table.get("shape", sweep(shape)),
        types=table.get("type", sweep(word("f32", "f64", "c64", "c128")), "f64"),
        maths=table.get("math", sweep(word("native", "fast", "reproducible", "tf32", "bf16")), "native"),
        repeats=table.get("repeats", lambda value: whole(value, 1000), 3),
        sbatch=table.get("sbatch", flags(REFUSED_SBATCH), []),
        options=table.get("options", flags(REFUSED_OPTIONS), []),
        machine=machine,
        machine_text=table.get("machine", lambda _: read_text(machine_file)) if machine_file else None,
        output=table.get("output", table.path) if "output" in table.values else beside,
    )
    runs = len(study.shapes) * len(study.types) * len(study.maths) * len(study.counts) * study.repeats
    if runs > MOST_RUNS:
        raise BadInputError(f"{file}: the sweep has {runs} runs, and a study may have {MOST_RUNS}")
    if study.output.exists() and not study.output.is_dir():
        raise table.error("output", f"{study.output} is not a folder")
    if not study.local and "\\" in str(study.output):
        raise table.error("output", f"SLURM cannot write logs in {study.output}, which has a backslash")
    if study.command == "multiply" and not study.local and study.counts[-1] > 1 and ":" in str(study.output):
        raise table.error(
            "output", f"several nodes cannot write matrices in {study.output}, which has a colon"
        )
    return study
