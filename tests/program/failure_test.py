"""A failure ends the whole job, says where it was, and harms no file. Honest work is left alone."""

import fcntl
import os
import re
import socket
import time
from errno import EIO, ENOMEM, ENOSPC, EOPNOTSUPP
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from disks import fill, small_disk
from launcher import await_fault, await_state, injecting, open_mpi_series, ranks_of, resume
from matrices import PRODUCT, assert_same, integers, load, save

A, B, C = integers(600, 100), integers(100, 100), integers(600, 100)
UPDATE = (*PRODUCT, "--c", "out.h5:/C", "--beta", 2, "--overwrite")
ROWS = ("--grid", "2x1", "--algorithm", "stationary-c")  # each rank reads and writes on its own
COLUMNS = ("--grid", "1x2", "--algorithm", "stationary-c", "--tile", 50)  # through collective MPI-IO
STREAMED = ("--memory", "200KiB", "--host-memory", "200KiB")
TIMEOUT = 1.5
FOREVER = 10**6

NCCL = ("--transport", "nccl", "--devices", 0, "--grid", "2x2", "--algorithm", "stationary-c", "--tile", 25)
OWN_HOST = ("sh", "-c", 'NCCL_HOSTID=rank-$OMPI_COMM_WORLD_RANK exec "$@"', "own-host")


def after_a_heartbeat(where, action):
    """Of a rank that falls silent, the others know only the phase that it last told them."""
    return f"{where} sleep 500 {where} {action}"


class Job:
    """An update in place, in a file that holds another dataset too."""

    def __init__(self, gridgemm):
        self.gridgemm = gridgemm
        # Between SIGTERM and SIGKILL mpirun waits this many seconds.
        gridgemm.environment["OMPI_MCA_odls_base_sigkill_timeout"] = "0"
        save(A=A, B=B)
        save("out.h5", C=C, other=B)
        self.before = gridgemm.files()

    def leave_the_ending_to_the_ranks(self):
        """Open MPI 4 then ignores a death, and MPI_Abort too, and its exit status means nothing."""
        if open_mpi_series() != 4:
            pytest.skip("only Open MPI 4 lets the other ranks go on")
        self.gridgemm.environment["OMPI_MCA_orte_enable_recovery"] = "1"

    def fails(self, fault, *flags, ranks=2, status=1, within=15, meanwhile=None):
        """Expects the end within so many seconds of the fault, with `status` unless that is None."""
        wrapper = (*(OWN_HOST if "nccl" in flags else ()), *injecting(fault))
        limit = within + (30 if self.gridgemm.backend == "cpu" else 120)
        with self.gridgemm.start(
            *UPDATE, *flags, "--quiet", ranks=ranks, wrapper=wrapper, limit=limit
        ) as process:
            self.stderr = await_fault(process)
            struck, everyone = time.monotonic(), ranks_of(process)
            if meanwhile:
                meanwhile(process)
            self.stderr += process.stderr.read()
            process.wait()
            assert await_state(everyone, "Z", within)
            assert time.monotonic() - struck < within, self.stderr
        assert status in (None, process.returncode), self.stderr
        for path, contents in self.before.items():
            assert path.read_bytes() == contents

    def blames(self, rank, phase, cause):
        device = "CPU" if self.gridgemm.backend == "cpu" else "GPU 0"
        where = re.escape(f"rank {rank} on {socket.gethostname()} ({device})")
        assert re.search(f"gridgemm: {where}, in the ({phase}) phase: .*({cause})", self.stderr), self.stderr

    def succeeds(self, faults, meanwhile):
        flags = (*UPDATE, *ROWS, "--timeout", TIMEOUT)
        with self.gridgemm.start(*flags, ranks=2, wrapper=injecting(faults)) as process:
            stderr = await_fault(process)
            meanwhile(process)
            stderr += process.stderr.read()
            assert process.wait() == 0, stderr
        assert_same(load(), A @ B + 2 * C)


@pytest.fixture
def job(gridgemm):
    return Job(gridgemm)


@pytest.fixture
def gpu_job(job):
    job.gridgemm.backend = "cuda"
    return job


@pytest.mark.skipif(not open_mpi_series(), reason="MPICH kills the other ranks before they can say so")
def test_a_rank_that_dies_is_named(job):
    for series in "OMPI", "PRTE":
        job.gridgemm.environment[f"{series}_MCA_odls_base_sigkill_timeout"] = "2"
    job.fails(after_a_heartbeat("1 cblas 1", f"signal {SIGKILL:d}"), *ROWS, status=128 + SIGKILL)
    job.blames(1, "multiply", "stopped answering")


def test_a_death_is_named_though_another_rank_fails_on_it_first(job):
    job.leave_the_ending_to_the_ranks()
    death = after_a_heartbeat("0 cblas 1", f"signal {SIGKILL:d}")
    error = f"1 peek 80 sleep 800 1 peek 80 fail {EIO}"  # one of A's short rows
    job.fails(f"{death} {error}", *STREAMED, "--grid", "1x1x2", status=None)  # neither needs the other yet
    job.blames(0, "multiply", "stopped answering")
    job.blames(1, "multiply", "read failed")


@pytest.mark.parametrize("rank", [0, 1])
def test_a_stopped_rank_times_out(job, rank):
    job.fails(after_a_heartbeat(f"{rank} cblas 1", f"signal {SIGSTOP:d}"), *ROWS, "--timeout", TIMEOUT)
    job.blames(rank, "multiply", "has not answered for 1.5 s")


