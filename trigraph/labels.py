"""Node labels in row order, and the way back from a label to its row."""

from __future__ import annotations

import numbers
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, count, repeat
from operator import ne
from typing import Any

import numpy as np

from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.pickling import portable

MISSING = -1
SIDES = "left", "right"
_STRIDE = 256  # Two lists of labels are compared this many at a time.


class Labels(Sequence[Any]):
    """A read-only sequence of distinct labels, which compares equal to a list of the same."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> list[Any]:
        """The labels of these rows, as Python objects."""

    @abstractmethod
    def find(self, label: Any) -> int:
        """The row of a label, or MISSING."""

    @abstractmethod
    def to_array(self) -> np.ndarray:
        """A new vector of the labels: int64 if they are stored as integers, else objects."""

    @abstractmethod
    def subset(self, rows: Array) -> Labels:
        """The labels of these ascending int64 rows, which stay on their device until needed."""

    def find_all(self, labels: Iterable[Any]) -> np.ndarray:
        """`find` for each. Other `Labels`, or an int64 array, are matched as whole arrays."""
        return np.fromiter(map(self.find, labels), np.int64)

    def moved(self, device: str) -> Labels:
        """The same labels, holding no memory on any GPU but `device`."""
        return self

    def tolist(self) -> list[Any]:
        return self.to_array().tolist()

    def to_index(self) -> Any:
        """The labels as a `pandas.Index`, each as it is."""
        import pandas as pd

        objects = pd.Index(self.to_array(), name="node", tupleize_cols=False)
        # pandas would round the large integers among floats.
        return objects if (typed := objects.infer_objects()).dtype.kind == "f" else typed

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.take(np.arange(*index.indices(len(self))))
        if np.ndim(index):
            rows = arrays.to_numpy(index) if arrays.is_tensor(index) else np.asarray(index)
            return self.take(np.arange(len(self))[rows if rows.size else []])
        return self.take(np.array([range(len(self))[index]]))[0]

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), 1 << 16):
            yield from self[start : start + (1 << 16)]

    def __contains__(self, label: object) -> bool:
        return self.find(label) != MISSING

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        row = self.find(value)
        if row not in range(len(self))[start:stop]:
            raise ValueError(f"{brief(value)} is not a node")
        return row

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Labels | list | tuple | range):
            return NotImplemented
        return self is other or (len(self) == len(other) and self.tolist() == list(other))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_array(), dtype)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:6]))
        return f"[{shown}]" if len(self) <= 6 else f"[{shown}, ... {len(self):,} nodes]"


class RangeLabels(Labels):
    """The integers 0 to n - 1."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def take(self, rows: np.ndarray) -> list[Any]:
        return rows.tolist()

    def find(self, label: Any) -> int:
        number = _as_int64(label)
        return number if number is not None and 0 <= number < self._count else MISSING

    def to_array(self) -> np.ndarray:
        return np.arange(self._count)

    def subset(self, rows: Array) -> Labels:
        return self if len(rows) == len(self) else IntLabels(rows)

    def find_all(self, labels: Iterable[Any]) -> np.ndarray:
        if (ids := _as_int64_array(labels)) is None:
            return super().find_all(labels)
        return np.where((ids >= 0) & (ids < self._count), ids, MISSING)


@portable
class IntLabels(Labels):
    """int64 labels in any order. They stay on their device until one is looked up."""

    def __init__(self, ids: Array) -> None:
        self.ids = arrays.native(ids)

    def __len__(self) -> int:
        return self.ids.shape[0]

    def take(self, rows: np.ndarray) -> list[Any]:
        if isinstance(self.ids, np.ndarray) or "_host" in vars(self) or len(rows) == 1:
            return self._host[rows].tolist()
        return self.ids[arrays.beside(rows, self.ids)].tolist()

    def find(self, label: Any) -> int:
        number = _as_int64(label)
        if number is None:
            return MISSING
        ascending, order = self._sorted
        place = int(ascending.searchsorted(number))
        if place == len(ascending) or ascending[place] != number:
            return MISSING
        return place if order is None else int(order[place])

    def to_array(self) -> np.ndarray:
        return self._host.copy()

    def subset(self, rows: Array) -> Labels:
        if arrays.device_of(self.ids) != arrays.device_of(rows):
            return _IntSubset(self, rows)
        return IntLabels(arrays.take(self.ids, arrays.native(rows)))

    def find_all(self, labels: Iterable[Any]) -> np.ndarray:
        if (ids := _as_int64_array(labels)) is None or not len(self):
            return super().find_all(labels)
        low, high = (0, len(self)) if len(self) >= 8 * len(ids) else arrays.extremes(self._host)
        if high - low >= 8 * len(ids):
            ascending, order = self._sorted
            places = ascending.searchsorted(ids).clip(max=len(self) - 1)
            found = ascending[places] == ids
            return np.where(found, places if order is None else order[places], MISSING)
        # A table is several times faster than a search. Its last slot serves the ids outside it.
        table = np.full(high - low + 2, MISSING, np.int32)
        table[self._host - low] = np.arange(len(self), dtype=np.int32)
        slots = (ids - low).view(np.uint64)
        return table.take(slots.clip(max=len(table) - 1, out=slots).view(np.int64)).astype(np.int64)

    def moved(self, device: str) -> Labels:
        return (
            self
            if isinstance(self.ids, np.ndarray)
            else IntLabels(arrays.to_device(self.ids, device))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return IntLabels, (self.ids,)

    @cached_property
    def _host(self) -> np.ndarray:
        return arrays.to_numpy(self.ids)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray | None]:
        if (self._host[1:] > self._host[:-1]).all():
            return self._host, None
        order = self._host.argsort()
        return self._host[order], order


