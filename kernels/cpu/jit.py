"""How every numba kernel here is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_UNSIGNED = {4: np.uint32, 8: np.uint64}


def jit(function: Callable[..., Any]) -> Any:
    """Compile serially, without the GIL and cached on disk. Only `plus` is ever reordered.

    `parallel=True` is not an option: numba's usual thread layers abort the process after a fork
    or under calls from two threads. The cache does not notice edits to a jitted function in
    another file, so delete `__pycache__` after such an edit.
    """
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # There is no folder to write the cache to.
        return numba.njit(function, nogil=True, error_model="numpy")


def read_only(array: np.ndarray | None) -> Any:
    """A view that cannot be written. numba would compile once for each kind, if it met both."""
    if array is not None and array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


def unsigned(indices: np.ndarray) -> np.ndarray:
    """A read-only unsigned view, which spares numba its test for negative indices at each use."""
    return read_only(indices.view(_UNSIGNED[indices.itemsize]))


@intrinsic
def prefetch(typing_context: Any, items: Any, index: Any) -> Any:
    """Ask for `items[index]` ahead of its use. This never faults, whatever the index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        offset = context.cast(builder, args[1], signature.args[1], numba.int64)
        i32, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, i32, i32, i32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [offset]), pointer)
        builder.call(function, [address, i32(0), i32(3), i32(1)])  # read, all cache levels, data

    return numba.void(items, index), generate


@intrinsic
def plus(typing_context: Any, total: Any, term: Any) -> Any:
    """`total + term` in a running sum that may be split among the lanes of a vector register."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc", "nsz"])

    return numba.float64(numba.float64, numba.float64), generate


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def claim(typing_context: Any, tickets: Any) -> Any:
    """The next number of 0, 1, 2, ... that no thread has drawn from this int64 counter."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return numba.int64(tickets), generate
