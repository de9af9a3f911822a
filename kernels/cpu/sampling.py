"""Neighbour sampling on the CPU. Threads share the draws of a hop, and one numbers the nodes.

A call borrows a table with a slot for each node, and each thread a mark for each entry of the
longest row. They clear only what they have set, so their work does not grow with the graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import int64, uint32, uint64

from trigraph.kernels.cpu.draws import below, choose, philox
from trigraph.kernels.cpu.jit import claim, jit, prefetch, read_only
from trigraph.kernels.generic import sampling
from trigraph.kernels.generic.draws import NEIGHBORS, Choices
from trigraph.kernels.generic.sampling import ALL, Batch
from trigraph.kernels.threads import run_shared
from trigraph.kernels.triage import Method

# A thread draws for so many nodes at a time. Meanwhile, the edges drawn before come from memory.
RUN = 64

# Up to this fanout, comparing each draw with all the earlier ones is faster than marking them.
LANED = 32

# An edge takes as long as this many entries of a sweep, and this much memory.
_COST, _BYTES_AN_EDGE = 8, 40


@jit
def _count(indptr: np.ndarray, frontier: np.ndarray, fanout: int, most: int, rows: Any) -> None:
    """Fill in each row's start, its length and its first edge. Rows above `most` are drawn from."""
    for i in range(len(frontier)):
        prefetch(indptr, frontier[min(i + 32, len(frontier) - 1)])
        start = indptr[uint64(frontier[i])]
        length = indptr[uint64(frontier[i] + 1)] - start
        rows[i, 0], rows[i, 1] = start, length
        rows[i + 1, 2] = rows[i, 2] + (fanout if length > most else length)


@jit
def _in_rounds(
    sums: np.ndarray, start: int, length: int, node: int, key: Any, marks: np.ndarray, out: Any
) -> None:
    count = lap = 0
    while count < len(out):
        while marks[length - 1]:
            length -= 1
        for turn in range(len(out)):
            place = choose(sums, start, length, philox(key, node, turn, lap, NEIGHBORS)[0])
            if not marks[place]:
                marks[place], out[count] = True, start + place
                count += 1
                if count == len(out):
                    break
        lap += 1


@jit
def _by_rows(
    sums: Any, nodes: np.ndarray, rows: np.ndarray, fanout: int, most: int, key: Any,
    marks: np.ndarray, entries: np.ndarray,
) -> None:  # fmt: skip
    """Draw for a run of nodes, one after the other."""
    for i, node in enumerate(nodes):
        start, length, out = rows[i, 0], rows[i, 1], entries[rows[i, 2] : rows[i + 1, 2]]
        if length <= most:
            for turn in range(length):
                out[turn] = start + turn
            continue
        if sums is not None and most > 0:
            _in_rounds(sums, start, length, node, key, marks, out)
        else:
            for turn in range(fanout):
                last = length - fanout + turn if most else length - 1
                place = choose(sums, start, last + 1, philox(key, node, turn, 0, NEIGHBORS)[0])
                place = last if marks[place] else place
                marks[place], out[turn] = most > 0, start + place
        for entry in out:
            marks[entry - start] = False


@jit
def _side_by_side(
    nodes: np.ndarray, rows: np.ndarray, fanout: int, most: int, key: Any, tile: np.ndarray
) -> None:
    """The same for even chances and a small fanout, with a lane of a vector for each node.

    `tile[turn, i]` gets a place in the row of node i. The last three rows are scratch.
    """
    ids, lengths, taken = tile[-3], tile[-2], tile[-1]
    for i, node in enumerate(nodes):
        ids[i], lengths[i] = node, rows[i, 1]
    for turn in range(fanout):
        later, own = uint32(fanout - 1 - turn if most else 0), tile[turn]
        for i in range(RUN):
            bits = philox(key, ids[i], turn, 0, NEIGHBORS)[0]
            own[i], taken[i] = below(bits, int64(uint32(lengths[i] - later))), 0
        for earlier in range(turn if most else 0):
            for i in range(RUN):
                taken[i] |= uint32(tile[earlier, i] == own[i])
        for i in range(RUN):
            place = uint32(lengths[i] - later - 1) if taken[i] else own[i]
            own[i] = place if lengths[i] > uint32(most) else uint32(turn)


@jit
def _expand(
    tickets: np.ndarray, links: np.ndarray, sums: Any, nodes: np.ndarray, first: int,
    rows: np.ndarray, fanout: int, most: int, key: Any, marks: np.ndarray, found: np.ndarray,
    parents: np.ndarray, entries: np.ndarray,
) -> None:  # fmt: skip
    """Draw for `nodes[first:]`. Each edge gets its other node, its parent and its id."""
    size, width, tile = len(nodes) - first, links.shape[1], np.zeros((LANED + 3, RUN), uint32)
    laned, pending = sums is None and 0 <= fanout <= LANED, range(uint64(0), uint64(0))
    while True:
        head = min(claim(tickets) * RUN, size)
        run, own = nodes[first + head :][:RUN], rows[head:]
        if laned:
            _side_by_side(run, own, fanout, most, key, tile)
        else:
            _by_rows(sums, run, own, fanout, most, key, marks, entries)
        for at in pending:
            entry = uint64(entries[at])
            found[at] = links[entry, 0]
            if width == 2:
                entries[at] = links[entry, 1]
        if not len(run):
            return
        for i in range(len(run)):
            start, edge = own[i, 0], uint64(own[i, 2])
            for at in range(edge, uint64(own[i + 1, 2])):
                entry = start + tile[at - edge, i] if laned else entries[at]
                entries[at], parents[at] = entry, first + head + i
                prefetch(links, entry * width)
        pending = range(uint64(own[0, 2]), uint64(own[len(run), 2]))


