"""A whole batch of neighbour sampling in one launch, because a hop takes less time than a launch.

Data: the CSR rows, `fanout` slots for each node of the frontier, and a table with an integer for
each node, which a call borrows and clears again where it has written. A program owns a stretch of
the frontier and then a stretch of the slots. A hop has three phases, with a barrier after each:

1. Draw. A tile has a row of lanes for each node. Each slot bids for its neighbour in the table by
   an atomic minimum, so the earliest slot wins whichever program runs first.
2. Count the edges, and the slots that won.
3. Place them. The other programs' counts and an in-tile scan give each its position.

The host waits once, for the sizes. Larger fanouts and batches are left to torch.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.generic import draws, sampling
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.generic.sampling import Batch
from trigraph.kernels.gpu.barrier import meet, shared, stretch
from trigraph.kernels.gpu.draws import below, choose, philox, signed
from trigraph.kernels.gpu.launch import MOST_RESIDENT, batch, kernel, launch_together
from trigraph.kernels.triage import LOCAL, Method, whole_arrays

# The fanouts reach the kernel as the bytes of one integer. A slot takes up to 48 bytes.
LARGEST_FANOUT, MOST_HOPS, MOST_SLOTS = 128, 7, 1 << 25
TILE, WARPS, NARROWEST = 2048, 16, 16

# The table holds a node's position, or a bid, which is above any position, or else `FREE`.
FREE = 2**31 - 1
_FREE, _BID, _NEIGHBORS = tl.constexpr(FREE), tl.constexpr(1 << 30), tl.constexpr(draws.NEIGHBORS)

# A round gains an edge with a chance above 0.6, so no row ever needs this many.
_MOST_ROUNDS = tl.constexpr(4096)

# The scratch array has two counts for each hop, then the barrier's counter, then each program's.
_COUNTER, _COUNTS, _PROGRAMS = map(tl.constexpr, (16, 32, MOST_RESIDENT))


@triton.jit
def _column(tile: tl.tensor, turns: tl.tensor, turn: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(turns == turn, tile, 0), 1, keep_dims=True)


@triton.jit
def _any(flags: tl.tensor) -> tl.tensor:
    return tl.max(flags.to(tl.int32), 1, keep_dims=True) > 0


@triton.jit
def _floyd(
    node: tl.tensor, length: tl.tensor, turns: tl.tensor, fanout: tl.tensor, key: tl.tensor
) -> tl.tensor:
    high, low, _, _ = philox(key, node, turns, 0, _NEIGHBORS)
    last = length - fanout + turns
    places, turn = below(high, low, last + 1).to(tl.int32), 1
    while turn < fanout:
        taken = _any((places == _column(places, turns, turn)) & (turns < turn))
        places = tl.where(taken & (turns == turn), last.to(tl.int32), places)
        turn += 1
    return places.to(tl.uint32).to(tl.int64)


@triton.jit
def _in_rounds(
    sums_ptr: tl.tensor, node: tl.tensor, start: tl.tensor, length: tl.tensor, turns: tl.tensor,
    fanout: tl.tensor, key: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """`free` has the row's heaviest entries, until they are taken."""
    count, free = tl.where(length > fanout, 0, fanout), length - 1 - turns
    kept, fewest, lap = tl.full(free.shape, -1, tl.int64), tl.min(count), 0
    while (fewest < fanout) & (lap < _MOST_ROUNDS):
        high, low, _, _ = philox(key, node, turns, lap, _NEIGHBORS)
        wanted = (count < fanout) & (turns < fanout)
        drawn = choose(sums_ptr, start, tl.max(free, 1, keep_dims=True) + 1, high, low, wanted)
        turn = 0
        while turn < fanout:
            place = _column(drawn, turns, turn)
            is_new = ~_any(kept == place) & (count < fanout)
            kept = tl.where(is_new & (turns == count), place, kept)
            free = tl.where(free == place, -1, free)
            count += is_new.to(tl.int32)
            turn += 1
        fewest = tl.min(count)
        lap += 1
    return kept


@triton.jit
def _bid(
    table_ptr: tl.tensor, found_ptr: tl.tensor, slot: tl.tensor, node: tl.tensor, mask: tl.tensor
) -> None:
    """`node` is -1 for an empty slot."""
    tl.store(found_ptr + slot, node, mask)
    tl.atomic_min(table_ptr + node, (slot + _BID).to(tl.int32), node >= 0, sem="relaxed")


