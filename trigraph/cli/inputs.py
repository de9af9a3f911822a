"""From GRAPH and the reading options to a graph."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path

from trigraph.datasets import catalogue
from trigraph.engine import Engine
from trigraph.graph import Graph, wrap
from trigraph.io.reading import read_file
from trigraph.io.request import Request


@dataclass(frozen=True)
class Loaded:
    graph: Graph
    seconds: float
    dataset: catalogue.Dataset | None = None
    finished: float = field(default_factory=time.perf_counter)


def asks_for_weights(options: Namespace) -> bool:
    """For the commands that ignore the weights by default. Naming a column asks for them too."""
    return bool(options.weighted) or not (options.weight is None or options.weight is False)


def load(options: Namespace) -> Loaded:
    """A file comes before a dataset of the same name."""
    start, name = time.perf_counter(), options.graph
    device = "cpu" if options.command == "convert" else options.device
    engine = Engine.of(device, vars(options).get("backend"))
    columns = options.weight, options.source, options.target
    request = Request(options.directed, *columns, options.duplicates, engine)
    request = replace(
        request, label=options.label, encoding=options.encoding, bipartite=options.bipartite
    )
    path, dataset, lengths = Path(name).expanduser(), None, _weights_are_lengths(options)
    of_file = replace(request, duplicates=request.duplicates or "min") if lengths else request
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise ValueError("- reads standard input, but nothing is piped into it")
        graph = wrap(read_file(sys.stdin.buffer, "standard input", of_file), engine.pinned)
    elif catalogue.official_name(name) and not path.is_file():
        graph, dataset = _dataset(name, request), catalogue.find(name)
    elif name and path.exists():
        graph = wrap(read_file(path, name, of_file), engine.pinned)
    else:
        guess = catalogue.suggest(name)
        hint = f"; did you mean the dataset {guess}?" if guess else ""
        raise ValueError(f"{name}: there is no such file or dataset{hint}")
    if lengths and options.duplicates == "sum":  # Searches refuse sums that nobody asked for.
        graph = wrap(replace(graph._adjacency, summed=False, multiplicity=None), engine.pinned)
    return Loaded(graph, time.perf_counter() - start, dataset)


def _weights_are_lengths(options: Namespace) -> bool:
    """A path takes the lightest of parallel edges, where other commands add them up."""
    if options.command == "centrality":
        return options.measure == "betweenness" and asks_for_weights(options)
    return options.command == "paths"


def _dataset(name: str, request: Request) -> Graph:
    from trigraph.datasets.loading import load

    request.refuse_columns("a dataset")
    request.refuse_label()
    if request.bipartite:
        raise ValueError("--bipartite is for tables and matrices, and this is a dataset")
    if request.duplicates and request.directed is not False:
        raise ValueError(
            "a dataset's repeated edges are already merged; read its file to count them"
        )
    graph = load(name, device="cpu")
    return Graph(
        graph,
        weight=None if request.weight is False else "weight",
        directed=request.directed,
        duplicates=request.duplicates,
        device=request.engine.place(graph.num_edges * (1 if graph.directed else 2)),
    )
