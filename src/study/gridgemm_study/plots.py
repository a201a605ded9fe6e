"""Draws one shape and type: throughput, speed-up, efficiency and time and cost, with a curve per math."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from .outcomes import State
from .predictions import Predicted, Prediction
from .results import Cost, Measured, Metric, Result
from .study import Point, Study

# Okabe and Ito's colours, which the colour-blind can tell apart. Markers and hatches do it in grey print.
CURVES = [("#0072B2", "o"), ("#009E73", "s"), ("#CC79A7", "^"), ("#E69F00", "D"), ("#56B4E9", "v")]
PARTS = [
    ("compute", "#56B4E9", ""),
    ("exposed communication", "#E69F00", "////"),
    ("I/O", "#F0E442", "xxxx"),
    ("idle", "#DDDDDD", ""),
]
FAILED, INK = "#D55E00", "#444444"


def title(study: Study, point: Point) -> str:
    shape = " \N{MULTIPLICATION SIGN} ".join(map(str, point.base))
    growth = f" on {study.amount(study.counts[0])}" if study.scaling == "weak" else ""
    return f"{study.scaling.capitalize()} scaling of {study.command} in {point.type}: {shape}{growth}"


def measured_curves(study: Study, results: list[Result]) -> list[dict[int, Measured]]:
    """For each math, by count."""
    return [
        {r.point.count: r.measured for r in results if r.point.math == math and r.measured}
        for math in study.maths
    ]


def draw_metric(axes: Axes, study: Study, results: list[Result], pick: Callable[[Measured], Metric]) -> None:
    for curve, (colour, marker) in zip(measured_curves(study, results), CURVES, strict=False):
        metrics = [pick(measured) for measured in curve.values()]
        axes.plot(list(curve), [metric.ideal for metric in metrics], ":", color=INK, linewidth=1)
        axes.plot(list(curve), [metric.predicted for metric in metrics], "--", color=colour, linewidth=1)
        # The line breaks at a point that is absent or is no scaling measurement.
        sound = {count: pick(measured).median for count, measured in curve.items() if not measured.caveats}
        axes.plot(study.counts, [sound.get(count, float("nan")) for count in study.counts], color=colour)
        for (count, measured), metric in zip(curve.items(), metrics, strict=True):
            spread = [[max(metric.median - metric.low, 0)], [max(metric.high - metric.median, 0)]]
            face = "white" if measured.caveats else colour
            axes.errorbar(count, metric.median, spread, color=colour, marker=marker, mfc=face, elinewidth=1)
    failed = sorted({result.point.count for result in results if result.state is State.FAILED})
    axes.plot(failed, [0.04] * len(failed), "X", color=FAILED, ms=7, transform=axes.get_xaxis_transform())
    label_counts(axes, study)


def label_counts(axes: Axes, study: Study) -> None:
    margin = max((study.counts[-1] / study.counts[0]) ** 0.06, 1.1)
    axes.set(xscale="log", xlim=(study.counts[0] / margin, study.counts[-1] * margin), xlabel=study.unit)
    ticks = spaced(study.counts)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.set_xticks([], minor=True)


def spaced(counts: list[int]) -> list[int]:
    """Those whose labels do not collide on a logarithmic axis."""
    least_ratio = (counts[-1] / counts[0]) ** (1 / 14)
    kept = counts[:1]
    for count in counts[1:]:
        if count / kept[-1] >= least_ratio:
            kept.append(count)
    return kept


def make_logarithmic(axes: Axes) -> None:
    """With plain numbers as labels, however narrow the range."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    low, high = low / 1.15, high * 1.15
    axes.set_ylim(low, high)
    steps = (1,) if high / low > 1000 else (1, 2, 5) if high / low > 10 else (1, 1.5, 2, 3, 4, 5, 7)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis="y", which="minor", left=False)


