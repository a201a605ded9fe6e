"""Checks the #include graph: each folder uses only those below it, and each library stays behind its door."""

import re
import tempfile
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}

# A layer may include these, and all that they may include.
USES = {
    "include": [],
    "core": ["include"],
    "layout": ["core"],
    "model": ["layout"],
    "task": ["layout"],
    "platform": ["core"],
    "kernels": ["core"],
    "backend": ["platform", "kernels", "layout"],
    "runtime": ["model", "task", "backend"],
    "check": ["runtime"],
    "routines": ["check"],
    "io": ["platform"],
    "driver": ["io", "routines"],
    "files": ["driver"],
    "api": ["files"],
    "bench": ["driver"],
    "cli": ["api", "bench"],
    "python": ["core"],
    "scalapack": ["driver"],
}
# Schedules and planners are pure: they include only each other, and what `model` and `task` may.
PURE = (
    r"routines/(gemm/(planner/\w+|arithmetic|choices|limits|nonzeros|plan|round|steps|summa|tasks)"
    r"|batched/schedule|ozaki/moduli_blocks|syrk/(stairs|triangle_blocks)|trsm/schedule)\.[ch]pp"
)
# These stand outside the layers, and may include any of them.
CLIENTS = ("tests", "benchmarks", "examples")

NVIDIA_HEADERS = (
    r"(cuda|cublas|cuComplex|curand|nccl|cooperative_groups|cub/|thrust/).*|(driver|library)_types\.h"
)
NVIDIA_USERS = ("kernels/", "src/backend/cuda/", "src/backend/nccl/", "benchmarks/", "tests/")
HDF5_HEADERS = r"(.*/)?(hdf5\w*|H5\w*)\.h"
CUDA_SWITCH = "src/driver/hardware/backends.cpp"
C_HEADERS = ("mpi.h", "stddef.h", "stdint.h")


def reach(layer: str) -> set[str]:
    return {layer}.union(*(reach(below) for below in USES[layer]))


def layer_of(path: str) -> str:
    folder = PurePosixPath(path.removeprefix("src/")).parts[0]
    return "include" if folder == "gridgemm" else folder


def include_fault(path: str, header: str) -> str | None:
    layer, target = layer_of(path), layer_of(header)
    if ".." in PurePosixPath(header).parts:
        return "name headers from src/ or from the root, without '..'"
    if re.fullmatch(HDF5_HEADERS, header) and layer != "io" and not path.startswith("tests/mpi/io/"):
        return "only src/io and its tests may use HDF5"
    if re.fullmatch(NVIDIA_HEADERS, header) and not path.startswith(NVIDIA_USERS):
        return f"only {', '.join(NVIDIA_USERS)} may use NVIDIA's libraries"
    if layer in CLIENTS:
        return None
    if layer == "include" and "." in header and target != "include" and header not in C_HEADERS:
        return "a public header may use only the standard library and MPI"
    if header == "mpi.h" and "platform" not in reach(layer) and layer not in ("include", "python"):
        return f"{layer} must not use MPI"
    pure_target = target not in USES or target in reach("model") | reach("task") or re.fullmatch(PURE, header)
    if re.fullmatch(PURE, path.removeprefix("src/")) and not pure_target:
        return "a schedule or a planner must stay pure"
    if (target in USES or target in CLIENTS) and target not in reach(layer):
        return f"{layer} must not use {target}"
    return None


def file_faults(path: str, text: str) -> Iterator[str]:
    if layer_of(path) not in (*USES, *CLIENTS):
        yield f"{path}: its folder has no place in USES"
        return
    for line in text.replace("\\\n", " ").splitlines():
        include = re.match(r'\s*#\s*include\s*[<"]([^>"]+)', line)
        if include and (fault := include_fault(path, include[1])):
            yield f"{path}: {line.strip()}: {fault}"
        if re.match(r"\s*#\s*(el)?if.*\bGRIDGEMM_HAS_CUDA\b", line) and path != CUDA_SWITCH:
            yield f"{path}: {line.strip()}: only {CUDA_SWITCH} may ask whether CUDA is built"


