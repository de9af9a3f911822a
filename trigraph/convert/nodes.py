"""A caller's nodes: one label to its row, a node set to a mask or rows, and names to `Labels`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from trigraph.convert.ids import as_column
from trigraph.errors import brief, warn
from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.labels import (
    MISSING,
    BipartiteLabels,
    IntLabels,
    Labels,
    ObjectLabels,
    RangeLabels,
    is_sided,
)
from trigraph.results.partition import Partition
from trigraph.results.paths import Paths
from trigraph.results.scores import Scores


def node_row(label: Any, labels: Labels) -> int:
    label = label.item() if arrays.is_array(label) and label.ndim == 0 else label
    row = labels.find(label)
    if row == MISSING or (_is_flag(label) and not _is_flag(labels[row])):  # True equals 1.
        raise ValueError(f"{brief(label)} is not a node{label_hint(label, labels)}")
    return row


def label_hint(label: Any, labels: Labels) -> str:
    """The end of a message about a label that is no node."""
    unsided = isinstance(labels, BipartiteLabels) and not is_sided(label)
    return "; the nodes of this graph are ('left', id) and ('right', id)" * unsided


def node_mask(given: Any, name: str, labels: Labels, like: Array) -> Array:
    """Which rows a `rereadable` node set holds, beside `like`. It may be the caller's own mask."""
    found = _node_set(given, name, labels)
    if not isinstance(found, int) and _is_mask(found):
        return arrays.cast(arrays.beside(found, like), "bool")
    mask = arrays.zeros(len(labels), "bool", like)
    mask[found if isinstance(found, int) else arrays.beside(found, like)] = True
    return mask


def node_rows(given: Any, name: str, labels: Labels, like: Array) -> Array:
    """The same as new, ascending int64 rows. A few labels take no pass over all the nodes."""
    found = _node_set(given, name, labels)
    if isinstance(found, int):
        return arrays.full(1, found, "int64", like)
    if _is_mask(found):
        return arrays.cast(arrays.nonzero(arrays.beside(found, like))[0], "int64")
    return arrays.beside(arrays.distinct(found), like)


def _is_mask(array: Array) -> bool:
    return arrays.type_name(array.dtype) == "bool"


def _node_set(given: Any, name: str, labels: Labels) -> int | Array:
    """One row, rows that may repeat, or a mask, on any device."""
    if isinstance(given, Paths):
        if given._labels is labels:
            return given._mask()
        given = given._reached
    if isinstance(given, Scores | Partition):
        given = given._labels
    if isinstance(given, Labels):
        return _rows_of_labels(given, name, labels)
    is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    if isinstance(given, tuple | frozenset) and (given in labels or _is_one_side(given, labels)):
        is_many = False
    if not is_many or (arrays.is_array(given) and given.ndim == 0):
        return int(node_row(given, labels))
    if (flags := _flags(given, name, labels)) is not None:
        if tuple(flags.shape) != (len(labels),):
            raise ValueError(
                f"{name} is a mask of the shape {tuple(flags.shape)}, but the graph has "
                f"{len(labels):,} nodes"
            )
        return flags

    ids = as_column(list(given) if isinstance(given, Mapping) else given, name)
    if arrays.is_tensor(ids) and (on_gpu := _mask_on_device(ids.long(), labels)) is not None:
        return on_gpu
    if arrays.is_array(ids):
        ids = arrays.cast(arrays.to_numpy(ids), "int64")
    elif not isinstance(ids, list):
        ids = ids.to_pylist()
    rows = _rows_of_labels(ids, name, labels)
    _warn_of_values(given, ids, name, len(labels))
    return rows


def _warn_of_values(given: Any, ids: Any, name: str, n: int) -> None:
    """Numbers about the nodes pass for labels where the labels are numbers too."""
    if getattr(getattr(given, "dtype", None), "kind", "O") not in "iuf":
        return
    if len(ids) == n > 2 and np.isin(ids, (0, 1)).all():
        warn(f"{name} has a 0 or a 1 for each node, taken as labels; for a mask, pass {name} != 0")
    elif hasattr(given, "iloc") and given.index.name == "node" and len(ids):
        warn(
            f"the values of the Series {name} are taken as labels; pass {name}.index for the nodes "
            f"that they describe, or {name}.tolist() to confirm"
        )


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_one_side(label: Any, labels: Labels) -> bool:
    return isinstance(labels, BipartiteLabels) and is_sided(label)


