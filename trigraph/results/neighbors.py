"""A few ranked neighbours for each node."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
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

    It has `keys()` and `items()`, but is no `Mapping`, because `values` is an array here. The
    arrays stay on their device until one is read.
    """

    def __init__(
        self,
        graph: Adjacency,
        weight: Hashable | None,
        direction: str,
        k: int,
        found: Array,
        best: Array,
        pinned: bool,
    ) -> None:
        self._graph, self._pinned = graph.settled(), pinned  # `to_graph` hands both on.
        self._weight, self._direction, self._k = weight, direction, k
        # These are no wider than the longest row, however large k is.
        self._found, self._best = arrays.native(found), arrays.native(best)

    @cached_property
    @public_call
    def indices(self) -> np.ndarray:
        """Read-only int64 of shape (n, k): the neighbours' positions in `G.nodes`, then -1."""
        return _read_only(padded(to_numpy(self._found).astype(np.int64), self._k, -1))

    @cached_property
    @public_call
    def values(self) -> np.ndarray:
        """Read-only, of shape (n, k): what each neighbour was ranked by, then 0."""
        return _read_only(padded(to_numpy(self._best), self._k, 0))

    @cached_property
    @public_call
    def counts(self) -> np.ndarray:
        """Read-only int64 of shape (n,): how many neighbours each node has kept."""
        return _read_only(to_numpy((self._found >= 0).sum(1)))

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
        return self._pairs(to_numpy(self._found[row]), to_numpy(self._best[row]))

    def keys(self) -> Any:
        return self._graph.labels

    def items(self) -> Iterator[tuple[Any, list[tuple[Any, Any]]]]:
        lists = map(self._pairs, to_numpy(self._found), to_numpy(self._best))
        return zip(self, lists, strict=True)

    def to_dict(self) -> dict[Any, list[tuple[Any, Any]]]:
        return dict(self.items())

    @public_call
    def to_torch(self) -> NeighborTensors:
        """New `(indices, values, counts)`, on the device where they were computed."""
        found, best = arrays.to_tensor(self._found), arrays.to_tensor(self._best)
        indices, values = padded(found.long(), self._k, -1), padded(best.clone(), self._k, 0)
        return NeighborTensors(indices, values, (found >= 0).sum(1))

    @public_call
    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` of "node", "neighbor", "rank" (from 1) and "value"."""
        import pandas as pd

        found, labels = to_numpy(self._found), self._graph.labels.to_array()
        rows, slots = np.nonzero(found >= 0)
        ends = {"node": labels[rows], "neighbor": labels[found[rows, slots]]}
        # Among floats, pandas would round the large integers.
        if labels.dtype == object and set(map(type, labels)) == {int}:
            ends = {name: pd.Series(column).infer_objects() for name, column in ends.items()}
        values = to_numpy(self._best)[rows, slots]
        return pd.DataFrame({**ends, "rank": slots + 1, "value": values})

    @public_call
    def to_graph(self) -> Graph:
        """A directed graph of all the nodes and the edges kept, with their direction and weight."""
        graph, matrix = self._graph, self._graph.matrix(self._weight)
        rows, slots = arrays.nonzero(self._found >= 0)
        ends = rows, arrays.cast(self._found[rows, slots], "int64")
        entries = matrix.find(*(ends if self._direction == "out" else ends[::-1]))
        entries = arrays.distinct(entries)
        values, counts = (
            None if part is None else part[entries] for part in (matrix.values, graph.multiplicity)
        )
        indptr = arrays.library(entries).searchsorted(entries, matrix.indptr)
        pruned = Csr(indptr, matrix.indices[entries], values, matrix.num_cols)
        weighted = graph.weighted and self._weight not in (None, False)
        kept = replace(graph, csr=pruned, directed=True, weighted=weighted, multiplicity=counts)
        return wrap(kept, self._pinned)

    def __repr__(self) -> str:
        return f"<Neighbors: up to {self._k:,} {self._direction}-neighbours of {len(self):,} nodes>"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key.startswith("_")}

    def _pairs(self, found: np.ndarray, best: np.ndarray) -> list[tuple[Any, Any]]:
        kept = found >= 0
        return list(zip(self._graph.labels.take(found[kept]), best[kept].tolist(), strict=True))


def _read_only(array: np.ndarray) -> np.ndarray:
    array = array.view()
    array.flags.writeable = False
    return array
