"""A graph on its way out: as a report of its edges, or in a format of its own."""

from __future__ import annotations

import re
from collections import Counter
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from trigraph.cli.report import Column, Nodes, Report
from trigraph.errors import brief, warn
from trigraph.graph import Graph
from trigraph.labels import ObjectLabels

# The labels that a format cannot hold, or that `read` would refuse in it.
_UNFIT = {
    **dict.fromkeys(("csv", "tsv"), r"\A\Z|[\x00\ud800-\udfff]"),
    **dict.fromkeys(("graphml", "gexf"), r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"),
    "parquet": r"\A\Z|[\ud800-\udfff]",
}


def _check_as_text(graph: Graph, kind: str) -> None:
    """For the formats in which labels become text."""
    if not isinstance(graph.nodes, ObjectLabels):
        return
    names, advice = list(map(str, graph.nodes)), "write .tg or .json"
    name, count = max(Counter(names).items(), key=itemgetter(1), default=("", 1))
    if count > 1:
        raise ValueError(f"in {kind}, {count} nodes would have the label {brief(name)}; {advice}")
    if kind in _UNFIT and (unfit := list(filter(re.compile(_UNFIT[kind]).search, names))):
        raise ValueError(f"{kind} cannot hold the label {brief(unfit[0])}; {advice}")


def edge_report(graph: Graph, kind: str, header: bool) -> Report:
    """An undirected edge is listed once, with the type column that `read` and Gephi know."""
    if kind in _UNFIT:
        _check_as_text(graph, kind)
    adjacency = graph.to("cpu")._adjacency
    csr, labels = adjacency.csr, adjacency.labels
    sources, targets = csr.rows(), csr.indices
    seen = np.diff(csr.indptr) > 0
    seen[targets] = True
    if isolated := len(seen) - int(seen.sum()):
        warn(f"an edge list has no place for the nodes without edges, {isolated:,} of them")

    kept: Any = slice(None) if graph.directed else sources <= targets
    columns: dict[str, Column] = {
        "source": Nodes(labels, sources[kept]),
        "target": Nodes(labels, targets[kept]),
    }
    if csr.values is not None or graph.weighted:
        columns["weight"] = (np.ones(csr.nnz) if csr.values is None else csr.values)[kept]
    # With no third column, `read` would take an edge from "source" to "target" for a header.
    like_header = kind in ("csv", "tsv") and all(title in labels for title in columns)
    if not header and kind in ("csv", "tsv", "table"):
        if not graph.directed:
            warn("without a header, nothing says that the edges are undirected: read them so")
    elif like_header or not graph.directed:
        rows = np.zeros(len(columns["source"]), np.int8)
        columns["type"] = Nodes(
            ObjectLabels(["Directed" if graph.directed else "Undirected"]), rows
        )
    return Report("edges", columns, {"directed": graph.directed})


def write_graph(graph: Graph, path: Path, kind: str) -> None:
    if kind == "saved":
        graph.save(path)
    elif kind in ("mtx", "npz"):
        _write_matrix(graph, path, kind)
    else:
        _write_markup(graph, path, kind)


def _write_matrix(graph: Graph, path: Path, kind: str) -> None:
    import scipy.io
    import scipy.sparse

    if graph.nodes != range(graph.num_nodes):
        warn("a matrix has no labels: the nodes become its rows, in their order")
    if kind == "npz" and not graph.directed:
        warn("a .npz file does not say that it is undirected: read it with directed=False")
    matrix = graph.to_scipy().astype(np.float64)
    with path.open("wb") as out:
        if kind == "npz":
            scipy.sparse.save_npz(out, matrix, compressed=False)
        else:
            field = "pattern" if graph._adjacency.csr.values is None else "real"
            symmetry = "general" if graph.directed else "symmetric"
            scipy.io.mmwrite(out, matrix, field=field, symmetry=symmetry)


def _write_markup(graph: Graph, path: Path, kind: str) -> None:
    import networkx as nx

    _check_as_text(graph, kind)
    network = graph.to_networkx()
    if (attribute := graph._adjacency.weight_name) != "weight" and graph.weighted:
        for *_, data in network.edges(data=True):
            data["weight"] = data.pop(attribute)
    with path.open("wb") as out:
        getattr(nx, f"write_{kind}")(nx.relabel_nodes(network, str), out)
