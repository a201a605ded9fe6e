"""Installs the existing build outside the checkout, and uses it as its users would. Run it through ctest."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRIDGEMM", ROOT / "build/gridgemm")).resolve().parent
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
# A program that loads a sanitized library must be linked with the sanitizers.
SANITIZERS = [flag for flag in CACHE["CMAKE_CXX_FLAGS"].split() if flag.startswith("-fsanitize")]
PROGRAM = Path(CACHE["CMAKE_INSTALL_BINDIR"], "gridgemm")
LIB = CACHE["CMAKE_INSTALL_LIBDIR"]
EXAMPLES = "share/doc/gridgemm/examples"


def run(*command, **environment):
    """Expects success, and returns all that it printed."""
    result = subprocess.run(
        ["timeout", "--kill-after=10", "120", *map(str, command)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, f"{command}\n{result.stdout}"
    return result.stdout


def mpirun(*command, **environment):
    return run(CACHE["MPIEXEC_EXECUTABLE"], "-np", 2, *command, **environment)


def symbols(*nm_arguments):
    """Those that are defined, as pairs of nm's letter and the name, without its version."""
    return re.findall(r"^\w+ (\w) ([^@\n]+)", run("nm", "--defined-only", "-C", *nm_arguments), re.MULTILINE)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    run(CACHE["CMAKE_COMMAND"], "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def example(prefix, tmp_path_factory):
    """Builds one language's installed example through find_package, once, and returns the program."""
    folder = tmp_path_factory.mktemp("examples")

    def build(language):
        if language == "fortran" and not shutil.which(os.environ.get("FC", "gfortran")):
            pytest.skip("there is no Fortran compiler")
        if language == "fortran" and CACHE["SCALAPACK_LIBRARY"].endswith("NOTFOUND"):
            pytest.skip("ScaLAPACK was not found")
        program = folder / language / "multiply"
        if not program.exists():
            run(
                CACHE["CMAKE_COMMAND"],
                f"-S{prefix / EXAMPLES / language}",
                f"-B{program.parent}",
                f"-DCMAKE_PREFIX_PATH={prefix}",
                "-DCMAKE_CXX_STANDARD=11",  # which the package must raise, to 17
                *(f"-D{name}={CACHE[name]}" for name in ("MPIEXEC_EXECUTABLE", "SCALAPACK_LIBRARY")),
                CMAKE_GENERATOR=CACHE["CMAKE_GENERATOR"],
                LDFLAGS=shlex.join(SANITIZERS),
                **dict.fromkeys(("CFLAGS", "CXXFLAGS"), "-Wall -Wextra -Wpedantic -Werror"),
            )
            run(CACHE["CMAKE_COMMAND"], "--build", program.parent)
        return program

    return build


def pkg_config(prefix, *arguments):
    return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_PATH=prefix / LIB / "pkgconfig"))


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_find_package_builds_the_example(example, language):
    assert "rank 0: 0 wrong entries" in mpirun(example(language))


def test_the_fortran_example_calls_the_drop_in(example):
    output = mpirun(example("fortran"), GRIDGEMM_OPTIONS="summary=true")
    assert "rank 0: 0 wrong entries" in output
    assert "took 1 calls of p?gemm, and passed on 0" in output


def test_pkg_config_builds_the_example(prefix, tmp_path):
    program = tmp_path / "multiply"
    flags = pkg_config(prefix, "--cflags", "--libs", "gridgemm")
    (libdir,) = pkg_config(prefix, "--variable=libdir", "gridgemm")
    source = prefix / EXAMPLES / "c/multiply.c"
    run(
        CACHE["MPI_C_COMPILER"],
        "-std=c99",
        source,
        *flags,
        *SANITIZERS,
        f"-Wl,-rpath,{libdir}",
        "-o",
        program,
    )
    assert "rank 0: 0 wrong entries" in mpirun(program)


def test_pkg_config_names_the_drop_in(prefix):
    folder, name = (flag[2:] for flag in pkg_config(prefix, "--libs", "gridgemm-scalapack"))
    assert Path(folder, f"lib{name}.so").samefile(prefix / LIB / "libgridgemm_scalapack.so")


