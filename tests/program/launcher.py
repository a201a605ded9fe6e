"""Runs the program as a user would, under a time limit."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GRIDGEMM", ROOT / "build/gridgemm")).resolve()
TIME_LIMIT = 120

MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    # Open MPI 5
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_memory": "^patcher",  # which would overwrite the mmap of tests/faults
    # MPICH
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",  # or waiting ranks spin
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "20",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}
# These halve the cost of a short launch. The tests of the installed program start one rank the usual way.
QUICK_START = {
    "OMPI_MCA_ess_singleton_isolated": "1",  # no daemon beside a lone rank
    "HWLOC_PLUGINS_PATH": "/nonexistent",
    "OPENBLAS_THREAD_TIMEOUT": "4",  # idle threads do not spin
}


@functools.cache
def open_mpi_series():
    """Such as 4, or 0 if the mpirun on PATH is another MPI's."""
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True).stdout
    found = re.search(r"\(Open MPI\) (\d+)", version)
    return int(found[1]) if found else 0


def preloading(*names):
    """A wrapper that loads libraries of tests/faults, from beside the program or from the library path."""
    libraries = [PROGRAM.parent / f"lib{name}.so" for name in names]
    return ("env", "LD_PRELOAD=" + ":".join(str(x) if x.exists() else x.name for x in libraries))


def injecting(*faults, beside=()):
    """A wrapper that makes library calls go wrong; see tests/faults/inject.cpp."""
    return (*preloading("inject", *beside), f"INJECT={' '.join(faults)}")


def await_fault(process):
    """Standard error up to the first fault."""
    stderr = ""
    while "injected" not in stderr:
        line = process.stderr.readline()
        assert line, f"the fault never came:\n{stderr}"
        stderr += line
    return stderr


def state_of(pid):
    """A process's state as a letter, and its parent. One that is gone counts as a zombie."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except (OSError, ValueError):
        return "Z", 0
    return state, int(parent)


def await_state(pids, state, seconds):
    """Whether all the processes are in that state, or dead, within that time."""
    deadline = time.monotonic() + seconds
    while any(state_of(pid)[0] not in (state, "Z") for pid in pids):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def resume(pid):
    """Continues a process that is about to stop itself."""
    assert await_state([pid], "T", 10)
    os.kill(pid, signal.SIGCONT)


def ranks_of(process):
    """The ids of the ranks that a launch has now."""
    if process.args[0] != "mpirun":
        return [process.pid]
    parents = {int(pid): state_of(pid)[1] for pid in os.listdir("/proc") if pid.isdigit()}
    starters = [process.pid]
    if not open_mpi_series():  # MPICH's mpirun starts a proxy, which starts the ranks
        starters = [pid for pid, parent in parents.items() if parent == process.pid]
    return sorted(pid for pid, parent in parents.items() if parent in starters)


class Launcher:
    """Launches in `folder`. `backend`, unless None, is added to each command."""

    def __init__(self, folder, scratch, backend):
        self.folder = folder
        self.backend = backend
        # Jobs that start together race to make Open MPI's folder under TMPDIR, so each test has its own.
        self.environment = MPI_SETTINGS | QUICK_START | dict(os.environ) | {"TMPDIR": str(scratch)}

    @contextlib.contextmanager
    def start(self, *arguments, ranks=1, wrapper=(), limit=TIME_LIMIT, **streams):
        """Yields the running process. One rank runs without mpirun. `wrapper` goes before the program."""
        mpirun = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
        backend = ["--backend", self.backend] if self.backend else []
        command = [*mpirun, *wrapper, PROGRAM, *map(str, arguments), *backend]
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | streams
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, errors="replace", **streams
        ) as process:
            # mpirun takes its ranks down on SIGTERM, and would strand them on SIGKILL.
            alarms = [threading.Timer(limit, process.terminate), threading.Timer(limit + 10, process.kill)]
            for alarm in alarms:
                alarm.start()
            try:
                yield process
                assert not alarms[0].finished.is_set(), f"no end after {limit} s: {command}"
            finally:
                process.terminate()
                process.wait()
                for alarm in alarms:
                    alarm.cancel()

    def __call__(self, *arguments, status=0, **options):
        """Runs to the end, and expects `status`."""
        with self.start(*arguments, **options) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == status, f"{process.args}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    @contextlib.contextmanager
    def paused(self, *arguments, at="cblas 1", faults=(), beside=(), wrapper=(), status=0, **options):
        """Stops rank 0 at that call. Afterwards it goes on, and must end with `status`, leaving `said`."""
        wrapper = (*injecting(f"0 {at} signal {signal.SIGSTOP:d}", *faults, beside=beside), *wrapper)
        with self.start(*arguments, wrapper=wrapper, **options) as process:
            process.first_rank = int(await_fault(process).split()[-1])
            assert await_state([process.first_rank], "T", 10)
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.first_rank, signal.SIGCONT)
            process.said = process.stderr.read()
            assert process.wait() == status, process.said

    def refuses(self, *arguments, status=2, **options):
        """Expects one message, no HDF5 stack dump, and no file made or changed. Returns the message."""
        before = self.files()
        stderr = self(*arguments, status=status, **options).stderr
        assert stderr.count("gridgemm: ") == 1, stderr
        assert "HDF5-DIAG" not in stderr
        assert "MPI_ABORT" not in stderr
        assert self.files() == before
        return stderr[stderr.index("gridgemm: ") :].split("\n-----")[0]  # mpirun adds its own notice

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}
