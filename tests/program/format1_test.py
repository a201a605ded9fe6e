"""What version 0.1 stored opens whole. format1/README.md says how it wrote each file."""

import csv
import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from matrices import assert_same, load, load_all, load_report, save
from studies import TOOL, call

STORED = Path(__file__).with_name("format1")
INPUTS = load_all(STORED / "in.h5")
A, B, STACK, TALL = (INPUTS[name].astype(float) for name in ("A", "B", "stack", "tall"))
GROUP = {name: x.astype(float) for name, x in INPUTS["group"].items()}

# For each file: the operand before B, alpha, and the type and order that were stored.
OUTPUTS = {
    "plain.h5": ("A", 1, "f64", "row-major"),
    "column-major.h5": ("A", 1, "f64", "column-major"),
    "complex.h5": ("A", 1 + 2j, "c128", "row-major"),
    "compressed.h5": ("A", 1, "f32", "row-major"),
    "matlab.mat": ("A", 1 + 2j, "c128", "column-major"),
    "stack.h5": ("stack", 1, "f64", "row-major"),
    "group.h5": ("group", 1, "f64", "column-major"),
}
each_output = pytest.mark.parametrize("file", OUTPUTS)


@pytest.fixture(autouse=True)
def copies(gridgemm):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


def matrices_in(file):
    """By dataset, as their user means them."""
    a, alpha, _, _ = OUTPUTS[file]
    operands = {"A": {"C": A}, "stack": {"C": STACK}, "group": {f"C/{name}": x for name, x in GROUP.items()}}
    return {name: alpha * x @ B for name, x in operands[a].items()}


def product_of(file):
    a, alpha, kind, _ = OUTPUTS[file]
    return f"in.h5:{a}", "in.h5:B", "--alpha", str(alpha), "--type", kind


def load_oriented(file, name="C"):
    with h5py.File(file) as opened:
        values, order = opened[name][()], opened[name].attrs["gridgemm_order"]
    if values.dtype.names:
        values = values["real"] + 1j * values["imag"]
    return values.swapaxes(-1, -2) if order == "column-major" else values


@each_output
def test_ls_gives_the_shape_type_and_order_of_an_output(gridgemm, file):
    gridgemm.backend = None
    _, _, kind, order = OUTPUTS[file]
    rows = [line.split()[:4] for line in gridgemm("ls", file).stdout.splitlines()[1:]]
    assert rows == [
        [f"/{name}", "x".join(map(str, x.shape)), kind, order] for name, x in matrices_in(file).items()
    ]


@each_output
def test_an_output_serves_as_an_operand(gridgemm, file):
    # The flag is for inputs with no marker, so it must not turn this one.
    save("eye.h5", I=np.eye(4))
    flags = ["--column-major"] if OUTPUTS[file][3] == "row-major" else []
    gridgemm("multiply", f"{file}:C", "eye.h5", "-o", "out.h5", *flags)
    for name, expected in matrices_in(file).items():
        assert_same(load_oriented("out.h5", name), expected)


@each_output
def test_verify_passes_an_output(gridgemm, file):
    a, b, *options = product_of(file)
    gridgemm("verify", a, b, f"{file}:C", *options, "--report", "report.json")
    assert load_report()["verified"]


def test_verify_fails_an_output_of_another_product(gridgemm):
    gridgemm("verify", "in.h5:A", "in.h5:B", "column-major.h5", "--alpha", 2, status=3)


@each_output
def test_an_update_in_place_keeps_the_order_and_tells_our_attributes_from_the_users(gridgemm, file):
    with h5py.File(file, "a") as opened:
        opened["C"].attrs["units"] = "m"
        before = dict(opened["C"].attrs)
    name = f"{file}:C"
    gridgemm("multiply", *product_of(file), "--c", name, "--beta", 2, "-o", name, "--overwrite")
    for member, old in matrices_in(file).items():
        assert_same(load_oriented(file, member), 3 * old)
    with h5py.File(file) as opened:
        after = dict(opened["C"].attrs)
    assert (after["units"], after["gridgemm_order"]) == ("m", OUTPUTS[file][3])
    assert (before["beta"], after["beta"]) == ("0", "2")
    assert not {f"gridgemm_{key}" for key in before} & set(after)


def test_an_update_in_place_keeps_the_users_attributes_whose_names_we_use_elsewhere(gridgemm):
    attributes = {"rows": "genes", "seed": "42", "tolerance": "5%"}
    with h5py.File("plain.h5", "a") as file:
        file["C"].attrs.update(attributes)
    gridgemm(
        "multiply", "in.h5:A", "in.h5:B", "--c", "plain.h5", "--beta", 1, "-o", "plain.h5", "--overwrite"
    )
    with h5py.File("plain.h5") as file:
        assert {key: file["C"].attrs.get(key) for key in attributes} == attributes


def test_a_result_joins_an_output_in_its_file(gridgemm):
    gridgemm("multiply", "in.h5:tall", "compressed.h5:C", "-o", "compressed.h5:D")
    assert_same(load("compressed.h5", "C"), A @ B)
    assert_same(load("compressed.h5", "D"), TALL @ A @ B)


