"""Jobs that meet at one output, on file systems whose locks work, are local to a node, or are missing."""

import contextlib
import os
import signal
import time
from pathlib import Path

import h5py
import pytest
from launcher import injecting, preloading
from matrices import PRODUCT, assert_same, integers, load, save

A, B, C = integers(600, 30), integers(30, 20), integers(600, 20)
UPDATE = (*PRODUCT, "--c", "out.h5:C", "--beta", 1, "--overwrite")
OTHER = ("multiply", "in.h5:A", "in.h5:B", "-o", "out.h5:other")
FILE_SYSTEMS = pytest.mark.parametrize("system", [(), ("beegfs",), ("no_locks",)], ids=str)


@pytest.fixture(autouse=True)
def inputs(gridgemm):
    save(A=A, B=B)


def hidden():
    return sorted(Path().glob(".*"))


def age(seconds):
    for path in Path().rglob("*"):
        if "lock." in path.name or "update-" in path.name:
            os.utime(path, (time.time() - seconds,) * 2)


@FILE_SYSTEMS
def test_updates_of_one_dataset_take_turns(gridgemm, system):
    save("out.h5", C=C)
    with contextlib.ExitStack() as later:
        with gridgemm.paused(*UPDATE, beside=system, wrapper=["NODE=first"]):
            second = later.enter_context(
                gridgemm.start(*UPDATE, "--alpha", 10, ranks=2, wrapper=preloading(*system))
            )
            assert "Waiting for another job that is updating out.h5" in second.stderr.readline()
        assert second.wait() == 0, second.stderr.read()
    assert_same(load(), 11 * A @ B + C)
    assert not hidden()


@FILE_SYSTEMS
def test_many_updates_all_count(gridgemm, system):
    save("out.h5", C=C, D=C)
    with contextlib.ExitStack() as stack:
        jobs = []
        for i, name in enumerate("CDCDCD"):
            update = [*UPDATE, "--c", f"out.h5:{name}", "-o", f"out.h5:{name}", "--alpha", 2**i, "-q"]
            node = [*preloading(*system), f"NODE=node{i}", f"TMPDIR={gridgemm.environment['TMPDIR']}/{i}"]
            jobs.append(stack.enter_context(gridgemm.start(*update, wrapper=node)))
        assert [job.wait() for job in jobs] == [0] * 6, [job.stderr.read() for job in jobs]
    assert_same(load(), 21 * A @ B + C)
    assert_same(load(name="D"), 42 * A @ B + C)


def test_an_update_does_not_undo_what_replaced_its_dataset_meanwhile(gridgemm):
    save("out.h5", C=C)
    with gridgemm.paused(*UPDATE, status=1) as late:
        gridgemm(*PRODUCT, "--overwrite", "--alpha", 2)
    assert "changed it since it was read" in late.said
    assert_same(load(), 2 * A @ B)
    assert_same(load(late.said.split()[-1]), A @ B + C)


@FILE_SYSTEMS
@pytest.mark.parametrize("node", ["first", "second"])
def test_a_live_result_is_left_alone_though_its_job_is_suspended(gridgemm, system, node):
    with gridgemm.paused(*PRODUCT, beside=system, wrapper=["NODE=first"]):
        age(3600)
        gridgemm(*OTHER, wrapper=(*preloading(*system), f"NODE={node}"))
    for name in ("C", "other"):
        assert_same(load(name=name), A @ B)
    assert not hidden()


def test_a_job_that_died_on_another_node_is_outlived(gridgemm):
    save("out.h5", C=C)
    dying = (*injecting(f"0 cblas 1 signal {signal.SIGKILL:d}", beside=["beegfs"]), "NODE=gone")
    gridgemm(*UPDATE, wrapper=dying, status=-signal.SIGKILL)
    age(60)
    gridgemm(*UPDATE)
    assert_same(load(), A @ B + C)
    assert [path.is_dir() for path in hidden()] == [True]
    age(8 * 24 * 3600)
    gridgemm(*OTHER)
    assert not hidden()


def test_a_job_that_was_taken_for_dead_loses_no_update(gridgemm):
    save("out.h5", C=C)
    with gridgemm.paused(*UPDATE, beside=["beegfs"], wrapper=["NODE=first"], status=1) as late:
        age(60)
        gridgemm(*UPDATE, "--alpha", 10)
    assert_same(load(), 10 * A @ B + C)
    assert_same(load(late.said.split()[-1]), A @ B + C)


def test_a_job_that_was_taken_for_dead_leaves_the_checkpoint_to_its_successor(gridgemm):
    command = (*PRODUCT, "--checkpoint", 600)
    with contextlib.ExitStack() as later:
        with gridgemm.paused(*command, beside=["no_locks"], status=1) as first:
            age(60)
            later.enter_context(gridgemm.paused(*command, beside=["no_locks"]))
        assert "another job has taken over" in first.said
        assert "is kept" not in first.said
        assert not Path("out.h5").exists()
    assert_same(load(), A @ B)


@FILE_SYSTEMS
def test_what_a_job_on_this_node_left_goes_at_once(gridgemm, system):
    save("out.h5", C=C)
    dying = injecting(f"0 cblas 1 signal {signal.SIGKILL:d}", beside=system)
    gridgemm(*UPDATE, wrapper=dying, status=-signal.SIGKILL)
    assert hidden()
    assert "Waiting" not in gridgemm(*UPDATE, wrapper=preloading(*system)).stderr
    assert not hidden()


@pytest.mark.parametrize("flags", [(), ("--compress",), ("--checkpoint", 0)], ids=str)
def test_results_are_put_in_place_on_beegfs(gridgemm, flags):
    gridgemm(*PRODUCT, *flags, ranks=2, wrapper=preloading("beegfs"))
    gridgemm(*UPDATE, *flags, ranks=2, wrapper=preloading("beegfs"))
    gridgemm(*OTHER, *flags, ranks=2, wrapper=preloading("beegfs"))
    with h5py.File("out.h5") as file:
        assert_same(file["C"][()], 2 * A @ B)
        assert_same(file["other"][()], A @ B)
    assert sorted(os.listdir()) == ["in.h5", "out.h5"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_another_users_files_stay(gridgemm):
    theirs = [Path(".out.h5.gridgemm-lock"), Path(".out.h5.gridgemm-lock.0badc0de.1.000000")]
    for path in theirs:
        path.touch()
        os.chown(path, 12345, 12345)
    age(60)
    gridgemm(*PRODUCT, wrapper=preloading("no_locks"))
    assert hidden() == theirs