def _flags(given: Any, name: str, labels: Labels) -> Array | None:
    """`given` as a Boolean array in row order, if that is what it is."""
    if arrays.is_tensor(given):
        return given.to_dense() if arrays.type_name(given.dtype) == "bool" else None
    if isinstance(given, Mapping | Set):
        return None
    if not str(getattr(given, "dtype", getattr(given, "type", ""))).lower().startswith("bool"):
        # True equals 1, so a list of flags would pass for two nodes, which it is only if they are.
        if not _is_flag(first := next(iter(given), None)):
            return None
        if (row := labels.find(first)) != MISSING and _is_flag(labels[row]):
            return None
    flags = np.asarray(given)
    if np.ma.is_masked(given) or not (flags.dtype == bool or all(map(_is_flag, flags.flat))):
        raise ValueError(f"{name} is a mask, but holds something other than True and False")
    flags = flags.astype(bool, copy=False)
    return _aligned(flags, given.index, name, labels) if hasattr(given, "iloc") else flags


def _aligned(flags: np.ndarray, index: Any, name: str, labels: Labels) -> np.ndarray:
    """A pandas mask goes by label, unless its index only numbers the rows."""
    keys = index.to_numpy() if index.dtype == np.int64 else index.tolist()
    numbered = isinstance(keys, np.ndarray) and np.array_equal(keys, np.arange(len(keys)))
    is_label = index.name == "node"  # as `to_pandas` names it
    if numbered and not is_label:
        return flags
    mask = np.zeros(len(labels), bool)
    mask[_rows_of_labels(keys, name, labels)[flags]] = True
    return mask


def _rows_of_labels(wanted: Any, name: str, labels: Labels) -> np.ndarray:
    rows = np.arange(len(labels)) if wanted is labels else labels.find_all(wanted)
    if (unknown := rows == MISSING).any():
        place = int(unknown.argmax())
        label = wanted.item(place) if isinstance(wanted, np.ndarray) else wanted[place]
        hint = label_hint(label, labels)
        raise ValueError(f"{name} holds {brief(label)}, which is not a node{hint}")
    return rows


def _mask_on_device(ids: Array, labels: Labels) -> Array | None:
    """The mask of integer labels on a GPU. None leaves them, and any error, to the host."""
    if isinstance(labels, RangeLabels):
        own = arrays.arange(0, len(labels), ids)
    elif isinstance(labels, IntLabels):
        own = arrays.beside(labels.ids, ids)
    else:
        return None
    isin = arrays.library(ids).isin
    return isin(own, ids) if bool(isin(ids, own).all()) else None


def as_labels(given: Any, name: str, count: int, what: str) -> Labels:
    """`count` distinct labels in the order given, one for each of a matrix's `what`."""
    if isinstance(given, set | frozenset):
        raise TypeError(f"{name} must be a sequence: a set has no order to label the {what} by")
    if not isinstance(given, Labels):
        given = _distinct(
            as_column(list(given) if isinstance(given, Mapping) else given, name), name
        )
    if len(given) != count:
        raise ValueError(f"{name} has {len(given):,} labels, but the matrix has {count:,} {what}")
    return given


def _distinct(ids: Any, name: str) -> Labels:
    if arrays.is_array(ids):
        ids = arrays.copy(arrays.to_device(ids, CPU), "int64")
        if np.array_equal(ids, np.arange(len(ids))):
            return RangeLabels(len(ids))
        ordered = np.sort(ids)
        labels: Labels = IntLabels(ids)
        repeated = ordered[~arrays.firsts(ordered)][:1].tolist()
    else:
        items = ids if isinstance(ids, list) else ids.to_pylist()
        labels = objects = ObjectLabels(items)
        try:
            rows = objects.rows
        except TypeError as error:
            raise TypeError(f"node ids must be hashable, but one has an {error}") from None
        has_repeats = len(rows) < len(items)
        repeated = [x for row, x in enumerate(items) if rows[x] != row] if has_repeats else []
    if repeated:
        raise ValueError(f"{name} has the label {brief(repeated[0])} more than once")
    return labels
