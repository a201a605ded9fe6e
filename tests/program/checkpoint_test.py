import bisect
import errno
import json
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from launcher import injecting
from matrices import PRODUCT, assert_same, integers, load, load_report, random, save

FOLDER = Path("out.h5.C.checkpoint")
JOURNAL = FOLDER / "journal.jsonl"
OFTEN = ("--checkpoint", "0", "--report", "report.json")
IN_PLACE = ("--c", "out.h5:/C", "--beta", "2", "--overwrite")
SLOW_GEMM = 'format = 1\nbackend = "cpu"\n[assumed]\nf64 = "0.1 GFLOP/s"\n'
# What version 0.1 writes for an update in place with default options, to its journal and to the output.
NATIVE_OPTIONS = {
    "--alpha": "1",
    "--beta": "2",
    "--math": "native",
    "--moduli": "unset",
    "--op-a": "n",
    "--op-b": "n",
    "--type": "f64",
    "shape": "600x200x300",
    "shapes of datasets": "600x300 and 300x200 and 600x200",
}
NATIVE_MARK = "ca674aaf5df014ef"


def options():
    return json.loads(JOURNAL.read_text().splitlines()[0])["options"]


def saves():
    return [json.loads(line)["done"] for line in JOURNAL.read_text().splitlines()[1:]]


def stop_part_way(gridgemm, *arguments, ranks=1, how=signal.SIGUSR1, rename=4):
    """By default the signal comes at the third save, as the journal is renamed into place once before any."""
    run = gridgemm(*arguments, ranks=ranks, wrapper=injecting(f"0 rename {rename} signal {how:d}"), status=75)
    assert "the same command resumes" in run.stderr


@pytest.fixture
def stopped(gridgemm):
    """An in-place update that was stopped part way: its command, and the result that it should give."""
    a, b, c = integers(600, 300), integers(300, 200), integers(600, 200)
    save(A=a, B=b)
    save("out.h5", C=c)
    command = (*PRODUCT, *OFTEN, *IN_PLACE, "--math", "reproducible")
    stop_part_way(gridgemm, *command, how=signal.SIGTERM)
    assert_same(load(), c)
    return command, a @ b + 2 * c


@pytest.mark.parametrize("shape", [(700, 120, 90), (90, 120, 700)])
def test_it_resumes_on_other_ranks_with_the_same_bits(gridgemm, each_backend, shape):
    m, k, n = shape
    # Only the last rows need many moduli, so slabs that each counted their own would differ.
    a = random(m, k)
    a[-3:] *= 2.0 ** np.linspace(-20, 20, k)
    save(A=a, B=random(k, n))
    gridgemm("multiply", "in.h5:/A", "in.h5:/B", "-o", "whole.h5", "--math", "reproducible")
    stop_part_way(
        gridgemm, *PRODUCT, *OFTEN, "--math", "reproducible", "--memory", "1MiB", "--grid", "1x2", ranks=2
    )
    assert not Path("out.h5").exists()
    done = saves()[-1]
    stdout = gridgemm(*PRODUCT, *OFTEN, "--math", "reproducible", "--grid", "3x1", ranks=3).stdout
    assert "came from a checkpoint" in stdout
    assert load_report()["resumed_fraction"] == pytest.approx(done / 700)
    assert 0 < done < 700
    assert_same(load(), load("whole.h5"))
    assert not FOLDER.exists()


def test_other_options_inputs_and_formats_are_refused_by_name(gridgemm, stopped):
    command, expected = stopped
    assert "with --alpha 1, not 3" in gridgemm.refuses(*command, "--alpha", "3")
    assert "with --math reproducible, not native" in gridgemm.refuses(*command, "--math", "native")
    for name, path in (("B", "in.h5"), ("C", "out.h5")):
        with h5py.File(path, "a") as file:
            file[name][5, 7] += 1
        assert f"other values of {name} than {path}:/{name}" in gridgemm.refuses(*command)
        with h5py.File(path, "a") as file:
            file[name][5, 7] -= 1
    journal = JOURNAL.read_text()
    JOURNAL.write_text(journal.replace('"gridgemm_checkpoint":1', '"gridgemm_checkpoint":2'))
    assert "has format 2" in gridgemm.refuses(*command)
    JOURNAL.write_text(journal)
    gridgemm(*command)
    assert load_report()["resumed_fraction"] > 0
    assert_same(load(), expected)


