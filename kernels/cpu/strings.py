"""Python's strings to one buffer of UTF-8, through the stable part of Python's C API.

This takes a quarter of the time of `pyarrow.array`.
"""

from __future__ import annotations

import ctypes

import numpy as np
from numba import intc, intp, void
from numba.types import ExternalFunction

from trigraph.kernels.cpu.jit import jit

_take_gil = ExternalFunction("PyGILState_Ensure", intc())
_release_gil = ExternalFunction("PyGILState_Release", void(intc))
_as_utf8 = ExternalFunction("PyUnicode_AsUTF8AndSize", intp(intp, intp))
_forget_error = ExternalFunction("PyErr_Clear", void())
_copy = ExternalFunction("memcpy", intp(intp, intp, intp))

_BYTES_A_STRING = 32  # A first guess. Pages that stay unused cost nothing.


@jit
def _pack(addresses: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> int:
    """Copy as much as fits. Returns the bytes of all, or -1 if an object has no UTF-8."""
    size, total = np.zeros(1, np.intp), 0
    state = _take_gil()  # No other thread can then free a string.
    for i in range(len(addresses)):
        text = _as_utf8(addresses[i], np.intp(size.ctypes.data))
        if text == 0:
            _forget_error()
            total = -1
            break
        if total + size[0] <= len(data):
            _copy(np.intp(data.ctypes.data) + total, text, size[0])
        total += size[0]
        offsets[i + 1] = total
    _release_gil(state)
    return total


def pack_text(objects: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """See `Backend.pack_text`."""
    objects = np.ascontiguousarray(objects, object)
    memory = (ctypes.c_ssize_t * len(objects)).from_address(objects.ctypes.data)
    addresses = np.frombuffer(memoryview(memory), np.intp)
    offsets, total = np.zeros(len(objects) + 1, np.int64), _BYTES_A_STRING * len(objects)
    while (total := _pack(addresses, offsets, data := np.empty(total, np.uint8))) > len(data):
        continue
    return None if total < 0 else (offsets, data[:total])