def test_the_c_header_serves_cpp_too(prefix, tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text(
        "#include <gridgemm/gridgemm.h>\n"
        "const gridgemm_layout layout = GRIDGEMM_INIT(gridgemm_layout);\n"
        "int main() { return layout.size != sizeof layout || layout.order != 0 || *gridgemm_last_error(); }\n"
    )
    flags = ["-std=c++11", "-DOMPI_SKIP_MPICXX", "-Wall", "-Wextra", "-Wpedantic", "-Werror", *SANITIZERS]
    flags += pkg_config(prefix, "--cflags", "--libs", "gridgemm")
    run(CACHE["MPI_CXX_COMPILER"], source, *flags, f"-Wl,-rpath,{prefix / LIB}", "-o", tmp_path / "main")
    run(tmp_path / "main")


@pytest.mark.parametrize("user", ["program", "c", "fortran"])
def test_the_installed_cuda_module_loads(prefix, example, tmp_path, user):
    if not any(BUILD.glob("libgridgemm_cuda-*.so")):
        pytest.skip("this build has no CUDA back end")
    (module,) = (prefix / LIB).glob("libgridgemm_cuda-*.so")
    # The module is loaded only where there is a driver. With this empty one, it then finds no GPU.
    run(CACHE["CMAKE_C_COMPILER"], "-shared", "-xc", os.devnull, "-o", tmp_path / "libcuda.so.1")
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    command = [prefix / PROGRAM, "info"] if user == "program" else [example(user)]
    trace = run(*command, LD_LIBRARY_PATH=search, LD_DEBUG="files")
    assert module in {Path(path).resolve() for path in re.findall(r"calling init: (.+)", trace)}


def test_an_installed_batch_script_finds_its_launcher(prefix):
    path = f"{(prefix / PROGRAM).parent}{os.pathsep}{os.defpath}"
    script = prefix / "share/gridgemm/jobs/multiply.sbatch"
    result = subprocess.run(["bash", script], env={"PATH": path}, capture_output=True, text=True)
    assert "gridgemm-slurm: this runs inside a SLURM job" in result.stderr
    assert "gridgemm" in run((prefix / PROGRAM).with_name("gridgemm-local"), "--version")


def test_nothing_installed_leads_back_to_the_checkout(prefix):
    binaries = [prefix / PROGRAM, *(prefix / LIB).glob("*.so")]
    rpaths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "--dynamic", *binaries))
    assert len(rpaths) >= 3
    assert all(entry for rpath in rpaths for entry in rpath.split(":")), (
        "an empty entry is the current folder"
    )
    texts = [file.read_text() for kind in ("*.cmake", "*.pc") for file in (prefix / LIB).rglob(kind)]
    for text in rpaths + texts:
        text = text.replace(str(BUILD / "conda"), "")  # where the tools put conda-forge's libraries
        assert str(ROOT) not in text
        assert str(BUILD) not in text


def test_the_library_exports_its_interface_and_no_more(prefix):
    exported = {
        name for letter, name in symbols("--dynamic", prefix / LIB / "libgridgemm.so") if letter != "A"
    }
    header = (prefix / CACHE["CMAKE_INSTALL_INCLUDEDIR"] / "gridgemm/gridgemm.h").read_text()
    c = set(re.findall(r"\b(gridgemm_\w+)\(", header))
    cpp = {name for name in exported if re.match(r"gridgemm::(?!detail::)[\w:~=]+[(\[]", name)}
    error = {f"{what} for gridgemm::Error" for what in ("typeinfo", "typeinfo name", "vtable")}
    assert exported - cpp == c | error

    layer = symbols(BUILD / "src/api/libgridgemm_api.a")
    public = {name for letter, name in layer if letter == "T" and not name.startswith("gridgemm::detail::")}
    assert public
    assert public <= cpp, "src/api/exports.map.in lacks these"


def test_the_installed_study_tool_reads_an_installed_example(prefix):
    study = prefix / "share/gridgemm/configs/studies/strong.toml"
    tool = prefix / PROGRAM.with_name("gridgemm-study")
    assert "gridgemm-slurm bench" in run(sys.executable, tool, "run", "--dry-run", study)


def test_the_archive_runs_a_product(tmp_path):
    run(CACHE["CMAKE_CPACK_COMMAND"], "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "packed")
    (archive,) = (tmp_path / "packed").glob("gridgemm-*.tar.gz")
    run("tar", "-xf", archive, "-C", tmp_path)
    shutil.rmtree(tmp_path / "packed")

    a, b = np.arange(35.0).reshape(7, 5), np.arange(30.0).reshape(5, 6)
    inputs, output = tmp_path / "in.h5", tmp_path / "out.h5"
    with h5py.File(inputs, "w") as file:
        file["A"], file["B"] = a, b
    program = tmp_path / archive.name.removesuffix(".tar.gz") / PROGRAM
    mpirun(program, "multiply", f"{inputs}:/A", f"{inputs}:/B", "-o", output)
    with h5py.File(output) as file:
        np.testing.assert_array_equal(file["C"], a @ b)
