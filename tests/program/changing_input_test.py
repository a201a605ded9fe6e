"""An input that changes during a run ends it. One that only loses its name does not."""

import contextlib
import os
from pathlib import Path
from signal import SIGSTOP

import h5py
import numpy as np
import pytest
from launcher import injecting, resume
from matrices import PRODUCT, assert_same, integers, load, load_report, save

A, B = integers(1200, 100), integers(100, 100)
STREAMED = ("--memory", "200KiB", "--host-memory", "200KiB")
COLLECTIVE = ("--grid", "1x2", "--algorithm", "stationary-c", "--tile", 50)  # in stretches of 400 bytes
CHECKPOINTED = (*PRODUCT, *STREAMED, "--checkpoint", 0, "--report", "report.json")


def store(kind):
    """Saves in.h5:/A, and returns the file that holds its last rows."""
    save(B=B)
    with h5py.File("in.h5", "a") as file:
        if kind == "link":
            save("data.h5", A=A)
            file["A"] = h5py.ExternalLink("data.h5", "A")
        elif kind == "virtual":
            layout = h5py.VirtualLayout(A.shape, "f8")
            for path, rows in ("top.h5", np.s_[:1000]), ("data.h5", np.s_[1000:]):
                save(path, A=A[rows])
                layout[rows] = h5py.VirtualSource(path, "A", A[rows].shape)
            file.create_virtual_dataset("A", layout)
        elif kind == "group":
            file.update({f"A/{i}": A[100 * i : 100 * i + 100] for i in range(12)})
        else:
            options = {
                "plain": {},
                "gzip": {"compression": "gzip", "chunks": (200, 100)},
                "raw": {"external": "data.bin"},
            }
            file.create_dataset("A", data=A, **options[kind])
    return {"link": "data.h5", "virtual": "data.h5", "raw": "data.bin"}.get(kind, "in.h5")


def truncate(path):
    os.truncate(path, os.path.getsize(path) * 3 // 4)


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(os.path.getsize(path) * 3 // 4)
        file.write(bytes(8000))


def rerun(path):
    """h5py empties the file, and only then finds that it is locked."""
    with contextlib.suppress(OSError):
        h5py.File(path, "w").close()


def replace(path):
    save("new.h5", A=np.ones_like(load(path, "A")))
    os.rename("new.h5", path)


def run(gridgemm, meanwhile, *arguments, at="0 pread 1", ranks=1):
    """Stops a rank at a call while `meanwhile` runs. Returns the exit status and the messages."""
    wrapper = injecting(f"{at} signal {SIGSTOP:d}")
    with gridgemm.start(*arguments, ranks=ranks, wrapper=wrapper) as process:
        stopped = next(line for line in process.stderr if line.startswith("injected"))
        meanwhile()
        resume(int(stopped.split()[-1]))
        messages = process.stderr.read()
        return process.wait(), messages


@pytest.mark.parametrize(
    ("kind", "change", "options", "ranks", "at"),
    [
        ("plain", truncate, (), 1, "0 pread 1"),
        ("plain", overwrite, STREAMED, 1, "0 cblas 1"),
        ("plain", rerun, (), 2, "1 pread 1"),
        ("plain", truncate, COLLECTIVE, 2, "0 pread 1"),
        ("plain", overwrite, COLLECTIVE, 2, "0 pread 1"),
        ("gzip", overwrite, (), 2, "1 pread 1"),
        ("gzip", truncate, STREAMED, 1, "0 pread 1"),
        ("group", overwrite, (), 1, "0 pread 2"),
        ("link", rerun, STREAMED, 2, "1 cblas 1"),
        ("virtual", truncate, STREAMED, 1, "0 cblas 1"),
        ("virtual", overwrite, (), 1, "0 pread 1"),
        ("raw", truncate, STREAMED, 2, "1 cblas 1"),
        ("raw", overwrite, STREAMED, 1, "0 cblas 1"),
        ("raw", os.remove, STREAMED, 1, "0 cblas 1"),
    ],
)
def test_a_change_ends_the_run_and_is_named(gridgemm, kind, change, options, ranks, at):
    path = store(kind)
    status, messages = run(gridgemm, lambda: change(path), *PRODUCT, *options, at=at, ranks=ranks)
    assert status == 2, messages
    assert f"{path} was {'removed' if change is os.remove else 'changed'} while" in messages
    assert "HDF5-DIAG" not in messages
    assert not Path("out.h5").exists()


def test_verify(gridgemm):
    store("plain")
    save("out.h5", C=A @ B)
    status, messages = run(gridgemm, lambda: overwrite("out.h5"), "verify", "in.h5:A", "in.h5:B", "out.h5:C")
    assert status == 2
    assert "out.h5 was changed" in messages


def test_a_checkpoint_holds_nothing_from_changed_values(gridgemm):
    store("plain")
    whole = Path("in.h5").read_bytes()
    status, messages = run(gridgemm, lambda: overwrite("in.h5"), *CHECKPOINTED, at="0 rename 3")
    assert status == 2
    assert "in.h5 was changed" in messages
    Path("in.h5").write_bytes(whole)
    gridgemm(*CHECKPOINTED)
    assert 0 < load_report()["resumed_fraction"] < 1
    assert_same(load(), A @ B)


@pytest.mark.parametrize("change", [replace, os.remove])
@pytest.mark.parametrize(("kind", "ranks"), [("plain", 2), ("link", 1), ("virtual", 1), ("virtual", 2)])
def test_the_file_that_was_opened_is_read_to_the_end(gridgemm, kind, ranks, change):
    path = store(kind)
    status, messages = run(gridgemm, lambda: change(path), *PRODUCT, *STREAMED, at="0 cblas 1", ranks=ranks)
    assert status == 0, messages
    assert_same(load(), A @ B)


@pytest.mark.parametrize("kind", ["plain", "virtual"])
def test_another_job_may_add_its_result_to_an_input(gridgemm, kind):
    other = (*PRODUCT[:-1], store(kind) + ":/other")
    status, messages = run(gridgemm, lambda: gridgemm(*other), *PRODUCT, *STREAMED, at="0 cblas 1")
    assert status == 0, messages
    assert_same(load(), A @ B)
