"""What `gridgemm plan` expects of each point of a study, before anything has run."""

from dataclasses import dataclass

from .errors import BadInputError
from .program import Program
from .results import Cost, cost_of
from .store import Json
from .study import Point, Study, flag_name

# With one of these, a run is not one ordinary product, and the planner has no model of it.
BATCH_OPTIONS = {"pages", "group", "shared", "inner", "no-b", "rows", "reduce"}


@dataclass(frozen=True)
class Predicted:
    plan: Json  # the report of `gridgemm plan`
    tflops: float
    speedup: float
    efficiency: float
    reference: int  # the count at which speed-up and efficiency are 1
    cost: Cost


@dataclass(frozen=True)
class Prediction:
    point: Point
    predicted: Predicted | None
    reason: str = ""  # why the point cannot run


def allocation(study: Study, count: int) -> list[str]:
    """The flags that tell plan what a point's runs get."""
    if study.local:
        return [f"--workers={count}", f"--workers-per-node={count}"]
    asked = {flag_name(flag): flag.partition("=")[2] for flag in study.sbatch}
    gres = [entry for entry in asked.get("gres", "").split(",") if entry.startswith("gpu:")]
    # GPUs are asked for as N, TYPE:N or gpu:TYPE:N. Without any, a worker is a task.
    per_node = asked.get("gpus-per-node") or "".join(gres[:1]) or asked.get("ntasks-per-node", "")
    workers = per_node.rpartition(":")[2]
    if not workers.isdecimal():
        return [f"--nodes={count}"]
    each = asked.get("gpus-per-task", "").rpartition(":")[2]
    factor = int(each) if each.isdecimal() and "gpus-per-node" not in asked and not gres else 1
    return [f"--nodes={count}", f"--workers-per-node={int(workers) * factor}"]


def predictions_of(study: Study, program: Program) -> list[Prediction]:
    """In the order of the study's points."""
    for name in map(flag_name, study.options):
        if name in BATCH_OPTIONS:
            raise BadInputError(f"{study.origins['options']}: the planner cannot predict a run with --{name}")
    options = program.taken_by("plan", study.options)
    references: dict[object, tuple[int, float]] = {}
    predictions = []
    for point in study.points():
        product = [f"--shape={point.shape}", f"--type={point.type}", f"--math={point.math}"]
        try:
            plan = program.plan(study, *product, *allocation(study, point.count), *options)
        except BadInputError as error:
            predictions.append(Prediction(point, None, str(error)))
            continue
        tflops = plan["tflops"]
        first, base = references.setdefault((point.base, point.type, point.math), (point.count, tflops))
        speedup, cost = tflops / base, cost_of(study, plan, plan["peak_tflops"])
        predictions.append(
            Prediction(point, Predicted(plan, tflops, speedup, speedup * first / point.count, first, cost))
        )
    return predictions


def defaults_of(predictions: list[Prediction]) -> list[str]:
    """The typical figures that decide any of them."""
    plans = [one.predicted.plan for one in predictions if one.predicted]
    return sorted({f"{key} = {value}" for plan in plans for key, value in plan["defaults"].items()})
