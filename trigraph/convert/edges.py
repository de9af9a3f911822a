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


class EdgeColumns:
    """A caller's columns, read once and checked, from which a graph can be built on any device."""

    def __init__(self, src: Any, dst: Any, weights: Any, nodes: Any) -> None:
        given = src, dst, weights, nodes
        self._homes = {str(part.device) for part in given if arrays.is_tensor(part)}
        self._ids = id_columns(src, dst, nodes)
        self._weights = None if weights is None else weight_column(weights, len(self._ids[0]))

    def assemble(self, engine: Engine, directed: bool, duplicates: str | None) -> Adjacency:
        gpus, count, weights = sorted(self._homes - {arrays.CPU}), len(self._ids[0]), self._weights
        if len(gpus) > 1 and engine.device is None:
            raise ValueError(f"the tensors are on {' and '.join(gpus)}; pass device=")
        home = next(iter(gpus or self._homes), None)
        device = engine.place(count if directed else 2 * count, home)
        labels, (sources, targets, _) = relabel(self._ids, device)

        def name(i: int) -> str:
            return name_edge(labels, int(sources[i]), int(targets[i]), directed)

        if weights is not None:
            weights = arrays.to_device(as_weights(weights, name), device)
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
