"""--compress, as h5py reads it."""

import errno
import os
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from disks import small_disk
from launcher import injecting
from matrices import PRODUCT, assert_same, integers, load, load_report, save

A, B = integers(801, 3), integers(3, 499)


def test_chunks_are_near_square_and_join_a_file(gridgemm):
    save(A=A, B=B)
    gridgemm(*PRODUCT[:-1], "in.h5:/runs/C", "--compress", ranks=4)
    with h5py.File("in.h5") as file:
        result = file["runs/C"]
        assert_same(result[()], A @ B)
        assert_same(file["A"][()], A)
        assert (result.compression, result.shuffle, result.chunks) == ("gzip", True, (401, 250))
        assert (result.attrs["verified"], result.attrs["gridgemm_order"]) == ("true", "row-major")
    assert Path("in.h5").stat().st_size < (A @ B).nbytes / 2
    assert os.listdir() == ["in.h5"]


def test_a_failure_while_compressing_keeps_the_plain_result(gridgemm):
    save(A=A, B=B)
    fault = injecting(f"0 fallocate 2 fail {errno.ENOSPC}")
    stderr = gridgemm(*PRODUCT, "--compress", ranks=2, wrapper=fault, status=1).stderr
    (kept,) = set(os.listdir()) - {"in.h5"}
    assert f"The result is kept in {Path(kept).resolve()}" in stderr
    assert_same(load(kept), A @ B)


def test_space_for_the_copy_is_counted_before_any_work(gridgemm):
    with small_disk() as disk:
        if not disk:
            pytest.skip("cannot mount a tmpfs")
        command = ("generate", disk / "out.h5", "--shape", "1500x1500")
        assert "not enough disk space" in gridgemm.refuses(*command, "--compress")
        assert not os.listdir(disk)
        gridgemm(*command)


@pytest.mark.parametrize(("name", "first", "then"), [("out.h5", True, False), ("out.mat", False, True)])
def test_a_resumed_run_may_change_its_mind(gridgemm, name, first, then):
    a, b = integers(600, 300), integers(300, 500)
    save(A=a, B=b)
    command = (*PRODUCT[:-1], name, "--checkpoint", "0", "--report", "report.json")
    stop = injecting(f"0 rename 4 signal {signal.SIGUSR1:d}")
    gridgemm(*command, *["--compress"] * first, wrapper=stop, status=75)
    gridgemm(*command, *["--compress"] * then, "--checkpoint", "60", ranks=2)
    assert load_report()["resumed_fraction"] > 0
    with h5py.File(name) as file:
        assert_same(file["C"][()], np.transpose(a @ b) if name == "out.mat" else a @ b)
        assert file["C"].shuffle == then
    assert set(os.listdir()) == {"in.h5", name, "report.json"}
