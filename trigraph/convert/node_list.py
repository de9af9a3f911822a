"""A caller's nodes in order, as rows. For a list of labels, no work grows with the graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.convert.ids import as_column
from trigraph.convert.nodes import _flags, _is_one_side, label_hint, node_mask, node_row
from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.labels import MISSING, IntLabels, Labels, RangeLabels


class NodeList(NamedTuple):
    """`rows` is contiguous int64, beside the graph. A label that is no node is out of range there.

    Finding that out would mean waiting for a GPU, so it is left to whoever reads the rows.
    """

    name: str
    labels: Labels
    given: Any
    rows: Array

    def error(self) -> ValueError:
        place = arrays.first_true((self.rows < 0) | (self.rows >= len(self.labels)))
        label = self.given[place].item() if arrays.is_array(self.given) else self.given[place]
        hint = label_hint(label, self.labels)
        return ValueError(f"{self.name} holds {brief(label)}, which is not a node{hint}")


def node_list(given: Any, name: str, graph: Adjacency) -> NodeList:
    """`given` is `rereadable`. One label will do, and a set or a mask goes in row order."""
    labels, like, is_set = graph.labels, graph.csr.indptr, isinstance(given, Set)
    if _is_one_label(given, labels):
        rows = np.array([node_row(given, labels)])
    elif given is labels:
        rows = arrays.arange(0, len(labels), like)
    elif isinstance(given, Labels):
        rows = labels.find_all(given)
    elif _flags(given, name, labels) is not None:
        (rows,) = arrays.nonzero(node_mask(given, name, labels, like))
    else:
        if isinstance(given, range):
            given = np.arange(given.start, given.stop, given.step)
        given = as_column(list(given) if isinstance(given, Mapping) else given, name)
        given = given if isinstance(given, list) or arrays.is_array(given) else given.to_pylist()
        rows = _rows(given, graph)
        if is_set and ((rows >= 0) & (rows < len(labels))).all():
            rows = np.sort(rows)
    return NodeList(name, labels, given, arrays.cast(arrays.beside(rows, like), "int64"))


def _is_one_label(given: Any, labels: Labels) -> bool:
    if arrays.is_array(given):
        return given.ndim == 0
    if isinstance(given, tuple | frozenset):
        return given in labels or _is_one_side(given, labels)
    return isinstance(given, str | bytes) or not isinstance(given, Iterable)


def _rows(ids: Any, graph: Adjacency) -> Array:
    labels = graph.labels
    if isinstance(ids, list):
        return labels.find_all(ids)
    if isinstance(labels, RangeLabels):
        return ids
    if not isinstance(labels, IntLabels) or CPU in (graph.device, arrays.device_of(ids)):
        return labels.find_all(arrays.cast(arrays.to_numpy(ids), "int64"))
    if not len(labels):
        return arrays.full(len(ids), MISSING, "int64", ids)
    like = graph.csr.indptr
    ascending, order = graph._forms.build(
        _rows, like, lambda: arrays.beside(labels.ids, like).sort()
    )
    xp, ids = arrays.library(like), arrays.cast(arrays.beside(ids, like), "int64")
    places = xp.searchsorted(ascending, ids).clip_(max=len(labels) - 1)
    return xp.where(ascending[places] == ids, order[places], MISSING)
