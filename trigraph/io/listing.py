"""What GraphML, GEXF and GML share: nodes and edges with attributes, gathered into arrays."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.convert.cells import to_weight
from trigraph.convert.direction import redirect
from trigraph.convert.networkx import assemble_parallel
from trigraph.errors import brief
from trigraph.io.request import LineError, Request
from trigraph.labels import ObjectLabels

DEEPEST = 1000  # Elements or lists inside one another.
UNDIRECTED, DIRECTED, MUTUAL = range(3)
DIRECTIONS = {"directed": DIRECTED, "undirected": UNDIRECTED, "mutual": MUTUAL}
CHILD = "."  # Before the name of a value from a child element. No XML attribute can start so.
SEVERAL = ()  # In place of a list, or of values that differ.

# The attributes by which an edge can have another direction than its graph.
_OVERRULING = {"GraphML": {"isDirected", "directed"}, "GEXF": {"type"}, "GML": set[str]()}
_FLAGS = {"true": DIRECTED, "1": DIRECTED, "false": UNDIRECTED, "0": UNDIRECTED}
_WEIGHTS = ("weight", "Weight", "WEIGHT", "value")  # In order of preference.

Attributes = dict[str, Any]


def put(owner: Attributes, name: str, text: str, kind: Callable[[str], Any]) -> None:
    try:
        value = kind(text)
    except ValueError:
        value = text
    owner[name] = SEVERAL if name in owner and owner[name] != value else value


class Listing:
    """The nodes and edges of a file, as a parser finds them. Repeated edges are parallel edges."""

    def __init__(self, kind: str, request: Request) -> None:
        self.request, self.label, self.is_gexf = request, request.label, kind == "GEXF"
        self._overruling = _OVERRULING[kind]
        self.nodes: dict[Any, tuple[Any, int]] = {}  # The label and the line, by id.
        self.names: dict[str, set[str]] = {"node": set(), "edge": set()}  # Of their attributes.
        self.defaults: dict[str, Attributes] = {"node": {}, "edge": {}}
        # Each edge's value, or None, of the attributes that may hold the weights.
        names = (request.weight,) if isinstance(request.weight, str) else _WEIGHTS
        self.columns = {name: list[Any]() for name in names if request.weight is not False}
        self._numbers: dict[Any, int] = defaultdict(count().__next__)  # For the ids in edges.
        self._ends, self._lines, self._directions = array("i"), array("q"), bytearray()

    def add_node(self, attributes: Attributes, line: int) -> None:
        if (id_ := attributes.get("id")) in (None, SEVERAL):
            raise LineError(line, "the node needs one id")
        self.names["node"].update(attributes)
        label = None if self.label is None else next(self._values([attributes], self.label))
        if label is not None or id_ not in self.nodes:
            self.nodes[id_] = label, line

    def add_edges(self, edges: Sequence[Attributes], lines: Sequence[int], ways: Any) -> None:
        """`ways` are the directions that their graphs give them. No loop here runs in Python."""
        self.names["edge"] |= (present := set().union(*edges))
        self._lines.extend(lines)
        ends = [map(dict.get, edges, repeat(end)) for end in ("source", "target")]
        ids = chain.from_iterable(zip(*ends, strict=True))
        self._ends.fromlist(list(map(self._numbers.__getitem__, ids)))
        for name in sorted(present & self._overruling):
            words = map(str.lower, map(str, map(dict.get, edges, repeat(name))))
            ways = map((DIRECTIONS if self.is_gexf else _FLAGS).get, words, ways)
        self._directions.extend(ways)
        for name, column in self.columns.items():
            occurs = name in present or CHILD + name in present
            column += self._values(edges, name) if occurs else [None] * len(edges)

    def _values(self, records: Sequence[Attributes], name: str) -> Iterator[Any]:
        """GEXF's own place for a value is the element, and GraphML's is a child."""
        own, other = (name, CHILD + name) if self.is_gexf else (CHILD + name, name)
        return map(dict.get, records, repeat(own), map(dict.get, records, repeat(other)))

    def build(self, directed: bool, implicit_nodes: bool) -> Adjacency:
        """`directed` is the file's default. `implicit_nodes` lets an edge bring its own nodes."""
        numbers = np.asarray(self._ends)
        firsts = np.maximum.accumulate(numbers).searchsorted(np.arange(len(self._numbers))) // 2
        for id_, line in zip(self._numbers, np.asarray(self._lines)[firsts].tolist(), strict=True):
            if id_ not in self.nodes:
                if id_ in (None, "", SEVERAL):
                    raise LineError(line, "the edge needs one source and one target")
                if not implicit_nodes:
                    raise LineError(line, f"no node has the id {brief(str(id_))}")
                self.nodes[id_] = None, line
        labels = ObjectLabels(list(self.nodes))
        ends = labels.find_all(self._numbers).astype(np.int32)[numbers].reshape(-1, 2)
        if self.label is not None:
            labels = ObjectLabels(self._labels(self.label))
        name, weights = self._weights()
        self.columns.clear()

        directions = np.asarray(self._directions)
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
        if self.nodes and not self.names["node"] & {name, CHILD + name}:
            raise self._unknown("node", name)
        lines: dict[Any, int] = {}
        for id_, (label, line) in self.nodes.items():
            label = self.defaults["node"].get(name) if label is None else label
            if label in (None, SEVERAL) or label != label:
                cause = f"the node {brief(str(id_))} has no {name!r}, or several"
            elif label in lines:
                cause = f"the node on line {lines[label]} has the {name!r} {brief(str(label))} too"
            else:
                lines[label] = line
                continue
            raise LineError(line, f"{cause}; pass label='id' to go by the ids")
        return list(lines)

    def _weights(self) -> tuple[str, np.ndarray | None]:
        asked = self.request.weight
        for name, values in self.columns.items() if self._lines else ():
            default = self.defaults["edge"].get(name)
            if name == "value" != asked:  # This is a guess, so every edge must have a number.
                with suppress(LineError):
                    weights = self._floats(values, default=None)
                    self.request.notes.append(
                        "took the attribute 'value' as the weights; pass weight=False to ignore "
                        "it, or weight='value' to confirm"
                    )
                    return name, weights
            elif default is not None or values.count(None) < len(values):
                return name, self._floats(values, 1 if default is None else default)
        name = asked if isinstance(asked, str) else "weight"
        if self._lines and asked not in (None, False):
            raise self._unknown("edge", name)
        return name, None

    def _floats(self, values: list[Any], default: Any) -> np.ndarray:
        values = [default if value is None else value for value in values]
        with suppress(ValueError, TypeError, OverflowError):
            if np.isfinite(floats := np.fromiter(map(float, values), float)).all():
                return floats
        return np.fromiter(map(_weight, values, self._lines), float)

    def _unknown(self, scope: str, name: str) -> ValueError:
        names = sorted({name.removeprefix(CHILD) for name in self.names[scope]})
        known = ", ".join(map(brief, names[:20]))
        return ValueError(f"no {scope} has the attribute {brief(name)}; the file names {known}")


def _weight(value: Any, line: int) -> float:
    try:
        return to_weight("weight", None, str(value).strip())
    except ValueError as error:
        several = "the weight has several values (weight=False ignores the weights)"
        raise LineError(line, several if value == SEVERAL else str(error)) from None
