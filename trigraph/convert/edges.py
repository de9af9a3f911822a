"""Edge arrays in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency, name_edge
from trigraph.convert.assemble import assemble
from trigraph.convert.ids import Column, as_column, relabel
from trigraph.convert.weights import as_weights
from trigraph.engine import Engine
from trigraph.kernels import arrays
from trigraph.labels import Labels

MOST_SORTED_ON_A_GPU = 2**31 - 1


def from_edges(
    src: Any,
    dst: Any,
    weights: Any,
    nodes: Any,
    directed: bool,
    duplicates: str | None,
    engine: Engine,
    labels: Labels | None = None,
) -> Adjacency:
    """With `labels`, the ids are valid rows already."""
    homes = {str(part.device) for part in (src, dst, weights, nodes) if arrays.is_tensor(part)}
    if len(gpus := sorted(homes - {arrays.CPU})) > 1 and engine.device is None:
        raise ValueError(f"the tensors are on {' and '.join(gpus)}; pass device=")

    columns = id_columns(src, dst, nodes)
    count = len(columns[0])
    if weights is not None:
        weights = weight_column(weights, count)

    entries = count if directed else 2 * count
    device = engine.place(entries, next(iter(gpus or homes), None))
    if device != arrays.CPU and entries > MOST_SORTED_ON_A_GPU:
        if engine.pinned:
            raise ValueError(
                f"these edges make {entries:,} entries, and a GPU sorts at most "
                f"{MOST_SORTED_ON_A_GPU:,}; build the graph with device='cpu' and move it with "
                f"to({device!r}), or pass a CSR tensor to Graph"
            )
        on_host = engine._replace(device=arrays.CPU)
        return from_edges(src, dst, weights, nodes, directed, duplicates, on_host, labels).to(
            device
        )
    if labels is None:
        labels, (sources, targets, _) = relabel(columns, device)
    else:
        sources, targets = (arrays.to_device(column, device) for column in columns[:2])
    del columns
    if weights is not None:
        weights = as_weights(
            weights, lambda i: name_edge(labels, int(sources[i]), int(targets[i]), directed)
        )
        weights = arrays.to_device(weights, device)
    return assemble(labels, sources, targets, weights, directed=directed, duplicates=duplicates)


def id_columns(src: Any, dst: Any, nodes: Any) -> list[Column]:
    if isinstance(src, Set) or isinstance(dst, Set):
        raise TypeError("src and dst must be sequences: a set has no order to pair them by")
    nodes = [] if nodes is None else list(nodes) if isinstance(nodes, Mapping) else nodes
    columns = [as_column(src, "src"), as_column(dst, "dst"), as_column(nodes, "nodes")]
    if len(columns[0]) != len(columns[1]):
        shapes = f"({len(columns[0])},) and ({len(columns[1])},)"
        raise ValueError(f"src and dst must have one length, but their shapes are {shapes}")
    return columns


def weight_column(weights: Any, count: int) -> Any:
    """A tensor, a NumPy array or a list, with one weight for each edge."""
    if isinstance(weights, str | bytes | Mapping | Set) or not isinstance(weights, Iterable):
        raise TypeError(f"weights must be a sequence of numbers, not {type(weights).__name__}")
    if not arrays.is_array(weights):
        weights = np.asarray(weights) if hasattr(weights, "__array__") else list(weights)
    shape = (len(weights),) if isinstance(weights, list) else tuple(weights.shape)
    if shape != (count,):
        raise ValueError(f"weights must have the shape of src, ({count},), but has {shape}")
    return weights
