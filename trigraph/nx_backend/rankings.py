"""NetworkX's rankings, with its arguments, results and exceptions.

Each aims for trigraph's `tol` within `max_iter`. Failing that, it returns its last iterate if that
meets NetworkX's looser rule. What is left goes to NetworkX's own code: odd input that trigraph
refuses, and calls that will most likely raise. So no call fails here that succeeds there.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import networkx as nx

import trigraph as tg
from trigraph.errors import ConvergenceError
from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.serving import served

Ranks = dict[Any, float]

# NetworkX's `hits` counts restarts of ARPACK, which take up to this many steps each.
_STEPS_IN_RESTART = 20
# There, tol=0 asks for all that float64 can give.
_FINEST = 1e-13


@served
def pagerank(
    G: Converted,
    alpha: float = 0.85,
    personalization: Any = None,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Hashable | None = "weight",
    dangling: Any = None,
) -> Ranks:
    jump, start, sink = (_padded(G, given) for given in (personalization, nstart, dangling))
    try:
        ranks = tg.pagerank(
            G.graph(weight), alpha, jump, max_iter, tol, start, weight, sink, backend=G.backend
        )
    except ConvergenceError as error:
        ranks = error.result
        # The bound is at least alpha / (1 - alpha) times the last change.
        if not (ranks.passes and ranks.error_bound * (1 - alpha) < alpha * len(ranks) * tol):
            raise
    return ranks.to_dict()


@served
def hits(
    G: Converted,
    max_iter: int = 100,
    tol: float = 1e-8,
    nstart: Any = None,
    normalized: bool = True,
) -> tuple[Ranks, Ranks]:
    start = None if nstart is None else list(nstart.values())  # NetworkX ignores the keys.
    if start is not None and min(start) <= 0:
        raise ValueError("ARPACK may leave the part of the graph that nstart reaches")
    steps, tol = max_iter * _STEPS_IN_RESTART, _FINEST if 0 <= tol < _FINEST else tol
    hubs, authorities = tg.hits(
        G.graph("weight"), steps, tol, start, bool(normalized), backend=G.backend
    )
    return hubs.to_dict(), authorities.to_dict()


@served
def eigenvector_centrality(
    G: Converted,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Hashable | None = None,
) -> Ranks:
    weight, start = weight or None, _complete(G, nstart)
    try:
        scores = tg.eigenvector_centrality(
            G.graph(weight), max_iter, tol, start, weight, backend=G.backend
        )
    except ConvergenceError as error:
        scores = error.result
        if not scores.residual < len(scores) * tol:
            raise
    return scores.to_dict()


@served
def katz_centrality(
    G: Converted,
    alpha: float = 0.1,
    beta: Any = 1.0,
    max_iter: int = 1000,
    tol: float = 1e-6,
    nstart: Any = None,
    normalized: bool = True,
    weight: Hashable | None = None,
) -> Ranks:
    beta = _complete(G, beta) if hasattr(beta, "keys") else float(beta)
    start, graph = _complete(G, nstart), G.graph(weight)
    try:
        scores = tg.katz_centrality(
            graph, alpha, beta, max_iter, tol, start, bool(normalized), weight, backend=G.backend
        )
    except ConvergenceError as error:
        if not _katz_would_stop(graph, alpha, beta, start, max_iter, tol):
            failure = nx.PowerIterationFailedConvergence(max_iter)
            if error.result is None:  # No max_iter would help, so say what would.
                failure.add_note(str(error))
            raise failure from None
        if (scores := error.result) is None:
            raise
    return scores.to_dict()


def _katz_would_stop(
    graph: tg.Graph, alpha: float, beta: Any, start: Any, max_iter: int, tol: float
) -> bool:
    """Whether NetworkX's loop would stop, which in Python it may take minutes to find out."""
    import numpy as np

    incoming, beta = graph.T, np.asarray(beta, float)
    x = np.zeros(graph.num_nodes) if start is None else np.asarray(start, float)
    with np.errstate(all="ignore"):
        for _ in range(max_iter):
            x, before = alpha * (incoming @ x) + beta, x
            change = np.abs(x - before).sum()
            if change < len(x) * tol or not np.isfinite(change):
                return bool(np.isfinite(change))
    return False


@served
def degree_centrality(G: Converted) -> Ranks:
    return _degree_shares(G, "total")


@served
def in_degree_centrality(G: Converted) -> Ranks:
    return _degree_shares(G, "in")


@served
def out_degree_centrality(G: Converted) -> Ranks:
    return _degree_shares(G, "out")


def _degree_shares(G: Converted, direction: str) -> Ranks:
    degrees = tg.degree(G.graph(None), direction, backend=G.backend)
    shares = degrees.to_numpy() * (1 / (len(degrees) - 1))
    return dict(zip(degrees, shares.tolist(), strict=True))


def _padded(G: Converted, given: Any) -> list[Any] | None:
    """A mapping's values in row order. Missing nodes get 0, and other keys draw no warning."""
    return None if given is None else [given.get(node, 0) for node in G.source]


def _complete(G: Converted, given: Any) -> list[Any] | None:
    """The values of a mapping whose keys are the nodes, in row order."""
    if given is None:
        return None
    if len(given) != len(G.source) or not all(map(G.source.__contains__, given.keys())):
        raise ValueError("the keys of a vector are not the nodes")
    return [given[node] for node in G.source]
