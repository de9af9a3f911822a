"""Graphs with two kinds of node, in and out. The left side has the first rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency, check_node_count
from trigraph.convert import matrices
from trigraph.convert.ids import Column, Relabel, as_column
from trigraph.convert.inputs import refused
from trigraph.convert.nodes import as_labels
from trigraph.engine import Engine
from trigraph.errors import brief, warn
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.checks import check_indices
from trigraph.kernels.csr import Csr
from trigraph.labels import SIDES, BipartiteLabels, RangeLabels, is_sided


def from_biadjacency(
    matrix: Any,
    rows: Any,
    columns: Any,
    directed: bool,
    engine: Engine,
    use_weights: bool = True,
    duplicates: str | None = None,
) -> Adjacency:
    if hasattr(matrix, "iloc") and matrix.ndim == 2:
        rows = matrix.index if rows is None else rows
        columns = matrix.columns if columns is None else columns
        matrix = _cells(matrix)
    shape = tuple(getattr(matrix, "shape", (0, 0)))
    if len(shape) != 2:
        raise ValueError(f"R must be a matrix, but has the shape {shape}")
    options = matrices.Options(use_weights, duplicates, engine, False, shape)
    if (corner := matrices.from_matrix(matrix, options)) is None:
        raise TypeError(
            "R must be a SciPy sparse matrix, a NumPy array, a torch tensor or a pandas DataFrame, "
            f"not {refused(matrix)}"
        )
    csr, (height, width) = corner.csr, shape
    check_indices(csr.indices, width, "the matrix")
    if int(csr.indptr[height]) < csr.nnz:
        raise ValueError(f"the matrix has an entry below its {height:,} rows")
    labels = BipartiteLabels(
        RangeLabels(height) if rows is None else as_labels(rows, "rows", height, "rows"),
        RangeLabels(width) if columns is None else as_labels(columns, "columns", width, "columns"),
    )
    shifted = Csr(csr.indptr, csr.indices + height, csr.live_values, csr.num_cols)
    graph = replace(corner, labels=labels.moved(csr.device), csr=shifted)
    return graph if directed else both_ways(graph)


def _cells(frame: Any) -> np.ndarray:
    """`pivot` leaves NaN where a pair has no value, which is no edge."""
    if any(dtype.kind not in "biuf" for dtype in frame.dtypes):
        raise TypeError(
            "R has a column that is not numbers; for a table with one edge in each row, use "
            "Graph.from_table(table, bipartite=True)"
        )
    dtype = np.float32 if all(dtype == np.float32 for dtype in frame.dtypes) else np.float64
    return frame.to_numpy(dtype, na_value=0)


def both_ways(graph: Adjacency) -> Adjacency:
    """The undirected graph of edges that all go from left to right, and so come before the rest."""
    forth, back = graph.csr, graph.reversed().csr
    values = forth.live_values
    if values is not None:
        values = arrays.library(values).concat([values, back.live_values])
    indices = arrays.library(forth.indices).concat([forth.indices, back.indices])
    csr = Csr(forth.indptr + back.indptr, indices, values, forth.num_cols)
    return replace(graph, csr=csr, directed=False)


def relabel_sides(
    ids: Sequence[Column], device: str, nodes: Any, number: Relabel
) -> tuple[BipartiteLabels, Array, Array]:
    """As `number`, for sources and targets that are numbered apart. `nodes` adds labels."""
    (left, (sources, _)), (right, (targets, _)) = (
        number([column, as_column(more, "nodes")], device)
        for column, more in zip(ids, _ids_by_side([] if nodes is None else nodes), strict=True)
    )
    check_node_count(len(left) + len(right))
    return BipartiteLabels(left, right), sources, targets + len(left)


def _ids_by_side(nodes: Any) -> list[Any]:
    if isinstance(nodes, BipartiteLabels):
        return [nodes.left, nodes.right]
    ids: dict[str, list[Any]] = {side: [] for side in SIDES}
    for label in nodes:
        if not is_sided(label):
            raise ValueError(
                f"nodes holds {brief(label)}, but the labels of a bipartite graph are "
                "('left', id) and ('right', id)"
            )
        ids[label[0]].append(label[1])
    return list(ids.values())


def sides(graph: Adjacency) -> BipartiteLabels:
    if not isinstance(graph.labels, BipartiteLabels):
        raise ValueError(
            "this graph has no left and right side; build it with Graph.from_bipartite, or with "
            "bipartite=True in Graph.from_table or trigraph.read"
        )
    return graph.labels


def to_biadjacency(graph: Adjacency) -> Any:
    height = len(sides(graph).left)
    whole = matrices.to_scipy(graph)
    forth = whole[:height, height:]
    if not forth.nnz and whole[height:, :height].nnz:
        warn("the matrix is empty, as no edge goes from left to right; use G.T.to_biadjacency()")
    return forth
