"""Products from files that run slab by slab, and reads that several threads share."""

import json
from errno import EIO, ENOSPC
from pathlib import Path

import h5py
import numpy as np
import pytest
from launcher import injecting

# So slow that small products gain from slabs.
SLOW = """
format = 1
backend = "{}"
[assumed]
f32 = "2 MFLOP/s"
f64 = "2 MFLOP/s"
c64 = "2 MFLOP/s"
c128 = "2 MFLOP/s"
int8 = "2 MFLOP/s"
file-bandwidth = "100 kB/s"
"""
COMMAND = ("multiply", "in.h5:A", "in.h5:B", "-o", "out.h5:C", "--machine", "slow.toml", "--report", "r.json")


def whole_numbers(*shape, seed=1):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(float)


def save(backend="cpu", **arrays):
    Path("slow.toml").write_text(SLOW.format(backend))
    with h5py.File("in.h5", "w") as file:
        for name, values in arrays.items():
            file[name] = values


def result():
    with h5py.File("out.h5") as file:
        return file["C"][()]


def ran_in_slabs():
    plan = json.loads(Path("r.json").read_text())
    block, shape = plan["block"], plan["shape"]
    return (
        plan["verified"]
        and block["m"] * block["n"] * plan["hardware"]["ranks"] <= shape["m"] * shape["n"] / 3
    )


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(("m", "n"), [(403, 150), (150, 403)])
def test_slabs_of_rows_or_columns_give_the_product(gridgemm, each_backend, m, n, ranks):
    a, b = whole_numbers(60, m) + 1j * whole_numbers(60, m, seed=4), whole_numbers(60, n, seed=2)
    c = whole_numbers(m, n, seed=3)
    save(each_backend, A=a, B=b, C=c)
    gridgemm(*COMMAND, "--op-a", "c", "--alpha", "2", "--beta=-3", "--c", "in.h5:C", ranks=ranks)
    assert ran_in_slabs()
    np.testing.assert_array_equal(result(), 2 * a.conj().T @ b - 3 * c)


def test_column_major_files_and_an_update_in_place(gridgemm):
    a, b, c = whole_numbers(301, 50), whole_numbers(50, 301, seed=2), whole_numbers(301, 301, seed=3)
    save(A=a.T, B=b.T)
    with h5py.File("out.h5", "w") as file:
        file["C"] = c.T
    gridgemm(*COMMAND, "--column-major", "--beta", "1", "--c", "out.h5:C", "--overwrite", ranks=2)
    assert ran_in_slabs()
    np.testing.assert_array_equal(result().T, a @ b + c)


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("0 cblas 3 spoil 1", 3, "counting from row"),
        (f"0 pwrite 6 break {ENOSPC}", 1, "No space left"),
        (f"0 pread 9 break {EIO}", 2, "multiply phase: in.h5:/A"),
    ],
)
def test_a_fault_in_a_later_slab_leaves_no_output(gridgemm, fault, status, message):
    save(A=whole_numbers(403, 60), B=whole_numbers(60, 150))
    assert message in gridgemm(*COMMAND, wrapper=injecting(fault), status=status).stderr
    assert {path.name for path in Path().iterdir()} <= {"in.h5", "slow.toml", "r.json"}


def test_slow_writes_under_a_slab_count_as_progress(gridgemm):
    a, b = whole_numbers(403, 60), whole_numbers(60, 150, seed=2)
    save(A=a, B=b)
    slow = injecting(*(f"0 pwrite {call} sleep 300" for call in range(2, 14)))
    gridgemm(*COMMAND, "--host-memory", "64KiB", "--timeout", "1", wrapper=slow)
    assert ran_in_slabs()
    np.testing.assert_array_equal(result(), a @ b)


def test_plan_predicts_the_slabs(gridgemm):
    save(A=whole_numbers(403, 60), B=whole_numbers(60, 150))
    gridgemm(*COMMAND)
    ran = json.loads(Path("r.json").read_text())
    assert ran_in_slabs()
    gridgemm("plan", *COMMAND[1:-1], "plan.json", "--workers", "1")
    assert json.loads(Path("plan.json").read_text())["block"] == ran["block"]


@pytest.mark.parametrize(
    ("ranks", "options"),
    [(1, ()), (2, ("--grid", "1x2", "--tile", "100")), (2, ("--grid", "2x1", "--tile", "7"))],
)
@pytest.mark.parametrize("stored", ["<f8", ">i4"])
def test_large_reads_land_in_the_right_places(gridgemm, stored, ranks, options):
    a, b = whole_numbers(1201, 1103), whole_numbers(1103, 3, seed=2)
    with h5py.File("in.h5", "w", userblock_size=512) as file:
        file["B"] = b
        file["A"] = a.astype(stored)
    gridgemm(*COMMAND[:5], *options, ranks=ranks)
    np.testing.assert_array_equal(result(), a @ b)


def test_slabs_of_slices_go_to_a_npy_file(gridgemm):
    a, b = whole_numbers(700, 90), whole_numbers(90, 80, seed=2)
    save(B=b)
    np.save("a.npy", a)
    gridgemm("multiply", "a.npy[50:-20,::-1]", "in.h5:B[:,3:]", "-o", "c.npy", *COMMAND[5:])
    assert ran_in_slabs()
    np.testing.assert_array_equal(np.load("c.npy"), a[50:-20, ::-1] @ b[:, 3:])
