"""A graph on its way out: as a report of its edges, or in a format of its own."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np

from trigraph.cli.report import Nodes, Report
from trigraph.errors import warn
from trigraph.graph import Graph
from trigraph.labels import ObjectLabels

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def edge_report(graph: Graph) -> Report:
    """An undirected edge is listed once, with the type column that `read` and Gephi know."""
    adjacency = graph.to("cpu")._adjacency
    csr, labels = adjacency.csr, adjacency.labels
    sources, targets = csr.rows(), csr.indices
    seen = np.diff(csr.indptr) > 0
    seen[targets] = True
    if isolated := len(seen) - int(seen.sum()):
        warn(f"an edge list has no place for the nodes without edges, {isolated:,} of them")

    kept: Any = slice(None) if graph.directed else sources <= targets
    columns: dict[str, Nodes | np.ndarray] = {
        "source": Nodes(labels, sources[kept]),
        "target": Nodes(labels, targets[kept]),
    }
    if csr.values is not None or graph.weighted:
        columns["weight"] = (np.ones(csr.nnz) if csr.values is None else csr.values)[kept]
    if not graph.directed:
        rows = np.zeros(len(columns["source"]), np.int8)
        columns["type"] = Nodes(ObjectLabels(["Undirected"]), rows)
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

    network = graph.to_networkx()
    names = {label: str(label) for label in network}
    if len(set(names.values())) < len(names):
        raise ValueError(f"{kind} has only text labels, and two nodes would get the same")
    unfit = (name for name in names.values() if kind != "gml" and _NOT_XML.search(name))
    if (name := next(unfit, None)) is not None:
        raise ValueError(f"{kind} cannot hold the label {name!r}")
    if (attribute := graph._adjacency.weight_name) != "weight" and graph.weighted:
        for *_, data in network.edges(data=True):
            data["weight"] = data.pop(attribute)
    with path.open("wb") as out:
        getattr(nx, f"write_{kind}")(nx.relabel_nodes(network, names), out)
