"""Reductions, scans and top-k over the rows of a CSR matrix.

Each call validates `indptr` and plans its tiles. None records gradients, and each gives the same
bits on every run.
"""

from __future__ import annotations

import torch  # noqa: F401 (for the examples)
from torch import Tensor

from trigraph.kernels import arrays, checks
from trigraph.kernels.api.operands import backend_for, on_tensors, operand
from trigraph.kernels.arrays import Array
from trigraph.kernels.generic.segments import Segments
from trigraph.kernels.row_terms import (
    NUMBER_TYPES,
    REAL_TYPES,
    Ranking,
    padded,
    result_type,
    widened,
    worst,
)


@on_tensors
def segment_sum(
    indptr: Tensor, values: Tensor, *, backend: str | None = None, hub_threshold: int | None = None
) -> Tensor:
    """The sum of each row `values[indptr[i]:indptr[i + 1]]`, added in 64 bits.

    Args:
        indptr: int32 or int64 row offsets, rising from 0 to `len(values)`.
        values: a vector of float16, bfloat16, float32, float64, int32 or int64.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a row with more entries than this (4,096) is split.

    Returns:
        One sum for each row, without gradients: int64 for integers, else in the type of `values`.
        An empty row gives 0.

    Raises:
        TypeError: an argument is not a dense tensor of those types.
        ValueError: `indptr` is broken, or the tensors are on different devices.

    Cost: O(rows + values). Each call checks `indptr` and plans anew, which can take the longest.

    >>> segment_sum(torch.tensor([0, 2, 2, 3]), torch.tensor([1.0, 2.0, 5.0]))
    tensor([3., 0., 5.])
    """
    return _reduce("sum", values, *_plan(indptr, values, backend, hub_threshold))


@on_tensors
def segment_max(
    indptr: Tensor, values: Tensor, *, backend: str | None = None, hub_threshold: int | None = None
) -> Tensor:
    """The largest value of each row `values[indptr[i]:indptr[i + 1]]`, or NaN if it holds one.

    Args:
        indptr: int32 or int64 row offsets, rising from 0 to `len(values)`.
        values: a vector of float16, bfloat16, float32, float64, int32 or int64.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a row with more entries than this (4,096) is split.

    Returns:
        One value for each row, without gradients. An empty row gives -inf, or the smallest integer.

    Raises:
        TypeError: an argument is not a dense tensor of those types.
        ValueError: `indptr` is broken, or the tensors are on different devices.

    Cost: O(rows + values). Each call checks `indptr` and plans anew, which can take the longest.

    >>> segment_max(torch.tensor([0, 2, 2, 3]), torch.tensor([1.0, 2.0, 5.0]))
    tensor([2., -inf, 5.])
    """
    return _reduce("max", values, *_plan(indptr, values, backend, hub_threshold))


@on_tensors
def segment_cumsum(
    indptr: Tensor, values: Tensor, *, backend: str | None = None, hub_threshold: int | None = None
) -> Tensor:
    """Running sums that restart at each row `values[indptr[i]:indptr[i + 1]]`, added in 64 bits.

    Args:
        indptr: int32 or int64 row offsets, rising from 0 to `len(values)`.
        values: a vector of float16, bfloat16, float32, float64, int32 or int64.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a row with more entries than this (4,096) is split.

    Returns:
        One sum for each value, without gradients: int64 for integers, else in the type of `values`.

    Raises:
        TypeError: an argument is not a dense tensor of those types.
        ValueError: `indptr` is broken, or the tensors are on different devices.

    Cost: O(rows + values). Each call checks `indptr` and plans anew, which can take the longest.

    >>> segment_cumsum(torch.tensor([0, 2, 4]), torch.tensor([1, 2, 5, 1]))
    tensor([1, 3, 5, 6])
    """
    plan, wide = _plan(indptr, values, backend, hub_threshold)
    return _tensor(
        plan.cumsum(wide, result_type("sum", wide.dtype)), result_type("sum", values.dtype)
    )


