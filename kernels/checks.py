"""Validation of numbers and of CSR arrays. Code behind it trusts what it is given."""

from __future__ import annotations

import math
import numbers
import operator
from typing import Any

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.messages import brief

INDEX_TYPES = ("int32", "int64")
FLOAT_TYPES = ("float32", "float64")


def real_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, numbers.Real)):
        raise TypeError(f"{name} must be a real number, not {brief(value)}")
    return float(value)


def finite_number(name: str, value: Any) -> float:
    if not -math.inf < (number := real_number(name, value)) < math.inf:
        raise ValueError(f"{name} must be finite, not {value}")
    return number


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """Return `value` as an int of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {brief(value)}")
    if (number := operator.index(value)) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def check_ranking(k: int, largest: bool) -> int:
    """Return `k` as an int."""
    if largest not in (True, False):
        raise TypeError(f"largest must be True or False, not {brief(largest)}")
    return whole_number("k", k)


def check_tensor(name: str, value: Any, dtypes: tuple[str, ...], ndim: int | None) -> None:
    import torch

    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} must be a torch tensor, not {type(value).__name__}")
    if value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not {value.layout}")
    if str(value.dtype).removeprefix("torch.") not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {value.dtype}")
    if ndim is not None and value.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but has shape {tuple(value.shape)}")


def same_device(**tensors: Any) -> Any:
    """The `torch.device` of the tensors, some of which may be None."""
    devices = {name: tensor.device for name, tensor in tensors.items() if tensor is not None}
    if len(set(devices.values())) > 1:
        where = ", ".join(f"{name} on {device}" for name, device in devices.items())
        raise ValueError(f"the tensors must be on one device, but there is {where}")
    return next(iter(devices.values()))


def check_indptr(indptr: Array, entries: int) -> None:
    """Require that `indptr` rises from 0 to `entries` and never falls."""
    if indptr.shape[0] == 0:
        raise ValueError("indptr is empty; it needs one element more than there are rows")
    indptr = arrays.native(indptr)
    falls = indptr[1:] < indptr[:-1]
    facts = indptr[0], indptr[-1], falls.any()
    if not isinstance(indptr, np.ndarray):  # A GPU is waited for once.
        facts = arrays.library(indptr).stack(facts).tolist()
    first, last, fell = facts
    if first != 0:
        raise ValueError(f"indptr must start at 0, not at {first}")
    if fell:
        row = arrays.first_true(falls)
        start, end = indptr[row : row + 2].tolist()
        raise ValueError(f"indptr must not decrease, but goes from {start} to {end} in row {row}")
    if last != entries:
        raise ValueError(f"indptr must end at the number of entries, {entries}, not at {last}")


def check_indices(indices: Array, size: int, name: str = "indices") -> None:
    """Require that every element of a vector is in [0, size)."""
    if len(indices) == 0:
        return
    low, high = arrays.extremes(arrays.native(indices))
    if low < 0 or high >= size:
        bad = low if low < 0 else high
        raise ValueError(f"{name} holds the index {bad}, which is out of range for size {size}")
