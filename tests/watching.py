"""Watch, count or break what trigraph asks of NumPy, SciPy and torch, without naming its insides.

Python's profiler hook sees each call of a compiled function on this thread, however it was
imported. Nothing is replaced, so numba compiles what it always would.
"""

import sys
import tracemalloc
from contextlib import contextmanager

import numpy as np
import torch

ALLOCATORS = {
    *("empty", "zeros", "ones", "full", "arange", "fromiter", "empty_like", "zeros_like"),
    *("new_empty", "new_zeros", "astype", "clone", "cumsum", "repeat", "diff", "index_select"),
}

FULL_GPU = (
    "CUDA out of memory. Tried to allocate 2.00 MiB. GPU 0 has a total capacity of 79.19 GiB of "
    "which 78.50 GiB is free. Process 7 has 612.00 MiB memory in use. 64.00 MiB allowed; Of the "
    "allocated memory 1.50 GiB is allocated by PyTorch, and 1.00 MiB is reserved by PyTorch but "
    "unallocated."
)

# The driver's words. A transposition survives torch's error by sorting in parts, but not this.
DRIVER_FULL = "CUDA error: out of memory"


def _is_under_trigraph(frame):
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] != "trigraph":
        frame = frame.f_back
    return frame is not None


@contextmanager
def before_each(names, action):
    """Run `action(name)` before each call that trigraph makes of a compiled function in `names`.

    If it raises, that call fails with its error, and the watch ends.
    """

    def hook(frame, event, function):
        if event == "c_call" and function.__name__ in names and _is_under_trigraph(frame):
            action(function.__name__)

    previous = sys.getprofile()
    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(previous)


def calls_of(names, call):
    """How often `call()` leads to a compiled function with one of these names."""
    seen = []
    with before_each(names, seen.append):
        call()
    return len(seen)


def allocations(call):
    """About how many arrays `call()` makes. One that builds a plan makes more than the next."""
    return calls_of(ALLOCATORS, call)


@contextmanager
def out_of_memory(error=None, when=lambda: True):
    """Fail one allocation as a full GPU does: the first at which `when()` is true."""
    failed = []

    def fail(name):
        if when():
            failed.append(name)
            raise error or torch.OutOfMemoryError(FULL_GPU)

    with before_each(ALLOCATORS, fail):
        yield
    assert failed, "nothing was allocated, so nothing failed"


@contextmanager
def tracing():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def array_bytes():
    """The bytes in live NumPy arrays that were made while `tracing`, and in tensors on the GPU."""
    only_numpy = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
    traces = tracemalloc.take_snapshot().filter_traces(only_numpy).traces
    return sum(trace.size for trace in traces) + torch.cuda.memory_allocated()
