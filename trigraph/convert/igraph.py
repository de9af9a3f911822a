"""igraph graphs, in and out."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency, name_edge
from trigraph.convert.networkx import assemble_parallel
from trigraph.convert.nodes import as_labels
from trigraph.convert.tables import edge_list
from trigraph.convert.weights import as_weights
from trigraph.engine import Engine
from trigraph.errors import warn
from trigraph.kernels import arrays
from trigraph.labels import Labels, RangeLabels


def from_igraph(
    graph: Any, weight: Hashable | None, duplicates: str | None, engine: Engine
) -> Adjacency:
    """Repeated edges are parallel edges, as in a NetworkX multigraph."""
    labels, directed = _labels(graph), graph.is_directed()
    ends = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int32, 2 * graph.ecount())
    sources, targets, weights = ends[::2], ends[1::2], None
    if weight in graph.edge_attributes():
        weights = as_weights(
            [1 if value is None else value for value in graph.es[weight]],
            lambda i: name_edge(labels, sources[i], targets[i], directed),
        )
    if not directed:  # Both directions list their weights in one order, and so add up alike.
        low, high = np.minimum(sources, targets), np.maximum(sources, targets)
        proper = np.flatnonzero(low != high)
        sources, targets = np.append(low, high[proper]), np.append(high, low[proper])
        if weights is not None:
            weights = arrays.library(weights).concat([weights, weights[proper]])
    result = assemble_parallel(labels, sources, targets, weights, duplicates, engine)
    return replace(result, directed=directed, weight_name="weight" if weight is None else weight)


def _labels(graph: Any) -> Labels:
    """The vertices' names, or those that igraph's `from_networkx` kept, or else their numbers."""
    for key in "_nx_name", "name":
        if key in graph.vertex_attributes():
            try:
                return as_labels(graph.vs[key], f"the attribute {key!r}", graph.vcount(), "rows")
            except (TypeError, ValueError) as error:
                warn(f"the nodes are igraph's vertex numbers, because {error}")
                break
    return RangeLabels(graph.vcount())


def to_igraph(graph: Adjacency) -> Any:
    import igraph

    sources, targets, weights = edge_list(graph)
    edges = list(zip(sources.tolist(), targets.tolist(), strict=True))
    result = igraph.Graph(graph.num_nodes, edges, graph.directed)
    if graph.labels != range(graph.num_nodes):
        result.vs["name"] = graph.labels.tolist()
    if weights is not None:
        result.es["weight"] = weights.tolist()  # igraph and `Graph()` look for this name.
        if isinstance(graph.weight_name, str) and graph.weight_name != "weight":
            result.es[graph.weight_name] = result.es["weight"]
    return result
