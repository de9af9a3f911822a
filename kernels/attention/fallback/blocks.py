"""Attention over blocks in plain torch. `fallback.row_attention` has the contract."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

from trigraph.kernels.attention.blocks import Blocks, unpack
from trigraph.kernels.attention.core import Operands
from trigraph.kernels.attention.fallback.patches import Patches, batches


def attend(blocks: Blocks, given: Operands, out: Tensor, stats: Tensor) -> None:
    for patches, inside in _patches(blocks, given, out, stats):
        _put(patches, inside, patches.attend(given), out, stats)


def query_gradient(
    blocks: Blocks,
    given: Operands,
    out: Tensor,
    grad: Tensor,
    stats: Tensor,
    delta: Tensor,
    dq: Tensor,
) -> None:
    for patches, inside in _patches(blocks, given, dq, delta):
        _put(patches, inside, patches.query_gradient(given, out, grad, stats), dq, delta)


def key_gradients(
    blocks: Blocks,
    given: Operands,
    grad: Tensor,
    stats: Tensor,
    delta: Tensor,
    dk: Tensor,
    dv: Tensor,
) -> None:
    for patches, inside in _patches(blocks, given, dk, dv):
        _put(patches, inside, patches.key_gradients(given, grad, stats, delta), dk, dv)


def _put(patches: Patches, inside: Tensor, results: tuple[Tensor, ...], *outputs: Tensor) -> None:
    for values, out in zip(results, outputs, strict=True):
        out.index_copy_(0, patches.own[inside], values[inside].to(out.dtype))


def _patches(blocks: Blocks, given: Operands, *outputs: Tensor) -> Iterator[tuple[Patches, Tensor]]:
    """Batches of block rows, and which of their nodes exist. It zeroes the outputs first."""
    for out in outputs:
        out.zero_()
    size, (height, width) = blocks.size, blocks.shape
    within = torch.arange(size, device=blocks.order.device)
    order = blocks.order.long()
    counts = blocks.indptr.diff()[order]
    cost = size * given.q.shape[1] * max(given.q.shape[2], given.v.shape[2], size)
    for part, longest in batches(counts, cost):
        slots, count = torch.arange(longest, device=order.device), counts[part, None]
        entries = blocks.indptr[order[part], None] + torch.minimum(slots, count - 1)
        masks = blocks.masks[blocks.mask_ids[entries]] * (slots < count)[..., None, None]
        own = order[part, None] * size + within
        other = (blocks.columns[entries, None].long() * size + within).flatten(1)
        allowed = unpack(masks).transpose(1, 2).flatten(2)
        yield Patches(own.clamp(max=height - 1), other.clamp_(max=width - 1), allowed), own < height
