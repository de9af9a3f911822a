"""Searches and components by SciPy, and core numbers in plain Python. Nothing is compiled."""

from __future__ import annotations

from typing import Any

import numpy as np

from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.groups import least_rows
from trigraph.kernels.triage import Method

MOST_ENTRIES = 2**31 - 1


def _serial(primitive: str, tool: str = "SciPy", reason: str | None = None) -> Method:
    usual = "this backend was asked for, or no compiled kernel would pay here"
    how = "CSR arrays on the host", "the whole graph", "one row at a time", primitive
    return Method(*how, "none: it runs on one thread", tool, reason or usual)


METHODS = {
    "bfs": _serial("a queue of the reached nodes"),
    "shortest_paths": _serial("Dijkstra's search"),
    "components": _serial("a search from each node that is still unlabelled"),
    "strong_components": _serial(
        "Pearce's depth-first search", reason="each step waits for the last, which no kernel suits"
    ),
    "core_numbers": _serial("a queue of the peeled nodes", "Python"),
}


def _matrix(csr: Csr, values: np.ndarray | None = None) -> Any:
    import scipy.sparse

    if csr.nnz > MOST_ENTRIES:
        raise ValueError(
            f"the graph has {csr.nnz:,} entries, and SciPy's graph routines take at most "
            f"{MOST_ENTRIES:,}; only strong components need them, so for any other job leave "
            "backend= out"
        )
    # SciPy refuses arrays that cannot be written, as those of a loaded file are.
    data = np.ones(csr.nnz) if values is None else values.astype(np.float64)
    parts = data, csr.indices.astype(np.int32), csr.indptr.astype(np.int32)
    return scipy.sparse.csr_array(parts, shape=(csr.num_rows,) * 2)


def bfs(csr: Csr, sources: np.ndarray, max_depth: int) -> np.ndarray:
    """SciPy's search has one source and gives only a tree, so one more row leads to the sources."""
    from scipy.sparse.csgraph import breadth_first_order

    n, indices = csr.num_rows, np.concatenate([csr.indices, sources], dtype=np.int32)
    rooted = Csr(np.append(csr.indptr, len(indices)), indices, None, n + 1)
    order, parents = breadth_first_order(_matrix(rooted), n)
    places = np.empty(n + 1, np.int64)
    places[order], parents[n] = np.arange(len(order)), n
    # Pointer jumping: each reached row lies `steps` below the place `above` in the order.
    above, steps = places[parents[order]], (order != n).astype(np.int32)
    while above[-1]:
        steps += steps[above]
        above = above[above]
    hops = np.full(n + 1, -1, np.int32)
    hops[order] = np.where(steps <= max_depth + 1, steps - 1, -1)
    return hops[:n]


def shortest_paths(csr: Csr, sources: np.ndarray, cutoff: float) -> np.ndarray:
    from scipy.sparse.csgraph import dijkstra

    if not len(sources):
        return np.full(csr.num_rows, np.inf)
    return dijkstra(_matrix(csr, csr.values), indices=sources, limit=cutoff, min_only=True)


def components(csr: Csr, connection: str) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components

    return least_rows(connected_components(_matrix(csr), connection=connection)[1])


def core_numbers(simple: Csr) -> np.ndarray:
    """Peel the nodes of least degree, level by level. A peeled node's degree is its core number.

    Peeling in rounds of whole arrays is no faster on a small graph, and far slower on a long path.
    """
    degrees, left, level = simple.lengths("int32"), np.arange(simple.num_rows), 0
    indptr, indices, degree = simple.indptr.data, simple.indices.data, degrees.data
    while len(left := left[degrees[left] > level]):
        level = int(degrees[left].min())
        peeled = left[degrees[left] == level].tolist()
        for row in peeled:
            for other in indices[indptr[row] : indptr[row + 1]]:
                if (had := degree[other]) > level:
                    degree[other] = had - 1
                    if had - 1 == level:
                        peeled.append(other)
    return degrees
