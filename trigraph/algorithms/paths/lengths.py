"""Weights as lengths. Parallel edges add up in a graph, but a path takes the lightest."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

from trigraph.adjacency import Adjacency
from trigraph.convert.inputs import convert
from trigraph.engine import Engine
from trigraph.graph import build, run_on
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr

R = TypeVar("R")


def run_on_lengths(
    data: Any,
    engine: Engine,
    weight: Hashable | None,
    purpose: str,
    body: Callable[[Adjacency, Csr, Backend], R],
    *,
    borrow: bool = True,
) -> R:
    """`run_on` for a function of paths. `body` also gets the `edge_lengths`."""

    data = with_lightest_edges(data, engine, weight)

    def measured(graph: Adjacency, backend: Backend) -> R:
        return body(graph, edge_lengths(graph, weight, purpose), backend)

    return run_on(data, engine, weight, measured, borrow=borrow)


def with_lightest_edges(data: Any, engine: Engine, weight: Hashable | None) -> Any:
    """A NetworkX or igraph graph as a `Graph` of its lightest parallel edges. Else `data`."""
    if hasattr(data, "is_multigraph") or hasattr(data, "has_multiple"):
        return build(engine, partial(convert, data, weight=weight, duplicates="min"))
    return data


def edge_lengths(graph: Adjacency, weight: Hashable | None, purpose: str) -> Csr:
    """The graph's matrix with no negative value, or with no values if every edge is one hop."""
    matrix = graph.matrix(weight)
    if weight is None or weight is False or not graph.weighted:
        return graph.pattern
    has_parallel_edges = graph.multiplicity is not None and graph.matrix(None).value_range()[1] > 1
    if graph.summed or has_parallel_edges:
        raise ValueError(
            f"this graph added up the weights of parallel edges, but {purpose} needs the lightest "
            "of them; build the graph from its edges again with duplicates='min', or pass "
            "weight=None to count hops. If the sums are the lengths, use "
            "Graph(G.to_scipy(), nodes=G.nodes)"
        )
    graph.require_nonnegative(matrix, purpose)
    return matrix
