"""Reduces the runs of each point to its figures, and relates those to the smallest point of the curve."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from . import store
from .outcomes import Outcome, State
from .store import Json
from .study import Point, Study


class Metric(NamedTuple):
    """Of the median run, the extreme ones, the planner's prediction and perfect scaling."""

    median: float
    low: float
    high: float
    predicted: float
    ideal: float

    def over(self, measured: float, predicted: float) -> "Metric":
        low, high, ideal = self.low / measured, self.high / measured, self.ideal / measured
        return Metric(self.median / measured, low, high, self.predicted / predicted, ideal)


class Split(NamedTuple):
    """Seconds, which add up to reading, multiplying and writing."""

    compute: float
    exposed_communication: float
    io: float
    idle: float


class Cost(NamedTuple):
    """What someone who asks for an allocation wants to know."""

    time_to_solution: float  # seconds
    percent_of_peak: float | None  # None if the peak is not known
    node_hours: float


def percent_of(tflops: float, peak: float | None) -> float | None:
    return 100 * tflops / peak if peak else None


def cost_of(study: Study, report: Json, peak: float | None) -> Cost:
    """From a run's report or a plan's. `peak` is the TFLOP/s of all its workers."""
    # The total of bench would count its repeats.
    seconds = report["seconds"]["total" if study.command == "multiply" else "multiply"]
    return Cost(seconds, percent_of(report["tflops"], peak), report["hardware"]["nodes"] * seconds / 3600)


@dataclass(frozen=True)
class Measured:
    report: Json  # of a median run
    seconds: float
    tflops: Metric
    speedup: Metric
    efficiency: Metric
    reference: int  # the count at which speed-up and efficiency are 1
    split: Split
    cost: Cost
    caveats: list[str]  # why this is not a scaling measurement


@dataclass(frozen=True)
class Result:
    point: Point
    outcomes: list[Outcome]
    measured: Measured | None  # from the runs that are done

    @property
    def state(self) -> State:
        states = {outcome.state for outcome in self.outcomes}
        return next(
            state for state in (State.FAILED, State.QUEUED, State.MISSING, State.DONE) if state in states
        )

    @property
    def runs_done(self) -> int:
        return len(reports_of(self.outcomes))

    @property
    def reason(self) -> str:
        return "; ".join(dict.fromkeys(outcome.reason for outcome in self.outcomes if outcome.reason))

    @property
    def remarks(self) -> list[str]:
        """Where the planner did other than the study may suggest."""
        if not self.measured:
            return []
        report, remarks = self.measured.report, []
        workers, working = len(report["hardware"]["workers"]), math.prod(map(int, report["grid"].split("x")))
        if working < workers:
            remarks.append(f"the plan uses {working} of {workers} workers")
        if report["math"] != self.point.math:
            remarks.append(f"ran as {report['math']}: {report['math_reason']}")
        return remarks


def reports_of(outcomes: list[Outcome]) -> list[Json]:
    return [outcome.report for outcome in outcomes if outcome.report]


def resources(report: Json) -> tuple[int, str]:
    workers = report["hardware"]["workers"]
    if report["backend"] == "cpu":
        return sum({worker["rank"]: worker["threads"] for worker in workers}.values()), "CPU threads"
    return len(workers), "GPU workers"


def sharing(report: Json, cores: int) -> str | None:
    """`cores` is what the run had on its first node, or 0 if that is not known."""
    workers = report["hardware"]["workers"]
    if report["backend"] != "cpu":
        shared = len({(worker["host"], worker["uuid"]) for worker in workers}) < len(workers)
        return "workers share a GPU" if shared else None
    # The CPU workers of one rank take turns on the same threads.
    crowded = 0 < cores < Counter(worker["host"] for worker in workers)[workers[0]["host"]]
    return "workers share cores" if crowded or len(workers) > report["hardware"]["ranks"] else None


def shared_in(outcomes: list[Outcome]) -> list[str]:
    found = (sharing(o.report, len(set(o.run.read(store.CPUS).split()))) for o in outcomes if o.report)
    return sorted({caveat for caveat in found if caveat})


def split_of(middle: list[Json]) -> Split:
    def mean(field: str, key: str) -> float:
        return statistics.fmean(report[field][key] for report in middle)

    compute, waiting, streaming = (
        mean("split", key) for key in ("compute", "exposed_communication", "exposed_io")
    )
    idle = max(mean("seconds", "multiply") - compute - waiting - streaming, 0)
    return Split(compute, waiting, streaming + mean("seconds", "read") + mean("seconds", "write"), idle)


def seconds_of(report: Json) -> float:
    return float(report["seconds"]["multiply"])


def rate(outcomes: list[Outcome], seconds: Callable[[list[Json]], float]) -> float:
    reports = reports_of(outcomes)
    return float(reports[0]["tflops"]) * seconds_of(reports[0]) / seconds(reports)


def median_seconds(reports: list[Json]) -> float:
    return statistics.median(map(seconds_of, reports))


def predicted_seconds(reports: list[Json]) -> float:
    return statistics.median(float(report["predicted_seconds"]) for report in reports)


def median_cost(study: Study, outcomes: list[Outcome], worker_peak: float | None) -> Cost:
    reports = reports_of(outcomes)
    peak = worker_peak and worker_peak * len(reports[0]["hardware"]["workers"])
    costs = [cost_of(study, report, peak) for report in reports]
    return Cost(
        statistics.median(cost.time_to_solution for cost in costs),
        percent_of(rate(outcomes, median_seconds), peak),
        statistics.median(cost.node_hours for cost in costs),
    )


def measure(
    study: Study, outcomes: list[Outcome], reference: list[Outcome], worker_peak: float | None
) -> Measured:
    reports = sorted(reports_of(outcomes), key=seconds_of)
    middle = reports[(len(reports) - 1) // 2 : len(reports) // 2 + 1]
    count, first = outcomes[0].run.point.count, reference[0].run.point.count
    scale = count / first
    base, predicted_base = rate(reference, median_seconds), rate(reference, predicted_seconds)
    tflops = Metric(
        median=rate(outcomes, median_seconds),
        low=reports[-1]["tflops"],
        high=reports[0]["tflops"],
        predicted=rate(outcomes, predicted_seconds),
        ideal=base * scale,
    )

    caveats = shared_in(outcomes)
    if not caveats and shared_in(reference):
        caveats.append(f"{shared_in(reference)[0]} in its reference")
    had, kind = resources(reports_of(reference)[0])
    for has, its_kind in sorted(set(map(resources, reports))):
        if (has * first, its_kind) != (had * count, kind):
            caveats.append(f"it has {has} {its_kind}, against {had} {kind} on {study.amount(first)}")
    return Measured(
        report=middle[0],
        seconds=median_seconds(reports),
        tflops=tflops,
        speedup=tflops.over(base, predicted_base),
        efficiency=tflops.over(base * scale, predicted_base * scale),
        reference=first,
        split=split_of(middle),
        cost=median_cost(study, outcomes, worker_peak),
        caveats=caveats,
    )


def results_of(study: Study, outcomes: list[Outcome], peaks: dict[str, float]) -> list[Result]:
    """In the order of the study's points. `peaks` has a worker's TFLOP/s, by type."""
    by_point = defaultdict(list)
    for outcome in outcomes:
        by_point[outcome.run.point].append(outcome)
    references: dict[object, list[Outcome]] = {}
    results = []
    for point, own in by_point.items():
        curve = (point.base, point.type, point.math)
        measured = (
            measure(study, own, references.setdefault(curve, own), peaks.get(point.type))
            if reports_of(own)
            else None
        )
        results.append(Result(point, own, measured))
    return results
