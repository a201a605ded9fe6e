"""The HTML page, which needs no other file. All text reaches it through `element`, which escapes it."""

import base64
import html
import shlex
from dataclasses import dataclass

from .outcomes import State, tally
from .predictions import Prediction, defaults_of
from .results import Cost, Result, reports_of
from .study import Study

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 66rem; margin: auto; padding: 1rem }
img { display: block; width: 100%; max-width: 52rem; margin: 1rem auto }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem .5rem; border-bottom: 1px solid #ddd }
td:not(:last-child) { white-space: nowrap }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem }
dt { font-weight: 600 }
dd { margin: 0; overflow-wrap: anywhere }
p[class] { padding: .5rem .75rem }
.failed { background: #fbe3d6 }
.caveat { background: #fdf3cd }
"""
METHOD = (
    "A marker is the median of a point's verified runs, and its bar reaches from the slowest to the fastest. "
    "Throughput covers the product alone; the time in (d) also covers reading and writing files. "
    "Speed-up is throughput over that of the curve's smallest measured point. "
    "The dashed lines are the planner's predictions, not measurements."
)
HEADINGS = ("state", "runs done", "grid", "seconds", "TFLOP/s (range)", "predicted", "speed-up", "efficiency")
COST_METHOD = (
    "Time to solution is a whole job of multiply, or one product of bench, and node-hours are that time on "
    "all its nodes. The peak is the machine file's rate of a large GEMM on all workers, which the Ozaki "
    "scheme can exceed."
)
COST_HEADINGS = ("time to solution (s)", "% of peak", "node-hours")


class Markup(str):
    """Text that is HTML already."""


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[Markup]
    svg: bytes | None  # None if there is nothing to plot


def element(tag: str, *children: object, kind: str = "") -> Markup:
    inside = "".join(child if isinstance(child, Markup) else html.escape(str(child)) for child in children)
    opening = f'{tag} class="{kind}"' if kind else tag
    return Markup(f"<{opening}>{inside}</{tag}>\n")


def cost_cells(cost: Cost) -> list[str]:
    seconds, percent, node_hours = cost
    return [f"{seconds:.4g}", "" if percent is None else f"{percent:.3g}", f"{node_hours:.3g}"]


def row(result: Result) -> Markup:
    point, measured = result.point, result.measured
    figures, notes = [""] * 9, [result.reason, *result.remarks]
    kind = "failed" if result.state is State.FAILED else ""
    if measured:
        tflops = measured.tflops
        figures = [
            measured.report["grid"],
            f"{measured.seconds:.4g}",
            f"{tflops.median:.4g} ({tflops.low:.4g} to {tflops.high:.4g})",
            f"{tflops.predicted:.4g}",
            f"{measured.speedup.median:.2f}",
            f"{measured.efficiency.median:.0%}",
            *cost_cells(measured.cost),
        ]
        if measured.caveats:
            notes.append(f"not a scaling measurement: {'; '.join(measured.caveats)}")
            kind = kind or "caveat"
    runs = f"{result.runs_done} of {len(result.outcomes)}"
    cells = [point.math, point.count, point.shape, result.state.value, runs, *figures]
    return element(
        "tr", *(element("td", cell) for cell in [*cells, "; ".join(filter(None, notes))]), kind=kind
    )


def predicted_row(prediction: Prediction) -> Markup:
    point, figures = prediction.point, [""] * 7
    if predicted := prediction.predicted:
        figures = [predicted.plan["grid"], f"{predicted.tflops:.4g}", f"{predicted.speedup:.2f}"]
        figures += [f"{predicted.efficiency:.0%}", *cost_cells(predicted.cost)]
    cells = [point.math, point.count, point.shape, *figures, prediction.reason]
    return element("tr", *(element("td", cell) for cell in cells), kind="" if predicted else "failed")


def section(study: Study, part: Section, figures: tuple[str, ...], no_plot: str) -> Markup:
    picture = element("p", no_plot)
    if part.svg:
        source = f"data:image/svg+xml;base64,{base64.b64encode(part.svg).decode()}"
        picture = Markup(f'<img alt="{html.escape(part.title)}" src="{source}">\n')
    headings = ("math", study.unit, "shape", *figures, *COST_HEADINGS, "notes")
    table = element("table", element("tr", *(element("th", text) for text in headings)), *part.rows)
    return element("section", element("h2", part.title), picture, table)


def warnings(results: list[Result]) -> list[Markup]:
    failed = sum(result.state is State.FAILED for result in results)
    unsound = sum(bool(result.measured and result.measured.caveats) for result in results)
    counted = [
        (failed, "failed", "Failed"),
        (unsound, "caveat", "Not scaling measurements, because of shared or unequal hardware"),
    ]
    return [
        element("p", f"{what}: {count} of {len(results)} points. The tables say why.", kind=kind)
        for count, kind, what in counted
        if count
    ]


def facts(study: Study, results: list[Result]) -> Markup:
    reports = [report for result in results for report in reports_of(result.outcomes)]
    found = {
        "Devices": {worker["model"] for report in reports for worker in report["hardware"]["workers"]},
        "Back end": {f"{report['backend']} over {report['transport']}" for report in reports},
        "Versions": {f"{name}: {text}" for report in reports for name, text in report["versions"].items()},
        "Environment": {
            f"{name}={text}" for report in reports for name, text in report["environment"].items()
        },
    }
    entries = {name: "; ".join(sorted(values)) for name, values in found.items()} | {
        "Peak": ""
        if all(result.measured.cost.percent_of_peak for result in results if result.measured)
        else "not known: it needs a machine file that states the rate of the type",
    }
    return definitions(entries | settings(study))


def settings(study: Study) -> dict[str, str]:
    return {
        "Command": shlex.join(["gridgemm", study.command, *study.options]),
        "sbatch": shlex.join(study.sbatch),
        "Predictions": f"by {study.machine.name}"
        if study.machine
        else "by typical rates, not this machine's",
    }


def definitions(entries: dict[str, str]) -> Markup:
    return element("dl", *(Markup(element("dt", k) + element("dd", v)) for k, v in entries.items() if v))


def document(title: str, *content: Markup) -> str:
    head = element(
        "head",
        Markup('<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'),
        element("title", title),
        element("style", Markup(STYLE)),
    )
    body = element("body", element("h1", title), *content)
    return f'<!DOCTYPE html>\n<html lang="en">\n{head}{body}</html>\n'


def format_page(study: Study, results: list[Result], sections: list[Section]) -> str:
    return document(
        f"gridgemm scaling study: {study.file.stem}",
        element("p", tally([outcome for result in results for outcome in result.outcomes]).capitalize(), "."),
        *warnings(results),
        facts(study, results),
        element("p", METHOD, " ", COST_METHOD),
        *(section(study, part, HEADINGS, "No point has a verified run.") for part in sections),
    )


def format_predicted_page(study: Study, predictions: list[Prediction], sections: list[Section]) -> str:
    headings = ("grid", "predicted TFLOP/s", "speed-up", "efficiency")
    return document(
        f"gridgemm scaling study, predicted: {study.file.stem}",
        element("p", "Every figure here is the planner's prediction. Nothing was measured.", kind="caveat"),
        definitions(settings(study) | {"Deciding defaults": "; ".join(defaults_of(predictions))}),
        element("p", COST_METHOD),
        *(section(study, part, headings, "No point can run.") for part in sections),
    )
