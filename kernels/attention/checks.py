"""Validation for attention and dropout. `torch.compile` traces all of it."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch import Tensor

from trigraph.kernels import checks
from trigraph.kernels.row_terms import REAL_TYPES


def probability(name: str, value: Any) -> float:
    if not 0 <= (number := checks.finite_number(name, value)) <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")
    return number


def seed_on(device: torch.device, seed: Any, p: float) -> Tensor | None:
    """The seed's 64 bits on the device, or None if nothing is dropped.

    Without a seed, torch's generator draws one, so `torch.manual_seed` and checkpointing work.
    """
    if seed is None:
        return torch.randint(2**63 - 1, (), device=device) if p else None
    # torch.compile keeps a plain int as a variable, unless it is indexed. Its variables are signed.
    if type(seed) is not int or seed < 0:
        seed = checks.whole_number("seed", seed)
    if seed >= 2**64:
        raise ValueError(f"seed must be below 2**64, not {seed}")
    signed = operator.index(seed) - 2**64 if seed >= 2**63 else seed
    return torch.full((), signed, dtype=torch.int64, device=device) if p else None


def operands(**tensors: Tensor) -> list[Tensor]:
    """q, k and perhaps v, each as (length, heads, dim) and in the type that autocast asks for."""
    for name, tensor in tensors.items():
        checks.check_tensor(name, tensor, REAL_TYPES, None)
    device = checks.same_device(**tensors)
    q, k, *rest = found = list(tensors.values())
    v = rest[0] if rest else k
    if q.ndim not in (2, 3) or k.shape[1:] != q.shape[1:] or v.shape[:-1] != k.shape[:-1]:
        raise ValueError(
            "expected the shapes (length, heads, dim) or (length, dim), with the same heads in "
            "all, the same dim in q and k, and the same length in k and v, but "
            + ", ".join(f"{name} is {tuple(x.shape)}" for name, x in tensors.items())
        )
    if q.shape[-1] == 0 or v.shape[-1] == 0:
        raise ValueError("the size of a head, which is the last axis, must be at least 1")
    if device.type in ("cpu", "cuda") and torch.is_autocast_enabled(device.type):
        low = torch.get_autocast_dtype(device.type)
        found = [x if x.dtype == torch.float64 else x.to(low) for x in found]
    if any(x.dtype != found[0].dtype for x in found):
        types = ", ".join(f"{name} is {x.dtype}" for name, x in tensors.items())
        raise TypeError(f"the tensors must have one type, but {types}")
    return [x if x.ndim == 3 else x[:, None] for x in found]


def positive_scale(q: Tensor, scale: Any) -> tuple[Tensor, float]:
    """Queries and a positive scale that give the same scores.

    The kernels subtract the largest product before they scale, which is exact at any magnitude.
    """
    if scale is None:
        return q, 1 / math.sqrt(q.shape[-1])
    number = checks.finite_number("scale", scale)
    if abs(number) < 1e-30:
        return q * number, 1.0
    if abs(number) > 1e38 and q.dtype != torch.float64:
        raise ValueError(f"scale must be at most 1e38 in size for {q.dtype} scores, not {scale}")
    return (q, number) if number > 0 else (-q, -number)
