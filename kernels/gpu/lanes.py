"""Device functions for tiles in which each row has a few neighbouring lanes of one warp.

Tiles are flat, and take two axes only for a reduction. Triton then gives every load one layout,
and nothing passes through shared memory.
"""

from __future__ import annotations

import triton
import triton.language as tl


@triton.jit
def assignment(programs_ptr: tl.tensor, count: tl.tensor, ROWS: tl.constexpr) -> tuple:
    """This program's shape, and the first and the end of its ranges. See `segments.Schedule`."""
    program = tl.program_id(0).to(tl.int64)
    if programs_ptr is None:
        shape, first, end = 0, program * ROWS, count
    else:
        word = tl.load(programs_ptr + program)
        shape, first = word & 7, word >> 24
        end = first + ((word & 0xFFFFFF) >> 3)
    return shape, first, end


@triton.jit
def locate(
    rows_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    lengths_ptr: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> tuple:
    """For each lane: its place in its row, and the row's number (or -1), start and length."""
    slot = first + tl.arange(0, ROWS * LANES) // LANES
    row = tl.load(rows_ptr + slot, slot < end, -1)
    start = tl.load(starts_ptr + slot, slot < end, 0)
    length = tl.load(lengths_ptr + slot, slot < end, 0)
    return tl.arange(0, ROWS * LANES) % LANES, row, start, length


@triton.jit
def larger(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """The maximum, or NaN if either is."""
    return tl.where((b > a) | (b != b), b, a)


@triton.jit
def fold(tile: tl.tensor, OP: tl.constexpr) -> tl.tensor:
    """The "sum", "min" or "max" along axis 1. `tl.max` skips NaN, so "max" puts it back."""
    if OP == "sum":
        folded = tl.sum(tile, 1)
    elif OP == "min":
        folded = tl.min(tile, 1)
    else:
        folded = tl.max(tile, 1)
        if tile.dtype.is_floating():
            folded = tl.where(tl.max((tile != tile).to(tl.int32), 1) > 0, float("nan"), folded)
    return folded


@triton.jit
def across(lanes: tl.tensor, OP: tl.constexpr, LANES: tl.constexpr) -> tl.tensor:
    """Give every lane the `fold` of its row."""
    rows: tl.constexpr = lanes.shape[0] // LANES
    folded = fold(tl.reshape(lanes, (rows, LANES)), OP)
    return tl.reshape(tl.broadcast_to(folded[:, None], (rows, LANES)), lanes.shape)


@triton.jit
def only_if(condition: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """`mask & condition` for a scalar condition, where Triton 3.9's interpreter gives integers."""
    return tl.where(condition, mask, False)
