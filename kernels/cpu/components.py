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

AHEAD = 16
SAMPLE = 64


@jit
def _root(parents: np.ndarray, row: np.uint32) -> np.uint32:
    """This halves the path. Only a root is ever swapped, so another thread's link is never lost."""
    while True:
        parent = parents[row]
        above = parents[parent]
        if above == parent:
            return parent
        parents[row] = above
        row = above


@jit
def _unite(parents: np.ndarray, one: np.uint32, other: np.uint32) -> np.uint32:
    """Returns a row that was the root of both."""
    while True:
        one, other = _root(parents, one), _root(parents, other)
        low, high = min(one, other), max(one, other)
        if low == high or compare_and_swap(parents, high, high, low) == high:
            return low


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
        start, length = indptr[row], indptr[row + uint64(1)] - indptr[row]
        least = indices[min(start, last)]
        second = indices[min(start + uint64((length > 1) & (least <= row)), last)]
        parents[row] = parent = min(least if length else uint32(row), uint32(row))
        seconds[row] = second if length else uint32(row)
        above = parents[max(parent, uint32(first))]  # Other threads may not have set theirs.
        parents[row] = above if parent >= first else parent


@jit
def _join_seconds(parents: np.ndarray, seconds: np.ndarray, first: int, end: int) -> None:
    for row in range(uint64(first), uint64(end)):
        one, other = parents[parents[row]], parents[parents[seconds[row]]]
        if one != other:
            _unite(parents, one, other)


@jit
def _commonest_root(parents: np.ndarray) -> int:
    """Of those that some rows spread over the matrix have."""
    roots, best, most = np.empty(SAMPLE, np.uint32), 0, 0
    for i in range(SAMPLE):
        roots[i] = _root(parents, uint32(i * 2654435761 % len(parents)))
        equal = 0
        for j in range(i + 1):
            equal += roots[j] == roots[i]
        if equal > most:
            best, most = roots[i], equal
    return best


@jit
def _join_row(parents: np.ndarray, row: np.uint32, neighbours: np.ndarray) -> None:
    root = _root(parents, row)
    for other in neighbours:
        if parents[parents[other]] != root:
            root = _unite(parents, root, other)


@jit
def _join_rest(
    indptr: np.ndarray, indices: np.ndarray, parents: np.ndarray, skipped: int, first: int, end: int
) -> None:
    """Join all the edges of the rows outside the tree of the row `skipped`, which may be -1."""
    for row in range(uint64(first), uint64(end)):
        start, stop = indptr[row], indptr[row + uint64(1)]
        if (parents[parents[row]] == skipped) | (stop - start < uint64(2)):
            continue
        if skipped < 0 or _root(parents, uint32(row)) != _root(parents, uint32(skipped)):
            _join_row(parents, uint32(row), indices[start:stop])


@jit
def _flatten(parents: np.ndarray) -> None:
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]


def components(csr: Csr, symmetric: bool) -> np.ndarray:
    n, matrix = csr.num_rows, (unsigned(csr.indptr), unsigned(csr.indices))
    if not csr.nnz:
        return np.arange(n, dtype=np.int32)
    parents, seconds, threads = np.empty(n, np.uint32), np.empty(n, np.uint32), threads_for(n)
    over_rows(partial(_plant, *matrix, parents, seconds), csr.indptr, threads)
    over_rows(partial(_join_seconds, parents, seconds), csr.indptr, threads)
    skipped = _commonest_root(parents) if symmetric else -1
    threads = threads if symmetric else threads_for(csr.nnz)
    over_rows(partial(_join_rest, *matrix, parents, skipped), csr.indptr, threads)
    _flatten(parents)
    return parents.view(np.int32)


@jit
def _count(roots: np.ndarray, counts: np.ndarray) -> None:
    for root in roots:
        counts[root] += 1


@jit
def _number(roots: np.ndarray, counts: np.ndarray, number: int) -> int:
    """A root's count is 1, or its group's number negated. Each becomes its row's number."""
    for row in range(len(roots)):
        root = roots[row]
        found = counts[root]
        alone = (root == row) & (found == 1)
        counts[row] = number if alone else abs(found)
        number += alone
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
