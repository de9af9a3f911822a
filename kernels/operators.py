"""A graph's product as an operator that `torch.compile` keeps whole.

An operator takes only tensors and scalars, so it is given a handle, by which it finds the matrix
with all its plans. Planning reads sizes on the host, which a CUDA graph must not capture.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from trigraph.kernels.autograd import entry_products, product_like
from trigraph.kernels.calls import public_call
from trigraph.kernels.tracing import Handle

_TAGS = (torch.Tag.cudagraph_unsafe,)


@torch.compiler.assume_constant_result
def before_tracing(prepare: Callable[[], None]) -> None:
    """Call `prepare` while the caller is being traced, and leave it out of the trace."""
    prepare()


@torch.library.custom_op("trigraph::product", mutates_args=(), tags=_TAGS)
def product(x: Tensor, tracked: Tensor | None, handle: Tensor, transposed: bool) -> Tensor:
    """`tracked` is the matrix's own values. They are here only to receive their gradient."""
    return _product(x, Handle.behind(handle), transposed)


@public_call
def _product(x: Tensor, held: Handle, transposed: bool) -> Tensor:
    backend = held.backend_for(held.csr, x.shape[1] if x.ndim == 2 else 1)
    csr = backend.adopt(held.csr)
    with torch.no_grad():
        csr = backend.transposed(csr) if transposed and not held.symmetric else csr
        out = product_like(csr, x, backend, held.symmetric)
    return out.clone() if out.storage_offset() else out.contiguous()


@torch.library.custom_op("trigraph::product_backward", mutates_args=(), tags=_TAGS)
def _by_entry(grad: Tensor, x: Tensor, tracked: Tensor, handle: Tensor) -> Tensor:
    csr, dtype = Handle.behind(handle).csr.as_tensors(), torch.promote_types(x.dtype, torch.float32)
    return entry_products(csr, grad.to(csr.device, dtype), x.to(csr.device, dtype)).to(tracked)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, tracked, handle, _ = inputs
    ctx.save_for_backward(None if tracked is None else x, tracked, handle)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, tracked, handle = ctx.saved_tensors
    grad_x = product(grad, None, handle, True) if ctx.needs_input_grad[0] else None
    grad_values = _by_entry(grad, x, tracked, handle) if ctx.needs_input_grad[1] else None
    return grad_x, grad_values, None, None


product.register_fake(lambda x, *_: x.new_empty(x.shape))
product.register_autograd(_backward, setup_context=_remember)
_by_entry.register_fake(lambda grad, x, tracked, _: tracked.new_empty(tracked.shape))
