"""Seeded dropout. `fallback.dropout` defines the stream.

Data: a flat tensor. A program owns one block of it. The local primitive is a Philox call for every
four elements, and nothing crosses blocks. It moves each element in and out once, and no mask.
"""

from __future__ import annotations

import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.attention.fallback.dropout import Dropout
from trigraph.kernels.gpu.launch import aligned_kernel, batch, launch

BLOCK = 4096
WARPS = 8


@triton.jit
def _survives(word: tl.tensor, cutoff: tl.tensor) -> tl.tensor:
    return (word >> 1).to(tl.int32) > cutoff


@triton.jit
def _in_order(w0: tl.tensor, w1: tl.tensor, w2: tl.tensor, w3: tl.tensor) -> tl.tensor:
    """Each counter's four words side by side, along a last axis that is four times as long."""
    return tl.interleave(tl.interleave(w0, w2), tl.interleave(w1, w3))


@triton.jit
def _edge_words(
    seed_ptr: tl.tensor, query: tl.tensor, group: tl.tensor, head: tl.tensor
) -> tl.tuple:
    zero = (query * 0 + group * 0).to(tl.uint32)
    c0, c1, c2 = zero + group.to(tl.uint32), zero + query.to(tl.uint32), zero + head.to(tl.uint32)
    return tl.philox(tl.load(seed_ptr), c0, c1, c2, zero + 1)


@triton.jit
def keeps_edges(
    seed_ptr: tl.tensor, cutoff: tl.tensor, query: tl.tensor, key: tl.tensor, head: tl.tensor
) -> tl.tensor:
    """Which of these attention weights survive."""
    w0, w1, w2, w3 = _edge_words(seed_ptr, query, key >> 2, head)
    odd = (key & 1) != 0
    return _survives(tl.where((key & 2) != 0, tl.where(odd, w3, w2), tl.where(odd, w1, w0)), cutoff)


@triton.jit
def keeps_tile(
    seed_ptr: tl.tensor,
    cutoff: tl.tensor,
    first_query: tl.tensor,
    first_key: tl.tensor,
    head: tl.tensor,
    TILE: tl.constexpr,
) -> tl.tensor:
    """The same for a square of queries by keys, at a quarter of the cost."""
    query = first_query + tl.arange(0, TILE)[:, None]
    group = (first_key >> 2) + tl.arange(0, TILE // 4)[None, :]
    w0, w1, w2, w3 = _edge_words(seed_ptr, query, group, head)
    return _survives(_in_order(w0, w1, w2, w3), cutoff)


@aligned_kernel("x_ptr", "out_ptr")
def _drop(
    x_ptr: tl.tensor,
    seed_ptr: tl.tensor,
    out_ptr: tl.tensor,
    cutoff: tl.int32,
    boost: tl.float64,
    size: tl.int64,
    first: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    wide: tl.constexpr = tl.float64 if x_ptr.dtype.element_ty == tl.float64 else tl.float32
    base = tl.program_id(0).to(tl.int64) * BLOCK
    offs = tl.arange(0, BLOCK)
    # A mask of unknown length would split the 16-byte accesses, so only the last block has one.
    whole = base + BLOCK <= size
    if whole:  # noqa: SIM108
        x = tl.load(x_ptr + base + offs)
    else:
        x = tl.load(x_ptr + base + offs, offs < size - base)
    counter = first + (base >> 2) + tl.arange(0, BLOCK // 4)
    w0, w1, w2, w3 = tl.randint4x(tl.load(seed_ptr), counter)
    keep = _survives(_in_order(w0, w1, w2, w3), cutoff)
    out = tl.where(keep, x.to(wide) * tl.full((), boost, wide), 0).to(x.dtype)
    if whole:
        tl.store(out_ptr + base + offs, out)
    else:
        tl.store(out_ptr + base + offs, out, offs < size - base)


def drop(x: Tensor, dropout: Dropout, out: Tensor, first: int = 0) -> None:
    """See `fallback.dropout.drop`."""
    block = BLOCK * batch(4)
    launch(
        _drop, -(-x.numel() // block),
        x, dropout.seed, out, dropout.cutoff, dropout.boost, x.numel(), first,
        BLOCK=block, num_warps=WARPS,
    )  # fmt: skip