@jit
def _number(ids: np.ndarray, table: np.ndarray, nodes: np.ndarray, count: int) -> int:
    """Replace each id by its position. `table` has 1 + that, or 0 for a node that is new."""
    for i in range(len(ids)):
        prefetch(table, ids[uint64(min(i + 32, len(ids) - 1))])
        node = uint64(ids[i])
        known = int64(table[node])
        nodes[uint64(count)] = node
        count += known == 0
        table[node] = position = known + count * (known == 0)
        ids[i] = position - 1
    return count


@jit
def _clear(table: np.ndarray, nodes: np.ndarray) -> None:
    for node in nodes:
        table[uint64(node)] = 0


def _with_new(nodes: np.ndarray, ids: np.ndarray, table: np.ndarray) -> np.ndarray:
    more = np.empty(min(len(nodes) + len(ids), len(table) + 1), np.int64)
    more[: len(nodes)] = nodes
    return more[: _number(ids, table, more, len(nodes))]


class _Spares:
    """Arrays of zeros, one for each call that runs. A call that fails keeps its own."""

    def __init__(self, size: int, dtype: type) -> None:
        self._size, self._dtype, self.idle = size, dtype, list[np.ndarray]()

    def take(self) -> np.ndarray:
        try:
            return self.idle.pop()
        except IndexError:
            return np.zeros(self._size, self._dtype)


class Sampler(sampling.Sampler):
    def __init__(self, choices: Choices) -> None:
        links = choices.indices[:, None]
        if choices.edge_ids is not None:  # Side by side, the two cost one wait for memory.
            links = np.stack([choices.indices, choices.edge_ids], 1)
            choices = choices._replace(indices=links[:, 0], edge_ids=links[:, 1])
        super().__init__(choices)
        self._indptr, *self._entries = map(read_only, (choices.indptr, links, choices.sums))
        self._tables = _Spares(len(choices.indptr) - 1, np.uint32)
        self._marks = _Spares(int(np.diff(choices.indptr).max(initial=0)), np.bool_)

    def batch(self, seeds: np.ndarray, fanouts: Sequence[int], replace: bool, key: int) -> Batch:
        sampling.check_rows(seeds, len(self._indptr) - 1)
        table, edges = self._tables.take(), np.empty((3, 0), np.int64)
        nodes = _with_new(seeds[:0], seeds.copy(), table)
        sizes, counts = [len(nodes)], []
        for fanout in fanouts:
            known, drawn = len(nodes), edges.shape[1]
            edges = self._hop(nodes, known - sizes[-1], edges, fanout, replace, key)
            nodes = _with_new(nodes, edges[int(not self.choices.inward), drawn:], table)
            sizes.append(len(nodes) - known)
            counts.append(edges.shape[1] - drawn)
        _clear(table, nodes)
        self._tables.idle.append(table)
        return Batch(nodes.copy(), edges[:2], edges[2], sizes, counts)

    def method(self, fanouts: Sequence[int], replace: bool) -> Method:
        how = "CSR rows", f"{RUN} nodes at a time, on one thread", "the entries that were drawn"
        crossing, reason = "one thread numbers the new nodes", "a draw reads only what it takes"
        return Method(*how, self._primitive(replace), crossing, "numba", reason)

    def _hop(
        self, nodes: np.ndarray, first: int, edges: np.ndarray, fanout: int, replace: bool, key: int
    ) -> np.ndarray:
        """`edges` with those of `nodes[first:]` behind them, whose other ends are still ids."""
        rows, drawn = np.empty((len(nodes) - first + 1, 3), np.int64), edges.shape[1]
        rows[0, 2], most = drawn, 1 << 32 if fanout == ALL else 0 if replace else fanout
        _count(self._indptr, nodes[first:], fanout, most, rows)
        self._require_memory(count := int(rows[-1, 2]) - drawn, _BYTES_AN_EDGE)
        more = np.empty((3, drawn + count), np.int64)
        more[:, :drawn] = edges
        ends = more[:2] if self.choices.inward else more[1::-1]

        def expand(tickets: np.ndarray) -> None:
            marks, how = self._marks.take(), (fanout, most, uint64(key))
            _expand(tickets, *self._entries, nodes, first, rows, *how, marks, *ends, more[2])
            self._marks.idle.append(marks)

        run_shared(expand, count * _COST)
        return more
