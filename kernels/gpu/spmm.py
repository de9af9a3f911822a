"""CSR times an (n, k) block, over the tiles of `spmv`.

Data: as in `spmv`. A group of lanes owns one tile of 256 entries and up to 32 columns, so each
entry reads one contiguous piece of x. Its local primitive is a running sum, which it stores and
clears at the end of each row. Carries cross tiles as in `spmv`, one for each column.
"""

from __future__ import annotations

import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.gpu import spmv
from trigraph.kernels.gpu.launch import aligned_kernel, batch, launch

COLUMNS = 32
UNROLL = 4
WARPS = 4
LANE_BYTES = 16  # of each output row for each thread, if the width allows


@aligned_kernel("x_ptr", "out_ptr", "carries_ptr")
def _reduce_block_tiles(
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    x_ptr: tl.tensor,
    end_bits_ptr: tl.tensor,
    first_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    out_ptr: tl.tensor,
    carries_ptr: tl.tensor,
    nnz: tl.int64,
    units: tl.int64,
    groups: tl.int64,
    UNIT: tl.constexpr,
    TILE: tl.constexpr,
    TILES: tl.constexpr,
    COLUMNS: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    dtype = out_ptr.dtype.element_ty
    width = units.to(tl.int32) * UNIT  # This tells the compiler what the width is a multiple of.
    # All tiles take one set of columns before the next set starts, which keeps it in the cache.
    first_tile = (tl.program_id(0) % groups.to(tl.int32)).to(tl.int64) * TILES
    # The tensors are flat, because with two axes Triton moves the indices through shared memory.
    lane = tl.arange(0, TILES * COLUMNS)
    column = tl.program_id(0) // groups.to(tl.int32) * COLUMNS + lane % COLUMNS
    tile = first_tile + lane // COLUMNS
    remaining = tl.minimum(tl.maximum(nnz - tile * TILE, 0), TILE).to(tl.int32)
    remaining = tl.where(column < width, remaining, 0)
    rank = tl.load(first_ptr + tile, remaining > 0, 0)

    total = tl.zeros((TILES * COLUMNS,), dtype)
    done = 0
    while done < tl.minimum(nnz - first_tile * TILE, TILE):
        word = tl.load(end_bits_ptr + tile * (TILE // 32) + done // 32, remaining > 0, 0)
        word = word >> (done % 32)
        entries = tile * TILE + done
        # Every load is issued before the first store, which the compiler would not move one past.
        terms = ()  # type: tuple
        rows = ()  # type: tuple
        for step in tl.static_range(UNROLL):
            mask = step < remaining - done
            source = tl.load(indices_ptr + entries + step, mask, 0)
            term = tl.load(x_ptr + source.to(tl.int64) * width + column, mask, 0).to(dtype)
            if values_ptr is not None:
                term *= tl.load(values_ptr + entries + step, mask, 0).to(dtype)
            ends_here = (word >> step) & 1
            row = tl.load(rows_ptr + rank, ends_here != 0, -1)
            rank += ends_here
            terms, rows = terms + (term,), rows + (row,)  # noqa: RUF005 (Triton cannot unpack)
        for step in tl.static_range(UNROLL):
            total += terms[step]
            tl.store(out_ptr + rows[step].to(tl.int64) * width + column, total, rows[step] >= 0)
            total = tl.where(rows[step] >= 0, 0, total)
        done += UNROLL
    tl.store(carries_ptr + tile * width + column, total, remaining > 0)


class Plan(spmv.Plan):
    """The same for an `x` and an `out` of k > 1 columns."""

    _OWN_DEPTH = spmv.TILE + 4
    _OWNER = f"a few tiles of {spmv.TILE} entries, and up to {COLUMNS} columns of x"
    _PRIMITIVE = "a running sum, stored at each row's end"

    def _reduce(
        self, values: Tensor | None, x: Tensor | None, out: Tensor, carries: Tensor
    ) -> None:
        nnz, width = self._indices.shape[0], out.shape[1]
        unit = LANE_BYTES // out.element_size()
        unit = unit if width % unit == 0 else 1
        columns = min(triton.next_power_of_2(width), COLUMNS * batch(8))
        tiles = max(32 * WARPS * unit // columns, 1) * batch(16 if nnz > 1 << 12 else 1)
        groups = -(-nnz // (spmv.TILE * tiles))
        launch(
            _reduce_block_tiles, groups * -(-width // columns),
            self._indices, values, x, self._end_bits, self._first, self._rows, out, carries,
            nnz, width // unit, groups,
            UNIT=unit, TILE=spmv.TILE, TILES=tiles, COLUMNS=columns, UNROLL=UNROLL, num_warps=WARPS,
        )  # fmt: skip
