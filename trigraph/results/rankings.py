"""The result of many personalized PageRanks."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from trigraph.convert.assemble import assemble
from trigraph.convert.seeds import find_seeds
from trigraph.errors import brief
from trigraph.graph import Graph, wrap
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

    `personalized_pagerank` and `local_pagerank` return it; the constructor is private. Rankings go
    by position, so use `dict(zip(seeds, rankings))` to look them up by seed. For many of them,
    `to_pandas` and `to_graph` are faster than a loop.

    >>> from trigraph import personalized_pagerank
    >>> G = Graph.from_edges(["a", "b"], ["b", "c"])
    >>> rankings = personalized_pagerank(G, ["a", "b"], top=2, exclude="seeds")
    >>> list(rankings[0]), rankings.to_graph().num_edges
    (['b', 'c'], 3)
    """

    # The pickles of release 0.1.0 lack these.
    _offsets: np.ndarray | None = None
    _pinned = False

    def __init__(
        self,
        labels: Labels,
        seeds: list[Any] | Labels,
        values: Array,
        rows: Array | None,
        bounds: np.ndarray,
        passes: np.ndarray | None,
        backend: str,
        pinned: bool,
        offsets: np.ndarray | None = None,
    ) -> None:
        # Each row of `values` is one ranking: of every node, or else of the nodes in `rows`.
        # With `offsets`, both are vectors on the host, in which the rankings lie end to end.
        self._values = arrays.native(values)
        self._rows = None if rows is None else arrays.native(rows)
        self._labels, self._seeds, self._offsets, self._pinned = labels, seeds, offsets, pinned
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
        index %= len(self)
        at = index if self._offsets is None else slice(*self._offsets[index : index + 2])
        labels, values = self._labels, self._values[at]
        kept = values != LEFT_OUT
        if self._rows is not None:
            rows = arrays.to_numpy(self._rows[at][kept])
            labels, values = ObjectLabels(labels.take(rows)), values[kept]
        elif not bool(kept.all()):
            labels, values = labels.subset(arrays.nonzero(kept)[0]), values[kept]
        return Scores(
            labels, values, name="pagerank", backend=self._backend,
            error_bound=float(self._bounds[index]),
            passes=None if self._passes is None else int(self._passes[index]),
        )  # fmt: skip

    @public_call
    def to_pandas(self) -> Any:
        """A long table with one line for each score, each ranking's best first.

        The columns are `query` (the position in `seeds`), `seed` (the entry there), `rank` (from
        1), `node` and `score`.
        """
        import pandas as pd

        queries, places, rows, values = map(arrays.to_numpy, self._long_form())
        given, labels = self._seeds, self._labels
        if len(rows) < len(labels):  # A few rankings of a large graph need few of its labels.
            used, rows = np.unique(rows.astype(np.int64), return_inverse=True)
            labels = labels.subset(used)
        seeds = (given if isinstance(given, Labels) else ObjectLabels(given)).to_index()
        return pd.DataFrame(
            {
                "query": queries,
                "seed": seeds.take(queries),
                "rank": places + 1,
                "node": labels.to_index().take(rows),
                "score": values,
            }
        )

    @public_call
    def to_graph(self) -> Graph:
        """A directed graph of all the nodes, with edges from each seed to its ranking's nodes.

        The weights are the scores, and a score of 0 is no edge.

        Raises:
            ValueError: an entry of `seeds` has more than one node.
        """
        seeds = find_seeds(self._seeds, self._labels)
        if (several := np.diff(seeds.offsets) > 1).any():
            query = int(several.argmax())
            raise ValueError(
                f"to_graph needs one node for each ranking, but seeds[{query}] is "
                f"{brief(seeds.given[query])}; to_pandas() takes any seeds"
            )
        queries, _, rows, values = self._long_form()
        sources, kept = arrays.beside(seeds.rows, rows)[queries], values > 0
        edges = sources[kept], rows[kept], values[kept]
        # A seed that was given twice has each edge once.
        return wrap(assemble(self._labels, *edges, directed=True, duplicates="max"), self._pinned)

    def _long_form(self) -> tuple[Array, Array, Array, Array]:
        """The ranking, the place in it, the row and the score of each pair, best first."""
        values, rows, offsets = self._values, self._rows, self._offsets
        if offsets is not None:
            queries = arrays.owners(np.diff(offsets))
            return queries, np.arange(len(queries)) - offsets[queries], rows, values
        if rows is None:
            rows = arrays.argsort(values, descending=True)
            values = values[arrays.arange(0, len(values), values)[:, None], rows]
        queries, places = arrays.nonzero(values != LEFT_OUT)
        return queries, places, rows[queries, places], values[queries, places]

    def __repr__(self) -> str:
        if self._offsets is not None:
            kept = f"up to {np.diff(self._offsets).max(initial=0):,} nodes"
        else:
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
