"""Dropout that stores a seed in place of a mask."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from trigraph.kernels import checks
from trigraph.kernels.attention import checks as attention_checks
from trigraph.kernels.attention.backend import choose, refuse_host_backends
from trigraph.kernels.attention.fallback.dropout import Dropout
from trigraph.kernels.calls import public_call
from trigraph.kernels.row_terms import REAL_TYPES


@public_call
def dropout(x: Tensor, p: float, seed: int | None, *, backend: str | None = None) -> Tensor:
    """Zero each element with probability `p`, and scale the others by `1 / (1 - p)`.

    The mask is a function of the seed and of the element's offset in row-major order, and is the
    same for every type, device and backend.

    Args:
        x: a float16, bfloat16, float32 or float64 tensor.
        p: from 0, which returns `x` itself, to 1, which returns zeros.
        seed: an integer in `range(2**64)`, or None to draw one from torch's generator.
        backend: "triton" or "torch". The default suits the device and the size.

    Returns:
        A tensor like `x`, which carries its gradients.

    Raises:
        TypeError: `x` is not a dense tensor of those types.
        ValueError: `p` or `seed` is out of range, or the backend cannot run.

    Cost: one pass over `x`. No mask is stored: the backward pass makes it again from the seed.

    >>> dropout(torch.ones(8), 0.5, seed=1)
    tensor([2., 2., 2., 2., 2., 2., 0., 2.])
    """
    checks.check_tensor("x", x, REAL_TYPES, None)
    refuse_host_backends(backend)
    p = attention_checks.probability("p", p)
    key = attention_checks.seed_on(x.device, seed, p)
    if key is None:
        if not torch.compiler.is_compiling():
            choose(backend, x.device, 0)  # A backend that cannot run is an error.
        return x
    # The operator is for the compiler. Calling one costs several times as much as a function.
    return (_operator if torch.compiler.is_compiling() else _Function.apply)(x, key, p, backend)


def _drop(x: Tensor, seed: Tensor, p: float, backend: str | None) -> Tensor:
    chosen = choose(backend, x.device, x.numel())
    out = x.new_empty(x.shape)
    chosen.drop(x.contiguous(), Dropout.of(p, seed), out)
    return out


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor | None = None) -> None:
    _, seed, *ctx.options = inputs
    ctx.save_for_backward(seed)


class _Function(torch.autograd.Function):
    """Dropout is linear and diagonal, so it is its own gradient."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _remember(ctx, inputs)
        return _drop(*inputs)

    @staticmethod
    @public_call
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        drop = _Function.apply if torch.is_grad_enabled() else _drop
        return drop(grad, *ctx.saved_tensors, *ctx.options), None, None, None


_operator = torch.library.custom_op("trigraph::dropout", _drop, mutates_args=())
_operator.register_fake(lambda x, *_: x.new_empty(x.shape))
_operator.register_autograd(
    lambda ctx, grad: (_operator(grad, *ctx.saved_tensors, *ctx.options), None, None, None),
    setup_context=_remember,
)
