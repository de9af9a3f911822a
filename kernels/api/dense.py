"""Reductions, scans and top-k along the last axis of a dense tensor.

None records gradients, and each gives the same bits on every run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable

import numpy as np
import torch  # noqa: F401 (for the examples)
from torch import Tensor

from trigraph.kernels import arrays, checks
from trigraph.kernels.api.operands import backend_for, on_tensors, operand
from trigraph.kernels.backend import Backend
from trigraph.kernels.calls import public_call
from trigraph.kernels.row_terms import NUMBER_TYPES, padded, result_type, worst

# A maximum needs no wide accumulator, so torch's own is as good until a launch's cost fades.
_MAX_IN_TORCH = 1 << 25

# What to call for each kind of matrix on a GPU that has been seen. Checking and choosing take
# several times as long as a small matrix does.
_direct: dict[Hashable, Callable[[Tensor], Tensor]] = {}
_KEPT = 1024


@public_call
def row_sum(a: Tensor, *, backend: str | None = None) -> Tensor:
    """The sum along the last axis, added in 64 bits (in float32 for 16-bit floats).

    Args:
        a: float16, bfloat16, float32, float64, int32 or int64, with any shape and strides.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        The sums, without gradients: int64 for integers, and else in the type of `a`.

    Raises:
        TypeError: `a` is not a dense tensor of those types.
        ValueError: `a` has no axis, or the backend cannot run.

    Cost: one pass over `a`.

    >>> row_sum(torch.tensor([[1.0, 2.0], [3.0, 4.0]]))
    tensor([3., 7.])
    """
    return _along_rows(a, "sum", False, backend)


@public_call
def row_max(a: Tensor, *, backend: str | None = None) -> Tensor:
    """The largest value along the last axis, or NaN if there is one.

    Args:
        a: float16, bfloat16, float32, float64, int32 or int64, with any shape and strides.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        The maxima, without gradients. A row of width 0 gives -inf, or the smallest integer.

    Raises:
        TypeError: `a` is not a dense tensor of those types.
        ValueError: `a` has no axis, or the backend cannot run.

    Cost: one pass over `a`.

    >>> row_max(torch.tensor([[1, 5], [4, 2]]))
    tensor([5, 4])
    """
    return _along_rows(a, "max", False, backend)


@public_call
def cumsum(a: Tensor, *, backend: str | None = None) -> Tensor:
    """Running sums along the last axis, added in 64 bits (in float32 for 16-bit floats).

    Args:
        a: float16, bfloat16, float32, float64, int32 or int64, with any shape and strides.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        A tensor of the same shape, without gradients: int64 for integers, else in the type of `a`.

    Raises:
        TypeError: `a` is not a dense tensor of those types.
        ValueError: `a` has no axis, or the backend cannot run.

    Cost: one pass over `a`, or two on a GPU if the rows are few and long.

    >>> cumsum(torch.tensor([1.0, 2.0, 3.0]))
    tensor([1., 3., 6.])
    """
    return _along_rows(a, "sum", True, backend)


@public_call
def cummax(a: Tensor, *, backend: str | None = None) -> Tensor:
    """Running maxima along the last axis, which are NaN from the first NaN on.

    Args:
        a: float16, bfloat16, float32, float64, int32 or int64, with any shape and strides.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        A tensor like `a`, without gradients. Unlike `torch.cummax`, it gives no positions.

    Raises:
        TypeError: `a` is not a dense tensor of those types.
        ValueError: `a` has no axis, or the backend cannot run.

    Cost: one pass over `a`, or two on a GPU if the rows are few and long.

    >>> cummax(torch.tensor([2, 1, 3]))
    tensor([2, 2, 3])
    """
    return _along_rows(a, "max", True, backend)


@on_tensors
def row_topk(
    a: Tensor, k: int, *, largest: bool = True, backend: str | None = None
) -> tuple[Tensor, Tensor]:
    """The k largest (or smallest) values along the last axis.

    Args:
        a: float16, bfloat16, float32, float64, int32 or int64, with any shape and strides.
        k: how many to keep of each row.
        largest: False keeps the smallest.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        The values and their int64 positions, best first and without gradients. Among equals the
        lowest position wins, and NaN is above every number. Past the row's width, the position is
        -1 and the value is the worst of the type, such as -inf.

    Raises:
        TypeError: `a` is not a dense tensor of those types.
        ValueError: `a` has no axis, `k` is negative, or the backend cannot run.

    Cost: at most O(k) for each element. For a large k, each row is sorted instead.

    >>> row_topk(torch.tensor([-math.inf, -math.inf, 3.0]), 4)[1]
    tensor([ 2,  0,  1, -1])
    """
    k = checks.check_ranking(k, largest)
    rows, chosen = _rows(a, backend)
    if k and rows.numel():
        found = chosen.row_topk(operand(rows, chosen), min(k, rows.shape[1]), bool(largest))
        best, positions = map(arrays.to_tensor, found)
    else:
        best = rows.new_empty((rows.shape[0], 0))
        positions = best.long()
    shape = *a.shape[:-1], k
    best = padded(best.to(a.dtype), k, worst(a.dtype, largest))
    return best.view(shape), padded(positions, k, -1).view(shape)


def _along_rows(a: Tensor, op: str, scanning: bool, backend: str | None) -> Tensor:
    plain = type(a) is Tensor and a.is_cuda and not (a.requires_grad or a.is_neg())
    key = (a.shape, a.dtype, a.device, a.layout, op, scanning, backend) if plain else None
    if direct := _direct.get(key):
        return direct(a)
    with np.errstate(all="ignore"):
        rows, chosen = _rows(a, backend, op == "max" and not scanning)
        dtype, shape = result_type(op, a.dtype), tuple(a.shape if scanning else a.shape[:-1])
        if not rows.numel():
            return arrays.full(shape, arrays.identity(op, a.dtype), dtype, a)
        given = operand(rows, chosen)
        primitive = chosen.row_scan if scanning else chosen.row_reduce
        out = arrays.to_tensor(primitive(given, op, result_type(op, given.dtype)))
    if plain and a.ndim == 2:
        if len(_direct) >= _KEPT:
            _direct.clear()
        _direct[key] = lambda a: primitive(a, op, dtype).contiguous()
    return arrays.cast(out.reshape(shape), dtype)


def _rows(a: Tensor, backend: str | None, maximum: bool = False) -> tuple[Tensor, Backend]:
    """`a` as a matrix, and the backend for it."""
    checks.check_tensor("a", a, NUMBER_TYPES, None)
    if a.ndim == 0:
        raise ValueError("a must have at least one axis, but is a scalar")
    rows = a if a.ndim == 2 else a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
    in_torch = maximum and (a.is_cpu or a.numel() < _MAX_IN_TORCH)
    return rows, backend_for(a, 0 if in_torch else a.numel(), backend)
