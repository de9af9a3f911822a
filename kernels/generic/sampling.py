"""Neighbour sampling: the contract, and a plan in whole-array operations.

Every backend makes the same draws in the same order:

- With replacement, neighbour j of a node is one `draws.choose`.
- Without, even chances use Floyd's algorithm. Of k draws from d entries, draw j is among the first
  d - k + j + 1, and becomes the last of those if it has been taken.
- Without replacement and by weight, each round makes k draws and keeps the new ones, until there
  are k. A round leaves out the entries heavier than the heaviest one that is not yet taken. That
  one then has a chance of at least 1 / k against those taken, however uneven the weights.

A row with no more than k entries is taken whole. New nodes are numbered as they first occur.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.generic import draws
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.triage import Method, whole_arrays

ALL = -1  # as a fanout

# The result and the temporaries of whole-array operations, at their peak.
_BYTES_AN_EDGE = 160


class Batch(NamedTuple):
    """The int64 arrays of a sample, and how many nodes and edges each hop added."""

    nodes: Array
    edge_index: Array
    edge_ids: Array
    nodes_per_hop: list[int]
    edges_per_hop: list[int]


class NoSuchRowError(IndexError):
    """A caller's row is out of range. Nothing has been drawn."""


def check_rows(rows: Array, count: int) -> None:
    low, high = arrays.extremes(rows) if len(rows) else (0, -1)
    if low < 0 or high >= count:
        raise NoSuchRowError


def _first_places(ids: Array, limit: int) -> Array:
    """For each of a vector of integers in `range(limit)`, where it first occurs."""
    ordered, order = arrays.sort_ids(ids, limit)
    heads, places = arrays.firsts(ordered), arrays.library(ids).empty_like(order)
    places[order] = order[heads][heads.cumsum(0) - 1]
    return places


def is_first(ids: Array, limit: int) -> Array:
    return _first_places(ids, limit) == arrays.arange(0, len(ids), ids)


def _numbered(nodes: Array, ids: Array, limit: int) -> tuple[Array, Array]:
    """`nodes` with the new `ids` behind them, and the position of each id there."""
    every = arrays.library(ids).concat([nodes, ids])
    places = _first_places(every, limit)
    is_new = places == arrays.arange(0, len(every), every)
    return every[is_new], is_new.cumsum(0)[places[len(nodes) :]] - 1


class Sampler:
    """The plan for sampling from one set of choices. Threads may share it."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices

    def batch(self, seeds: Array, fanouts: Sequence[int], replace: bool, key: int) -> Batch:
        """`seeds` is contiguous int64, and is checked here. Fanouts are below 2^32."""
        indptr, indices, _, edge_ids, inward = self.choices
        check_rows(seeds, n := len(indptr) - 1)
        nodes, xp = seeds[is_first(seeds, n)], arrays.library(seeds)
        hops, sizes = [], [len(nodes)]
        for fanout in fanouts:
            known = len(nodes)
            parents, entries = self._draw(nodes, known - sizes[-1], fanout, replace, key)
            nodes, found = _numbered(nodes, arrays.take(indices, entries), n)
            ids = entries if edge_ids is None else arrays.take(edge_ids, entries)
            hops.append((found, parents, ids) if inward else (parents, found, ids))
            sizes.append(len(nodes) - known)
        counts = [len(ids) for _, _, ids in hops]
        edges = arrays.empty((3, sum(counts)), "int64", seeds)
        for row, parts in enumerate(zip(*hops, strict=True)):
            xp.concat(parts, out=edges[row])
        return Batch(nodes, edges[:2], edges[2], sizes, counts)

    def method(self, fanouts: Sequence[int], replace: bool) -> Method:
        primitive = f"{self._primitive(replace)}, then a sort to number the new nodes"
        return whole_arrays(self.choices.indptr, primitive)

    def _primitive(self, replace: bool) -> str:
        if self.choices.sums is None:
            return "a Philox draw for each edge" + ", by Floyd's algorithm" * (not replace)
        return "a search in the row's running weights" + ", until the edge is new" * (not replace)

    def _require_memory(self, edges: int, bytes_each: int) -> None:
        device, advice = arrays.device_of(self.choices.indptr), "pass fewer seeds or lower fanouts"
        draws.require_memory(edges * bytes_each, device, f"a hop of {edges:,} edges", advice)

    def _draw(
        self, nodes: Array, first: int, fanout: int, replace: bool, key: int
    ) -> tuple[Array, Array]:
        """Expand `nodes[first:]`. Returns the position of each edge's node, and its entry."""
        indptr, sums, frontier = self.choices.indptr, self.choices.sums, nodes[first:]
        starts = indptr[frontier]
        counts = lengths = indptr[frontier + 1] - starts
        if fanout != ALL:
            counts = (lengths > 0) * fanout if replace else lengths.clip(max=fanout)
        offsets = arrays.offsets_of(counts)
        self._require_memory(total := int(offsets[-1]), _BYTES_AN_EDGE)
        owners = arrays.owners(counts, total)
        places = arrays.arange(0, total, nodes) - offsets[owners]
        if fanout > 0 and len(rows := arrays.nonzero(lengths > (0 if replace else fanout))[0]):
            turns = arrays.arange(0, fanout, nodes)
            block = _Rows(frontier[rows, None], starts[rows, None], lengths[rows, None])
            how = _independent if replace else _floyd if sums is None else _in_rounds
            places[offsets[rows, None] + turns] = how(block, sums, turns, key)
        return owners + first, starts[owners] + places


