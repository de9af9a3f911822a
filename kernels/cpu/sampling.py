"""Neighbour sampling on one thread, so that a data loader's workers can have a core each.

A call borrows a table with a slot for each node and a mark for each entry of the longest row. It
clears only what it has set, so its work does not grow with the graph.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy import int64, uint64

from trigraph.kernels import sampling
from trigraph.kernels.cpu.draws import below, choose, philox, scramble
from trigraph.kernels.cpu.jit import jit, read_only
from trigraph.kernels.draws import NEIGHBORS, Choices
from trigraph.kernels.sampling import ALL
from trigraph.kernels.triage import Method

_BYTES_AN_EDGE = 64


@jit
def _count(
    indptr: np.ndarray, frontier: np.ndarray, fanout: int, replace: bool, rows: np.ndarray
) -> tuple[int, int]:
    """The edges of a hop, and how many rows need a draw.

    `rows` gets each row's start, length and first edge, and then a list of the rows that do.
    """
    edges = drawing = 0
    most = 1 << 32 if fanout == ALL else 0 if replace else fanout
    for i in range(len(frontier)):
        node = uint64(frontier[i])
        start = indptr[node]
        length = indptr[node + uint64(1)] - start
        rows[0, i], rows[1, i], rows[2, i], rows[3, drawing] = start, length, edges, i
        edges += fanout if length > most else length
        drawing += length > most
    return edges, drawing


@jit
def _take_whole(
    rows: np.ndarray, first: int, parents: np.ndarray, entries: np.ndarray, edges: int
) -> None:
    """Give each edge its node, and the entry that it has if its row is taken whole."""
    parents[:] = 0
    for i in range(rows.shape[1]):  # Of rows that begin at one edge, the last has it.
        parents[uint64(rows[2, i])] = i
    row = 0
    for edge in range(edges):
        row = max(row, parents[edge])
        parents[edge] = first + row
        entries[edge] = rows[0, uint64(row)] + edge - rows[2, uint64(row)]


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
def _draw(
    sums: Any, frontier: np.ndarray, rows: np.ndarray, drawing: int, fanout: int, replace: bool,
    key: Any, marks: np.ndarray, bits: np.ndarray, entries: np.ndarray,
) -> None:  # fmt: skip
    for i in range(drawing):
        node = frontier[uint64(rows[3, i])]
        for turn in range(fanout):
            bits[uint64(i * fanout + turn)] = node << 32 | turn
    scramble(bits, key, NEIGHBORS)
    for i in range(drawing):
        row = uint64(rows[3, i])
        start, length, edge, word = rows[0, row], rows[1, row], rows[2, row], i * fanout
        if replace:
            for turn in range(fanout):
                place = choose(sums, start, length, bits[uint64(word + turn)])
                entries[uint64(edge + turn)] = start + place
            continue
        if sums is None:
            for turn in range(fanout):
                last = length - fanout + turn
                place = below(bits[uint64(word + turn)], last + 1)
                place += (last - place) * marks[uint64(place)]
                marks[uint64(place)], entries[uint64(edge + turn)] = True, start + place
        else:
            _in_rounds(sums, start, length, frontier[row], key, marks, entries[edge:][:fanout])
        for turn in range(fanout):
            marks[uint64(entries[uint64(edge + turn)] - start)] = False


@jit
def _number(ids: np.ndarray, table: np.ndarray, nodes: np.ndarray, count: int) -> int:
    """Replace each id by its position. `table` has 1 + that, or 0 for a node that is new."""
    for i in range(len(ids)):
        node = ids[i]
        known = int64(table[node])
        nodes[uint64(count)] = node
        count += known == 0
        table[node] = position = known + count * (known == 0)
        ids[i] = position - 1
    return count


class _Numbering(sampling.Numbering):
    def __init__(self, indptr: np.ndarray, table: np.ndarray) -> None:
        super().__init__(indptr)
        self._table = table

    def add(self, ids: np.ndarray) -> np.ndarray:
        positions, known = ids.astype(np.uint32), len(self.nodes)
        nodes = np.empty(known + len(ids), np.int64)
        nodes[:known] = self.nodes
        self.nodes = nodes[: _number(positions, self._table, nodes, known)]
        return positions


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
        super().__init__(choices)
        self._indptr, self._sums = read_only(choices.indptr), read_only(choices.sums)
        self._tables = _Spares(len(choices.indptr) - 1, np.uint32)
        self._marks = _Spares(int(np.diff(choices.indptr).max(initial=0)), np.bool_)

    def method(self, fanouts: Sequence[int], replace: bool) -> Method:
        how = "CSR rows", "the whole batch, on one thread", "the entries that were drawn"
        crossing, reason = "a table numbers the new nodes", "a draw reads only what it takes"
        return Method(*how, self._primitive(replace), crossing, "numba", reason)

    @contextmanager
    def _numbering(self) -> Iterator[sampling.Numbering]:
        table = self._tables.take()
        yield (numbering := _Numbering(self._indptr, table))
        table[numbering.nodes] = 0
        self._tables.idle.append(table)

    def _draw(
        self, nodes: np.ndarray, first: int, fanout: int, replace: bool, key: int
    ) -> tuple[np.ndarray, np.ndarray]:
        frontier = nodes[first:]
        rows = np.empty((4, len(frontier)), np.int64)
        edges, drawing = _count(self._indptr, frontier, fanout, replace, rows)
        self._require_memory(edges, _BYTES_AN_EDGE)
        parents, entries = np.empty(edges + 1, np.int32), np.empty(edges, np.int64)
        _take_whole(rows, first, parents, entries, edges)
        if drawing:
            marks, bits = self._marks.take(), np.empty(drawing * fanout, np.uint64)
            how = drawing, fanout, replace, uint64(key)
            _draw(self._sums, frontier, rows, *how, marks, bits, entries)
            self._marks.idle.append(marks)
        return parents[:edges], entries
