"""The command `centrality`: one score for each node, by a measure other than PageRank."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import trigraph as tg
from trigraph.cli.commands.arguments import engine, given
from trigraph.cli.commands.summary import summary
from trigraph.cli.inputs import Loaded, asks_for_weights
from trigraph.cli.parser import MEASURES
from trigraph.cli.report import Report, best_nodes
from trigraph.errors import ConvergenceError, warn
from trigraph.graph import Graph
from trigraph.results.scores import Scores

_KATZ_ALPHA = 0.1  # NetworkX's default


def centrality(loaded: Loaded, options: Namespace) -> Report:
    graph, measure = loaded.graph, options.measure
    settings = given(options, "tol", "max_iter", "alpha", "k") | engine(options)
    if measure in ("katz", "eigenvector", "betweenness"):  # HITS always counts the weights.
        settings["weight"] = "weight" if asks_for_weights(options) else None
    if measure == "betweenness":
        settings["seed"] = options.seed or 0

    facts: dict[str, Any] = {"measure": measure}
    beside = {}
    if measure == "hits":
        beside["hub"], scores = tg.hits(graph, **settings)
    elif measure == "katz":
        scores, facts["alpha"] = _katz(graph, **settings)
    else:
        scores = getattr(tg, MEASURES[measure])(graph, **settings)
    finding = "hits, with the authority as the score" if beside else measure
    said = summary(loaded, finding, scores.backend)
    columns = best_nodes(graph, options.top, score=scores, **beside)
    return Report("scores", columns, facts, summary=said)


def _katz(graph: Graph, alpha: float | None = None, **settings: Any) -> tuple[Scores, float]:
    """The usual alpha is too large for most real graphs, so it is halved until it suits."""
    if alpha is not None:
        return tg.katz_centrality(graph, alpha, **settings), alpha
    alpha = _KATZ_ALPHA
    while True:
        try:
            scores = tg.katz_centrality(graph, alpha, **settings)
            break
        except ConvergenceError as error:
            if not isinstance(error, ValueError):  # It converges, but too slowly.
                raise
            alpha /= 2
    if alpha < _KATZ_ALPHA:
        warn(f"took alpha={alpha:g}, because the Katz series diverges at {2 * alpha:g}")
    return scores, alpha