class ObjectLabels(Labels):
    """Any hashable labels."""

    _text: Any = None  # The same strings in an Arrow array, which compares ten times as fast.

    def __init__(self, items: list[Any]) -> None:
        self._items = items

    @classmethod
    def from_arrow(cls, text: Any) -> ObjectLabels:
        labels = cls(text.to_pylist())
        labels._text = text
        return labels

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def take(self, rows: np.ndarray) -> list[Any]:
        return list(map(self._items.__getitem__, rows.tolist()))

    def find(self, label: Any) -> int:
        try:
            return self.rows.get(label, MISSING)
        except TypeError:  # It cannot be hashed, so it is no node.
            return MISSING

    def to_array(self) -> np.ndarray:
        return np.fromiter(self._items, object, len(self))

    def subset(self, rows: Array) -> Labels:
        if arrays.device_of(rows) != arrays.CPU:
            return _ObjectSubset(self, rows)
        return ObjectLabels(self.take(arrays.to_numpy(rows)))

    def find_all(self, labels: Iterable[Any]) -> np.ndarray:
        if not isinstance(labels, Labels) or 2 * len(labels) < len(self):
            return super().find_all(labels)
        items, wanted = (
            self._items,
            labels._items if isinstance(labels, ObjectLabels) else labels.tolist(),
        )
        texts = self._text, getattr(labels, "_text", None)
        rows, unused = np.full(len(wanted), MISSING), np.ones(len(items), bool)
        for row, place, length in _common_runs(items, wanted, texts if all(texts) else None):
            rows[place : place + length] = np.arange(row, row + length)
            unused[row : row + length] = False
        # Labels are distinct, so what is left of one list can match only what is left of the other.
        spare, rest = np.flatnonzero(unused), np.flatnonzero(rows == MISSING)
        row_of = dict(zip(self.take(spare), spare.tolist(), strict=True))
        rows[rest] = [row_of.get(wanted[place], MISSING) for place in rest.tolist()]
        return rows

    def tolist(self) -> list[Any]:
        return self._items.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectLabels, (self._items,)

    @cached_property
    def rows(self) -> dict[Hashable, int]:
        return dict(zip(self._items, range(len(self._items)), strict=True))


class _Subset(Labels):
    """Rows on a GPU, of labels on the host. They are brought together when a label is read."""

    def __init__(self, whole: Labels, rows: Array) -> None:
        self._whole, self._chosen = whole, rows

    def __len__(self) -> int:
        return len(self._chosen)

    def subset(self, rows: Array) -> Labels:
        return self._whole.subset(self._chosen[arrays.beside(rows, self._chosen)])

    def moved(self, device: str) -> Labels:
        return self if device == arrays.device_of(self._chosen) else self._on_host()

    def _on_host(self) -> Any:
        return self._whole.subset(arrays.to_numpy(self._chosen))


class _IntSubset(_Subset, IntLabels):
    @cached_property
    def ids(self) -> Array:
        return self._on_host().ids


class _ObjectSubset(_Subset, ObjectLabels):
    @cached_property
    def _items(self) -> list[Any]:  # type: ignore[override]
        return self._on_host()._items


