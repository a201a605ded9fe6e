"""The self-test passes on a sound machine, and names what is wrong with another."""

import re
from pathlib import Path

import numpy as np
import pytest
from launcher import injecting
from matrices import PRODUCT, assert_product, load, load_report
from multiply_test import OWN_HOST

ALGORITHMS = ["stationary-c", "stationary-a", "stationary-b", "split-k"]
GRIDS = {
    1: ["1x1", None, None, None],
    2: ["1x2", "2x1", "1x2", "1x1x2"],
    4: ["2x2", "2x1x2", "1x2x2", "1x1x4"],
    6: ["2x3", "3x1x2", "1x3x2", "1x1x6"],
    8: ["2x4", "4x1x2", "1x4x2", "2x2x2"],
}


def selftest(gridgemm, *flags, f64="20 GFLOP/s", **options):
    """With a machine file, which saves the seconds of calibration."""
    Path("machine.toml").write_text(
        f'format = 1\nbackend = "{gridgemm.backend}"\n[assumed]\nf64 = "{f64}"\ninside-bandwidth = "2 GB/s"\n'
    )
    return gridgemm("selftest", "--machine", "machine.toml", "--report", "report.json", *flags, **options)


def rows_of(stdout):
    """The table's cells, by algorithm."""
    lines = [line.split() for line in stdout.splitlines()]
    return {words[0]: words[1:] for words in lines if words and words[0] in ALGORITHMS}


def assert_passed(stdout, workers):
    report, rows = load_report(), rows_of(stdout)
    rates, trials = report["rates"], report["algorithms"]
    assert [trial["algorithm"] for trial in trials] == list(rows) == ALGORITHMS
    assert [trial["grid"] for trial in trials] == GRIDS[workers]
    assert len(report["links"]) >= workers * (workers - 1)
    assert all(link["ok"] for link in report["links"])
    for trial in trials:
        row = rows[trial["algorithm"]]
        assert trial["skipped"] == (trial["grid"] is None) == ("skipped:" in row)
        if trial["skipped"]:
            continue
        assert row[:3] == [trial["grid"], "ok", "ok"]
        assert trial["verified"]
        assert trial["checksum"] == report["known_checksum"]
        assert (trial["bytes_received"] > 0) == (workers > 1)
        for column, pace in enumerate([trial["measured"], trial["predicted"]]):
            seconds, link_use, efficiency = row[-6:][column::2]
            assert float(seconds) == pytest.approx(pace["seconds"], rel=0.01)
            rate = 2 * trial["shape"]["m"] ** 3 / pace["seconds"]
            assert pace["efficiency"] == pytest.approx(rate / rates["flops"] / workers)
            assert efficiency == f"{pace['efficiency']:.1%}"
            if workers == 1:
                assert (link_use, pace["link_use"]) == ("-", None)
            else:
                assert pace["link_use"] == pytest.approx(
                    trial["bytes_received"] / rates["link"] / pace["seconds"]
                )
                assert link_use == f"{pace['link_use']:.1%}"
    assert stdout.splitlines()[-1].startswith("passed ")


def fingerprint(matrix):
    """As src/check/fingerprint.cpp defines it."""

    def scrambled(bits):
        for _ in range(3):
            bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        return bits

    rows, cols = (np.arange(extent, dtype=np.uint64) for extent in matrix.shape)
    hashes = scrambled(scrambled(cols + np.uint64(1)) + matrix.view(np.uint64)).sum(axis=1)
    return f"{int((hashes * (scrambled(~rows) | np.uint64(1))).sum()):016x}"


def test_the_known_checksum_is_that_of_an_ordinary_product(gridgemm):
    gridgemm("generate", "in.h5:/A", "--shape", "619x523", "--seed", 1)
    gridgemm("generate", "in.h5:/B", "--shape", "619x467", "--seed", 2)
    gridgemm(*PRODUCT, "--op-a", "t", "--math", "reproducible")
    assert_product(load(), load("in.h5", "A").T, load("in.h5", "B"))
    with gridgemm.start("selftest", "--report", "report.json") as process:
        stdout, _ = process.communicate()
    assert load_report()["known_checksum"] == fingerprint(load()), "see src/bench/selftest.hpp"
    assert process.returncode == 0
    assert_passed(stdout, 1)


