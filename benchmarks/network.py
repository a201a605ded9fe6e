"""The comparisons that put each rank on a host of tools/slow-network. All hosts share this machine."""

import math
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.comparisons import Figures, Peer, hardware
from benchmarks.runner import Launch, Report, Runner, Shape, Skipped

SLOW_NETWORK = Path(__file__).resolve().parents[1] / "tools/slow-network"
BACKENDS = {"cuda": "--backend cuda --devices 0 --transport nccl", "cpu": "--backend cpu"}
MACHINE = """\
format = 1
backend = "{backend}"
[assumed]
workers-per-node = 1
between-bandwidth = "{gigabits} Gb/s"
between-latency = "200 us"
"""
CORE_GIGAFLOPS = 30
UNLIMITED_MEGABITS = 100_000


def network(hosts: int, megabits: int) -> Launch:
    if os.geteuid() != 0:
        raise Skipped("network namespaces need root")
    if missing := [program for program in ("ip", "tc", "unshare") if not shutil.which(program)]:
        raise Skipped(f"tools/slow-network needs {' and '.join(missing)} on PATH")
    if subprocess.run(["unshare", "--net", "--uts", "--mount", "true"], capture_output=True).returncode != 0:
        raise Skipped("this system allows no namespaces")
    return Launch([str(SLOW_NETWORK), str(hosts), f"{megabits}mbit"], {"OPENBLAS_NUM_THREADS": "1"})


def bench_on_network(
    runner: Runner, backend: str, shape: Shape, grid: str, megabits: int, gigaflops: float = CORE_GIGAFLOPS
) -> Report:
    """Plans by the links' nominal rate, and by `gigaflops` for a CPU or the typical rates for a GPU."""
    launch = network(math.prod(map(int, grid.split("x"))), megabits)
    machine = runner.scratch / "machine.toml"
    compute = f'f64 = "{gigaflops:f} GFLOP/s"\n' if backend == "cpu" else ""
    machine.write_text(MACHINE.format(backend=backend, gigabits=megabits / 1000) + compute)
    options = f"{BACKENDS[backend]} --grid {grid} --no-baseline --repeats 2 --seconds 0"
    words = ["bench", "--shape", runner.shape(shape), "--machine", str(machine), *options.split()]
    return runner.gridgemm(words, launch)[1]


def megabits_received(report: Report) -> float:
    return float(8e-6 * report["bytes_received"])


def prediction(report: Report) -> str:
    predicted, measured = report["predicted_seconds"], report["timing"]["median"]
    return (
        f"predicted over measured time: {predicted / measured:.2f} ({predicted:.3g} s, {measured:.3g} s); "
        f"{report['algorithm']}, {report['math']}"
    )


@dataclass(frozen=True)
class LinkShare:
    """The most that a worker receives in a product, per second, over the rate of its emulated link."""

    backend: str
    shape: Shape
    grid: str
    megabits: int

    def measure(self, runner: Runner) -> Figures:
        report = bench_on_network(runner, self.backend, self.shape, self.grid, self.megabits)
        rate = megabits_received(report) / report["timing"]["median"]
        return Figures(
            rate, self.megabits, "Mb/s", rate / self.megabits, hardware(report), prediction(report)
        )


@dataclass(frozen=True)
class OverCublasMp:
    """Our rate over cuBLASMp's, on its arrays and its best block, with emulated links and one shared GPU."""

    shape: Shape
    hosts: int
    megabits: int
    options: str = ""

    def measure(self, runner: Runner) -> Figures:
        launch = network(self.hosts, self.megabits)
        peer = Peer(
            "bench_cublasmp", self.shape, f"--device 0 --rounds 3 {self.options}", launch, optional=True
        )
        return peer.measure(runner)


@dataclass(frozen=True)
class Overlap:
    """The longer of the CPU's GEMMs and the transfers over the whole time, on links that make them equal."""

    shape: Shape
    grid: str

    def measure(self, runner: Runner) -> Figures:
        unlimited = bench_on_network(runner, "cpu", self.shape, self.grid, UNLIMITED_MEGABITS)
        gemms = unlimited["split"]["compute"]
        megabits = math.ceil(megabits_received(unlimited) / gemms)
        gigaflops = 2e-9 * math.prod(unlimited["shape"].values()) / unlimited["hardware"]["ranks"] / gemms
        report = bench_on_network(runner, "cpu", self.shape, self.grid, megabits, gigaflops)

        # Busy time includes waiting for a core, which would pass for overlap, so the shorter one counts.
        gemms = min(gemms, report["split"]["compute"])
        transfers, whole = megabits_received(report) / megabits, report["timing"]["median"]
        longer = max(gemms, transfers)
        note = f"GEMMs {gemms:.3g} s, transfers {transfers:.3g} s at {megabits} Mb/s\n{prediction(report)}"
        return Figures(whole, longer, "s", longer / whole, hardware(report), note)
