"""The command `pagerank`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import trigraph as tg
from trigraph.cli.commands.arguments import engine, given, vector
from trigraph.cli.commands.summary import summary
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Report, best_nodes
from trigraph.graph import Graph


def pagerank(loaded: Loaded, options: Namespace) -> Report:
    graph = loaded.graph
    vectors: dict[str, Any] = {
        key: vector(graph, options, key) for key in ("personalization", "nstart", "dangling")
    }
    settings = given(options, "alpha", "tol", "max_iter")
    scores = tg.pagerank(graph, **settings, **vectors, **engine(options))
    device = graph._adjacency.device if isinstance(graph, Graph) else graph.device
    finding = f"error bound {scores.error_bound:.2g} after {scores.passes} passes"
    said = summary(loaded, finding, f"{scores.backend} on {device}")
    facts = {"error_bound": scores.error_bound, "passes": scores.passes}
    return Report("scores", best_nodes(graph, options.top, score=scores), facts, summary=said)
