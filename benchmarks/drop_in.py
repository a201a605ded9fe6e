"""The comparisons of the drop-in. They time pdgemm on host arrays of normal data, in blocks of 64."""

from dataclasses import dataclass

from benchmarks.comparisons import Figures, in_turns
from benchmarks.runner import Launch, Report, Runner, Shape, Skipped, one_core_each


def preloaded(runner: Runner, launch: Launch, backend: str) -> Launch:
    preload = ["env", f"LD_PRELOAD={runner.programs / 'libgridgemm_scalapack.so'}"]
    return Launch(
        [*launch.launcher, *preload], {**launch.environment, "GRIDGEMM_OPTIONS": f"backend={backend}"}
    )


def pdgemm(
    runner: Runner, shape: Shape, options: str, launch: Launch, program: str = "bench_scalapack"
) -> Report:
    return runner.peer(program, f"--shape {runner.shape(shape)} --blocks 64 {options}".split(), launch)


def rate_on_gpu(runner: Runner, shape: Shape, options: str, grid: tuple[int, int] = (1, 1)) -> float:
    launch = Launch(
        ["mpirun", "-np", str(grid[0] * grid[1]), "--bind-to", "none"], {"CUDA_VISIBLE_DEVICES": "0"}
    )
    options += f" --grid-rows {grid[0]} --repeats 5"
    return float(pdgemm(runner, shape, options, preloaded(runner, launch, "cuda"))["tflops"])


def gpu_name(runner: Runner) -> str:
    return runner.run(["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"])[1].strip()


@dataclass(frozen=True)
class DropIn:
    """A routine's rate on the CPU with our drop-in over ScaLAPACK's or COSMA's, on their best grid."""

    shape: Shape
    ranks: int
    ops: str = "nn"
    repeats: int = 3
    gram: bool = False
    rival: str = "bench_scalapack"
    routine: str = ""  # in place of GEMM

    def measure(self, runner: Runner) -> Figures:
        if self.rival != "bench_scalapack" and not (runner.programs / self.rival).exists():
            raise Skipped(f"{self.rival} was not built; docs/building.md says how to get its library")
        plain = one_core_each(self.ranks)
        options = f"--op-a {self.ops[0]} --op-b {self.ops[1]} --repeats {self.repeats}{' --gram' * self.gram}"
        options += f" --routine {self.routine}" * bool(self.routine)
        rows, cols = pdgemm(runner, self.shape, options, plain, self.rival)["grid"]
        options += f" --grid-rows {rows}"

        def ours() -> tuple[float, Report]:
            report = pdgemm(runner, self.shape, options, preloaded(runner, plain, "cpu"))
            return report["tflops"], report

        rate, report, baseline = in_turns(
            ours, lambda: pdgemm(runner, self.shape, options, plain, self.rival)["tflops"]
        )
        return Figures(rate, baseline, "TFLOP/s", rate / baseline, report["blas"], f"grid {rows}x{cols}")


@dataclass(frozen=True)
class SharedGpu:
    """The drop-in's rate with a grid of ranks that share a GPU, over that of one rank."""

    shape: Shape
    grid: tuple[int, int]

    def measure(self, runner: Runner) -> Figures:
        many, one = (rate_on_gpu(runner, self.shape, "", grid) for grid in (self.grid, (1, 1)))
        return Figures(many, one, "TFLOP/s", many / one, gpu_name(runner))


@dataclass(frozen=True)
class GramOfHostArrays:
    """The drop-in's rate on a GPU for S times its transpose, over that with two arrays."""

    shape: Shape

    def measure(self, runner: Runner) -> Figures:
        one, two = (rate_on_gpu(runner, self.shape, options) for options in ("--op-b t --gram", "--op-b t"))
        return Figures(one, two, "TFLOP/s", one / two, gpu_name(runner))
