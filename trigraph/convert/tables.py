"""A graph's edges as a table, with one line for each edge that `num_edges` counts."""

from __future__ import annotations

from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.kernels.arrays import CPU


def edge_list(graph: Adjacency) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """New arrays of source rows, target rows and any weights. Parallel edges share theirs."""
    graph = graph.to(CPU)
    csr, counts = graph.csr, graph.multiplicity
    sources, targets, weights = csr.rows(), csr.indices, csr.values
    copies: Any = 1 if graph.directed else sources <= targets
    if weights is None and graph.weighted:
        weights = np.ones(csr.nnz)
    if counts is not None:
        copies = copies * counts.astype(np.int64)
        weights = None if weights is None else weights / counts
    weights = weights.repeat(copies) if weights is not None and graph.weighted else None
    return sources.repeat(copies), targets.repeat(copies), weights


def to_pandas(graph: Adjacency) -> Any:
    import pandas as pd

    sources, targets, weights = edge_list(graph)
    index = graph.labels.to_index()
    columns = {"source": index.take(sources), "target": index.take(targets)}
    return pd.DataFrame(columns if weights is None else columns | {"weight": weights}, copy=False)
