"""Attention over listed blocks. `fallback.row_attention` has the contract.

Data: blocks in CSR form, the full ones first in each row. A program owns one head of one tile of a
block row, and streams that row's blocks past it. The local primitive is the online softmax between
two `tl.dot`s. Nothing crosses programs. Each kernel is unrolled into two loops, so that full blocks
pay for no bit mask and no bounds check.
"""

from __future__ import annotations

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.attention.blocks import Blocks
from trigraph.kernels.attention.core import Operands
from trigraph.kernels.attention.gpu.dropout import keeps_tile
from trigraph.kernels.attention.gpu.parts import (
    LOG2_E,
    LOWEST,
    block_geometry,
    dot,
    load_vectors,
    loop,
    mask_bits,
    padded,
    store_vectors,
)
from trigraph.kernels.gpu.launch import aligned_kernel, launch

WARPS = 4

_vectors = aligned_kernel(
    "q_ptr", "k_ptr", "v_ptr", "out_ptr", "grad_ptr", "dq_ptr", "dk_ptr", "dv_ptr"
)


@triton.jit
def _claim(
    order_ptr: tl.tensor, indptr_ptr: tl.tensor, splits_ptr: tl.tensor, heads: tl.tensor,
    BLOCK: tl.constexpr, TILE: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """This program's first node and head, and the bounds of its two loops, counted in tiles."""
    PARTS: tl.constexpr = BLOCK // TILE
    tile = tl.program_id(0) // heads
    row = tl.load(order_ptr + tile // PARTS)
    start = tl.load(indptr_ptr + row).to(tl.int32) * PARTS
    split = tl.load(splits_ptr + row).to(tl.int32) * PARTS
    end = tl.load(indptr_ptr + row + 1).to(tl.int32) * PARTS
    return row * BLOCK + tile % PARTS * TILE, tl.program_id(0) % heads, (start, split, end)


@triton.jit
def _first_node(
    columns_ptr: tl.tensor, step: tl.tensor, BLOCK: tl.constexpr, TILE: tl.constexpr
) -> tl.tensor:
    return tl.load(columns_ptr + step // (BLOCK // TILE)) * BLOCK + step % (BLOCK // TILE) * TILE


@triton.jit
def _places(first: tl.tensor, head: tl.tensor, heads: tl.tensor, TILE: tl.constexpr) -> tl.tensor:
    return first.to(tl.int64) * heads + head + tl.arange(0, TILE).to(tl.int64) * heads


@triton.jit
def _load_pairs(ptr: tl.tensor, apart: tl.constexpr, mask: tl.tensor) -> tl.tuple:
    """Two values for each pointer, as two rows.

    With a value for each thread, the load is shared out. Every thread would repeat a shorter one.
    """
    first, second = tl.split(tl.load(ptr[:, None] + tl.arange(0, 2) * apart, mask[:, None], 0))
    return first[None, :], second[None, :]


@triton.jit
def _weights_again(
    below_top: tl.tensor, rate: tl.tensor, log_total: tl.tensor, OPERANDS: tl.constexpr
) -> tl.tensor:
    # A product of wide types is made of several, and its transpose may round to above the maximum.
    if OPERANDS.primitive_bitwidth > 16:
        below_top = tl.minimum(below_top, 0)
    return tl.exp2(below_top * rate - log_total)


@_vectors
def _attend(
    q_ptr: tl.tensor, k_ptr: tl.tensor, v_ptr: tl.tensor, out_ptr: tl.tensor, stats_ptr: tl.tensor,
    order_ptr: tl.tensor, indptr_ptr: tl.tensor, splits_ptr: tl.tensor, columns_ptr: tl.tensor,
    mask_ids_ptr: tl.tensor, masks_ptr: tl.tensor,
    seed_ptr: tl.tensor, cutoff: tl.int32, boost: tl.float64, scale: tl.float64,
    height: tl.int32, width: tl.int32, heads: tl.int32,
    DIM: tl.constexpr, WIDTH: tl.constexpr, V_DIM: tl.constexpr, V_WIDTH: tl.constexpr,
    BLOCK: tl.constexpr, TILE: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = stats_ptr.dtype.element_ty
    rate = tl.full((), scale, wide) * tl.full((), LOG2_E, wide)
    first, head, bounds = _claim(order_ptr, indptr_ptr, splits_ptr, heads, BLOCK, TILE)
    offs = tl.arange(0, TILE)
    own, inside = _places(first, head, heads, TILE), offs < height - first
    q = load_vectors(q_ptr, own[:, None], inside[:, None], DIM, WIDTH)
    top = tl.full((TILE,), LOWEST, wide)
    total = tl.zeros((TILE,), wide)
    out = tl.zeros((TILE, V_WIDTH), wide)
    for MASKED in tl.static_range(2):
        for step in loop(bounds[MASKED], bounds[MASKED + 1], num_stages=STAGES):
            key = _first_node(columns_ptr, step, BLOCK, TILE)
            other, there = _places(key, head, heads, TILE)[:, None], offs[:, None] < width - key
            k = load_vectors(k_ptr, other, there if MASKED else None, DIM, WIDTH)
            v = load_vectors(v_ptr, other, there if MASKED else None, V_DIM, V_WIDTH)
            scores = dot(q, tl.trans(k), tl.zeros((TILE, TILE), wide))
            if MASKED:
                mask_id = tl.load(mask_ids_ptr + step // (BLOCK // TILE))
                allowed = mask_bits(masks_ptr, mask_id, first, key, BLOCK, TILE)
                scores = tl.where(allowed, scores, float("-inf"))
            new_top = tl.maximum(top, tl.max(scores, 1))
            decay = tl.exp2((top - new_top) * rate)
            weights = tl.exp2((scores - new_top[:, None]) * rate)
            total = total * decay + tl.sum(weights, 1)
            if seed_ptr is not None:
                keep = keeps_tile(seed_ptr, cutoff, first, key, head, TILE)
                weights = tl.where(keep, weights, 0)
            out = dot(weights, v, out * decay[:, None])
            top = new_top
    total = tl.where(total == 0, 1, total)
    out *= (tl.full((), boost, wide) / total)[:, None]
    store_vectors(out_ptr, own[:, None], out, inside[:, None], V_DIM)
    tl.store(stats_ptr + own * 2, top, inside)
    tl.store(stats_ptr + own * 2 + 1, tl.log2(total), inside)


@_vectors
def _query_gradient(
    q_ptr: tl.tensor, k_ptr: tl.tensor, v_ptr: tl.tensor, out_ptr: tl.tensor, grad_ptr: tl.tensor,
    stats_ptr: tl.tensor, delta_ptr: tl.tensor, dq_ptr: tl.tensor,
    order_ptr: tl.tensor, indptr_ptr: tl.tensor, splits_ptr: tl.tensor, columns_ptr: tl.tensor,
    mask_ids_ptr: tl.tensor, masks_ptr: tl.tensor,
    seed_ptr: tl.tensor, cutoff: tl.int32, boost: tl.float64, scale: tl.float64,
    height: tl.int32, width: tl.int32, heads: tl.int32,
    DIM: tl.constexpr, WIDTH: tl.constexpr, V_DIM: tl.constexpr, V_WIDTH: tl.constexpr,
    BLOCK: tl.constexpr, TILE: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = stats_ptr.dtype.element_ty
    rate = tl.full((), scale, wide) * tl.full((), LOG2_E, wide)
    first, head, bounds = _claim(order_ptr, indptr_ptr, splits_ptr, heads, BLOCK, TILE)
    offs = tl.arange(0, TILE)
    own, inside = _places(first, head, heads, TILE), offs < height - first
    q = load_vectors(q_ptr, own[:, None], inside[:, None], DIM, WIDTH)
    grad = load_vectors(grad_ptr, own[:, None], inside[:, None], V_DIM, V_WIDTH)
    out = load_vectors(out_ptr, own[:, None], inside[:, None], V_DIM, V_WIDTH)
    delta = tl.sum(grad.to(wide) * out.to(wide), 1)
    tl.store(delta_ptr + own, delta, inside)
    top = tl.load(stats_ptr + own * 2, inside, 0)[:, None]
    log_total = tl.load(stats_ptr + own * 2 + 1, inside, 0)[:, None]
    dq = tl.zeros((TILE, WIDTH), wide)
    for MASKED in tl.static_range(2):
        for step in loop(bounds[MASKED], bounds[MASKED + 1], num_stages=STAGES):
            key = _first_node(columns_ptr, step, BLOCK, TILE)
            other, there = _places(key, head, heads, TILE)[:, None], offs[:, None] < width - key
            k = load_vectors(k_ptr, other, there if MASKED else None, DIM, WIDTH)
            v = load_vectors(v_ptr, other, there if MASKED else None, V_DIM, V_WIDTH)
            scores = dot(q, tl.trans(k), tl.zeros((TILE, TILE), wide))
            pull = dot(grad, tl.trans(v), tl.zeros((TILE, TILE), wide))
            if MASKED:
                mask_id = tl.load(mask_ids_ptr + step // (BLOCK // TILE))
                allowed = mask_bits(masks_ptr, mask_id, first, key, BLOCK, TILE)
                scores = tl.where(allowed, scores, float("-inf"))
            weights = _weights_again(scores - top, rate, log_total, q.dtype)
            if seed_ptr is not None:
                keep = keeps_tile(seed_ptr, cutoff, first, key, head, TILE)
                pull = tl.where(keep, pull * tl.full((), boost, wide), 0)
            dq = dot(weights * (pull - delta[:, None]), k, dq)
    store_vectors(dq_ptr, own[:, None], dq * tl.full((), scale, wide), inside[:, None], DIM)


@_vectors
def _key_gradients(
    q_ptr: tl.tensor, k_ptr: tl.tensor, v_ptr: tl.tensor, grad_ptr: tl.tensor,
    stats_ptr: tl.tensor, delta_ptr: tl.tensor, dk_ptr: tl.tensor, dv_ptr: tl.tensor,
    order_ptr: tl.tensor, indptr_ptr: tl.tensor, splits_ptr: tl.tensor, columns_ptr: tl.tensor,
    mask_ids_ptr: tl.tensor, masks_ptr: tl.tensor,
    seed_ptr: tl.tensor, cutoff: tl.int32, boost: tl.float64, scale: tl.float64,
    height: tl.int32, width: tl.int32, heads: tl.int32,
    DIM: tl.constexpr, WIDTH: tl.constexpr, V_DIM: tl.constexpr, V_WIDTH: tl.constexpr,
    BLOCK: tl.constexpr, TILE: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = stats_ptr.dtype.element_ty
    rate = tl.full((), scale, wide) * tl.full((), LOG2_E, wide)
    first, head, bounds = _claim(order_ptr, indptr_ptr, splits_ptr, heads, BLOCK, TILE)
    offs = tl.arange(0, TILE)
    own, inside = _places(first, head, heads, TILE)[:, None], offs[:, None] < height - first
    k = load_vectors(k_ptr, own, inside, DIM, WIDTH)
    v = load_vectors(v_ptr, own, inside, V_DIM, V_WIDTH)
    dk = tl.zeros((TILE, WIDTH), wide)
    dv = tl.zeros((TILE, V_WIDTH), wide)
    for MASKED in tl.static_range(2):
        for step in loop(bounds[MASKED], bounds[MASKED + 1], num_stages=STAGES):
            query = _first_node(columns_ptr, step, BLOCK, TILE)
            other, there = _places(query, head, heads, TILE), offs < width - query
            q = load_vectors(q_ptr, other[:, None], there[:, None] if MASKED else None, DIM, WIDTH)
            grad = load_vectors(
                grad_ptr, other[:, None], there[:, None] if MASKED else None, V_DIM, V_WIDTH
            )
            top, log_total = _load_pairs(stats_ptr + other * 2, 1, there)
            delta, _ = _load_pairs(delta_ptr + other, 0, there)
            scores = dot(k, tl.trans(q), tl.zeros((TILE, TILE), wide))
            pull = dot(v, tl.trans(grad), tl.zeros((TILE, TILE), wide))
            if MASKED:
                mask_id = tl.load(mask_ids_ptr + step // (BLOCK // TILE))
                allowed = mask_bits(masks_ptr, mask_id, first, query, BLOCK, TILE)
                scores = tl.where(allowed, scores, float("-inf"))
            weights = _weights_again(scores - top, rate, log_total, q.dtype)
            kept = weights
            if seed_ptr is not None:
                keep = tl.trans(keeps_tile(seed_ptr, cutoff, query, first, head, TILE))
                kept = tl.where(keep, weights, 0)
                pull = tl.where(keep, pull * tl.full((), boost, wide), 0)
            dv = dot(kept, grad, dv)
            dk = dot(weights * (pull - delta), q, dk)
    store_vectors(dk_ptr, own, dk * tl.full((), scale, wide), inside, DIM)
    store_vectors(dv_ptr, own, dv * tl.full((), boost, wide), inside, V_DIM)


def _stages(q: Tensor, v: Tensor) -> int:
    """How far loads run ahead. Each stage takes shared memory, and some GPUs have only 99 KB."""
    return 5 if q.element_size() == 2 and max(q.shape[2], v.shape[2]) <= 64 else 2


def _run(function: Any, blocks: Blocks, given: Operands, *tensors: Tensor) -> None:
    q, k, v, scale, dropout = given
    _, heads, dim = q.shape
    geometry = block_geometry(blocks.size, q, v)
    launch(
        function, blocks.order.shape[0] * (blocks.size // geometry["TILE"]) * heads,
        q, k, v, *tensors,
        blocks.order, blocks.indptr, blocks.splits, blocks.columns, blocks.mask_ids, blocks.masks,
        *dropout, scale, *blocks.shape, heads,
        DIM=dim, WIDTH=padded(dim, 16), V_DIM=v.shape[2], V_WIDTH=padded(v.shape[2], 16),
        **geometry, STAGES=_stages(q, v), num_warps=WARPS,
    )  # fmt: skip


def attend(blocks: Blocks, given: Operands, out: Tensor, stats: Tensor) -> None:
    _run(_attend, blocks, given, out, stats)


def query_gradient(
    blocks: Blocks, given: Operands, out: Tensor, grad: Tensor, stats: Tensor,
    delta: Tensor, dq: Tensor,
) -> None:  # fmt: skip
    _run(_query_gradient, blocks, given, out, grad, stats, delta, dq)


def key_gradients(
    blocks: Blocks, given: Operands, grad: Tensor, stats: Tensor, delta: Tensor,
    dk: Tensor, dv: Tensor,
) -> None:  # fmt: skip
    _run(_key_gradients, blocks, given, grad, stats, delta, dk, dv)
