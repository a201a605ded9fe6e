"""gridgemm-study run, on this machine."""

import json
import subprocess
import time

import pytest
from launcher import TIME_LIMIT
from studies import AWKWARD, QUICK, Study, call


@pytest.fixture
def study(gridgemm, tmp_path):
    # mpirun would linger for seconds after each run that fails.
    environment = gridgemm.environment | {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
    return Study(tmp_path / f"{AWKWARD}.toml", environment)


def report_of(run):
    return json.loads((run / "report.json").read_text())


def test_a_rerun_makes_only_what_is_missing_or_changed(study, tmp_path):
    machine = tmp_path / "machine.toml"
    machine.write_text('format = 1\nbackend = "cpu"\n')
    study.keys["machine"] = machine.name
    assert "runs: 1 done" in study("run")
    (first,) = study.runs()
    before = report_of(first)

    study.keys["ranks"] = [1, 2]
    assert "[1/1] 48x32x16 f64 native on 2 ranks" in study("run")
    assert report_of(first) == before
    threads = [
        [worker["threads"] for worker in report_of(run)["hardware"]["workers"]] for run in study.runs()
    ]
    assert threads == [[1], [1, 1]]
    assert "would start 0" in study("run", "--dry-run")
    assert not list(tmp_path.rglob("x"))

    study.keys["options"] = [*QUICK, "--tile=16"]
    assert "would start 2" in study("run", "--dry-run")
    study.keys["options"] = QUICK
    machine.write_text(machine.read_text() + '[assumed]\nf64 = "1 GFLOP/s"\n')
    assert "would start 2" in study("run", "--dry-run")


def test_multiply_makes_its_inputs_and_removes_them(study):
    study.keys |= {"command": "multiply", "type": "c64", "options": ["--backend=cpu", "--op-a=c"]}
    study("run")
    (run,) = study.runs()
    report = report_of(run)
    assert (report["shape"], report["type"], report["verified"]) == ({"m": 48, "n": 32, "k": 16}, "c64", True)
    assert not list(run.glob("*h5*"))


def test_a_failed_run_is_repeated_only_on_request(study):
    study.keys["shape"] = ["1e7x1e7x1e7", "8x8x8"]
    output = study("run", status=1)
    assert "runs: 1 done, 1 failed" in output
    (failed,) = study.runs("10000000x*")
    assert report_of(failed)["error"] in output
    assert "[1/" not in study("run", status=1)
    assert "[1/1] 10000000x" in study("run", "--retry", status=1)


def test_an_interrupted_run_is_missing_and_not_failed(study):
    study.keys["options"] = ["--backend=cpu", "--repeats=1000", "--seconds=100"]
    study.keys["shape"] = "1500x1500x1500"
    command = study.command("run")
    with subprocess.Popen(command, env=study.environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + TIME_LIMIT
            while not any(log.read_text() for log in study.runs("*/log")):
                assert time.monotonic() < deadline
                assert process.poll() is None
                time.sleep(0.05)
            assert "another gridgemm-study is running" in call(command, study.environment, status=2)
            assert "runs: 1 queued; would start 0" in study("run", "--dry-run")
        finally:
            process.terminate()
        assert "interrupted" in process.communicate(timeout=TIME_LIMIT)[1]
    assert "runs: 1 missing; would start 1" in study("run", "--dry-run")
