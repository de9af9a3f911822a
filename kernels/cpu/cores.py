"""Core numbers on the CPU, by peeling the nodes of least degree level by level.

A degree never falls below the level, so it ends as the node's core number. Each level looks through
the nodes that are left. That is linear in all, because a node stays for no more levels than it has
edges.
"""

from __future__ import annotations

import numpy as np
from numba import int64
from numpy import uint32, uint64

from trigraph.kernels.cpu import slices
from trigraph.kernels.cpu.jit import jit, prefetch, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.triage import Method

AHEAD = 4

METHOD = Method(
    "a queue of the peeled rows",
    "one thread: the whole peeling",
    "one row at a time",
    "lower each neighbour's degree",
    "none: it runs on one thread",
    "numba",
    "each step of the peeling waits for the last",
)


@jit
def _peel(
    indptr: np.ndarray,
    indices: np.ndarray,
    degrees: np.ndarray,
    left: np.ndarray,
    queue: np.ndarray,
    state: np.ndarray,
    budget: int,
) -> bool:
    """Work for about `budget` entries, and return whether all is done.

    `left[:size]` had degrees above the level when it began, and `queue[head:tail]` await peeling.
    """
    level, size, head, tail, one = uint32(state[0]), state[1], state[2], state[3], uint64(1)
    while budget > 0:
        if head == tail:
            level = uint32(level + one)
            head = tail = kept = uint64(0)
            for place in range(size):
                queue[tail] = left[kept] = row = left[place]
                tail += uint64(degrees[row] == level)
                kept += uint64(degrees[row] > level)
            budget, size = budget - int64(size), kept
            if not size:
                return True
            continue
        prefetch(indptr, queue[min(head + uint64(2 * AHEAD), tail - one)])
        prefetch(indices, indptr[queue[min(head + uint64(AHEAD), tail - one)]])
        start, end = indptr[queue[head]], indptr[queue[head] + one]
        head, budget = head + one, budget - int64(end - start) - 8
        for entry in range(start, end):
            other = indices[entry]
            had = degrees[other]
            degrees[other] = had - uint32(had > level)
            if had == level + one:
                queue[tail] = other
                tail += one
    state[0], state[1], state[2], state[3] = level, size, head, tail
    return False


def core_numbers(simple: Csr) -> np.ndarray:
    n, degrees = simple.num_rows, simple.lengths("int32")
    lists = np.arange(n, dtype=np.uint32), np.empty(n + 1, np.uint32)
    matrix, state = (
        (unsigned(simple.indptr), unsigned(simple.indices)),
        np.array([0, n, 0, 0], "u8"),
    )
    while not _peel(*matrix, degrees.view(np.uint32), *lists, state, slices.SLICE):
        pass
    return degrees
