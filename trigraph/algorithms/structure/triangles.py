"""Triangles, and the two measures of clustering that count them."""

from __future__ import annotations

from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.checks import check_flag
from trigraph.engine import graph_call
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.results.scores import Scores


@graph_call
def triangles(G: Any, *, device: DeviceLike = None, backend: str | None = None) -> Scores:
    """The number of triangles that each node is a corner of.

    Args:
        G: a `Graph`, or anything that `Graph()` takes. Direction, weights, repeated edges and
            self-loops are ignored.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        `Scores` of int64. A third of their sum is the number of triangles in the graph.

    Raises:
        ValueError: the device or the backend cannot run.

    Cost: for m edges, at most about m^1.5 steps and memory linear in m. A graph with direction or
    loops first builds its simple undirected form, which a `Graph` keeps.

    >>> import networkx as nx
    >>> triangles(nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)])).to_dict()
    {0: 1, 1: 1, 2: 1, 3: 0}
    """

    def count(graph: Adjacency, backend: Backend) -> Scores:
        counts = backend.triangles(graph.simple(backend))
        return Scores(graph.labels, counts, name="triangles", backend=backend.name)

    return run_on(G, engine_for(G, device, backend), None, count)


@graph_call
def clustering(
    G: Any, *, directed: bool = False, device: DeviceLike = None, backend: str | None = None
) -> Scores:
    """For each node, the share of the pairs of its neighbours that are joined.

    Args:
        G, device, backend: as for `triangles`.
        directed: count ordered pairs, each joined if an edge leads from the first to the second.
            Neighbours still lie in either direction. This is the coefficient of LDBC Graphalytics,
            and not NetworkX's for directed graphs.

    Returns:
        `Scores` of float64. A node with fewer than two neighbours has 0.

    Raises:
        ValueError: the device or the backend cannot run.

    Cost: that of `triangles`.

    >>> import networkx as nx
    >>> G = nx.DiGraph([(0, 1), (1, 2), (2, 0)])
    >>> clustering(G)[0], clustering(G, directed=True)[0]
    (1.0, 0.5)
    """
    check_flag("directed", directed)

    def measure(graph: Adjacency, backend: Backend) -> Scores:
        simple = graph.simple(backend, counted=bool(directed) and graph.directed)
        joined = arrays.cast(backend.triangles(simple), "float64")
        pairs = _ordered_pairs(simple) // (2 if simple.values is None else 1)
        shares = joined / arrays.cast(pairs.clip(min=1), "float64")
        return Scores(graph.labels, shares, name="clustering", backend=backend.name)

    return run_on(G, engine_for(G, device, backend), None, measure)


@graph_call
def transitivity(G: Any, *, device: DeviceLike = None, backend: str | None = None) -> float:
    """The share of all paths of two edges whose ends are joined.

    Args:
        G, device, backend: as for `triangles`.

    Returns:
        A float from 0 to 1. It is 0 if there is no such path.

    Raises:
        ValueError: the device or the backend cannot run.

    Cost: that of `triangles`.

    >>> import networkx as nx
    >>> transitivity(nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)]))
    0.6
    """

    def measure(graph: Adjacency, backend: Backend) -> float:
        simple = graph.simple(backend)
        closed = int(backend.triangles(simple).sum())
        return closed / max(int((_ordered_pairs(simple) // 2).sum()), 1)

    return run_on(G, engine_for(G, device, backend), None, measure)


def _ordered_pairs(simple: Csr) -> Array:
    degrees = simple.lengths()
    return degrees * (degrees - 1)
