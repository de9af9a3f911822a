"""A division of the nodes into groups."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from trigraph.engine import graph_call
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.checks import whole_number
from trigraph.kernels.devices import settle
from trigraph.kernels.triage import counted
from trigraph.labels import MISSING, Labels
from trigraph.pickling import portable
from trigraph.results.views import Items, Values, read_only

if TYPE_CHECKING:
    from torch import Tensor


@portable
class Partition(Mapping[Any, int]):
    """A read-only mapping from node label to group number, over an array that stays on its device.

    Groups are numbered from 0 by falling size. Of two that are equally large, the one whose first
    node has the earlier row comes first. Functions return these; the constructor is private.
    """

    def __init__(
        self,
        labels: Labels,
        groups: Array,
        sizes: Array,
        *,
        name: str,
        backend: str,
        modularity: float | None = None,
    ) -> None:
        """`groups` and `sizes` are what `Backend.number_groups` returns."""
        groups = arrays.native(groups)
        settle(arrays.device_of(groups))
        self._labels, self._groups, self._sizes = labels, groups, arrays.native(sizes)
        self._name, self._backend, self._modularity = name, backend, modularity

    @property
    def count(self) -> int:
        """The number of groups."""
        return len(self._sizes)

    @cached_property
    def _host_sizes(self) -> np.ndarray:
        return read_only(self._sizes)

    @property
    def sizes(self) -> np.ndarray:
        """The number of nodes in each group, as a read-only NumPy array. It never rises."""
        return self._host_sizes

    @property
    def modularity(self) -> float | None:
        """The modularity of the groups, from the functions that optimize it."""
        return self._modularity

    @property
    def backend(self) -> str:
        """The backend that ran: "triton", "numba", "scipy" or "torch"."""
        return self._backend

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, label: object) -> bool:
        return label in self._labels

    def __getitem__(self, label: Any) -> int:
        row = self._labels.find(label)
        if row == MISSING:
            raise KeyError(label)
        return int(self._host[row])

    def values(self) -> ValuesView[int]:
        return Values(self, self._host)

    def items(self) -> ItemsView[Any, int]:
        return Items(self)

    def members(self, i: int) -> Sequence[Any]:
        """The labels of group `i`, in row order. They are a node set, such as `subgraph` takes."""
        if (i := whole_number("i", i)) >= self.count:
            raise IndexError(f"there is no group {i}: the partition has {self._count_in_words}")
        rows, starts = self._by_group
        return self._labels.subset(rows[starts[i] : starts[i + 1]])

    def to_sets(self) -> list[set[Any]]:
        """A set of labels for each group, in order, as NetworkX takes communities."""
        labels = iter(self._labels.take(self._by_group[0]))
        return [set(islice(labels, size)) for size in self.sizes.tolist()]

    def to_dict(self) -> dict[Any, int]:
        return dict(self.items())

    def to_numpy(self) -> np.ndarray:
        """A new int64 array of group numbers, in row order."""
        return self._host.astype(np.int64)

    @graph_call
    def to_torch(self) -> Tensor:
        """A new int64 tensor of group numbers, in row order, on the partition's device."""
        return arrays.to_tensor(arrays.copy(self._groups, "int64"))

    def to_pandas(self) -> Any:
        """A `pandas.Series` of group numbers, indexed by label."""
        import pandas as pd

        return pd.Series(self.to_numpy(), index=self._labels.to_index(), name=self._name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype)

    def __repr__(self) -> str:
        shown = [f"{size:,}" for size in self._sizes[:3].tolist()] + ["..."] * (self.count > 3)
        sizes = f" of sizes {', '.join(shown)}" if shown else ""
        quality = "" if self.modularity is None else f", modularity {self.modularity:.4f}"
        nodes = counted(len(self), "node")
        return f"<Partition: {self._name}, {nodes} in {self._count_in_words}{sizes}{quality}>"

    def __getstate__(self) -> dict[str, Any]:
        derived = "_host", "_host_sizes", "_by_group"
        return {key: value for key, value in vars(self).items() if key not in derived}

    @property
    def _count_in_words(self) -> str:
        return counted(self.count, "group")

    @cached_property
    def _host(self) -> np.ndarray:
        return read_only(self._groups)

    @cached_property
    def _by_group(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in the order of their groups, and where each group starts among them."""
        return arrays.sort_ids(self._host, self.count)[1], arrays.offsets_of(self.sizes)
