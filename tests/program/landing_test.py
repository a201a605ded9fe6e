"""The last steps of a job: whatever goes wrong there, no work is lost, and the exit status is true."""

import itertools
import os
import shutil
from errno import EIO, ENOSPC
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1

import h5py
import numpy as np
import pytest
from disks import fill, small_disk
from launcher import await_fault, injecting, ranks_of
from matrices import PRODUCT, assert_same, integers, load, load_report, save

A, B, C = integers(600, 30), integers(30, 100), integers(600, 100)
UPDATE = (*PRODUCT, "--c", "out.h5:C", "--beta", 1, "--overwrite")


@pytest.fixture(autouse=True)
def inputs(gridgemm):
    save(A=A, B=B)


def each_fault(gridgemm, command, call, action):
    """Yields the run that has the fault at the first such call, then at the second, and so on."""
    for nth in itertools.count(1):
        with gridgemm.start(*command, wrapper=injecting(f"0 {call} {nth} {action}")) as process:
            _, process.said = process.communicate()
        if "injected" not in process.said:
            assert nth > 1
            return
        yield process


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_result_has_no_name_until_each_rank_has_synced_it(gridgemm, ranks):
    stderr = gridgemm(
        *PRODUCT, ranks=ranks, wrapper=injecting(f"{ranks - 1} fdatasync 1 fail {EIO}"), status=1
    ).stderr
    assert "Input/output error" in stderr
    assert os.listdir() == ["in.h5"]


def test_attributes_are_synced_before_the_name_and_the_name_after(gridgemm):
    for nth, named in ((1, False), (2, True)):
        with gridgemm.paused(*PRODUCT, at=f"fsync {nth}"):
            assert Path("out.h5").exists() == named
        os.remove("out.h5")


def test_writeback_starts_before_the_last_write(gridgemm):
    save("tall.h5", A=np.ones((4000, 1)), B=np.ones((1, 4000)))
    command = (
        "multiply",
        "tall.h5:A",
        "tall.h5:B",
        "-o",
        "out.h5",
        "--host-memory",
        "32MiB",
        "--memory",
        "32MiB",
    )
    with gridgemm.paused(*command, at="fdatasync 1"):
        (result,) = Path().glob(".out.h5*/result.h5")
        assert not np.fromfile(result, offset=2**20, count=4000**2).all()


def test_a_disk_that_fills_after_the_reservation_takes_the_result(gridgemm):
    with small_disk() as disk:
        if not disk:
            pytest.skip("cannot mount a tmpfs")
        with gridgemm.paused(*PRODUCT, "-o", disk / "out.h5"):
            fill(disk)
        assert_same(load(disk / "out.h5"), A @ B)


@pytest.mark.parametrize("target", ["new", "shared"])
def test_what_is_kept_after_any_failed_write_is_whole(gridgemm, target):
    if target == "shared":
        save("out.h5", other=C)
    save("in.h5", At=A.T, Bt=B.T)
    before = gridgemm.files()
    kept = 0
    command = ("multiply", "in.h5:At", "in.h5:Bt", "-o", "out.h5", "--column-major")
    for run in each_fault(gridgemm, command, "pwrite", f"break {ENOSPC}"):
        assert run.returncode == 1, run.said
        assert "No space left" in run.said
        for path in Path().glob("*kept*"):
            with h5py.File(path) as file:
                assert_same(file["C"][()].T, A @ B)
                assert file["C"].attrs["gridgemm_order"] == "column-major"
            path.unlink()
            kept += 1
        assert gridgemm.files() == before
    assert kept > 1


@pytest.mark.parametrize("action", [f"break {ENOSPC}", f"signal {SIGKILL:d}"])
def test_a_whole_checkpoint_survives_the_writing_of_attributes(gridgemm, action, tmp_path_factory):
    command = (*PRODUCT, "--checkpoint", 0, "--report", "report.json")
    gridgemm(*command, wrapper=injecting(f"0 renameat2 1 signal {SIGKILL:d}"), status=-SIGKILL)
    whole = shutil.copytree("out.h5.C.checkpoint", tmp_path_factory.mktemp("saved") / "whole")
    for _ in each_fault(gridgemm, command, "pwrite", action):
        gridgemm(*command)
        assert load_report()["resumed_fraction"] == 1
        assert_same(load(), A @ B)
        os.remove("out.h5")
        shutil.copytree(whole, "out.h5.C.checkpoint")


@pytest.mark.parametrize("signal", [SIGINT, SIGTERM, SIGHUP, SIGUSR1])
@pytest.mark.parametrize(
    ("call", "lands"), [("cblas 1", False), ("fsync 1", False), ("rename 1", True), ("fsync 2", True)]
)
def test_after_a_signal_the_status_says_whether_the_update_landed(gridgemm, signal, call, lands):
    save("out.h5", C=C)
    faults = injecting(f"0 {call} signal {signal:d} 0 {call} sleep 200")
    gridgemm(*UPDATE, wrapper=("env", "--default-signal", *faults), status=0 if lands else -signal)
    assert_same(load(), C + lands * A @ B)
    assert sorted(os.listdir()) == ["in.h5", "out.h5"]


def test_no_rank_dies_of_a_signal_once_the_update_is_landing(gridgemm):
    save("out.h5", C=C)
    with gridgemm.start(*UPDATE, ranks=2, wrapper=injecting("0 rename 1 sleep 1000")) as process:
        await_fault(process)
        for pid in ranks_of(process):
            os.kill(pid, SIGTERM)
        assert process.wait() == 0
    assert_same(load(), C + A @ B)


def test_interrupting_mpirun_leaves_nothing(gridgemm):
    save("out.h5", C=C)
    before = gridgemm.files()
    with gridgemm.start(*UPDATE, ranks=2, wrapper=injecting("0 fsync 1 sleep 600")) as process:
        await_fault(process)
        process.send_signal(SIGINT)
        assert process.wait() != 0
    assert gridgemm.files() == before


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_an_update_that_landed_is_a_success_without_its_report(gridgemm, flag):
    save("out.h5", C=C)
    assert f"{flag}: cannot write /dev/full" in gridgemm(*UPDATE, flag, "/dev/full", ranks=2).stderr
    assert_same(load(), C + A @ B)


def test_a_closed_pipe_stops_nothing(gridgemm):
    with gridgemm.start(*PRODUCT) as process:
        process.stdout.close()
        assert process.wait() == 0
    assert_same(load(), A @ B)


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_text_is_not_written_over_data(gridgemm, flag):
    save("data.h5", A=A)
    np.save("data.npy", A)
    for name in ("data.h5", "data.npy"):
        assert f"{name} holds binary data" in gridgemm.refuses(*PRODUCT, flag, name)


@pytest.mark.parametrize("name", ["out.npz", "out.NPZ:C", "out.csv"])
def test_the_name_of_another_format_is_refused(gridgemm, name):
    assert "writes HDF5, and not" in gridgemm.refuses(*PRODUCT, "-o", name)


def test_the_depth_of_groups_limits_only_the_results_own_name(gridgemm):
    with h5py.File("out.h5", "w") as file:
        group = file.id
        for _ in range(30000):
            group = h5py.h5g.create(group, b"g")
    gridgemm(*PRODUCT)
    assert_same(load(), A @ B)
    assert "more than 64 levels" in gridgemm.refuses(*PRODUCT, "-o", "new.h5:" + "/g" * 65)
