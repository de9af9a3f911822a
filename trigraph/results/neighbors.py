"""A few ranked neighbours for each node."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.graph import Graph, wrap
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array, to_numpy
from trigraph.kernels.calls import public_call
from trigraph.kernels.csr import Csr
from trigraph.kernels.row_terms import padded
from trigraph.labels import MISSING
from trigraph.pickling import portable

if TYPE_CHECKING:
    from torch import Tensor


class NeighborTensors(NamedTuple):
    indices: Tensor
    values: Tensor
    counts: Tensor


@portable
class Neighbors:
    """What `topk_neighbors` returns: `result[label]` lists `(label, value)` pairs, best first.

    It has `keys()` and `items()`, but is no `Mapping`, because `values` is an array here. It takes
    memory in proportion to the pairs found, or at most 32 slots a node, and stays on its device
    until it is read. Only `indices`, `values` and `to_torch()` make padded (n, k) arrays, so with a
    huge k use `to_pandas()`, `to_graph()` or `items()`. The constructor is private.

    >>> from trigraph import topk_neighbors
    >>> best = topk_neighbors(Graph.from_edges(["a", "a"], ["b", "c"], [1.0, 4.0]), 1)
    >>> best["a"], best.indices.tolist(), best.counts.tolist()
    ([('c', 4.0)], [[2], [-1], [-1]], [1, 0, 0])
    """

    # The pickles of release 0.1.0 lack these.
    _pinned = False
    _offsets: Array | None = None
    _tracked: Tensor | None = None

    def __init__(
        self,
        graph: Adjacency,
        weight: Hashable | None,
        direction: str,
        k: int,
        offsets: Array | None,
        found: Array,
        best: Array,
        tracked: Tensor | None,
        by_node: bool,
        pinned: bool,
    ) -> None:
        self._graph, self._pinned = graph.settled(), pinned  # `to_graph` hands both on.
        self._weight, self._direction, self._k = weight, direction, k
        # What was ranked, for each node or for each entry, if it has an autograd history.
        self._tracked, self._by_node = tracked, by_node
        # The lists lie end to end, at `offsets`. Without those, they are a narrow padded block.
        self._offsets = None if offsets is None else arrays.native(offsets)
        self._found, self._best = arrays.native(found), arrays.native(best)

    @cached_property
    @public_call
    def indices(self) -> np.ndarray:
        """Read-only int64 of shape (n, k): the neighbours' positions in `G.nodes`, then -1."""
        return _read_only(self._padded(to_numpy(self._found).astype(np.int64), -1))

    @cached_property
    @public_call
    def values(self) -> np.ndarray:
        """Read-only, of shape (n, k): what each neighbour was ranked by, then 0."""
        return _read_only(self._padded(to_numpy(self._best), 0))

    @cached_property
    @public_call
    def counts(self) -> np.ndarray:
        """Read-only int64 of shape (n,): how many neighbours each node has kept."""
        return _read_only(to_numpy(self._counts()))

    def __len__(self) -> int:
        return self._graph.num_nodes

    def __iter__(self) -> Iterator[Any]:
        return iter(self._graph.labels)

    def __contains__(self, label: object) -> bool:
        return label in self._graph.labels

    def __getitem__(self, label: Any) -> list[tuple[Any, Any]]:
        row = self._graph.labels.find(label)
        if row == MISSING:
            raise KeyError(label)
        at = row if self._offsets is None else slice(*self._offsets[row : row + 2].tolist())
        return self._pairs(to_numpy(self._found[at]), to_numpy(self._best[at]))

    def keys(self) -> Any:
        """The labels of all the nodes, in row order."""
        return self._graph.labels

    def items(self) -> Iterator[tuple[Any, list[tuple[Any, Any]]]]:
        """Each node's label beside its list of `(label, value)` pairs, in row order."""
        found, best = to_numpy(self._found), to_numpy(self._best)
        if self._offsets is None:
            return zip(self, map(self._pairs, found, best), strict=True)
        spans = pairwise(self._offsets.tolist())
        lists = (self._pairs(found[start:end], best[start:end]) for start, end in spans)
        return zip(self, lists, strict=True)

    def to_dict(self) -> dict[Any, list[tuple[Any, Any]]]:
        """A new dict from each node's label to its list of `(label, value)` pairs."""
        return dict(self.items())

    @public_call
    def to_torch(self) -> NeighborTensors:
        """New `(indices, values, counts)`, on the device where they were computed.

        The values carry the gradients of the weights or the scores that they were taken from.
        """
        found, best = arrays.to_tensor(self._found), arrays.to_tensor(self._best)
        indices, values = self._padded(found.long(), -1), self._padded(best.clone(), 0)
        if self._tracked is not None:
            kept = indices >= 0
            sources = indices[kept] if self._by_node else arrays.to_tensor(self._entries())
            values[kept] = self._tracked[sources]
        return NeighborTensors(indices, values, arrays.to_tensor(self._counts()))

    @public_call
    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` of "node", "neighbor", "rank" (from 1) and "value"."""
        import pandas as pd

        rows, slots, found, values = map(to_numpy, self._long_form())
        labels = self._graph.labels.to_array()
        ends = {"node": labels[rows], "neighbor": labels[found]}
        # Among floats, pandas would round the large integers.
        if labels.dtype == object and set(map(type, labels)) == {int}:
            ends = {name: pd.Series(column).infer_objects() for name, column in ends.items()}
        return pd.DataFrame({**ends, "rank": slots + 1, "value": values})

    @public_call
    def to_graph(self) -> Graph:
        """A directed graph of all the nodes and the edges kept, with their direction and weight."""
        graph, matrix = self._graph, self._graph.matrix(self._weight)
        entries = arrays.distinct(self._entries())
        values, counts = (
            None if part is None else part[arrays.beside(entries, part)]
            for part in (matrix.live_values, graph.multiplicity)
        )
        indptr = arrays.library(entries).searchsorted(entries, matrix.indptr)
        pruned = Csr(indptr, matrix.indices[entries], values, matrix.num_cols)
        weighted = graph.weighted and self._weight not in (None, False)
        kept = replace(graph, csr=pruned, directed=True, weighted=weighted, multiplicity=counts)
        return wrap(kept, self._pinned)

    def __repr__(self) -> str:
        return f"<Neighbors: up to {self._k:,} {self._direction}-neighbours of {len(self):,} nodes>"

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key.startswith("_")}
        return state | {"_tracked": None}

    def _counts(self) -> Array:
        offsets = self._offsets
        return (self._found >= 0).sum(1) if offsets is None else offsets[1:] - offsets[:-1]

    def _places(self) -> tuple[Array, ...]:
        """The row of each pair, and its position in that row's list."""
        if self._offsets is None:
            return arrays.nonzero(self._found >= 0)
        rows = arrays.owners(self._counts(), len(self._found))
        return rows, arrays.arange(0, len(rows), rows) - self._offsets[rows]

    def _long_form(self) -> tuple[Array, Array, Array, Array]:
        """The same, and each pair's neighbour and value."""
        rows, slots = self._places()
        at = (rows, slots) if self._offsets is None else slice(None)
        return rows, slots, arrays.cast(self._found[at], "int64"), self._best[at]

    def _entries(self) -> Array:
        """Where the graph stores each pair's edge."""
        rows, _, found, _ = self._long_form()
        return self._graph.csr.find(*((rows, found) if self._direction == "out" else (found, rows)))

    def _padded(self, items: Array, pad: int) -> Array:
        """An array that is laid out as `_found` is, in the shape (n, k)."""
        if self._offsets is None:
            return padded(items, self._k, pad)
        block = arrays.full((len(self), self._k), pad, items.dtype, items)
        block[tuple(arrays.beside(part, items) for part in self._places())] = items
        return block

    def _pairs(self, found: np.ndarray, best: np.ndarray) -> list[tuple[Any, Any]]:
        kept = found >= 0
        return list(zip(self._graph.labels.take(found[kept]), best[kept].tolist(), strict=True))


def _read_only(array: np.ndarray) -> np.ndarray:
    array = array.view()
    array.flags.writeable = False
    return array