def draw_split(axes: Axes, study: Study, results: list[Result]) -> None:
    width = 0.72 / len(study.maths)
    for result in results:
        place = study.maths.index(result.point.math) - (len(study.maths) - 1) / 2
        x, top = study.counts.index(result.point.count) + place * width, 0.0
        measured = result.measured
        for seconds, (_, colour, hatch) in zip(measured.split if measured else (), PARTS, strict=False):
            axes.bar(x, seconds, width, top, color=colour, hatch=hatch, edgecolor=INK, linewidth=0.4)
            top += seconds
        words = [result.point.math] if len(study.maths) > 1 else []
        words += [result.state.value] if result.state is not State.DONE else []
        words += ["not scaling"] if measured and measured.caveats else []
        colour = FAILED if result.state is State.FAILED else INK
        axes.annotate(
            ", ".join(words), (x, top), (0, 3), textcoords="offset points", color=colour, size=7, rotation=90,
            ha="center", va="bottom",
        )  # fmt: skip
    every = len(study.counts) // 12 + 1
    axes.set_xticks(range(0, len(study.counts), every), [str(count) for count in study.counts[::every]])
    headroom = 1.03 + 0.035 * max(len(label.get_text()) for label in axes.texts)
    axes.set(xlim=(-0.6, len(study.counts) - 0.4), ylim=(0, axes.get_ylim()[1] * headroom))
    axes.set(xlabel=study.unit, ylabel="seconds")


def draw_costs(
    panels: list[Axes],
    letters: str,
    study: Study,
    curves: list[dict[int, Cost]],
    hollow: list[set[int]],
    style: str,
) -> None:
    """The line of each curve breaks at its `hollow` counts."""
    names = [("Time to solution", "seconds"), ("Per cent of peak", "%"), ("Cost", "node-hours")]
    for field, (axes, letter, (name, unit)) in enumerate(zip(panels, letters, names, strict=True)):
        drawn = False
        for curve, unsound, (colour, marker) in zip(curves, hollow, CURVES, strict=False):
            values = {count: value for count, cost in curve.items() if (value := cost[field]) is not None}
            line = [float("nan") if n in unsound else values.get(n, float("nan")) for n in study.counts]
            axes.plot(study.counts, line, style, color=colour)
            for count, value in values.items():
                axes.plot(count, value, marker, color=colour, mfc="white" if count in unsound else colour)
            drawn = drawn or bool(values)
        axes.set(title=f"({letter}) {name}", ylabel=unit)
        label_counts(axes, study)
        if not drawn:
            axes.set_yticks([])
            axes.text(0.5, 0.5, "needs a machine file", color=INK, ha="center", transform=axes.transAxes)
        elif unit == "seconds":
            make_logarithmic(axes)
        else:
            axes.update_datalim([(study.counts[0], 0)])
            axes.autoscale(axis="y")
            axes.set_ylim(bottom=0)


def legend(study: Study, results: list[Result]) -> list[Artist]:
    def line(
        label: str, colour: str, style: Literal["-", "--", ":", ""], marker: str = "", face: str | None = None
    ) -> Line2D:
        return Line2D([], [], label=label, color=colour, linestyle=style, marker=marker, mfc=face or colour)

    handles: list[Artist] = []
    for math, curve, (colour, marker) in zip(
        study.maths, measured_curves(study, results), CURVES, strict=False
    ):
        ran = sorted({measured.report["math"] for measured in curve.values()} or {math})
        how = "" if ran == [math] else f" (ran as {' or '.join(ran)})"
        handles.append(line(f"{math}{how}, measured", colour, "-", marker))
    handles += [line("planner's prediction", INK, "--"), line("ideal", INK, ":")]
    if any(result.measured and result.measured.caveats for result in results):
        handles.append(line("not a scaling measurement", INK, "", "o", "white"))
    if any(result.state is State.FAILED for result in results):
        handles.append(line("failed", FAILED, "", "X"))
    return handles + [
        Patch(label=name, fc=colour, hatch=hatch, ec=INK, lw=0.4) for name, colour, hatch in PARTS
    ]


