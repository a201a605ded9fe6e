"""A study's time to solution, per cent of peak and node-hours, predicted and measured."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matrices import load_report
from studies import Study


def test_a_study_is_plotted_from_predictions_before_it_runs(gridgemm):
    keys = {"ranks": None, "nodes": [1, 4], "shape": "65536x65536x65536", "machine": "cluster"}
    keys |= {"command": "multiply", "options": ["--memory=60GiB"], "sbatch": ["--gpus-per-node=a100:2"]}
    study = Study(Path("s.toml").resolve(), gridgemm.environment, **keys)
    assert "predicted, not measured" in study("predict")
    written = {path.name for path in study.output.iterdir()}
    assert written == {"predicted.csv", "predicted.html", "plots"}

    gridgemm.backend = None
    flags = ["--nodes=4", "--workers-per-node=2", "--machine=cluster", "--memory=60GiB", "--math=native"]
    gridgemm("plan", "--shape", keys["shape"], *flags, "--report", "report.json")
    plan = load_report()
    first, second = csv.DictReader((study.output / "predicted.csv").read_text().splitlines())
    expected = {"time_to_solution": plan["seconds"]["total"], "node_hours": plan["node_hours"]}
    expected |= {"percent_of_peak": 100 * plan["tflops"] / (8 * 19.5)}
    expected |= {"efficiency": plan["tflops"] / float(first["tflops_predicted"]) / 4}
    assert {name: float(second[f"{name}_predicted"]) for name in expected} == pytest.approx(expected, 1e-4)

    plot = ElementTree.parse(study.output / "plots/predicted-65536x65536x65536-f64.svg").getroot()
    assert {"PREDICTED, NOT MEASURED", "native, predicted", "node-hours"} <= set(plot.itertext())
    assert "Nothing was measured" in (study.output / "predicted.html").read_text()


def test_a_batch_is_not_predicted_as_one_product(gridgemm):
    study = Study(Path("s.toml").resolve(), gridgemm.environment, options=["--pages=10"])
    assert "cannot predict a run with --pages" in study("predict", status=2)


def test_measured_cost_follows_from_the_run_and_the_machines_rate(gridgemm):
    Path("m.toml").write_text('format = 1\nbackend = "cpu"\n[data-sheet]\nf64 = "50 GFLOP/s"\n')
    keys = {"command": "multiply", "options": ["--backend=cpu"], "machine": "m.toml", "type": ["f64", "f32"]}
    study = Study(Path("s.toml").resolve(), gridgemm.environment, **keys)
    study("run")
    study("report")
    (run,) = study.runs("*-f64-*")
    report = load_report(run / "report.json")
    total = report["seconds"]["total"]
    expected = {"time_to_solution": total, "node_hours": total / 3600}
    expected |= {"percent_of_peak": 100 * report["tflops"] / 0.05}
    f64, f32 = study.rows()
    assert {name: float(f64[name]) for name in expected} == pytest.approx(expected, 1e-4)
    assert f32["percent_of_peak"] == "", "a typical rate is no peak"
    plot = ElementTree.parse(study.output / "plots/48x32x16-f64.svg").getroot()
    assert {"(e) Time to solution", "(f) Per cent of peak", "node-hours"} <= set(plot.itertext())