@on_tensors
def segment_softmax(
    indptr: Tensor, values: Tensor, *, backend: str | None = None, hub_threshold: int | None = None
) -> Tensor:
    """The softmax of each row `values[indptr[i]:indptr[i + 1]]`.

    Args:
        indptr: int32 or int64 row offsets, rising from 0 to `len(values)`.
        values: a vector of float16, bfloat16, float32 or float64. Finite ones of any size are safe.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a row with more entries than this (4,096) is split.

    Returns:
        A tensor like `values`, without gradients, in which -inf gets 0. As in `torch.softmax`, a
        row that holds NaN or +inf, or nothing but -inf, becomes NaN.

    Raises:
        TypeError: an argument is not a dense tensor of those types.
        ValueError: `indptr` is broken, or the tensors are on different devices.

    Cost: O(rows + values). Each call checks `indptr` and plans anew, which can take the longest.

    >>> segment_softmax(torch.tensor([0, 2, 3]), torch.tensor([7.0, 7.0, 1.0])).tolist()
    [0.5, 0.5, 1.0]
    """
    plan, wide = _plan(indptr, values, backend, hub_threshold, REAL_TYPES)
    return _tensor(plan.normalize(wide, "softmax"), values.dtype)


@on_tensors
def segment_topk(
    indptr: Tensor,
    values: Tensor,
    k: int,
    *,
    largest: bool = True,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The k largest (or smallest) values of each row `values[indptr[i]:indptr[i + 1]]`.

    Args:
        indptr: int32 or int64 row offsets, rising from 0 to `len(values)`.
        values: a vector of float16, bfloat16, float32, float64, int32 or int64.
        k: how many to keep of each row.
        largest: False keeps the smallest.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a row with more entries than this (4,096) is split.

    Returns:
        The values and their int64 positions within the row, both (rows, k), best first and without
        gradients. Among equals the lowest position wins, and NaN is above every number. A row
        shorter than k is padded with the position -1 and the worst value of the type, such as -inf.

    Raises:
        TypeError: an argument is not a dense tensor of those types.
        ValueError: `indptr` is broken, `k` is negative, or the tensors are on different devices.

    Cost: at most O(k) for each value, or two sorts for a large k. Each call checks `indptr` anew.

    >>> segment_topk(torch.tensor([0, 3, 4]), torch.tensor([5.0, 5.0, 7.0, 1.0]), 2)[1].tolist()
    [[2, 0], [0, -1]]
    """
    k = checks.check_ranking(k, largest)
    (plan, wide), pad = _plan(indptr, values, backend, hub_threshold), worst(values.dtype, largest)
    best, positions = plan.topk(Ranking(wide, min(k, plan.longest_row), bool(largest), pad))
    return padded(_tensor(best, values.dtype), k, pad), padded(arrays.to_tensor(positions), k, -1)


def _tensor(array: Array, dtype: object) -> Tensor:
    return arrays.cast(arrays.to_tensor(array), dtype)


def _reduce(op: str, values: Tensor, plan: Segments, wide: Array) -> Tensor:
    return _tensor(
        plan.reduce(wide, op, result_type(op, wide.dtype)), result_type(op, values.dtype)
    )


def _plan(
    indptr: Tensor,
    values: Tensor,
    backend: str | None,
    hub_threshold: int | None,
    dtypes: tuple[str, ...] = NUMBER_TYPES,
) -> tuple[Segments, Array]:
    """The plan, and the values as it takes them."""
    checks.check_tensor("indptr", indptr, checks.INDEX_TYPES, 1)
    checks.check_tensor("values", values, dtypes, 1)
    checks.same_device(indptr=indptr, values=values)
    checks.check_indptr(indptr, values.shape[0])
    chosen = backend_for(values, values.shape[0], backend, hub_threshold)
    offsets = operand(arrays.cast(indptr, "int64"), chosen)
    return chosen.plan_segments(offsets), widened(operand(values, chosen))
