"""Prints a table of strong and weak scaling, and draws it, from the reports of `gridgemm plan`.

Nothing is measured. Usage: python -m benchmarks.predicted_scaling build/gridgemm docs/predicted-scaling.svg
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.runner import Report

MACHINE = Path(__file__).resolve().parents[1] / "configs/machines/cluster.toml"
TITLE = f"Predicted, not measured: square f64 products with default math, on {MACHINE.name}"
GPUS = [2**power for power in range(11)]
SHOWN = GPUS[::2]
STRONG_SIZES = [16384, 32768, 65536, 131072]
WEAK_SIZE = 16384  # on one GPU; each GPU's share of the matrices then stays the same
WEAK = f"n = {WEAK_SIZE} √GPUs"

Curve = dict[int, Report]  # by the number of GPUs


def plan(program: Path, n: int, gpus: int) -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "report.json"
        job = ["--shape", f"{n}x{n}x{n}", "--workers", str(gpus)]
        subprocess.run([program, "plan", *job, "--machine", MACHINE, "--report", path, "-q"], check=True)
        report: Report = json.loads(path.read_text(encoding="utf-8"))
    return report


def weak_size(gpus: int) -> int:
    return 256 * round(WEAK_SIZE * math.sqrt(gpus) / 256)


def streams(report: Report) -> bool:
    return set(report["residence"].values()) != {"device"}


def cell(report: Report) -> str:
    marks = "†" * (report["math"] == "native") + "‡" * streams(report)
    return f"{report['tflops']:,.0f} ({report['tflops'] / report['workers']:.1f}){marks}"


def table(curves: dict[str, Curve]) -> str:
    rows = [["GPUs", *curves], ["---"] * (len(curves) + 1)]
    rows += [[str(gpus), *(cell(curve[gpus]) for curve in curves.values())] for gpus in SHOWN]
    key = "Predicted TFLOP/s in all (and per GPU). † Runs `native`. ‡ Streams from the host or from files."
    return "\n".join([f"{TITLE}.", "", *(f"| {' | '.join(row)} |" for row in rows), "", key])


def plot(axes: Axes, name: str, curve: Curve, per_gpu: bool, colour: str) -> None:
    rates = [report["tflops"] / (gpus if per_gpu else 1) for gpus, report in curve.items()]
    faces = ["white" if report["math"] == "native" else colour for report in curve.values()]
    axes.plot(GPUS, rates, color=colour, label=name)
    axes.scatter(GPUS, rates, s=18, facecolors=faces, edgecolors=colour, zorder=3)


def draw(strong: dict[str, Curve], weak: Curve, path: Path) -> None:
    figure = Figure(figsize=(9, 3.9), layout="constrained")
    figure.suptitle(TITLE)
    figure.supxlabel("Filled points use the Ozaki scheme, and hollow ones run native.", size="small")
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for index, (name, curve) in enumerate(strong.items()):
        plot(left, name, curve, per_gpu=False, colour=f"C{index}")
    left.set(title="Strong scaling", ylabel="predicted TFLOP/s", yscale="log")
    left.yaxis.set_major_formatter("{x:,.0f}")
    plot(right, WEAK, weak, per_gpu=True, colour=f"C{len(strong)}")
    right.set(title="Weak scaling", ylabel="predicted TFLOP/s per GPU", ylim=(0, 1.1 * right.get_ylim()[1]))
    for axes in left, right:
        axes.set(xscale="log", xlabel="GPUs")
        axes.set_xticks(SHOWN, [str(gpus) for gpus in SHOWN])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gridgemm"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("plot", type=Path, help="an SVG or PNG file")
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    strong = {f"n = {n}": {gpus: plan(program, n, gpus) for gpus in GPUS} for n in STRONG_SIZES}
    weak = {gpus: plan(program, weak_size(gpus), gpus) for gpus in GPUS}
    print(table(strong | {WEAK: weak}))
    draw(strong, weak, arguments.plot)


if __name__ == "__main__":
    main()
