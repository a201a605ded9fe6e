"""What is measured, and the ratio that each case should reach. Shapes are (m, n, k), by default in f64."""

from dataclasses import dataclass

from benchmarks.batches import Bandwidth, Batched, Workspace
from benchmarks.comparisons import (
    CheckCpuTime,
    CheckpointCost,
    CheckShare,
    Comparison,
    FastOverNative,
    FileToFile,
    Peer,
    Prediction,
    Purification,
    RealData,
    RealShape,
    Resident,
    Scalapack,
    VendorGemm,
)
from benchmarks.decoding import Decoding
from benchmarks.drop_in import DropIn, GramOfHostArrays, SharedGpu
from benchmarks.network import LinkShare, OverCublasMp, Overlap
from benchmarks.runner import Launch, Shape, one_core_each
from benchmarks.whole_jobs import WholeJob


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    comparison: Comparison
    target: float | None  # None for a figure that is only reported
    upper_bound: bool = False  # whether the ratio should stay under the target, rather than reach it

    def met_by(self, ratio: float) -> bool:
        return self.target is None or (ratio < self.target if self.upper_bound else ratio >= self.target)


def cube(n: int) -> Shape:
    return (n, n, n)


ONE_GPU = "--backend cuda --devices 0"
FOUR_WORKERS = "--backend cuda --devices 0,0,0,0 --transport nccl --grid 2x2"
SHARED_GPU = Launch(  # needs NCCL 2.30
    environment={
        "NCCL_MULTI_RANK_GPU_ENABLE": "1",
        "NCCL_NVLS_ENABLE": "0",
        "CUDA_DEVICE_MAX_CONNECTIONS": "32",
    }
)
# NCCL refuses two ranks of one host on one GPU. With a host id each, it connects them as nodes, over sockets.
FOUR_HOSTS = Launch(
    ["mpirun", "-np", "4", "sh", "-c", 'NCCL_HOSTID=rank-$OMPI_COMM_WORLD_RANK exec "$@"', "own-host"]
)

NATIVE = f"{ONE_GPU} --math native"
PORTABLE = Launch(environment={"GRIDGEMM_PORTABLE_KERNELS": "1"})
TEN_SHAPES = [
    cube(8192),
    cube(12288),
    (7001, 7003, 7005),
    (20000, 3000, 5000),
    (16384, 16384, 1536),
    (32768, 32768, 256),
    (4096, 4096, 32768),
    (1024, 1024, 300000),
    (1200000, 512, 512),
    (512, 1200000, 512),
]
BY_STEPS = "gather, cublasDgemm, reduce"

TILED = "--grid 2x2 --tile 64"
TIGHT = "--memory 16MiB --host-memory 16MiB"
DECODINGS = {
    "gzip": Decoding(3000, (1000, 37)),
    "gzip-four": Decoding(3000, (1000, 37), 4, TILED),
    "gzip-columns": Decoding(3000, (3000, 1), 4, TILED),
    "gzip-one-chunk": Decoding(3000, (3000, 3000), 4, TILED),
    "gzip-streamed": Decoding(3000, (1000, 37), 1, TIGHT),
    "gzip-streamed-4": Decoding(3000, (1000, 37), 4, f"{TILED} {TIGHT}"),
}

OVER_CUBLAS = {"syrk": 1.45, "syr2k": 1.45, "symm": 1.45, "trmm": 1.2, "trsm": 1.1}

ONLY_WHEN_NAMED = {
    "network",
    "network-cpu",
    "level3-network",
}  # they make network namespaces, as root

