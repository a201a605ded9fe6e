"""What the preloaded drop-in does to the process around it."""

import re
import shutil
import sys

import pytest
from preloading import BUILD, DROP_IN, counts, on_ranks, preloaded, run

CALLER = BUILD / "caller"
CPU = "backend=cpu,summary=true"


def python(code):
    return [sys.executable, "-c", f"import ctypes\n{code}"]


def test_without_a_call_it_loads_nothing_but_itself():
    libraries = python("print(*{line.split()[-1] for line in open('/proc/self/maps') if '.so' in line})")
    added = set(run(preloaded(*libraries, options="")).split()) - set(run(libraries).split())
    assert added == {str(DROP_IN)}


def test_a_program_that_makes_no_call_gets_a_summary():
    output = run(on_ranks(2, preloaded(*python("pass"))))
    assert counts(output) == (0, 0)
    assert "linked statically" in output


def test_an_extension_of_python_is_served_and_nothing_enters_the_global_scope():
    code = f"""
ctypes.CDLL({str(BUILD / "libcaller_extension.so")!r}).call(b"pdgemm_", 300, 0, 0)
symbols = "H5open dgemm_ cblas_dgemm gridgemm_engine".split()
print("global:", [s for s in symbols if hasattr(ctypes.CDLL(None), s)])
"""
    output = run(preloaded(*python(code), options=CPU))
    assert "entry=3.000000 flags=same modes=same engine=1 hdf5=0" in output
    assert "global: []" in output
    assert counts(output) == (2, 0)


def test_an_extensions_small_call_reaches_its_own_scalapack_without_the_engine():
    code = f"""
other = ctypes.CDLL({str(BUILD / "libscalapack_ilp64.so")!r})
ctypes.CDLL({str(BUILD / "libcaller_extension.so")!r}).call(b"pdgemm_", 100, 0, 0)
"""
    output = run(preloaded(*python(code), options=CPU))
    assert "entry=1.000000 flags=inexact modes=same engine=0" in output  # as ScaLAPACK leaves them
    assert counts(output) == (0, 2)
    assert "too small for the threshold" in output


def test_the_engine_keeps_to_its_own_blas_where_the_program_has_another():
    counting_blas = BUILD / "libmeter.so"
    output = run(
        on_ranks(1, preloaded(CALLER, "pdgemm_", 300, options=CPU, drop_in=f"{DROP_IN} {counting_blas}"))
    )
    assert counts(output) == (2, 0)
    assert "meter 0 " in output


@pytest.mark.parametrize("math", ["fast", "reproducible"])
def test_traps_and_rounding_do_not_reach_a_call_that_is_taken(math):
    output = run(on_ranks(2, preloaded(CALLER, "pdgemm_", 400, "traps", options=f"{CPU},math={math}")))
    assert output.count("entry=4.000000 flags=same modes=same") == 2
    assert counts(output) == (2, 0)


@pytest.mark.parametrize("name", ["cosma_pdgemm", "cosma_pdgemm_", "COSMA_PDGEMM", "COSMA_PDGEMM_"])
@pytest.mark.parametrize(("n", "expected"), [(300, (2, 0)), (100, (0, 2))])
def test_cosmas_names_act_as_pdgemm(name, n, expected):
    output = run(preloaded(CALLER, name, n, options=CPU))
    assert f"entry={n / 100:.6f}" in output
    assert counts(output) == expected


@pytest.mark.parametrize(
    ("kind", "cause"), [("ilp64", "ILP64"), ("like_mpich", "another MPI"), ("like_open_mpi", "another MPI")]
)
def test_a_foreign_scalapack_gets_every_call(kind, cause):
    library = str(BUILD / f"libscalapack_{kind}.so")
    output = run(
        preloaded(*python(f"print('count', ctypes.CDLL({library!r}).call_three_times())"), options=CPU)
    )
    assert "count 13" in output
    (message,) = re.findall("passing every call on.*", output)
    assert cause in message
    assert counts(output) == (0, 3)


@pytest.mark.parametrize("missing", ["dispatch", "engine"])
def test_a_part_that_is_missing_is_named_and_the_program_goes_on(tmp_path, missing):
    for library in [DROP_IN, *BUILD.glob("libgridgemm_dispatch-*")][: 1 if missing == "dispatch" else 2]:
        shutil.copy(library, tmp_path)
    caller = shutil.copy(CALLER, tmp_path)  # its RPATH may name its own folder
    command = preloaded(caller, "pdgemm_", 400, options=CPU, drop_in=tmp_path / DROP_IN.name)
    if missing == "engine":  # on the second rank alone
        command = [*on_ranks(1, preloaded(CALLER, "pdgemm_", 400, options=CPU)), ":", "-n", 1, *command]
    output = run(command)
    assert output.count("entry=4.000000") == (2 if missing == "engine" else 1)
    (message,) = re.findall("passing every call on.*", output)
    assert f"libgridgemm_{missing}" in message


def test_calls_are_passed_on_where_there_is_no_gpu_to_start_on():
    command = preloaded("CUDA_VISIBLE_DEVICES=", CALLER, "pdgemm_", 400, options="backend=cuda,summary=true")
    output = run(on_ranks(2, command))
    assert output.count("entry=4.000000") == 2
    (message,) = re.findall("passing every call on.*", output)
    assert "needs a GPU" in message
    assert counts(output) == (0, 2)


def test_a_call_that_cannot_be_passed_on_runs_on_the_cpu_where_the_engine_cannot_start():
    options = "transport=nccl,summary=true"  # which fails without a GPU, as any start does on a full one
    command = preloaded("CUDA_VISIBLE_DEVICES=", CALLER, "gridgemm_pdgemm", 400, options=options)
    output = run(on_ranks(2, command))
    assert output.count("entry=4.000000") == 2
    assert output.count("running on the CPU what it cannot pass on, as it cannot start") == 1
    assert "Back end: cpu" in output
    assert counts(output) == (2, 0)


def test_the_summary_has_the_operations_the_shape_the_math_and_the_back_end():
    output = run(on_ranks(2, preloaded(CALLER, "pdgemm_", 400, "gram", options=CPU)))
    for name in ("pdgemm, taken", "pdgemm NT 400 x 400 x 400 on 1x2, Gram product", "native"):
        assert re.search(rf"(?m)^ +2 +[\d.]+ +2.56e\+08 +[\d.]+  {name}", output), name
    assert re.search(r"Back end: cpu .* Ranks: 2\.", output)
