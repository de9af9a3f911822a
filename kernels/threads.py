"""The thread pool that runs serial kernels side by side.

A sweep of a mid-sized graph takes a fraction of a millisecond, so handing it over must take less
than `concurrent.futures` needs: here it is one queue item and one lock for each helper.
"""

from __future__ import annotations

import os
import sys
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import count
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TypeVar

import numpy as np

T = TypeVar("T")

# Waking a thread takes about as long as this many entries do.
GRAIN = 1 << 16

# This many elements of an array stay in the cache from one NumPy call to the next.
PIECE = 1 << 17


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size, self._growing = 0, Lock()

    def grow(self, size: int) -> int:
        """Start threads until there are `size`, and return how many of those there are."""
        if self._size < size:
            # If Python is shutting down or out of threads, the caller does the rest.
            with self._growing, suppress(RuntimeError):
                while self._size < size:
                    Thread(target=self._serve, name="trigraph", daemon=True).start()
                    self._size += 1
        return min(self._size, size)

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def thread_count() -> int:
    """What `torch.set_num_threads` says if torch is loaded, and else the cores at hand."""
    from_torch = getattr(sys.modules.get("torch"), "get_num_threads", None)
    return _default_count() if from_torch is None else from_torch()


@cache
def _default_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(work: int) -> int:
    """How many threads should share `work` entries."""
    return 1 if work < 2 * GRAIN else min(thread_count(), work // GRAIN)


def run_parts(task: Callable[[int], object], parts: int, threads: int) -> None:
    """Call `task(part)` for every part, on this thread and up to `threads - 1` others."""
    tickets = count()
    errors: list[BaseException] = []

    def drain() -> None:
        while not errors and (part := next(tickets)) < parts:
            task(part)

    def assist(turn: Lock) -> None:
        if turn.acquire(blocking=False):
            try:
                drain()
            except BaseException as error:
                errors.append(error)
            turn.release()

    turns = [Lock() for _ in range(_pool.grow(min(threads, parts) - 1))]
    try:
        for turn in turns:
            _pool.jobs.put(partial(assist, turn))
        drain()
    except BaseException as error:
        errors.append(error)  # After Ctrl-C, no helper begins another part.
        raise
    finally:
        for turn in turns:
            turn.acquire()  # This waits for a helper that has begun, and shuts out any other.
    if errors:
        raise errors[0]


def run_shared(kernel: Callable[..., object], work: int, *args: object) -> None:
    """Call `kernel(tickets, *args)` on enough threads for `work`. Each draws items with `claim`."""
    tickets, threads = np.zeros(1, np.int64), threads_for(work)
    if threads == 1:
        kernel(tickets, *args)
    else:
        run_parts(lambda _: kernel(tickets, *args), threads, threads)


def in_pieces(task: Callable[[slice], T], size: int) -> list[T]:
    """`task` for each piece of `range(size)`, in order. NumPy's loops let threads share them."""
    if size <= 2 * PIECE:
        return [task(slice(0, size))]
    results: dict[int, T] = {}

    def run(part: int) -> None:
        results[part] = task(slice(part * PIECE, min((part + 1) * PIECE, size)))

    run_parts(run, parts := -(-size // PIECE), threads_for(size // 8))
    return [results[part] for part in range(parts)]


def balanced_cuts(cost_before: Callable[[int], int], size: int, parts: int) -> list[int]:
    """Cut `range(size)` into parts of about equal cost, given the total cost before each item."""
    total = cost_before(size)
    inner = (bisect_left(range(size), total * p // parts, key=cost_before) for p in range(1, parts))
    return [0, *inner, size]
