"""A heap of rows by key, with four children a node, that knows each row's place.

`keys` has three places more than the heap can have rows.
"""

from __future__ import annotations

import numpy as np
from numpy import uint64

from trigraph.kernels.cpu.jit import jit

ONE, TWO = uint64(1), uint64(2)


@jit
def remove_top(keys: np.ndarray, rows: np.ndarray, places: np.ndarray, last: np.uint64) -> None:
    key, moved, hole, child = keys[last], rows[last], uint64(0), ONE
    keys[last] = keys[last + ONE] = keys[last + TWO] = np.inf  # These stand in for absent children.
    while child < last:
        a, b, c, d = keys[child], keys[child + ONE], keys[child + TWO], keys[child + ONE + TWO]
        left, right = child + uint64(b < a), child + TWO + uint64(d < c)
        best = left + (right - left) * uint64(min(c, d) < min(a, b))
        if keys[best] >= key:
            break
        keys[hole], rows[hole], places[rows[best]] = keys[best], rows[best], hole
        hole, child = best, (best << TWO) + ONE
    keys[hole], rows[hole], places[moved] = key, moved, hole


@jit
def lift(
    keys: np.ndarray, rows: np.ndarray, places: np.ndarray, hole: np.uint64, key: float, row: int
) -> None:
    while hole > 0:
        parent = (hole - ONE) >> TWO
        if keys[parent] <= key:
            break
        keys[hole], rows[hole], places[rows[parent]] = keys[parent], rows[parent], hole
        hole = parent
    keys[hole], rows[hole], places[row] = key, row, hole
