"""A small GPU array library, over the stand-in for the CUDA driver."""

import ctypes
import functools
import sys
from ctypes import byref, c_size_t, c_void_p

import numpy as np

driver, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
driver.fakecuda_count.restype = ctypes.c_long
sys.modules["numba.cuda"] = sys.modules[__name__]  # the Dask backend looks for GPU arrays only under such a library

_pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


@functools.cache
def _context():
    context = c_void_p()
    assert driver.cuInit(0) == 0 and driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    return context


def call(name, *args):
    driver.cuCtxSetCurrent(_context())
    status = getattr(driver, name)(*(c_size_t(arg) if isinstance(arg, int) else arg for arg in args))
    assert status == 0, f"{name} gave {status}"


def make(name, *args):
    call(name, byref(made := c_size_t()), *args)
    return made.value


def count(what):
    return driver.fakecuda_count(what.encode())


def is_allocated(address):
    driver.cuCtxSetCurrent(_context())
    return driver.cuMemGetAddressRange_v2(None, None, c_size_t(address)) == 0


class Gate:
    """Holds up a stream, by default a new one that does not wait for others, until the end of ``with``."""

    def __init__(self, stream=None):
        self.stream, self._semaphore = stream or make("cuStreamCreate", 1), ctypes.create_string_buffer(64)
        libc.sem_init(self._semaphore, 0, 0)
        call("cuLaunchHostFunc", self.stream, libc.sem_wait, self._semaphore)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        libc.sem_post(self._semaphore)
        call("cuStreamSynchronize", self.stream)


class Memory:
    """Is never freed, as that would wait for every gate."""

    def __init__(self, values, stream=None):
        values = np.ascontiguousarray(values)
        self.shape, self._type, self.nbytes, self.stream = values.shape, values.dtype, values.nbytes, stream
        self.address = make("cuMemAlloc_v2", self.nbytes) if self.nbytes else 0
        if self.nbytes:
            call("cuMemcpy", self.address, values.ctypes.data, self.nbytes)
            call("cuStreamSynchronize", 1)

    def fill(self, byte, stream):
        self.stream = stream
        call("cuMemsetD8Async", self.address, byte, self.nbytes, stream)

    def get(self):
        return download(self.address, self.nbytes).view(self._type).reshape(self.shape)


def download(address, nbytes):
    values = np.empty(nbytes, np.uint8)
    if nbytes:
        call("cuMemcpy", values.ctypes.data, address, nbytes)
    return values


class Array(Memory):
    """Exports the CUDA array interface, as CuPy and Numba do."""

    def __init__(self, values, stream=None, **changes):
        super().__init__(values, stream)
        self.changes = changes

    @property
    def __cuda_array_interface__(self):
        fields = {"version": 3, "shape": self.shape, "typestr": self._type.str, "data": (self.address, False)}
        return fields | {"stream": self.stream} | self.changes


class Tensor(Memory):
    """Exports DLPack, by changing the device and the address in NumPy's capsule."""

    def __init__(self, values, *, versioned=True, readonly=False, code=None):
        super().__init__(values)
        self.versioned, self.readonly, self.code = versioned, readonly, code

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, **options):
        if options and not self.versioned:
            raise TypeError("unexpected keyword argument")
        if self.stream:
            call("cuEventRecord", event := make("cuEventCreate", 0), self.stream)
            call("cuStreamWaitEvent", stream, event, 0)
        model = np.empty(self.shape, self._type)
        model.flags.writeable = not self.readonly
        capsule = model.__dlpack__(**options)
        at = _pointer_of(capsule, b"dltensor_versioned") + 32 if options else _pointer_of(capsule, b"dltensor")
        c_size_t.from_address(at).value = self.address and self.address - 8
        c_size_t.from_address(at + 40).value = self.address and 8
        ctypes.c_int32.from_address(at + 8).value = 2
        if self.code:
            ctypes.c_uint8.from_address(at + 20).value = self.code
        return capsule


def view(frame, shape, typestr):
    """Makes an Array of another's memory."""
    array = Array(np.empty(0, typestr))
    array.shape, array.nbytes, array.owner = shape, frame.nbytes, frame
    array.address = frame.__cuda_array_interface__["data"][0]
    return array


def register_with_dask():
    from distributed.protocol import cuda_deserialize, cuda_serialize, dask_deserialize, dask_serialize

    cuda_serialize.register(Array, lambda x: ((x.shape, x._type.str), [view(x, (x.nbytes,), "u1")]))
    cuda_deserialize.register(Array, lambda header, frames: view(*frames, *header))
    dask_serialize.register(Array, lambda x: ((x.shape, x._type.str), [x.get().tobytes()]))
    dask_deserialize.register(Array, lambda kind, frames: Array(np.frombuffer(*frames, kind[1]).reshape(kind[0])))


if "distributed" in sys.modules:
    register_with_dask()
