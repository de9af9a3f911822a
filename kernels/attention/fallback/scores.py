"""The products of listed blocks in plain torch."""

from __future__ import annotations

import torch
from torch import Tensor

from trigraph.kernels.attention.blocks import BITS_AT_ONCE, BlockLayout, unpack


def scores(q: Tensor, k: Tensor, layout: BlockLayout, fill: float, out: Tensor) -> None:
    """Write all of `out`, which is (heads, query blocks, slots, block, block).

    The tensors are contiguous. In `layout`, exactly the unused slots have the id -1, and every
    slot has a mask, of which number 0 is the full one.
    """
    out.fill_(fill)
    size = layout.block
    within = torch.arange(size, device=q.device)
    used = torch.nonzero(layout.kv_block_ids >= 0)
    for part in used.split(max(BITS_AT_ONCE // (size * q.shape[1] * max(size, q.shape[2])), 1)):
        rows, slots = part.T
        query = rows[:, None] * size + within
        key = layout.kv_block_ids[rows, slots, None].long() * size + within
        left = q[query.clamp(max=q.shape[0] - 1)].to(out.dtype).permute(2, 0, 1, 3)
        right = k[key.clamp(max=k.shape[0] - 1)].to(out.dtype).permute(2, 0, 3, 1)
        allowed = unpack(layout.masks[layout.mask_ids[rows, slots]])
        allowed &= (query < q.shape[0])[:, :, None] & (key < k.shape[0])[:, None]
        # Autocast leaves alone an operation that is given its output.
        products = torch.matmul(left, right, out=out.new_empty((q.shape[1], *allowed.shape)))
        out[:, rows, slots] = products.masked_fill_(~allowed, fill)
