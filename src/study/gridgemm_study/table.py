"""Writes the results as CSV, a row for each point."""

import csv
from pathlib import Path

from .predictions import Prediction
from .results import Cost, Result, Split
from .study import Point, Study

FORMAT = 1
METRICS = ("tflops", "speedup", "efficiency")
POINT = ("format", "scaling", "command", "type", "math", "m", "n", "k", "unit", "count")
COLUMNS = [
    *POINT,
    *("state", "runs_done", "workers", "grid", "seconds", "reference"),
    *(metric + suffix for metric in METRICS for suffix in ("", "_min", "_max", "_predicted")),
    *(f"{part}_seconds" for part in Split._fields),
    *("not_scaling", "remarks", "reason"),
    *Cost._fields,
]
PREDICTED_COLUMNS = [
    *POINT,
    *("workers", "grid", "reference"),
    *(f"{name}_predicted" for name in ("seconds", *METRICS, *Cost._fields)),
    "reason",
]


def cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run this as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def point_cells(study: Study, point: Point) -> dict[str, object]:
    return {
        "format": FORMAT,
        "scaling": study.scaling,
        "command": study.command,
        "type": point.type,
        "math": point.math,
        **point.shape._asdict(),
        "unit": study.unit,
        "count": point.count,
    }


def row(study: Study, result: Result) -> dict[str, object]:
    values = point_cells(study, result.point) | {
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
        values |= measured.cost._asdict()
    return values


def predicted_row(study: Study, prediction: Prediction) -> dict[str, object]:
    values = point_cells(study, prediction.point) | {"reason": prediction.reason}
    if predicted := prediction.predicted:
        plan = predicted.plan
        values |= {"workers": plan["workers"], "grid": plan["grid"], "reference": predicted.reference}
        figures = {name: getattr(predicted, name) for name in METRICS} | predicted.cost._asdict()
        figures["seconds"] = plan["seconds"]["multiply"]
        values |= {f"{name}_predicted": figure for name, figure in figures.items()}
    return values


def write_table(path: Path, columns: list[str], rows: list[dict[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({column: cell(value) for column, value in values.items()} for values in rows)
