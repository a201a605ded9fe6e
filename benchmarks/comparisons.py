"""The ways of setting gridgemm against a baseline. Rates drift, so both sides always run in turns."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Protocol

from benchmarks.runner import (
    DIRECT,
    Launch,
    Report,
    RunFailed,
    Runner,
    Shape,
    Skipped,
    checked,
    one_core_each,
)

ROUNDS = 3


@dataclass(frozen=True)
class Figures:
    ours: float
    baseline: float
    unit: str
    ratio: float
    hardware: str
    note: str = ""


class Comparison(Protocol):
    def measure(self, runner: Runner) -> Figures: ...


def hardware(report: Report) -> str:
    return ", ".join(sorted({worker["model"] for worker in report["hardware"]["workers"]}))


def rates(ours: float, baseline: float, report: Report, note: str = "") -> Figures:
    return Figures(ours, baseline, "TFLOP/s", ours / baseline, hardware(report), note)


def in_turns(
    ours: Callable[[], tuple[float, Report]], baseline: Callable[[], float]
) -> tuple[float, Report, float]:
    """Our median figure, the report of that run, and the baseline's median figure."""
    rounds = [(ours(), baseline()) for _ in range(ROUNDS)]
    figure, report = sorted((run for run, _ in rounds), key=lambda run: run[0])[ROUNDS // 2]
    return figure, report, median(theirs for _, theirs in rounds)


def bench(runner: Runner, shape: Shape, options: str, launch: Launch = DIRECT) -> Report:
    return runner.gridgemm(["bench", "--shape", runner.shape(shape), *options.split()], launch)[1]


def generate_inputs(runner: Runner, shape: Shape, *options: str) -> tuple[str, str, str]:
    """The names of A and B, which it writes, and of C."""
    m, n, k = shape
    a, b, c = (f"{runner.scratch}/{name}.h5:/{name}" for name in "ABC")
    for seed, (name, extents) in enumerate([(a, (m, k)), (b, (k, n))], start=1):
        generate = ["generate", name, "--shape", runner.shape(extents), "--seed", str(seed), *options]
        runner.run([runner.programs / "gridgemm", *generate])
    return a, b, c


@dataclass(frozen=True)
class VendorGemm:
    """Our rate over that of one plain NN call of the vendor's GEMM, which `gridgemm bench` times itself."""

    shape: Shape
    options: str
    launch: Launch = DIRECT

    def measure(self, runner: Runner) -> Figures:
        report = bench(runner, self.shape, self.options, self.launch)
        if not report.get("baseline_tflops"):
            raise RunFailed("the vendor's GEMM was not timed; its operands may not fit on one device")
        note = f"{report['moduli']} moduli" if report["moduli"] else ""
        return rates(report["tflops"], report["baseline_tflops"], report, note)


def with_package(runner: Runner, module: str, *arguments: str) -> Report:
    """The report of one of this folder's modules that use the Python package."""
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(runner.programs / "python")]))
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    output = runner.run(command, Launch(environment={"PYTHONPATH": path}))[1]
    report = runner.history[-1]["report"] = checked(output, module)
    return report


@dataclass(frozen=True)
class RealShape:
    """Our rate from Python, with default settings and the check, over CuPy's."""

    shape: Shape
    options: str = ""

    def measure(self, runner: Runner) -> Figures:
        report = with_package(runner, "on_shapes", "--shape", runner.shape(self.shape), *self.options.split())
        ours, theirs = 1e3 * report["seconds"], 1e3 * report["baseline_seconds"]
        return Figures(ours, theirs, "ms", theirs / ours, report["gpu"])


@dataclass(frozen=True)
class Purification:
    """The rate of 20 steps of McWeeny purification from Python, with a tolerance of 1e-14, over CuPy's."""

    size: int

    def measure(self, runner: Runner) -> Figures:
        report = with_package(runner, "purification", "--size", runner.shape((self.size,)))
        ours, theirs = report["seconds"], report["baseline_seconds"]
        note = f"the results differ by {report['relative_difference']:.1e}"
        return Figures(ours, theirs, "s", theirs / ours, report["gpu"], note)


