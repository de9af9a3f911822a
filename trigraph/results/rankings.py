"""The result of many personalized PageRanks."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.calls import public_call
from trigraph.labels import Labels, ObjectLabels
from trigraph.pickling import portable
from trigraph.results.scores import Scores

# Stands where a node is excluded, below every rank.
LEFT_OUT = -1.0


@portable
class Rankings(Sequence[Scores]):
    """A read-only sequence with one `Scores` for each entry of `seeds`.

    Functions return these; the constructor is private.
    """

    def __init__(
        self,
        labels: Labels,
        seeds: list[Any],
        values: Array,
        rows: Array | None,
        bounds: np.ndarray,
        passes: np.ndarray,
        backend: str,
    ) -> None:
        # Each row of `values` is one ranking: of every node, or else of the nodes in `rows`.
        self._values = arrays.native(values)
        self._rows = None if rows is None else arrays.native(rows)
        self._labels, self._seeds = labels, seeds
        self._bounds, self._passes, self._backend = bounds, passes, backend

    @property
    def error_bound(self) -> float:
        """The largest of the rankings' bounds."""
        return float(self._bounds.max(initial=0))

    def __len__(self) -> int:
        return len(self._seeds)

    @overload
    def __getitem__(self, index: int) -> Scores: ...
    @overload
    def __getitem__(self, index: slice) -> list[Scores]: ...
    @public_call
    def __getitem__(self, index: int | slice) -> Scores | list[Scores]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if not -len(self) <= (index := _position(index)) < len(self):
            raise IndexError(f"there are {len(self):,} rankings, so none has the position {index}")
        labels, values = self._labels, self._values[index]
        kept = values != LEFT_OUT
        if self._rows is not None or not bool(kept.all()):
            rows = arrays.nonzero(kept)[0] if self._rows is None else self._rows[index][kept]
            labels, values = ObjectLabels(labels.take(arrays.to_numpy(rows))), values[kept]
        return Scores(
            labels, values, name="pagerank", backend=self._backend,
            error_bound=float(self._bounds[index]), passes=int(self._passes[index]),
        )  # fmt: skip

    @public_call
    def to_pandas(self) -> Any:
        """A long table with one line for each score, each ranking's best first.

        The columns are `query` (the position in `seeds`), `seed` (the entry there), `rank` (from
        1), `node` and `score`.
        """
        import pandas as pd

        values = arrays.to_numpy(self._values)
        if self._rows is None:
            rows = arrays.to_numpy(arrays.argsort(self._values, descending=True))
            values = np.take_along_axis(values, rows, 1)
        else:
            rows = arrays.to_numpy(self._rows)
        queries, places = np.nonzero(values != LEFT_OUT)
        seeds = ObjectLabels(self._seeds).to_index()
        return pd.DataFrame(
            {
                "query": queries,
                "seed": seeds.take(queries),
                "rank": places + 1,
                "node": self._labels.to_index().take(rows[queries, places]),
                "score": values[queries, places],
            }
        )

    def __repr__(self) -> str:
        kept = "every node" if self._rows is None else f"the top {self._rows.shape[1]:,}"
        bound = self.error_bound
        return f"<Rankings: {len(self):,} personalized PageRanks of {kept}, error <= {bound:.2g}>"


def _position(index: Any) -> int:
    try:
        return operator.index(index)
    except TypeError:
        raise TypeError(
            f"rankings go by their position in seeds, not by {brief(index)}; to look them up by "
            "seed, use dict(zip(seeds, rankings))"
        ) from None
