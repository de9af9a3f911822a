"""The heaviest label of each row on the GPU.

Data: rows in classes by length. A thread holds `HELD` labels, and a row has as many neighbouring
threads as it needs, a power of two. A program owns as many rows as fill its threads. Its local
primitive is a bitonic sort of each row's labels, a running total along each run of equal ones, and
a maximum. If each of its rows already has a majority for its own label, it skips all that.

A hub is cut into tiles. The same kernel first finds whether its own label has a majority. If not,
it shrinks each tile to its distinct labels and their totals, and torch sorts and adds those.

Every step exchanges values between positions that differ in one bit, so one compiled kernel serves
all lengths: a shorter row stops at an earlier bit.
"""

from __future__ import annotations

from functools import cached_property

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr, runs_of_rows
from trigraph.kernels.generic import votes
from trigraph.kernels.gpu.launch import batch, kernel, launch
from trigraph.kernels.triage import ACROSS, LOCAL, Method, Step, Tiles

HELD_BITS = 3
HELD = 1 << HELD_BITS

# Programs have 2^bits threads, and a row goes to the smallest that holds it.
THREAD_BITS = 7, 9
HUB_TILE = 1024
HUB_TILES_AT_ONCE = 1 << 12


@triton.jit
def _exchange(x: tl.tensor, BIT: tl.constexpr) -> tuple:
    """The element whose flat position differs in this bit, and whether the bit is set here."""
    shape: tl.constexpr = (x.numel >> (BIT + 1), 2, 1 << BIT)
    pairs = tl.reshape(x, shape)
    other = tl.sum(pairs, 1, keep_dims=True) - pairs
    upper = tl.broadcast_to(tl.arange(0, 2)[None, :, None], shape)
    return tl.reshape(other, x.shape), tl.reshape(upper, x.shape) != 0


@triton.jit
def _order_pairs(keys: tl.tensor, BIT: tl.constexpr) -> tl.tensor:
    other, upper = _exchange(keys, BIT)
    return tl.where(upper, tl.maximum(keys, other), tl.minimum(keys, other))


@triton.jit
def _sort(
    keys: tl.tensor,
    rank: tl.tensor,
    lane_bits: tl.tensor,
    HELD_BITS: tl.constexpr,
    THREAD_BITS: tl.constexpr,
) -> tl.tensor:
    """Sort each row by `rank`, whose low bits, which are exchanged most, lie within a thread."""
    for phase in range(HELD_BITS + lane_bits):
        flip = -((rank >> (phase + 1)) & 1)  # Every other run descends.
        keys ^= flip
        for bit in tl.static_range(HELD_BITS + THREAD_BITS - 1, -1, -1):
            if bit <= phase:
                keys = _order_pairs(keys, bit)
        keys ^= flip
    return keys


@triton.jit
def _merge_runs(
    first: tl.tensor, before: tl.tensor, last: tl.tensor, tail: tl.tensor, BIT: tl.constexpr
) -> tuple:
    """Join two sorted blocks, of which each has its `last` label and the votes for that.

    `before` is the votes for a position's `first` label that come earlier in its block.
    """
    other_last, upper = _exchange(last, BIT)
    other_tail, _ = _exchange(tail, BIT)
    before += tl.where(upper & (other_last == first), other_tail, 0)
    tail = tl.where(other_last == last, tail + other_tail, tl.where(upper, tail, other_tail))
    return before, tl.maximum(last, other_last), tail


@triton.jit
def _running_totals(
    keys: tl.tensor,
    votes: tl.tensor,
    lane_bits: tl.tensor,
    HELD_BITS: tl.constexpr,
    THREAD_BITS: tl.constexpr,
) -> tl.tensor:
    totals, last, tail = votes, keys, votes
    for bit in tl.static_range(HELD_BITS):
        totals, last, tail = _merge_runs(keys, totals, last, tail, bit)
    first, last, tail = tl.min(keys, 1), tl.max(last, 1), tl.max(tail, 1)
    before = tl.zeros_like(tail)
    for bit in tl.static_range(THREAD_BITS):
        if bit < lane_bits:
            before, last, tail = _merge_runs(first, before, last, tail, bit)
    return totals + tl.where(keys == first[:, None], before[:, None], 0)


@triton.jit
def _tally(
    keys: tl.tensor,
    values_ptr: tl.tensor,
    start: tl.tensor,
    offset: tl.tensor,
    rank: tl.tensor,
    lane_bits: tl.tensor,
    HELD_BITS: tl.constexpr,
    THREAD_BITS: tl.constexpr,
) -> tuple:
    """Each row's keys in order, and the running total of the votes for each. -1 is no key."""
    if values_ptr is None:
        keys = _sort(keys, rank, lane_bits, HELD_BITS, THREAD_BITS)
        votes = (keys >= 0).to(tl.int32)
    else:
        wide = _sort(keys.to(tl.int64) << 32 | offset, rank, lane_bits, HELD_BITS, THREAD_BITS)
        keys = (wide >> 32).to(tl.int32)
        votes = tl.load(values_ptr + start[:, None] + wide.to(tl.int32), keys >= 0, 0)
    return keys, _running_totals(keys, votes, lane_bits, HELD_BITS, THREAD_BITS)


