"""The commands over each node's own edges: `degrees`, `topk` and `normalize`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import trigraph as tg
from trigraph.cli.commands.arguments import engine, node
from trigraph.cli.inputs import Loaded, asks_for_weights
from trigraph.cli.report import Column, Nodes, Report, best_nodes, labels_of
from trigraph.graph import Graph
from trigraph.io.atomic import replacing
from trigraph.kernels.arrays import to_numpy

_STATISTICS = ("min", "max", "mean", "std", "median", "gini", "isolated", "self_loops")


def degrees(loaded: Loaded, options: Namespace) -> Report:
    arguments = (loaded.graph, options.direction, "weight" if asks_for_weights(options) else None)
    stats = tg.degree_stats(*arguments, **engine(options))
    facts = {name: getattr(stats, name) for name in ("direction", *_STATISTICS)}
    facts["histogram"] = [{"degree": key, "count": count} for key, count in stats.histogram.items()]
    best = best_nodes(loaded.graph, options.top, degree=tg.degree(*arguments, **engine(options)))
    if options.plot:
        _plot(stats, options.plot)
    return Report("degrees", best, facts, heading=str(stats))


def _plot(stats: Any, name: str) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ValueError("--plot needs matplotlib: pip install 'trigraph[plot]'") from None
    figure = Figure(layout="constrained")  # Without pyplot, no window system is asked for.
    stats.plot(figure.subplots())
    with replacing(name) as draft:
        figure.savefig(draft, format=Path(name).suffix[1:] or "png")


def topk(loaded: Loaded, options: Namespace) -> Report:
    graph = loaded.graph
    asked = [graph.nodes.index(node(graph, text, "node")) for text in options.node or []]
    by = tg.pagerank(graph, **engine(options)) if options.by == "pagerank" else options.by
    result = tg.topk_neighbors(
        graph, options.k,
        by=by, direction=options.direction, largest=not options.smallest, mass=options.mass,
        **engine(options),
    )  # fmt: skip
    rows, slots, found, values = map(to_numpy, result._long_form())
    lines: Any = slice(None)
    if asked:
        lines = np.concatenate([np.arange(*rows.searchsorted([row, row + 1])) for row in asked])
    columns: dict[str, Column] = {
        "node": Nodes(labels_of(graph), rows[lines]),
        "neighbor": Nodes(labels_of(graph), found[lines]),
        "rank": slots[lines] + 1,
        "value": values[lines],
    }
    return Report("neighbors", columns)


def normalize(loaded: Loaded, options: Namespace) -> Graph:
    return tg.row_normalize(loaded.graph, options.norm, **engine(options))
