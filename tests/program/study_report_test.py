"""gridgemm-study report. The runs are copies of a real one, with times and faults put in."""

import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from launcher import Launcher
from studies import AWKWARD, Study, call

FAULT = '=1+1, "<script>$x^$'


def rewrite(run, seconds, workers, cores=64, **fields):
    report = json.loads((run / "report.json").read_text())
    worker = report["hardware"]["workers"][0]
    report["hardware"] |= {"ranks": workers, "workers": [worker | {"rank": rank} for rank in range(workers)]}
    report["seconds"] |= {"multiply": seconds, "read": 0.25, "write": 0.5}
    split = {
        "compute": seconds / 2,
        "communication": seconds,
        "exposed_communication": 0.5,
        "exposed_io": 0.125,
    }
    assert split.keys() == report["split"].keys()
    report |= {"tflops": 24 / seconds, "predicted_seconds": 6 / workers + 2, "split": split} | fields
    (run / "report.json").write_text(json.dumps(report))
    (run / "cpus").write_text("".join(f"{core},{core + 64}\n" * 2 for core in range(cores)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    study = Study(folder / f"{AWKWARD}.toml", Launcher(folder, folder, None).environment)
    study("run")
    (real,) = study.runs()
    study.keys |= {"ranks": list(range(1, 11)), "repeats": 3}
    for name in re.findall(r"# in runs/(.+)", study("run", "--dry-run")):
        if "-native-10-" not in name:
            shutil.copytree(real, real.with_name(name))
    runs = {ranks: study.runs(f"*-native-{ranks}-*") for ranks in range(1, 10)}
    for ranks, own in runs.items():
        for run, seconds in zip(own, {1: [8, 12, 6], 2: [4, 5, 8]}.get(ranks, [3, 3, 3]), strict=True):
            rewrite(run, seconds, ranks, cores=2 if ranks == 3 else 64)
    for run in runs[4]:
        rewrite(run, 3, 4, backend="cuda")  # all four with one UUID
    for run in runs[5]:
        rewrite(run, 3, 1)
    for run in runs[6]:
        rewrite(run, 3, 6, verified=False, fault=None)
    rewrite(runs[7][0], 0.001, 7, error=FAULT)
    (runs[8][0] / "exit").unlink()
    (runs[9][0] / "report.json").write_text('{"schema": 1, "comm')
    (runs[9][0] / "exit").write_text("137\n")
    study("report")
    return study


def test_the_figures_follow_from_the_runs(study):
    expected = {"seconds": 5, "tflops": 4.8, "tflops_min": 3, "tflops_max": 6, "tflops_predicted": 4.8}
    expected |= {"speedup": 1.6, "speedup_min": 1, "speedup_max": 2, "speedup_predicted": 1.6, "reference": 1}
    expected |= {"efficiency": 0.8, "efficiency_min": 0.5, "efficiency_max": 1, "efficiency_predicted": 0.8}
    expected |= {"compute_seconds": 2.5, "exposed_communication_seconds": 0.5, "io_seconds": 0.875}
    expected |= {"idle_seconds": 1.875, "format": 1, "count": 2, "runs_done": 3}
    rows = study.rows()
    assert {column: float(rows[1][column]) for column in expected} == pytest.approx(expected)
    assert (float(rows[2]["speedup"]), float(rows[2]["speedup_predicted"])) == pytest.approx((8 / 3, 2), 1e-5)


def test_shared_or_unequal_hardware_is_marked(study):
    marks = [row["not_scaling"].partition(";")[0] for row in study.rows()[:5]]
    unequal = "it has 1 CPU threads, against 1 CPU threads on 1 rank"
    assert marks == ["", "", "workers share cores", "workers share a GPU", unequal]
    assert "not a scaling measurement: workers share cores" in (study.output / "report.html").read_text()


def test_failures_have_their_reasons_and_add_no_figure(study):
    rows = study.rows()[5:]
    assert [(row["state"], row["runs_done"], row["tflops_max"], row["reason"]) for row in rows] == [
        ("failed", "0", "", "not verified: the check did not run"),
        ("failed", "2", "8", f"'{FAULT}"),
        ("failed", "2", "8", "killed before it could end"),
        ("failed", "2", "8", "killed by signal 9 (Killed)"),
        ("missing", "0", "", ""),
    ]


def test_the_page_stands_alone_and_keeps_text_as_text(study):
    page = (study.output / "report.html").read_text()
    assert html.escape(FAULT) in page
    assert html.escape(AWKWARD) in page
    assert not re.search("<script|<i>|href", page)
    (source,) = re.findall(r'src="([^"]*)"', page)
    plot = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
    assert {"planner's prediction", "ideal", "failed", "not a scaling measurement"} <= set(plot.itertext())
    assert (study.output / "plots/48x32x16-f64.pdf").read_bytes().startswith(b"%PDF")


def test_only_the_page_needs_more_than_the_standard_library(study):
    python, *command = study.command("report")
    result = subprocess.run([python, "-S", "-E", *command], capture_output=True, text=True)
    assert "points.csv" in result.stdout
    assert (result.returncode, "the page needs matplotlib" in result.stderr) == (1, True)


def test_a_newer_format_is_refused(study, tmp_path):
    copy = Study(tmp_path / "copy.toml", None)
    shutil.copytree(study.output, copy.output)
    (run,) = copy.runs("*-native-1-*-1")
    (run / "run.json").write_text('{"format": 2}')
    assert "has format 2" in call(copy.command("report"), status=2)
