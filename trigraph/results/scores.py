"""One value for each node."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.calls import public_call
from trigraph.kernels.checks import whole_number
from trigraph.kernels.devices import settle
from trigraph.labels import MISSING, Labels
from trigraph.pickling import portable

if TYPE_CHECKING:
    from torch import Tensor


@portable
class Scores(Mapping[Any, Any]):
    """A read-only mapping from node label to value. Functions such as `pagerank` return it.

    Use it as a dict, take the best nodes with `top`, or copy it with `to_pandas`, `to_numpy`,
    `to_torch` or `to_dict`. The values are one array on the device that computed them, which is
    copied to the host once, at the first look-up. The constructor is private.

    >>> from trigraph import Graph, degree
    >>> scores = degree(Graph.from_edges(["a", "b"], ["b", "c"]))
    >>> scores["c"], scores.top(1), scores.to_numpy().tolist()
    (1, [('b', 2)], [1, 2, 1])
    """

    def __init__(
        self,
        labels: Labels,
        values: Array,
        *,
        name: str,
        error_bound: float | None = None,
        residual: float | None = None,
        passes: int | None = None,
        backend: str | None = None,
    ) -> None:
        settle(arrays.device_of(values))
        self._labels, self._values, self._name = labels, arrays.native(values), name
        self._error_bound, self._residual = error_bound, residual
        self._passes, self._backend = passes, backend

    @property
    def error_bound(self) -> float | None:
        """A proven bound on the L1 distance to the exact answer, where there is one."""
        return self._error_bound

    @property
    def residual(self) -> float | None:
        """The L1 change in the last step, from solvers that cannot always bound their error."""
        return self._residual

    @property
    def passes(self) -> int | None:
        """How many passes over the edges an iterative solver took, and else None."""
        return self._passes

    @property
    def backend(self) -> str | None:
        """The backend that ran: "triton", "numba", "scipy" or "torch"."""
        return self._backend

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, label: object) -> bool:
        return label in self._labels

    def __getitem__(self, label: Any) -> Any:
        row = self._labels.find(label)
        if row == MISSING:
            raise KeyError(label)
        return self._host[row].item()

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def items(self) -> ItemsView[Any, Any]:
        return _Items(self)

    @public_call
    def top(self, k: int = 10) -> list[tuple[Any, Any]]:
        """The k best `(label, value)` pairs, best first. Ties go to the earlier row."""
        values = arrays.beside(self._values, self._values)
        known = values == values  # NaN comes last.
        ranked = values if known.all() else arrays.library(values).where(known, values, -np.inf)
        rows = best_rows(ranked, whole_number("k", k))
        return list(
            zip(self._labels.take(arrays.to_numpy(rows)), values[rows].tolist(), strict=True)
        )

    def to_dict(self) -> dict[Any, Any]:
        """A new dict from label to value, in row order."""
        return dict(self.items())

    def to_numpy(self) -> np.ndarray:
        """A new array, in row order."""
        return self._host.copy()

    @public_call
    def to_torch(self) -> Tensor:
        """A new tensor, in row order, on the scores' device and with their gradients if any."""
        return arrays.to_tensor(self._values).clone()

    def to_pandas(self) -> Any:
        """A `pandas.Series` indexed by label."""
        import pandas as pd

        return pd.Series(self.to_numpy(), index=self._labels.to_index(), name=self._name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._host, dtype, copy=True if copy is None else copy)

    def __repr__(self) -> str:
        shown = [f"{label!r}: {value:.6g}" for label, value in self.top(3)]
        best = ", ".join(shown + ["..."] * (len(self) > 3))
        bound = "" if self.error_bound is None else f", error <= {self.error_bound:.2g}"
        return f"<Scores: {self._name} of {len(self):,} nodes{bound}, {{{best}}}>"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_host"}

    @cached_property
    def _host(self) -> np.ndarray:
        host = arrays.to_numpy(self._values).view()
        host.flags.writeable = False
        return host


class _Values(ValuesView[Any]):
    _mapping: Scores

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mapping._host.tolist())


class _Items(ItemsView[Any, Any]):
    _mapping: Scores

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self._mapping, self._mapping.values(), strict=True)


def best_rows(values: Array, k: int) -> Array:
    """The positions of the k largest values, best first, and the lowest position among equals."""
    xp, k = arrays.library(values), min(k, len(values))
    if k == 0:
        return arrays.empty(0, "int64", values)
    # Neither has a rule for ties, so they only find the cut.
    cut = np.partition(values, -k)[-k] if xp is np else values.topk(k, sorted=False).values.min()
    (above,), (level,) = arrays.nonzero(values > cut), arrays.nonzero(values == cut)
    rows = xp.concat([above, level[: k - len(above)]])
    return rows[arrays.argsort(values[rows], descending=True)]
