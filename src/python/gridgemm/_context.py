"""A communicator's workers, and the rules for using them from Python."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

from gridgemm import _core, _mpi
from gridgemm._errors import BadInputError
from gridgemm._layout import to_core

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

T = TypeVar("T")
Math = Literal["native", "fast", "reproducible", "tf32", "bf16"]

# All contexts share this lock where MPI allows only one thread at a time.
_one_at_a_time = threading.RLock()


class HandleOwner:
    """Destroys its extension object before its other attributes, which hold memory that the object uses."""

    def __del__(self) -> None:
        vars(self).pop("_handle", None)


class Context(HandleOwner):
    """The workers of an mpi4py communicator, by default COMM_WORLD. Making one is collective.

    A worker is one GPU, or a rank's CPU threads. `devices` lists this rank's, which are by default its share
    of the node's GPUs. `memory` caps each worker and `host_memory` each rank, in bytes.
    `math` and `tolerance` are those of the `@` operator; `gemm` has its own.
    """

    _comm: "Intracomm | None" = None
    _one_worker = False

    def __init__(
        self,
        comm: "Intracomm | None" = None,
        *,
        backend: Literal["auto", "cuda", "cpu"] = "auto",
        transport: Literal["auto", "nccl", "mpi"] = "auto",
        devices: Sequence[int] | None = None,
        memory: int | None = None,
        host_memory: int | None = None,
        math: Math = "fast",
        tolerance: float | None = None,
    ) -> None:
        _mpi.require()
        from mpi4py import MPI

        comm = MPI.COMM_WORLD if comm is None else comm
        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise BadInputError("a context needs an mpi4py intracommunicator that this rank is in")
        self._lock = threading.RLock() if MPI.Query_thread() == MPI.THREAD_MULTIPLE else _one_at_a_time
        # What each request that has not been waited for has borrowed. Its product goes on if it is dropped.
        self._lent: dict[object, object] = {}
        self._math, self._tolerance = math, tolerance
        self._options = _core.GemmOptions(math, tolerance, True, [])
        numbers = [] if devices is None else list(devices)
        with self._lock:
            self._handle = _core.Context(
                comm.py2f(), backend, transport, numbers, memory, host_memory, self._one_worker
            )
            self._rank = comm.rank
            if comm.size > 1:
                self._comm = comm.Dup()
                # At exit nothing can be imported any more.
                self._is_finalized = MPI.Is_finalized
            if len(set(self._agree(lambda: (math, tolerance)))) > 1:
                raise BadInputError("math and tolerance must be the same on all ranks")
            if tolerance is not None:
                # An empty product refuses now what every product would.
                empty = _core.zeros(self._handle, (0, 0), "float32", to_core(None))
                _core.multiply(empty, empty, self._options)

    def __del__(self) -> None:
        super().__del__()
        if self._comm is not None and not self._is_finalized():
            self._comm.Free()

    @property
    def backend(self) -> str:
        """Either "cuda" or "cpu"."""
        return self._handle.backend()

    @property
    def workers(self) -> int:
        """On all ranks together. They are numbered rank by rank."""
        return self._handle.workers()

    @property
    def devices(self) -> list[int]:
        """The GPU of each of this rank's workers; 0 on the CPU."""
        return self._handle.devices()

    @property
    def math(self) -> Math:
        return self._math

    @property
    def tolerance(self) -> float | None:
        return self._tolerance

    def release(self) -> None:
        """Completes all requests, and frees the buffers that are kept between products. Collective."""
        with self._use():
            self._handle.release()
            self._lent.clear()

    def __repr__(self) -> str:
        return f"<gridgemm.Context: {self.workers} {self.backend} workers>"

    def _use(self) -> contextlib.AbstractContextManager[object]:
        """Surrounds each call into the extension, which lets go of the GIL and takes one thread at a time."""
        _mpi.require()
        return self._lock

    def _agree(self, work: Callable[[], T]) -> list[T]:
        """Each rank's result. If `work` fails on any rank, all raise, so that none is left waiting."""
        if self._comm is None:
            return [work()]
        cause = None
        try:
            mine: tuple[str | None, T | None] = None, work()
        except Exception as error:
            cause, mine = error, (str(error) or type(error).__name__, None)
        results = self._comm.allgather(mine)
        for rank, (fault, _) in enumerate(results):
            if fault is not None:
                raise BadInputError(f"rank {rank}: {fault}") from cause
        return [result for _, result in results]
