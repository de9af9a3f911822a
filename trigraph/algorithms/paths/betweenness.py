"""Betweenness by Brandes' algorithm: the sources, the lengths, and NetworkX's scaling."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.algorithms.paths.lengths import edge_lengths, with_lightest_edges
from trigraph.algorithms.ranking.personalized import progress_bar
from trigraph.checks import check_flag
from trigraph.convert.nodes import node_rows
from trigraph.engine import Engine, graph_call, rereadable
from trigraph.errors import brief
from trigraph.graph import Graph, engine_for, host_engine, unwrap
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.choice import compiled_on_the_host
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.generic.brandes import Brandes, Searches
from trigraph.kernels.generic.frontier import TooDeepError
from trigraph.kernels.handover import on_host
from trigraph.results.scores import Scores

# Path lengths within this share of each other are equal, by the bytes of a weight. Sums are made in
# float64, and the first allows for thousands of them.
_TIES = {8: 1e-12, 4: 2.0**-23}


@graph_call
def betweenness_centrality(
    G: Any,
    k: int | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    endpoints: bool = False,
    seed: Any = None,
    *,
    sources: Any = None,
    progress: bool | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
) -> Scores:
    """How many of the shortest paths between other nodes pass through each node.

    The arguments and the scaling are NetworkX's. Parallel edges are one edge, the lightest.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        k: estimate from the paths that start at this many random nodes. None starts at every node.
        normalized: divide by the number of pairs, so that the scores lie between 0 and 1.
        weight: the edge attribute with the lengths, or None to count hops. Path lengths that differ
            only by rounding are equal.
        endpoints: whether a path also counts for its two ends.
        seed: an integer or a random generator, which draws the nodes that it would in NetworkX.
        sources: a node set to start from, in place of `k`.
        progress: whether a long run shows a bar on standard error. None: if that is a terminal.
        device, backend: where it runs. With weights, that is the CPU and "numba".

    Returns:
        `Scores`. A sample of one node says nothing about that node, whose score is then NaN as in
        NetworkX, unless `endpoints` is set.

    Raises:
        ValueError: if an edge between two nodes has a weight that is not positive, if a source is
            no node, if the sample is empty or larger than the graph, or if both kinds are given.

    Cost: two passes over the edges for each source, and memory that does not grow with the sources.

    >>> import networkx as nx
    >>> betweenness_centrality(nx.path_graph(4), normalized=False).to_dict()
    {0: 0.0, 1: 2.0, 2: 2.0, 3: 0.0}
    """
    check_flag("normalized", normalized)
    check_flag("endpoints", endpoints)
    check_flag("progress", progress, optional=True)
    if k is not None and sources is not None:
        raise ValueError("pass k to draw the sources or sources to name them, but not both")
    k, sources = None if k is None else whole_number("k", k, least=1), rereadable(sources)
    generator = _generator(seed)
    engine = betweenness_engine(G, weight, device, backend, sources)

    @cache  # A second attempt must not draw again.
    def draw(k: int, n: int) -> np.ndarray:
        if k > n:
            raise ValueError(f"k is {k:,}, but the graph has only {n:,} nodes")
        return np.sort(generator.sample(range(n), k))

    def starts(graph: Adjacency) -> Array:
        n, like = graph.num_nodes, graph.csr.indptr
        if sources is None:
            return arrays.arange(0, n, like) if k is None or k == n else draw(k, n)
        if not len(rows := node_rows(sources, "sources", graph.labels, like)):
            raise ValueError("sources is empty; pass None to start from every node")
        return rows

    return betweenness(G, engine, starts, normalized, weight, endpoints, progress, _tie)


@graph_call
def betweenness(
    G: Any, engine: Engine, starts: Callable[[Adjacency], Array], normalized: bool,
    weight: Hashable | None, endpoints: bool, progress: bool | None, tie: Callable[[Csr], float],
) -> Scores:  # fmt: skip
    """From the rows that `starts` gives. `tie` says by what share two equal lengths may differ."""
    G = with_lightest_edges(G, engine, weight)

    def attempt(engine: Engine) -> Scores:
        graph = unwrap(G, engine, weight, borrow=False)
        rows = starts(graph)
        chosen = engine.backend_for(graph.csr, len(rows))
        graph = graph.adopted(chosen)
        plan, rows = plan_for(graph, weight, chosen), arrays.beside(rows, graph.csr.indptr)
        useful = rows[plan.csr.indptr[rows + 1] > plan.csr.indptr[rows]]

        def search(plan: Brandes, sources: Array) -> Array:
            with progress_bar(len(sources), progress) as bar:
                return plan(Searches(sources, bool(endpoints), tie(plan.csr), bar.update))

        try:
            totals = search(plan, useful)
        except TooDeepError:
            chosen = compiled_on_the_host()
            plan = chosen.brandes(on_host(plan.csr), graph.directed)
            totals = arrays.beside(search(plan, on_host(useful)), rows)
        scores = _scaled(totals, rows, graph.directed, normalized, endpoints)
        return Scores(graph.labels, scores, name="betweenness", backend=chosen.name)

    return engine.run(attempt)


def betweenness_engine(
    G: Any, weight: Hashable | None, device: DeviceLike, backend: str | None, sources: Any = None
) -> Engine:
    if weight is None or weight is False or (isinstance(G, Graph) and not G.weighted):
        return engine_for(G, device, backend, given=[sources])
    why = "with weights each step of a search waits for the last, so it runs on the CPU, with numba"
    return host_engine(G, device, backend, [sources], why)


def plan_for(graph: Adjacency, weight: Hashable | None, backend: Backend) -> Brandes:
    lengths = edge_lengths(graph, weight, "betweenness")
    if lengths.values is not None:
        low, high = lengths.value_range()
        if low == 0:
            zeros = lengths.values == 0
            zeros[lengths.loops()] = False
            if zeros.any():
                raise ValueError(
                    f"the edge {graph.name_entry(arrays.first_true(zeros))} has the weight 0, but "
                    "betweenness needs positive lengths to count the shortest paths; pass "
                    "weight=None to count hops"
                )
        if 2 * high * graph.num_nodes == math.inf:
            raise ValueError(f"sums of weights as large as {high} can overflow; scale them down")
    return backend.brandes(lengths, graph.directed)


def _generator(seed: Any) -> Any:
    """Something with the `sample` of `random.Random`."""
    if seed is None:
        return random
    if isinstance(seed, int | np.integer):
        return random.Random(int(seed))
    from networkx.utils import create_py_random_state

    try:
        return create_py_random_state(seed)
    except ValueError:
        raise TypeError(f"seed must be an integer or a generator, not {brief(seed)}") from None


@per_matrix
def _tie(lengths: Csr) -> float:
    """Whole numbers are taken to be exact, and so are their sums up to 2^53."""
    if (values := lengths.values) is None:
        return 0.0
    if not (values == values.round()).all():
        return _TIES[values.itemsize]
    return 0.0 if lengths.value_range()[1] * lengths.num_rows <= 2**53 else _TIES[8]


def _scaled(totals: Array, rows: Array, directed: bool, normalized: bool, endpoints: bool) -> Array:
    """The mean over the sources that could have a path through each node, for one pair or all."""
    ends = len(totals) - (not endpoints)
    if ends < 2:
        return totals
    counted = arrays.full(len(totals), len(rows), "float64", totals)
    counted[rows] -= int(not endpoints)
    if normalized:
        return totals / (counted * (ends - 1))
    return totals * (arrays.library(totals).full_like(totals, ends / (2 - directed)) / counted)
