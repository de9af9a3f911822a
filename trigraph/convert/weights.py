"""Edge weights on their way in."""

from __future__ import annotations

import array
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.checks import FLOAT_TYPES

NameEdge = Callable[[int], str]


def as_weights(values: Any, name_edge: NameEdge) -> Array:
    """Numbers as a float32 or float64 array, which may share the caller's memory."""
    if arrays.is_tensor(values):
        if values.is_complex():
            raise TypeError(f"weights must be real numbers, not {values.dtype}")
        is_float = arrays.type_name(values.dtype) in FLOAT_TYPES
        return arrays.native(values.contiguous() if is_float else values.double())
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OUST":
        if values.dtype.kind not in "biuf":
            raise TypeError(f"weights must be real numbers, not {values.dtype}")
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return arrays.shared(
            values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        )
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if (stacked := stack_tracked(items)) is not None:
        return stacked
    try:
        # Unlike NumPy, `array` refuses text and None.
        return np.frombuffer(array.array("d", items), np.float64)
    except (TypeError, OverflowError):
        edge, item = next((i, item) for i, item in enumerate(items) if not _is_number(item))
    raise ValueError(f"the edge {name_edge(edge)} has the weight {brief(item)}, which is no float")


def holds_tensors(kinds: Iterable[type]) -> bool:
    return (torch := sys.modules.get("torch")) is not None and any(
        issubclass(kind, torch.Tensor) for kind in set(kinds)
    )


def stack_tracked(items: list[Any]) -> Array | None:
    """Scalars as one float64 tensor, if any of them is a tensor that requires gradients."""
    if not holds_tensors(map(type, items)):
        return None
    if (tracked := next(filter(arrays.requires_grad, items), None)) is None:
        return None
    torch = arrays.library(tracked)
    like: dict[str, Any] = {"dtype": torch.float64, "device": tracked.device}
    return torch.stack([torch.as_tensor(item, **like).reshape(()) for item in items])


def _is_number(item: Any) -> bool:
    try:
        array.array("d", [item])
    except (TypeError, OverflowError):
        return False
    return True


def checked(
    weights: Array | None, name_edge: NameEdge, extremes: tuple[float, float] | None = None
) -> Array | None:
    """Refuse NaN and infinity. Returns None for weights that are all 1, which need no storing."""
    if weights is None or len(weights) == 0:
        return None
    low, high = extremes or arrays.extremes(weights)
    if not (math.isfinite(low) and math.isfinite(high)):
        edge = arrays.first_true(~arrays.library(weights).isfinite(weights))
        raise ValueError(
            f"the edge {name_edge(edge)} has the weight {weights[edge].item()}, but weights must "
            "be finite"
        )
    return None if low == high == 1 and not arrays.requires_grad(weights) else weights
