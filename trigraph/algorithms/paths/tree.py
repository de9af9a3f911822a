"""Predecessors, worked out from the distances. So they do not depend on how a search was run.

A node's predecessor is the first row, one hop nearer, that has an edge to it. With weights, the
hops are counted along the edges that lie on shortest paths. Comparing distances alone would not do:
edges that add nothing to a distance could close a cycle.
"""

from __future__ import annotations

import math

from trigraph.engine import Engine
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array, take
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.frontier import entries_of, scatter_min
from trigraph.kernels.handover import at_any_depth


def tree_of_hops(csr: Csr, hops: Array) -> Array:
    """Each row's predecessor, or the number of rows if it has none."""
    before = arrays.full(csr.num_rows, csr.num_rows, "int32", hops)
    (reached,) = arrays.nonzero(hops >= 0)
    rows, next_hop = arrays.cast(reached, "int32"), hops[reached] + 1
    for owners, entries in entries_of(csr, reached):
        targets = take(csr.indices, entries)
        (onward,) = arrays.nonzero(take(hops, targets) == take(next_hop, owners))
        scatter_min(before, targets[onward], rows[owners[onward]])
    return before


def tree_of_distances(csr: Csr, sources: Array, distances: Array) -> Array:
    """The same for weighted edges."""
    xp, n, tight = arrays.library(distances), csr.num_rows, []
    (reached,) = arrays.nonzero(distances < math.inf)
    starts = distances[reached]
    for owners, entries in entries_of(csr, reached):
        ends = take(distances, take(csr.indices, entries))
        tight.append(entries[take(starts, owners) + take(csr.values, entries) == ends])
    kept = xp.concat(tight)
    shortest = Csr(xp.searchsorted(kept, csr.indptr), csr.indices[kept], None, n)
    backend = Engine().backend_for(shortest)
    shortest = backend.adopt(shortest)
    sources = arrays.beside(sources, shortest.indptr)
    hops, _ = at_any_depth(lambda each: each.bfs, backend, shortest, None, sources, n)
    return tree_of_hops(shortest, hops)
