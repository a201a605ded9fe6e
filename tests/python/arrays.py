"""Arrays of each library, with values whose products are exact."""

import numpy as np
import pytest

TYPES = ["float32", "float64", "complex64", "complex128"]


def integers(*shape, dtype="float64", seed=0):
    """The same on all ranks."""
    real, imaginary = np.random.default_rng([seed, *shape]).integers(-4, 5, (2, *shape))
    return np.array(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


class Arrays:
    def __init__(self, name):
        self.name, _, self.device = name.partition("-")
        self.module = pytest.importorskip(self.name)

    def __call__(self, array):
        """A copy of a NumPy array, in the same order."""
        array = array.copy(order="K")
        if self.name == "torch":
            return self.module.from_numpy(array).to(self.device)
        return self.module.asarray(array)

    def host(self, array):
        if self.name == "torch":
            return array.detach().resolve_conj().resolve_neg().cpu().numpy()
        return array.get() if self.name == "cupy" else array

    def expect(self, result, wanted):
        """The result is of this library and device, and has exactly the shape, dtype and values wanted."""
        sample = self(np.zeros(1))
        assert type(result) is type(sample)
        assert getattr(result, "device", None) == getattr(sample, "device", None)
        np.testing.assert_array_equal(self.host(result), wanted, strict=True)

    def new_stream(self):
        """A context manager for a new stream that ignores the default one, and the stream's address."""
        if self.name == "torch":
            stream = self.module.cuda.Stream()
            return self.module.cuda.stream(stream), stream.cuda_stream
        stream = self.module.cuda.Stream(non_blocking=True)
        return stream, stream.ptr

    def stall(self):
        """Keeps the current stream busy for some tenths of a second, and returns at once."""
        cycles = 500_000_000
        if self.name == "torch":
            self.module.cuda._sleep(cycles)
        else:
            source = (
                'extern "C" __global__ void stall(long long n) { n += clock64(); while (clock64() < n); }'
            )
            self.module.RawKernel(source, "stall")((1,), (1,), (np.int64(cycles),))

    def synchronize(self):
        if self.name == "torch":
            self.module.cuda.synchronize()
        else:
            self.module.cuda.Device().synchronize()
