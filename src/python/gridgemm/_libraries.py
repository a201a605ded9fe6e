"""What differs between NumPy, CuPy and PyTorch.

The last two are used only if the caller has imported them.
"""

import contextlib
import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgemm._errors import BadInputError

_DLPACK_CPU = 1
_STAY = contextlib.nullcontext()


@dataclass(frozen=True)
class Library:
    """An array library on one device. This class is NumPy, and the others say how they differ."""

    gpu: int | None = None

    def __str__(self) -> str:
        return "NumPy"

    def on_device(self) -> contextlib.AbstractContextManager[object]:
        """Arrays are made and copied, and the stream is asked for, inside this."""
        return _STAY

    def streams(self) -> list[int]:
        """The caller's current stream, if this is a GPU."""
        return []

    def owns(self, array: object) -> bool:
        """Whether it is an array, rather than something that `adopt` would copy into one."""
        return isinstance(array, np.ndarray)

    def adopt(self, array: Any) -> Any:
        """The plain array that the other methods take."""
        if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] != _DLPACK_CPU:
            raise BadInputError(
                f"{type(array)} is on a device: pass cupy.from_dlpack or torch.from_dlpack of it"
            )
        if np.ma.isMaskedArray(array):
            raise BadInputError("an array is masked, and its mask would be ignored: pass array.filled(0)")
        return np.asarray(array)

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return np.empty(shape, dtype)

    def broadcast(self, array: Any, shape: Sequence[int]) -> Any:
        return np.broadcast_to(array, shape)

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def from_host(self, array: NDArray[Any]) -> Any:
        return array

    def address(self, array: Any) -> int:
        """Of its first element."""
        return int(array.ctypes.data)

    def dtype(self, array: Any) -> np.dtype[Any]:
        dtype: np.dtype[Any] = array.dtype
        return dtype

    def strides(self, array: Any) -> Sequence[int]:
        """In bytes."""
        return tuple(array.strides)

    def is_writable(self, array: Any) -> bool:
        return not isinstance(array, np.ndarray) or array.flags.writeable

    def is_conjugated(self, array: Any) -> bool:
        """Whether the array's values are the conjugates of those in its memory."""
        return False

    def is_negated(self, array: Any) -> bool:
        return False

    def note_write(self, array: Any) -> None:
        """Tells the library that the array's memory is changed behind its back."""


class CuPy(Library):
    def __str__(self) -> str:
        return f"CuPy on GPU {self.gpu}"

    def on_device(self) -> contextlib.AbstractContextManager[object]:
        cuda = sys.modules["cupy"].cuda
        return _STAY if cuda.get_device_id() == self.gpu else cuda.Device(self.gpu)

    def streams(self) -> list[int]:
        return [sys.modules["cupy"].cuda.get_current_stream().ptr]

    def owns(self, array: object) -> bool:
        return True

    def adopt(self, array: Any) -> Any:
        return array

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return sys.modules["cupy"].empty(shape, dtype)

    def broadcast(self, array: Any, shape: Sequence[int]) -> Any:
        return sys.modules["cupy"].broadcast_to(array, shape)

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.get())

    def from_host(self, array: NDArray[Any]) -> Any:
        with self.on_device():
            return sys.modules["cupy"].asarray(array)

    def address(self, array: Any) -> int:
        return int(array.data.ptr)


class PyTorch(Library):
    def __str__(self) -> str:
        return "PyTorch on the CPU" if self.gpu is None else f"PyTorch on GPU {self.gpu}"

    def streams(self) -> list[int]:
        return [] if self.gpu is None else [sys.modules["torch"].cuda.current_stream(self.gpu).cuda_stream]

    def owns(self, array: object) -> bool:
        return True

    def adopt(self, array: Any) -> Any:
        torch = sys.modules["torch"]
        if array.requires_grad and torch.is_grad_enabled():
            raise BadInputError(
                "a tensor requires grad, and gridgemm records no gradients: detach it, or use torch.no_grad()"
            )
        if array.layout != torch.strided or array.is_nested or array.device.type not in ("cpu", "cuda"):
            raise BadInputError("a tensor must be dense, and on the CPU or a CUDA device")
        return array.detach()

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        device = "cpu" if self.gpu is None else f"cuda:{self.gpu}"
        return sys.modules["torch"].empty(shape, dtype=_to_torch(dtype), device=device)

    def broadcast(self, array: Any, shape: Sequence[int]) -> Any:
        return array.expand(shape)

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.resolve_conj().resolve_neg().cpu())

    def from_host(self, array: NDArray[Any]) -> Any:
        return sys.modules["torch"].from_numpy(array).to("cpu" if self.gpu is None else f"cuda:{self.gpu}")

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def dtype(self, array: Any) -> np.dtype[Any]:
        return _from_torch(array.dtype)

    def strides(self, array: Any) -> Sequence[int]:
        return [stride * array.element_size() for stride in array.stride()]

    def is_conjugated(self, array: Any) -> bool:
        return bool(array.is_conj())

    def is_negated(self, array: Any) -> bool:
        return bool(array.is_neg())

    def note_write(self, array: Any) -> None:
        # Autograd then refuses a backward pass that needs the old values.
        if not array.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(array)


# Cached, because the name of a dtype takes microseconds.
@functools.cache
def _to_torch(dtype: np.dtype[Any]) -> object:
    return getattr(sys.modules["torch"], dtype.name)


@functools.cache
def _from_torch(dtype: object) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    try:
        # Both halves are promoted alike, and neither is ever read in place.
        return np.dtype("float16" if name == "bfloat16" else name)
    except TypeError:
        raise BadInputError(f"tensors of {dtype} cannot be multiplied") from None


_numpy, _cupy_on, _torch_on = Library(), functools.cache(CuPy), functools.cache(PyTorch)


def library_of(array: Any) -> Library:
    """It keeps its answers, as making and comparing them would slow a small product."""
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and isinstance(array, cupy.ndarray):
        return _cupy_on(array.device.id)
    if torch and isinstance(array, torch.Tensor):
        return _torch_on(array.device.index if array.is_cuda else None)
    return _numpy
