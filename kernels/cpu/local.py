"""Personalized PageRank by local pushes, after Andersen, Chung and Lang.

A thread owns whole walks. Each node that a walk reaches gets a *cell*, found through a hash table,
so neither time nor memory depends on the size of the graph. A push takes a cell's residual, settles
1 - alpha of it and hands the rest along the node's edges. With x_u the answer for a walk that
starts at u, and x the answer sought,

    x = (1 - alpha) * pushed + sum of residual[u] * x_u + lost * x

holds throughout, where `lost` left a dangling node for the seeds. Dividing by 1 - lost removes that
term. No x_u is negative, and x_u[u] >= 1 - alpha, so (1 - alpha) * (pushed + residual) is nowhere
above x. Its L1 error is therefore exactly what it lacks of 1.

Nothing is ever subtracted, so a cell that r roundings have led to has a relative error of at most
r roundoffs. The scores are lowered by that much.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.local import LocalRanks, LocalWalks
from trigraph.kernels.threads import GRAIN, run_parts, thread_count

# Room for this many nodes serves most walks at the default epsilon. It grows for the others.
CELLS = 1 << 14

_ROUNDOFF = 2.0**-52  # twice the unit roundoff, which leaves room for second-order terms
_TASK = 8 * GRAIN  # about how many edges a thread visits before it returns to Python
_AHEAD = 4


class _Cells(NamedTuple):
    """One thread's scratch. Cell 0 is never used, so 0 in `table` is an empty place."""

    table: np.ndarray
    places: np.ndarray  # where each cell stands in `table`
    nodes: np.ndarray
    residual: np.ndarray
    pushed: np.ndarray
    limit: np.ndarray  # the residual from which a cell is pushed; infinite until it is known
    starts: np.ndarray  # of its edges
    queue: np.ndarray  # a ring
    best_rows: np.ndarray
    best_scores: np.ndarray

    @classmethod
    def of(cls, size: int) -> _Cells:
        """`size` is a power of two."""
        table, places = np.zeros(4 * size, np.uint32), np.zeros(size, uint64)
        nodes, queue, best_rows = (np.zeros(size, np.uint32) for _ in range(3))
        residual, pushed, best_scores = (np.zeros(size) for _ in range(3))
        limit, starts = np.full(size, np.inf), np.zeros(size, uint64)
        return cls(
            table, places, nodes, residual, pushed, limit, starts, queue, best_rows, best_scores
        )


@jit
def _place(table: np.ndarray, nodes: np.ndarray, node: Any) -> Any:
    """Where the node stands in the table, or would. On a small graph no two nodes collide."""
    mask = uint64(len(table) - 1)
    place = uint64(node) & mask
    while (table[place] != 0) & (nodes[table[place]] != node):
        place = (
            place + ((uint64(node) * uint64(0x9E3779B97F4A7C15)) >> uint64(31) | uint64(1))
        ) & mask
    return place


@jit
def _out_weight(values: Any, start: Any, end: Any) -> tuple[float, float]:
    """A power of two that keeps a row's weights in range, and their sum when scaled by it."""
    if values is None:
        return 1.0, float(end - start)
    total = 0.0
    for entry in range(start, end):
        total += values[entry]
    if 1e-150 < total < 1e150:
        return 1.0, total
    scale, total = 2.0**600 if total < 1 else 2.0**-600, 0.0
    for entry in range(start, end):
        total += values[entry] * scale
    return scale, total