def test_a_native_checkpoint_resumes_under_the_default_and_stays_native(gridgemm):
    a, b, c = integers(600, 300), integers(300, 200), integers(600, 200)
    save(A=a, B=b)
    save("out.h5", C=c)
    # By these rates the default would multiply residues.
    Path("slow.toml").write_text(SLOW_GEMM)
    command = (*PRODUCT, *OFTEN, *IN_PLACE, "--machine", "slow.toml")
    stop_part_way(gridgemm, *command, "--math", "native")
    assert options() == NATIVE_OPTIONS
    assert "with --math native, not fast" in gridgemm.refuses(*command, "--tolerance", 1e-9)
    stop_part_way(gridgemm, *command, rename=1)
    assert options() == NATIVE_OPTIONS
    gridgemm(*command)
    assert load_report()["resumed_fraction"] > 0
    assert load_report()["math"] == "native"
    assert_same(load(), a @ b + 2 * c)
    with h5py.File("out.h5") as file:
        assert file["C"].attrs["checkpoint_update"] == NATIVE_MARK
    assert "already holds this very update" in gridgemm.refuses(*command)
    gridgemm(*command, "--alpha", 2)
    assert load_report()["math"] == "fast"


@pytest.mark.parametrize(
    ("first", "then", "cause"),
    [
        ((), ("--tolerance", 1e-9), "with --tolerance unset, not 1e-09"),
        ((), ("--math", "native"), "with --math fast, not native"),
        (("--tolerance", 1e-9), (), "with --tolerance 1e-09, not unset"),
        (("--tolerance", 1e-9), ("--tolerance", 1e-8), "with --tolerance 1e-09, not 1e-08"),
    ],
)
def test_another_accuracy_is_refused(gridgemm, first, then, cause):
    save(A=integers(600, 300), B=integers(300, 200))
    stop_part_way(gridgemm, *PRODUCT, *OFTEN, *first)
    assert cause in gridgemm.refuses(*PRODUCT, *OFTEN, *then)
    gridgemm(*PRODUCT, *OFTEN, *first)
    assert load_report()["resumed_fraction"] > 0


def test_a_torn_checkpoint_falls_back_to_the_last_whole_state(gridgemm, stopped, tmp_path_factory):
    command, expected = stopped
    done, result = saves(), FOLDER / "result.h5"

    def cut(path, length):
        path.write_bytes(path.read_bytes()[:length])

    def spoil_second_save():
        with h5py.File(result, "a") as file:
            file["C"][done[0], 3] += 1

    def cut_after_second_save():
        with h5py.File(result) as file:
            start = file["C"].id.get_offset()
        cut(result, start + done[1] * 200 * 8)

    saved = tmp_path_factory.mktemp("saved")
    shutil.copytree(".", saved, dirs_exist_ok=True)
    cuts_of_the_journal = [lambda: cut(JOURNAL, -9), lambda: cut(JOURNAL, 30)]  # which records no lost save
    for tear, whole in [
        *zip(cuts_of_the_journal, (done[-2], 0), strict=True),
        (spoil_second_save, done[0]),
        (cut_after_second_save, done[1]),
        (lambda: cut(result, 50), 0),
        (result.unlink, 0),
    ]:
        shutil.copytree(saved, ".", dirs_exist_ok=True)
        tear()
        stderr = gridgemm(*command, "--checkpoint", "60").stderr
        assert ("is damaged" in stderr) == (tear not in cuts_of_the_journal)
        assert load_report()["resumed_fraction"] == pytest.approx(whole / 600)
        assert_same(load(), expected)


