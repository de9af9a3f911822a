"""Shortest paths along weighted edges.

A distance is the least float64 sum of weights, added in order from the source. Rounding never
reverses the order of two sums that get the same term, so every method finds the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.algorithms.paths.bfs import DIRECTIONS, count_hops
from trigraph.algorithms.paths.lengths import run_on_lengths
from trigraph.algorithms.paths.tree import tree_of_distances
from trigraph.checks import check_choice
from trigraph.convert.nodes import node_rows
from trigraph.engine import graph_call, rereadable
from trigraph.errors import brief
from trigraph.graph import engine_for
from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import real_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.handover import at_any_depth
from trigraph.results.paths import Paths


@graph_call
def shortest_paths(
    G: Any,
    sources: Any,
    *,
    direction: str = "out",
    cutoff: float | None = None,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
) -> Paths:
    """The least total weight from the nearest source to each node that can be reached.

    Args:
        G: a `Graph`, or anything that `Graph()` takes. Of the parallel edges of a NetworkX or
            igraph graph, the lightest counts.
        sources: a label, any iterable of labels, or a Boolean array or tensor in row order.
        direction: "out" follows edges, "in" goes against them, and "both" does either.
        cutoff: leave out the nodes that lie farther than this. None sets no limit.
        weight: the name of the weights, which may be 0. With None, each edge has the length 1.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        `Paths`, a mapping from each node reached to its float64 distance. `path(target)` gives the
        way there.

    Raises:
        ValueError: a source is not a node, a weight is negative, a distance is beyond float64, or
            `G` is a `Graph` that added up parallel edges. Build that with `duplicates="min"`.

    Cost: about linear in the nodes, and in the edges reached. On a directed graph, "in" and "both"
    first build a second form of the graph, which a `Graph` keeps.

    >>> from trigraph import Graph
    >>> roads = Graph.from_edges(["a", "a", "b"], ["b", "c", "c"], [1.0, 5.0, 2.5])
    >>> found = shortest_paths(roads, "a")
    >>> found["c"], found.path("c")
    (3.5, ['a', 'b', 'c'])
    """
    check_choice("direction", direction, DIRECTIONS)
    limit = math.inf if cutoff is None else real_number("cutoff", cutoff)
    if not limit >= 0:
        raise ValueError(f"cutoff must be at least 0, not {cutoff}")
    engine, sources = engine_for(G, device, backend, given=[sources]), rereadable(sources)

    def search(graph: Adjacency, lengths: Csr, backend: Backend) -> Paths:
        rows = node_rows(sources, "sources", graph.labels, lengths.indptr)
        if lengths.values is None:
            depth = int(min(limit, graph.num_nodes))
            hops, tree, ran = count_hops(graph, rows, direction, depth, backend)
            distances = arrays.library(hops).where(hops < 0, math.inf, arrays.cast(hops, "float64"))
            return Paths(graph.labels, distances, tree, backend=ran)

        csr = followed_lengths(graph, lengths, direction, backend)
        distances, ran = at_any_depth(lambda each: each.shortest_paths, backend, csr, rows, limit)
        if limit == 2 * lengths.value_range()[1] * graph.num_nodes == math.inf:
            hops = count_hops(graph, rows, direction, None, backend)[0]
            if bool((lost := (hops >= 0) & (distances == math.inf)).any()):
                node = brief(graph.labels[arrays.first_true(lost)])
                raise ValueError(
                    f"the distance to {node} is beyond float64; scale the weights down"
                )
        tree = partial(tree_of_distances, csr, rows, distances)
        return Paths(graph.labels, distances, tree, backend=ran)

    return run_on_lengths(G, engine, weight, "shortest_paths", search, borrow=False)


def followed_lengths(graph: Adjacency, lengths: Csr, direction: str, backend: Backend) -> Csr:
    """The weighted edges that a search follows."""
    if direction == "out" or not graph.directed:
        return lengths
    if direction == "in":
        return backend.transposed(lengths)
    return lengths.kept(followed_lengths, partial(backend.undirected, lengths, "min"))