class _Rows(NamedTuple):
    """Columns of shape (rows, 1)."""

    nodes: Array
    starts: Array
    lengths: Array


def _independent(rows: _Rows, sums: Array | None, turns: Array, key: int, lap: int = 0) -> Array:
    high, low, _, _ = draws.philox(key, rows.nodes, turns, lap, draws.NEIGHBORS)
    return draws.choose(sums, rows.starts, rows.lengths, high, low)


def _first_in_row(block: Array) -> Array:
    keys = arrays.arange(0, len(block), block)[:, None] << 32 | block & draws.LOW
    return is_first(keys.reshape(-1), len(block) << 32).reshape(block.shape)


def _floyd(rows: _Rows, sums: None, turns: Array, key: int) -> Array:
    """All turns at once. A draw is taken if it repeats one, or is what an earlier turn became."""
    xp, spare = arrays.library(turns), rows.lengths - len(turns)
    drawn = _independent(rows._replace(lengths=spare + turns + 1), sums, turns, key)
    earlier = xp.where(drawn >= spare, drawn - spare, turns)
    taken, row = ~_first_in_row(drawn), arrays.arange(0, len(drawn), drawn)[:, None]
    while (more := taken[row, earlier] & ~taken).any():
        taken |= more
    return xp.where(taken, spare + turns, drawn)


def _in_rounds(rows: _Rows, sums: Array, turns: Array, key: int) -> Array:
    xp, k, lap = arrays.library(turns), len(turns), 0
    kept = arrays.full((len(rows.nodes), k), -1, "int64", turns)
    short, lengths = arrays.arange(0, len(kept), turns), rows.lengths
    while len(short):
        part = _Rows(rows.nodes[short], rows.starts[short], lengths)
        both = xp.concat([kept[short], _independent(part, sums, turns, key, lap)], axis=1)
        is_new = _first_in_row(both) & (both >= 0)
        counts = is_new.cumsum(1)
        at = arrays.nonzero(is_new & (counts <= k))
        kept[short[at[0]], counts[at] - 1] = both[at]
        short, lap = short[counts[:, -1] < k], lap + 1

        # One of the k heaviest is still free, and the next round ends with it.
        taken = arrays.zeros((len(short), k + 1), "uint8", turns)
        from_the_end = (rows.lengths[short] - 1 - kept[short]).clip(max=k)
        taken[arrays.arange(0, len(short), turns)[:, None], from_the_end] = 1
        lengths = rows.lengths[short] - taken.argmin(1)[:, None]
    return kept