def test_an_update_in_place_is_applied_once_wherever_its_last_run_ended(gridgemm, stopped):
    command, expected = stopped
    journal = JOURNAL.read_text()
    gridgemm(*command)
    assert "already holds this very update" in gridgemm.refuses(*command)
    FOLDER.mkdir()  # as if it had been killed just after the result was put in place
    JOURNAL.write_text(journal)
    gridgemm(*command)
    assert load_report()["resumed_fraction"] == 1
    assert load_report()["verified"]
    assert not FOLDER.exists()
    assert_same(load(), expected)
    gridgemm(*command, "--alpha", "0")  # another update
    assert_same(load(), 2 * expected)


def test_an_update_that_was_begun_in_the_other_order_goes_on_in_it(gridgemm):
    """Version 0.1 stored an update in the order of the options, as a result from another C is stored."""
    a, b = integers(600, 300), integers(300, 200)
    save(A=a, B=b)
    save("turned.h5", A=a.T, B=b.T)
    gridgemm("multiply", "turned.h5:A", "turned.h5:B", "-o", "out.h5", "--column-major")
    shutil.copy("out.h5", "copy.h5")
    stop_part_way(gridgemm, *PRODUCT, *OFTEN, "--c", "copy.h5:C", *IN_PLACE[2:])
    gridgemm(*PRODUCT, *OFTEN, *IN_PLACE)
    assert load_report()["resumed_fraction"] > 0
    assert_same(load(), 3 * a @ b)


def test_a_result_that_replaced_an_operand_is_known_by_its_checkpoint(gridgemm):
    a, b = integers(600, 300), integers(300, 300)
    save(B=b)
    save("out.h5", C=a)
    command = ("multiply", "out.h5:C", "in.h5:B", "-o", "out.h5:C", "--overwrite", *OFTEN)
    stop_part_way(gridgemm, *command)
    journal = JOURNAL.read_text()
    gridgemm(*command)
    FOLDER.mkdir()
    JOURNAL.write_text(journal)
    gridgemm(*command)
    assert_same(load(), a @ b)


def test_a_result_that_cannot_be_placed_stays_though_no_save_fell_due(gridgemm):
    a, b = integers(60, 30), integers(30, 20)
    save(A=a, B=b)
    command = (*PRODUCT, "--checkpoint", 600, "--report", "report.json")
    with gridgemm.paused(*command, status=1) as late:
        save("out.h5", C=a)
    assert_same(load(late.said.split()[-1]), a @ b)
    gridgemm(*command, "--overwrite")
    assert load_report()["resumed_fraction"] == 1
    assert_same(load(), a @ b)


def test_a_failing_disk_neither_loses_a_checkpoint_nor_hides_an_update(gridgemm, stopped):
    command, expected = stopped
    stderr = gridgemm(*command, wrapper=injecting(f"0 pwrite 1 fail {errno.ENOSPC}"), status=1).stderr
    assert "No space left" in stderr
    gridgemm(*command)
    assert load_report()["resumed_fraction"] > 0

    def is_never_made(nth):
        with gridgemm.start(*command, wrapper=injecting(f"0 peek {nth} fail {errno.EIO}")) as process:
            _, stderr = process.communicate()
        assert_same(load(), expected)
        assert ("rank 0 on" if "file read failed" in stderr else "gridgemm: ") in stderr
        return "injected" not in stderr

    # This homes in on the last small read, which is of the mark that the update left.
    assert 0 < bisect.bisect(range(1, 64), False, key=is_never_made) < 63


def test_an_empty_product_needs_no_slab(gridgemm):
    save(A=np.zeros((0, 4)), B=np.zeros((4, 5)))
    gridgemm(*PRODUCT, *OFTEN)
    assert load().shape == (0, 5)
