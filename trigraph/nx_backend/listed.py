"""The edges in the order of NetworkX's dicts, which decides how NetworkX breaks ties.

A `Graph` sorts each node's edges. So trigraph finds the distances or the components, and a walk
over the few edges that then matter puts them in NetworkX's order. This module imports NumPy, and
so is imported only by a call that runs.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from heapq import heappop, heappush
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import trigraph as tg
from trigraph.nx_backend.converted import Converted

_INTEGERS = (int, np.integer)
# float64 holds every integer up to here.
_EXACT = 2**53


class Lengths(NamedTuple):
    values: np.ndarray
    whole: bool


def labels(G: Converted) -> np.ndarray:
    return G.kept(("labels",), lambda: np.fromiter(G.source, object, len(G.source)))


def rows_of(G: Converted, nodes: Iterable[Any]) -> np.ndarray:
    rows = G.kept(("rows",), lambda: {node: row for row, node in enumerate(G.source)})
    try:
        return np.fromiter(map(rows.__getitem__, nodes), np.int32)
    except KeyError as error:
        raise ValueError(f"{error} is not a node") from None


def ends(G: Converted, backwards: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The rows at the two ends of each entry."""

    def read() -> tuple[np.ndarray, np.ndarray]:
        lists = _neighbours(G, backwards)
        tails = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        return tails, rows_of(G, chain.from_iterable(lists)).astype(np.intp)

    return G.kept(("ends", backwards), read)


def lengths(G: Converted, weight: Hashable, backwards: bool = False) -> Lengths:
    """Each entry's length, if float64 adds them up as Python would."""

    def read() -> Lengths:
        data = chain.from_iterable(each.values() for each in _neighbours(G, backwards))
        if G.is_multigraph():
            values = [min(edge.get(weight, 1) for edge in edges.values()) for edges in data]
        else:
            values = [edge.get(weight, 1) for edge in data]
        kinds = set(map(type, values))
        if not all(issubclass(kind, (float, *_INTEGERS)) for kind in kinds):
            raise ValueError("a weight is neither an integer nor a float")
        array, whole = np.array(values, float), [issubclass(kind, _INTEGERS) for kind in kinds]
        if any(whole) and min(array.sum(), array.max() * len(G.source)) >= _EXACT:
            raise ValueError("a sum of integer weights may be beyond float64")
        return Lengths(array, all(whole))

    return G.kept(("lengths", weight, backwards), read)


def _neighbours(G: Converted, backwards: bool) -> list[Any]:
    return list(map((G.source._pred if backwards else G.source._adj).__getitem__, G.source))


