"""What GraphML, GEXF and GML share: nodes and edges with attributes, gathered into arrays."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.convert.direction import redirect
from trigraph.convert.networkx import assemble_parallel
from trigraph.io.cells import to_number
from trigraph.io.request import LineError, Request, quote
from trigraph.labels import ObjectLabels

DEEPEST = 1000  # Elements or lists inside one another.
UNDIRECTED, DIRECTED, MUTUAL, DEFAULT = range(4)  # GML may give its default after its edges.
DIRECTIONS = {"directed": DIRECTED, "undirected": UNDIRECTED, "mutual": MUTUAL}
BATCH = 256  # Edges are converted in batches, which keeps the loops over them out of Python.
CHILD = "."  # Before the name of a value from a child element. No XML attribute can start so.
SEVERAL = ()  # In place of a list, or of values that differ.

_FLAGS = {"true": DIRECTED, "1": DIRECTED, "false": UNDIRECTED, "0": UNDIRECTED}
_WEIGHTS = ("weight", "Weight", "WEIGHT", "value")  # In order of preference.

Attributes = dict[str, Any]


class Listing:
    """The nodes and edges of a file, as a parser finds them. Repeated edges are parallel edges."""

    def __init__(self, kind: str, request: Request) -> None:
        self.request, self.label = request, request.label
        # The last prefix wins: GEXF's own place for a weight is the edge, and GraphML's a child.
        self.prefixes = (CHILD, "") if kind == "GEXF" else ("", CHILD)
        flags = dict.fromkeys(("isDirected", "directed"), _FLAGS)
        self._direction_words = {"type": DIRECTIONS} if kind == "GEXF" else flags
        self.nodes: dict[Any, tuple[Any, int]] = {}  # The label and the line, by id.
        self.names: dict[str, set[str]] = {"node": set(), "edge": set()}  # Of their attributes.
        self.defaults: dict[tuple[str, str], tuple[Any, int]] = {}  # With their lines.
        # The attributes that may hold the weights, with NaN for an edge that has none. A bad value
        # counts only if its attribute is chosen in the end.
        names = (request.weight,) if isinstance(request.weight, str) else _WEIGHTS
        self.columns = {name: array("d") for name in names if request.weight is not False}
        self._errors: dict[str, LineError] = {}
        self._numbers: dict[Any, int] = defaultdict(count().__next__)  # For the ids in edges.
        self._ends, self._lines, self._directions = array("i"), array("q"), bytearray()

    def add_node(self, attributes: Attributes, line: int) -> None:
        if (id_ := attributes.get("id")) in (None, SEVERAL):
            raise LineError(line, "the node needs one id")
        self.names["node"].update(attributes)
        label = None if self.label is None else self._values([attributes], self.label)[0]
        if label is not None or id_ not in self.nodes:
            self.nodes[id_] = label, line

    def add_edges(
        self, edges: Sequence[Attributes], lines: Sequence[int], ways: Iterable[int]
    ) -> None:
        """A batch of edges, with the directions that their graphs give them."""
        start, present = len(self._lines), set().union(*edges)
        self._lines.fromlist(list(lines))
        ends = [map(dict.get, edges, repeat(end)) for end in ("source", "target")]
        ids = chain.from_iterable(zip(*ends, strict=True))
        self._ends.fromlist(list(map(self._numbers.__getitem__, ids)))
        for name in filter(present.__contains__, self._direction_words):
            words = map(str.lower, map(str, map(dict.get, edges, repeat(name))))
            ways = map(self._direction_words[name].get, words, ways)
        self._directions.extend(ways)
        self.names["edge"] |= present
        for name, column in self.columns.items():
            if name in present or CHILD + name in present:
                column.extend(repeat(math.nan, start - len(column)))
                column += self._floats(name, self._values(edges, name), lines)

    def _values(self, records: Sequence[Attributes], name: str) -> list[Any]:
        values: Iterator[Any] = repeat(None)
        for prefix in self.prefixes:
            values = map(dict.get, records, repeat(prefix + name), values)
        return list(values)

    def _floats(self, name: str, values: list[Any], lines: Sequence[int]) -> array[float]:
        with suppress(ValueError, TypeError, OverflowError):
            if np.isfinite(floats := array("d", list(map(float, values)))).all():
                return floats
        floats = array("d")
        for value, line in zip(values, lines, strict=True):
            try:
                floats.append(math.nan if value is None else to_number(str(value).strip()))
            except ValueError as error:
                cause = "has several values" if value == SEVERAL else f"{quote(str(value))} {error}"
                advice = "pass weight=False to ignore the weights"
                self._errors.setdefault(name, LineError(line, f"the weight {cause}; {advice}"))
                break
        return floats

    def build(self, directed: bool, implicit_nodes: bool) -> Adjacency:
        """`directed` is the file's default. `implicit_nodes` lets an edge bring its own nodes."""
        numbers = np.asarray(self._ends)
        firsts = np.maximum.accumulate(numbers).searchsorted(np.arange(len(self._numbers))) // 2
        for id_, line in zip(self._numbers, np.asarray(self._lines)[firsts].tolist(), strict=True):
            if id_ not in self.nodes:
                if id_ in (None, "", SEVERAL):
                    raise LineError(line, "the edge needs one source and one target")
                if not implicit_nodes:
                    raise LineError(line, f"no node has the id {quote(str(id_))}")
                self.nodes[id_] = None, line
        labels = ObjectLabels(list(self.nodes))
        ends = labels.find_all(self._numbers).astype(np.int32)[numbers].reshape(-1, 2)
        if self.label is not None:
            labels = ObjectLabels(self._labels(self.label))
        name, weights = self._weights()

        directions = np.asarray(self._directions)
        directions[directions == DEFAULT] = DIRECTED if directed else UNDIRECTED
        directed = DIRECTED in directions or (directed and (MUTUAL in directions or not len(ends)))
        # Each edge is followed by its reverse, so both directions add up their weights alike.
        kept = np.ones(ends.shape, bool)
        kept[:, 1] = (directions != DIRECTED) & (ends[:, 0] != ends[:, 1])
        weights = None if weights is None else weights.repeat(1 + kept[:, 1])
        entries, duplicates = (ends[kept], ends[:, ::-1][kept], weights), self.request.duplicates
        graph = assemble_parallel(labels, *entries, duplicates, self.request.engine)
        graph = replace(graph, directed=directed, weight_name=name)
        return redirect(graph, self.request.directed, duplicates)

    def _labels(self, name: str) -> list[Any]:
        self._require("node", name, bool(self.nodes) and name not in self._known("node"))
        default, _ = self.defaults.get(("node", name), (None, 0))
        lines: dict[Any, int] = {}
        for id_, (label, line) in self.nodes.items():
            label = default if label is None else label
            if label in (None, SEVERAL) or label != label:
                cause = f"the node {quote(str(id_))} has no {name!r}, or several"
            elif label in lines:
                cause = f"the node on line {lines[label]} has the {name!r} {quote(str(label))} too"
            else:
                lines[label] = line
                continue
            raise LineError(line, f"{cause}; pass label='id' to go by the ids")
        return list(lines)

    def _weights(self) -> tuple[str, np.ndarray | None]:
        asked, edges = self.request.weight, len(self._lines)
        for name, column in self.columns.items():
            default = self.defaults.get(("edge", name))
            if not (column or name in self._errors or (default and edges)):
                continue
            weights = np.pad(column, (0, edges - len(column)), constant_values=math.nan)
            missing = np.isnan(weights)
            if name == "value" != asked:  # This is a guess, so every edge must have a number.
                if missing.any():
                    continue
                self.request.notes.append(
                    "took the attribute 'value' as the weights; pass weight=False to ignore it, or "
                    "weight='value' to confirm"
                )
            value, line = default if default and missing.any() else (1, 0)
            fill = self._floats(name, [value], [line])
            if name in self._errors:
                raise self._errors[name]
            weights[missing] = fill[0]
            return name, weights
        name = asked if isinstance(asked, str) else "weight"
        self._require("edge", name, asked not in (None, False) and edges > 0)
        return name, None

    def _known(self, scope: str) -> list[str]:
        return sorted({name.removeprefix(CHILD) for name in self.names[scope]})

    def _require(self, scope: str, name: str, absent: bool) -> None:
        if absent:
            known = ", ".join(map(quote, self._known(scope)[:20]))
            raise ValueError(f"no {scope} has the attribute {name!r}; the file names {known}")
