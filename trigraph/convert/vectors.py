"""A caller's values for the nodes, as a mapping or an array, to an array in row order."""

from __future__ import annotations

import array
import math
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from trigraph.convert.weights import holds_tensors, stack_tracked
from trigraph.errors import brief, warn
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.labels import MISSING, Labels, RangeLabels
from trigraph.results.scores import Scores


def asks_for_gradients(given: Any) -> bool:
    """Whether a graph or a vector, as a caller passed it, requires gradients."""
    if isinstance(given, dict | list | tuple):
        items = given.values() if isinstance(given, dict) else given
        return holds_tensors(map(type, items)) and any(map(arrays.requires_grad, items))
    return arrays.requires_grad(given._values if isinstance(given, Scores) else given)


def warn_of_lost_gradients(function: str, *inputs: Any) -> None:
    """For a function without derivatives, whose result would pass for a constant in a loss."""
    if any(map(asks_for_gradients, inputs)) and sys.modules["torch"].is_grad_enabled():
        warn(
            f"{function} has no gradients, but its input requires them; call it under "
            "torch.no_grad() to use its result as a constant, or use pagerank, which has them"
        )


def node_vector(given: Any, name: str, labels: Labels, like: Array) -> Array:
    """A finite float64 vector beside `like`, which may be the caller's. Unlisted nodes get 0."""
    return arrays.beside(live_vector(given, name, labels, arrays.device_of(like)), like)


def live_vector(given: Any, name: str, labels: Labels, device: str) -> Array:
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
    vector = live_vector(given, name, labels, device)
    _refuse(vector < 0, vector, f"{name} must not be negative", labels)
    largest = vector.max().item()
    if largest == 0:
        raise ValueError(f"{name} must be positive for at least one node, but it sums to 0")
    half, odd = divmod(-math.frexp(largest)[1], 2)  # 2 ** 1074 itself is no float.
    return vector * 2.0**half * 2.0 ** (half + odd)


def _refuse(bad: Array, vector: Array, rule: str, labels: Labels) -> None:
    if bool(bad.any()):
        row = arrays.first_true(bad)
        raise ValueError(f"{rule}, but is {vector[row].item()} for the node {brief(labels[row])}")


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
    if isinstance(given, Scores):  # Its items are plain numbers, without their gradients.
        values = arrays.cast(given._values, "float64")
    elif getattr(given, "ndim", None) == 1:
        values = _from_array(given, name)
    else:
        values = _floats((value for _, value in given.items()), name)
    keys = _keys(given)
    return _spread(values, keys, labels.find_all(keys), name, len(labels))


def _keys(given: Any) -> Any:
    """The labels of a mapping or of a pandas object, in the form that is looked up fastest."""
    if isinstance(given, Scores):
        return given._labels
    if not hasattr(given, "iloc"):
        return list(given.keys())
    return given.index.to_numpy() if given.index.dtype == np.int64 else given.index.tolist()


def _spread(values: Array, keys: Any, rows: np.ndarray, name: str, n: int) -> Array:
    """Put each value in its row, and add up those of a label that a Series lists twice."""
    # The values of keys that are not nodes land in a last, spare row.
    out = arrays.zeros((n + 1, *values.shape[1:]), values.dtype, values)
    if arrays.is_tensor(values):
        out = out.index_add(0, arrays.beside(rows % (n + 1), values), values)
    else:
        np.add.at(out, rows, values)
    if len(strays := np.flatnonzero(rows == MISSING)):
        first = [keys.item(i) if arrays.is_array(keys) else keys[i] for i in strays[:5].tolist()]
        listed = ", ".join(map(brief, first))
        listed += f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
        if not out[:n].any():
            raise ValueError(
                f"{name} has nothing left without the keys that are not nodes: {listed}"
            )
        warn(f"{name} has keys that are not nodes, which are ignored: {listed}")
    return out[:n]


def operand(given: Any, labels: Labels) -> Array:
    """The `x` of `G @ x` as a float array in row order, from anything but a tensor."""
    if hasattr(given, "toarray"):
        raise TypeError("a Graph multiplies dense arrays; for a sparse x, use G.to_scipy() @ x")
    is_dict = isinstance(given, Mapping) and not isinstance(given, Scores)
    if is_dict and asks_for_gradients(items := list(given.values())):
        return _from_mapping(given, "x", labels)
    x = np.asarray(items if is_dict else given)
    if x.dtype.kind not in "biuf":
        raise TypeError(f"a Graph multiplies arrays of real numbers, not of {x.dtype}")
    x = arrays.shared(x if x.dtype in (np.float16, np.float32) else np.asarray(x, float))
    if not (isinstance(given, Mapping) or hasattr(given, "iloc")):
        return x
    if (keys := _keys(given)) is labels:
        return x
    rows = labels.find_all(keys)
    if not is_dict and len(rows) == len(labels) and _is_in_row_order(keys, rows):
        return x
    return _spread(x, keys, rows, "x", len(labels))


def _is_in_row_order(keys: Any, rows: np.ndarray) -> bool:
    """Whether one value for each node stands in row order, given the rows that its keys name."""
    known, positions = rows != MISSING, np.arange(len(rows))
    if (rows == positions).all():
        return True
    # pandas numbers the rows of a table that has no labels, and so does a Graph of a matrix.
    numbered = isinstance(keys, RangeLabels) or (
        arrays.is_array(keys) and np.array_equal(keys, positions)
    )
    if numbered and not known.all():
        return True
    if not known.any():
        warn("x is taken in row order, because none of its labels is a node; pass x.to_numpy()")
        return True
    if known.all() and (numbered or np.bincount(rows).max() > 1):
        warn(
            "x is aligned by its labels, which are nodes but may not be meant as such; pass "
            "x.to_numpy() if it is in the order of G.nodes, or a dict to go by label"
        )
    return False