@triton.jit
def _over_row(
    tile: tl.tensor, OP: tl.constexpr, lane_bits: tl.tensor, THREAD_BITS: tl.constexpr
) -> tl.tensor:
    """Give each thread the "sum" or "max" of its row."""
    x = tl.sum(tile, 1) if OP == "sum" else tl.max(tile, 1)
    for bit in tl.static_range(THREAD_BITS):
        if bit < lane_bits:
            other, _ = _exchange(x, bit)
            x = x + other if OP == "sum" else tl.maximum(x, other)
    return x


@kernel
def _count(
    labels_ptr: tl.tensor,
    salts_ptr: tl.tensor,
    out_ptr: tl.tensor,
    totals_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    places_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    lengths_ptr: tl.tensor,
    begin: tl.int64,
    end: tl.int64,
    lane_bits: tl.int32,
    salted: tl.int32,
    HELD_BITS: tl.constexpr,
    THREAD_BITS: tl.constexpr,
) -> None:
    """Elect a label for each range, or with `totals_ptr` store its sorted keys and their totals.

    Without `out_ptr`, store only the lead of the row's own label over all the others together.
    """
    thread, held = tl.arange(0, 1 << THREAD_BITS), tl.arange(0, 1 << HELD_BITS)[None, :]
    slot = begin + (((tl.program_id(0).to(tl.int64) << THREAD_BITS) + thread) >> lane_bits)
    live, lane = slot < end, thread & ((1 << lane_bits) - 1)
    place, row = tl.load(places_ptr + slot, live, 0), tl.load(rows_ptr + slot, live, 0)
    start, length = tl.load(starts_ptr + slot, live, 0), tl.load(lengths_ptr + slot, live, 0)
    salt = tl.load(salts_ptr + place * salted) * salted
    offset, rank = (held << lane_bits) + lane[:, None], (lane[:, None] << HELD_BITS) + held

    voter = tl.load(indices_ptr + start[:, None] + offset, offset < length[:, None], -1)
    counts = (voter >= 0) & (voter != row[:, None])
    keys = tl.where(counts, tl.load(labels_ptr + voter, counts, 0) ^ salt[:, None], -1)
    if values_ptr is None:
        votes = counts.to(tl.int32)
    else:
        votes = tl.load(values_ptr + start[:, None] + offset, counts, 0)

    own = tl.load(labels_ptr + row) ^ salt
    is_own = keys == own[:, None]
    lead = _over_row(tl.where(is_own, votes, -votes), "sum", lane_bits, THREAD_BITS)
    if out_ptr is None:
        tl.store(totals_ptr + slot, lead, live & (lane == 0))
    elif totals_ptr is None:
        winner = own
        if tl.max(((lead <= 0) & (length > 0)).to(tl.int32)) > 0:
            needed = _over_row(tl.where(is_own, votes, 0), "sum", lane_bits, THREAD_BITS)
            if values_ptr is not None:
                needed += length
            keys, totals = _tally(
                keys, values_ptr, start, offset, rank, lane_bits, HELD_BITS, THREAD_BITS
            )
            best = _over_row(totals, "max", lane_bits, THREAD_BITS)
            heaviest = tl.where(totals == best[:, None], ~keys, -(2**31))
            least = ~_over_row(heaviest, "max", lane_bits, THREAD_BITS)
            winner = tl.where(best > needed * salted, least, own)
        tl.store(out_ptr + place, winner ^ salt, live & (lane == 0))
    else:
        keys, totals = _tally(
            keys, values_ptr, start, offset, rank, lane_bits, HELD_BITS, THREAD_BITS
        )
        at = ((slot - begin) << (lane_bits + HELD_BITS))[:, None] + rank
        tl.store(out_ptr + at, keys, live[:, None])
        tl.store(totals_ptr + at, totals, live[:, None])


def _longest(threshold: int) -> int:
    return min(threshold, HELD << THREAD_BITS[-1])


class _Schedule:
    """Some rows by class. Class c ends at `ends[c]`, and has 2^c threads to a row."""

    def __init__(self, csr: Csr, rows: Tensor, longest: int) -> None:
        starts = csr.indptr[rows]
        lengths = csr.indptr[rows + 1] - starts
        limits = (HELD << torch.arange(THREAD_BITS[-1] + 1, device=rows.device)).clamp(max=longest)
        classes, places = torch.bucketize(lengths, limits).byte().sort(stable=True)
        wanted = torch.arange(len(limits), dtype=torch.uint8, device=rows.device)
        self.ends = torch.searchsorted(classes, wanted, right=True).tolist()
        self.ranges = places.int(), rows[places].int(), starts[places], lengths[places].int()
        self.hubs = hubs = places[self.ends[-1] :].clone()
        if len(hubs):
            self.tiles = tiles = Tiles(starts[hubs], starts[hubs] + lengths[hubs], HUB_TILE)
            at, sizes = hubs[tiles.owners], (tiles.ends - tiles.starts).int()
            self.tile_ranges = at.int(), rows[at].int(), tiles.starts, sizes


