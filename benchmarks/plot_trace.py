"""Draws the queues of a file that --trace wrote, for the manual."""

import argparse
import json
from pathlib import Path

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

QUEUES = ("load", "comm", "compute")


def draw(trace: Path, path: Path, workers: int, steps: range) -> None:
    events = json.loads(trace.read_text())["traceEvents"]
    queue_of = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tasks = [e for e in events if e["ph"] == "X" and "args" in e and e["pid"] <= workers]
    shown = [e for e in tasks if e["args"]["step"] in steps and queue_of[e["tid"]] == "compute"]
    origin = min(e["ts"] for e in tasks)
    left = min(e["ts"] for e in shown) if steps.start > 0 else origin
    right = max(e["ts"] + e["dur"] for e in shown)

    figure = Figure(figsize=(9, 0.9 + 0.85 * workers), layout="constrained")
    axes = figure.add_subplot()
    for event in tasks:
        start, end = max(event["ts"], left), min(event["ts"] + event["dur"], right)
        if start >= end:
            continue
        row = (event["pid"] - 1) * (len(QUEUES) + 0.5) + QUEUES.index(queue_of[event["tid"]])
        step = event["args"]["step"]
        x, width = (start - origin) / 1e3, (end - start) / 1e3
        colour = colormaps["Set2"](step % 8)
        axes.barh(row, width, left=x, height=0.85, color=colour, edgecolor="black", linewidth=0.3)
        if end - start > 0.035 * (right - left):
            wide = end - start > 0.11 * (right - left)
            label = event["name"] if wide else event["name"].split(" ", 1)[1]
            axes.text(x + width / 2, row, label, ha="center", va="center", fontsize=8)
    rows = [(worker, i) for worker in range(workers) for i in range(len(QUEUES))]
    axes.set_yticks(
        [w * (len(QUEUES) + 0.5) + i for w, i in rows], [f"worker {w} {QUEUES[i]}" for w, i in rows]
    )
    axes.set(xlabel="ms; each step has a colour", xlim=((left - origin) / 1e3, (right - origin) / 1e3))
    axes.invert_yaxis()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gridgemm"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("plot", type=Path, help="an SVG or PNG file")
    parser.add_argument("--workers", type=int, default=2, help="how many to draw")
    parser.add_argument("--steps", type=int, nargs=2, default=(0, 4), metavar=("FIRST", "END"))
    arguments = parser.parse_args()
    draw(arguments.trace, arguments.plot, arguments.workers, range(*arguments.steps))


if __name__ == "__main__":
    main()
