"""A caller's values for the nodes, as a mapping or an array, to an array in row order."""

from __future__ import annotations

import array
import math
from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from trigraph.convert.weights import holds_tensors, stack_tracked
from trigraph.errors import warn
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.labels import MISSING, Labels
from trigraph.results.scores import Scores


def asks_for_gradients(given: Any) -> bool:
    """Whether a graph or a vector, as a caller passed it, requires gradients."""
    if isinstance(given, dict | list | tuple):
        items = given.values() if isinstance(given, dict) else given
        return holds_tensors(map(type, items)) and any(map(arrays.requires_grad, items))
    return arrays.requires_grad(given._values if isinstance(given, Scores) else given)


def node_vector(given: Any, name: str, labels: Labels, like: Array) -> Array:
    """A finite float64 vector beside `like`, which may be the caller's. Unlisted nodes get 0."""
    return arrays.beside(_live_vector(given, name, labels, arrays.device_of(like)), like)


def _live_vector(given: Any, name: str, labels: Labels, device: str) -> Array:
    """The same on `device`, with any autograd history."""
    if isinstance(given, Scores) and given._labels is labels:
        given = given._values
    if hasattr(given, "keys"):  # A pandas Series goes by its index too.
        vector = _from_mapping(given, name, labels)
    else:
        vector = _from_array(given, name)
        if vector.shape != (len(labels),):
            raise ValueError(
                f"{name} must be a mapping or have one value for each of the {len(labels)} nodes, "
                f"but has the shape {tuple(vector.shape)}"
            )
    vector = arrays.to_device(arrays.cast(vector, "float64"), device)
    _refuse(~arrays.library(vector).isfinite(vector), vector, f"{name} must be finite", labels)
    return vector


def distribution(given: Any, name: str, labels: Labels, device: str) -> Array:
    """A non-negative vector that is not all 0, scaled exactly so that its sum is finite.

    It keeps any autograd history, and is then a tensor on the host too.
    """
    vector = _live_vector(given, name, labels, device)
    _refuse(vector < 0, vector, f"{name} must not be negative", labels)
    largest = vector.max().item()
    if largest == 0:
        raise ValueError(f"{name} must be positive for at least one node, but it sums to 0")
    half, odd = divmod(-math.frexp(largest)[1], 2)  # 2 ** 1074 itself is no float.
    return vector * 2.0**half * 2.0 ** (half + odd)


def _refuse(bad: Array, vector: Array, rule: str, labels: Labels) -> None:
    if bool(bad.any()):
        row = arrays.first_true(bad)
        raise ValueError(f"{rule}, but is {vector[row].item()} for the node {labels[row]!r}")


def _from_array(given: Any, name: str) -> Array:
    if arrays.is_tensor(given):
        if given.is_complex():
            raise TypeError(f"{name} must hold real numbers, not {given.dtype}")
        return given.to_dense()
    if isinstance(given, str | bytes | Set) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a mapping or an array, not {type(given).__name__}")
    if hasattr(given, "__array__") and (values := np.asarray(given)).dtype.kind in "biuf":
        return arrays.shared(values.astype(np.float64, copy=False))
    return _floats(given, name)


def _floats(values: Iterable[Any], name: str) -> Array:
    items = list(values)
    try:
        stacked = stack_tracked(items)
        return np.frombuffer(array.array("d", items)) if stacked is None else stacked
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers ({error})") from None


def _from_mapping(given: Any, name: str, labels: Labels) -> Array:
    keys = list(given.keys())
    if isinstance(given, Scores):  # Its items are plain numbers, without their gradients.
        values = arrays.cast(given._values, "float64")
    else:
        values = _floats((value for _, value in given.items()), name)
    rows = labels.find_all(keys)
    known = rows != MISSING
    if not known.all():
        strays = np.flatnonzero(~known)
        listed = ", ".join(repr(keys[i]) for i in strays[:5])
        listed += f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
        if not values[arrays.beside(known, values)].any():
            raise ValueError(
                f"{name} has nothing left without the keys that are not nodes: {listed}"
            )
        warn(f"{name} has keys that are not nodes, which are ignored: {listed}")
    places, kept = rows[known], values[arrays.beside(known, values)]
    # A Series may list a label twice.
    if isinstance(kept, np.ndarray):
        return np.bincount(places, kept, len(labels))
    return kept.new_zeros(len(labels)).index_add(0, arrays.beside(places, kept), kept)
