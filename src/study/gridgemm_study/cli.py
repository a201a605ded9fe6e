"""The command line."""

import argparse
import signal
import sys
from pathlib import Path

from .config import load_study
from .errors import StudyError
from .program import Program
from .report import predict, report
from .run import dry_run, run_study


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gridgemm-study", description="Run a scaling study of gridgemm, and plot it.", allow_abbrev=False
    )
    commands = parser.add_subparsers(dest="command", required=True)
    summaries = {
        "predict": "plot what the planner expects of the study, and run nothing",
        "run": "make the runs that are missing, through sbatch or on this machine",
        "report": "write the results so far as CSV, plots and an HTML page",
    }
    for name, summary in summaries.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument(
            "file", type=Path, metavar="FILE.toml", help="the study; configs/studies has examples"
        )
    run = commands.choices["run"]
    run.add_argument("--dry-run", action="store_true", help="print the commands, and change nothing")
    run.add_argument("--retry", action="store_true", help="also repeat the runs that failed")
    return parser.parse_args()


def main(beside: Path) -> int:
    """`beside` is the first place to look for gridgemm."""
    arguments = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        study = load_study(arguments.file)
        program = Program(beside)
        if arguments.command == "report":
            report(study, program)
        elif arguments.command == "predict":
            program.check(study)
            predict(study, program)
        else:
            program.check(study)
            (dry_run if arguments.dry_run else run_study)(study, program, arguments.retry)
    except BrokenPipeError:
        return 1
    except (StudyError, OSError) as error:
        sys.stdout.flush()
        print(f"gridgemm-study: {error}", file=sys.stderr)
        return error.status if isinstance(error, StudyError) else 1
    except KeyboardInterrupt:
        print("gridgemm-study: interrupted; the same command goes on from here", file=sys.stderr)
        return 130
    return 0
