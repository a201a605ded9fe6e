"""Times gridgemm against its baselines, and compares each ratio with its target.

The exit status is 1 if a case failed to run or to verify. A missed target is only reported.
With GRIDGEMM_BIN=DIR it uses the programs there and the python3 on PATH, and installs and builds nothing.
"""

import argparse
import json
import os
import sys
import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path

from benchmarks.cases import CASES, ONLY_WHEN_NAMED, Case
from benchmarks.runner import Report, RunFailed, Runner, Skipped

ROW = "{:<16} {:>15} {:>15} {:>7} {:>8}  {:<10}  {}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tools/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE_OR_GROUP", help="by default all but the network groups; see --list")
    add("--list", action="store_true", help="describe the cases, and run none")
    add("--json", type=Path, metavar="FILE", help="save the figures, and every command with its report")
    add("--scratch", type=Path, metavar="DIR", help="where matrix files go (the system's temporary folder)")
    add("--shrink", type=int, default=1, metavar="N", help="divide every extent by N, and judge no target")
    add("--timeout", type=float, default=900, metavar="SECONDS", help="for each command (%(default)s)")
    arguments = parser.parse_args()

    known = sorted({name for case in CASES for name in (case.name, case.group)})
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no case or group is called {', '.join(unknown)}; there are {', '.join(known)}")
    if arguments.shrink < 1:
        parser.error("--shrink must be 1 or more")
    if arguments.scratch and not arguments.scratch.is_dir():
        parser.error(f"--scratch: there is no folder {arguments.scratch}")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no folder {arguments.json.parent}")
    return arguments


def target_text(case: Case) -> str:
    return "-" if case.target is None else f"{'<' if case.upper_bound else '>='} {case.target:g}"


def print_row(*cells: str, note: str = "") -> None:
    print(ROW.format(*cells).rstrip(), flush=True)
    if note:
        print(textwrap.indent(note, "    "), flush=True)


def run_case(case: Case, runner: Runner) -> Report:
    record: Report = {"name": case.name, "target": target_text(case), "shrink": runner.shrink}
    try:
        figures = case.comparison.measure(runner)
    except Skipped as reason:
        print_row(case.name, "-", "-", "-", target_text(case), "skipped", "", note=str(reason))
        return {**record, "result": "skipped", "reason": str(reason)}
    except (RunFailed, OSError) as error:
        print_row(case.name, "-", "-", "-", target_text(case), "FAILED", "", note=str(error))
        return {**record, "result": "failed", "error": str(error), "runs": runner.history}

    result = (
        "not judged"
        if runner.shrink > 1 or case.target is None
        else "met"
        if case.met_by(figures.ratio)
        else "missed"
    )
    ours, baseline = (f"{value:.4g} {figures.unit}" for value in (figures.ours, figures.baseline))
    ratio = f"{figures.ratio:.3f}"
    print_row(
        case.name, ours, baseline, ratio, target_text(case), result, figures.hardware, note=figures.note
    )
    return {**record, "result": result, **asdict(figures), "runs": runner.history}


def main() -> int:
    arguments = parse_arguments()
    cases = [case for case in CASES if not arguments.names or {case.name, case.group} & set(arguments.names)]
    if arguments.list:
        for case in cases:
            print(f"{case.name} ({case.group}), {target_text(case)}: {case.comparison.__doc__}")
        return 0
    if not arguments.names:
        cases = [case for case in cases if case.group not in ONLY_WHEN_NAMED]

    programs = Path(os.environ.get("GRIDGEMM_BIN", "build")).resolve()
    print_row("case", "ours", "baseline", "ratio", "target", "result", "hardware")
    records = []
    for case in cases:
        with tempfile.TemporaryDirectory(prefix="gridgemm-bench-", dir=arguments.scratch) as scratch:
            records.append(
                run_case(case, Runner(programs, Path(scratch), arguments.shrink, arguments.timeout))
            )
        if arguments.json:  # after each case, so that a run that is cut short keeps what it measured
            arguments.json.write_text(json.dumps(records, indent=2) + "\n")
    return int(any(record["result"] == "failed" for record in records))


if __name__ == "__main__":
    sys.exit(main())
