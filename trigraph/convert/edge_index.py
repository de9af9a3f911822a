"""PyG's form of a graph, in and out: a (2, m) array of row positions, and the weights beside it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from trigraph.adjacency import Adjacency, check_node_count
from trigraph.convert.edges import from_edges
from trigraph.convert.ids import as_column
from trigraph.convert.inputs import refused
from trigraph.engine import Engine
from trigraph.kernels import arrays
from trigraph.kernels.checks import whole_number
from trigraph.labels import RangeLabels

if TYPE_CHECKING:
    from torch import Tensor


def from_edge_index(
    edge_index: Any, weights: Any, num_nodes: int | None, directed: bool, engine: Engine
) -> Adjacency:
    ends = _ends(edge_index)
    extremes = [end for ids in ends if len(ids) for end in arrays.extremes(arrays.native(ids))]
    low, high = min(extremes, default=0), max(extremes, default=-1)
    n = high + 1 if num_nodes is None else whole_number("num_nodes", num_nodes)
    if low < 0 or high >= n:
        bad = f"{low}, which is negative" if low < 0 else f"{high}, but num_nodes is {n}"
        raise ValueError(f"edge_index holds {bad}; for ids of any kind, use Graph.from_edges")
    check_node_count(n)
    try:
        return from_edges(ends[0], ends[1], weights, None, directed, None, engine, RangeLabels(n))
    except ValueError as error:
        cause, found, _ = str(error).partition("; pass duplicates=")  # This call has no such thing.
        if not found:
            raise
        raise ValueError(
            f"{cause}; build a directed G, and combine them with Graph(G, directed=False, "
            "duplicates='sum', 'max' or 'min')"
        ) from None


def _ends(edge_index: Any) -> list[Any]:
    """The two rows, as int32 or int64 arrays. Those of a tensor stay tensors."""
    if not (isinstance(edge_index, list | tuple) or arrays.is_array(edge_index)):
        raise TypeError(f"edge_index must be a tensor or an array, not {refused(edge_index)}")
    if not arrays.is_array(edge_index) and any(map(arrays.is_tensor, edge_index)):
        raise TypeError("edge_index must be one tensor; pass torch.stack([sources, targets])")
    if hasattr(edge_index, "as_tensor"):  # PyG's `EdgeIndex`
        edge_index = edge_index.as_tensor()
    pairs = edge_index if arrays.is_tensor(edge_index) else np.asarray(edge_index)
    if pairs.ndim != 2 or len(pairs) != 2:
        advice = "; pass its transpose" * (pairs.ndim == 2 and pairs.shape[1] == 2)
        raise ValueError(f"edge_index must have the shape (2, m), not {tuple(pairs.shape)}{advice}")
    if not pairs.shape[1]:
        return list(arrays.empty((2, 0), "int64", pairs))
    if "int" in arrays.type_name(pairs.dtype):
        ends = [as_column(ids, "edge_index") for ids in pairs]
        if all(map(arrays.is_array, ends)):
            return [arrays.beside(ids, pairs) for ids in ends]
    raise TypeError(
        f"edge_index must hold row positions, and its {arrays.type_name(pairs.dtype)} values are "
        "none; for ids of any kind, use Graph.from_edges"
    )


def to_edge_index(graph: Adjacency) -> tuple[Tensor, Tensor | None]:
    csr = graph.csr
    pairs = arrays.empty((2, csr.nnz), "int64", csr.indptr)
    pairs[0], pairs[1] = csr.rows(), csr.indices
    if csr.values is not None:
        return arrays.to_tensor(pairs), arrays.to_tensor(arrays.copy(csr.live_values))
    ones = arrays.to_tensor(arrays.full(csr.nnz, 1, "float64", pairs)) if graph.weighted else None
    return arrays.to_tensor(pairs), ones
