"""The `report` command."""

import itertools
import re
import sys

from . import store
from .errors import BadInputError, StudyError
from .outcomes import State, survey, tally
from .page import Section, format_page
from .results import results_of
from .study import Study
from .table import write_table


def report(study: Study) -> None:
    outcomes = survey(study, running_here=store.is_locked(study))
    if all(outcome.state is State.MISSING for outcome in outcomes):
        raise BadInputError(f"{study.output} has no run with these settings; start with gridgemm-study run")
    print(tally(outcomes))
    results = results_of(study, outcomes)
    table, page, folder = (study.output / name for name in ("points.csv", "report.html", "plots"))
    write_table(study, results, table)
    print(f"wrote {table}")

    try:
        from . import plots
    except ImportError as error:
        advice = f"{sys.executable} -m pip install matplotlib"
        raise StudyError(f"the page needs matplotlib 3.8 or later ({error}); run {advice}") from None
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():  # they may show other settings
        if re.fullmatch(r"\d+x\d+x\d+-[fc]\d+\.(svg|pdf)", old.name):
            old.unlink()
    sections = []
    for (shape, type_), group in itertools.groupby(results, lambda r: (r.point.base, r.point.type)):
        own, svg = list(group), None
        if any(result.measured for result in own):
            svg = plots.save_plots(study, own, folder / f"{shape}-{type_}").read_bytes()
        sections.append(Section(plots.title(study, own), own, svg))
    page.write_text(format_page(study, sections), encoding="utf-8", errors="replace")
    print(f"wrote {page}, and its plots in {folder}")
