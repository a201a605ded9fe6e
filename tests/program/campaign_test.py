"""Random jobs meet random faults, and are then run again. To see the counts of a long campaign:

GRIDGEMM_CAMPAIGN_RUNS=200 GRIDGEMM_CAMPAIGN_SEED=1 pytest -s tests/program/campaign_test.py

A run depends only on the seed and its number, but for timing; GRIDGEMM_CAMPAIGN_FIRST skips those before it.
"""

import contextlib
import json
import os
import shutil
import time
from collections import Counter
from errno import EIO, ENOMEM, ENOSPC, EOPNOTSUPP
from pathlib import Path
from random import Random
from signal import SIGKILL, SIGSTOP, SIGUSR1

import h5py
import numpy as np
from disks import fill, small_disk
from launcher import await_state, injecting, ranks_of, resume
from matrices import PRODUCT, assert_same, integers, load, load_report, random, save

FAULTS = ["kill one", "kill all", "stop one", "full disk", "real full disk", "error", "spoil", "warning"]
RUNS = int(os.environ.get("GRIDGEMM_CAMPAIGN_RUNS", len(FAULTS)))
SEED = int(os.environ.get("GRIDGEMM_CAMPAIGN_SEED", 3))  # its first runs resume often
FIRST = int(os.environ.get("GRIDGEMM_CAMPAIGN_FIRST", 0))

JOURNAL = Path("out.h5.C.checkpoint/journal.jsonl")
LIMIT = 60  # seconds; only a stopped rank gets a --timeout that is shorter


