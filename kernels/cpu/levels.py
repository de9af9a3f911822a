"""The ever smaller graphs on which Leiden and Louvain move nodes.

A node of one level is a set of nodes of the level below. On a graph with hubs, merging nodes
removes few edges at first, and a copy for each level would take several times the graph's memory.
So a level starts as a *view*: each node lists its members, which are rows of stored edges. Only a
level whose edges have shrunk enough is stored.

Every level has the same array types, so each kernel compiles once. An empty array stands for
weights that are all 1, or for a level that is no view. Weights only guide the search, so they are
float32; their sums are float64.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint32, uint64

from trigraph.kernels.cpu import label_sums
from trigraph.kernels.cpu.atomics import fetch_add
from trigraph.kernels.cpu.jit import claim, jit, prefetch, read_only, unsigned
from trigraph.kernels.cpu.phases import inlined, opaque, select
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import run_parts, threads_for

NO_NODES = np.empty(0, uint32)

_ROW_BYTES, _ENTRY_BYTES = 16, 8
_SAMPLE = 16  # One node in this many is read to estimate a level's edges.


class Edges(NamedTuple):
    """Rows that may lie in any order."""

    starts: np.ndarray
    ends: np.ndarray
    indices: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, csr: Csr, weights: np.ndarray) -> Edges:
        indptr = unsigned(csr.indptr)
        return cls(indptr[:-1], indptr[1:], unsigned(csr.indices), read_only(weights))


class Level(NamedTuple):
    sides: tuple[Edges, ...]  # The out-edges and the in-edges, or one side that holds both.
    degrees: np.ndarray  # for each node: one weight, or the out-weight and the in-weight
    lengths: np.ndarray  # No node has more neighbours than this.
    owners: np.ndarray = NO_NODES  # In a view: the node that each row belongs to,
    offsets: np.ndarray = NO_NODES  # and where each node's rows stand
    members: np.ndarray = NO_NODES  # in this list.

    @property
    def size(self) -> int:
        return len(self.lengths)

    @property
    def entries(self) -> int:
        return sum(len(side.indices) for side in self.sides)

    def packed(self) -> tuple[Any, ...]:
        """For kernels, in plain tuples: numba's cache would hold on to the name of a class."""
        return tuple(self.sides[0]), tuple(self.sides[-1]), len(self.sides), *self[1:]

    def tables(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """A table of sums for each thread that this level can keep busy."""
        longest, threads = min(int(self.lengths.max()), self.size), threads_for(4 * self.entries)
        return label_sums.new_tables(self.size, longest, self.entries, threads)


@inlined
def rows_of(level: tuple[Any, ...], node: Any, view: bool) -> tuple[Any, Any]:
    """The range that `row_at` turns into the rows of a node."""
    offsets, node = level[6], uint64(node)
    if view:
        return uint64(offsets[node]), uint64(offsets[node + uint64(1)])
    return node, node + uint64(1)


@inlined
def row_at(level: tuple[Any, ...], place: Any, view: bool) -> Any:
    return uint64(level[7][place]) if view else place


@inlined
def prefetch_row(edges: tuple[np.ndarray, ...], row: Any, weighted: bool) -> None:
    starts, _, indices, weights = edges
    for line in (uint64(0), uint64(16)):
        prefetch(indices, starts[row] + line)
        if weighted:
            prefetch(weights, starts[row] + line)


@jit
def _number_parts(
    degrees: np.ndarray, parts: np.ndarray, numbers: np.ndarray, parents: np.ndarray
) -> tuple[int, int]:
    """Number the parts from 1. Returns the next number, and how many nodes joined another."""
    count, merged = 1, 0
    for node in range(len(parts)):
        parents[node] = 0
        if degrees[node, 0] + degrees[node, -1] > 0:
            known = numbers[parts[node]]
            parents[node] = numbers[parts[node]] = select(known != 0, known, uint32(count))
            count += known == 0
            merged += known != 0
    return count, merged


@jit
def _sum_parts(
    below: tuple[np.ndarray, ...],
    parents: np.ndarray,
    names: np.ndarray,
    above: tuple[np.ndarray, ...],
) -> None:
    """Find the degrees, lengths and labels of the parents. A community is named after one."""
    (degrees, lengths, labels), (new_degrees, new_lengths, new_labels) = below, above
    for node in range(len(parents)):
        parent, name = parents[node], names[labels[node]]
        if parent:
            new_degrees[parent, 0] += degrees[node, 0]
            if degrees.shape[1] == 2:
                new_degrees[parent, 1] += degrees[node, 1]
            new_lengths[parent] = min(int64(new_lengths[parent]) + lengths[node], len(new_lengths))
            new_labels[parent] = names[labels[node]] = select(name != 0, name, parent)


@jit
def _list_members(owners: np.ndarray, offsets: np.ndarray, members: np.ndarray) -> None:
    """A counting sort of the rows by their owners."""
    for row in range(len(owners)):
        offsets[owners[row]] += 1
    for node in range(1, len(offsets)):
        offsets[node] += offsets[node - 1]
    for row in range(len(owners) - 1, -1, -1):
        offsets[owners[row]] = place = offsets[owners[row]] - uint32(1)
        members[place] = row
    offsets[0] = offsets[1]  # Node 0 has no edges that weigh anything.


@inlined
def _list_neighbors(
    view: tuple[Any, ...], node: int, table: Any, found: np.ndarray, weighted: bool, hashed: bool
) -> tuple[Any, Any]:
    """Sum a node's edges, and list the other nodes that they reach. Returns a row and a count."""
    forward, backward, sides, degrees, lengths, owners, offsets, members = view
    degree, count = float(degrees[node, 0]) + degrees[node, -1], uint64(0)
    sums = label_sums.open_row(table, lengths[node], degree, hashed)
    for side in range(sides):
        starts, ends, indices, weights = edges = backward if side else forward
        for place in range(uint64(offsets[node]), uint64(offsets[node + 1])):
            if place + uint64(8) < offsets[-1]:
                prefetch(starts, members[place + uint64(8)])
                prefetch_row(edges, members[place + uint64(4)], weighted)
            entry, end = starts[members[place]], ends[members[place]]
            while entry < end:
                found[count] = other = owners[indices[entry]]
                weight = select(other != node, int64(weights[entry]) if weighted else 1, 0)
                total = label_sums.add(table, sums, other, weight, hashed)
                count += uint64((total == weight) & (weight > 0))
                entry = opaque(entry) + uint64(1)
    return sums, count


@jit
def _store(
    tickets: np.ndarray,
    cursor: np.ndarray,
    view: tuple[Any, ...],
    table: tuple[np.ndarray, np.ndarray],
    found: np.ndarray,
    out: tuple[np.ndarray, ...],
    step: int,
) -> None:
    """Write the row of one node in `step` wherever `cursor` says. What does not fit is counted."""
    starts, ends, indices, weights = out
    weighted, hashed = len(view[0][3]) > 0, len(table[1]) > 0
    run = step * (1 + len(starts) // (1024 * step))
    while True:
        first = claim(tickets) * run
        if first >= len(starts):
            return
        for node in range(first, min(first + run, len(starts)), step):
            sums, count = _list_neighbors(view, node, table, found, weighted, hashed)
            starts[node] = start = uint64(fetch_add(cursor, 0, count))
            ends[node] = start + count
            if start + count <= uint64(len(indices)):
                for at in range(count):
                    indices[start + at] = found[at]
                    weights[start + at] = label_sums.add(table, sums, found[at], int64(0), hashed)


def merge(
    level: Level, parts: np.ndarray, labels: np.ndarray
) -> tuple[Level, np.ndarray, np.ndarray] | None:
    """Make a node of each part, or return None if no part has two nodes.

    Returns the view, each old node's parent in it, and each new node's community. Nodes without any
    weight would burden every level, so they all get the parent 0, which stays alone.
    """
    parents = np.empty_like(parts)
    count, merged = _number_parts(level.degrees, parts, np.zeros(len(parts), uint32), parents)
    if not merged:
        return None
    degrees = np.zeros((count, level.degrees.shape[1]))
    lengths, communities = np.zeros(count, uint32), np.zeros(count, uint32)
    below, above = (level.degrees, level.lengths, labels), (degrees, lengths, communities)
    _sum_parts(below, parents, np.zeros(len(parts), uint32), above)
    owners = parents[level.owners] if len(level.owners) else parents
    offsets, members = np.zeros(count + 1, uint32), np.empty_like(owners)
    _list_members(owners, offsets, members)
    view = Level(level.sides, degrees.astype(np.float32), lengths, owners, offsets, members)
    return view, parents, communities


def stored(view: Level, size: int) -> tuple[Level, int]:
    """The level with edges of its own, and their bytes. It stays a view if they exceed `size`."""
    room = (size - _ROW_BYTES * view.size) // _ENTRY_BYTES
    if room <= 0:
        return view, 0
    tables, packed = view.tables(), view.packed()
    found = np.empty((len(tables), int(view.lengths.max()) + 16), uint32)

    def write(entries: int, step: int) -> tuple[int, Edges]:
        ends = np.empty(view.size, uint64), np.empty(view.size, uint64)
        out = *ends, np.empty(entries, uint32), np.empty(entries, np.float32)
        tickets, cursor = np.zeros((2, 16), int64)
        run_parts(
            lambda thread: _store(
                tickets, cursor, packed, tables[thread], found[thread], out, step
            ),
            len(tables),
            len(tables),
        )
        return int(cursor[0]), Edges(*out)

    most = min(view.entries, view.size**2)
    if most > room and write(0, _SAMPLE)[0] * _SAMPLE > room:
        return view, 0
    count, edges = write(min(most, room), 1)
    if count > room:
        return view, 0
    edges.indices.resize(count, refcheck=False)
    edges.weights.resize(count, refcheck=False)
    lengths = (edges.ends - edges.starts).astype(uint32)
    level = Level((Edges(*map(read_only, edges)),), view.degrees, lengths)
    return level, _ROW_BYTES * view.size + _ENTRY_BYTES * count
