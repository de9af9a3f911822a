"""Brandes' algorithm on the GPU, for many sources at once.

Data: the sources are the columns of a block, in groups of `WIDTH`. For each group and node there is
one float64 a column, and a set of columns is one word of bits. Rows are cut into tiles of up to
`TILE` entries, and for each level torch lists the tiles of the nodes that are on it in any column.

A few lanes own one tile. `_reach` ors the tile's word into those of its neighbours, which finds the
next level. In `_gather` each lane has a column, and its local primitive is a running sum over the
neighbours whose bit is set on the adjoining level. Going forward that is a node's path count. Going
backward, the count gives way to (1 + dependency) / count. A row of several tiles leaves partial
sums, which `_join` adds in order. No float is added atomically, so results repeat.

If a count outgrows float64, the block starts again with logarithms.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.generic import brandes
from trigraph.kernels.generic.frontier import TooDeepError
from trigraph.kernels.gpu.lanes import across
from trigraph.kernels.gpu.launch import batch, kernel, launch
from trigraph.kernels.triage import LOCAL, Method, Step, Tiles

WIDTH = 16
TILE = 256
THREADS = 128
UNROLL = 4
REACH_LANES = 8

# A small graph takes as many groups at once as fit in this, or launches would be its whole cost.
BLOCK_BYTES = 1 << 29

LARGEST = 2.0**950  # It leaves room for sums over 2^31 edges and 2^31 targets.


@triton.jit
def _locate(
    active_ptr: tl.tensor,
    count: tl.tensor,
    starts_ptr: tl.tensor,
    lengths_ptr: tl.tensor,
    tiles: tl.tensor,
    LANES: tl.constexpr,
    THREADS: tl.constexpr,
) -> tuple:
    """For each lane: whether it has a tile, its group, and the tile's number, start and length."""
    slot = tl.program_id(0).to(tl.int64) * (THREADS // LANES) + tl.arange(0, THREADS) // LANES
    live = slot < count
    active = tl.load(active_ptr + slot, live, 0)
    group, tile = active // tiles.to(tl.int32), active % tiles.to(tl.int32)
    return live, group, tile, tl.load(starts_ptr + tile), tl.load(lengths_ptr + tile, live, 0)


@kernel
def _reach(
    active_ptr: tl.tensor,
    count: tl.int64,
    rows_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    lengths_ptr: tl.tensor,
    tiles: tl.int64,
    indices_ptr: tl.tensor,
    level_ptr: tl.tensor,
    seen_ptr: tl.tensor,
    n: tl.int64,
    LANES: tl.constexpr,
    THREADS: tl.constexpr,
) -> None:
    _, group, tile, start, length = _locate(
        active_ptr, count, starts_ptr, lengths_ptr, tiles, LANES, THREADS
    )
    word = tl.load(level_ptr + group * n + tl.load(rows_ptr + tile))
    offset, left = tl.arange(0, THREADS) % LANES, tl.max(length)
    while left > 0:
        target_ptr = (
            seen_ptr + group * n + tl.load(indices_ptr + start + offset, offset < length, 0)
        )
        news = word & ~tl.load(target_ptr, offset < length, -1, cache_modifier=".cg")
        tl.atomic_or(target_ptr, news, news != 0, sem="relaxed")
        offset += LANES
        left -= LANES


@triton.jit
def _add(a: tl.tensor, b: tl.tensor, IN_LOGS: tl.constexpr) -> tl.tensor:
    if IN_LOGS:
        high, low = tl.maximum(a, b), tl.minimum(a, b)
        total = high + tl.log(1 + tl.exp(low - tl.where(high > -float("inf"), high, 0)))
    else:
        total = a + b
    return total


@triton.jit
def _finish(
    total: tl.tensor,
    node: tl.tensor,
    on_level: tl.tensor,
    has_node: tl.tensor,
    values_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    overflow_ptr: tl.tensor,
    scalar: tl.tensor,
    WIDTH: tl.constexpr,
    IN_LOGS: tl.constexpr,
) -> None:
    """Forward, `scalar` is the largest count. Backward, it is added to each dependency."""
    column = tl.arange(0, total.shape[0]) % WIDTH
    value_ptr = values_ptr + node * WIDTH + column
    if sums_ptr is None:
        tl.store(value_ptr, total, on_level)
        if not IN_LOGS:
            tl.store(overflow_ptr + 0 * column, 1, on_level & (total > scalar))
    else:
        count = tl.load(value_ptr, on_level, 1)
        dependency = tl.exp(count + total) if IN_LOGS else count * total
        handed = tl.log(1 + dependency) - count if IN_LOGS else (1 + dependency) / count
        tl.store(value_ptr, handed, on_level)
        credit = across(tl.where(on_level, dependency + scalar, 0), "sum", WIDTH)
        first = has_node & (column == 0)
        tl.store(sums_ptr + node, tl.load(sums_ptr + node, first, 0) + credit, first)


@kernel
def _gather(
    active_ptr: tl.tensor,
    count: tl.int64,
    rows_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    lengths_ptr: tl.tensor,
    tiles: tl.int64,
    indices_ptr: tl.tensor,
    adjoining_ptr: tl.tensor,
    level_ptr: tl.tensor,
    partials_ptr: tl.tensor,
    partial_tiles: tl.int64,
    n: tl.int64,
    values_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    overflow_ptr: tl.tensor,
    scalar: tl.float64,
    WIDTH: tl.constexpr,
    THREADS: tl.constexpr,
    IN_LOGS: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    live, group, tile, start, length = _locate(
        active_ptr, count, starts_ptr, lengths_ptr, tiles, WIDTH, THREADS
    )
    column, node = tl.arange(0, THREADS) % WIDTH, group * n + tl.load(rows_ptr + tile)
    bit = tl.load(level_ptr + node, live, 0) & (1 << column)
    words_ptr, column_ptr = adjoining_ptr + group * n, values_ptr + group * n * WIDTH + column
    zero: tl.constexpr = -float("inf") if IN_LOGS else 0.0
    total = tl.full((THREADS,), zero, tl.float64)
    entry_ptr, length, left = indices_ptr + start, tl.where(bit != 0, length, 0), tl.max(length)
    while left > 0:
        for step in tl.static_range(UNROLL):
            other = tl.load(entry_ptr + step, step < length, 0).to(tl.int64)
            adjoins = (tl.load(words_ptr + other, step < length, 0) & bit) != 0
            total = _add(total, tl.load(column_ptr + other * WIDTH, adjoins, zero), IN_LOGS)
        entry_ptr += UNROLL
        length -= UNROLL
        left -= UNROLL
    whole = live & (tile >= partial_tiles)
    partial_ptr = partials_ptr + (group * partial_tiles + tile) * WIDTH + column
    tl.store(partial_ptr, total, (bit != 0) & ~whole)
    on_level = (bit != 0) & whole
    _finish(
        total, node, on_level, whole, values_ptr, sums_ptr, overflow_ptr, scalar, WIDTH, IN_LOGS
    )


@kernel
def _join(
    rows_ptr: tl.tensor,
    offsets_ptr: tl.tensor,
    rows: tl.int64,
    level_ptr: tl.tensor,
    partials_ptr: tl.tensor,
    partial_tiles: tl.int64,
    n: tl.int64,
    values_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    overflow_ptr: tl.tensor,
    scalar: tl.float64,
    WIDTH: tl.constexpr,
    THREADS: tl.constexpr,
    IN_LOGS: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    slot = tl.program_id(0).to(tl.int64) * (THREADS // WIDTH) + tl.arange(0, THREADS) // WIDTH
    group, column, live = tl.program_id(1), tl.arange(0, THREADS) % WIDTH, slot < rows
    node = group * n + tl.load(rows_ptr + slot, live, 0)
    word = tl.load(level_ptr + node, live, 0)
    on_level = (word & (1 << column)) != 0
    first = tl.load(offsets_ptr + slot, on_level, 0)
    length = (tl.load(offsets_ptr + slot + 1, on_level, 0) - first).to(tl.int32)
    partial_ptr = partials_ptr + (group * partial_tiles + first) * WIDTH + column
    zero: tl.constexpr = -float("inf") if IN_LOGS else 0.0
    total, left = tl.full((THREADS,), zero, tl.float64), tl.max(length)
    while left > 0:
        for step in tl.static_range(UNROLL):
            total = _add(total, tl.load(partial_ptr + step * WIDTH, step < length, zero), IN_LOGS)
        partial_ptr += UNROLL * WIDTH
        length -= UNROLL
        left -= UNROLL
    has = word != 0
    _finish(total, node, on_level, has, values_ptr, sums_ptr, overflow_ptr, scalar, WIDTH, IN_LOGS)


class _Cut:
    """Every row in tiles. The long rows' come first, and then the rest by falling length."""

    def __init__(self, csr: Csr) -> None:
        lengths, self.indices = csr.lengths(), csr.indices
        rows = lengths.int().argsort(descending=True, stable=True)
        long, short = rows.tensor_split([int((lengths > TILE).sum())])
        parts = Tiles(csr.indptr[long], csr.indptr[long + 1], TILE)
        self.long_rows, self.offsets, self.partial_tiles = long.int(), parts.offsets, len(parts)
        self.rows = torch.cat([long[parts.owners], short]).int()
        self.starts = torch.cat([parts.starts, csr.indptr[short]])
        self.lengths = torch.cat([parts.ends - parts.starts, lengths[short]]).int()

    def on(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """The tiles on a level, each as `group * tiles + tile`, and their words."""
        words = level.index_select(1, self.rows).view(-1)
        active = words.nonzero()[:, 0]
        return active.int(), words[active]

    def restore(self, active: Tensor, words: Tensor, level: Tensor) -> None:
        """The inverse of `on`."""
        tiles = len(self.rows)
        level.zero_()[active // tiles, self.rows[active % tiles]] = words

    def arguments(self, active: Tensor) -> tuple[Tensor | int, ...]:
        tiles = self.rows, self.starts, self.lengths, len(self.rows)
        return active, len(active), *tiles, self.indices


_cut = per_pattern(_Cut)


class _Block(NamedTuple):
    outward: _Cut
    inward: _Cut
    values: Tensor  # (groups, n, WIDTH)
    sums: Tensor  # (groups, n)
    partials: Tensor
    in_logs: bool

    def run(self, sources: Tensor, endpoints: bool) -> bool:
        """Add these sources' dependencies to `sums`. If a count overflows, only say False."""
        places = torch.arange(len(sources), device=sources.device)
        groups, columns = places // WIDTH, places % WIDTH
        level = torch.zeros_like(self.sums, dtype=torch.int32)
        level[groups, sources] = (1 << columns).int()
        self.values[groups, sources, columns] = 0.0 if self.in_logs else 1.0
        seen, overflow, levels = level.clone(), level.new_zeros(1), [self.outward.on(level)]
        while len(active := levels[-1][0]):
            if len(levels) > brandes.MOST_LEVELS:
                raise TooDeepError
            before, level = level, seen.clone()
            threads, lanes = THREADS * batch(32), REACH_LANES * batch(4)
            launch(
                _reach, -(-len(active) * lanes // threads), *self.outward.arguments(active),
                before, seen, seen.shape[1], LANES=lanes, THREADS=threads, num_warps=THREADS // 32,
            )  # fmt: skip
            level ^= seen
            levels.append(self.outward.on(level))
            active = (levels[-1] if self.inward is self.outward else self.inward.on(level))[0]
            self._sum(self.inward, active, before, level, None, overflow, LARGEST)
        if overflow.item():
            return False

        # What a source is handed is the number of its targets, and so counts only as an endpoint.
        after, level = level, seen
        for depth in reversed(range(0 if endpoints else 1, len(levels) - 1)):
            self.outward.restore(*levels[depth], level)
            extra = float(endpoints and depth > 0)
            self._sum(self.outward, levels[depth][0], after, level, self.sums, None, extra)
            after, level = level, after
        return True

    def _sum(
        self, cut: _Cut, active: Tensor, adjoining: Tensor, level: Tensor,
        sums: Tensor | None, overflow: Tensor | None, scalar: float,
    ) -> None:  # fmt: skip
        (groups, n), threads = level.shape, THREADS * batch(32)
        shared = level, self.partials, cut.partial_tiles, n, self.values, sums, overflow, scalar
        constants = {"WIDTH": WIDTH, "THREADS": threads, "IN_LOGS": self.in_logs}
        constants |= {"UNROLL": 1 if self.in_logs else UNROLL, "num_warps": THREADS // 32}
        programs = -(-len(active) * WIDTH // threads)
        launch(_gather, programs, *cut.arguments(active), adjoining, *shared, **constants)
        rows = len(cut.long_rows)
        grid = -(-rows * WIDTH // threads), groups
        launch(_join, grid, cut.long_rows, cut.offsets, rows, *shared, **constants)


class Brandes(brandes.Brandes):
    def __init__(self, csr: Csr, incoming: Csr) -> None:
        super().__init__(csr)
        self._incoming = incoming

    def __call__(self, searches: brandes.Searches) -> Tensor:
        sources, n = searches.sources, self.csr.num_rows
        outward, inward = _cut(self.csr), _cut(self._incoming)
        partial_tiles = max(outward.partial_tiles, inward.partial_tiles, 1)
        # In a deep graph, the lists of the levels take as much as the values.
        fitting = BLOCK_BYTES // (16 * WIDTH * (n + partial_tiles))
        groups = max(min(fitting, -(-len(sources) // WIDTH)), 1)
        sums = sources.new_zeros((groups, n), dtype=torch.float64)
        values, partials = (sums.new_empty((groups, size, WIDTH)) for size in (n, partial_tiles))
        block = _Block(outward, inward, values, sums, partials, in_logs=False)
        for first in range(0, len(sources), groups * WIDTH):
            some = sources[first : first + groups * WIDTH]
            if not block.run(some, searches.endpoints):
                block = block._replace(in_logs=True)
                block.run(some, searches.endpoints)
            searches.advance(len(some))
        return sums.sum(0)

    def steps(self) -> list[Step]:
        short = Method(
            f"CSR rows, and for each node a word of bits and a count for each of {WIDTH} sources",
            f"{THREADS // WIDTH} rows that are on the level, with a lane for each source",
            f"count[neighbour, source[{WIDTH}]], masked by the neighbour's word", "a running sum",
            "torch lists each level's rows", "Triton", LOCAL, TILE,
        )  # fmt: skip
        long = short._replace(
            owner=f"{THREADS // WIDTH} tiles of {TILE} entries, with a lane for each source",
            crossing="each tile leaves partial sums, and a second kernel adds them in order",
            longest=2**31,
        )
        return [
            Step(csr.lengths(), [short, long], title, has_hubs=False)
            for csr, title in [(self._incoming, brandes.FORWARD), (self.csr, brandes.BACKWARD)]
        ]