@jit
def _push(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    alpha: float,
    epsilon: float,
    count: Any,
    cells: tuple[np.ndarray, ...],
) -> tuple[Any, Any]:
    """Push from the cells below `count` until all are below their limits.

    Returns the new count, and the roundings made, which are -1 if the cells ran out.
    """
    table, places, nodes, residual, pushed, limit, starts, queue, _, _ = cells
    one, ring = uint64(1), uint64(len(queue) - 1)
    head, tail, known, roundings, lost = uint64(0), uint64(0), one, int64(0), False
    while True:
        # The offsets of all new nodes are read in one loop, whose cache misses overlap.
        for cell in range(known, count):
            starts[cell] = indptr[nodes[cell]]
            limit[cell] = epsilon * max(indptr[nodes[cell] + one] - starts[cell], one)
        for cell in range(known, count):
            queue[tail & ring] = cell
            tail += uint64(residual[cell] >= limit[cell])
        known = count
        if head == tail and not lost:
            return count, roundings
        if head == tail:
            # Summing what is left, unlike subtracting what was lost, cancels nothing.
            left = (1 - alpha) * pushed[:count].sum() + residual[:count].sum()
            for cell in range(one, count):
                pushed[cell] /= left
                residual[cell] /= left
            known, roundings, lost = one, roundings + int64(count) + 4, False
            continue

        for _ in range(tail - head):
            prefetch(indices, starts[queue[(head + uint64(_AHEAD)) & ring]])
            source = queue[head & ring]
            head += one
            start, end, mass = starts[source], indptr[nodes[source] + one], residual[source]
            if min(count + (end - start), uint64(len(indptr))) >= len(nodes):
                return count, -1
            residual[source] = 0
            pushed[source] += mass
            roundings += 2 * int64(end - start) + 4
            scale, total = _out_weight(values, start, end)
            if total == 0:
                lost = True
                continue
            share = alpha * mass / total
            for entry in range(start, end):
                node = indices[entry]
                place = _place(table, nodes, node)
                if table[place] == 0:
                    table[place], places[count], nodes[count] = count, place, node
                    count += one
                target = table[place]
                before = residual[target]
                after = before + (share if values is None else values[entry] * scale * share)
                # It joins the queue as it passes its limit, which a branch would mispredict.
                residual[target], queue[tail & ring] = after, target
                tail += uint64((before < limit[target]) & (after >= limit[target]))


@jit
def _is_worse(row: Any, score: float, other_row: Any, other_score: float) -> bool:
    return (score < other_score) | ((score == other_score) & (row > other_row))


@jit
def _sink(rows: np.ndarray, scores: np.ndarray, size: int, at: int, row: Any, score: float) -> None:
    """Put a pair at or below `at` in a heap whose root is its worst."""
    place = at
    while 2 * place + 1 < size:
        a, b = 2 * place + 1, min(2 * place + 2, size - 1)
        worse = b if _is_worse(rows[b], scores[b], rows[a], scores[a]) else a
        if _is_worse(row, score, rows[worse], scores[worse]):
            break
        rows[place], scores[place] = rows[worse], scores[worse]
        place = worse
    rows[place], scores[place] = row, score


