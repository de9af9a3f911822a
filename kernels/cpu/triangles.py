"""Triangles of each node on the CPU.

Nodes are numbered by rising degree, and each edge is kept in the sorted row of its lower end. A
triangle u < v < w is found from v: it marks its own row, and then reads what follows v in the row
of each u. So only pairs within one such row are looked at, and none is longer than the root of the
number of entries. The hubs, which most reads hit, lie side by side.

Each thread has one cell for each node, with the mark in its two low bits and a count above them.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.cpu.slices import over_rows
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.threads import threads_for
from trigraph.kernels.triage import Method

AHEAD = 8

METHOD = Method(
    "rows in the order of degree, with each edge once",
    "a thread: a run of nodes, with about equal work",
    "the tail of one sorted row",
    "look each entry up among the marks of another row",
    "each thread has its own counts, which NumPy adds up",
    "numba",
    "no list of wedges is made",
)


class Oriented(NamedTuple):
    """The edges to higher nodes as CSR arrays, and the rows in which more follows each node."""

    indptr: np.ndarray
    indices: np.ndarray
    values: Any
    lower_ptr: np.ndarray
    lower: np.ndarray  # for each, the row u and how many entries follow v in it


@jit
def _rank(indptr: np.ndarray, order: np.ndarray, rank: np.ndarray) -> None:
    """A counting sort of the rows by length."""
    starts = np.zeros(len(order) + 1, np.uint32)
    for row in range(len(order)):
        starts[indptr[row + 1] - indptr[row] + uint64(1)] += 1
    for length in range(len(order)):
        starts[length + 1] += starts[length]
    for row in range(len(order)):
        length = indptr[row + 1] - indptr[row]
        rank[row], order[starts[length]] = starts[length], row
        starts[length] += 1


@jit
def _count_higher(
    indptr: np.ndarray, indices: np.ndarray, rank: np.ndarray, out: np.ndarray, first: int, end: int
) -> None:
    for row in range(uint64(first), uint64(end)):
        own, higher = rank[row], 0
        for entry in range(indptr[row], indptr[row + uint64(1)]):
            higher += rank[indices[entry]] > own
        out[own] = higher


@jit
def _orient(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    order: np.ndarray,
    rank: np.ndarray,
    up_ptr: np.ndarray,
    up: np.ndarray,
    up_values: Any,
    lower_ptr: np.ndarray,
    lower: np.ndarray,
    room: np.ndarray,
    work: np.ndarray,
    first: int,
    end: int,
) -> None:
    """Append each of these nodes, in order, to its lower neighbours' rows, which have `room`."""
    one = uint64(1)
    for v in range(uint64(first), uint64(end)):
        prefetch(indices, indptr[order[min(v + uint64(AHEAD), uint64(end - 1))]])
        start, stop = indptr[order[v]], indptr[order[v] + one]
        listed = kept = lower_ptr[v]
        for entry in range(start, stop):
            lower[listed, 0], lower[listed, 1] = rank[indices[entry]], entry - start
            listed += uint64(rank[indices[entry]] < v)
        reads = np.int64(stop - start)
        for place in range(kept, listed):
            u = lower[place, 0]
            slot = up_ptr[u + one] - room[u]
            up[slot] = v
            if values is not None:
                up_values[slot] = values[start + lower[place, 1]]
            room[u] = behind = room[u] - one
            lower[kept, 0], lower[kept, 1] = u, behind
            kept += uint64((behind > 0) & (room[v] > 0))
            reads += np.int64(behind)
        lower_ptr[v + one], work[v + one] = kept, work[v] + reads


@per_matrix
def _oriented(simple: Csr) -> tuple[Oriented, np.ndarray, np.ndarray]:
    """Also each row's new number, and the running total of the entries that the nodes will read."""
    n, edges = simple.num_rows, simple.nnz // 2
    indptr, indices = unsigned(simple.indptr), unsigned(simple.indices)
    order, rank, room = (np.empty(n, np.uint32) for _ in range(3))
    _rank(indptr, order, rank)
    count = partial(_count_higher, indptr, indices, rank, room)
    over_rows(count, simple.indptr, threads_for(simple.nnz))
    oriented = Oriented(
        arrays.offsets_of(room).view(np.uint64),
        np.empty(edges, np.uint32),
        None if simple.values is None else np.empty(edges, np.uint8),
        np.zeros(n + 1, np.uint64),
        np.empty((edges + 1, 2), np.uint32),
    )
    work = np.zeros(n + 1, np.int64)
    given = indptr, indices, read_only(simple.values), order, rank
    over_rows(partial(_orient, *given, *oriented, room, work), simple.indptr, 1)
    return oriented, rank, work


@jit
def _count(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    lower_ptr: np.ndarray,
    lower: np.ndarray,
    cells: np.ndarray,
    first: int,
    end: int,
) -> None:
    one, last = uint64(1), lower_ptr[end] - uint64(1)
    for v in range(uint64(first), uint64(end)):
        if lower_ptr[v] == lower_ptr[v + one]:
            continue
        for entry in range(indptr[v], indptr[v + one]):
            cells[indices[entry]] += 1 if values is None else values[entry]
        at_v = 0
        for place in range(lower_ptr[v], lower_ptr[v + one]):
            prefetch(indptr, lower[min(place + uint64(2 * AHEAD), last), 0] + one)
            ahead = min(place + uint64(AHEAD), last)
            prefetch(indices, indptr[lower[ahead, 0] + one] - lower[ahead, 1])
            prefetch(cells, lower[ahead, 0])
            u, at_u = lower[place, 0], 0
            stop = indptr[u + one]
            start = stop - lower[place, 1]
            for entry in range(start, stop):
                w = indices[entry]
                mark = cells[w] & 3
                at_u += mark
                if values is None:
                    cells[w] += mark << 2
                else:
                    cells[w] += (mark > 0) * values[start - one] << 2
                    at_v += (mark > 0) * values[entry]
            cells[u] += at_u << 2
            if values is None:
                at_v += at_u
        cells[v] += at_v << 2
        for entry in range(indptr[v], indptr[v + one]):
            cells[indices[entry]] &= ~3


def triangles(simple: Csr) -> np.ndarray:
    oriented, rank, work = _oriented(simple)
    n = simple.num_rows
    # The cells of all the threads together take no more than a few times the graph's memory.
    threads = min(threads_for(int(work[-1])), 2 + 2 * simple.nnz // max(n, 1))
    idle = [np.zeros(n, np.int64) for _ in range(threads)]

    def count(first: int, end: int) -> None:
        cells = idle.pop()
        _count(*oriented, cells, first, end)
        idle.append(cells)

    over_rows(count, work, threads)
    total = idle.pop()
    for cells in idle:
        total += cells
    total >>= 2
    return arrays.take(total, rank)
