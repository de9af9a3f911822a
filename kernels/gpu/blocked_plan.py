"""Where every value goes in a blocked product. See `blocked_spmv`. Sorting is torch's work.

A tile is `steps * lanes` consecutive entries, of which each lane takes `steps` in a row. Its stage
is the distinct columns that it names, in ascending order. A run is the part of one stage that lies
in one block of columns. The buffer holds all runs, by block and then by tile.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from trigraph.kernels.arrays import offsets_of
from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu.carries import Join
from trigraph.kernels.triage import Hubs, Tiles

# Below these sizes a direct gather is as fast. Above, the buffer's places need more than 32 bits.
ENTRIES = range(1 << 22, 2**31 - 2**24)
COLUMNS_FROM = 1 << 17

# Locality is judged on samples of this many consecutive entries.
_WINDOW = 1 << 12

# The top bit of a 16-bit place is a flag, and makes it negative.
_FLAG = -(1 << 15)


@dataclass(frozen=True)
class Geometry:
    columns: int = 1 << 14  # in a block
    chunk: int = 1 << 13  # of the buffer, written at once
    span: int = 1 << 16  # of the buffer, written by one program
    warps: int = 16  # of such a program
    steps: int = 16
    lanes: int = 256
    rows: int = 1 << 10  # of a tile, written at once

    @property
    def tile(self) -> int:
        return self.steps * self.lanes


def geometry_for(columns: int) -> Geometry:
    """With very many blocks a tile's runs get too short to read fast, so the blocks are widened."""
    return Geometry() if columns <= 1 << 23 else Geometry(columns=1 << 15, span=1 << 17, warps=32)


@dataclass(frozen=True)
class Spread:
    """The first pass. Program i fills `starts[i]:ends[i]` of the buffer from block `blocks[i]`."""

    blocks: Tensor
    starts: Tensor
    ends: Tensor
    columns: Tensor  # for each place in the buffer, its column within the block


@dataclass(frozen=True)
class Collect:
    """The second pass, up to each entry's term."""

    sizes: Tensor  # of each stage
    marks: Tensor  # for 32 places in a stage: bits where runs begin, and above them the run before
    shifts: Tensor  # for each run: from a place in its stage to its place in the buffer
    slots: Tensor  # for each entry: its place in the stage, flagged if the entry begins a row


@dataclass(frozen=True)
class RowEnds:
    """The rows that are not empty. Those from `first[t]` up to `first[t + 1]` end in tile t."""

    rows: Tensor
    first: Tensor
    places: Tensor  # of each row's last entry in its tile, flagged if an earlier lane has some
    join: Join


def pays(csr: Csr) -> bool:
    """Whether the matrix is large, and a direct gather would miss the L1 cache for most entries."""
    if csr.nnz not in ENTRIES or csr.num_cols < COLUMNS_FROM:
        return False
    windows = csr.indices.unfold(0, _WINDOW, csr.nnz // 64)
    sectors = (windows // 8).sort(1).values
    return int(sectors.diff().count_nonzero()) > windows.numel() // 3


def route(csr: Csr, shape: Geometry) -> tuple[Spread, Collect]:
    stages, slots = _stages(csr.indices, shape.tile)
    slots.view(-1)[csr.indptr[:-1][csr.lengths() > 0]] |= _FLAG
    # Two steps share a word, and the lanes' words lie side by side.
    slots = slots.view(torch.int32).view(-1, shape.lanes, shape.steps // 2).mT.contiguous()

    blocks = stages // shape.columns
    begins = stages >= 0
    sizes = begins.sum(1, dtype=torch.int32)
    begins[:, 1:] &= blocks[:, 1:] != blocks[:, :-1]
    tile, place = torch.nonzero(begins).unbind(1)
    starts = offsets_of(sizes)[tile] + place
    lengths = starts.diff(append=sizes.sum()[None])
    homes, ranges = _lay_out(blocks[tile, place], lengths, -(-csr.num_cols // shape.columns))
    del blocks

    staged = (stages[stages >= 0] % shape.columns).to(torch.int16)
    del stages
    columns = staged.new_zeros(int(ranges[-1]))
    places = torch.repeat_interleave((homes - starts).int(), lengths)
    columns[places.add_(torch.arange(len(places), dtype=torch.int32, device=csr.device))] = staged
    work = Tiles(ranges[:-1], ranges[1:], shape.span)
    spread = Spread(work.owners.int(), work.starts.int(), work.ends.int(), columns)
    return spread, Collect(sizes, _marks(begins), (homes - place).int(), slots)


def _stages(indices: Tensor, tile: int) -> tuple[Tensor, Tensor]:
    """Each tile's stage, filled up with -1, and each entry's place in it."""
    padded = torch.cat([indices, indices[-1:].expand(-len(indices) % tile)])
    ordered, order = padded.view(-1, tile).sort(1)
    del padded
    places = torch.zeros_like(order)
    places[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    places.cumsum_(1)
    slots = torch.empty_like(order, dtype=torch.int16).scatter_(1, order, places.to(torch.int16))
    del order
    return torch.full_like(ordered, -1).scatter_(1, places, ordered), slots


def _lay_out(blocks: Tensor, lengths: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Where each run and each block begins in the buffer. Blocks begin on whole cache lines."""
    blocks, order = blocks.sort(stable=True)
    packed = offsets_of(lengths[order])
    bounds = packed[torch.searchsorted(blocks, torch.arange(count + 1, device=blocks.device).int())]
    ranges = offsets_of((bounds.diff() + 63) // 64 * 64)
    homes = torch.empty_like(lengths)
    homes[order] = packed[:-1] + (ranges - bounds)[blocks]
    return homes, ranges


def _marks(begins: Tensor) -> Tensor:
    begins = begins.view(-1, 32)
    marks = (offsets_of(begins.sum(1))[:-1] - 1) << 32
    for bit in range(32):
        marks |= begins[:, bit].long() << bit
    return marks


def row_ends(csr: Csr, hubs: Hubs, shape: Geometry) -> RowEnds:
    rows = torch.nonzero(csr.lengths()).squeeze(1)
    starts, lasts = csr.indptr[rows], csr.indptr[rows + 1] - 1
    tiles = torch.arange(-(-csr.nnz // shape.tile) + 1, device=csr.device)
    first = torch.searchsorted(lasts, tiles * shape.tile)
    place = lasts % shape.tile
    shared = (starts // shape.steps < lasts // shape.steps) & (place >= shape.steps)

    start, last = starts[first[:-1]], lasts[first[:-1]]
    joined = (first.diff() > 0) & (last - start < hubs.threshold)
    spans = (tiles[:-1] - start // shape.tile) * joined
    join = Join(rows[first[:-1]].int(), spans.int(), hubs, shape.tile)
    return RowEnds(rows.int(), first.int(), (place + shared * _FLAG).to(torch.int16), join)
