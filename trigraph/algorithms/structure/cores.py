"""Core numbers."""

from __future__ import annotations

from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.engine import graph_call
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.handover import at_any_depth
from trigraph.results.scores import Scores


@graph_call
def core_number(G: Any, *, device: DeviceLike = None, backend: str | None = None) -> Scores:
    """For each node, the largest k for which it lies in a subgraph where all have k neighbours.

    Args:
        G: a `Graph`, or anything that `Graph()` takes. Direction, weights, repeated edges and
            self-loops are ignored. (NetworkX counts a pair of opposite edges twice.)
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        `Scores` of int64. The k-core is `G.subgraph(core_number(G).to_numpy() >= k)`.

    Raises:
        ValueError: the device or the backend cannot run.

    Cost: linear in the nodes and edges. A graph with direction or loops first builds its simple
    undirected form, which a `Graph` keeps.

    >>> import networkx as nx
    >>> core_number(nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)])).to_dict()
    {0: 2, 1: 2, 2: 2, 3: 1}
    """

    def peel(graph: Adjacency, backend: Backend) -> Scores:
        cores, ran = at_any_depth(lambda each: each.core_numbers, backend, graph.simple(backend))
        return Scores(graph.labels, arrays.cast(cores, "int64"), name="core_number", backend=ran)

    return run_on(G, engine_for(G, device, backend), None, peel)
