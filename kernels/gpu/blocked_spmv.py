"""CSR times a float32 vector with no random read of memory: propagation blocking, in two passes.

Data: a buffer with a copy of x[column] for each tile that needs it; see `blocked_plan`. In the
first pass a program owns one block of x, and writes a stretch of the buffer. In the second it owns
one tile of entries, and reads that tile's runs. The local primitive of both is a gather in shared
memory, which the second follows with a segmented scan. Rows cross tiles as `carries`.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu import blocked_plan, spmv
from trigraph.kernels.gpu.launch import Bound, aligned_kernel
from trigraph.kernels.gpu.spmv import count_bits
from trigraph.kernels.triage import Method, hubs_of

# 64 KB. Most GPUs allow a program 99 KB of shared memory.
_WIDEST = tl.constexpr(1 << 14)


@aligned_kernel("columns_ptr", "buffer_ptr")
def _spread(
    x_ptr: tl.tensor,
    buffer_ptr: tl.tensor,
    blocks_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    ends_ptr: tl.tensor,
    columns_ptr: tl.tensor,
    size: tl.int32,
    COLUMNS: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    start = tl.multiple_of(tl.load(starts_ptr + tl.program_id(0)), 64)
    end = tl.multiple_of(tl.load(ends_ptr + tl.program_id(0)), 64)
    first = tl.load(blocks_ptr + tl.program_id(0)) * COLUMNS
    # A gather passes its whole source through shared memory, so a wide block is two sources.
    WIDTH: tl.constexpr = min(COLUMNS, _WIDEST)
    own = tl.arange(0, WIDTH)
    block = tl.load(x_ptr + first + own, own < size - first, 0)
    if COLUMNS > WIDTH:
        upper = tl.load(x_ptr + first + WIDTH + own, own < size - first - WIDTH, 0)
    offs = tl.arange(0, CHUNK)
    columns = tl.load(columns_ptr + start + offs, offs < end - start, 0)
    while start < end:
        following = tl.load(columns_ptr + start + CHUNK + offs, offs < end - start - CHUNK, 0)
        places = columns.to(tl.int32) & (WIDTH - 1)
        copies = tl.gather(block, places, 0)
        if COLUMNS > WIDTH:
            copies = tl.where(columns < WIDTH, copies, tl.gather(upper, places, 0))
        tl.store(buffer_ptr + start + offs, copies, offs < end - start)
        columns = following
        start += CHUNK


@triton.jit
def _add_within_row(
    earlier: tl.tensor, began: tl.tensor, term: tl.tensor, begins: tl.tensor
) -> tuple:
    return tl.where(begins, term, earlier + term), began | begins


@aligned_kernel("values_ptr")
def _collect(
    buffer_ptr: tl.tensor,
    values_ptr: tl.tensor,
    out_ptr: tl.tensor,
    carries_ptr: tl.tensor,
    sizes_ptr: tl.tensor,
    marks_ptr: tl.tensor,
    shifts_ptr: tl.tensor,
    slots_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    first_ptr: tl.tensor,
    places_ptr: tl.tensor,
    nnz: tl.int32,
    STEPS: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    TILE: tl.constexpr = STEPS * LANES
    tile = tl.program_id(0)
    rank, end = tl.load(first_ptr + tile), tl.load(first_ptr + tile + 1)
    place = tl.arange(0, TILE)
    mark = tl.load(marks_ptr + tile * (TILE // 32) + place // 32)
    begun = mark.to(tl.uint32) << (31 - place % 32).to(tl.uint32)
    shift = tl.load(shifts_ptr + ((mark >> 32).to(tl.int32) + count_bits(begun)))
    stage = tl.load(buffer_ptr + (shift + place), place < tl.load(sizes_ptr + tile))

    # From here on, axis 0 lies within one thread.
    words = tl.load(slots_ptr + tile * (TILE // 2) + tl.arange(0, TILE // 2))
    words = tl.reshape(words, (STEPS // 2, LANES))
    slots = tl.reshape(tl.permute(tl.join(words, words >> 16), (0, 2, 1)), (STEPS, LANES))
    terms = tl.reshape(tl.gather(stage, tl.reshape(slots & 0x7FFF, (TILE,)), 0), (STEPS, LANES))
    terms = terms.to(out_ptr.dtype.element_ty)
    step, lane = tl.arange(0, STEPS)[:, None], tl.arange(0, LANES)
    if values_ptr is not None:
        entry = lane[None, :] * STEPS + step
        terms *= tl.load(values_ptr + tile * TILE + entry, entry < nnz - tile * TILE, 0)
    begins = (slots & 0x8000) != 0
    sums, _ = tl.associative_scan((terms, begins), 0, _add_within_row)
    left_open = tl.sum(tl.where(step == STEPS - 1, sums, -0.0), 0)
    carried, _ = tl.associative_scan((left_open, tl.max(begins, 0) != 0), 0, _add_within_row)
    tl.store(carries_ptr + tile + lane * 0, carried, lane == LANES - 1)

    sums = tl.reshape(sums, (TILE,))
    while rank < end:
        ranks = rank + tl.arange(0, ROWS)
        last = tl.load(places_ptr + ranks, ranks < end, 0).to(tl.int32)
        row = tl.load(rows_ptr + ranks, ranks < end, 0)
        owner = (last & 0x7FFF) // STEPS
        total = tl.gather(sums, (last & (STEPS - 1)) * LANES + owner, 0)
        total += tl.where(last < 0, tl.gather(carried, tl.maximum(owner - 1, 0), 0), 0)
        tl.store(out_ptr + row, total, ranks < end)
        rank += ROWS


class Plan:
    """Blocks the products with a float32 vector, and leaves all others to `plain`.

    Triton's scan adds a tile in an order of its own, which `rough_depth` allows for.
    """

    def __init__(self, csr: Csr, plain: spmv.Plan, shape: blocked_plan.Geometry) -> None:
        self.depth, self.rough_depth = plain.depth, plain.depth + 8 * shape.tile
        self._plain, self.geometry = plain, shape
        spread, collect = blocked_plan.route(csr, shape)
        ends = blocked_plan.row_ends(csr, hubs_of(csr, plain.threshold), shape)
        self._size, self._join = len(spread.columns), ends.join
        self._spread = Bound(
            _spread, len(spread.blocks),
            spread.blocks, spread.starts, spread.ends, spread.columns, csr.num_cols,
            COLUMNS=shape.columns, CHUNK=shape.chunk, num_warps=shape.warps,
        )  # fmt: skip
        self._collect = Bound(
            _collect, ends.join.tiles,
            collect.sizes, collect.marks, collect.shifts, collect.slots,
            ends.rows, ends.first, ends.places, csr.nnz,
            STEPS=shape.steps, LANES=shape.lanes, ROWS=shape.rows, num_warps=shape.lanes // 32,
        )  # fmt: skip

    def __call__(self, values: Tensor | None, x: Tensor | None, out: Tensor) -> None:
        if x is None or x.dtype != torch.float32:
            self._plain(values, x, out)
            return
        buffer, gpu = x.new_empty(self._size), x.get_device()
        self._spread(gpu, x, buffer)
        self._collect(gpu, buffer, values, out, carries := out.new_empty(self._join.tiles))
        self._join(carries, out)

    def methods(self) -> list[Method]:
        columns, entries = self.geometry.columns, self.geometry.tile
        how = (
            f"a buffer of copies of x, filled from blocks of {columns:,} columns",
            f"one tile of {entries:,} entries, whatever their rows",
            "the tile's runs in the buffer, for a float32 x",
            "a gather in shared memory, then a segmented scan",
        )
        return [Method(*how, *method[4:]) for method in self._plain.methods()]