@pytest.mark.parametrize(
    ("file", "arguments", "ranks", "expected"),
    [
        ("rows.h5", "in.h5:tall in.h5:A", 1, TALL @ A),
        ("rows.h5", "in.h5:tall in.h5:A --grid 2x1", 2, TALL @ A),
        ("columns.h5", "in.h5:A in.h5:tall --column-major --alpha 1+2i", 1, (1 + 2j) * A.T @ TALL.T),
        ("update.h5", "in.h5:tall in.h5:A --c update.h5 --beta 2 --overwrite", 1, 3 * TALL @ A),
    ],
    ids=["rows", "other ranks", "columns", "update"],
)
def test_a_checkpoint_resumes_with_all_its_saves(gridgemm, file, arguments, ranks, expected):
    folder = Path(f"{file}.C.checkpoint")
    header = json.loads((folder / "journal.jsonl").read_text().splitlines()[0])
    options = ("-o", file, "--checkpoint", 0, "--report", "report.json")
    gridgemm("multiply", *arguments.split(), *options, ranks=ranks)
    report = load_report()
    assert (report["resumed_fraction"], report["math"], report["verified"]) == (4 / 16, "native", True)
    assert_same(load_oriented(file), expected)
    with h5py.File(file) as opened:
        assert opened["C"].attrs["checkpoint_id"] == header["id"]
    assert not folder.exists()


def test_a_checkpoint_still_knows_its_inputs(gridgemm):
    with h5py.File("in.h5", "a") as file:
        file["A"][2, 3] += 1
    command = ("multiply", "in.h5:tall", "in.h5:A", "-o", "rows.h5", "--checkpoint", 0)
    stored = gridgemm.files()
    assert "other values of B than in.h5:A" in gridgemm(*command, status=2).stderr
    assert stored.items() <= gridgemm.files().items()
    shutil.copy(STORED / "in.h5", ".")
    gridgemm(*command, "--report", "report.json")
    assert load_report()["resumed_fraction"] == 4 / 16


def plan(gridgemm, shape, workers, *options):
    options = ("--math", "native", "--machine", "machine.toml", "--report", "report.json", *options)
    gridgemm("plan", "--shape", shape, "--workers", workers, *options)
    return load_report()


@pytest.mark.parametrize(
    ("kind", "tflops"), [("f32", 0.09202), ("f64", 0.03807), ("c64", 0.0869), ("c128", 0.04024)]
)
def test_a_plan_goes_by_the_machine_files_rates(gridgemm, kind, tflops):
    report = plan(gridgemm, "4000x4000x4000", 1, "--type", kind)
    assert report["tflops"] / report["efficiency"] == pytest.approx(tflops)


def test_a_plan_goes_by_the_machine_files_counts_and_memory(gridgemm):
    # Each matrix takes 6.7 GiB. A node's two workers have 16.2 GiB, and a typical node's have 160.
    report = plan(gridgemm, "3e4x3e4x3e4", 6)
    assert (report["hardware"]["nodes"], report["hardware"]["ranks"]) == (3, 6)
    assert report["fewest_nodes"]["device"] == 2
    assert report["fewest_nodes"]["host"] >= 9  # at 2374 MiB each
    assert "16 are measured and 0 from a data sheet" in " ".join(report["notes"])


@pytest.mark.parametrize(
    "key", ["other-forms", "depth-overhead", "launch", "host-bandwidth", "inside-bandwidth", "inside-latency"]
)
def test_a_plan_changes_without_a_measured_figure(gridgemm, key):
    def seconds():
        small = plan(gridgemm, "64x64x64", 1)
        streamed = plan(gridgemm, "4000x4000x4000", 2, "--grid", "2x1", "--memory", "64MiB")
        return small["seconds"], streamed["seconds"]

    before, machine = seconds(), Path("machine.toml")
    machine.write_text(re.sub(rf"(?m)^{key} = .*", "", machine.read_text()))
    assert seconds() != before


def study(gridgemm, command, name):
    return call([*TOOL, command, f"{name}.toml"], gridgemm.environment)


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_finished_study_gives_the_same_table_and_runs_nothing(gridgemm):
    table = Path("finished-results/points.csv")
    old = rows_of(table)
    table.unlink()
    assert "runs: 2 done\n" in study(gridgemm, "report", "finished")
    # Later versions may add columns.
    assert [{column: row[column] for column in old[0]} for row in rows_of(table)] == old
    assert "the plan uses 1 of 2 workers" in Path("finished-results/report.html").read_text()
    before = gridgemm.files()
    assert "runs: 2 done;" in study(gridgemm, "run", "finished")
    assert gridgemm.files() == before


def test_a_half_finished_study_makes_only_its_missing_run(gridgemm):
    (first,) = Path("half-results/runs").iterdir()
    before = gridgemm.files()
    assert "runs: 2 done;" in study(gridgemm, "run", "half")
    assert before.items() <= gridgemm.files().items()
    (second,) = set(Path("half-results/runs").iterdir()) - {first}
    assert second.name == first.name.removesuffix("1") + "2"

    study(gridgemm, "report", "half")
    (row,) = rows_of("half-results/points.csv")
    assert (row["state"], row["runs_done"]) == ("done", "2")
    rates = sorted(load_report(run / "report.json")["tflops"] for run in (first, second))
    assert [float(row["tflops_min"]), float(row["tflops_max"])] == pytest.approx(rates, rel=1e-5)
