"""A matrix joined with its transpose on the CPU, by merging each pair of sorted rows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy import uint32, uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import jit, read_only, unsigned
from trigraph.kernels.cpu.slices import over_rows
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import threads_for

BEYOND = uint32(2**32 - 1)


@jit
def _merge(
    a_ptr: np.ndarray,
    a: np.ndarray,
    a_values: Any,
    b_ptr: np.ndarray,
    b: np.ndarray,
    b_values: Any,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    first: int,
    end: int,
) -> None:
    """Fill these rows. If `indices` is empty, write each one's length to `indptr[row + 1]`."""
    one, fills = uint64(1), len(indices) > 0
    for row in range(uint64(first), uint64(end)):
        i, i_end, j, j_end = a_ptr[row], a_ptr[row + one], b_ptr[row], b_ptr[row + one]
        place = indptr[row] if fills else uint64(0)
        while i < i_end or j < j_end:
            x, y = a[i] if i < i_end else BEYOND, b[j] if j < j_end else BEYOND
            if fills and min(x, y) != row:
                indices[place] = min(x, y)
                if a_values is not None:
                    forth = a_values[i] if x <= y else np.inf
                    values[place] = min(forth, b_values[j] if y <= x else np.inf)
                elif values is not None:
                    values[place] = 1 + (x == y)
            place += uint64(min(x, y) != row)
            i, j = i + uint64(x <= y), j + uint64(y <= x)
        if not fills:
            indptr[row + one] = place


@jit
def _find_loops(
    indptr: np.ndarray, indices: np.ndarray, found: np.ndarray, first: int, end: int
) -> None:
    loops = 0
    for row in range(uint64(first), uint64(end)):
        for entry in range(indptr[row], indptr[row + uint64(1)]):
            loops += indices[entry] == uint32(row)
    if loops:
        found[0] = True


def without_loops(csr: Csr) -> Csr:
    found = np.zeros(1, bool)
    look = partial(_find_loops, unsigned(csr.indptr), unsigned(csr.indices), found)
    over_rows(look, csr.indptr, threads_for(csr.nnz))
    return join(csr, csr, None) if found[0] else csr


def join(forth: Csr, back: Csr, combine: str | None) -> Csr:
    given: list[Any] = []
    for side in forth, back:
        given += unsigned(side.indptr), unsigned(side.indices)
        given.append(read_only(side.values) if combine == "min" else None)
    dtype = forth.values.dtype if combine == "min" and forth.values is not None else np.float32

    def merged(indptr: np.ndarray, size: int) -> Csr:
        indices, values = np.empty(size, np.int32), np.empty(size, dtype) if combine else None
        merge = partial(_merge, *given, indptr.view(np.uint64), indices, values)
        over_rows(merge, forth.indptr, threads_for(2 * forth.nnz))
        return Csr(indptr, indices, values, forth.num_cols)

    indptr = arrays.offsets_of(merged(np.zeros_like(forth.indptr), 0).indptr[1:])
    return merged(indptr, int(indptr[-1]))
