"""Breadth-first search."""

from __future__ import annotations

from functools import partial
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.algorithms.paths.tree import tree_of_hops
from trigraph.checks import check_choice
from trigraph.convert.nodes import node_rows
from trigraph.engine import graph_call, rereadable
from trigraph.graph import engine_for, run_on
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.handover import at_any_depth
from trigraph.results.paths import Paths

DIRECTIONS = ("out", "in", "both")


@graph_call
def bfs(
    G: Any,
    sources: Any,
    *,
    direction: str = "out",
    max_depth: int | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
) -> Paths:
    """The fewest hops from the nearest source to each node that can be reached.

    Args:
        G: a `Graph`, or anything that `Graph()` takes. Weights are ignored.
        sources: a label, any iterable of labels, or a Boolean array or tensor in row order.
        direction: "out" follows edges, "in" goes against them, and "both" does either.
        max_depth: the most hops to take. None sets no limit.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        `Paths`, a mapping from each node reached to its hops. `path(target)` gives the way there.

    Raises:
        ValueError: a source is not a node.

    Cost: linear in the nodes, and in the edges reached. On a directed graph, "in" and "both" first
    build a second form of the graph, which a `Graph` keeps.

    >>> import networkx as nx
    >>> near = bfs(nx.path_graph("abcd"), "a", max_depth=2)
    >>> near.to_dict(), near.path("c")
    ({'a': 0, 'b': 1, 'c': 2}, ['a', 'b', 'c'])
    """
    check_choice("direction", direction, DIRECTIONS)
    limit = None if max_depth is None else whole_number("max_depth", max_depth)
    engine, sources = engine_for(G, device, backend, given=[sources]), rereadable(sources)

    def search(graph: Adjacency, backend: Backend) -> Paths:
        rows = node_rows(sources, "sources", graph.labels, graph.csr.indptr)
        hops, tree, ran = count_hops(graph, rows, direction, limit, backend)
        return Paths(graph.labels, hops, tree, backend=ran)

    return run_on(G, engine, None, search, borrow=False)  # `path` reads the graph later.


def count_hops(
    graph: Adjacency, sources: Array, direction: str, limit: int | None, backend: Backend
) -> tuple[Array, partial[Array], str]:
    """The hops, what finds their predecessors, and the name of the backend that ran."""
    csr, incoming = followed(graph, direction, backend)
    depth = graph.num_nodes if limit is None else min(limit, graph.num_nodes)
    hops, ran = at_any_depth(lambda each: each.bfs, backend, csr, incoming, sources, depth)
    return hops, partial(tree_of_hops, csr, hops), ran


def followed(graph: Adjacency, direction: str, backend: Backend) -> tuple[Csr, Csr | None]:
    """The edges that a search follows, and their transpose unless it would have to be built."""
    csr = graph.csr
    if graph.known_symmetric:
        return csr, csr
    if direction == "both":
        return (simple := graph.simple(backend)), simple
    if direction == "in":
        return backend.transposed(csr), csr
    return csr, backend.transposed(csr) if csr.has_transpose or csr.prepared else None
