"""CSR times a vector as a segmented reduction, with the same number of entries for every warp.

Data: the entries in tiles of 256, one bit an entry that marks the end of a row, and the list of
rows that are not empty. A warp owns one tile. Its local primitive is a segmented scan, 32 entries
at a time. The sum of the row that is still open at the end of a tile is that tile's carry: see
`carries`. No sum uses atomics, so every run gives the same bits.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu.carries import Join
from trigraph.kernels.gpu.launch import Bound, batch, kernel, launch
from trigraph.kernels.triage import ACROSS, LOCAL, Method, hubs_of

STEPS = 8
TILE = 32 * STEPS
WARPS = 4
MARK_BLOCK = 512


@triton.jit
def count_bits(word: tl.tensor) -> tl.tensor:
    word = word - ((word >> 1) & 0x55555555)
    word = (word & 0x33333333) + ((word >> 2) & 0x33333333)
    return ((((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24).to(tl.int32)


@triton.jit
def _shuffle(values: tl.tensor, source: tl.tensor) -> tl.tensor:
    """Each lane reads the lane `source` of its own warp.

    Everything else is kept one-dimensional: Triton 3.6 would lay 2-D loads out across the warps,
    and then pass each shuffle through shared memory.
    """
    warps: tl.constexpr = values.shape[0] // 32
    picked = tl.gather(tl.reshape(values, (warps, 32)), tl.reshape(source, (warps, 32)), 1)
    return tl.reshape(picked, values.shape)


@triton.jit
def _scan_segments(terms: tl.tensor, lane: tl.tensor, behind: tl.tensor) -> tl.tensor:
    """Running sums across a warp that restart after each row's end.

    `behind` holds the end bits of the lower lanes, the nearest in its top bit.
    """
    for level in tl.static_range(5):
        distance = 1 << level
        earlier = _shuffle(terms, tl.maximum(lane - distance, 0))
        same_row = (lane >= distance) & ((behind >> (32 - distance)) == 0)
        terms = tl.where(same_row, terms + earlier, terms)
    return terms


@kernel
def _reduce_tiles(
    values_ptr: tl.tensor,
    x_ptr: tl.tensor,
    out_ptr: tl.tensor,
    carries_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    end_bits_ptr: tl.tensor,
    first_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    nnz: tl.int64,
    TILES: tl.constexpr,
    STEPS: tl.constexpr,
) -> None:
    dtype = out_ptr.dtype.element_ty
    lane = tl.arange(0, TILES * 32) % 32
    tile = tl.arange(0, TILES * 32) // 32
    first_tile = tl.program_id(0).to(tl.int64) * TILES
    base = first_tile * (32 * STEPS)
    remaining = tl.minimum(nnz - base, TILES * 32 * STEPS).to(tl.int32)
    offs = tile * (32 * STEPS) + lane

    # Every load is issued before the first store, which the compiler would not move one past.
    terms = ()  # type: tuple
    for step in tl.static_range(STEPS):
        entry = offs + step * 32
        mask = entry < remaining
        if x_ptr is not None:
            column = tl.load(indices_ptr + base + entry, mask, 0, eviction_policy="evict_first")
            term = tl.load(x_ptr + column, mask, 0).to(dtype)
        if values_ptr is not None:
            value = tl.load(values_ptr + base + entry, mask, 0, eviction_policy="evict_first")
            term = value.to(dtype) if x_ptr is None else term * value.to(dtype)
        terms = terms + (term,)  # noqa: RUF005 (Triton cannot unpack into a tuple)

    words = ()  # type: tuple
    rows = ()  # type: tuple
    rank = tl.load(first_ptr + first_tile + tile)
    for step in tl.static_range(STEPS):
        word = tl.load(end_bits_ptr + (first_tile + tile) * STEPS + step).to(tl.uint32)
        ends_here = ((word >> lane.to(tl.uint32)) & 1) != 0
        behind = (word << 1) << (31 - lane).to(tl.uint32)
        rows = rows + (tl.load(rows_ptr + rank + count_bits(behind), ends_here, -1),)  # noqa: RUF005
        words = words + (word,)  # noqa: RUF005
        rank += count_bits(word)

    carry = tl.zeros((TILES * 32,), dtype)
    for step in tl.static_range(STEPS):
        behind = (words[step] << 1) << (31 - lane).to(tl.uint32)
        sums = _scan_segments(terms[step], lane, behind)
        sums = tl.where(behind == 0, sums + carry, sums)
        tl.store(out_ptr + rows[step], sums, rows[step] >= 0)
        carry = _shuffle(tl.where(rows[step] >= 0, 0, sums), lane | 31)
    tl.store(carries_ptr + first_tile + tile, carry, lane == 0)


@kernel
def _mark_ends(
    indptr_ptr: tl.tensor,
    ranks_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    end_bits_ptr: tl.tensor,
    first_ptr: tl.tensor,
    join_rows_ptr: tl.tensor,
    spans_ptr: tl.tensor,
    num_rows: tl.int64,
    threshold: tl.int64,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Build the plan. `ranks` counts the rows that are not empty, up to and with each row."""
    row = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    start = tl.load(indptr_ptr + row, row < num_rows, 0)
    last = tl.load(indptr_ptr + row + 1, row < num_rows, 0) - 1
    filled = start <= last
    rank = tl.load(ranks_ptr + row, filled, 0) - 1
    tl.store(rows_ptr + rank, row, filled)
    bit = tl.full((BLOCK,), 1, tl.int32) << (last & 31).to(tl.int32)
    tl.atomic_or(end_bits_ptr + (last >> 5), bit, filled, sem="relaxed")

    # Each tile learns of the first row that ends in it, and of how far back that began.
    tile = last // TILE
    leads = filled & (start <= tile * TILE)
    tl.store(first_ptr + tile, rank, leads)
    tl.store(join_rows_ptr + tile, row, leads)
    tl.store(spans_ptr + tile, tile - start // TILE, leads & (last - start < threshold))


class Plan:
    """See `product.Plan`."""

    # Five levels of the scan, one addition for each step of the tile, and a compensated join.
    _OWN_DEPTH = 5 + STEPS + 4
    _OWNER = f"{WARPS} tiles of {TILE} entries, one a warp, whatever their rows"
    _PRIMITIVE = "a segmented scan"

    def __init__(self, csr: Csr, threshold: int) -> None:
        self.threshold, self.depth = threshold, self._OWN_DEPTH
        self._indptr, self._indices = csr.indptr, csr.indices
        self._tiles_a_program = WARPS * batch(16 if csr.nnz < 1 << 17 else 256)
        self._programs = triton.cdiv(csr.nnz, TILE * self._tiles_a_program)
        if csr.nnz:
            rows, spans = self._mark_rows(csr.indptr, threshold)
            # Finding the hubs waits for the GPU, so it comes last.
            self._join = Join(rows, spans, hubs_of(csr, threshold), TILE)
            self.depth += self._join.hub_depth
            self._tiles = Bound(
                _reduce_tiles, self._programs,
                csr.indices, self._end_bits, self._first, self._rows, csr.nnz,
                TILES=self._tiles_a_program, STEPS=STEPS, num_warps=WARPS,
            )  # fmt: skip

    def methods(self) -> list[Method]:
        structure = "CSR entries, with one bit each that marks the end of a row"
        pointers = f"indices[tile * {TILE} + (0 .. {TILE - 1})], and x gathered through it"
        how = structure, self._OWNER, pointers, self._PRIMITIVE
        carry = "the open row's sum is the tile's carry, which a second kernel adds"
        finish = "each tile leaves a partial sum, and torch adds them"
        return [
            Method(*how, carry, "Triton", LOCAL),
            Method(*how, finish, "Triton, then torch", ACROSS),
        ]

    def _mark_rows(self, indptr: Tensor, threshold: int) -> tuple[Tensor, Tensor]:
        num_rows, tiles = indptr.shape[0] - 1, self._programs * self._tiles_a_program
        kind = torch.int32 if num_rows < 2**31 else torch.int64
        ranks = torch.cumsum(indptr[1:] != indptr[:-1], 0, dtype=kind)
        self._rows = torch.empty_like(ranks)
        self._first, join_rows = ranks.new_zeros((2, tiles))
        marks = ranks.new_zeros(tiles * (STEPS + 1), dtype=torch.int32)
        self._end_bits, spans = marks.split_with_sizes([tiles * STEPS, tiles])
        block = MARK_BLOCK * batch(64)
        launch(
            _mark_ends, -(-num_rows // block),
            indptr, ranks, self._rows, self._end_bits, self._first, join_rows, spans,
            num_rows, threshold, TILE=TILE, BLOCK=block,
        )  # fmt: skip
        return join_rows, spans

    def __call__(self, values: Tensor | None, x: Tensor | None, out: Tensor) -> None:
        if not self._programs:
            return
        carries = out.new_empty(
            self._join.tiles if out.ndim == 1 else (self._join.tiles, out.shape[1])
        )
        self._reduce(values, x, out, carries)
        self._join(carries, out)

    def multiply(self, values: Tensor | None, x: Tensor) -> Tensor:
        """The product as a new vector, in two launches. The matrix has entries."""
        out, carries = x.new_empty(self._indptr.shape[0] - 1), x.new_empty(self._join.tiles)
        self._tiles(x.get_device(), values, x, out, carries)
        self._join(carries, out, self._indptr)
        return out

    def _reduce(
        self, values: Tensor | None, x: Tensor | None, out: Tensor, carries: Tensor
    ) -> None:
        self._tiles(out.get_device(), values, x, out, carries)