class Search:
    """The distances from some sources, in the forms that NetworkX gives.

    With `weight=None`, `cutoff` counts hops.
    """

    def __init__(
        self,
        G: Converted,
        sources: Iterable[Any],
        cutoff: float | None = None,
        weight: Hashable | None = None,
        backwards: bool = False,
    ) -> None:
        self.G, self.sources = G, rows_of(G, dict.fromkeys(sources))
        if not len(self.sources):
            raise ValueError("there are no sources")
        self.backwards = backwards and G.is_directed()
        self.lengths = None if weight is None else lengths(G, weight, self.backwards)
        chosen = np.zeros(len(G.source), bool)
        chosen[self.sources] = True
        if self.lengths is None:
            graph, direction = G.graph(None), "in" if backwards else "out"
        else:
            graph, direction = (
                G.kept(("graph of lengths", weight, self.backwards), self._graph),
                "out",
            )
        self.distances = tg.shortest_paths(
            graph,
            chosen,
            direction=direction,
            cutoff=cutoff,
            weight=None if weight is None else "weight",
            backend=G.backend,
        ).to_numpy()
        self.reached = np.flatnonzero(self.distances < np.inf)

    def _graph(self) -> tg.Graph:
        assert self.lengths is not None
        return tg.Graph.from_edges(
            *ends(self.G, self.backwards),
            self.lengths.values,
            nodes=range(len(self.G.source)),
            device=self.G.device,
        )

    def nodes(self, rows: Any) -> list[Any]:
        return labels(self.G)[rows].tolist()

    def to_lengths(self, rows: Any = None) -> dict[Any, Any]:
        """The sources, and then the nearest first. Nodes equally far keep the graph's order."""
        if rows is None:
            keys = self.distances.copy()
            keys[self.sources] = np.arange(-len(self.sources), 0)
            rows = self.reached[np.argsort(keys[self.reached], kind="stable")]
        whole = self.lengths is None or self.lengths.whole
        values = self.distances[rows].astype(int if whole else float).tolist()
        values[: len(self.sources)] = [0] * len(self.sources)
        return dict(zip(self.nodes(rows), values, strict=True))

    def tree(self) -> tuple[list[int], list[int]]:
        """The rows in the order that NetworkX settles them, and each row's predecessor.

        This is NetworkX's search, over only the edges that lie on a shortest path. A source is its
        own predecessor.
        """
        (tails, heads), n = ends(self.G, self.backwards), len(self.distances)
        far = np.where(self.distances < np.inf, self.distances, np.nan)
        step = 1 if self.lengths is None else self.lengths.values
        tight = np.flatnonzero(far[tails] + step == far[heads])
        starts = [0, *np.bincount(tails[tight], minlength=n).cumsum().tolist()]
        onward, order, before = heads[tight].tolist(), self.sources.tolist(), [-1] * n
        for row in order:
            before[row] = row
        if self.lengths is None:
            for row in order:
                for other in onward[starts[row] : starts[row + 1]]:
                    if before[other] < 0:
                        before[other] = row
                        order.append(other)
            return order, before
        distance, pushed = self.distances.tolist(), len(order)
        heap, order = [(0.0, turn, row) for turn, row in enumerate(order)], []
        while heap:
            order.append(row := heappop(heap)[2])
            for other in onward[starts[row] : starts[row + 1]]:
                if before[other] < 0:
                    before[other], pushed = row, pushed + 1
                    heappush(heap, (distance[other], pushed, other))
        return order, before

    def to_paths(self, order: list[int], before: list[int]) -> dict[Any, list[Any]]:
        paths: list[Any] = [[]] * len(before)
        nodes = self.nodes(order)
        for row, node in zip(order, nodes, strict=True):
            paths[row] = paths[before[row]] + [node]
        return dict(zip(nodes, map(paths.__getitem__, order), strict=True))

    def path_to(self, target: Any) -> list[Any]:
        rows, before = rows_of(self.G, [target]).tolist(), self.tree()[1]
        while before[rows[-1]] != rows[-1]:
            rows.append(before[rows[-1]])
        return self.nodes(rows[::-1])

    def layers(self) -> list[list[Any]]:
        nodes = self.nodes(self.tree()[0])
        stops = np.bincount(self.distances[self.reached].astype(int)).cumsum().tolist()
        return [nodes[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def by_first_node(parts: tg.Partition) -> list[int]:
    """The groups in the order of their first rows."""
    return np.argsort(np.unique(parts.to_numpy(), return_index=True)[1]).tolist()


def sinks_first(G: Converted, parts: tg.Partition) -> list[int]:
    """The strong components in the order that a depth-first search over them leaves them."""
    groups = parts.to_numpy()
    tails, heads = (groups[rows] for rows in ends(G))
    across = np.flatnonzero(tails != heads)
    onward = heads[across[np.argsort(tails[across], kind="stable")]].tolist()
    starts = [0, *np.bincount(tails[across], minlength=parts.count).cumsum().tolist()]
    seen, order, stack = [False] * parts.count, [], [(-1, iter(by_first_node(parts)))]
    while stack:
        for group in stack[-1][1]:
            if not seen[group]:
                seen[group] = True
                stack.append((group, iter(onward[starts[group] : starts[group + 1]])))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]
