"""Writes the results as CSV, a row for each point."""

import csv
from pathlib import Path

from .results import Result, Split
from .study import Study

FORMAT = 1
METRICS = ("tflops", "speedup", "efficiency")
COLUMNS = [
    *("format", "scaling", "command", "type", "math", "m", "n", "k", "unit", "count", "state", "runs_done"),
    *("workers", "grid", "seconds", "reference"),
    *(metric + suffix for metric in METRICS for suffix in ("", "_min", "_max", "_predicted")),
    *(f"{part}_seconds" for part in Split._fields),
    *("not_scaling", "remarks", "reason"),
]


def cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run this as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def row(study: Study, result: Result) -> dict[str, object]:
    point = result.point
    values: dict[str, object] = {
        "format": FORMAT,
        "scaling": study.scaling,
        "command": study.command,
        "type": point.type,
        "math": point.math,
        **point.shape._asdict(),
        "unit": study.unit,
        "count": point.count,
        "state": result.state.value,
        "runs_done": result.runs_done,
        "remarks": "; ".join(result.remarks),
        "reason": result.reason,
    }
    if measured := result.measured:
        values["workers"] = len(measured.report["hardware"]["workers"])
        values["grid"] = measured.report["grid"]
        values["seconds"] = measured.seconds
        values["reference"] = measured.reference
        values["not_scaling"] = "; ".join(measured.caveats)
        for name in METRICS:
            metric = getattr(measured, name)
            values[name], values[f"{name}_predicted"] = metric.median, metric.predicted
            values[f"{name}_min"], values[f"{name}_max"] = metric.low, metric.high
        values |= {f"{part}_seconds": seconds for part, seconds in measured.split._asdict().items()}
    return {column: cell(value) for column, value in values.items()}


def write_table(study: Study, results: list[Result], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(row(study, result) for result in results)
