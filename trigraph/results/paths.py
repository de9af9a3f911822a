"""How far each node that a search reached lies from its sources, and the way there."""

from __future__ import annotations

import math
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from trigraph.engine import graph_call
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.devices import settle
from trigraph.kernels.triage import counted
from trigraph.labels import MISSING, Labels
from trigraph.pickling import portable
from trigraph.results.views import Items, Values, read_only

if TYPE_CHECKING:
    from torch import Tensor


@portable
class Paths(Mapping[Any, Any]):
    """A read-only mapping from node label to distance, which holds only the nodes reached.

    Its keys are in row order, and are a node set. The distances stay on their device until they
    are read. Functions return these; the constructor is private.
    """

    def __init__(
        self, labels: Labels, distances: Array, tree: Callable[[], Array], *, backend: str
    ) -> None:
        """`tree` gives each row's predecessor, or the number of rows if it has none."""
        settle(arrays.device_of(distances))
        self._labels, self._distances = labels, arrays.native(distances)
        self._tree, self._backend = tree, backend

    @property
    def backend(self) -> str:
        """The backend that ran: "triton", "numba", "scipy" or "torch"."""
        return self._backend

    @graph_call
    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._reached)

    def __getitem__(self, label: Any) -> Any:
        return self._host[self._row(label)].item()

    def values(self) -> ValuesView[Any]:
        return Values(self, self._host[_is_reached(self._host)])

    def items(self) -> ItemsView[Any, Any]:
        return Items(self)

    def path(self, target: Any) -> list[Any]:
        """The labels along a shortest path from a source to `target`, both included.

        Of several shortest paths it is one with the fewest edges, the same on every run and
        backend. The first call finds every node's predecessor, in one pass over the edges reached.

        Raises:
            KeyError: `target` was not reached.
        """
        rows, before = [self._row(target)], self._predecessors.data
        while (row := before[rows[-1]]) < len(before):
            rows.append(row)
        return self._labels.take(np.array(rows[::-1]))

    def to_dict(self) -> dict[Any, Any]:
        return dict(self.items())

    def to_numpy(self) -> np.ndarray:
        """A new array of every row: int64 hops with -1, or float64 with infinity, if unreached."""
        return self._host.astype(self._dtype)

    @graph_call
    def to_torch(self) -> Tensor:
        """The same as a new tensor, on the device of the search."""
        return arrays.to_tensor(arrays.copy(self._distances, self._dtype))

    def to_pandas(self) -> Any:
        """A `pandas.Series` of the nodes reached, indexed by label."""
        import pandas as pd

        distances = self._host[_is_reached(self._host)].astype(self._dtype)
        return pd.Series(distances, index=self._reached.to_index(), name="distance")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype)

    def __repr__(self) -> str:
        reach = f"{len(self):,} of {counted(len(self._labels), 'node')} reached"
        if not len(self):
            return f"<Paths: {reach}>"
        farthest = self._distances[self._rows].max().item()
        how_far = counted(farthest, "hop") if self._dtype == "int64" else f"{farthest:.6g}"
        return f"<Paths: {reach}, within {how_far}>"

    def __getstate__(self) -> dict[str, Any]:
        """The predecessors travel in place of the graph."""
        names = "_labels", "_distances", "_backend", "_predecessors"
        return {name: getattr(self, name) for name in names}

    def _row(self, label: Any) -> int:
        row = self._labels.find(label)
        if row == MISSING or not _is_reached(self._host[row]):
            raise KeyError(label)
        return row

    def _mask(self) -> Array:
        return _is_reached(self._distances)

    @property
    def _dtype(self) -> str:
        return "float64" if arrays.is_float(self._distances.dtype) else "int64"

    @cached_property
    def _host(self) -> np.ndarray:
        return read_only(self._distances)

    @cached_property
    def _rows(self) -> Array:
        return arrays.nonzero(self._mask())[0]

    @cached_property
    @graph_call
    def _reached(self) -> Labels:
        return self._labels.subset(self._rows)

    @cached_property
    @graph_call
    def _predecessors(self) -> np.ndarray:
        return arrays.to_numpy(self._tree())


def _is_reached(distances: Array) -> Array:
    return distances < math.inf if arrays.is_float(distances.dtype) else distances >= 0
