"""Faults that are injected into `multiply`, on every route, must each end in a failed check and no output."""

import numpy as np
import pytest
from launcher import injecting
from matrices import DTYPES, PRODUCT, integers, load, load_report, save

KINDS = list(DTYPES)
ACTIONS = ["drop", "double", "stale", "swap", "spoil"]
CAPS = "--memory 1MiB --host-memory 512KiB"

# The shapes of A, B, the weights and C; the flags; and the ranks.
ROUTES = {
    "one worker": ((90, 700), (700, 80), None, None, "", 1),
    "grid": ((90, 700), (700, 80), None, (90, 80), "--grid 2x2 --tile 16", 4),
    "layers": ((40, 3000), (3000, 30), None, None, "--grid 1x1x2", 2),
    "streamed": ((300, 400), (400, 350), None, (300, 350), CAPS, 1),
    "checkpoint": ((90, 700), (700, 80), None, None, "--checkpoint 60", 1),
    "residues": ((40, 200), (200, 30), None, None, "--math reproducible", 1),
    "gram": ((90, 700), None, None, None, "--op-b t --grid 2x1", 2),
    "folded": ((5, 20, 60), (60, 30), None, None, "", 1),
    "pages": ((5, 20, 60), (5, 60, 30), None, (5, 20, 30), "", 2),
    "pages on the grid": ((3, 20, 60), (3, 60, 30), None, None, "--tile 8", 1),
    "pages in steps": ((2, 10, 90000), (2, 90000, 10), None, None, CAPS, 1),
    "weights": ((200, 60), (4, 60, 7), (4, 60), None, "", 1),
    "weighted gram": ((90, 70), None, (70,), None, "--op-b t", 2),
    "sum": ((5, 20, 60), (5, 60, 30), (60,), None, "--reduce sum", 1),
    "sumsq": ((200, 60), (4, 60, 7), (4, 60), (200,), "--reduce sumsq", 2),
}


def normal(rng, shape, kind):
    real = np.finfo(DTYPES[kind]).dtype
    values = rng.standard_normal((*shape, 2 if kind.startswith("c") else 1), real)
    return values.view(DTYPES[kind])[..., 0]


def prepare(route, kind):
    """Saves the operands. Returns the command and the ranks."""
    a, b, weights, c, flags, ranks = ROUTES[route]
    rng = np.random.default_rng(list((route + kind).encode()))
    shapes = {"A": a, "B": b, "W": weights, "C": c}
    save(**{name: normal(rng, shape, kind) for name, shape in shapes.items() if shape})
    command = ["multiply", "in.h5:/A", "in.h5:/B" if b else "in.h5:/A", "-o", "out.h5", *flags.split()]
    command += ["--inner", "in.h5:/W"] if weights else []
    return command + (["--c", "in.h5:/C", "--beta", "-2"] if c else []), ranks


def assert_caught(gridgemm, command, fault, ranks=1):
    stderr = gridgemm(*command, wrapper=injecting(fault), ranks=ranks, status=3).stderr
    assert "injected" in stderr
    assert "the check failed" in stderr
    assert not (gridgemm.folder / "out.h5").exists()


def assert_verified(gridgemm, command, ranks=1):
    gridgemm(*command, "--report", "report.json", ranks=ranks)
    assert load_report()["verified"]


@pytest.mark.parametrize("route", ROUTES)
def test_every_fault_is_caught_on_every_route(gridgemm, route):
    """Each route takes each fault, and each type."""
    first = list(ROUTES).index(route)
    for number, action in enumerate(ACTIONS):
        if route == "sum" and action == "swap":
            continue  # which would swap two rows of one sum
        for stale in gridgemm.folder.glob("in.h5"):
            stale.unlink()
        command, ranks = prepare(route, KINDS[(first + number) % len(KINDS)])
        rank = 0 if route == "gram" else ranks - 1  # the mirror replaces the others' first entries
        assert_caught(gridgemm, command, f"{rank} cblas 1 {action} {50 if action == 'spoil' else 1}", ranks)
    assert_verified(gridgemm, command, ranks)


