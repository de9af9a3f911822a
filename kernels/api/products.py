"""Products of a CSR matrix with dense vectors and blocks."""

from __future__ import annotations

import torch
from torch import Tensor

from trigraph.kernels import checks
from trigraph.kernels.api.operands import backend_for, on_tensors
from trigraph.kernels.autograd import differentiable_product
from trigraph.kernels.csr import Csr


@on_tensors
def spmv(
    indptr: Tensor,
    indices: Tensor,
    values: Tensor | None,
    x: Tensor,
    *,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Tensor:
    """Multiply a CSR matrix by the vector `x`, with the same bits on every run.

    Args:
        indptr: int32 or int64 row offsets, rising from 0 to `len(indices)`.
        indices: int32 or int64 columns in `range(len(x))`. Rows may be unsorted or repeat one.
        values: float32 or float64, one for each index, or None for ones.
        x: a float32 or float64 vector.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, torch finishes the rows with more entries than this (4,096).

    Returns:
        One sum for each row, in float64 if `x` or `values` is, and else in float32. It
        carries gradients to `x` and `values`.

    Raises:
        TypeError: an argument is not a dense tensor of those types.
        ValueError: `indptr` is broken, a column is out of range, or the devices differ.

    Cost: O(rows + entries). Each call validates the matrix and plans its tiles, which takes longer
    than the product. `Graph @ x` does both once.

    >>> spmv(torch.tensor([0, 2, 3]), torch.tensor([0, 1, 1]), None, torch.tensor([1.0, 2.0]))
    tensor([3., 2.])
    """
    return _public_product(indptr, indices, values, x, 1, backend, hub_threshold)


@on_tensors
def spmm(
    indptr: Tensor,
    indices: Tensor,
    values: Tensor | None,
    x: Tensor,
    *,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Tensor:
    """Multiply a CSR matrix by the (n, k) block `x`, in one sweep.

    Args:
        indptr, indices, values, backend, hub_threshold: as for `spmv`.
        x: a float32 or float64 matrix, with a row for each column of the CSR matrix.

    Returns:
        k sums for each row, in float64 if `x` or `values` is, and else in float32. It carries
        gradients to `x` and `values`.

    Raises:
        TypeError, ValueError: as for `spmv`.

    Cost: O(k * (rows + entries)), and the same validation and planning as for `spmv`.

    >>> spmm(torch.tensor([0, 2]), torch.tensor([0, 1]), torch.tensor([2.0, 3.0]), torch.eye(2))
    tensor([[2., 3.]])
    """
    return _public_product(indptr, indices, values, x, 2, backend, hub_threshold)


def _public_product(
    indptr: Tensor,
    indices: Tensor,
    values: Tensor | None,
    x: Tensor,
    ndim: int,
    backend: str | None,
    hub_threshold: int | None,
) -> Tensor:
    checks.check_tensor("x", x, checks.FLOAT_TYPES, ndim)
    csr = _validated(indptr, indices, values, x)
    dtype = x.dtype if values is None else torch.promote_types(x.dtype, values.dtype)
    chosen = backend_for(x, csr.nnz * x[:1].numel(), backend, hub_threshold)
    return differentiable_product(chosen.adopt(csr), x.to(dtype), chosen)


def _validated(indptr: Tensor, indices: Tensor, values: Tensor | None, x: Tensor) -> Csr:
    checks.check_tensor("indptr", indptr, checks.INDEX_TYPES, 1)
    checks.check_tensor("indices", indices, checks.INDEX_TYPES, 1)
    if values is not None:
        checks.check_tensor("values", values, checks.FLOAT_TYPES, 1)
        if values.shape != indices.shape:
            raise ValueError(f"there are {len(indices)} indices but {len(values)} values")
        values = values.resolve_neg().contiguous()
    checks.same_device(indptr=indptr, indices=indices, values=values, x=x)
    checks.check_indptr(indptr, indices.shape[0])
    checks.check_indices(indices, x.shape[0])
    return Csr(indptr.long().contiguous(), indices.contiguous(), values, x.shape[0])
