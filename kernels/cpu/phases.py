"""Phases inside one kernel call, for work that must meet too often to return to Python each time.

Tasks are numbered so that each phase is a run of them. A thread looks at `next_task`, calls
`take_task` to wait for that task's phase, does the task if it got it, and calls `finish_task`.
Unlike a barrier, this waits only for tasks that are under way. So the work ends however many
threads turn up, and a waiting thread that loses its core on a busy machine holds up no other.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from trigraph.kernels.cpu.atomics import compare_and_swap

_TAKEN, _FINISHED = 0, 16  # The two counters lie on different cache lines.
_SPINS = 1 << 13
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers. It allocates nothing, and so counts no references."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(function, forceinline=True, _nrt=False, **options)


@intrinsic
def select(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for integers, without a branch that would be mispredicted."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return yes(numba.boolean, yes, yes), generate


@intrinsic
def opaque(typing_context: Any, number: Any) -> Any:
    """The same integer, but LLVM cannot see where it came from.

    It then neither unrolls a loop over it, nor splits a test of it into two branches. On short
    rows, either would be mispredicted.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        return builder.asm(kind, "", "=r,0", args, side_effect=False)

    return number(number), generate


def new_schedule() -> np.ndarray:
    return np.zeros(2 * _FINISHED, np.int64)


def _counter(context: Any, builder: Any, signature: Any, schedule: Any, which: Any) -> Any:
    return builder.gep(
        context.make_array(signature.args[0])(context, builder, schedule).data, [which]
    )


@intrinsic
def finish_task(typing_context: Any, schedule: Any) -> Any:
    """Count a task as finished, and publish what it wrote."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        counter = _counter(context, builder, signature, args[0], ir.IntType(64)(_FINISHED))
        builder.atomic_rmw("add", counter, ir.IntType(64)(1), "release")

    return numba.void(schedule), generate


@intrinsic
def _read(typing_context: Any, schedule: Any, which: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, *args), "acquire", 8)

    return numba.int64(schedule, numba.int64), generate


@intrinsic
def _yield_core(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])

    return numba.void(), generate


@inlined
def next_task(schedule: np.ndarray) -> int:
    return _read(schedule, _TAKEN)


@inlined
def take_task(schedule: np.ndarray, task: int, after: int) -> bool:
    """Wait until `after` tasks have finished. Then take `task`, unless another thread has."""
    spins = 0
    while _read(schedule, _FINISHED) < after:
        spins += 1
        if spins > _SPINS:
            _yield_core()
    return compare_and_swap(schedule, _TAKEN, task, task + 1) == task