@dataclass(frozen=True)
class CheckCpuTime:
    """The CPU time of all ranks of a whole `multiply` in f32, over that with --no-check."""

    shape: Shape
    ranks: int

    def measure(self, runner: Runner) -> Figures:
        a, b, c = generate_inputs(runner, self.shape, "--type", "f32")
        launch = Launch(["mpirun", "-np", str(self.ranks)], {"OPENBLAS_NUM_THREADS": "1"})
        command = ["multiply", a, b, "-o", c, "--overwrite", "--backend", "cpu"]

        def cpu_seconds() -> float:
            return os.times().children_user + os.times().children_system

        def with_check() -> tuple[float, Report]:
            start = cpu_seconds()
            report = runner.gridgemm(command, launch)[1]
            return cpu_seconds() - start, report

        def without() -> float:
            start = cpu_seconds()
            runner.run([runner.programs / "gridgemm", *command, "--no-check"], launch)
            return cpu_seconds() - start

        ours, report, baseline = in_turns(with_check, without)
        return Figures(ours, baseline, "s", ours / baseline, hardware(report))


@dataclass(frozen=True)
class RealData:
    """Our rate with default settings and the check, over cuBLAS's; of several kinds of data, the median."""

    size: int
    options: str = ""
    module: str = "on_real_data"

    def measure(self, runner: Runner) -> Figures:
        report = with_package(
            runner, self.module, "--size", runner.shape((self.size,)), *self.options.split()
        )
        results = report["results"]
        ratios = [each["tflops"] / each["baseline_tflops"] for each in results]
        note = "\n".join(
            f"{each['kind']}: {ratio:.2f} with {each['moduli']} moduli, {each['fallback_fraction']:.1%} "
            "left to native"
            + (
                "; RMS error {error:.1e}, and native's {native_error:.1e}".format_map(each)
                if "error" in each
                else ""
            )
            for each, ratio in zip(results, ratios, strict=True)
        )
        ours, theirs = (median(each[key] for each in results) for key in ("tflops", "baseline_tflops"))
        return Figures(ours, theirs, "TFLOP/s", median(ratios), report["gpu"], note)


@dataclass(frozen=True)
class Peer:
    """Our rate over another library's, from one of this folder's programs, which times both."""

    program: str
    shape: Shape
    options: str = ""
    launch: Launch = DIRECT
    optional: bool = False  # whether the case is skipped when the program was not built

    def measure(self, runner: Runner) -> Figures:
        if self.optional and not (runner.programs / self.program).exists():
            raise Skipped(f"{self.program} was not built; docs/building.md says how to get its library")
        arguments = ["--shape", runner.shape(self.shape), *self.options.split()]
        report = runner.peer(self.program, arguments, self.launch)
        note = f"its best block: {report['block']}" if "block" in report else ""
        return rates(report["tflops"], report["baseline_tflops"], report, note)


def sweep(runner: Runner, shapes: Sequence[Shape], options: Sequence[str]) -> list[Report]:
    lines = runner.scratch / "lines.jsonl"
    words = [word for shape in shapes for word in ("--shape", runner.shape(shape))]
    runner.run([runner.programs / "gridgemm", "bench", *words, "--no-baseline", "--report", lines, *options])
    reports = runner.history[-1]["reports"] = [
        checked(line, "gridgemm") for line in lines.read_text().splitlines()
    ]
    return reports


@dataclass(frozen=True)
class FastOverNative:
    """The lowest ratio of our rate under --math fast to our own native rate, over square products."""

    sizes: Sequence[int]
    options: str

    def measure(self, runner: Runner) -> Figures:
        shapes = [(n, n, n) for n in self.sizes]
        fast, native = (
            sweep(runner, shapes, ["--seconds", "0.3", "--math", math, *self.options.split()])
            for math in ("fast", "native")
        )
        pairs = [(x["tflops"], y["tflops"]) for x, y in zip(fast, native, strict=True)]
        note = "\n".join(
            f"n = {report['shape']['n']}: {x:.1f} against {y:.1f} TFLOP/s, and {report['math']} ran"
            for report, (x, y) in zip(fast, pairs, strict=True)
        )
        return rates(*min(pairs, key=lambda pair: pair[0] / pair[1]), fast[0], note)


@dataclass(frozen=True)
class Prediction:
    """The largest relative error in the predicted time, after `gridgemm calibrate`."""

    shapes: Sequence[Shape]
    options: str

    def measure(self, runner: Runner) -> Figures:
        machine = runner.scratch / "machine.toml"
        program, options = runner.programs / "gridgemm", self.options.split()
        runner.run([program, "calibrate", "-o", machine, *options])
        reports = sweep(
            runner, self.shapes, ["--seconds", "0.7", "--math", "native", "--machine", str(machine), *options]
        )
        runner.history[-1]["machine"] = machine.read_text()

        times = [(report["predicted_seconds"], report["seconds"]["multiply"]) for report in reports]
        note = "\n".join(
            f"{runner.shape(shape)}: {predicted:.4f} s predicted, {measured:.4f} s measured"
            for shape, (predicted, measured) in zip(self.shapes, times, strict=True)
        )
        predicted, measured = max(times, key=lambda pair: abs(pair[0] / pair[1] - 1))
        return Figures(predicted, measured, "s", abs(predicted / measured - 1), hardware(reports[0]), note)


