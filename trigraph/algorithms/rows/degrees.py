"""Degrees, as NetworkX counts them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.engine import graph_call
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.labels import Labels
from trigraph.results.degree_stats import DegreeStats
from trigraph.results.scores import Scores
from trigraph.sharded import Sharded

DIRECTIONS = ("out", "in", "total")


@graph_call
def degree(
    G: Any,
    direction: str = "total",
    weight: Hashable | None = None,
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Scores:
    """The number of edges at each node, or the sum of their weights.

    Args:
        G: a `Graph`, anything that `Graph()` takes, or a `distributed.ShardedGraph`.
        direction: "out", "in" or "total". They agree on an undirected graph, where a self-loop
            counts twice.
        weight: None to count edges, or the name of the weights to add.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        `Scores` of int64 counts or float64 sums. The sums carry the weights' gradients.

    Raises:
        ValueError: `direction` is none of the three, or a `Graph` has no weights of that name.

    Cost: O(nodes + edges). Adding the weights into each node of a directed graph transposes it,
    and a `Graph` keeps the transpose.

    >>> import networkx as nx
    >>> degree(nx.Graph([(0, 0), (0, 1), (1, 2)])).to_dict()
    {0: 3, 1: 2, 2: 1}
    """
    if isinstance(G, Sharded):
        engine = {"device": device, "backend": backend, "hub_threshold": hub_threshold}
        return G._degree(direction, weight, **engine)
    checks.check_choice("direction", direction, DIRECTIONS)

    def count(graph: Adjacency, backend: Backend) -> Scores:
        values = degrees_of(graph, direction, weight, backend)
        if (matrix := graph.matrix(weight)).tracked is not None:
            from trigraph.algorithms.rows.gradients import tracked_degrees

            values = tracked_degrees(values, matrix, sides_of(graph, direction), graph.directed)
        return degree_scores(graph.labels, values, direction, backend)

    return run_on(G, engine_for(G, device, backend, hub_threshold), weight, count)


def degree_scores(labels: Labels, values: Array, direction: str, backend: Backend) -> Scores:
    name = "degree" if direction == "total" else f"{direction}_degree"
    return Scores(labels, values, name=name, backend=backend.name)


@graph_call
def degree_stats(
    G: Any,
    direction: str = "total",
    weight: Hashable | None = None,
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> DegreeStats:
    """Summarize the distribution of the degrees.

    Args:
        G: a `Graph`, anything that `Graph()` takes, or a `distributed.ShardedGraph`.
        direction: "out", "in" or "total".
        weight: None to count edges, or the name of the weights to add.
        device, backend, hub_threshold: as for `degree`.

    Returns:
        `DegreeStats`, which prints as a table, and has the mean, quantiles, histogram and more.

    Raises:
        ValueError: `direction` is none of the three, or a `Graph` has no weights of that name.

    Cost: that of `degree`, and a sort of the degrees.

    >>> import networkx as nx
    >>> stats = degree_stats(nx.star_graph(3))
    >>> stats.max, stats.mean, stats.histogram
    (3, 1.5, {1: 3, 3: 1})
    """
    if isinstance(G, Sharded):
        engine = {"device": device, "backend": backend, "hub_threshold": hub_threshold}
        values = G._degree(direction, weight, **engine)._values
        return _summary(values, direction, *G._isolated_and_loops())
    checks.check_choice("direction", direction, DIRECTIONS)

    def summarize(graph: Adjacency, backend: Backend) -> DegreeStats:
        edges = values = degrees_of(graph, direction, weight, backend)
        if not (_counts_edges(weight) and (direction == "total" or not graph.directed)):
            edges = graph.csr.lengths() + (column_counts(graph.csr) if graph.directed else 0)
        loops, parallel = graph.csr.loops(), graph.multiplicity
        self_loops = len(loops) if parallel is None else int(parallel[loops].sum())
        return _summary(values, direction, int((edges == 0).sum()), self_loops)

    return run_on(G, engine_for(G, device, backend, hub_threshold), weight, summarize)


def _summary(degrees: Array, direction: str, isolated: int, self_loops: int) -> DegreeStats:
    found = arrays.library(degrees).unique(degrees, return_counts=True)
    distinct, counts = map(arrays.to_numpy, found)
    return DegreeStats(
        distinct, counts, direction=direction, isolated=isolated, self_loops=self_loops
    )


def sides_of(graph: Adjacency, direction: str) -> tuple[str, ...]:
    """Which of the rows ("out") and the columns ("in") make up a degree."""
    if not graph.directed:
        return ("out",)
    return ("out", "in") if direction == "total" else (direction,)


def oriented(graph: Adjacency, matrix: Csr, side: str, backend: Backend) -> Csr:
    """The matrix whose row i holds the edges "out" of node i, or "in" to it."""
    return matrix if side == "out" else graph.incoming(matrix, backend)


def row_sums(matrix: Csr, backend: Backend) -> Array:
    """The weight of each row, in float64."""
    if matrix.values is None:
        return arrays.cast(matrix.lengths(), "float64")
    return backend.segments(matrix).reduce(matrix.values, "sum", "float64")


def side_sums(graph: Adjacency, matrix: Csr, side: str, backend: Backend) -> Array:
    """The sums of the rows or the columns: int64 if `matrix` holds only ones, else float64."""
    if matrix.values is not None:
        return row_sums(oriented(graph, matrix, side, backend), backend)
    return column_counts(matrix) if side == "in" and graph.directed else matrix.lengths()


def degrees_of(
    graph: Adjacency, direction: str, weight: Hashable | None, backend: Backend
) -> Array:
    matrix = graph.matrix(weight)
    total, *others = (
        side_sums(graph, matrix, side, backend) for side in sides_of(graph, direction)
    )
    if others:
        total += others[0]
    if not graph.directed:
        loops = matrix.loops()
        total[matrix.indices[loops]] += 1 if matrix.values is None else matrix.values[loops]
    return arrays.cast(total, "int64" if _counts_edges(weight) else "float64")


def _counts_edges(weight: Hashable | None) -> bool:
    return weight is None or weight is False


def column_counts(csr: Csr) -> Array:
    """Integers add up to the same in any order, so this needs no transposition."""
    return arrays.tally(csr.indices, csr.num_cols)
