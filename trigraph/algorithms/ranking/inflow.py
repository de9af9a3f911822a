"""Where one node's PageRank comes from."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.bound import ROUNDOFF
from trigraph.algorithms.ranking.pagerank import pagerank
from trigraph.convert.nodes import node_row
from trigraph.convert.vectors import node_vector, warn_of_lost_gradients
from trigraph.engine import graph_call, rereadable
from trigraph.errors import brief
from trigraph.graph import engine_for, run_on, wrap
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.triage import Tiles
from trigraph.labels import Labels
from trigraph.results.scores import Scores


@graph_call
def rank_inflow(
    G: Any,
    node: Any,
    ranks: Any = None,
    *,
    alpha: float = 0.85,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
) -> Scores:
    """Explain a node's PageRank by the rank that each of its in-neighbours hands it.

    A neighbour hands over `alpha` times its own rank, times the edge's share of its out-weight. The
    rest of the node's rank came from jumps.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        node: the label of the node to explain.
        ranks: the result of `pagerank` with this `alpha` and `weight`, personalized or not, or any
            mapping or array of ranks. Without it, the plain PageRank is computed.
        alpha, weight, device, backend: as for `pagerank`.

    Returns:
        `Scores` over the in-neighbours, which have an `error_bound` if `ranks` was left out.

    Raises:
        ValueError: `node` is not a node, a weight is negative, or `ranks` lacks an in-neighbour
            that `top`, `among` or `exclude` may have cut from it.

    Cost: one pass over the edges, plus a `pagerank` if `ranks` is left out.

    >>> import networkx as nx
    >>> inflow = rank_inflow(nx.DiGraph([(0, 1), (0, 2), (1, 2), (2, 3)]), 2)
    >>> [(node, round(rank, 4)) for node, rank in inflow.top()]
    [(1, 0.1459), (0, 0.0512)]
    """
    alpha, ranks = checks.damping(alpha), rereadable(ranks)
    engine = engine_for(G, device, backend, given=[ranks])

    def explain(graph: Adjacency, chosen: Backend) -> Scores:
        row, matrix = node_row(node, graph.labels), graph.matrix(weight)
        graph.require_nonnegative(matrix, "PageRank")
        warn_of_lost_gradients("rank_inflow", matrix.tracked, ranks)
        known, like, bound = ranks, matrix.indptr, None
        if ranks is None:
            known = pagerank(wrap(graph, pinned=True), alpha, weight=weight, backend=backend)
            bound = alpha * (known.error_bound or 0) + ROUNDOFF * (graph.num_nodes + 8)
        # One look at every entry is cheaper than a transpose.
        (entries,) = arrays.nonzero(matrix.indices == row)
        sources = arrays.library(like).searchsorted(like, entries, side="right") - 1
        held = node_vector(known, "ranks", graph.labels, like)[sources]
        handed = alpha * held * _shares(matrix, sources, entries)
        labels = graph.labels.subset(sources)
        if isinstance(ranks, Scores) and len(ranks) < graph.num_nodes:
            _refuse_cut(ranks, labels)
        return Scores(labels, handed, name="inflow", error_bound=bound, backend=chosen.name)

    return run_on(G, engine, weight, explain)


def _refuse_cut(ranks: Scores, neighbors: Labels) -> None:
    """A node that a ranking lacks has the rank 0 only if the ranking has all of its mass."""
    if ranks.error_bound is None or ranks.to_numpy().sum() + ranks.error_bound > 1 - 1e-9:
        return
    for label in neighbors:
        if label not in ranks:
            raise ValueError(
                f"ranks leaves out the in-neighbour {brief(label)}; compute the ranking with "
                "top=None, and without among= and exclude="
            )


def _shares(matrix: Csr, rows: Array, entries: Array) -> Array:
    """One entry of each of these rows, over that row's sum. A row of zeros hands over nothing."""
    starts, ends = matrix.indptr[rows], matrix.indptr[rows + 1]
    if matrix.values is None:
        return 1 / arrays.cast(ends - starts, "float64")
    xp, whole = arrays.library(rows), Tiles(starts, ends, 1)
    values = arrays.cast(matrix.values[whole.starts], "float64")
    largest = arrays.segment_reduce(values, "max", whole.offsets)
    values = values / xp.where(largest > 0, largest, 1)[whole.owners]  # No sum can overflow now.
    sums = arrays.segment_reduce(values, "sum", whole.offsets)
    return values[whole.offsets[:-1] + (entries - starts)] / sums.clip(min=1)
