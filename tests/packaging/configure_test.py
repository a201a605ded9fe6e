"""Configuring names all that is missing, in one error. Run it through ctest."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRIDGEMM", ROOT / "build/gridgemm")).resolve().parent
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))


@pytest.fixture
def refusal(tmp_path):
    """Configures without some packages, and returns the one error. Hiding MPI also saves time."""

    def configure(*settings, hidden=("MPI", "HDF5")):
        settings = (*settings, *(f"CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in hidden))
        command = [
            CACHE["CMAKE_COMMAND"],
            "-S",
            ROOT,
            "-B",
            tmp_path / "build",
            "-G",
            CACHE["CMAKE_GENERATOR"],
        ]
        command += [f"-D{setting}" for setting in ("GRIDGEMM_CUDA=OFF", *settings)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode != 0
        assert done.stderr.count("CMake Error") == 1, done.stderr
        return done.stderr.partition("CMake Error")[2]

    return configure


def test_all_that_is_missing_is_listed_with_its_packages(refusal):
    hidden = ("MPI", "HDF5", "BLAS", "fmt", "CLI11", "GTest", "CUDAToolkit", "NCCL")
    error = refusal("GRIDGEMM_CUDA=ON", "BLA_VENDOR=OpenBLAS", hidden=hidden)
    for name in (
        "MPI",
        "parallel HDF5",
        "OpenBLAS",
        "fmt",
        "CLI11",
        "GoogleTest",
        "the CUDA Toolkit",
        "NCCL",
    ):
        assert f"- {name}" in error
    apt, conda = (set(re.search(f"{name} install (.*)", error)[1].split()) for name in ("apt-get", "conda"))
    assert apt >= {"libopenmpi-dev", "libhdf5-openmpi-dev", "libopenblas-dev", "libfmt-dev", "libgtest-dev"}
    assert conda >= {"openmpi", "openblas", "fmt", "cli11", "gtest"}
    assert "zlib" not in error


def test_libraries_that_will_not_do(refusal, tmp_path):
    blas = tmp_path / "libfortran_only.so"
    compiler = [CACHE["CMAKE_C_COMPILER"], "-shared", "-fPIC", "-xc", "-", "-o", blas]
    subprocess.run(compiler, input="void sgemm_(void) {}", text=True, check=True)
    (tmp_path / "nccl.h").write_text("#define NCCL_MAJOR 2\n#define NCCL_MINOR 17\n#define NCCL_PATCH 1\n")
    (tmp_path / "FindHDF5.cmake").write_text("set(HDF5_FOUND ON)\nset(HDF5_VERSION 1.10.6)\n")
    error = refusal(
        f"BLAS_LIBRARIES={blas}",
        "GRIDGEMM_CUDA=ON",
        f"NCCL_INCLUDE_DIR={tmp_path}",
        f"NCCL_LIBRARY={blas}",
        f"CMAKE_MODULE_PATH={tmp_path}",
        hidden=("MPI", "CUDAToolkit"),
    )
    assert f"no cblas_zgemm links from '{blas}'" in error
    assert "- NCCL 2.18 or later" in error
    assert re.search(r"HDF5 1\.10\.7 or later.* is 1\.10\.6", error)


def test_a_blas_with_wide_integers(refusal):
    assert "32-bit integers" in refusal("BLA_VENDOR=Intel10_64ilp")