class Run:
    """One job, in the current folder."""

    def __init__(self, gridgemm, dice):
        self.gridgemm, self.dice = gridgemm, dice
        self.ranks = dice.randint(1, 4)
        self.checkpoint = dice.random() < 0.7
        math = dice.choice(["native", "native", "fast", "reproducible", "reproducible"])
        kind = dice.choice(["f32", "f64", "f64"] + ["c128"] * (math == "reproducible"))
        m, n = dice.sample([dice.randint(300, 700), dice.randint(40, 200)], 2)
        k = dice.randint(20, 200)
        self.problem = ("--shape", f"{m}x{n}x{k}", "--type", kind, "--math", math)
        # Real values show whether the bits are the same. Whole ones are exact in any order.
        values = random if math == "reproducible" else integers
        a, b, c = values(m, k, kind), values(k, n, kind, 1), values(m, n, kind, 2)
        save(A=a, B=b)
        self.inputs = Path("in.h5").read_bytes()

        in_place = dice.random() < 0.5
        self.old = {"C": c} if in_place or dice.random() < 0.3 else {}
        if dice.random() < 0.5:
            self.old["other"] = a
        if self.old:
            save("out.h5", **self.old)
        self.flags = ["--math", math, "--overwrite", *(["--c", "out.h5:/C", "--beta", 2] * in_place)]
        self.expected = a @ b + 2 * c * in_place
        if math == "reproducible":
            gridgemm(*PRODUCT[:-1], "whole.h5", *self.flags)
            whole = load("whole.h5")
            np.testing.assert_allclose(whole, self.expected, atol=1e4 * np.finfo(whole.dtype).eps, rtol=0)
            self.expected = whole
        self.flags += ["--checkpoint", 0] * self.checkpoint

    def command(self, ranks):
        """With a plan of its own each time."""
        dice = self.dice
        grids = [(p, q, ranks // (p * q)) for p in range(1, 5) for q in range(1, 5) if ranks % (p * q) == 0]
        plan = ["--grid", "x".join(map(str, dice.choice(grids))), "--tile", dice.choice([8, 16, 32, 64])]
        options = dice.choice([[], ["--memory"], ["--memory", "--host-memory"]])

        def caps(size):
            return [f"{option}={size}" for option in options]

        def fits(size):
            with self.gridgemm.start(
                "plan", *self.problem, "--workers", ranks, *plan, *caps(size)
            ) as process:
                process.communicate()
            return process.returncode == 0

        # The data may need more moduli than `plan` assumes.
        return *PRODUCT, *self.flags, *plan, *caps(next(filter(fits, 2 ** np.arange(18, 30))) * 3 // 2)

    def choose(self, fault):
        """What to inject. Where the test must act itself, the shim says when."""
        dice = self.dice
        rank = dice.randrange(self.ranks)

        def nth(most):
            return int(most ** dice.random())

        gemm = f"{rank} cblas {nth(12)}"
        writes = [
            f"0 pwrite {nth(40)}",
            f"{rank} pwrite {nth(12)}",
            f"0 fsync {nth(2 + 20 * self.checkpoint)}",
        ]
        if self.checkpoint:
            writes += [f"{rank} fdatasync {1 + nth(6)}", f"0 rename {2 + nth(6)}"]
        moment = dice.choice([gemm, *writes])
        errors = [f"{call} fail {EIO}" for call in (f"{rank} pread {nth(10)}", f"{rank} peek {nth(200)}")]
        errors.append(f"{rank} mmap {nth(4)} fail {ENOMEM}")
        return {
            "kill one": dice.choice([f"{moment} sleep 0", f"{moment} signal {SIGKILL:d}"]),
            "kill all": f"{moment} sleep 0",
            "stop one": f"{moment} signal {SIGSTOP:d}",
            "full disk": f"{dice.choice([*writes, '0 fallocate 1'])} break {ENOSPC}",
            "real full disk": f"0 fallocate 1 break {EOPNOTSUPP} {gemm} signal {SIGSTOP:d}",
            "error": dice.choice([*errors, f"{dice.choice(writes)} fail {EIO}"]),
            "spoil": f"{gemm} spoil 100",
            "warning": f"{moment} signal {SIGUSR1:d}",
        }[fault]

    def suffer(self, fault):
        """Runs with the fault. Returns whether that struck, and the exit status."""
        if fault == "stop one":
            self.ranks = max(self.ranks, 2)  # someone must be left to notice
        injected = self.choose(fault)
        command = (*self.command(self.ranks), "--quiet", "--timeout", 1.5 if fault == "stop one" else 600)
        victim, delay, leave = self.dice.random(), 0.02 * self.dice.random() ** 2, self.dice.randrange(2**17)
        self.log = f"{self.ranks} ranks, {injected}: {command}\n"
        due = 2 if fault == "real full disk" else 1
        ranks, ballast = [], None
        with self.gridgemm.start(
            *command, ranks=self.ranks, wrapper=injecting(injected), limit=LIMIT
        ) as process:
            for line in process.stderr:
                self.log += line
                if "injected into process" not in line or (due := due - 1) != 0:
                    continue
                ranks = ranks_of(process)
                if fault == "real full disk":
                    ballast = fill(Path.cwd(), leave)
                    resume(int(line.split()[-1]))
                elif injected.endswith("sleep 0") and ranks:
                    time.sleep(delay)
                    for pid in ranks if fault == "kill all" else [ranks[int(victim * len(ranks))]]:
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(pid, SIGKILL)
            process.wait()
        assert await_state(ranks, "Z", 10), "a rank has outlived its job"
        if ballast:
            ballast.unlink()
        return due <= 0, process.returncode

    def is_finished(self):
        """The output must hold the result or what it held before, and all else must be as it was."""
        assert Path("in.h5").read_bytes() == self.inputs
        found = {}
        if Path("out.h5").exists():
            with h5py.File("out.h5") as file:
                found = {name: file[name][()] for name in file}
        finished = np.array_equal(found.get("C"), self.expected)
        wanted = self.old | {"C": self.expected} if finished else self.old
        assert found.keys() == wanted.keys()
        for name, values in wanted.items():
            assert_same(found[name], values)
        return finished

    def repeat(self, finished):
        """Runs the same command on any number of ranks. Returns how that went."""
        lines = JOURNAL.read_text().splitlines()[1:] if JOURNAL.exists() else []
        saved = json.loads(lines[-1])["done"] / max(self.expected.shape) if lines else 0
        ranks = self.dice.randint(1, 4)
        command = (*self.command(ranks), "--report", "report.json")
        self.log += f"again on {ranks} ranks: {command}\n"
        if finished and not JOURNAL.exists() and "--beta" in command:
            assert "already holds this very update" in self.gridgemm(*command, ranks=ranks, status=2).stderr
            return "refused as done"
        self.gridgemm(*command, ranks=ranks, limit=LIMIT)
        assert not JOURNAL.parent.exists()
        assert not list(Path().glob(".out.h5.gridgemm-??????"))
        resumed = load_report()["resumed_fraction"]
        # Only a spoilt disk loses what was saved, and a kill can spoil the unfinished file's header.
        assert resumed <= saved + 1e-9
        if resumed < saved - 1e-9:
            return "redone in part"
        return "resumed" if resumed > 0 else "redone"

    def outcome(self, fault):
        struck, status = self.suffer(fault)
        finished = self.is_finished()
        assert finished or status != 0, "it reported success, and gave no result"
        assert struck or status == 0, "it failed with no fault"
        if status != 0 and "kill" not in fault and fault != "warning":
            # HDF5 1.10 crashes if the disk fails inside H5Ocopy, and Open MPI then prints the stack.
            assert "gridgemm: " in self.log or "H5Ocopy" in self.log
        if status == 0:
            return "unharmed" if struck else "not reached"
        if finished and not self.checkpoint:
            return "already in place"
        outcome = self.repeat(finished)
        assert self.is_finished()
        return outcome


def test_no_fault_hangs_a_job_or_leaves_anything_wrong(gridgemm, tmp_path, monkeypatch):
    gridgemm.environment["OMPI_MCA_odls_base_sigkill_timeout"] = "0"
    counts = Counter()
    with small_disk() as disk:
        faults = [fault for fault in FAULTS if disk or fault != "real full disk"]
        for number in range(FIRST, FIRST + RUNS):
            fault = faults[number % len(faults)]
            gridgemm.folder = disk if fault == "real full disk" else tmp_path
            monkeypatch.chdir(gridgemm.folder)
            for path in Path().iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            run = Run(gridgemm, Random(f"{SEED} {number}"))
            try:
                counts[fault, run.outcome(fault)] += 1
            except AssertionError as error:
                raise AssertionError(f"run {number} of seed {SEED}, {fault}: {run.log}") from error

    for fault in faults:
        print(f"\n{fault:15}", {outcome: n for (kind, outcome), n in counts.items() if kind == fault}, end="")
    outcomes = Counter(outcome for _, outcome in counts.elements())
    print(f"\n{'all':15}", dict(outcomes))
    assert outcomes["resumed"] + outcomes["redone"] >= RUNS / 2, "too few faults came in mid-run"
    assert outcomes["resumed"] >= RUNS / 8
    assert outcomes["redone in part"] <= RUNS / 20
