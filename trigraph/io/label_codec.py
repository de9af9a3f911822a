"""Labels as an Arrow array, and back. Nothing but plain values is ever built from a file."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.kernels.arrays import shared
from trigraph.labels import IntLabels, Labels, ObjectLabels, RangeLabels


def to_json(label: Any) -> Any:
    """A tuple is a list, and what JSON lacks is an object with one key. NumPy's types are lost."""
    if isinstance(label, np.generic) and label.dtype.kind in "biufUS":
        label = label.item()
    kind = type(label)
    if label is None or kind in (bool, str):
        return label
    if kind is int:
        return label if -(2**63) <= label < 2**63 else {"int": hex(label)}
    if kind is float:
        return {"float": label.hex()}
    if kind is bytes:
        return {"bytes": label.hex()}
    if kind is tuple:
        return list(map(to_json, label))
    if kind is frozenset:
        return {"frozenset": sorted(map(to_json, label), key=json.dumps)}
    raise TypeError(
        f"the label {label!r} is a {kind.__name__}, which cannot be saved; labels may be integers, "
        "floats, text, bytes, booleans, and tuples and frozensets of those"
    )


_TAGS: dict[str, Any] = {
    "int": lambda text: int(text, 16),
    "float": float.fromhex,
    "bytes": bytes.fromhex,
    "frozenset": lambda items: frozenset(map(from_json, items)),
}


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if isinstance(value, dict):
        ((tag, content),) = value.items()
        return _TAGS[tag](content)
    return value


def encode(labels: Labels) -> pa.Array | None:
    """None for 0 to n - 1, else int64, text, or the bytes of one JSON list."""
    if isinstance(labels, RangeLabels):
        return None
    if isinstance(labels, IntLabels):
        return pa.array(labels.to_array())
    items = labels.tolist()
    kinds = set(map(type, items))
    for kind, arrow_type in ((int, pa.int64()), (str, pa.large_string())):
        if kinds == {kind}:
            try:
                return pa.array(items, arrow_type)
            except (OverflowError, UnicodeError):
                break
    text = json.dumps(list(map(to_json, items)), separators=(",", ":"))
    return pa.array(np.frombuffer(text.encode(), np.uint8))


def decode(array: pa.Array | None, count: int) -> Labels:
    if array is None:
        return RangeLabels(count)
    labels: Labels
    if array.type == pa.int64():
        ids = array.to_numpy()
        labels = IntLabels(shared(ids))
        ordered = ids if (ids[1:] > ids[:-1]).all() else np.sort(ids)
        distinct = ordered is ids or bool((ordered[1:] != ordered[:-1]).all())
    else:
        if array.type == pa.large_string():
            items = array.to_pylist()
        else:
            items = list(map(from_json, json.loads(array.to_numpy().tobytes())))
        labels, distinct = ObjectLabels(items), len(set(items)) == len(items)
    if len(labels) != count or not distinct:
        raise ValueError(f"there are not {count:,} different labels")
    return labels
