"""Gradients of a product, and gradients that refuse to be differentiated again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.calls import public_call
from trigraph.kernels.csr import Csr

Gradients = tuple[Tensor | None, ...]


def first_order(name: str, backward: Callable[[], Gradients], *sources: Tensor) -> Gradients:
    """What `backward` returns, joined to `sources` by a step that has no derivative.

    The sources are the incoming gradient and the saved output, which leads to every input.
    torch's `once_differentiable` objects only if the incoming gradient has a history. Under a loss
    that is linear in the output it has none, and every second derivative then comes out as 0.
    """
    return _Final.apply(name, backward, *sources) if torch.is_grad_enabled() else backward()


class _Final(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, backward: Callable[[], Gradients], *_: Tensor) -> Gradients:
        ctx.operation = name
        return backward()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise NotImplementedError(f"{ctx.operation} has no second derivatives")


def differentiable_product(
    csr: Csr, x: Tensor, backend: Backend, symmetric: bool = False
) -> Tensor:
    """`csr @ x` in the type of `x`, with gradients for `x` and for tracked values."""
    if not (torch.is_grad_enabled() and (x.requires_grad or csr.tracked is not None)):
        return _multiply(csr, x, backend)
    return _Multiply.apply(x, csr.tracked, csr, backend, symmetric)


def product_like(csr: Csr, x: Tensor, backend: Backend, symmetric: bool) -> Tensor:
    """The same for floats of any width on any device. The result has the type and place of `x`."""
    wide = arrays.cast(x, "float32" if x.itemsize < 8 else "float64").to(csr.device)
    return arrays.cast(differentiable_product(csr, wide, backend, symmetric), x.dtype).to(x.device)


def _multiply(csr: Csr, x: Tensor, backend: Backend) -> Tensor:
    x = x.detach().resolve_neg().contiguous()
    return (
        backend.multiply(csr, x)
        if backend.takes_tensors
        else torch.from_numpy(backend.multiply(csr, x.numpy()))
    )


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, tracked: Tensor | None, csr: Csr, *how: Any) -> Tensor:
        ctx.csr, ctx.how = csr, how
        if tracked is not None:
            ctx.save_for_backward(x, tracked)
        out = _multiply(csr, x, how[0])
        return out.clone() if out._is_view() else out  # The caller may write to it.

    @staticmethod
    @public_call
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        csr, (backend, symmetric) = ctx.csr, ctx.how
        grad_x = grad_values = None
        if ctx.needs_input_grad[0]:
            back = csr if symmetric else backend.transposed(csr)
            if not symmetric and csr.tracked is not None and torch.is_grad_enabled():
                back = back.with_values(tracked_by_column(csr))
            grad_x = differentiable_product(back, grad, *ctx.how)
        if ctx.needs_input_grad[1]:
            grad_values = entry_products(csr.as_tensors(), grad, ctx.saved_tensors[0])
        return grad_x, grad_values, None, None, None


def tracked_by_column(csr: Csr) -> Tensor:
    """The tracked values in the order of the transpose."""
    assert csr.tracked is not None
    return csr.tracked[arrays.to_tensor(csr.indices).argsort(stable=True)]


def entry_products(csr: Csr, left: Tensor, right: Tensor) -> Tensor:
    """For each entry (i, j), the dot product of `left[i]` and `right[j]`, a piece at a time."""
    if left.ndim == 1:
        left, right = left[:, None], right[:, None]
    piece = max((1 << 24) // max(left.shape[1], 1), 1)
    pairs = zip(csr.rows().split(piece), csr.indices.split(piece), strict=True)
    return torch.cat([(left[rows] * right[columns]).sum(1) for rows, columns in pairs])
