"""Dijkstra's search on the CPU."""

from __future__ import annotations

import numpy as np
from numba import int64
from numpy import uint64

from trigraph.kernels.cpu import slices
from trigraph.kernels.cpu.heap import ONE, lift, remove_top
from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.triage import Method

METHOD = Method(
    "a heap with four children a node",
    "one thread: the whole search",
    "one row at a time",
    "lower a target's distance, and lift it in the heap",
    "none: it runs on one thread",
    "numba",
    "each step of a priority queue waits for the last",
)


@jit
def _settle(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    cutoff: float,
    distances: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    count: int,
    budget: int,
) -> int:
    """Take rows from a heap of `count` for about `budget` entries. Returns its new size."""
    size = uint64(count)
    while size > 0 and budget > 0:
        row, distance = rows[0], keys[0]
        size -= ONE
        remove_top(keys, rows, places, size)
        prefetch(indices, indptr[rows[0]])
        prefetch(values, indptr[rows[0]])
        start, end = indptr[row], indptr[row + ONE]
        budget -= int64(end - start) + 32
        for entry in range(start, end):
            target, offer = indices[entry], distance + values[entry]
            if offer < distances[target] and offer <= cutoff:
                is_new = distances[target] == np.inf
                distances[target] = offer
                lift(keys, rows, places, size if is_new else uint64(places[target]), offer, target)
                size += uint64(is_new)
    return int64(size)


def shortest_paths(csr: Csr, sources: np.ndarray, cutoff: float) -> np.ndarray:
    n, size = csr.num_rows, len(sources)
    distances, keys = np.full(n, np.inf), np.empty(n + 3)
    rows, places = np.empty(n, np.uint32), np.empty(n, np.uint32)
    distances[sources], keys[:size], rows[:size] = 0, 0, sources
    matrix = unsigned(csr.indptr), unsigned(csr.indices), read_only(csr.values)
    while size:
        size = _settle(*matrix, cutoff, distances, keys, rows, places, size, slices.SLICE)
    return distances
