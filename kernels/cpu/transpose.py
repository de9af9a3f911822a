"""Transposition on the CPU: a counting sort, with one histogram for each thread's rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64

from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import balanced_cuts, run_parts, threads_for

LOOKAHEAD = 24


@jit
def _count(indices: np.ndarray, counts: np.ndarray) -> None:
    counts[:] = 0
    for column in indices:
        counts[column] += 1


@jit
def _counts_to_cursors(counts: np.ndarray, indptr: np.ndarray) -> None:
    """Replace each count by the place where that part's entries of that column begin."""
    place = np.int64(0)
    for column in range(counts.shape[1]):
        indptr[column] = place
        for part in range(counts.shape[0]):
            count = np.int64(counts[part, column])
            counts[part, column] = place
            place += count
    indptr[-1] = place


@jit
def _scatter(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    cursors: np.ndarray,
    new_indices: np.ndarray,
    new_values: Any,
    first_row: int,
    end_row: int,
) -> None:
    ahead_until = uint64(max(len(indices) - 2 * LOOKAHEAD, 0))
    for row in range(first_row, end_row):
        for entry in range(indptr[row], indptr[row + 1]):
            if entry < ahead_until:
                prefetch(cursors, indices[entry + uint64(2 * LOOKAHEAD)])
                ahead = cursors[indices[entry + uint64(LOOKAHEAD)]]
                prefetch(new_indices, ahead)
                if values is not None:
                    prefetch(new_values, ahead)
            place = cursors[indices[entry]]
            cursors[indices[entry]] = place + uint64(1)
            new_indices[place] = row
            if values is not None:
                new_values[place] = values[entry]


def transpose(csr: Csr) -> Csr:
    # The histograms together are never larger than the indices.
    parts = max(1, min(threads_for(csr.nnz), csr.nnz // max(csr.num_cols, 1)))
    indptr, indices = unsigned(csr.indptr), unsigned(csr.indices)
    cuts = balanced_cuts(lambda row: int(indptr[row]), csr.num_rows, parts)
    cursors = np.empty((parts, csr.num_cols), np.uint32 if csr.nnz < 2**32 else np.uint64)
    values = None if csr.values is None else np.empty_like(csr.values)
    new = Csr(
        np.empty(csr.num_cols + 1, np.int64), np.empty_like(csr.indices), values, csr.num_rows
    )

    def count(part: int) -> None:
        _count(indices[indptr[cuts[part]] : indptr[cuts[part + 1]]], cursors[part])

    def scatter(part: int) -> None:
        inputs = indptr, indices, read_only(csr.values), cursors[part]
        _scatter(*inputs, new.indices, new.values, *cuts[part : part + 2])

    run_parts(count, parts, parts)
    _counts_to_cursors(cursors, new.indptr)
    run_parts(scatter, parts, parts)
    return new
