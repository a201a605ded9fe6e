"""The comparisons that read bench_batches, which times both sides in turns."""

from dataclasses import dataclass

from benchmarks.comparisons import Figures, hardware
from benchmarks.runner import Report, Runner


def batch_case(runner: Runner, case: str) -> Report:
    return runner.peer("bench_batches", ["--case", case, "--shrink", str(runner.shrink)])


def checked_time(report: Report) -> str:
    return f"ours with the check: {1e3 * report['checked_seconds']:.4g} ms"


@dataclass(frozen=True)
class Batched:
    """The time of what a user would write with cuBLAS over ours, with the check off, from bench_batches."""

    case: str
    baseline: str

    def measure(self, runner: Runner) -> Figures:
        report = batch_case(runner, self.case)
        ours, baseline = 1e3 * report["seconds"], 1e3 * report["baselines"][self.baseline]["seconds"]
        note = f"against {self.baseline}; {checked_time(report)}"
        return Figures(ours, baseline, "ms", baseline / ours, hardware(report), note)


@dataclass(frozen=True)
class Bandwidth:
    """The bytes per second of matrix-vector products, over the better of a copy's and a read's."""

    def measure(self, runner: Runner) -> Figures:
        report = batch_case(runner, "gemv")
        gigabytes = report["bytes"] / 1e9
        copy, read = (gigabytes / report["baselines"][name]["seconds"] for name in ("copy", "read"))
        ours, best = gigabytes / report["seconds"], max(copy, read)
        note = (
            f"a copy reads and writes {copy:.0f} GB/s, and a kernel reads {read:.0f}; {checked_time(report)}"
        )
        return Figures(ours, best, "GB/s", ours / best, hardware(report), note)


@dataclass(frozen=True)
class Workspace:
    """Our workspace with the check on, by the larger of two measures, over the baseline's."""

    case: str

    def measure(self, runner: Runner) -> Figures:
        report = batch_case(runner, self.case)
        counted, taken = (report["workspace"][key] / 2**20 for key in ("counted", "taken_from_device"))
        ours, baseline = max(counted, taken), report["baseline_workspace"] / 2**20
        note = f"we count {counted:.1f} MiB, and the GPU's free memory fell by {taken:.1f}"
        return Figures(ours, baseline, "MiB", ours / baseline, hardware(report), note)
