"""One face for each GPU library, and for the stand-in's two kinds of array.

put and get copy from NumPy and back. late(size, byte) is a context, in which it gives an array that a stream other
than the default one fills only after a long wait, and a function that tells whether that wait is still going on.
"""

import contextlib
import ctypes
import functools
import os

import numpy as np

SPIN_CYCLES = 4_000_000_000


class Library:
    immutable = False

    def get(self, array):
        return array.get()


class CuPy(Library):
    def __init__(self):
        import cupy

        self.cupy = cupy

    def put(self, values):
        return self.cupy.asarray(values)

    @contextlib.contextmanager
    def late(self, size, byte):
        source = 'extern "C" __global__ void spin(long long n) { n += clock64(); while (clock64() < n); }'
        spin, array = self.cupy.RawKernel(source, "spin"), self.put(np.zeros(size, np.uint8))
        spin((1,), (1,), (np.int64(1),))
        array.data.memset_async(0, size)
        self.cupy.cuda.Device().synchronize()
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            spin((1,), (1,), (np.int64(SPIN_CYCLES),))
            array.data.memset_async(byte, size, stream)
            yield array, lambda: not stream.done
        stream.synchronize()


class Torch(Library):
    def __init__(self):
        import torch

        self.torch = torch

    def put(self, values):
        return self.torch.tensor(values, device="cuda")

    def get(self, array):
        return array.cpu().numpy()

    @contextlib.contextmanager
    def late(self, size, byte):
        cuda, array = self.torch.cuda, self.put(np.zeros(size, np.uint8))
        cuda._sleep(1)  # to load a kernel may wait for the others
        array.fill_(1)
        cuda.synchronize()
        with cuda.stream(stream := cuda.Stream()):
            cuda._sleep(SPIN_CYCLES)
            array.fill_(byte)
            yield array, lambda: not stream.query()
        stream.synchronize()


class Numba(Library):
    def __init__(self):
        from numba import cuda

        self.cuda = cuda

    def put(self, values):
        return self.cuda.to_device(values)

    def get(self, array):
        return array.copy_to_host()

    @contextlib.contextmanager
    def late(self, size, byte):
        """The driver queues the work, as Numba's compiler is often behind NumPy's releases."""
        driver, stream, done = ctypes.CDLL("libcuda.so.1"), self.cuda.stream(), self.cuda.event()
        array = self.cuda.to_device(np.zeros(size, np.uint8), stream=stream)
        interface = array.__cuda_array_interface__
        address, handle = ctypes.c_void_p(interface["data"][0]), ctypes.c_void_p(interface["stream"])
        assert driver.cuLaunchHostFunc(handle, ctypes.CDLL(None).sleep, ctypes.c_void_p(2)) == 0
        assert driver.cuMemsetD8Async(address, byte, ctypes.c_size_t(size), handle) == 0
        done.record(stream)
        yield array, lambda: not done.query()
        stream.synchronize()


class Jax(Library):
    immutable = True

    def __init__(self):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        self.jax, self.device = jax, jax.devices("gpu")[0]

    def put(self, values):
        return self.jax.device_put(values, self.device)

    def get(self, array):
        return np.asarray(array)

    @contextlib.contextmanager
    def late(self, size, byte):
        """JAX chooses the stream, and how far the host runs ahead of it, so there is no telling if it still waits."""
        side = 8192

        @self.jax.jit
        def fill(square):
            for _ in range(40):
                square = square @ square
            return self.jax.numpy.full(size, (square[0, 0] * side * byte + 0.5).astype(np.uint8))

        square = self.put(np.full((side, side), 1 / side, np.float32))
        fill(square * 0).block_until_ready()
        yield fill(square), None


class StandIn(Library):
    def __init__(self, kind):
        import standin

        self.standin, self.put = standin, getattr(standin, kind)

    @contextlib.contextmanager
    def late(self, size, byte):
        array = self.put(np.zeros(size, np.uint8))
        with self.standin.Gate() as gate:
            array.fill(byte, gate.stream)
            yield array, lambda: True


@functools.cache
def load(name):
    real = {"cupy": CuPy, "torch": Torch, "numba": Numba, "jax": Jax}
    return real[name]() if name in real else StandIn(name)