@triton.jit
def _bid_for_seeds(
    seeds_ptr: tl.tensor, table_ptr: tl.tensor, found_ptr: tl.tensor, size: tl.tensor, n: tl.tensor,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    at, end = stretch(size)
    while at < end:
        slot = at + tl.arange(0, TILE)
        node = tl.load(seeds_ptr + slot, slot < end, -1)
        _bid(table_ptr, found_ptr, slot, tl.where(node < n, node, -1), slot < end)
        at += TILE


@triton.jit
def _draw(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, sums_ptr: tl.tensor, frontier_ptr: tl.tensor,
    table_ptr: tl.tensor, found_ptr: tl.tensor, entries_ptr: tl.tensor, size: tl.tensor,
    fanout: tl.tensor, key: tl.tensor, REPLACE: tl.constexpr, ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    at, end = stretch(size)
    turns = tl.arange(0, WIDTH)[None, :]
    while at < end:
        row = at + tl.arange(0, ROWS)[:, None]
        node = shared(frontier_ptr + row, row < end)
        start = tl.load(indptr_ptr + node, row < end, 0)
        length = tl.load(indptr_ptr + node + 1, row < end, 0) - start
        if REPLACE:
            filled = (turns < fanout) & (length > 0)
            high, low, _, _ = philox(key, node, turns, 0, _NEIGHBORS)
            places = choose(sums_ptr, start, length, high, low, filled)
        else:
            filled = (turns < fanout) & (turns < length)
            if sums_ptr is None:
                places = _floyd(node, length, turns, fanout, key)
            else:
                places = _in_rounds(sums_ptr, node, start, length, turns, fanout, key)
            places = tl.where(length > fanout, places, turns)
        slot, found = row * fanout + turns, tl.load(indices_ptr + start + places, filled, -1)
        tl.store(entries_ptr + slot, start + places, filled)
        _bid(table_ptr, found_ptr, slot, found, (row < end) & (turns < fanout))
        at += ROWS


@triton.jit
def _outcome(table_ptr: tl.tensor, found_ptr: tl.tensor, slot: tl.tensor, end: tl.tensor) -> tuple:
    """Each slot's node, whether it has one, and whether it won the bid."""
    node = shared(found_ptr + slot, slot < end)
    filled = (slot < end) & (node >= 0)
    return node, filled, shared(table_ptr + node, filled) == slot + _BID


@triton.jit
def _count(
    table_ptr: tl.tensor, found_ptr: tl.tensor, slots: tl.tensor, TILE: tl.constexpr
) -> tl.tensor:
    """This program's new nodes in the upper 32 bits, and its edges in the lower."""
    at, end = stretch(slots)
    counts = tl.zeros((TILE,), tl.int64)
    while at < end:
        _, filled, won = _outcome(table_ptr, found_ptr, at + tl.arange(0, TILE), end)
        counts += won.to(tl.int64) << 32 | filled.to(tl.int64)
        at += TILE
    return tl.sum(counts)


@kernel
def _sample(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, sums_ptr: tl.tensor, ids_ptr: tl.tensor,
    seeds_ptr: tl.tensor, table_ptr: tl.tensor, scratch_ptr: tl.tensor, work_ptr: tl.tensor,
    n: tl.int64, seeds: tl.int64, fanouts: tl.int64, hops: tl.int64, room: tl.int64,
    inward: tl.int64, key: tl.int64, REPLACE: tl.constexpr, WIDTH: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """`work_ptr` has six rows of `room`: sources, targets, edge ids, nodes, and two for the slots.

    Hop 0 takes the seeds as if they had been drawn. If one is out of range, no hop follows it.
    """
    row = tl.cast(room, tl.int64)
    ends_ptr, parents_ptr = work_ptr + (1 - inward) * row, work_ptr + inward * row
    edges_ptr, nodes_ptr = work_ptr + 2 * row, work_ptr + 3 * row
    found_ptr, entries_ptr = work_ptr + 4 * row, work_ptr + 5 * row
    lane, program = tl.arange(0, TILE), tl.arange(0, _PROGRAMS)
    zero = tl.program_id(0) * 0
    arrivals, hop, known, edges, fanout = zero, zero, zero, zero, zero + 1
    size, later = tl.cast(seeds, tl.int32), tl.cast(fanouts, tl.int64)
    while hop <= hops:
        if hop == 0:
            _bid_for_seeds(seeds_ptr, table_ptr, found_ptr, size, n, TILE)
        else:
            _draw(
                indptr_ptr, indices_ptr, sums_ptr, nodes_ptr + known - size, table_ptr, found_ptr,
                entries_ptr, size, fanout, key, REPLACE, TILE // WIDTH, WIDTH,
            )  # fmt: skip
        arrivals = meet(scratch_ptr + _COUNTER, arrivals)
        own = _count(table_ptr, found_ptr, size * fanout, TILE)
        tl.store(scratch_ptr + _COUNTS + tl.program_id(0), own)
        arrivals = meet(scratch_ptr + _COUNTER, arrivals)

        counts = shared(scratch_ptr + _COUNTS + program, program < tl.num_programs(0))
        total, before = tl.sum(counts), tl.sum(tl.where(program < tl.program_id(0), counts, 0))
        next_node, next_edge = known + (before >> 32).to(tl.int32), edges + before.to(tl.int32)
        at, end = stretch(size * fanout)
        while at < end:
            slot = at + lane
            node, filled, won = _outcome(table_ptr, found_ptr, slot, end)
            flags = won.to(tl.int32) << 16 | filled.to(tl.int32)
            earlier, all_flags = tl.cumsum(flags, 0) - flags, tl.sum(flags)
            position, edge = next_node + (earlier >> 16), next_edge + (earlier & 0xFFFF)
            tl.store(nodes_ptr + position, node, won)
            tl.store(table_ptr + node, position, won)
            tl.store(ends_ptr + edge, node, filled)
            tl.store(parents_ptr + edge, known - size + slot // fanout, filled)
            tl.store(edges_ptr + edge, shared(entries_ptr + slot, filled), filled)
            next_node += all_flags >> 16
            next_edge += all_flags & 0xFFFF
            at += TILE
        arrivals = meet(scratch_ptr + _COUNTER, arrivals)

        added, drawn = (total >> 32).to(tl.int32), total.to(tl.int32)
        if tl.program_id(0) == 0:
            tl.store(scratch_ptr + 2 * hop, added)
            tl.store(scratch_ptr + 2 * hop + 1, drawn)
        known += added
        edges += tl.where(hop > 0, drawn, 0)
        size = tl.where((hop > 0) | (drawn == size), added, 0)
        fanout, later = (later & 255).to(tl.int32), later >> 8
        hop += 1

    at, end = stretch(edges)
    while at < end:
        edge, mask = at + lane, at + lane < end
        tl.store(ends_ptr + edge, shared(table_ptr + shared(ends_ptr + edge, mask), mask), mask)
        if ids_ptr is not None:
            ids = tl.load(ids_ptr + shared(edges_ptr + edge, mask), mask)
            tl.store(edges_ptr + edge, ids, mask)
        at += TILE
    meet(scratch_ptr + _COUNTER, arrivals)
    at, end = stretch(known)
    while at < end:
        tl.store(table_ptr + shared(nodes_ptr + at + lane, at + lane < end), _FREE, at + lane < end)
        at += TILE


class Sampler(sampling.Sampler):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._n, self._tables = len(choices.indptr) - 1, list[Tensor]()

    def batch(self, seeds: Tensor, fanouts: Sequence[int], replace: bool, key: int) -> Batch:
        frontier = room = seeds.shape[0]
        for fanout in fanouts:
            frontier = min(frontier, self._n) * fanout
            room += frontier
        if _suits_a_tile(fanouts) and 0 < room <= MOST_SLOTS and self.choices.indices.shape[0]:
            return self._in_one_launch(seeds, fanouts, replace, key, room)
        return super().batch(seeds, fanouts, replace, key)

    def method(self, fanouts: Sequence[int], replace: bool) -> Method:
        if not _suits_a_tile(fanouts):
            why = f"a tile holds fanouts of 0 to {LARGEST_FANOUT}, and a launch {MOST_HOPS} hops"
            return whole_arrays(
                self.choices.indptr, super().method(fanouts, replace).primitive, why
            )
        width = _width(fanouts)
        how = "CSR rows", "a stretch of each hop's nodes", f"{TILE // width} nodes x {width} draws"
        crossing = "an atomic minimum and a scan number the new nodes, between barriers"
        return Method(*how, self._primitive(replace), crossing, "Triton", LOCAL)

    def _in_one_launch(
        self, seeds: Tensor, fanouts: Sequence[int], replace: bool, key: int, room: int
    ) -> Batch:
        *graph, inward = self.choices
        try:
            table = self._tables.pop()
        except IndexError:
            table = seeds.new_full((self._n,), FREE, dtype=torch.int32)
        scratch, work = seeds.new_zeros(_COUNTS.value + MOST_RESIDENT), seeds.new_empty((6, room))
        launch_together(
            _sample, room // 256 + 1, *graph, seeds, table, scratch, work,
            self._n, seeds.shape[0], int.from_bytes(fanouts, "little"), len(fanouts), room,
            int(inward), signed(key), REPLACE=replace, WIDTH=_width(fanouts), TILE=TILE * batch(4),
            num_warps=WARPS,
        )  # fmt: skip
        report = scratch[: 2 * len(fanouts) + 2].tolist()
        self._tables.append(table)  # The kernel has ended, so any stream may have it.
        sizes, (valid, *counts) = report[::2], report[1::2]
        if valid < seeds.shape[0]:
            raise sampling.NoSuchRowError
        edges = work[:3, : sum(counts)].clone(memory_format=torch.contiguous_format)
        return Batch(work[3, : sum(sizes)].clone(), edges[:2], edges[2], sizes, counts)


def _suits_a_tile(fanouts: Sequence[int]) -> bool:
    return 0 < len(fanouts) <= MOST_HOPS and 0 <= min(fanouts) <= max(fanouts) <= LARGEST_FANOUT


def _width(fanouts: Sequence[int]) -> int:
    return max(1 << (max(fanouts) - 1).bit_length(), NARROWEST)
