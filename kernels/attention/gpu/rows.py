"""Attention over CSR rows. `fallback.row_attention` has the contract.

Data: rows in tiles, sorted by length. A few lanes own an item, which is one head of one tile, and
hold its vector, 16 bytes each. The local primitive is the online softmax, STEP neighbours at a
time. A long row gets a whole program for each head, whose items take a slice each and then pool
their results. Only a hub crosses programs: each of its tiles writes a partial result, and torch
merges those. A pass reads two vectors for each edge and writes nothing for it.

Tensors here are (ITEMS, dim), and the neighbours of a step form a tuple. As a third axis, some
versions of Triton would spread them across the lanes, and every sum over them would be a shuffle.
"""

from __future__ import annotations

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.attention.core import Operands
from trigraph.kernels.attention.gpu.dropout import keeps_edges
from trigraph.kernels.attention.gpu.parts import (
    LOG2_E,
    LOWEST,
    load_vectors,
    loop,
    padded,
    store_vectors,
)
from trigraph.kernels.attention.rows import RowTiles
from trigraph.kernels.gpu.launch import aligned_kernel, batch, launch

STEP = 4
FEWEST_ITEMS = 4

_vectors = aligned_kernel(
    "q_ptr", "k_ptr", "v_ptr", "out_ptr", "grad_ptr", "dq_ptr", "dk_ptr", "dv_ptr",
    "hub_out_ptr", "hub_dq_ptr", "hub_dk_ptr", "hub_dv_ptr",
)  # fmt: skip


