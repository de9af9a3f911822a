"""NetworkX graphs, in and out."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import chain, repeat
from operator import contains, methodcaller
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency, name_edge
from trigraph.convert.assemble import SUM_ROUNDING, assemble
from trigraph.convert.direction import first_asymmetry
from trigraph.convert.tables import edge_list
from trigraph.convert.weights import as_weights
from trigraph.engine import Engine
from trigraph.kernels.arrays import Array, to_device
from trigraph.labels import Labels, ObjectLabels


def from_networkx(
    graph: Any,
    weight: Hashable | None,
    duplicates: str | None,
    engine: Engine,
    as_directed: bool = False,
) -> Adjacency:
    """Read the adjacency dicts as they stand, making no object for each edge.

    With `as_directed`, each end of an undirected edge is a directed edge.
    """
    nodes = list(graph)
    labels = ObjectLabels(nodes)
    neighbours = list(map(dict(graph.adjacency()).__getitem__, nodes))
    lengths = np.fromiter(map(len, neighbours), np.int64, len(nodes))
    sources = np.repeat(np.arange(len(nodes), dtype=np.int32), lengths)
    targets = _target_rows(labels, neighbours, len(sources))

    # Dicts whose values are attribute dicts, one for each edge in order.
    holders = neighbours
    if graph.is_multigraph():
        holders = list(_all_values(neighbours))
        parallel = np.fromiter(map(len, holders), np.int64, len(holders))
        sources, targets = np.repeat(sources, parallel), np.repeat(targets, parallel)

    directed = as_directed or graph.is_directed()
    weights = None
    if weight is not None and any(
        map(contains, filter(None, _all_values(holders)), repeat(weight))
    ):
        # The dicts lie all over memory, so one visit to each beats several faster passes.
        weights = as_weights(
            [data.get(weight, 1) for holder in holders for data in holder.values()],
            lambda i: name_edge(labels, sources[i], targets[i], directed),
        )

    # An undirected graph's dicts already hold each edge both ways.
    result = assemble_parallel(labels, sources, targets, weights, duplicates, engine)
    # Plain dicts share one attribute dict between the two ends of an edge. A view's need not.
    if not directed and set(map(type, neighbours)) - {dict}:
        _require_symmetric(result)
    return replace(result, directed=directed, weight_name="weight" if weight is None else weight)


def assemble_parallel(
    labels: Labels,
    sources: np.ndarray,
    targets: np.ndarray,
    weights: Array | None,
    duplicates: str | None,
    engine: Engine,
) -> Adjacency:
    """A directed graph in which repeats count as parallel edges, as in a multigraph."""
    device = engine.place(len(sources))
    ends = to_device(sources, device), to_device(targets, device)
    weights = None if weights is None else to_device(weights, device)
    result = assemble(
        labels,
        *ends,
        weights,
        directed=True,
        duplicates=duplicates if weights is not None else None,
    )
    if result.csr.nnz < len(sources) and duplicates in (None, "sum"):
        counted = assemble(labels, *ends, None, directed=True, duplicates="sum").csr
        csr = counted if weights is None else result.csr
        # The counts say which entries are sums, also in a subgraph.
        result = replace(result, csr=csr, multiplicity=counted.values, summed=False)
    return result


def _require_symmetric(graph: Adjacency) -> None:
    backend = Engine().backend_for(graph.csr)
    for matrix in dict.fromkeys([graph.csr, graph.matrix(None)]):
        if pair := first_asymmetry(matrix, backend.transpose(matrix), SUM_ROUNDING):
            raise ValueError(
                f"this undirected view is not symmetric: the edge "
                f"{name_edge(graph.labels, *pair, False)} differs between its two ends; pass "
                "directed=True to Graph to take each end as it is, or build from the graph behind "
                "the view with directed=False and duplicates='sum', 'max' or 'min'"
            )


def _all_values(mappings: list[Any]) -> Iterator[Any]:
    plain = set(map(type, mappings)) == {dict}
    return chain.from_iterable(map(dict.values if plain else methodcaller("values"), mappings))


def _target_rows(labels: ObjectLabels, neighbours: list[Any], count: int) -> np.ndarray:
    targets = chain.from_iterable(neighbours)
    n = len(labels)
    if set(map(type, labels)) == {int} and min(labels) >= 0 and max(labels) < 8 * n:
        table = np.empty(max(labels) + 1, np.int32)
        table[np.fromiter(labels, np.int64, n)] = np.arange(n, dtype=np.int32)
        return table[np.fromiter(targets, np.int64, count)]
    return np.fromiter(map(labels.rows.__getitem__, targets), np.int32, count)


def to_networkx(graph: Adjacency) -> Any:
    """Parallel edges come back as parallel edges, with equal shares of their total weight."""
    import networkx as nx

    *rows, weights = edge_list(graph)
    if graph.multiplicity is None:
        result = nx.DiGraph() if graph.directed else nx.Graph()
    else:
        result = nx.MultiDiGraph() if graph.directed else nx.MultiGraph()

    result.add_nodes_from(graph.labels)
    ends = list(map(graph.labels.take, rows))
    if weights is not None:
        name = graph.weight_name
        data = ({name: value} for value in weights.tolist())
        result.add_edges_from(zip(*ends, data, strict=True))
    else:
        result.add_edges_from(zip(*ends, strict=True))
    return result
