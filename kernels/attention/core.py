"""Softmax attention over a pattern, forward and backward, written once for rows and for blocks.

For the products s = q . k of one query, with their maximum m and rate = scale * log2(e):

    p = 2 ** ((s - m) * rate - log_total)    out = sum(keep * boost * p * v)
    ds = p * (keep * boost * (grad . v) - delta) * scale    delta = grad . out

Forward keeps m and log_total for each query and head (`stats`), and backward makes p again from
them. They are not added into one logarithm, which would lose digits when scores are large. Backward
walks the pattern for dq and its transpose for dk and dv, so each sum has one owner and no atomics.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from trigraph.kernels.attention.backend import AttentionBackend, Passes
from trigraph.kernels.attention.blocks import Blocks
from trigraph.kernels.attention.fallback.dropout import Dropout
from trigraph.kernels.attention.rows import RowTiles
from trigraph.kernels.autograd import first_order
from trigraph.kernels.calls import public_call

# The widest head that the Triton block kernels take.
WIDEST_BLOCK_HEAD = 128


class Operands(NamedTuple):
    """Contiguous (length, heads, dim) tensors of one type, and a positive scale."""

    q: Tensor
    k: Tensor
    v: Tensor
    scale: float
    dropout: Dropout

    @property
    def rate(self) -> float:
        return self.scale * math.log2(math.e)


class Pattern(NamedTuple):
    """Who sees whom, and what runs it. Only the backward pass asks for the transpose."""

    plan: RowTiles | Blocks
    transposed: Callable[[], RowTiles | Blocks]
    backend: AttentionBackend

    @property
    def passes(self) -> Passes[Any]:
        return self.backend.blocks if isinstance(self.plan, Blocks) else self.backend.rows


def empty_results(q: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Room for the output and the stats."""
    wide = torch.promote_types(q.dtype, torch.float32)
    return v.new_empty((*q.shape[:2], v.shape[2])), q.new_empty((*q.shape[:2], 2), dtype=wide)


def forward(pattern: Pattern, given: Operands) -> tuple[Tensor, Tensor]:
    out, stats = empty_results(given.q, given.v)
    if out.numel():
        pattern.passes.attend(pattern.plan, given, out, stats)
    return out, stats


@public_call
def backward(
    pattern: Pattern, given: Operands, out: Tensor, stats: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = (x.new_empty(x.shape) for x in (given.q, given.k, given.v))
    if not (dq.numel() and dk.numel()):
        return dq.zero_(), dk.zero_(), dv.zero_()
    grad, delta = grad.contiguous(), stats.new_empty(stats.shape[:2])
    pattern.passes.query_gradient(pattern.plan, given, out, grad, stats, delta, dq)
    pattern.passes.key_gradients(pattern.transposed(), given, grad, stats, delta, dk, dv)
    return dq, dk, dv


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: Dropout, pattern: Pattern
    ) -> Tensor:
        out, stats = forward(pattern, Operands(q, k, v, scale, dropout))
        ctx.save_for_backward(q, k, v, out, stats)
        ctx.options = scale, dropout, pattern
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out, stats = ctx.saved_tensors
        scale, dropout, pattern = ctx.options
        gradients = partial(backward, pattern, Operands(q, k, v, scale, dropout), out, stats, grad)
        return *first_order("attention", gradients, grad, out), None, None, None


def attend(
    pattern: Pattern, q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: Dropout
) -> Tensor:
    """Differentiable attention, for validated operands."""
    return _Attention.apply(q.contiguous(), k.contiguous(), v.contiguous(), scale, dropout, pattern)
