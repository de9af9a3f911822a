"""A caller's seeds for many walks, to one sparse row for each walk."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from trigraph.convert.nodes import label_hint
from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.labels import MISSING, Labels

_FLAGS = bool, np.bool_
_LABELS = {int, str}  # An entry of these types can only be one label.


@dataclass(frozen=True)
class Seeds:
    """Walk q jumps to `rows[offsets[q]:offsets[q + 1]]`, which are distinct, by those shares."""

    given: list[Any] | Labels
    offsets: np.ndarray
    rows: np.ndarray
    shares: np.ndarray

    def __len__(self) -> int:
        return len(self.given)

    def entries(self, walks: np.ndarray, like: Array) -> tuple[Array, Array, Array]:
        """The row, the position in `walks` and the share of each seed of these walks."""
        counts = self.offsets[walks + 1] - self.offsets[walks]
        columns = np.repeat(np.arange(len(walks)), counts)
        picked = (self.offsets[walks + 1] - counts.cumsum())[columns] + np.arange(len(columns))
        parts = self.rows[picked], columns, self.shares[picked]
        rows, places, shares = (arrays.beside(part, like) for part in parts)
        return rows, places, shares


def list_seeds(seeds: Any) -> list[Any] | Labels:
    """The entries, in a form that can be read again."""
    if isinstance(seeds, Labels):
        return seeds
    seeds = _plain(seeds)
    if isinstance(seeds, str | bytes | Mapping) or not isinstance(seeds, Iterable):
        raise TypeError(
            "seeds must be a sequence with one entry for each ranking, not "
            f"{type(seeds).__name__}; for a single ranking, pass [seeds]"
        )
    if getattr(seeds, "ndim", 1) != 1:  # A table would yield its column names, a matrix its values.
        raise TypeError(f"seeds must be a sequence of labels, lists or mappings, not {type(seeds)}")
    if set(map(type, entries := list(seeds))) <= _LABELS:
        return entries
    return [list(entry) if isinstance(entry, Iterator) else _plain(entry) for entry in entries]


def find_seeds(given: list[Any] | Labels, labels: Labels) -> Seeds:
    """Check every entry, so that a bad one is found before any work is done."""
    if isinstance(given, Labels) or set(map(type, given)) <= _LABELS:
        rows = np.arange(len(given)) if given is labels else labels.find_all(_as_array(given))
        if (rows != MISSING).all():
            return Seeds(given, np.arange(len(rows) + 1), rows, np.ones(len(rows)))
    walks = [_shares(entry, f"seeds[{position}]", labels) for position, entry in enumerate(given)]
    offsets = np.cumsum([0, *map(len, walks)])
    rows = np.fromiter((row for walk in walks for row in walk), np.int64, offsets[-1])
    shares = np.fromiter((share for walk in walks for share in walk.values()), float, offsets[-1])
    return Seeds(given, offsets, rows, shares)


def _as_array(given: list[Any] | Labels) -> Any:
    """Integers are looked up faster as an array."""
    is_small = isinstance(given, list) and all(type(x) is int and abs(x) < 2**63 for x in given)
    return np.array(given, np.int64) if is_small else given


def _plain(value: Any) -> Any:
    """Python objects for arrays, and a copy of a container that the caller may change later."""
    if hasattr(value, "to_pylist"):
        return value.to_pylist()
    if isinstance(value, Mapping) and isinstance(value, Set):  # NetworkX's `G.nodes`
        return list(value)
    if type(value) in (list, dict, set):
        return value.copy()
    is_array = isinstance(value, np.ndarray) and value.dtype.kind not in "mM"
    return value.tolist() if is_array or arrays.is_tensor(value) else value


def _find(label: Any, name: str, labels: Labels) -> int:
    """A label's row. True equals 1, so the values of a mask would otherwise pass for nodes."""
    row = labels.find(label)
    if isinstance(label, _FLAGS) and (row == MISSING or not isinstance(labels[row], _FLAGS)):
        raise ValueError(f"{name} holds {label}, which is not a node; pass labels, not a mask")
    return row


def _is_indicator(items: list[Any], n: int) -> bool:
    """Whether this is a 0 or a 1 for each node, which as labels would be just two nodes."""
    return len(items) == n > 2 and all(isinstance(x, float) and x in (0, 1) for x in items)


def _shares(entry: Any, name: str, labels: Labels) -> dict[int, float]:
    """Each seed's row and share. The shares sum to 1, with at most three roundings each."""
    if (row := _find(entry, name, labels)) != MISSING:  # A tuple that is a node is that node.
        return {row: 1.0}
    if hasattr(entry, "items"):
        pairs = list(entry.items())
    elif isinstance(entry, Iterable) and not isinstance(entry, str | bytes):
        pairs = [(_plain(label), None) for label in entry]
        if _is_indicator([label for label, _ in pairs], len(labels)):
            raise ValueError(
                f"{name} looks like one weight for each node, but a list holds labels; pass a "
                "mapping from label to weight"
            )
    else:
        hint = label_hint(entry, labels)
        raise ValueError(f"{name} is {brief(entry)}, which is not a node{hint}")

    weights: dict[int, float] = {}
    for label, weight in pairs:
        if (row := _find(label, name, labels)) == MISSING:
            also = f", and neither is {brief(entry)}" if isinstance(entry, tuple) else ""
            raise ValueError(f"{name} holds {brief(label)}, which is not a node{also}")
        if not hasattr(entry, "items"):
            weights[row] = 1.0
        elif isinstance(number := _plain(weight), numbers.Real) and 0 <= float(number) < math.inf:
            weights[row] = weights.get(row, 0) + float(number)
        else:
            raise ValueError(
                f"{name} gives {brief(label)} the weight {brief(weight)}, but a weight must be a "
                "finite number that is not negative"
            )
    if not any(weights.values()):
        raise ValueError(f"{name} has no seed with a positive weight")
    largest = max(weights.values())
    total = math.fsum(weight / largest for weight in weights.values())
    return {row: weight / largest / total for row, weight in weights.items()}
