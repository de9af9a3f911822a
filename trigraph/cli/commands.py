"""Each command computes a `Report`, or a graph to write. None of them prints."""

from __future__ import annotations

import math
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np

import trigraph as tg
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Nodes, Report
from trigraph.errors import brief
from trigraph.graph import Graph
from trigraph.io.atomic import replacing
from trigraph.kernels.arrays import to_numpy
from trigraph.kernels.devices import gpu_name
from trigraph.kernels.threads import thread_count
from trigraph.labels import Labels, ObjectLabels
from trigraph.results.scores import Scores, best_rows

_STATISTICS = ("min", "max", "mean", "std", "median", "gini", "isolated", "self_loops")
_PLAN = ("tile_rows", "hub_rows", "hub_edges", "hub_threshold")


def _engine(options: Namespace) -> dict[str, Any]:
    return {"backend": options.backend, "hub_threshold": options.hub_threshold}


def _labels(graph: Graph) -> Labels:
    return cast(Labels, graph.nodes)


def _size(graph: Graph) -> str:
    return f"{graph.num_nodes:,} nodes, {graph.num_edges:,} edges"


def _find_node(graph: Graph, text: str) -> Any:
    """The label that is written so, or None."""
    if text in graph.nodes:
        return text
    with suppress(ValueError):
        if int(text) in graph.nodes:
            return int(text)
    others = graph.nodes if isinstance(graph.nodes, ObjectLabels) else ()
    return next((label for label in others if str(label) == text), None)


def _node(graph: Graph, text: str, option: str) -> Any:
    if (label := _find_node(graph, text)) is None:
        raise ValueError(f"--{option}: {brief(text)} is not a node")
    return label


def _vector(graph: Graph, options: Namespace, option: str) -> dict[Any, float] | None:
    """From `NODE` or `NODE=SHARE`, where a node's name may itself hold "="."""
    if (entries := vars(options)[option]) is None:
        return None
    vector: dict[Any, float] = {}
    for entry in entries:
        whole = "=" not in entry or _find_node(graph, entry) is not None
        name, _, share = (entry, "", "1") if whole else entry.rpartition("=")
        label = _node(graph, name, option)
        try:
            vector[label] = vector.get(label, 0.0) + float(share)
        except ValueError:
            raise ValueError(f"--{option}: the share {brief(share)} is not a number") from None
    return vector


def _best(graph: Graph, scores: Scores, name: str, top: int | None) -> dict[str, Any]:
    values = scores.to_numpy()
    rows = best_rows(values, len(values) if top is None else top)
    return {"node": Nodes(_labels(graph), rows), name: values[rows]}


def pagerank(loaded: Loaded, options: Namespace) -> Report:
    graph, rank = loaded.graph, tg.pagerank
    vectors: dict[str, Any] = {
        key: _vector(graph, options, key) for key in ("personalization", "nstart", "dangling")
    }
    settings = {"alpha": options.alpha, "tol": options.tol, "max_iter": options.max_iter}
    start = time.perf_counter()
    scores = rank(graph, **settings, **vectors, **_engine(options))
    return ranking_report(loaded, scores, time.perf_counter() - start, options.top)


def ranking_report(loaded: Loaded, scores: Scores, seconds: float, top: int | None) -> Report:
    graph = loaded.graph
    device = graph._adjacency.device if isinstance(graph, Graph) else graph.device
    return Report(
        "scores",
        _best(graph, scores, "score", top),
        {"error_bound": scores.error_bound, "passes": scores.passes},
        summary=f"{_size(graph)}, loaded in {loaded.seconds:.2f} s\n"
        f"error bound {scores.error_bound:.2g} after {scores.passes} passes, in {seconds:.3f} s "
        f"({scores.backend} on {device})",
    )


def degrees(loaded: Loaded, options: Namespace) -> Report:
    named = options.weight is not None and options.weight is not False
    arguments = (loaded.graph, options.direction, "weight" if options.weighted or named else None)
    stats = tg.degree_stats(*arguments, **_engine(options))
    facts = {name: getattr(stats, name) for name in ("direction", *_STATISTICS)}
    facts["gini"] = None if math.isnan(stats.gini) else stats.gini
    facts["histogram"] = [{"degree": key, "count": count} for key, count in stats.histogram.items()]
    best = _best(loaded.graph, tg.degree(*arguments, **_engine(options)), "degree", options.top)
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
    asked = [graph.nodes.index(_node(graph, text, "node")) for text in options.node or []]
    by = tg.pagerank(graph, **_engine(options)) if options.by == "pagerank" else options.by
    result = tg.topk_neighbors(
        graph, options.k,
        by=by, direction=options.direction, largest=not options.smallest, mass=options.mass,
        **_engine(options),
    )  # fmt: skip
    rows, slots, found, values = map(to_numpy, result._long_form())
    lines: Any = slice(None)
    if asked:
        lines = np.concatenate([np.arange(*rows.searchsorted([row, row + 1])) for row in asked])
    columns: dict[str, Nodes | np.ndarray] = {
        "node": Nodes(_labels(graph), rows[lines]),
        "neighbor": Nodes(_labels(graph), found[lines]),
        "rank": slots[lines] + 1,
        "value": values[lines],
    }
    return Report("neighbors", columns)


def normalize(loaded: Loaded, options: Namespace) -> Graph:
    return tg.row_normalize(loaded.graph, options.norm, **_engine(options))


def info(loaded: Loaded, options: Namespace) -> Report:
    graph = loaded.graph
    plan = tg.explain(graph, options.op, **_engine(options))
    device = str(graph._adjacency.device)
    facts: dict[str, Any] = {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "device": device,
        "gpu": gpu_name(),
        "threads": thread_count(),
    }
    if loaded.dataset is not None:
        facts |= {"address": loaded.dataset.address, "citation": loaded.dataset.citation}
    lines = [f"{name:<9} {_shown(value)}" for name, value in facts.items()]
    sizes = {name: getattr(plan, name) for name in _PLAN}
    flat = facts | sizes
    columns: dict[str, Nodes | np.ndarray] = {
        "name": np.array(list(flat)),
        "value": np.array(["" if value is None else str(value) for value in flat.values()]),
    }
    facts["plan"] = {"op": options.op, **sizes, "text": str(plan)}
    return Report(None, columns, facts, heading="\n".join([*lines, "", str(plan)]))


def _shown(value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:,}" if isinstance(value, int) else value


def convert(loaded: Loaded, options: Namespace) -> Graph:
    return loaded.graph


COMMANDS: dict[str, Callable[[Loaded, Namespace], Report | Graph]] = {
    command.__name__: command for command in (pagerank, degrees, topk, normalize, info, convert)
}
