"""From the columns of an edge table to a graph, whether the table is in memory or in a file."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.checks import check_flag
from trigraph.convert.assemble import assemble, check_duplicates
from trigraph.convert.bipartite import both_ways, relabel_sides
from trigraph.convert.direction import redirect
from trigraph.convert.edges import id_columns
from trigraph.convert.ids import Relabel, relabel
from trigraph.engine import Engine
from trigraph.errors import brief, warn
from trigraph.kernels import arrays
from trigraph.labels import Labels


@dataclass
class Options:
    """What a caller asks of a table. `notes` gathers what is assumed, to be said at the end."""

    directed: bool | None
    weight: str | int | bool | None
    source: str | int | None
    target: str | int | None
    duplicates: str | None
    engine: Engine
    notes: list[str] = field(default_factory=list)
    bipartite: bool = False

    def __post_init__(self) -> None:
        check_flag("directed", self.directed, optional=True)
        check_flag("bipartite", self.bipartite)
        check_duplicates(self.duplicates)
        self.directed = None if self.directed is None else bool(self.directed)
        self.source, self.target = _column("source", self.source), _column("target", self.target)
        if not isinstance(self.weight, bool):
            self.weight = _column("weight", self.weight)


def _column(name: str, value: Any) -> str | int | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a column's name or position, not {brief(value)}")
    return operator.index(value)


def say_notes(name: str, notes: list[str]) -> None:
    if notes:
        warn(f"{name}: {'. Also: '.join(notes)}")


@dataclass
class Edges:
    """`build` empties `ids`, so that their memory is free while the edges are sorted."""

    ids: list[Any]  # The sources and the targets, as `relabel` takes them.
    weights: np.ndarray | None = None
    undirected: np.ndarray | bool | None = None  # What the file says, of each edge or of all.
    bipartite: bool = False  # The two columns number their nodes separately.
    parsed: bool = False  # The ids were parsed from text, so they are ours and had no types.
    promised: tuple[int, int] = 0, 0  # How many edges the header says there are, and on which line.
    counted: bool = False  # The file says that repeated lines are parallel edges, which add up.


def build(
    edges: Edges, request: Options, nodes: Any = None, number: Relabel = relabel
) -> Adjacency:
    """`nodes` adds labels that no edge has, and `number` gives the ids their rows."""
    counts = edges.counted and request.duplicates is None
    duplicates = "sum" if counts else request.duplicates
    said = not request.directed if request.bipartite else edges.undirected
    if isinstance(said, np.ndarray) and (not said.any() or said.all()):
        said = bool(said.any())
    directed = said is not True and request.directed is not False
    device = request.engine.place(len(edges.ids[0]) * (1 if directed else 2))
    labels: Labels
    if sided := edges.bipartite or request.bipartite:
        labels, sources, targets = relabel_sides(edges.ids, device, nodes, number)
    else:
        labels, (sources, targets, _) = number([*edges.ids, id_columns([], [], nodes)[2]], device)
    edges.ids = []
    weights = None if edges.weights is None else arrays.to_device(edges.weights, device)
    parts: list[Adjacency] = []
    if directed and isinstance(said, np.ndarray):  # Among directed edges, the others go both ways.
        xp, both = arrays.library(sources), arrays.to_device(said, device)
        for one_way, chosen in ((False, both), (True, ~both)):
            some = sources[chosen], targets[chosen], None if weights is None else weights[chosen]
            parts.append(assemble(labels, *some, directed=one_way, duplicates=duplicates))
        csrs = [part.csr for part in parts]
        sources = xp.concat([csr.rows() for csr in csrs])
        targets = xp.concat([csr.indices for csr in csrs])
        if weights is not None or duplicates == "sum":
            ones = partial(arrays.full, value=1, dtype="float64", like=sources)
            weights = xp.concat([ones(c.nnz) if c.values is None else c.values for c in csrs])
    entries = labels, sources, targets, weights
    graph = assemble(*entries, directed=directed or sided, duplicates=duplicates)
    if any(part.summed for part in parts):
        graph = replace(graph, summed=True)
    if sided and not directed:  # No edge can meet its reverse, so half the sorting is spared.
        graph = both_ways(graph)
    if counts and weights is None:
        graph = replace(graph, weighted=graph.csr.values is not None)
    if isinstance(request.weight, str):
        graph = replace(graph, weight_name=request.weight)
    return redirect(graph, request.directed, duplicates)
