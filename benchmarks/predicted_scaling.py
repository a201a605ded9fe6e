"""Prints a table, and draws the plot of docs/planning.md, from the reports of `gridgemm plan`.

Nothing is measured. Usage: python -m benchmarks.predicted_scaling build/gridgemm docs/predicted-scaling.svg
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.runner import Report

MACHINE = Path(__file__).resolve().parents[1] / "configs/machines/h100-node.toml"
SHAPES = {
    "square": (2**18, 2**18, 2**18),
    "long k": (2**14, 2**14, 2**28),
    "long m": (2**28, 2**14, 2**14),
    "flat": (2**20, 2**20, 2**13),
}
WORKERS = sorted([2**power for power in range(1, 13)] + [3, 5, 7, 13, 127, 4093])

Results = dict[str, list[Report]]


def plan(program: Path, shape: tuple[int, ...], workers: int, scratch: Path) -> Report:
    """With memory for any plan, as the bound assumes."""
    machine, report = scratch / "machine.toml", scratch / "report.json"
    lines = MACHINE.read_text(encoding="utf-8").splitlines()
    roomy = ['memory = "1 PiB"' if line.startswith("memory =") else line for line in lines]
    machine.write_text("\n".join(roomy), encoding="utf-8")
    job = ["--shape", "x".join(map(str, shape)), "--workers", str(workers), "--math", "native"]
    subprocess.run([program, "plan", *job, "--machine", machine, "--report", report, "-q"], check=True)
    result: Report = json.loads(report.read_text(encoding="utf-8"))
    return result


def excess(report: Report) -> float:
    return float(report["bytes_received"] / report["bytes_lower_bound"])


def table(results: Results) -> str:
    rows = [["Workers", *results], ["---"] * (len(results) + 1)]
    for workers, *reports in zip(WORKERS, *results.values(), strict=True):
        rows.append(
            [str(workers), *(f"{r['grid']}, {excess(r):.2f}, {r['efficiency']:.0%}" for r in reports)]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle("Predicted, not measured: f64 on nodes of 8 H100s, with enough memory")
    speed, words = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for (name, reports), marker in zip(results.items(), "os^D", strict=True):
        speed.plot(WORKERS, [100 * r["efficiency"] for r in reports], marker=marker, markersize=3, label=name)
        words.plot(WORKERS, [excess(r) for r in reports], marker=marker, markersize=3)
    speed.set(ylabel="efficiency, % of the GEMM rate", ylim=(0, 105))
    speed.legend(loc="lower left")
    words.set(ylabel="words received / lower bound")
    words.axhline(1.5, color="grey", linestyle="--", linewidth=1)
    ticks = [2, 8, 32, 128, 512, 4096]
    for axes in speed, words:
        axes.set(xscale="log", xlabel="workers")
        axes.set_xticks(ticks, [str(tick) for tick in ticks])
        axes.minorticks_off()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gridgemm"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("plot", type=Path, help="an SVG or PNG file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            name: [plan(arguments.program.resolve(), shape, workers, Path(scratch)) for workers in WORKERS]
            for name, shape in SHAPES.items()
        }
    print(table(results))
    draw(results, arguments.plot)


if __name__ == "__main__":
    main()
