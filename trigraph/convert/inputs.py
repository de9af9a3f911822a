"""Any accepted input to an `Adjacency`."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.checks import check_flag
from trigraph.convert import matrices
from trigraph.convert.assemble import check_duplicates
from trigraph.convert.direction import redirect, undirect_matrix
from trigraph.convert.igraph import from_igraph
from trigraph.convert.networkx import from_networkx
from trigraph.convert.nodes import as_labels
from trigraph.engine import Engine
from trigraph.errors import brief


def convert(
    data: Any,
    engine: Engine,
    *,
    weight: Hashable | None,
    directed: bool | None = None,
    duplicates: str | None = None,
    borrow: bool = False,
    nodes: Any = None,
) -> Adjacency:
    """With `borrow`, the result may share the caller's memory and must not outlive the call."""
    check_flag("directed", directed, optional=True)
    check_duplicates(duplicates)
    weight = None if weight is False else weight
    if callable(weight) or weight is True or not isinstance(weight, Hashable):
        raise TypeError(
            f"weight must be the name of an edge attribute or None, not {brief(weight)}"
        )

    # An instance of a library's class exists only once that library is loaded.
    in_networkx, in_igraph = (
        name in sys.modules and isinstance(data, sys.modules[name].Graph)
        for name in ("networkx", "igraph")
    )
    if nodes is not None and (isinstance(data, Adjacency) or in_networkx or in_igraph):
        raise ValueError("nodes= labels the rows of a matrix, and a graph has labels of its own")
    if isinstance(data, Adjacency):
        graph = replace(data, csr=data.matrix(weight))
        if weight is None:
            graph = replace(graph, weighted=False, summed=False)
        return redirect(graph.to(engine.place(0, graph.device)), directed, duplicates)
    if in_networkx:
        graph = from_networkx(data, weight, duplicates, engine, as_directed=bool(directed))
        return redirect(graph, directed, duplicates)
    if in_igraph:
        return redirect(from_igraph(data, weight, duplicates, engine), directed, duplicates)

    options = matrices.Options(weight is not None, duplicates, engine, borrow)
    if (matrix := matrices.from_matrix(data, options)) is None:
        raise TypeError(
            "expected a trigraph.Graph, a NetworkX or igraph graph, a SciPy sparse matrix, a "
            f"square NumPy array or a torch tensor, not {refused(data)}"
        )
    matrix.matrix(weight)  # A matrix has no named attributes, so this refuses any other name.
    if nodes is not None:
        labels = as_labels(nodes, "nodes", matrix.num_nodes, "rows")
        matrix = replace(matrix, labels=labels.moved(matrix.device))
    return matrix if directed is None or directed else undirect_matrix(matrix, duplicates)


def refused(data: Any) -> str:
    """The type of an input that a call cannot take, and the call that can."""
    package, name = type(data).__module__.partition(".")[0], type(data).__name__
    if isinstance(data, str | os.PathLike):
        advice = "for a file, use trigraph.read(path)"
    elif name == "LazyFrame":
        advice = "use trigraph.Graph.from_table(frame.collect())"
    elif name in ("DataFrame", "Table", "RecordBatch"):
        advice = "for a table of edges, use trigraph.Graph.from_table(table)"
    elif package == "torch_geometric":
        advice = "use trigraph.Graph.from_edge_index(data.edge_index, num_nodes=data.num_nodes)"
    elif package in ("networkx", "igraph", "scipy") and name.endswith(("Graph", "array", "matrix")):
        advice = "use trigraph.Graph(data)"
    else:
        advice = "for columns of edges, use trigraph.Graph.from_edges(src, dst)"
    return f"{name if package == 'builtins' else f'{package}.{name}'}; {advice}"
