"""The `report` and `predict` commands."""

import itertools
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from . import page, store, table
from .errors import BadInputError, StudyError
from .outcomes import State, survey, tally
from .predictions import Prediction, defaults_of, predictions_of
from .program import Program
from .results import Result, results_of
from .study import Study

Row = TypeVar("Row", Result, Prediction)


def by_plot(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Each shape and type has a plot, which is named after them."""
    groups = itertools.groupby(rows, lambda row: f"{row.point.base}-{row.point.type}")
    return {name: list(group) for name, group in groups}


def prepare_plots(study: Study, prefix: str) -> Path:
    """Returns their folder, with none left whose name has that prefix: they may show other settings."""
    try:
        from . import plots  # noqa: F401
    except ImportError as error:
        advice = f"{sys.executable} -m pip install matplotlib"
        raise StudyError(f"the page needs matplotlib 3.8 or later ({error}); run {advice}") from None
    folder = study.output / "plots"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        if re.fullmatch(prefix + r"\d+x\d+x\d+-[fc]\d+\.(svg|pdf)", old.name):
            old.unlink()
    return folder


def write_page(path: Path, text: str, folder: Path) -> None:
    path.write_text(text, encoding="utf-8", errors="replace")
    print(f"wrote {path}, and its plots in {folder}")


def report(study: Study, program: Program) -> None:
    outcomes = survey(study, running_here=store.is_locked(study))
    if all(outcome.state is State.MISSING for outcome in outcomes):
        raise BadInputError(
            f"{study.output} has no run with these settings; start with gridgemm-study run, or predict"
        )
    print(tally(outcomes))
    results = results_of(study, outcomes, program.peaks(study))
    path = study.output / "points.csv"
    table.write_table(path, table.COLUMNS, [table.row(study, result) for result in results])
    print(f"wrote {path}")

    folder = prepare_plots(study, "")
    from . import plots

    sections = []
    for name, own in by_plot(results).items():
        svg = None
        if any(result.measured for result in own):
            svg = plots.save_plots(partial(plots.draw, study, own), folder / name).read_bytes()
        sections.append(page.Section(plots.title(study, own[0].point), list(map(page.row, own)), svg))
    write_page(study.output / "report.html", page.format_page(study, results, sections), folder)


def predict(study: Study, program: Program) -> None:
    """Its files have names of their own, so a prediction never replaces a measurement."""
    predictions = predictions_of(study, program)
    feasible = [one.predicted for one in predictions if one.predicted]
    node_hours = study.repeats * sum(predicted.cost.node_hours for predicted in feasible)
    print(f"predicted, not measured: {len(feasible)} of {len(predictions)} points can run")
    if study.command == "multiply":  # bench repeats its product for as long as it is told
        print(
            f"their products take {node_hours:.3g} node-hours in all, without start-up and generating inputs"
        )
    if defaults := defaults_of(predictions):
        print(f"deciding defaults: {', '.join(defaults)}")
    study.output.mkdir(parents=True, exist_ok=True)
    path = study.output / "predicted.csv"
    table.write_table(path, table.PREDICTED_COLUMNS, [table.predicted_row(study, one) for one in predictions])
    print(f"wrote {path}")

    folder = prepare_plots(study, "predicted-")
    from . import plots

    sections = []
    for name, own in by_plot(predictions).items():
        svg = None
        if any(one.predicted for one in own):
            svg = plots.save_plots(
                partial(plots.draw_predicted, study, own), folder / f"predicted-{name}"
            ).read_bytes()
        sections.append(
            page.Section(plots.title(study, own[0].point), list(map(page.predicted_row, own)), svg)
        )
    write_page(
        study.output / "predicted.html", page.format_predicted_page(study, predictions, sections), folder
    )
