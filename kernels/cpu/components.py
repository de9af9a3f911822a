"""Weak components on the CPU, by a union-find forest that threads share, as in Sutton's Afforest.

A row's parent is never above it, so each root is the least row of its tree. Each row first joins
two of its neighbours, which is enough to form most of a giant component. In a symmetric matrix the
rows of that component can then be skipped: an edge that leaves it is also seen from its other end.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy import uint32, uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.atomics import compare_and_swap
from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.cpu.slices import over_rows
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import threads_for
from trigraph.kernels.triage import Method

AHEAD = 16
SAMPLE = 64

METHOD = Method(
    "a union-find forest",
    "a thread: a run of rows",
    "one row at a time",
    "join two neighbours, then the rest outside the giant component",
    "a root is linked by compare-and-swap",
    "numba",
    "a symmetric graph leaves most edges unread",
)


@jit
def _unite(parents: np.ndarray, one: np.uint32, other: np.uint32) -> None:
    """Rem's method: climb from the side with the higher parent, and shorten its path on the way.

    Only a root changes its tree, and by an atomic swap, so no thread undoes another's link.
    """
    while parents[one] != parents[other]:
        if parents[one] < parents[other]:
            one, other = other, one
        above, goal = parents[one], parents[other]
        if above != one:
            parents[one] = parents[above]
            one = above
        elif goal < one:
            compare_and_swap(parents, one, one, goal)


@jit
def _plant(
    indptr: np.ndarray,
    indices: np.ndarray,
    parents: np.ndarray,
    seconds: np.ndarray,
    first: int,
    end: int,
) -> None:
    """Hang each row under its least neighbour if that is below it, and note another neighbour."""
    last = uint64(len(indices) - 1)
    for row in range(uint64(first), uint64(end)):
        prefetch(indices, indptr[min(row + uint64(AHEAD), uint64(end))])
        start, stop = indptr[row], indptr[row + uint64(1)]
        # An empty row reads any entry, and then takes itself. A branch would be guessed wrongly.
        empty = uint32(0) - uint32(start == stop)
        least = indices[min(start, last)]
        second = indices[min(start + uint64(least <= row), stop - uint64(1), last)]
        parents[row] = min(uint32(least | empty), uint32(row))
        seconds[row] = second ^ ((second ^ row) & empty)


@jit
def _join_seconds(parents: np.ndarray, seconds: np.ndarray, first: int, end: int) -> None:
    for row in range(uint64(first), uint64(end)):
        _unite(parents, parents[parents[row]], parents[parents[seconds[row]]])


@jit
def _join_rest(
    indptr: np.ndarray, indices: np.ndarray, parents: np.ndarray, skipped: int, first: int, end: int
) -> None:
    """Join the edges of the rows whose parent is not `skipped`. A lone edge is joined already."""
    for row in range(uint64(first), uint64(end)):
        start, stop = indptr[row], indptr[row + uint64(1)]
        if (stop - start) * uint64(parents[row] != skipped) > uint64(1):
            for entry in range(start, stop):
                if parents[row] != parents[indices[entry]]:
                    _unite(parents, uint32(row), indices[entry])


@jit
def flatten(parents: np.ndarray) -> None:
    """Hang each row under its root. No parent is above its row."""
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]


def components(csr: Csr, symmetric: bool) -> np.ndarray:
    n, matrix = csr.num_rows, (unsigned(csr.indptr), unsigned(csr.indices))
    if not csr.nnz:
        return np.arange(n, dtype=np.int32)
    parents, seconds, threads = np.empty(n, np.uint32), np.empty(n, np.uint32), threads_for(n)
    over_rows(partial(_plant, *matrix, parents, seconds), csr.indptr, threads)
    flatten(parents)
    over_rows(partial(_join_seconds, parents, seconds), csr.indptr, threads)
    flatten(parents)
    # If one tree has most of the edges, its root is the median of a sample.
    sample = np.sort(parents[csr.indices[:: csr.nnz // SAMPLE + 1]])
    skipped = int(sample[len(sample) // 2]) if symmetric else -1
    threads = threads if symmetric else threads_for(csr.nnz)
    over_rows(partial(_join_rest, *matrix, parents, skipped), csr.indptr, threads)
    flatten(parents)
    return parents.view(np.int32)


@jit
def _count(roots: np.ndarray, counts: np.ndarray) -> None:
    for root in roots:
        counts[root] += 1


@jit
def _number(roots: np.ndarray, counts: np.ndarray, number: int) -> int:
    """A root's count is 1, or its group's number negated. Each becomes its row's number."""
    for row in range(uint64(len(roots))):
        alone = counts[row] == 1
        counts[row] = alone * (number + 1) - counts[row]
        number += alone
    for row in range(uint64(len(roots))):
        counts[row] = counts[roots[row]]
    return number


def number_groups(roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lone rows, which are most of the groups in many graphs, need no sorting."""
    roots, counts = read_only(roots.view(np.uint32)), np.zeros(len(roots), np.int32)
    _count(roots, counts)
    (firsts,) = (counts > 1).nonzero()
    firsts = firsts[arrays.argsort(-counts[firsts])]
    larger = counts[firsts]
    counts[firsts] = -np.arange(len(firsts))
    sizes = np.ones(_number(roots, counts, len(firsts)), np.int64)
    sizes[: len(larger)] = larger
    return counts, sizes
