"""Validation at the public boundary. Code behind it trusts what it is given."""

from __future__ import annotations

import math
import numbers
import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trigraph.kernels.memory import suits_numpy

INDEX_TYPES = (torch.int32, torch.int64)
FLOAT_TYPES = (torch.float32, torch.float64)


def real_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def finite_number(name: str, value: Any) -> float:
    if not -math.inf < (number := real_number(name, value)) < math.inf:
        raise ValueError(f"{name} must be finite, not {value}")
    return number


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """Return `value` as an int of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if (number := operator.index(value)) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def check_tensor(name: str, value: Any, dtypes: tuple[torch.dtype, ...], ndim: int | None) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a torch tensor, not {type(value).__name__}")
    if value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not {value.layout}")
    if value.dtype not in dtypes:
        names = " or ".join(str(dtype).removeprefix("torch.") for dtype in dtypes)
        raise TypeError(f"{name} must be {names}, not {value.dtype}")
    if ndim is not None and value.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but has shape {tuple(value.shape)}")


def same_device(**tensors: Tensor | None) -> torch.device:
    devices = {name: tensor.device for name, tensor in tensors.items() if tensor is not None}
    if len(set(devices.values())) > 1:
        where = ", ".join(f"{name} on {device}" for name, device in devices.items())
        raise ValueError(f"the tensors must be on one device, but there is {where}")
    return next(iter(devices.values()))


def check_indptr(indptr: Tensor, entries: int) -> None:
    """Require that `indptr` rises from 0 to `entries` and never falls."""
    if indptr.shape[0] == 0:
        raise ValueError("indptr is empty; it needs one element more than there are rows")
    if indptr.is_cpu:
        offsets = indptr.numpy()
        first, last, fell = offsets[0], offsets[-1], np.any(offsets[1:] < offsets[:-1])
    else:
        facts = indptr[0], indptr[-1], (indptr[1:] < indptr[:-1]).any()
        first, last, fell = torch.stack(facts).tolist()
    if first != 0:
        raise ValueError(f"indptr must start at 0, not at {first}")
    if fell:
        row = first_true(indptr[1:] < indptr[:-1])
        start, end = indptr[row : row + 2].tolist()
        raise ValueError(f"indptr must not decrease, but goes from {start} to {end} in row {row}")
    if last != entries:
        raise ValueError(f"indptr must end at the number of entries, {entries}, not at {last}")


def check_indices(indices: Tensor, size: int, name: str = "indices") -> None:
    """Require that every index is in [0, size)."""
    if indices.numel() == 0:
        return
    low, high = extremes(indices)
    if low < 0 or high >= size:
        bad = low if low < 0 else high
        raise ValueError(f"{name} holds the index {bad}, which is out of range for size {size}")


def extremes(tensor: Tensor) -> list[Any]:
    """The least and the greatest element of a tensor that has some. Both are NaN if any is."""
    if suits_numpy(tensor):
        values = tensor.numpy()
        return [values.min().item(), values.max().item()]
    return torch.stack(tuple(torch.aminmax(tensor.detach()))).tolist()


def first_true(mask: Tensor) -> int:
    """The position of the first True in a vector that has one."""
    return int(mask.view(torch.uint8).argmax())
