"""The products of listed blocks. `fallback.block_scores` has the contract.

Data: the padded table of key blocks. The grid is (query block, slot), for each head. A program
owns one block of the output, or one tile of a large block, and fills it with one `tl.dot`. The
program of an unused slot reads nothing. Nothing crosses programs.
"""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from trigraph.kernels.attention.blocks import BlockLayout
from trigraph.kernels.attention.gpu.parts import (
    block_geometry,
    dot,
    load_vectors,
    mask_bits,
    padded,
)
from trigraph.kernels.gpu.launch import aligned_kernel, launch

# CUDA's limit on the second axis of a grid.
SLOTS_AT_ONCE = 65535


@aligned_kernel("q_ptr", "k_ptr", "out_ptr")
def _scores(
    q_ptr: tl.tensor, k_ptr: tl.tensor,
    ids_ptr: tl.tensor, mask_ids_ptr: tl.tensor, masks_ptr: tl.tensor, out_ptr: tl.tensor,
    fill: tl.float64, queries: tl.int64, keys: tl.int64, heads: tl.int64,
    rows: tl.int64, slots: tl.int64, first_slot: tl.int64,
    DIM: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    wide: tl.constexpr = out_ptr.dtype.element_ty
    head, row = tl.program_id(0).to(tl.int64) // rows, tl.program_id(0).to(tl.int64) % rows
    slot = row * slots + first_slot + tl.program_id(1)
    down = tl.program_id(2) // (BLOCK // TILE) * TILE
    across = tl.program_id(2) % (BLOCK // TILE) * TILE
    offs = tl.arange(0, TILE)[:, None]
    column = tl.load(ids_ptr + slot).to(tl.int64)
    out = tl.zeros((TILE, TILE), wide) + tl.full((), fill, wide)
    if column >= 0:
        query, key = row * BLOCK + down + offs, column * BLOCK + across + offs
        q = load_vectors(q_ptr, query * heads + head, query < queries, DIM, WIDTH)
        k = load_vectors(k_ptr, key * heads + head, key < keys, DIM, WIDTH)
        allowed = mask_bits(masks_ptr, tl.load(mask_ids_ptr + slot), down, across, BLOCK, TILE)
        allowed = allowed & (query < queries) & tl.trans(key < keys)
        out = tl.where(allowed, dot(q, tl.trans(k), tl.zeros((TILE, TILE), wide)), out)
    line = (head * rows * slots + slot) * BLOCK + down + offs
    tl.store(out_ptr + line * BLOCK + across + tl.arange(0, TILE)[None, :], out)


def scores(q: Tensor, k: Tensor, layout: BlockLayout, fill: float, out: Tensor) -> None:
    (rows, slots), (queries, heads, dim) = layout.kv_block_ids.shape, q.shape
    geometry = block_geometry(layout.block, q)
    tiles = (layout.block // geometry["TILE"]) ** 2
    for first in range(0, slots, SLOTS_AT_ONCE):
        launch(
            _scores, (heads * rows, min(slots - first, SLOTS_AT_ONCE), tiles),
            q, k, layout.kv_block_ids, layout.mask_ids, layout.masks, out,
            fill, queries, k.shape[0], heads, rows, slots, first,
            DIM=dim, WIDTH=padded(dim, 16), **geometry,
        )  # fmt: skip
