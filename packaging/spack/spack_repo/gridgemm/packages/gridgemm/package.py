"""A recipe for Spack 1.0 or later. UNTESTED: Spack has never run it."""

from pathlib import Path

from spack.package import conflicts, depends_on, extends, install_tree, run_after, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Gridgemm(CMakePackage, CudaPackage):  # type: ignore[misc]
    """Distributed matrix multiplication on GPUs, with a drop-in for ScaLAPACK's p?gemm."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("python", default=False, description="Build the Python package")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11", type="build")
    depends_on("nlohmann-json", type="build")
    depends_on("mpi")
    depends_on("blas")
    depends_on("hdf5@1.10.7: +mpi +hl")
    depends_on("hwloc@2.1:")
    depends_on("zlib-api")
    depends_on("liblzf")
    depends_on("fmt")
    depends_on("tomlplusplus")
    depends_on("cuda@12:13", when="+cuda")
    depends_on("nccl@2.18:", when="+cuda")

    extends("python", when="+python")
    depends_on("python@3.10:", when="+python", type=("build", "link", "run"))
    depends_on("py-nanobind@3.1:3", when="+python", type="build")
    depends_on("py-numpy@1.26:", when="+python", type="run")
    depends_on("py-mpi4py@4:", when="+python", type="run")

    conflicts("cuda_arch=none", when="+cuda", msg="name the GPUs, as in cuda_arch=80,90")
    for provider in ("openblas", "intel-oneapi-mkl", "amdblis"):
        conflicts(f"^{provider} +ilp64", msg="gridgemm calls a BLAS with 32-bit integers")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("GRIDGEMM_TESTS", False),
            self.define("GRIDGEMM_BENCHMARKS", False),
            self.define_from_variant("GRIDGEMM_CUDA", "cuda"),
            self.define_from_variant("GRIDGEMM_PYTHON", "python"),
            self.define("BLAS_LIBRARIES", self.spec["blas"].libs.joined(";")),
            self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc),
            self.define("MPI_CXX_COMPILER", self.spec["mpi"].mpicxx),
        ]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", self.spec.variants["cuda_arch"].value))
        return arguments

    @run_after("install", when="+python")  # type: ignore[misc]
    def install_python_package(self) -> None:
        site = Path(self.prefix, self.spec["python"].package.platlib)
        install_tree(str(Path(self.build_directory, "python")), str(site), symlinks=False)