CASES = [
    Case("kinds", "default", RealData(12288), 1.35),
    Case("normal", "default", RealData(16384, "normal --seconds 2"), 1.7),
    Case("uniform", "default", RealData(32768, "uniform --seconds 2"), 2.0),
    Case("c128", "default", RealData(16384, "normal --type c128 --seconds 2"), 3.0),
    Case("f32", "default", RealData(16384, "normal --type f32 --seconds 2"), 3.6),
    Case("tolerance-1e-14", "default", RealData(16384, "both-decaying --tolerance 1e-14 --seconds 2"), 1.6),
    Case("tolerance-1e-10", "default", RealData(16384, "both-decaying --tolerance 1e-10 --seconds 2"), 2.0),
    Case("purification", "algorithms", Purification(16384), 1.5),
    *(
        Case(name, "level3", RealData(16384, f"{name} normal --seconds 1.5", "on_level3"), target)
        for name, target in OVER_CUBLAS.items()
    ),
    *(
        Case(f"{name}-kinds", "level3-kinds", RealData(16384, name, "on_level3"), None)
        for name in OVER_CUBLAS
    ),
    *(
        Case(f"pd{name}", "level3-cpu", DropIn(cube(3072), ranks=2, routine=name), 1.1)
        for name in OVER_CUBLAS
    ),
    *(
        Case(
            f"{name}-4-hosts", "level3-network", OverCublasMp(cube(6144), 4, 2000, f"--routine {name}"), None
        )
        for name in OVER_CUBLAS
    ),
    Case("samples", "shapes", RealShape((128, 128, 4_000_000)), 0.5),
    Case("features", "shapes", RealShape((1024, 1024, 1_000_000)), 0.92),
    Case("short-k", "shapes", RealShape((24576, 24576, 512)), 0.92),
    Case("tall", "shapes", RealShape((500_000, 1024, 1024)), 0.92),
    Case("matmul-256", "shapes", RealShape(cube(256), "--matmul"), 0.35),
    Case("matmul-2048", "shapes", RealShape(cube(2048), "--matmul"), 0.85),
    Case("matmul-4096", "shapes", RealShape(cube(4096), "--matmul"), 0.95),
    Case("one-worker", "gpu", VendorGemm(cube(16384), NATIVE), 1.03),
    Case("tile-64", "gpu", VendorGemm(cube(16384), f"{NATIVE} --tile 64"), 1.03),
    Case("tile-1000", "gpu", VendorGemm(cube(16384), f"{NATIVE} --tile 1000"), 1.03),
    Case("check-share", "gpu", CheckShare(cube(16384), NATIVE), 0.03, upper_bound=True),
    Case("four-workers", "gpu", VendorGemm(cube(32768), f"{FOUR_WORKERS} --math native", SHARED_GPU), 0.92),
    Case("file-to-file", "gpu", FileToFile(cube(16384), ONE_GPU), 1.3),
    Case("job", "gpu", WholeJob(cube(32768), ONE_GPU), None),
    Case("job-gram", "gpu", WholeJob((256, 256, 4_000_000), ONE_GPU, gram=True), None),
    Case("streamed", "gpu", VendorGemm(cube(32768), f"{NATIVE} --memory 4GiB --repeats 3"), 0.90),
    Case("cublasxt", "gpu", Peer("bench_cublasxt", cube(16384)), 1.2),
    Case("pageable", "gpu", Peer("bench_cublasxt", cube(16384), "--pageable"), 1.5),
    Case("numpy", "gpu", RealShape(cube(16384), "--numpy --seconds 2"), None),
    Case("host-gram", "gpu", GramOfHostArrays((8192, 8192, 65536)), None),
    Case("shared-gpu", "gpu", SharedGpu(cube(16384), (2, 4)), 0.6),
    Case("call", "gpu", Peer("bench_library", cube(2048)), 0.95),
    Case("call-unchecked", "gpu", Peer("bench_library", cube(2048), "--no-check"), 0.95),
    Case("eight", "gpu", Peer("bench_library", cube(256), "--together 8"), 2),
    Case("eight-unchecked", "gpu", Peer("bench_library", cube(256), "--together 8 --no-check"), 2),
    Case("cublasmp", "gpu", Peer("bench_cublasmp", cube(16384), optional=True), None),
    Case(
        "cublasmp-four",
        "gpu",
        Peer("bench_cublasmp", cube(8192), "--device 0 --rounds 7", FOUR_HOSTS, optional=True),
        None,
    ),
    Case("prediction", "gpu", Prediction(TEN_SHAPES, ONE_GPU), 0.15, upper_bound=True),
    Case(
        "checkpoint-gpu",
        "gpu",
        CheckpointCost((32768, 16384, 32768), f"{ONE_GPU} --type c128", 60),
        0.03,
        upper_bound=True,
    ),
    Case("fast-four", "gpu", VendorGemm(cube(32768), f"{FOUR_WORKERS} --repeats 3", SHARED_GPU), 1.45),
    Case("fast-small", "gpu", FastOverNative([512, 1024, 2048, 3072, 4096, 6144, 8192], ONE_GPU), 0.95),
    Case("fast-portable", "gpu", VendorGemm(cube(16384), ONE_GPU, PORTABLE), None),
    Case("tf32", "gpu", VendorGemm(cube(16384), f"{ONE_GPU} --type f32 --math tf32 --seconds 0.2"), None),
    Case("bf16", "gpu", VendorGemm(cube(16384), f"{ONE_GPU} --type f32 --math bf16 --seconds 0.2"), None),
    Case("gemv-bandwidth", "batches", Bandwidth(), 0.8),
    Case("gemv-streams", "batches", Batched("gemv", "cublasDgemv"), 1.5),
    Case("diagonal", "batches", Batched("diagonal", "cublasSdgmm"), 20),
    Case("small", "batches", Batched("small", "cublasDgemmStridedBatched"), 0.95),
    Case("gram", "batches", Batched("gram", "cublasSgemm"), 1.6),
    Case("sumsq", "batches", Batched("sumsq", BY_STEPS), 1.5),
    Case("sumsq-workspace", "batches", Workspace("sumsq"), 0.1, upper_bound=True),
    Case("sum", "batches", Batched("sum", BY_STEPS), 3),
    Case("sum-workspace", "batches", Workspace("sum"), 0.1, upper_bound=True),
    Case("scalapack", "cpu", Scalapack(cube(4096), ranks=2), 1.25),
    Case("long-k", "cpu", Scalapack((256, 256, 200000), ranks=2, ops="tn"), 1.5),
    Case("drop-in", "cpu", DropIn(cube(3072), ranks=2), 1.2),
    Case("drop-in-long-k", "cpu", DropIn((256, 256, 200000), ranks=2, ops="tn"), 1.2),
    Case("drop-in-gram", "cpu", DropIn((2048, 2048, 20000), ranks=2, ops="nt", gram=True), 2.2),
    Case("cosma", "cpu", DropIn(cube(3072), ranks=2, rival="bench_cosma"), 1.05),
    Case("cosma-long-k", "cpu", DropIn((512, 512, 100000), ranks=2, ops="tn", rival="bench_cosma"), 1.15),
    Case("drop-in-small", "cpu", DropIn(cube(64), ranks=2, repeats=2000), 0.9),
    Case(
        "checkpoint",
        "cpu",
        CheckpointCost(cube(16000), "--backend cpu", 60, one_core_each(2)),
        0.03,
        upper_bound=True,
    ),
    *(
        Case(f"check-cpu-{n}", "cpu", CheckCpuTime((2, 2, 10**7), n), 2.5, upper_bound=True)
        for n in (1, 2, 4)
    ),
    Case("resident", "cpu", Resident(cube(4500)), 1, upper_bound=True),
    Case("resident-10x", "cpu", Resident(cube(14230)), 1, upper_bound=True),
    *(Case(name, "compressed", decoding, 2, upper_bound=True) for name, decoding in DECODINGS.items()),
    Case("link-2x2", "network", LinkShare("cuda", cube(3072), "2x2", megabits=250), 0.8),
    Case("link-3x3", "network", LinkShare("cuda", cube(3072), "3x3", megabits=250), 0.7),
    Case("link-1x1x4", "network", LinkShare("cuda", cube(3072), "1x1x4", megabits=250), 0.8),
    Case("link-2x2x2", "network", LinkShare("cuda", cube(3072), "2x2x2", megabits=250), 0.7),
    Case("cublasmp-4-hosts", "network", OverCublasMp(cube(6144), hosts=4, megabits=2000), 1.4),
    Case("cublasmp-9-hosts", "network", OverCublasMp(cube(3072), hosts=9, megabits=250), 1.2),
    Case("cpu-overlap", "network-cpu", Overlap(cube(4096), "2x1"), 0.85),
    Case("cpu-link-2x1", "network-cpu", LinkShare("cpu", cube(1280), "2x1", megabits=50), None),
    Case("cpu-link-2x2", "network-cpu", LinkShare("cpu", cube(1280), "2x2", megabits=50), 0.75),
    Case("cpu-link-3x3", "network-cpu", LinkShare("cpu", cube(1152), "3x3", megabits=40), 0.65),
    Case("cpu-link-4x4", "network-cpu", LinkShare("cpu", cube(1280), "4x4", megabits=25), None),
    Case("cpu-link-1x1x4", "network-cpu", LinkShare("cpu", (1024, 1024, 2048), "1x1x4", megabits=50), 0.75),
]