class BipartiteLabels(ObjectLabels):
    """`("left", id)` for each id of one side, and then `("right", id)`. No tuple is stored."""

    def __init__(self, left: Labels, right: Labels) -> None:
        self.left, self.right = left, right

    @property
    def _items(self) -> list[Any]:  # type: ignore[override]
        return list(self)

    def side(self, name: str) -> Labels:
        nothing = RangeLabels(0)
        return BipartiteLabels(*((self.left, nothing) if name == "left" else (nothing, self.right)))

    def __len__(self) -> int:
        return len(self.left) + len(self.right)

    def __iter__(self) -> Iterator[Any]:
        return chain(zip(repeat("left"), self.left), zip(repeat("right"), self.right))

    def take(self, rows: np.ndarray) -> list[Any]:
        is_right = rows >= len(self.left)
        ids = self.left.take(rows[~is_right]), self.right.take(rows[is_right] - len(self.left))
        sides = [zip(repeat(name), each) for name, each in zip(SIDES, ids, strict=True)]
        return [next(sides[side]) for side in is_right.tolist()]

    def find(self, label: Any) -> int:
        if not is_sided(label):
            return MISSING
        if label[0] == "left":
            return self.left.find(label[1])
        return MISSING if (row := self.right.find(label[1])) == MISSING else row + len(self.left)

    def find_all(self, labels: Iterable[Any]) -> np.ndarray:
        if not isinstance(labels, BipartiteLabels):
            return Labels.find_all(self, labels)
        left, right = (
            np.arange(len(own)) if wanted is own else own.find_all(wanted)
            for own, wanted in ((self.left, labels.left), (self.right, labels.right))
        )
        return np.concatenate([left, np.where(right == MISSING, MISSING, right + len(self.left))])

    def subset(self, rows: Array) -> Labels:
        cut = int(arrays.library(rows).searchsorted(rows, len(self.left)))
        left, right = rows[:cut], rows[cut:] - len(self.left)
        return BipartiteLabels(self.left.subset(left), self.right.subset(right))

    def moved(self, device: str) -> Labels:
        return BipartiteLabels(self.left.moved(device), self.right.moved(device))

    def __reduce__(self) -> tuple[Any, ...]:
        return BipartiteLabels, (self.left, self.right)


def is_sided(label: Any) -> bool:
    """Whether this has the form of a label in a bipartite graph."""
    is_pair = isinstance(label, tuple) and len(label) == 2
    return is_pair and isinstance(label[0], str) and label[0] in SIDES


def _common_runs(
    left: list[Any], right: list[Any], texts: tuple[Any, Any] | None
) -> Iterator[tuple[int, int, int]]:
    """Stretches that two lists share, as a start in each and a length. It may miss any of them.

    Two versions of a graph list most nodes in one order, and comparing those in step takes a tenth
    of the time that hashing them does. The search ends once the lists prove to be unalike.
    `texts` may hold the same two in Arrow.
    """
    ours, theirs = texts or (left, right)
    i, j, patience = 0, 0, len(left) // 16
    while room := min(len(left) - i, len(right) - j):
        try:
            for start in range(0, room, _STRIDE):
                here, there = (slice(at + start, at + start + _STRIDE) for at in (i, j))
                if ours[here] != theirs[there]:
                    break
            end = min(start + _STRIDE, room)
            length = next(compress(count(start), map(ne, left[here], right[there])), end)
        except (TypeError, ValueError):  # A NumPy integer does not compare with a tuple.
            return
        yield i, j, length
        i, j = i + length, j + length
        # Step through both lists until one comes to a label that the other has passed.
        passed_left, passed_right = {}, {}
        while True:
            if patience <= 0 or i == len(left) or j == len(right):
                return
            passed_left[left[i]], passed_right[right[j]] = i, j
            if left[i] in passed_right:
                j = passed_right[left[i]]
                break
            if right[j] in passed_left:
                i = passed_left[right[j]]
                break
            i, j, patience = i + 1, j + 1, patience - 1
        patience -= 1


def _as_int64_array(labels: Iterable[Any]) -> np.ndarray | None:
    if isinstance(labels, RangeLabels | IntLabels):
        return labels._host if isinstance(labels, IntLabels) else labels.to_array()
    return labels if isinstance(labels, np.ndarray) and labels.dtype == np.int64 else None


def _as_int64(label: Any) -> int | None:
    """The int64 that a dict would take `label` for, if there is one."""
    if type(label) is not int:
        if not isinstance(label, numbers.Real | np.bool_) or label % 1 != 0:
            return None
        label = int(label)  # type: ignore[arg-type]
    return label if -(2**63) <= label < 2**63 else None
