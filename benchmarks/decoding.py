"""What it costs to read compressed inputs. h5py is imported late, as the other cases run without it."""

import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.comparisons import Figures, hardware, in_turns
from benchmarks.runner import Launch, Report, Runner


def save(path: Path, n: int, chunk: tuple[int, int] | None) -> None:
    """Values with two decimals, which gzip decodes faster than random bits."""
    import h5py
    import numpy as np

    options = {"chunks": tuple(min(side, n) for side in chunk), "compression": "gzip"} if chunk else {}
    with h5py.File(path, "w") as file:
        for seed, name in enumerate("AB"):
            file.create_dataset(
                name, data=np.random.default_rng(seed).normal(size=(n, n)).round(2), **options
            )


def read_serially(path: Path) -> float:
    import h5py

    start = time.perf_counter()
    with h5py.File(path) as file:
        for dataset in file.values():
            dataset[()]
    return time.perf_counter() - start


@dataclass(frozen=True)
class Decoding:
    """seconds.read of gzip inputs, plus what other phases take beyond plain inputs', over one h5py read."""

    n: int
    chunk: tuple[int, int]
    ranks: int = 1
    options: str = ""

    def measure(self, runner: Runner) -> Figures:
        compressed, plain, output = (runner.scratch / f"{name}.h5" for name in ("gzip", "plain", "C"))
        n = int(runner.shape((self.n,)))
        save(compressed, n, self.chunk)
        mpirun = ["mpirun", "-np", str(self.ranks), "--oversubscribe", "--bind-to", "none"]
        launch = Launch(mpirun if self.ranks > 1 else [])

        def multiply(path: Path) -> Report:
            output.unlink(missing_ok=True)
            command = ["multiply", f"{path}:/A", f"{path}:/B", "-o", str(output), "--backend", "cpu"]
            return runner.gridgemm([*command, *self.options.split()], launch)[1]

        def ours() -> tuple[float, Report]:
            report = multiply(compressed)
            seconds = report["seconds"]
            if "file" not in report["residence"].values():
                return seconds["read"], report
            if not plain.exists():
                save(plain, n, None)
            usual = multiply(plain)["seconds"]
            extra = sum(seconds[phase] - usual[phase] for phase in ("multiply", "verify"))
            return seconds["read"] + max(extra, 0), report

        seconds, report, baseline = in_turns(ours, lambda: read_serially(compressed))
        note = f"seconds.read is {report['seconds']['read']:.3g} s, and A is in: {report['residence']['a']}"
        return Figures(seconds, baseline, "s", seconds / baseline, hardware(report), note)
