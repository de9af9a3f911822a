"""The command `recommend`: for each seed, the best nodes that it has no edge to yet."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import trigraph as tg
from trigraph.cli.commands.arguments import engine, given, node
from trigraph.cli.commands.summary import summary
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Column, Nodes, Report, labels_of
from trigraph.errors import warn
from trigraph.graph import Graph
from trigraph.kernels.arrays import to_numpy
from trigraph.kernels.triage import counted
from trigraph.labels import BipartiteLabels, Labels, ObjectLabels
from trigraph.results.rankings import Rankings

# Seeds times nodes and edges, up to which exact scores take only seconds.
MOST_EXACT_WORK = 2**26
# With one epsilon for all, most users of a dense table of ratings would get nothing.
_EPSILONS = (1e-5, 1e-6, 1e-7, 1e-8)


class _Lists(NamedTuple):
    """For each recommendation, the position of its seed, its place from 0, its row and score."""

    queries: np.ndarray
    places: np.ndarray
    rows: np.ndarray
    scores: np.ndarray


def recommend(loaded: Loaded, options: Namespace) -> Report:
    graph, seeds, among = _roles(loaded.graph, options)
    if options.node:
        seeds = ObjectLabels(list(dict.fromkeys(node(graph, x, "node") for x in options.node)))
    settings = {"top": options.top, "among": among, "exclude": "neighbors", "alpha": options.alpha}
    if _is_exact(graph, len(seeds), options):
        settings |= given(options, "tol") | engine(options)
        rankings = tg.personalized_pagerank(graph, seeds, **settings)
        lists, bound = _Lists(*map(to_numpy, rankings._long_form())), rankings.error_bound
        how, backend = f"error bound {bound:.2g}", rankings._backend
    else:
        if options.epsilon is None:
            warn("the scores of so many seeds are approximate; pass --tol 1e-6 for exact ones")
        rank = partial(tg.local_pagerank, graph, **settings, **given(options, "backend"))
        epsilons = _EPSILONS if options.epsilon is None else (options.epsilon,)
        lists, bound = _approximate(rank, seeds, epsilons, options.top)
        how, backend = "approximate scores", "numba"
    said = summary(loaded, f"{counted(len(seeds), 'seed')}, {how}", backend)

    queries, places, rows, scores = lists
    if options.top and len(seeds) and not len(rows):
        warn("found nothing to recommend: no seed reached a node that it has no edge to yet")
    found = Nodes(labels_of(graph), rows)
    if isinstance(labels := found.labels, BipartiteLabels):  # The columns tell the sides apart.
        found = Nodes(labels.right, rows - len(labels.left))
        seeds = ObjectLabels([name for _, name in seeds]) if options.node else labels.left
    columns: dict[str, Column] = {
        "seed": Nodes(seeds, queries),
        "node": found,
        "rank": places + 1,
        "score": scores,
    }
    return Report("recommendations", columns, {"error_bound": bound}, summary=said)


def _roles(graph: Graph, options: Namespace) -> tuple[Graph, Labels, Sequence[Any] | None]:
    """The graph to walk on, who gets recommendations, and what may be recommended."""
    labels = labels_of(graph)
    if isinstance(labels, BipartiteLabels):
        return graph, labels.side("left"), labels.side("right")
    if graph.directed and options.directed is None and graph.num_edges:
        starts, ends = (tg.degree(graph, side).to_numpy() > 0 for side in ("out", "in"))
        if not (starts & ends).any():  # As it stands, no walk would get past its first edge.
            warn("took the sources as users and the targets as items; pass --bipartite to confirm")
            users, items = (labels.subset(np.flatnonzero(side)) for side in (starts, ends))
            return Graph(graph, directed=False, device=options.device), users, items
    return graph, labels, None


def _is_exact(graph: Graph, seeds: int, options: Namespace) -> bool:
    if options.epsilon is not None:
        return False
    if options.node or options.tol is not None or options.backend not in (None, "numba"):
        return True
    return seeds * (graph.num_nodes + graph.num_edges) <= MOST_EXACT_WORK


def _approximate(
    rank: Callable[..., Rankings], seeds: Labels, epsilons: Sequence[float], top: int
) -> tuple[_Lists, float]:
    """The lists and their error bound. A seed whose list is short gets the next epsilon."""
    pending, parts, bound = np.arange(len(seeds)), [], 0.0
    for epsilon in epsilons:
        rankings = rank(seeds.subset(pending), epsilon=epsilon)
        queries, *rest = rankings._long_form()
        done = (np.bincount(queries, minlength=len(pending)) == top) | (epsilon == epsilons[-1])
        parts.append([column[done[queries]] for column in (pending[queries], *rest)])
        pending, bound = pending[~done], float(rankings._bounds[done].max(initial=bound))
    whole = _Lists(*map(np.concatenate, zip(*parts, strict=True)))
    order = whole.queries.argsort(kind="stable")
    return _Lists(*(column[order] for column in whole)), bound
