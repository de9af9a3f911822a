"""The command `paths`."""

from __future__ import annotations

from argparse import Namespace

import numpy as np

import trigraph as tg
from trigraph.cli.commands.arguments import engine, node
from trigraph.cli.commands.summary import summary
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Column, Nodes, Report, labels_of
from trigraph.errors import brief, warn
from trigraph.kernels.triage import counted


def paths(loaded: Loaded, options: Namespace) -> Report:
    graph, labels = loaded.graph, labels_of(loaded.graph)
    sources = [node(graph, text, "from") for text in options.sources]
    target = None if options.to is None else node(graph, options.to, "to")
    settings = {"direction": options.direction, **engine(options)}
    if graph.weighted:
        found = tg.shortest_paths(graph, sources, cutoff=options.cutoff, **settings)
    else:
        depth = None if options.cutoff is None else int(min(options.cutoff, graph.num_nodes))
        found = tg.bfs(graph, sources, max_depth=depth, **settings)
    unit = "total weight" if graph.weighted else "hops"
    said = summary(loaded, f"reached {counted(len(found), 'node')}, by {unit}", found.backend)

    distances = found.to_numpy()
    if target is None:
        rows = np.flatnonzero((distances >= 0) & (distances < np.inf))
        rows = rows[distances[rows].argsort(kind="stable")]
    elif target in found:
        rows = labels.find_all(found.path(target))
    else:
        rows = np.empty(0, np.int64)
        warn(
            f"no path leads to {brief(target)}" + " within --cutoff" * (options.cutoff is not None)
        )
    rows = rows[: options.top]
    columns: dict[str, Column] = {"node": Nodes(labels, rows), "distance": distances[rows]}
    return Report("distances", columns, summary=said)
