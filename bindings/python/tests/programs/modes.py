"""Two ranks that sum while their threads round upwards, and then to nearest again."""

import ctypes
import platform

import numpy as np

import sennit

UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
libm = ctypes.CDLL("libm.so.6")

libm.fesetround(UPWARD)  # before the library starts its threads
with sennit.join(listen="127.0.0.1:0") as group:
    for mode in [0, UPWARD] * 10:
        for length in 1, 1 << 17:
            data = np.full(length, 1e-30 if group.rank else 1.0)
            libm.fesetround(mode)
            group.allreduce(data)
            assert libm.fegetround() == mode
            assert (data > 1 if mode else data == 1).all(), (mode, length)
    print("done")