@jit
def _select(
    nodes: np.ndarray, found: np.ndarray, allowed: np.ndarray, rows: np.ndarray, scores: np.ndarray
) -> int:
    """Fill `rows` and `scores` with the best allowed nodes above 0, in order. Returns how many."""
    size, room, cell, everyone = 0, len(rows), 0, len(allowed) == 0
    while size < room and cell < len(nodes):
        rows[size], scores[size] = nodes[cell], found[cell]
        size += found[cell] > 0 and (everyone or allowed[nodes[cell]])
        cell += 1
    for at in range(size // 2 - 1, -1, -1):
        _sink(rows, scores, size, at, rows[at], scores[at])
    for later in range(cell, len(nodes) if size else 0):
        node, score = nodes[later], found[later]
        if _is_worse(rows[0], scores[0], node, score) and (everyone or allowed[node]):
            _sink(rows, scores, size, 0, node, score)
    for last in range(size - 1, 0, -1):
        row, score, rows[last], scores[last] = rows[last], scores[last], rows[0], scores[0]
        _sink(rows, scores, last, 0, row, score)
    return size


@jit
def _rank(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    walks: tuple[Any, ...],
    cells: tuple[np.ndarray, ...],
    lengths: np.ndarray,
    bounds: np.ndarray,
) -> tuple[int, int]:
    """Rank walks in turn while there is room. Returns how many, and the pairs that they have."""
    table, places, nodes, residual, pushed, limit, _, _, best_rows, best_scores = cells
    offsets, seeds, shares, alpha, epsilon, top, allowed, without_seeds, without_neighbors = walks
    used = 0
    for walk in range(len(lengths)):
        first, last = offsets[walk], offsets[walk + 1]
        if last - first + 1 >= len(nodes):
            return walk, used
        for cell in range(1, last - first + 1):
            nodes[cell], residual[cell] = seeds[first + cell - 1], shares[first + cell - 1]
            places[cell] = _place(table, nodes, nodes[cell])
            table[places[cell]] = cell
        count, roundings = _push(
            indptr, indices, values, alpha, epsilon, uint64(last - first + 1), cells
        )
        fits = roundings >= 0 and used + min(top, count) <= len(best_rows)
        if fits:
            # Both a cell and the total that it was divided by have been rounded.
            factor, settled = (1 - alpha) * (1 - (2 * roundings + 16) * _ROUNDOFF), 0.0
            for cell in range(count):
                residual[cell] = factor * (pushed[cell] + residual[cell])
                settled += residual[cell]
            bounds[walk] = 1 - settled + count * _ROUNDOFF
            if count == 2 and roundings:  # The walk cannot leave its one seed.
                residual[1], bounds[walk] = 1, 0
            if without_seeds:
                residual[: last - first + 1] = 0
            for seed in seeds[first : last if without_neighbors else first]:
                for entry in range(indptr[seed], indptr[seed + 1]):
                    residual[table[_place(table, nodes, indices[entry])]] = 0
            out = best_rows[used : used + top], best_scores[used : used + top]
            lengths[walk] = _select(nodes[:count], residual[:count], allowed, *out)
            used += lengths[walk]
        for cell in range(count):
            table[places[cell]] = 0
        residual[:count], pushed[:count], limit[:count] = 0, 0, np.inf
        if not fits:
            return walk, used
    return len(lengths), used


def push_locally(csr: Csr, walks: LocalWalks) -> Iterator[LocalRanks]:
    """See `Backend.push_locally`. No result depends on the threads or on the room that they had."""
    graph = unsigned(csr.indptr), unsigned(csr.indices), read_only(csr.values)
    count, threads = len(walks.offsets) - 1, thread_count()
    # An empty mask for none saves compiling twice.
    allowed = read_only(np.empty(0, bool) if walks.allowed is None else walks.allowed)
    walks = walks._replace(top=min(walks.top, csr.num_rows), allowed=allowed)
    # A walk visits at most 1 / (epsilon * (1 - alpha)) edges, and usually a fraction of that.
    step = int(min(max(4 * _TASK * walks.epsilon * (1 - walks.alpha), 1), 1024))
    idle: list[_Cells] = []
    done: dict[int, LocalRanks] = {}

    def run(firsts: range, task: int) -> None:
        first, last = firsts[task], min(firsts[task] + step, count)
        try:
            cells = idle.pop()
        except IndexError:
            cells = _Cells.of(CELLS)
        while first < last:
            some = walks._replace(offsets=walks.offsets[first : last + 1])
            lengths, bounds = np.empty(last - first, np.int64), np.empty(last - first)
            # numba's cache would hold on to the name of a tuple's class.
            ranked, used = _rank(*graph, tuple(some), tuple(cells), lengths, bounds)
            if ranked:
                best = cells.best_rows[:used].astype(np.int32), cells.best_scores[:used].copy()
                done[first] = LocalRanks(lengths[:ranked], bounds[:ranked], *best)
            else:
                cells = _Cells.of(2 * len(cells.nodes))
            first += ranked
        idle.append(cells)

    # Between batches the caller can show progress, and be interrupted.
    for start in range(0, count, batch := 32 * step * threads):
        firsts = range(start, min(start + batch, count), step)
        run_parts(partial(run, firsts), len(firsts), threads)
        yield from map(done.pop, sorted(done))
