"""From the columns of an edge table to a graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.convert.assemble import assemble
from trigraph.convert.direction import redirect
from trigraph.convert.ids import as_column, relabel
from trigraph.io.request import Request
from trigraph.io.text_ids import as_integers, note_strays, note_twins
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.labels import Labels, ObjectLabels


@dataclass
class Edges:
    """`build` empties `ids`, so that their memory is free while the edges are sorted."""

    ids: list[Any]  # The sources and the targets, as `relabel` takes them.
    weights: np.ndarray | None = None
    undirected: np.ndarray | bool | None = None  # What the file says, of each edge or of all.
    bipartite: bool = False  # The two columns number their nodes separately.
    parsed: bool = False  # The ids were parsed from text, so they are ours and had no types.
    promised: tuple[int, int] = 0, 0  # How many edges the header says there are, and on which line.


def build(edges: Edges, request: Request) -> Adjacency:
    said = edges.undirected
    if isinstance(said, np.ndarray) and (not said.any() or said.all()):
        said = bool(said.any())
    directed = said is not True and request.directed is not False
    device = request.engine.place(len(edges.ids[0]) * (1 if directed else 2))
    labels, sources, targets = _rows(edges, device, request)
    weights = None if edges.weights is None else arrays.to_device(edges.weights, device)
    if directed and isinstance(said, np.ndarray):  # Among directed edges, the others go both ways.
        xp, both = arrays.library(sources), arrays.to_device(said, device)
        loose = _assemble(labels, sources, targets, weights, both, False, request).csr
        one_way = _assemble(labels, sources, targets, weights, ~both, True, request).csr
        sources = xp.concat([loose.rows(), one_way.rows()])
        targets = xp.concat([loose.indices, one_way.indices])
        if weights is not None or request.duplicates == "sum":
            weights = xp.concat([_values(csr.values, csr.nnz, sources) for csr in (loose, one_way)])
    graph = assemble(
        labels, sources, targets, weights, directed=directed, duplicates=request.duplicates
    )
    if isinstance(request.weight, str):
        graph = replace(graph, weight_name=request.weight)
    return redirect(graph, request.directed, request.duplicates)


def _assemble(
    labels: Labels,
    sources: Array,
    targets: Array,
    weights: Array | None,
    chosen: Array,
    directed: bool,
    request: Request,
) -> Adjacency:
    parts = sources[chosen], targets[chosen], None if weights is None else weights[chosen]
    return assemble(labels, *parts, directed=directed, duplicates=request.duplicates)


def _values(values: Array | None, count: int, like: Array) -> Array:
    return arrays.full(count, 1, "float64", like) if values is None else values


def _rows(edges: Edges, device: str, request: Request) -> tuple[Labels, Array, Array]:
    ids, edges.ids = edges.ids, []
    if edges.bipartite:
        (left, (sources,)), (right, (targets,)) = (relabel([column], device) for column in ids)
        nodes = [*(("left", id_) for id_ in left), *(("right", id_) for id_ in right)]
        return ObjectLabels(nodes), sources, targets + len(left)
    labels, (sources, targets) = relabel(ids, device, overwrite=edges.parsed)
    if edges.parsed and isinstance(labels, ObjectLabels):
        if (integers := as_integers(labels.tolist(), request.notes)) is not None:
            labels, (rows,) = relabel([as_column(integers, "ids")], device)
            return labels, rows[sources], rows[targets]
        note_strays(labels, request.notes)
        note_twins(labels, request.notes)
    return labels, sources, targets
