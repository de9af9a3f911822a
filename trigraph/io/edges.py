"""From the columns of an edge table to a graph."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse, islice, takewhile
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.convert.assemble import assemble
from trigraph.convert.direction import redirect
from trigraph.convert.ids import as_column, relabel
from trigraph.io.cells import is_grouped, is_integer
from trigraph.io.request import Request, quote
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.labels import BipartiteLabels, Labels, ObjectLabels

# How pandas, `numpy.savetxt`, R and Excel write a whole number that they hold as a float.
_WHOLE_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)\.0+|[0-9](?:\.[0-9]+)?[eE]\+[0-9]{2})")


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


def build(edges: Edges, request: Request) -> Adjacency:
    counts = edges.counted and request.duplicates is None
    duplicates = "sum" if counts else request.duplicates
    said = not request.directed if request.bipartite else edges.undirected
    if isinstance(said, np.ndarray) and (not said.any() or said.all()):
        said = bool(said.any())
    directed = said is not True and request.directed is not False
    device = request.engine.place(len(edges.ids[0]) * (1 if directed else 2))
    labels, sources, targets = _rows(edges, device, request)
    weights = None if edges.weights is None else arrays.to_device(edges.weights, device)
    if directed and isinstance(said, np.ndarray):  # Among directed edges, the others go both ways.
        xp, both, parts = arrays.library(sources), arrays.to_device(said, device), []
        for one_way, chosen in ((False, both), (True, ~both)):
            some = sources[chosen], targets[chosen], None if weights is None else weights[chosen]
            parts.append(assemble(labels, *some, directed=one_way, duplicates=duplicates).csr)
        sources = xp.concat([csr.rows() for csr in parts])
        targets = xp.concat([csr.indices for csr in parts])
        if weights is not None or duplicates == "sum":
            ones = partial(arrays.full, value=1, dtype="float64", like=sources)
            weights = xp.concat([ones(c.nnz) if c.values is None else c.values for c in parts])
    graph = assemble(labels, sources, targets, weights, directed=directed, duplicates=duplicates)
    if counts and weights is None:
        graph = replace(graph, weighted=graph.csr.values is not None)
    if isinstance(request.weight, str):
        graph = replace(graph, weight_name=request.weight)
    return redirect(graph, request.directed, duplicates)


def _rows(edges: Edges, device: str, request: Request) -> tuple[Labels, Array, Array]:
    ids, edges.ids = edges.ids, []
    if not (edges.bipartite or request.bipartite):
        labels, (sources, targets) = _relabel(ids, edges.parsed, device, request)
        return labels, sources, targets
    (left, (sources,)), (right, (targets,)) = (
        _relabel([column], edges.parsed, device, request) for column in ids
    )
    return BipartiteLabels(left, right), sources, targets + len(left)


def _relabel(
    ids: list[Any], parsed: bool, device: str, request: Request
) -> tuple[Labels, list[Array]]:
    labels, columns = relabel(ids, device, overwrite=parsed)
    if parsed and isinstance(labels, ObjectLabels):
        if (integers := _as_integers(labels.tolist(), request.notes)) is not None:
            labels, (rows,) = relabel([as_column(integers, "ids")], device)
            return labels, [rows[column] for column in columns]
        _check_text_ids(labels, request.notes)
    return labels, columns


def _integer(text: str) -> int | None:
    if is_integer(text):
        return int(text)
    if _WHOLE_FLOAT.fullmatch(text) and abs(number := float(text)) < 2**53 and number % 1 == 0:
        return int(number)
    # Ids such as "1.250" are as likely to be codes.
    return int(re.sub("[^-0-9]", "", text)) if is_grouped(text) and "." not in text else None


def _as_integers(ids: list[str], notes: list[str]) -> list[int | None] | None:
    """Ids come this far as text if they exceed 64 bits, or are written as floats or in groups."""
    integers = list(takewhile(lambda number: number is not None, map(_integer, ids)))
    if len(set(integers)) < len(ids):  # Two ids that are written differently never become one.
        return None
    if any(text.endswith(".000") for text in ids) and any(map(is_integer, ids)):
        return None  # Beside "999", "1.000" may be a thousand.
    if example := next(filterfalse(is_integer, ids), None):
        notes.append(f"took ids such as {quote(example)} as integers")
    return integers


def _check_text_ids(labels: ObjectLabels, notes: list[str]) -> None:
    """Point out a "NaN" among integers, and ids that a reader would take for one, as 1 and 1.0."""
    allowed = max(len(labels) // 10, len(labels) > 5)
    words = list(islice(filterfalse(is_integer, labels), allowed + 1))
    if 0 < len(words) <= allowed:
        notes.append(
            f"kept all ids as text because of {quote(words[0])}, though "
            f"{len(labels) - len(words):,} of {len(labels):,} are integers"
        )
    elif words and all(is_integer(text) or is_grouped(text) for text in labels):
        notes.append(f"kept all ids as text, though {quote(words[0])} may be an integer in groups")
    for text in labels:
        if text.isascii() and text.isalnum():
            continue
        number = _integer(text) if text[-1:].isdigit() else None
        plain = unicodedata.normalize("NFKC", text) if number is None else str(number)
        if text != (plain := " ".join(plain.split())) in labels:
            shown = f"{text[:60]!a} and {plain[:60]!a}"
            notes.append(f"kept the ids {shown} apart, though they look alike")
            return
