"""Triangles of each node, in whole arrays of either kind.

Each edge points to its end of higher degree, which leaves no row longer than the root of the number
of entries. A triangle is then one path u -> v -> w whose ends are joined by u -> w. The paths are
listed a piece at a time, and the closing edge is looked up by binary search.
"""

from __future__ import annotations

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.frontier import entries_of, scatter_add


def triangles(simple: Csr) -> Array:
    xp, n, take = arrays.library(simple.indptr), simple.num_rows, arrays.take
    upward = _oriented(simple)
    rows, columns = arrays.cast(upward.rows(), "int64"), upward.indices
    keys, counts = rows * n + columns, arrays.zeros(n, "int64", rows)
    if upward.values is None:
        worth = arrays.full(upward.nnz, 1, "int64", rows)
    else:
        worth = arrays.cast(upward.values, "int64")
    for first, second in entries_of(upward, columns):
        wanted = take(rows, first) * n + take(columns, second)
        third = xp.searchsorted(keys[:-1], wanted)
        (closed,) = arrays.nonzero(take(keys, third) == wanted)
        first, second, third = first[closed], second[closed], third[closed]
        scatter_add(counts, rows[first], worth[second])
        scatter_add(counts, columns[first], worth[third])
        scatter_add(counts, columns[second], worth[first])
    return counts


def _oriented(simple: Csr) -> Csr:
    xp, n = arrays.library(simple.indptr), simple.num_rows
    rank = simple.lengths() * n + arrays.arange(0, n, simple.indptr)
    entries = xp.concat(
        [
            arrays.nonzero(arrays.take(rank, rows) < arrays.take(rank, simple.indices[at]))[0]
            + at.start
            for at, rows in simple.pieces()
        ]
    )
    values = None if simple.values is None else simple.values[entries]
    return Csr(xp.searchsorted(entries, simple.indptr), simple.indices[entries], values, n)
