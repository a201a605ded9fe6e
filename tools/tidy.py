"""Runs clang-tidy on each .cpp file of a build: tidy.py BUILD JOBS

Most of clang-tidy's time goes into the system headers, which are the same for every file. So many files are
pasted into one; #include would hide them from the warnings about unused names. A file that draws a finding
there is checked again alone, and only that result counts: a clash between files costs time, and no more.
"""

import functools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES = 40

# clang-format starts what a namespace declares in column 0. These two only guess, to avoid most clashes.
START = r"(?m)^(?!namespace|using namespace|using \w+::|template|static_assert|TEST)"
DECLARED = re.compile(START + r"\w[^=({;\n]*?(?<![:\w])(\w+) ?(?:[=({;]|: |final)")
NOT_FUNCTIONS = re.compile(
    START + r"(?:#define |(?:struct|class|enum class|enum) |\w[^=({;\n]* (?=\w+(?: =|[{;])))(\w+)"
)


@functools.cache
def code_of(path: Path) -> str:
    """Without comments, strings and forward declarations."""
    return re.sub(r'(?m)^(?:class|struct) \w+;|//.*|"(?:\\.|[^"\\\n])*"', "", path.read_text())


@functools.cache
def headers_of(path: Path) -> set[Path]:
    """Those of ours that it includes, directly or not."""
    names = re.findall(r'(?m)^#include "(.*)"', path.read_text())
    folders = (path.parent, ROOT / "src", ROOT / "src/include", ROOT)
    direct = {folder / name for name in names for folder in folders if (folder / name).is_file()}
    return direct.union(*map(headers_of, direct))


class Source:
    def __init__(self, path: Path, command: str, build: str) -> None:
        self.path, self.build = path, build
        flags = shlex.split(command.replace(" -isystem ", " -isystem"))
        flags = [flag for flag in flags[1 : flags.index("-o")] if not re.match("-O|-fPI|-fvisibility", flag)]
        self.folders = [f"-iquote{path.parent}", *(f for f in flags if f.startswith(("-I", "-isystem")))]
        self.macros = {flag for flag in flags if flag.startswith("-D")}
        self.options = [flag for flag in flags if flag not in self.folders and flag not in self.macros]

        self.words = set(re.findall(r"\w+", code_of(path)))
        self.included = {name for header in headers_of(path) for name in DECLARED.findall(code_of(header))}
        self.private = set(DECLARED.findall(code_of(path))) - self.included
        self.not_functions = set(NOT_FUNCTIONS.findall(code_of(path)))
        self.types = {(name, h) for h in headers_of(path) for name in NOT_FUNCTIONS.findall(code_of(h))}
        self.must_be_last = "\nusing enum " in code_of(path)

    def may_precede(self, later: "Source") -> bool:
        def minds_macros(one: Source, other: Source) -> bool:
            return any(macro[2:].partition("=")[0] in one.words for macro in other.macros - one.macros)

        def types_of_only(one: Source, other: Source) -> set[str]:
            return {name for name, _ in one.types - other.types}

        return self.options == later.options and not (
            self.must_be_last
            or "RTLD_NEXT" in self.words | later.words  # it redeclares a library's functions
            or minds_macros(self, later)
            or minds_macros(later, self)
            or self.private & (later.private | later.included)
            or later.private & self.included
            or self.not_functions & later.words
            or types_of_only(self, later) & types_of_only(later, self)
        )

    @functools.cached_property
    def findings(self) -> list[str]:
        """What clang-tidy says of this file alone."""
        return tidy(str(self.path), "-p", self.build)


def tidy(*arguments: str) -> list[str]:
    """The findings, each with its notes. A crash is a finding with no place."""
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    findings = [text for text in re.split(r"(?m)^(?=\S.*:\d+:\d+: (?:error|warning): )", done.stdout) if text]
    if done.returncode < 0 or (done.returncode and not findings):
        findings.append(f"clang-tidy failed on {arguments[0]} [clang-diagnostic-error]\n{done.stderr}")
    return findings


def gather(sources: list[Source]) -> list[list[Source]]:
    groups: list[list[Source]] = []
    for new in sorted(sources, key=lambda source: source.must_be_last):
        for group in groups:
            if len(group) < MOST_FILES and all(old.may_precede(new) for old in group):
                group.append(new)
                break
        else:
            groups.append([new])
    return groups


def tidy_together(group: list[Source]) -> list[tuple[str, list[Source]]]:
    """Each finding's first line, and the files that may have caused it."""
    texts = [source.path.read_text() for source in group]
    # The headers come first, where no file can change their meaning.
    heads = "".join(re.split(r"(?m)^(?!#include|//|$)", text, maxsplit=1)[0] for text in texts)
    lines = re.findall(r"(?m)^#include.*", heads)
    owners: dict[int, Source] = {}
    for source, text in zip(group, texts, strict=True):
        for line in text.split("\n"):
            lines.append(line)
            owners[len(lines)] = source
    folders = dict.fromkeys(folder for source in group for folder in source.folders)
    macros = sorted({macro for source in group for macro in source.macros})
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        print(*lines, sep="\n", file=unit, flush=True)
        findings = tidy(
            unit.name, "--", *group[0].options, *folders, *macros, "-Wno-error", "-ferror-limit=0"
        )

    def suspects(finding: str) -> list[Source]:
        place = re.match(r"(.*?):(\d+):", finding)
        if not place:
            return group
        if place[1] == unit.name and int(place[2]) in owners:
            return [owners[int(place[2])]]
        return [source for source in group if Path(place[1]) in headers_of(source.path)] or group

    return [(finding.partition("\n")[0], suspects(finding)) for finding in findings]


def check(group: list[Source]) -> list[str]:
    if len(group) == 1:
        return group[0].findings
    findings = tidy_together(group)
    # An error silences some warnings, so start again without the clash. One in a header causes the others.
    if errors := [suspects for line, suspects in findings if line.endswith("[clang-diagnostic-error]")]:
        widest = max(errors, key=len)
        part = widest if len(widest) > 1 else [source for source in group if [source] in errors]
        if len(part) == len(group):
            part = group[: len(group) // 2]
        return check(part) + check([source for source in group if source not in part])

    confirmed: list[str] = []
    for line, suspects in findings:
        for source in suspects:
            if any(finding.startswith(line.rpartition("[")[0]) for finding in confirmed):
                break
            confirmed += source.findings
    return confirmed


def main(build: str, jobs: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries if entry["file"].endswith(".cpp")}
    groups = gather([Source(path, command, build) for path, command in sorted(commands.items())])
    with ThreadPoolExecutor(int(jobs)) as pool:
        findings = dict.fromkeys(finding for found in pool.map(check, groups) for finding in found)
    print(*findings, sep="", end="")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
