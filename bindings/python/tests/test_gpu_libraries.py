"""GPU arrays of real libraries, on a real GPU. Each case runs in processes of its own."""

import functools
import importlib.util

import pytest
from kit import PROGRAMS, outcome, python, run_gpu_case

WRITABLE = ["cupy", "torch", "numba"]
EVERY = [*WRITABLE, "jax"]

OVER_EACH_TRANSPORT = {
    "blocking": EVERY,
    "messages": ["cupy"],
    "streams": ["cupy"],
    "collectives": ["cupy"],
    "the_sender_is_killed": ["cupy"],
    "the_receiver_is_killed": ["cupy"],
    "dask_frames_stay_on_the_device": ["cupy"],
}
OTHERS = {
    "streams": ["torch", "numba", "jax"],
    "collectives": ["torch", "numba"],
    "tensors": ["torch"],
    "a_send_comes_after_the_stream": EVERY,
    "a_receive_comes_after_the_stream": WRITABLE,
    "a_collective_comes_after_the_stream": ["cupy", "torch"],
    "cancelling_does_not_wait_for_the_stream": ["cupy", "torch"],
    "what_cannot_be_used": EVERY,
    "libraries_view_a_part": WRITABLE,
    "dask_frames_stay_on_the_device": ["numba"],
    "dask_forwards_with_no_gpu": ["cupy"],
    "cluster_of_workers": ["cupy"],
    "cluster_and_its_client": ["cupy"],
}


@functools.cache
def failure_of(source):
    status, _, err = outcome(python(source))
    return (err.strip().splitlines() or [f"status {status}"])[-1] if status else None


def need_gpu(case, library):
    driver = "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); assert cuda.cuInit(0) == 0, 'cuInit failed'"
    if why := failure_of(driver):
        pytest.skip(f"no GPU: {why}")
    use = f"import sys; sys.path.append({str(PROGRAMS)!r}); from gpu_libraries import load, np; load({library!r})"
    if why := failure_of(use + ".put(np.ones(1, np.float32))"):
        pytest.skip(f"no GPU for {library}: {why}")
    if case.startswith(("dask_", "cluster_")) and not importlib.util.find_spec("distributed"):
        pytest.skip("needs distributed")


def each_of(cases):
    return pytest.mark.parametrize(("case", "library"), [(case, name) for case in cases for name in cases[case]])


@each_of(OVER_EACH_TRANSPORT)
def test_over_each_transport(case, library, transport):
    need_gpu(case, library)
    run_gpu_case(case, library)


@each_of(OTHERS)
def test_case(case, library):
    need_gpu(case, library)
    run_gpu_case(case, library)