@pytest.mark.parametrize(
    ("ranks", "devices"), [(1, "0"), (2, "0"), (4, "0"), (3, "0,0"), (1, "0," * 7 + "0")]
)
def test_each_algorithm_runs_on_all_workers(gridgemm, ranks, devices):
    stdout = selftest(gridgemm, "--devices", devices, ranks=ranks).stdout
    workers = ranks * len(devices.split(","))
    assert_passed(stdout, workers)
    assert load_report()["rates"] == {"flops": 20e9, "link": 2e9 if workers > 1 else None}
    assert "per worker, from machine.toml" in stdout
    assert "share a GPU" not in stdout


def test_it_measures_the_machine_and_keeps_to_the_caps(gridgemm):
    caps = ["--memory", "2MiB", "--host-memory", "8MiB"]
    stdout = gridgemm("selftest", *caps, "--report", "report.json", ranks=2).stdout
    assert_passed(stdout, 2)
    assert "per worker, measured" in stdout
    assert all(trial["shape"]["m"] <= 512 for trial in load_report()["algorithms"])


def test_slowness_is_only_a_hint(gridgemm):
    stdout = selftest(gridgemm, f64="1000 TFLOP/s").stdout
    assert re.search(r"hint +stationary-c took over twice the predicted time", stdout)
    Path("slow.toml").write_text('format = 1\nbackend = "cpu"\n[assumed]\nlaunch = "100 s"\n')
    assert "hint" not in gridgemm("selftest", "--machine", "slow.toml").stdout


def test_a_corrupted_link_is_named(gridgemm):
    run = selftest(gridgemm, ranks=2, wrapper=injecting("1 MPI_Isend 2 spoil 1"), status=1)
    assert re.search(r"the link from worker 1 .* to worker 0 .* delivered wrong data", run.stderr)
    assert "passed" not in run.stdout
    report = load_report()
    assert [link["ok"] for link in report["links"]] == [True, False]
    assert (report["rates"], report["algorithms"]) == (None, [])


def test_a_wrong_checksum_is_named(gridgemm):
    # On a CPU, only residues are multiplied in single precision.
    run = selftest(gridgemm, ranks=2, wrapper=injecting("1 cblas_sgemm 5 spoil 1"), status=3)
    report = load_report()
    wrong, known = report["algorithms"][0]["checksum"], report["known_checksum"]
    assert (
        run.stderr.count(f"failed: stationary-c on a 1x2 grid gave the checksum {wrong}, not {known}\n") == 1
    )
    assert [trial["checksum_ok"] for trial in report["algorithms"]] == [False, True, True, True]
    assert rows_of(run.stdout)["stationary-c"][1:3] == ["ok", "WRONG"]
    assert "passed" not in run.stdout


def test_a_failed_check_is_named(gridgemm):
    run = selftest(gridgemm, ranks=2, wrapper=injecting("1 cblas_dgemm 1 double 1000000"), status=3)
    for algorithm, grid in zip(ALGORITHMS, GRIDS[2], strict=True):
        assert f"{algorithm} on a {grid} grid failed its check: " in run.stderr
        assert rows_of(run.stdout)[algorithm][1:3] == ["FAILED", "ok"]
    assert all(trial["fault"] and not trial["verified"] for trial in load_report()["algorithms"])


@pytest.mark.gpu
def test_one_gpu(gridgemm):
    gridgemm.backend = "cuda"
    stdout = selftest(gridgemm, "--devices", "0", f64="50 TFLOP/s").stdout
    assert_passed(stdout, 1)
    assert "share a GPU" not in stdout


@pytest.mark.gpu
def test_four_ranks_over_nccl(gridgemm):
    gridgemm.backend = "cuda"
    wrapper = ["sh", "-c", OWN_HOST, "sh"]
    stdout = selftest(gridgemm, "--transport", "nccl", f64="12 TFLOP/s", ranks=4, wrapper=wrapper).stdout
    assert_passed(stdout, 4)
    report = load_report()
    assert report["transport"] == "nccl"
    gpus = {worker["uuid"] for worker in report["hardware"]["workers"]}
    assert ("no multi-GPU measurement" in stdout) == (len(gpus) < 4)