@dataclass(frozen=True)
class Resident:
    """The most MiB resident in a product from files to a file on the CPU, under caps of 48 MiB."""

    shape: Shape

    def measure(self, runner: Runner) -> Figures:
        a, b, c = generate_inputs(runner, self.shape)
        caps = ["--backend", "cpu", "--memory", "48MiB", "--host-memory", "48MiB"]
        peak = runner.scratch / "peak"
        timed = Launch(["/usr/bin/time", "--format=%M", f"--output={peak}"])
        seconds, report = runner.gridgemm(["multiply", a, b, "-o", c, *caps], timed)
        resident = int(peak.read_text()) / 1024
        return Figures(resident, 300, "MiB", resident / 300, hardware(report), f"{seconds:.1f} s in all")


@dataclass(frozen=True)
class CheckShare:
    """The time of the check over that of the product that it checks."""

    shape: Shape
    options: str

    def measure(self, runner: Runner) -> Figures:
        reports = sweep(runner, [self.shape] * ROUNDS, ["--seconds", "0.5", *self.options.split()])
        report = sorted(reports, key=lambda each: each["seconds"]["verify"])[ROUNDS // 2]
        check, product = report["seconds"]["verify"], report["seconds"]["multiply"]
        return Figures(check, product, "s", check / product, hardware(report))


@dataclass(frozen=True)
class FileToFile:
    """The wall time of h5py_cupy.py over ours, each as a whole process."""

    shape: Shape
    options: str

    def measure(self, runner: Runner) -> Figures:
        a, b, c = generate_inputs(runner, self.shape)
        output = runner.scratch / "C.h5"

        def ours() -> tuple[float, Report]:
            output.unlink(missing_ok=True)
            return runner.gridgemm(["multiply", a, b, "-o", c, *self.options.split()])

        def script() -> float:
            output.unlink(missing_ok=True)
            return runner.run([sys.executable, Path(__file__).with_name("h5py_cupy.py"), a, b, c])[0]

        seconds, report, baseline = in_turns(ours, script)
        phases = ", ".join(f"{phase} {taken:.2f} s" for phase, taken in report["seconds"].items())
        return Figures(seconds, baseline, "s", baseline / seconds, hardware(report), f"ours: {phases}")


@dataclass(frozen=True)
class CheckpointCost:
    """The fraction that --checkpoint adds to a whole process. Runs go without, with, with, without."""

    shape: Shape
    options: str
    interval: float
    launch: Launch = DIRECT

    def measure(self, runner: Runner) -> Figures:
        a, b, c = generate_inputs(runner, self.shape)
        totals = {False: 0.0, True: 0.0}
        notes = []
        for saving in (False, True, True, False):
            (runner.scratch / "C.h5").unlink(missing_ok=True)
            options = [*self.options.split(), *(["--checkpoint", str(self.interval)] if saving else [])]
            seconds, report = runner.gridgemm(["multiply", a, b, "-o", c, *options], self.launch)
            totals[saving] += seconds / 2
            phases = ", ".join(f"{phase} {taken:.2f} s" for phase, taken in report["seconds"].items())
            notes.append(f"{'with' if saving else 'without'}: {phases}")
        cost = totals[True] / totals[False] - 1
        return Figures(totals[True], totals[False], "s", cost, hardware(report), "\n".join(notes))


@dataclass(frozen=True)
class Scalapack:
    """Our rate on the CPU over pdgemm's at its best block size and grid, with one core for each rank."""

    shape: Shape
    ranks: int
    ops: str = "nn"

    def measure(self, runner: Runner) -> Figures:
        launch = one_core_each(self.ranks)
        ops = f"--op-a {self.ops[0]} --op-b {self.ops[1]}"

        def pdgemm(options: str = "") -> Report:
            arguments = f"--shape {runner.shape(self.shape)} {ops} {options}"
            return runner.peer("bench_scalapack", arguments.split(), launch)

        def ours() -> tuple[float, Report]:
            report = bench(runner, self.shape, f"--backend cpu --no-baseline --repeats 3 {ops}", launch)
            return report["tflops"], report

        best = pdgemm()
        rows, cols = best["grid"]
        choice = f"--blocks {best['block']} --grid-rows {rows}"
        rate, report, baseline = in_turns(ours, lambda: pdgemm(choice)["tflops"])
        return rates(rate, baseline, report, f"pdgemm: block {best['block']}, grid {rows}x{cols}")