def sources(root: Path) -> list[Path]:
    folders = ("src", "kernels", *CLIENTS)
    return sorted(
        file for folder in folders for file in (root / folder).rglob("*") if file.suffix in SUFFIXES
    )


def faults(root: Path) -> list[str]:
    return [
        fault
        for file in sources(root)
        for fault in file_faults(file.relative_to(root).as_posix(), file.read_text(encoding="utf-8"))
    ]


def types_in(text):
    """The qualified names of those that it defines at namespace scope, with external linkage."""
    namespaces = []
    for line in text.splitlines():
        if opened := re.match(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif "" not in namespaces and (
            defined := re.match(r"(?:struct|class|enum class) (\w+)( final)?( :[^;]*)? \{", line)
        ):
            yield "::".join([*namespaces, defined[1]])


def faults_of_planted(path: str, text: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, path)
        file.parent.mkdir(parents=True)
        file.write_text(text)
        return faults(Path(folder))


class Layering(unittest.TestCase):
    def test_the_project_keeps_to_its_layers(self):
        self.assertTrue(sources(ROOT))
        found = faults(ROOT)
        self.assertFalse(found, "\n" + "\n".join(found))

    def test_no_two_types_have_one_name(self):
        """The linker would mix up their inline functions, and say nothing."""
        names = Counter(name for file in sources(ROOT) for name in types_in(file.read_text(encoding="utf-8")))
        self.assertEqual(names["gridgemm::detail::Plan"], 1)
        self.assertEqual([name for name, count in names.items() if count > 1], [])

    def test_planted_violations_are_found(self):
        for path, text, reason in [
            ("src/core/a.hpp", '#include "layout/axis.hpp"', "core must not use layout"),
            ("src/io/a.cpp", "#  include <runtime/matrix.hpp>", "io must not use runtime"),
            ("src/backend/cpu/a.cpp", '#include "src/model/machine.hpp"', "backend must not use model"),
            ("src/model/a.cpp", '#include "kernels/copy.hpp"', "model must not use kernels"),
            ("src/cli/a.cpp", '#include "tests/reference.hpp"', "cli must not use tests"),
            ("src/core/a.cpp", '#include "../api/context.hpp"', "without '..'"),
            ("src/api/a.cpp", "#include <hdf5.h>", "HDF5"),
            ("src/backend/a.hpp", "#include <cuda_runtime.h>", "NVIDIA"),
            ("src/backend/mpi/a.cpp", "#include <nccl.h>", "NVIDIA"),
            ("src/runtime/a.cpp", "#include <cublas_v2.h>", "NVIDIA"),
            ("kernels/a.cu", "#include <mpi.h>", "kernels must not use MPI"),
            ("src/runtime/a.cpp", "#ifdef GRIDGEMM_HAS_CUDA", "whether CUDA is built"),
            ("tests/a.cpp", "#elif 1 && \\\n  GRIDGEMM_HAS_CUDA", "whether CUDA is built"),
            ("src/include/gridgemm/a.hpp", "#include <fmt/core.h>", "a public header"),
            ("src/python/a.cpp", '#include "api/context.hpp"', "python must not use api"),
            ("src/routines/gemm/planner/a.cpp", '#include "runtime/team.hpp"', "stay pure"),
            ("src/extras/a.cpp", "", "no place"),
        ]:
            with self.subTest(path=path, text=text):
                (fault,) = faults_of_planted(path, text)
                self.assertIn(reason, fault)

    def test_what_is_allowed_passes(self):
        for path, text in [
            ("src/cli/a.cpp", '#include "core/index.hpp"\n#include <mpi.h>'),
            ("src/io/a.cpp", "#include <hdf5.h>"),
            ("src/backend/nccl/a.cpp", '#include <nccl.h>\n#include "backend/cuda/device.hpp"'),
            (CUDA_SWITCH, "#if GRIDGEMM_HAS_CUDA"),
            ("tests/a.cpp", '#include "api/context.hpp"\n#include <cuda_runtime.h>'),
        ]:
            with self.subTest(path=path):
                self.assertEqual(faults_of_planted(path, text), [])


if __name__ == "__main__":
    unittest.main()