def test_a_rank_whose_main_thread_hangs_times_out(job):
    job.fails(f"1 mmap 1 sleep {FOREVER}", *ROWS, "--timeout", TIMEOUT)
    job.blames(1, "read", "it is stuck")


@pytest.mark.parametrize(
    ("fault", "flags", "status", "phase", "cause"),
    [
        (f"1 mmap 2 fail {ENOMEM}", ROWS, 2, "read", "out of memory"),
        (f"0 fallocate 1 fail {ENOSPC}", ROWS, 1, "start-up", "No space left"),
        (f"0 fallocate 2 fail {ENOSPC}", ROWS, 1, "write", "No space left.*The result is kept"),
        (f"0 pwrite 2 fail {ENOSPC}", ROWS, 1, "start-up", "H5Fclose.*No space left"),
        (f"0 pwrite 6 fail {ENOSPC}", COLUMNS, 1, "write", "did not reach the file|write failed"),
        (f"0 pread 1 break {EIO}", COLUMNS, 1, "read", "H5Dread failed"),
        (f"1 pwrite 1 break {ENOSPC}", (*ROWS, *STREAMED), 1, "multiply", "write failed"),
        (f"1 fdatasync 1 fail {EIO}", (*ROWS, "--checkpoint", 0), 1, "multiply", "Input/output error"),
    ],
    ids=["allocate", "reserve", "merge", "close", "write together", "read together", "stream", "save"],
)
def test_an_error_on_one_rank_ends_them_all(job, fault, flags, status, phase, cause):
    job.fails(fault, *flags, status=status)
    job.blames(fault.split()[0], phase, cause)


def test_a_spoilt_product_is_not_written(job):
    job.fails("1 cblas 1 spoil 1", *ROWS, status=3)
    assert job.gridgemm.files() == job.before


def test_a_disk_that_fills_where_space_cannot_be_reserved(gridgemm, monkeypatch):
    with small_disk() as disk:
        if not disk:
            pytest.skip("cannot mount a tmpfs")
        monkeypatch.chdir(disk)
        gridgemm.folder = disk
        job = Job(gridgemm)
        faults = f"0 fallocate 1 break {EOPNOTSUPP} 0 cblas 1 signal {SIGSTOP:d}"

        def fill_during_the_product(process):
            stopped = int(await_fault(process).split()[-1])
            fill(disk)
            resume(stopped)

        job.fails(faults, *COLUMNS, meanwhile=fill_during_the_product)
        job.blames(0, "write", "did not reach the file|write failed")


def test_neither_a_long_gemm_nor_a_suspension_times_out(job):
    def suspend(process):
        ranks = ranks_of(process)
        assert len(ranks) == 2
        for signal, seconds in ((SIGSTOP, TIMEOUT + 0.5), (SIGCONT, 0)):
            for pid in ranks:
                os.kill(pid, signal)
            time.sleep(seconds)

    job.succeeds(f"1 cblas 1 sleep {2000 * (TIMEOUT + 0.5):.0f}", suspend)


def test_waiting_for_another_jobs_turn_at_the_file_does_not_time_out(job):
    with open(".out.h5.gridgemm-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)

        def keep_waiting(process):
            time.sleep(TIMEOUT + 0.7)
            assert_same(load(), C)
            lock.close()

        job.succeeds("1 pwrite 1 sleep 0", keep_waiting)


@pytest.mark.gpu
@pytest.mark.parametrize("ended_by", ["mpirun", "the ranks"])
def test_one_of_four_nccl_ranks_is_killed(gpu_job, ended_by):
    gpu_job.gridgemm.environment["OMPI_MCA_odls_base_sigkill_timeout"] = "3"
    if ended_by == "the ranks":
        gpu_job.leave_the_ending_to_the_ranks()
    fault = after_a_heartbeat("2 cublasDgemm 1", f"signal {SIGKILL:d}")
    # On their own, those that are not told of the death wait twice the timeout for rank 0.
    timeout, within = (20, 20) if ended_by == "mpirun" else (5, 30)
    gpu_job.fails(fault, *NCCL, "--timeout", timeout, ranks=4, status=None, within=within)
    gpu_job.blames(2, "multiply", "stopped answering|has not answered")


@pytest.mark.gpu
def test_one_of_four_nccl_ranks_is_stopped(gpu_job):
    gpu_job.fails(after_a_heartbeat("2 cublasDgemm 1", f"signal {SIGSTOP:d}"), *NCCL, "--timeout", 5, ranks=4)
    gpu_job.blames(2, "multiply", "has not answered for 5 s")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("fault", "status", "phase", "cause"),
    [
        ("2 ncclAllGather 5 fail 2", 1, "read|multiply", "ncclAllGather failed"),  # ncclSystemError
        ("2 cublasDgemm 1 fail 13", 1, "multiply", "failed"),  # CUBLAS_STATUS_EXECUTION_FAILED
        ("2 cudaMalloc 4 break 2", 2, "read", "out of memory"),  # cudaErrorMemoryAllocation
    ],
    ids=["nccl", "cublas", "allocate"],
)
def test_a_gpu_error_on_one_rank_ends_them_all(gpu_job, fault, status, phase, cause):
    gpu_job.fails(fault, *NCCL, ranks=4, status=status)
    gpu_job.blames(2, phase, cause)