class Votes(votes.Votes):
    def __init__(self, csr: Csr, threshold: int) -> None:
        super().__init__(csr)
        self._longest = _longest(threshold)

    @cached_property
    def _whole(self) -> tuple[Tensor, _Schedule]:
        rows = torch.arange(self.csr.num_rows, device=self.csr.indptr.device)
        return rows, _Schedule(self.csr, rows, self._longest)

    def elect(
        self, labels: Tensor, rows: Tensor | None = None, salts: Tensor | None = None
    ) -> Tensor:
        rows, plan = (
            self._whole if rows is None else (rows, _Schedule(self.csr, rows, self._longest))
        )
        elected = labels.new_empty(len(rows))
        for lane_bits, end in enumerate(plan.ends):
            span = slice(plan.ends[lane_bits - 1] if lane_bits else 0, end)
            self._launch(labels, salts, elected, None, plan.ranges, span, lane_bits)
        if len(plan.hubs):
            self._elect_hubs(labels, rows, salts, plan, elected)
        return elected

    def _elect_hubs(
        self, labels: Tensor, rows: Tensor, salts: Tensor | None, plan: _Schedule, elected: Tensor
    ) -> None:
        tiles, lane_bits = plan.tiles, (HUB_TILE // HELD - 1).bit_length()
        leads = rows.new_empty(len(tiles))
        self._launch(labels, salts, None, leads, plan.tile_ranges, slice(0, len(tiles)), lane_bits)
        elected[plan.hubs] = labels[rows[plan.hubs]]
        is_open = torch.zeros_like(plan.hubs).index_add_(0, tiles.owners, leads) <= 0
        if not len(chosen := is_open.nonzero()[:, 0]):
            return
        tiles = Tiles(tiles.offsets[chosen], tiles.offsets[chosen + 1], 1)
        ranges = tuple(each[tiles.starts] for each in plan.tile_ranges)
        for run, span in runs_of_rows(tiles.offsets, len(tiles), HUB_TILES_AT_ONCE):
            hubs, owners = plan.hubs[chosen[run]], tiles.owners[span] - run.start
            keys, totals = (like.new_empty(len(owners) * HUB_TILE) for like in (labels, rows))
            self._launch(labels, salts, keys, totals, ranges, span, lane_bits)
            is_last = keys != keys.roll(-1)
            is_last[HUB_TILE - 1 :: HUB_TILE] = True
            at = is_last.nonzero()[:, 0]
            # What stands for no label has no votes, and may go to any.
            owners, keys, totals = owners[at // HUB_TILE], keys[at].clamp_(min=0), totals[at]
            some = None if salts is None else salts[hubs]
            elected[hubs] = self.decide(labels, rows[hubs], some, owners, keys, totals)

    def _launch(
        self, labels: Tensor, salts: Tensor | None, out: Tensor | None, totals: Tensor | None,
        ranges: tuple[Tensor, ...], span: slice, lane_bits: int,
    ) -> None:  # fmt: skip
        bits = next(bits for bits in THREAD_BITS if bits >= lane_bits)
        warps, bits = 1 << (bits - 5), max(bits, batch(10))
        launch(
            _count, -(-((span.stop - span.start) << lane_bits) >> bits),
            labels, labels if salts is None else salts, out, totals,
            self.csr.indices, self.csr.values, *ranges, span.start, span.stop,
            lane_bits, int(salts is not None),
            HELD_BITS=HELD_BITS, THREAD_BITS=bits, num_warps=warps,
        )  # fmt: skip

    def describe(self) -> Step:
        short = Method(
            "CSR rows, in classes by length", "as many rows of one class as fill its threads",
            f"start[rows, 1] + offset[1, {HELD} to {self._longest:,}], masked by the row's length",
            "a bitonic sort of the labels, a running total of each run, and a maximum",
            "nothing: a row stays in its program", "Triton", LOCAL, self._longest,
        )  # fmt: skip
        hub = Method(
            f"CSR rows cut into tiles of {HUB_TILE:,} entries", "one tile",
            f"start + offset[{HUB_TILE:,}], masked by the tile's length",
            "the same sort and running total",
            "each tile puts up its distinct labels, and torch sorts and adds them",
            "Triton, then torch", ACROSS,
        )  # fmt: skip
        return Step(self.csr.lengths(), [short, hub], votes.TITLE)
