"""A caller's partition, as a mapping, an array or a list of sets, to an array in row order."""

from __future__ import annotations

from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from trigraph.convert.nodes import label_hint
from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.generic.groups import least_rows
from trigraph.labels import MISSING, Labels
from trigraph.results.partition import Partition

_KINDS = "a Partition, a mapping from node to group, an array in row order or a list of sets"


def group_roots(given: Any, labels: Labels) -> np.ndarray:
    """For each row, the least row of its group. So the names of the groups change no sum."""
    if isinstance(given, Partition):
        return _spread(given._labels, given.to_numpy(), labels)
    if hasattr(given, "iloc") and given.ndim == 1:
        return _spread(given.index.tolist(), _numbered(given.to_numpy()), labels)
    if hasattr(given, "keys") and not hasattr(given, "iloc"):
        return _spread(list(given.keys()), _numbered(list(given.values())), labels)
    if arrays.is_tensor(given) or hasattr(given, "__array__"):
        names = arrays.to_numpy(given) if arrays.is_tensor(given) else np.asarray(given)
        return _in_row_order(names, names.shape, labels)
    if not _is_collection(given):
        raise TypeError(f"partition must be {_KINDS}, not {type(given).__name__}")
    items = list(given)
    if items and not _is_collection(items[0]) and not isinstance(given, Set):
        return _in_row_order(items, (len(items),), labels)
    nodes: list[Any] = []
    ends = [0]
    for members in items:
        if not _is_collection(members):
            raise TypeError(f"partition must be {_KINDS}, but holds {brief(members)}")
        nodes.extend(members.tolist() if arrays.is_array(members) else members)
        ends.append(len(nodes))
    sizes = np.diff(ends)
    return _spread(nodes, np.arange(np.count_nonzero(sizes)).repeat(sizes[sizes > 0]), labels)


def _is_collection(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def _in_row_order(names: Any, shape: tuple[int, ...], labels: Labels) -> np.ndarray:
    if shape != (len(labels),):
        raise ValueError(
            f"partition must have one group for each of the {len(labels):,} nodes, but has the "
            f"shape {shape}"
        )
    return _spread(labels, _numbered(names), labels)


def _numbered(names: Any) -> np.ndarray:
    """A number below `len(names)` for each name, or `MISSING` for None, NaN and pandas' NA."""
    if isinstance(names, np.ndarray) and names.dtype.kind in "biuf":
        return np.where(names == names, np.unique(names, return_inverse=True)[1], MISSING)
    numbers: dict[Any, int] = {}
    plain = (name.item() if arrays.is_array(name) and name.ndim == 0 else name for name in names)
    try:
        found = np.fromiter((numbers.setdefault(name, len(numbers)) for name in plain), np.int64)
    except TypeError as error:
        raise TypeError(
            f"partition must be {_KINDS}, and name each group by a value ({error})"
        ) from None
    absent = [name is None or str(name == name) != "True" for name in numbers]
    return np.where(np.array(absent, bool)[found], MISSING, found)


def _spread(nodes: Any, numbers: np.ndarray, labels: Labels) -> np.ndarray:
    """Put the number of each node's group in the node's row."""
    groups = numbers
    if nodes is not labels:
        rows = labels.find_all(nodes)
        if (unknown := rows == MISSING).any():
            label = nodes[int(unknown.argmax())]
            hint = label_hint(label, labels)
            raise ValueError(f"partition holds {brief(label)}, which is not a node{hint}")
        groups = np.full(len(labels), MISSING)
        groups[rows] = numbers
        if (twice := groups[rows] != numbers).any():
            raise ValueError(f"partition has {brief(nodes[int(twice.argmax())])} in two groups")
    if (left_out := groups == MISSING).any():
        label = labels[int(left_out.argmax())]
        raise ValueError(f"partition has no group for the node {brief(label)}")
    return least_rows(groups)