def draw(study: Study, results: list[Result]) -> Figure:
    figure = Figure(figsize=(7.2, 7.8), layout="constrained")
    figure.suptitle(title(study, results[0].point), weight="bold", size=10)
    rows = figure.add_gridspec(2, 1, height_ratios=(2.7, 1))
    upper, lower = rows[0].subgridspec(2, 2), rows[1].subgridspec(1, 3)
    throughput, speedup, efficiency, split = (figure.add_subplot(upper[place]) for place in range(4))
    references = {result.measured.reference for result in results if result.measured}
    reference = study.amount(min(references)) if len(references) == 1 else "each curve's first point"
    scaled = "scaled " if study.scaling == "weak" else ""

    draw_metric(throughput, study, results, lambda measured: measured.tflops)
    throughput.set(title="(a) Throughput", ylabel="TFLOP/s")
    make_logarithmic(throughput)
    draw_metric(speedup, study, results, lambda measured: measured.speedup)
    speedup.set(title="(b) Speed-up", ylabel=f"{scaled}speed-up over {reference}")
    make_logarithmic(speedup)
    draw_metric(efficiency, study, results, lambda measured: measured.efficiency)
    efficiency.set(
        title="(c) Efficiency", ylabel="speed-up / ideal", ylim=(0, efficiency.get_ylim()[1] * 1.06)
    )
    efficiency.yaxis.set_major_formatter(PercentFormatter(1))
    draw_split(split, study, results)
    split.set(title="(d) Time")
    curves = measured_curves(study, results)
    costs = [{count: measured.cost for count, measured in curve.items()} for curve in curves]
    hollow = [{count for count, measured in curve.items() if measured.caveats} for curve in curves]
    draw_costs([figure.add_subplot(lower[place]) for place in range(3)], "efg", study, costs, hollow, "-")

    figure.legend(handles=legend(study, results), loc="outside lower center", ncols=4, frameon=False)
    return figure


def draw_predicted(study: Study, predictions: list[Prediction]) -> Figure:
    figure = Figure(figsize=(7.2, 5.0), layout="constrained")
    heading = f"PREDICTED, NOT MEASURED\n{title(study, predictions[0].point)}"
    figure.suptitle(heading, weight="bold", size=10)
    panels = [figure.add_subplot(2, 3, place) for place in range(1, 7)]
    curves = [
        {p.point.count: p.predicted for p in predictions if p.point.math == math and p.predicted}
        for math in study.maths
    ]
    metrics: list[tuple[str, str, Callable[[Predicted], float]]] = [
        ("(a) Throughput", "TFLOP/s", lambda predicted: predicted.tflops),
        ("(b) Speed-up", "over each curve's first point", lambda predicted: predicted.speedup),
        ("(c) Efficiency", "speed-up / ideal", lambda predicted: predicted.efficiency),
    ]
    for axes, (name, unit, pick) in zip(panels, metrics, strict=False):
        for math, curve, (colour, marker) in zip(study.maths, curves, CURVES, strict=False):
            values = [pick(predicted) for predicted in curve.values()]
            axes.plot(list(curve), values, f"--{marker}", color=colour, label=f"{math}, predicted")
        axes.set(title=name, ylabel=unit)
        label_counts(axes, study)
    make_logarithmic(panels[0])
    make_logarithmic(panels[1])
    panels[2].set_ylim(0, panels[2].get_ylim()[1] * 1.06)
    panels[2].yaxis.set_major_formatter(PercentFormatter(1))
    costs = [{count: predicted.cost for count, predicted in curve.items()} for curve in curves]
    draw_costs(panels[3:], "def", study, costs, [set()] * len(costs), "--")
    figure.legend(handles=panels[0].get_lines(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def save_plots(make_figure: Callable[[], Figure], stem: Path) -> Path:
    """Writes `stem` as SVG and PDF, with the same bytes for the same results. Returns the SVG."""
    with rc_context(
        {
            "font.size": 8.5,
            "axes.titlesize": 9,
            "axes.titlelocation": "left",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.grid.axis": "y",
            "axes.axisbelow": True,
            "grid.color": "#E8E8E8",
            "lines.linewidth": 1.4,
            "lines.markersize": 4.5,
            "errorbar.capsize": 2.5,
            "hatch.linewidth": 0.4,
            "legend.fontsize": 8,
            "svg.fonttype": "none",
            "svg.hashsalt": "gridgemm",
            "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        }
    ):
        figure = make_figure()
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
        figure.set_layout_engine("none")
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    return stem.with_suffix(".svg")
