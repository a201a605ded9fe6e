"""The HTML page, which needs no other file. All text reaches it through `element`, which escapes it."""

import base64
import html
import shlex
from dataclasses import dataclass

from .outcomes import State, tally
from .results import Result, reports_of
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


class Markup(str):
    """Text that is HTML already."""


@dataclass(frozen=True)
class Section:
    title: str
    results: list[Result]
    svg: bytes | None  # None if nothing was measured


def element(tag: str, *children: object, kind: str = "") -> Markup:
    inside = "".join(child if isinstance(child, Markup) else html.escape(str(child)) for child in children)
    opening = f'{tag} class="{kind}"' if kind else tag
    return Markup(f"<{opening}>{inside}</{tag}>\n")


def row(result: Result) -> Markup:
    point, measured = result.point, result.measured
    figures, notes = [""] * 6, [result.reason, *result.remarks]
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
        ]
        if measured.caveats:
            notes.append(f"not a scaling measurement: {'; '.join(measured.caveats)}")
            kind = kind or "caveat"
    runs = f"{result.runs_done} of {len(result.outcomes)}"
    cells = [point.math, point.count, point.shape, result.state.value, runs, *figures]
    return element(
        "tr", *(element("td", cell) for cell in [*cells, "; ".join(filter(None, notes))]), kind=kind
    )


def section(study: Study, part: Section) -> Markup:
    picture = element("p", "No point has a verified run.")
    if part.svg:
        source = f"data:image/svg+xml;base64,{base64.b64encode(part.svg).decode()}"
        picture = Markup(f'<img alt="{html.escape(part.title)}" src="{source}">\n')
    headings = ("math", study.unit, "shape", *HEADINGS, "notes")
    table = element(
        "table", element("tr", *(element("th", text) for text in headings)), *map(row, part.results)
    )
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
        "Command": shlex.join(["gridgemm", study.command, *study.options]),
        "sbatch": shlex.join(study.sbatch),
        "Predictions": f"by {study.machine.name}"
        if study.machine
        else "by typical rates, not this machine's",
    }
    return element("dl", *(Markup(element("dt", k) + element("dd", v)) for k, v in entries.items() if v))


def format_page(study: Study, sections: list[Section]) -> str:
    results = [result for part in sections for result in part.results]
    title = f"gridgemm scaling study: {study.file.stem}"
    head = element(
        "head",
        Markup('<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'),
        element("title", title),
        element("style", Markup(STYLE)),
    )
    body = element(
        "body",
        element("h1", title),
        element("p", tally([outcome for result in results for outcome in result.outcomes]).capitalize(), "."),
        *warnings(results),
        facts(study, results),
        element("p", METHOD),
        *(section(study, part) for part in sections),
    )
    return f'<!DOCTYPE html>\n<html lang="en">\n{head}{body}</html>\n'