@triton.jit
def _claim(
    rows_ptr: tl.tensor, starts_ptr: tl.tensor, lengths_ptr: tl.tensor,
    tiles: tl.tensor, hub_tiles: tl.tensor, long_rows: tl.tensor, heads: tl.tensor,
    ITEMS: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """This program's items, whether they are slices of one row, and where their results go.

    The places are in the output and among the partial results. -1 stands for none.
    """
    program, offs = tl.program_id(0).to(tl.int64), tl.arange(0, ITEMS)[:, None]
    sliced = program < long_rows * heads
    item = tl.where(sliced, program, (program - long_rows * heads) * ITEMS + offs)
    tile = item // heads
    head = (item - tile * heads).to(tl.int32)
    tile += tl.where(sliced, hub_tiles, tl.where(tile < hub_tiles, 0, long_rows))
    row = tl.load(rows_ptr + tile, tile < tiles, 0)
    start = tl.load(starts_ptr + tile, tile < tiles, 0)
    length = tl.load(lengths_ptr + tile, tile < tiles, 0)
    size = tl.where(sliced, tl.cdiv(length, ITEMS), length)
    skipped = tl.where(sliced, offs * size, 0)
    start, length = start + skipped, tl.minimum(length - skipped, size)
    writes = (tile >= hub_tiles) & (tile < tiles) & ((offs == 0) | ~sliced)
    own = row.to(tl.int64) * heads + head
    places = tl.where(writes, own, -1), tl.where(tile < hub_tiles, item, -1)
    return row, head, own, start, length, sliced, places


@triton.jit
def _neighbours(
    first_ptr: tl.tensor, done: tl.tensor, length: tl.tensor, STEP: tl.constexpr
) -> tl.tuple:
    """The next STEP neighbours of each item, and -1 past its end."""
    nodes = ()  # type: tuple
    for i in tl.static_range(STEP):
        nodes = nodes + (tl.load(first_ptr + done + i, done + i < length, -1),)  # noqa: RUF005
    return nodes


@triton.jit
def _gather(
    ptr: tl.tensor, nodes: tl.tuple, head: tl.tensor, heads: tl.tensor,
    DIM: tl.constexpr, WIDTH: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    return [load_vectors(ptr, x.to(tl.int64) * heads + head, x >= 0, DIM, WIDTH) for x in nodes]


@triton.jit
def _inner(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.sum(a * b.to(a.dtype), 1, keep_dims=True)


@triton.jit
def _pooled(x: tl.tensor) -> tl.tensor:
    return tl.broadcast_to(tl.sum(x, 0, keep_dims=True), x.shape)


@triton.jit
def _deliver(
    out_ptr: tl.tensor, hub_ptr: tl.tensor, places: tl.tuple, vectors: tl.tensor, DIM: tl.constexpr
) -> None:
    store_vectors(out_ptr, places[0], vectors, places[0] >= 0, DIM)
    store_vectors(hub_ptr, places[1], vectors, places[1] >= 0, DIM)


@_vectors
def _attend(
    q_ptr: tl.tensor, k_ptr: tl.tensor, v_ptr: tl.tensor,
    out_ptr: tl.tensor, stats_ptr: tl.tensor, hub_out_ptr: tl.tensor, hub_stats_ptr: tl.tensor,
    indices_ptr: tl.tensor, rows_ptr: tl.tensor, starts_ptr: tl.tensor, lengths_ptr: tl.tensor,
    seed_ptr: tl.tensor, cutoff: tl.int32, boost: tl.float64, scale: tl.float64,
    tiles: tl.int64, hub_tiles: tl.int64, long_rows: tl.int64, heads: tl.int32,
    DIM: tl.constexpr, WIDTH: tl.constexpr, V_DIM: tl.constexpr, V_WIDTH: tl.constexpr,
    ITEMS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = stats_ptr.dtype.element_ty
    rate = tl.full((), scale, wide) * tl.full((), LOG2_E, wide)
    row, head, own, start, length, sliced, places = _claim(
        rows_ptr, starts_ptr, lengths_ptr, tiles, hub_tiles, long_rows, heads, ITEMS
    )
    q = load_vectors(q_ptr, own, length > 0, DIM, WIDTH).to(wide)
    top = tl.full((ITEMS, 1), LOWEST, wide)
    total = tl.zeros((ITEMS, 1), wide)
    out = tl.zeros((ITEMS, V_WIDTH), wide)
    for done in loop(0, tl.max(length), STEP, num_stages=1):
        keys = _neighbours(indices_ptr + start, done, length, STEP)
        k = _gather(k_ptr, keys, head, heads, DIM, WIDTH)
        v = _gather(v_ptr, keys, head, heads, V_DIM, V_WIDTH)
        scores = ()  # type: tuple
        new_top = top
        for i in tl.static_range(STEP):
            score = tl.where(keys[i] >= 0, _inner(q, k[i]), float("-inf"))
            scores, new_top = scores + (score,), tl.maximum(new_top, score)  # noqa: RUF005
        decay = tl.exp2((top - new_top) * rate)
        top, total, out = new_top, total * decay, out * decay
        for i in tl.static_range(STEP):
            weight = tl.exp2((scores[i] - top) * rate)
            total += weight
            if seed_ptr is not None:
                weight = tl.where(keeps_edges(seed_ptr, cutoff, row, keys[i], head), weight, 0)
            out += weight * v[i].to(wide)
    if sliced:
        new_top = tl.broadcast_to(tl.max(top, 0, keep_dims=True), top.shape)
        decay = tl.exp2((top - new_top) * rate)
        top, total, out = new_top, _pooled(total * decay), _pooled(out * decay)
    total = tl.where(total == 0, 1, total)
    out *= tl.full((), boost, wide) / total
    _deliver(out_ptr, hub_out_ptr, places, out, V_DIM)
    pairs = places[0] * 2, places[1] * 2
    _deliver(stats_ptr, hub_stats_ptr, pairs, top, 1)
    _deliver(stats_ptr + 1, hub_stats_ptr + 1, pairs, tl.log2(total), 1)


@_vectors
def _query_gradient(
    q_ptr: tl.tensor, k_ptr: tl.tensor, v_ptr: tl.tensor,
    out_ptr: tl.tensor, grad_ptr: tl.tensor, stats_ptr: tl.tensor,
    delta_ptr: tl.tensor, dq_ptr: tl.tensor, hub_dq_ptr: tl.tensor,
    indices_ptr: tl.tensor, rows_ptr: tl.tensor, starts_ptr: tl.tensor, lengths_ptr: tl.tensor,
    seed_ptr: tl.tensor, cutoff: tl.int32, boost: tl.float64, scale: tl.float64,
    tiles: tl.int64, hub_tiles: tl.int64, long_rows: tl.int64, heads: tl.int32,
    DIM: tl.constexpr, WIDTH: tl.constexpr, V_DIM: tl.constexpr, V_WIDTH: tl.constexpr,
    ITEMS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = stats_ptr.dtype.element_ty
    rate = tl.full((), scale, wide) * tl.full((), LOG2_E, wide)
    row, head, own, start, length, sliced, places = _claim(
        rows_ptr, starts_ptr, lengths_ptr, tiles, hub_tiles, long_rows, heads, ITEMS
    )
    q = load_vectors(q_ptr, own, length > 0, DIM, WIDTH).to(wide)
    grad = load_vectors(grad_ptr, own, length > 0, V_DIM, V_WIDTH).to(wide)
    delta = _inner(grad, load_vectors(out_ptr, own, length > 0, V_DIM, V_WIDTH))
    top = tl.load(stats_ptr + own * 2, length > 0, 0)
    log_total = tl.load(stats_ptr + own * 2 + 1, length > 0, 0)
    dq = tl.zeros((ITEMS, WIDTH), wide)
    for done in loop(0, tl.max(length), STEP, num_stages=1):
        keys = _neighbours(indices_ptr + start, done, length, STEP)
        k = _gather(k_ptr, keys, head, heads, DIM, WIDTH)
        v = _gather(v_ptr, keys, head, heads, V_DIM, V_WIDTH)
        for i in tl.static_range(STEP):
            score = tl.where(keys[i] >= 0, _inner(q, k[i]), float("-inf"))
            weight = tl.exp2((score - top) * rate - log_total)
            pull = _inner(grad, v[i])
            if seed_ptr is not None:
                keep = keeps_edges(seed_ptr, cutoff, row, keys[i], head)
                pull = tl.where(keep, pull * tl.full((), boost, wide), 0)
            dq += weight * (pull - delta) * k[i].to(wide)
    if sliced:
        dq = _pooled(dq)
    # The tiles and slices of a row all write the same delta. An empty row's is never read.
    tl.store(delta_ptr + own, delta, length > 0)
    _deliver(dq_ptr, hub_dq_ptr, places, dq * tl.full((), scale, wide), DIM)


@_vectors
def _key_gradients(
    q_ptr: tl.tensor, k_ptr: tl.tensor, v_ptr: tl.tensor,
    grad_ptr: tl.tensor, stats_ptr: tl.tensor, delta_ptr: tl.tensor,
    dk_ptr: tl.tensor, dv_ptr: tl.tensor, hub_dk_ptr: tl.tensor, hub_dv_ptr: tl.tensor,
    indices_ptr: tl.tensor, rows_ptr: tl.tensor, starts_ptr: tl.tensor, lengths_ptr: tl.tensor,
    seed_ptr: tl.tensor, cutoff: tl.int32, boost: tl.float64, scale: tl.float64,
    tiles: tl.int64, hub_tiles: tl.int64, long_rows: tl.int64, heads: tl.int32,
    DIM: tl.constexpr, WIDTH: tl.constexpr, V_DIM: tl.constexpr, V_WIDTH: tl.constexpr,
    ITEMS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = stats_ptr.dtype.element_ty
    rate = tl.full((), scale, wide) * tl.full((), LOG2_E, wide)
    row, head, own, start, length, sliced, places = _claim(
        rows_ptr, starts_ptr, lengths_ptr, tiles, hub_tiles, long_rows, heads, ITEMS
    )
    k = load_vectors(k_ptr, own, length > 0, DIM, WIDTH).to(wide)
    v = load_vectors(v_ptr, own, length > 0, V_DIM, V_WIDTH).to(wide)
    dk = tl.zeros((ITEMS, WIDTH), wide)
    dv = tl.zeros((ITEMS, V_WIDTH), wide)
    for done in loop(0, tl.max(length), STEP, num_stages=1):
        queries = _neighbours(indices_ptr + start, done, length, STEP)
        q = _gather(q_ptr, queries, head, heads, DIM, WIDTH)
        grad = _gather(grad_ptr, queries, head, heads, V_DIM, V_WIDTH)
        top = _gather(stats_ptr, queries, head * 2, heads * 2, 1, 1)
        log_total = _gather(stats_ptr + 1, queries, head * 2, heads * 2, 1, 1)
        delta = _gather(delta_ptr, queries, head, heads, 1, 1)
        for i in tl.static_range(STEP):
            score = tl.where(queries[i] >= 0, _inner(k, q[i]), float("-inf"))
            weight = tl.exp2((score - top[i]) * rate - log_total[i])
            kept, pull = weight, _inner(v, grad[i])
            if seed_ptr is not None:
                keep = keeps_edges(seed_ptr, cutoff, queries[i], row, head)
                kept = tl.where(keep, weight, 0)
                pull = tl.where(keep, pull * tl.full((), boost, wide), 0)
            dk += weight * (pull - delta[i]) * q[i].to(wide)
            dv += kept * grad[i].to(wide)
    if sliced:
        dk, dv = _pooled(dk), _pooled(dv)
    _deliver(dk_ptr, hub_dk_ptr, places, dk * tl.full((), scale, wide), DIM)
    _deliver(dv_ptr, hub_dv_ptr, places, dv * tl.full((), boost, wide), V_DIM)


def _run(function: Any, tiles: RowTiles, given: Operands, *tensors: Tensor) -> None:
    q, k, v, scale, dropout = given
    (_, heads, dim), count, long_rows = q.shape, len(tiles), tiles.long_rows
    width, v_width = padded(dim), padded(v.shape[2])
    lanes = max(max(width, v_width) * q.element_size() // 16, 1)
    items = max(32 // lanes, FEWEST_ITEMS) * batch(64)
    launch(
        function, long_rows * heads + ((count - long_rows) * heads + items - 1) // items,
        q, k, v, *tensors, tiles.indices, tiles.rows, tiles.starts, tiles.lengths,
        *dropout, scale, count, tiles.hub_tiles, long_rows, heads,
        DIM=dim, WIDTH=width, V_DIM=v.shape[2], V_WIDTH=v_width, ITEMS=items, STEP=STEP,
        num_warps=min(max(FEWEST_ITEMS * lanes // 32, 1), 16),
    )  # fmt: skip


def attend(tiles: RowTiles, given: Operands, out: Tensor, stats: Tensor) -> None:
    hub_out, hub_stats = tiles.partials(out), tiles.partials(stats)
    _run(_attend, tiles, given, out, stats, hub_out, hub_stats)
    tiles.merge_hubs(hub_out, hub_stats, given.rate, out, stats)


def query_gradient(
    tiles: RowTiles, given: Operands, out: Tensor, grad: Tensor, stats: Tensor,
    delta: Tensor, dq: Tensor,
) -> None:  # fmt: skip
    hub_dq = tiles.partials(dq)
    _run(_query_gradient, tiles, given, out, grad, stats, delta, dq, hub_dq)
    tiles.add_hubs(hub_dq, dq)


def key_gradients(
    tiles: RowTiles, given: Operands, grad: Tensor, stats: Tensor, delta: Tensor,
    dk: Tensor, dv: Tensor,
) -> None:  # fmt: skip
    hub_dk, hub_dv = tiles.partials(dk), tiles.partials(dv)
    _run(_key_gradients, tiles, given, grad, stats, delta, dk, dv, hub_dk, hub_dv)
    tiles.add_hubs(hub_dk, dk)
    tiles.add_hubs(hub_dv, dv)
