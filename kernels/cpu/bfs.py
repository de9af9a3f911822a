"""Breadth-first search on the CPU, which changes its method with the width of a level.

Narrow levels follow one another inside one kernel, through a queue. A wide level is shared among
threads by rows. If it holds a good part of the edges that are left, each unreached row looks for
one neighbour in it, as in Beamer's direction-optimizing search. Otherwise its rows mark their
targets. Threads that race then write the same number, so none needs an atomic operation.

Hops are unsigned, so that the -1 of an unreached row is above every depth.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numba import int64
from numpy import uint32, uint64

from trigraph.kernels.cpu import slices
from trigraph.kernels.cpu.jit import jit, prefetch, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import threads_for
from trigraph.kernels.triage import Method

UNREACHED = uint32(2**32 - 1)
AHEAD = 8

# A level pulls if it has more than one in this many of the edges that are left.
PULL_SHARE = 4

# Otherwise a level is wide from this many edges on, if it also has four for each row of the matrix.
WIDE = 1 << 18

METHOD = Method(
    "a queue of rows, and the hops",
    "a thread: all narrow levels, or a run of rows in a wide one",
    "one row at a time",
    "mark the targets, or stop at the first neighbour in the level",
    "threads that race write the same depth",
    "numba",
    "a queue serves thousands of levels in one call",
)


@jit
def _narrow_levels(
    indptr: np.ndarray,
    indices: np.ndarray,
    hops: np.ndarray,
    queue: np.ndarray,
    size: int,
    depth: int,
    max_depth: int,
    left: int,
    pull_share: int,
    wide: int,
    budget: int,
) -> tuple[int, int, int, int]:
    """Go on from the level `depth`, which is `queue[:size]`, while `left` edges are unvisited.

    Returns the same three numbers, and the edges of the level if it is too wide, or else 0.
    """
    head, tail, until, one, edges = uint64(0), uint64(size), left - budget, uint64(1), 0
    for row in queue[:size]:
        edges += int64(indptr[row + one] - indptr[row])
    while head < tail and depth < max_depth and left > until:
        if edges > wide or (edges > len(hops) and edges * pull_share > left):
            return 0, depth, left - edges, edges
        depth, left, edges, end = depth + 1, left - edges, 0, tail
        for place in range(head, end):
            prefetch(indices, indptr[queue[min(place + uint64(AHEAD), tail - one)]])
            # The neighbours of a row in a mesh lie in a few places, which its ends tell.
            soon = queue[min(place + uint64(AHEAD // 2), tail - one)]
            if indptr[soon] < indptr[soon + one]:
                prefetch(hops, indices[indptr[soon]])
                prefetch(hops, indices[indptr[soon + one] - one])
            row = queue[place]
            for entry in range(indptr[row], indptr[row + one]):
                target = indices[entry]
                if hops[target] == UNREACHED:
                    hops[target], queue[tail] = depth, target
                    edges += int64(indptr[target + one] - indptr[target])
                    tail += one
        head = end
    for place in range(head, tail):
        queue[place - head] = queue[place]
    return int64(tail - head), depth, left, 0


@jit
def _pull(
    indptr: np.ndarray, indices: np.ndarray, hops: np.ndarray, depth: int, first: int, end: int
) -> None:
    block = np.empty(1024, np.uint32)
    for start in range(first, end, len(block)):
        size = uint64(0)
        for row in range(uint64(start), uint64(min(start + len(block), end))):
            block[size] = row
            size += uint64((hops[row] == UNREACHED) & (indptr[row] < indptr[row + uint64(1)]))
        for place in range(size):
            prefetch(indices, indptr[block[min(place + uint64(2 * AHEAD), size - uint64(1))]])
            node = uint64(block[place])
            for entry in range(indptr[node], indptr[node + uint64(1)]):
                if hops[indices[entry]] == depth:
                    hops[node] = depth + 1
                    break


@jit
def _push(
    indptr: np.ndarray, indices: np.ndarray, hops: np.ndarray, depth: int, first: int, end: int
) -> None:
    for row in range(uint64(first), uint64(end)):
        if hops[row] == depth:
            for entry in range(indptr[row], indptr[row + uint64(1)]):
                if hops[indices[entry]] == UNREACHED:
                    hops[indices[entry]] = depth + 1


@jit
def _list_level(hops: np.ndarray, depth: int, queue: np.ndarray) -> int:
    size = uint64(0)
    for row in range(len(hops)):
        queue[size] = row
        size += uint64(hops[row] == depth)
    return int64(size)


def bfs(csr: Csr, incoming: Csr | None, sources: np.ndarray, max_depth: int) -> np.ndarray:
    n, size, depth, left = csr.num_rows, len(sources), 0, csr.nnz
    hops, queue = np.full(n, UNREACHED), np.empty(n + 1, np.uint32)
    hops[sources], queue[:size] = 0, sources
    given = unsigned(csr.indptr), unsigned(csr.indices), hops, queue
    limits = 0 if incoming is None else PULL_SHARE, max(4 * n, WIDE), slices.SLICE
    while size and depth < max_depth:
        size, depth, left, edges = _narrow_levels(*given, size, depth, max_depth, left, *limits)
        if edges:
            pulls = incoming is not None and edges * PULL_SHARE > left + edges
            kernel, side = (_pull, incoming) if pulls and incoming else (_push, csr)
            level = partial(kernel, unsigned(side.indptr), unsigned(side.indices), hops, depth)
            slices.over_rows(
                level, side.indptr, threads_for(min(edges, left + n) if pulls else edges)
            )
            depth += 1
            size = _list_level(hops, depth, queue)
    return hops.view(np.int32)
