"""Reductions and scans along dense rows.

Data: a matrix with any strides. A program owns a block of rows, and walks along them a tile at a
time with a running value for each. When there are too few rows to fill the GPU, they are cut into
parts, and the same kernels then combine the parts' totals.
"""

from __future__ import annotations

from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels import arrays
from trigraph.kernels.arrays import identity
from trigraph.kernels.gpu.hubs import Segments
from trigraph.kernels.gpu.lanes import fold, larger, only_if
from trigraph.kernels.gpu.launch import Bound, aligned_kernel, batch
from trigraph.kernels.gpu.segments import TRITON_TYPES, in_turn
from trigraph.kernels.row_terms import Ranking, accumulator, widened
from trigraph.kernels.triage import HUB_THRESHOLD, Hubs

PROGRAMS = 16384  # Rows are cut into parts until there are about this many programs.
TURNS = 4  # A part is at least this many tiles long.
LARGEST_K = 64  # Above it, sorting each row is faster.


@triton.jit
def _block(
    program: tl.tensor,
    a_ptr: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    parts: tl.tensor,
    span: tl.tensor,
    UNIT: tl.constexpr,
    VECTOR: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tuple:
    """This program's rows, part and columns, and the pointers to its tile at column 0.

    `UNIT` names the axis whose stride is 1. Its size and the other stride are multiples of
    `VECTOR`, and rounding them to that lets the compiler use wide loads.
    """
    part = (program % parts).to(tl.int64)
    row = (program // parts).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    column = tl.arange(0, COLUMNS).to(tl.int64)
    if UNIT == "columns":
        width = width // VECTOR * VECTOR
        offs = row[:, None] * (row_stride // VECTOR * VECTOR) + column[None, :]
        step = 1
    elif UNIT == "rows":
        rows = rows // VECTOR * VECTOR
        step = column_stride // VECTOR * VECTOR
        offs = row[:, None] + column[None, :] * step
    else:
        step = column_stride
        offs = row[:, None] * row_stride + column[None, :] * step
    start = part * span * COLUMNS
    end = tl.minimum(start + span * COLUMNS, width)
    return row, row < rows, part, start, end, width, a_ptr + offs, step


@aligned_kernel("a_ptr")
def _reduce(
    a_ptr: tl.tensor,
    out_ptr: tl.tensor,
    rows: tl.int64,
    width: tl.int64,
    row_stride: tl.int64,
    column_stride: tl.int64,
    parts: tl.int32,
    span: tl.int64,
    OP: tl.constexpr,
    IDENTITY: tl.constexpr,
    WIDE: tl.constexpr,
    UNIT: tl.constexpr,
    VECTOR: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    program = tl.program_id(0)
    row, live, part, at, end, width, pointers, step = _block(
        program, a_ptr, rows, width, row_stride, column_stride, parts, span,
        UNIT, VECTOR, ROWS, COLUMNS,
    )  # fmt: skip
    totals = tl.full((ROWS, COLUMNS), IDENTITY, WIDE)
    while at < end:
        column = tl.multiple_of(at, COLUMNS)
        mask = live[:, None] & (tl.arange(0, COLUMNS) < width - column)[None, :]
        tile = tl.where(mask, tl.load(pointers + column * step, mask).to(WIDE), IDENTITY)
        totals = totals + tile if OP == "sum" else larger(totals, tile)
        at += COLUMNS
    tl.store(out_ptr + row * parts + part, fold(totals, OP), live)


@aligned_kernel("a_ptr", "out_ptr")
def _scan(
    a_ptr: tl.tensor,
    totals_ptr: tl.tensor,
    out_ptr: tl.tensor,
    rows: tl.int64,
    width: tl.int64,
    row_stride: tl.int64,
    column_stride: tl.int64,
    parts: tl.int32,
    span: tl.int64,
    OP: tl.constexpr,
    IDENTITY: tl.constexpr,
    WIDE: tl.constexpr,
    UNIT: tl.constexpr,
    VECTOR: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`totals_ptr` holds the running totals of each row's parts, if it has several."""
    # After a pass for the totals, the end of the input is still in the cache, so it goes first.
    program = tl.program_id(0) if totals_ptr is None else tl.num_programs(0) - 1 - tl.program_id(0)
    row, live, part, at, end, width, pointers, step = _block(
        program, a_ptr, rows, width, row_stride, column_stride, parts, span,
        UNIT, VECTOR, ROWS, COLUMNS,
    )  # fmt: skip
    if totals_ptr is None:
        carry = tl.full((ROWS,), IDENTITY, WIDE)
    else:
        carry = tl.load(totals_ptr + row * parts + part - 1, only_if(part > 0, live), IDENTITY)
    targets = out_ptr + row[:, None] * width + tl.arange(0, COLUMNS)[None, :]
    while at < end:
        column = tl.multiple_of(at, COLUMNS)
        mask = live[:, None] & (tl.arange(0, COLUMNS) < width - column)[None, :]
        tile = tl.where(mask, tl.load(pointers + column * step, mask).to(WIDE), IDENTITY)
        if OP == "sum":
            running = carry[:, None] + tl.cumsum(tile, 1)
        else:
            running = larger(carry[:, None], tl.associative_scan(tile, 1, larger))
        tl.store(targets + column, running, mask)
        at += COLUMNS
        if at < end:
            carry = carry + fold(tile, OP) if OP == "sum" else larger(carry, fold(tile, OP))


def _tile(rows: int, width: int, unit: str | None, vector: int) -> tuple[int, int, int]:
    """The rows, columns and warps of a tile. A few shapes serve all sizes."""
    if width <= 8:
        return 256, 4, 4
    if unit == "rows":
        return 64, 32, 4
    if vector == 1 and width >= 4096:
        return 1, 2048, 8
    if width >= (1024 if vector in (2, 4) else 2048) or rows < 8:
        return 1, 1024, 4
    if width <= 16:
        return 64, 16, 4
    if width <= (96 if vector > 1 else 512):
        return 32, 32, 4
    return 8, 256 if vector == 8 and width > 128 else 128, 4


def _whole(blocks: int, tiles: int, scanning: bool) -> bool:
    """Whether cutting rows would gain less than a second launch, or a scan's second read, costs."""
    return tiles <= 16 or (blocks >= 512 if scanning else blocks >= 1024 and tiles <= 32)


@lru_cache(256)
def _launches(
    shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, op: str, scanning: bool,
    interpreted: bool,
) -> tuple[int, Bound, Bound]:  # fmt: skip
    """The parts of each row, and the launches of `_reduce` and `_scan`."""
    rows, width = shape
    unit, multiples = None, (1, 1)
    if strides[1] == 1:
        unit, multiples = "columns", (width, strides[0] * (rows > 1))
    elif strides[0] == 1 and rows >= 32:
        unit, multiples = "rows", (rows, strides[1])
    vector = 16 // dtype.itemsize
    vector = 1 if any(size % vector for size in multiples) else vector
    block, columns, warps = _tile(rows, width, unit, vector)
    programs = PROGRAMS
    if interpreted:  # It wants few, large operations, and no lane to spare.
        columns, programs = min(1 << (width - 1).bit_length(), 1 << 11), 4
        block = min(1 << (rows - 1).bit_length(), (1 << 18) // columns)
    blocks, tiles = -(-rows // block), -(-width // columns)
    wanted = 1 if _whole(blocks, tiles, scanning) else max(programs // blocks, 1)
    span = max(-(-tiles // wanted), TURNS)
    parts = -(-tiles // span)
    constants = {
        "OP": op, "IDENTITY": identity(op, dtype), "WIDE": TRITON_TYPES[accumulator(op, dtype)],
        "UNIT": unit, "VECTOR": vector, "ROWS": block, "COLUMNS": columns, "num_warps": warps,
    }  # fmt: skip
    sizes = blocks * parts, rows, width, *strides, parts, span
    return parts, Bound(_reduce, *sizes, **constants), Bound(_scan, *sizes, **constants)


def reduce(a: Tensor, op: str, dtype: str) -> Tensor:
    parts, launch, _ = _launches(a.shape, a.stride(), a.dtype, op, False, batch(2) > 1)
    if parts == 1:
        out = a.new_empty(a.shape[0], dtype=getattr(torch, dtype))
    else:
        out = arrays.empty((a.shape[0], parts), accumulator(op, a.dtype), a)
    launch(a.get_device(), a, out)
    return out if parts == 1 else reduce(out, op, dtype)


def scan(a: Tensor, op: str, dtype: str) -> Tensor:
    parts, first, launch = _launches(a.shape, a.stride(), a.dtype, op, True, batch(2) > 1)
    totals = None
    if parts > 1:
        totals = arrays.empty((a.shape[0], parts), accumulator(op, a.dtype), a)
        first(a.get_device(), a, totals)
        totals = scan(totals, op, accumulator(op, a.dtype))
    out = a.new_empty(a.shape, dtype=getattr(torch, dtype))
    launch(a.get_device(), a, totals, out)
    return out


def topk(a: Tensor, k: int, largest: bool) -> tuple[Tensor, Tensor]:
    """Dense rows are CSR rows of one length. Very wide ones are hubs, unless there are many."""
    (count, width), device = a.shape, a.device
    ranking = Ranking(widened(a).view(-1), k, largest, 0)
    indptr = torch.arange(0, (count + 1) * width, width, device=device)
    if width > HUB_THRESHOLD * max(count // 256, 4):
        best, positions = Segments(indptr, Hubs(indptr, HUB_THRESHOLD)).topk(ranking)
    else:
        best, positions = ranking.allocate(count, a)
        lengths = torch.full((count,), width, dtype=torch.int32, device=device)
        in_turn(indptr, lengths, width).topk(ranking, best, positions)
    return best.to(a.dtype), positions
