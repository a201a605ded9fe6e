"""What the package does to a whole process: its start, its neighbours and its end."""

import ast
import sys
from pathlib import Path

import pytest
from processes import ROOT, run, run_python

from gridgemm import _core


def test_the_example_runs_on_several_ranks():
    assert "agrees" in run("mpirun", "-np", 3, sys.executable, ROOT / "examples/multiply.py").stdout


def test_the_stub_names_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(body):
        return public(node.name if hasattr(node, "name") else node.target.id for node in body)

    stub = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
    body = [node for node in stub.body if not isinstance(node, ast.Import | ast.ImportFrom)]
    assert declared(body) == public(vars(_core))
    for node in body:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(vars(getattr(_core, node.name)))


@pytest.mark.parametrize("modules", ["gridgemm, h5py, numpy", "numpy, h5py, gridgemm"])
def test_lives_beside_the_hdf5_and_blas_of_other_packages(modules, tmp_path):
    script = f"""
        import sys, {modules}
        assert "mpi4py.MPI" not in sys.modules
        a = numpy.arange(90000.0).reshape(300, 300) % 7
        with h5py.File("in.h5", "w") as file:
            file["A"] = a
        with h5py.File("other.h5", "w") as other:
            gridgemm.gemm_files(gridgemm.Context(), "in.h5", "in.h5", "out.h5")
            other["A"] = a
        with h5py.File("out.h5") as file:
            print((file["C"][...] == a @ a).all(), (gridgemm.matmul(a, a) == a @ a).all())
    """
    assert run_python(script, cwd=tmp_path) == "True True\n"


@pytest.mark.parametrize("ranks", [2, 3])
def test_reads_and_writes_after_the_caller_has_used_mpi_io(ranks, tmp_path):
    """Open MPI then keeps its data sieving, which drops values where the ranks' selections overlap."""
    script = """
        import numpy as np, gridgemm
        from mpi4py import MPI
        MPI.File.Open(MPI.COMM_WORLD, "own", MPI.MODE_CREATE | MPI.MODE_RDWR).Close()
        context = gridgemm.Context(backend="cpu")
        a = np.arange(1.0, 1 + 67 * 45).reshape(67, 45)
        right = []
        for grid, tile in [((0, 1), (1, 9)), ((1, 0), (5, 16)), ((1, 0), (3, 40))]:
            layout = gridgemm.Layout(grid=grid, tile=tile)
            gridgemm.write(gridgemm.Matrix.scatter(context, a, layout=layout), "a.h5", overwrite=True)
            right.append(np.array_equal(gridgemm.read(context, "a.h5", layout=layout).gather(), a))
        if MPI.COMM_WORLD.rank == 0:
            print(right)
    """
    assert run_python(script, ranks, cwd=tmp_path) == "[True, True, True]\n"


@pytest.mark.parametrize("ending", ["", "MPI.Finalize()", "del x, z, part, request, context"])
@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("ranks", [1, 2])
def test_exits_quietly_with_objects_alive_and_a_product_running(ending, backend, ranks, tmp_path):
    script = f"""
        import numpy as np, gridgemm
        from mpi4py import MPI
        context = gridgemm.Context(backend="{backend}")
        z = gridgemm.Matrix.zeros(context, (700, 700))
        gridgemm.write(z[:9, :9], "out.h5")
        arrays = [np.ones((len(part.rows), len(part.cols))) for part in z.parts()]
        x = gridgemm.Matrix.wrap(context, z.shape, arrays, layout=gridgemm.Layout())
        del arrays
        part = x.parts()[0]
        print(gridgemm.matmul([1, 2], [3, 4]))
        request = gridgemm.gemm_async(x, x, z)
        {ending}
    """
    assert run_python(script, ranks, cwd=tmp_path).count("11.0") == ranks


def error_of(prelude):
    return run_python(f"""
        import os, warnings, mpi4py, gridgemm
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        {prelude}
        try:
            gridgemm.matmul([1], [1])
        except gridgemm.Error as error:
            print(error, flush=True)
        os._exit(0)
    """)


UNSTARTED = "mpi4py.rc.initialize = False; from mpi4py import MPI"


@pytest.mark.parametrize(
    ("prelude", "words"),
    [
        (UNSTARTED, "not initialised"),
        # With a second MPI library in the process, mpi4py's has started and ours has not.
        (f"{UNSTARTED}; MPI.Is_initialized = lambda: True", "not the MPI library"),
        ("gridgemm.matmul([1], [1]); mpi4py.MPI.Finalize()", "finalised"),
        ("gridgemm.matmul([1], [1]); os.fork() and os._exit(os.wait()[1])", "fork"),
    ],
)
def test_raises_where_mpi_cannot_be_used(prelude, words):
    assert words in error_of(prelude)
