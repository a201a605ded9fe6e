"""Runs the program as a user would, under a time limit."""

import contextlib
import os
import subprocess
import threading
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
}


def injecting(fault):
    """A wrapper that makes one library call go wrong; see tests/faults/inject.cpp."""
    library = PROGRAM.parent / "libinject.so"
    return ("env", f"LD_PRELOAD={library if library.exists() else library.name}", f"INJECT={fault}")


class Launcher:
    """Launches in `folder`. `backend`, unless None, is added to each command."""

    def __init__(self, folder, scratch, backend):
        self.folder = folder
        self.backend = backend
        # Jobs that start together race to make Open MPI's folder under TMPDIR, so each test has its own.
        self.environment = MPI_SETTINGS | dict(os.environ) | {"TMPDIR": str(scratch)}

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