@pytest.mark.parametrize(
    ("route", "call"),
    [
        ("grid", "MPI_Isend 1"),
        ("layers", "MPI_Isend 1"),
        ("gram", "MPI_Isend 1"),
        ("sumsq", "MPI_Isend 1"),
    ],
)
def test_a_message_that_changes_on_its_way_is_caught(gridgemm, route, call):
    """These are panels, layers' sums, mirrored blocks and workers' totals."""
    command, ranks = prepare(route, "f64")
    assert_caught(gridgemm, command, " ".join(f"{rank} {call} spoil 1" for rank in range(ranks)), ranks)


def prepare_chain(sides):
    """Saves factors whose products are exact. Returns the command."""
    factors = {f"F{i}": integers(*sides[i : i + 2], seed=i) for i in range(len(sides) - 1)}
    save(**factors)
    return ["multiply", *(f"in.h5:/{name}" for name in factors), "-o", "out.h5"]


@pytest.mark.parametrize(
    ("call", "action", "product"),
    [(1, "spoil", "A1 * A2"), (2, "swap", "A3 * A4"), (3, "double", "(A1 * A2) * (A3 * A4)")],
)
def test_a_fault_in_any_product_of_a_chain_is_caught(gridgemm, call, action, product):
    command = prepare_chain([20, 60, 8, 70, 30])
    assert_caught(gridgemm, [*command, "--report", "report.json"], f"0 cblas {call} {action} 1")
    assert load_report()["fault"].startswith(f"in {product}, ")


def test_an_intermediate_that_changes_between_workers_is_caught(gridgemm):
    """Layers own columns of a result, but rows of a right operand. The first message is a layer's sum."""
    command = [*prepare_chain([70, 2, 4, 2]), "--grid", "1x1x2", "--report", "report.json"]
    assert_caught(gridgemm, command, "0 MPI_Isend 2 spoil 1", ranks=2)
    assert "the intermediate A2 * A3 has changed since it was checked" in load_report()["fault"]


def test_an_intermediate_that_changes_in_its_file_is_caught(gridgemm):
    """The third file to be made is the second intermediate's, so the first has passed its check by then."""
    command = prepare_chain([300, 310, 250, 320, 290])
    row = (load("in.h5", "F0") @ load("in.h5", "F1"))[7]
    caps = ["--memory", "256KiB", "--host-memory", "256KiB"]
    with gridgemm.paused(*command, *caps, at="fallocate 3", status=3) as process:
        [file] = [x for x in gridgemm.folder.glob(".*/result.h5") if row.tobytes() in x.read_bytes()]
        with file.open("r+b") as stream:
            stream.seek(file.read_bytes().index(row.tobytes()))
            stream.write(np.nextafter(row[0], np.inf).tobytes())
    assert "the intermediate A1 * A2 has changed since it was checked" in process.said
    assert [path.name for path in gridgemm.folder.iterdir()] == ["in.h5"]


@pytest.mark.parametrize("k", [100_000, 10_000_000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_long_k_hides_no_fault(gridgemm, kind, k):
    rng = np.random.default_rng(k)
    save(A=normal(rng, (2, k), kind), B=normal(rng, (k, 1), kind))
    sweeps = k // (128 if kind in ("f32", "c64") else 16384)
    panel = max(sweeps // 16, 1)
    start = rng.integers(1, sweeps // 2)
    faults = [f"{start} {action} {panel}" for action in ("drop", "double")]
    for fault in [*faults, f"{start} spoil {int(k**0.5 / 4)}"]:
        assert_caught(gridgemm, PRODUCT, f"0 cblas {fault}")
    assert_verified(gridgemm, PRODUCT)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("route", "kind", "action"),
    [("one worker", "c128", "drop"), ("pages in steps", "f32", "double"), ("weights", "c64", "drop")],
)
def test_a_fault_on_the_gpu_is_caught(gridgemm, route, kind, action):
    gridgemm.backend = "cuda"
    command, _ = prepare(route, kind)
    assert_caught(gridgemm, command, f"0 cublas 1 {action} 1")
