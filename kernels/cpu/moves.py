"""Moving nodes between communities on many threads, with a result that no timing can change.

A pass visits the nodes in batches. Each batch has three phases:

1. The threads choose the best community of each node in it, while nothing changes.
2. One thread makes these moves in order, if they still gain at the communities' current volumes.
3. The threads wake those neighbours of the moved nodes that are in other communities.

Of each run of consecutive nodes, a batch takes one at random. Neighbours therefore seldom choose
at the same time, and memory is still read in order. The batches do not depend on the threads.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float64, int64, uint32, uint64

from trigraph.kernels.cpu import label_sums
from trigraph.kernels.cpu.jit import jit
from trigraph.kernels.cpu.levels import (
    NO_NODES,
    Level,
    prefetch_row,
    row_at,
    rows_of,
)
from trigraph.kernels.cpu.phases import (
    finish_task,
    inlined,
    new_schedule,
    next_task,
    opaque,
    select,
    take_task,
)
from trigraph.kernels.threads import run_parts

RUN = 16  # A window of consecutive nodes has this many batches,
BATCH, _LEAST_BATCH = 1 << 14, 1 << 11  # of at most and at least this many nodes:
_ENTRIES_A_NODE = 1 << 12  # one for so many entries of the level.
ONE_BY_ONE = 256  # A level of up to this many nodes has a batch for each.

# Moving ends after a pass over the whole graph that adds less modularity than this, and at the
# latest after so many. A cheaper pass, or one on a graph below `_SMALL` entries, need add less.
TOLERANCE = 4e-3
MOST_PASSES = 32
_SMALL = 1 << 16

_ROUNDING = 1e-12  # A smaller gain, as a share of the node's degree, may be rounding.
_TASKS_A_THREAD = 4
_SPARE_LINES = 64


@inlined
def _expected(state: tuple[Any, ...], out: float, into: float, label: Any, directed: bool) -> float:
    """A node's weight to a community by chance, from its out- and in-weight times `factor`."""
    volumes = state[1]
    if directed:
        return out * volumes[uint64(2) * label + uint64(1)] + into * volumes[uint64(2) * label]
    return 2 * out * volumes[label]


@inlined
def _degrees(level: tuple[Any, ...], node: Any, directed: bool) -> tuple[float, float]:
    degrees = level[3]
    return float64(degrees[node, 0]), float64(degrees[node, uint64(directed)])


@inlined
def _gain(
    level: tuple[Any, ...],
    state: tuple[Any, ...],
    node: Any,
    target: Any,
    weight: float,
    directed: bool,
) -> float:
    """What a move gains, if `weight` more of the node's edges then lie inside its community."""
    (labels, _, _, _, factor), (out, into) = state, _degrees(level, node, directed)
    before = _expected(state, out, into, labels[node], directed) - 2 * out * into
    gain = weight - factor * (_expected(state, out, into, target, directed) - before)
    return gain - _ROUNDING * (out + into)


@inlined
def _best(
    level: tuple[Any, ...], state: tuple[Any, ...], table: Any, node: Any, kind: tuple[bool, ...]
) -> tuple[Any, Any]:
    """The community that suits a node best, and its row of sums in `table`.

    A community's score only rises as its edges are added up, so one loop finds the highest.
    """
    forward, backward, _, _, lengths, owners, _, _ = level
    labels, _, _, bounds, factor = state
    view, weighted, directed, hashed, bounded = kind
    (out, into), (first, last) = _degrees(level, node, directed), rows_of(level, node, view)
    sums = label_sums.open_row(table, lengths[node], out + into, hashed)
    best, target, bound = -np.inf, labels[node], bounds[node] if bounded else uint32(0)
    out, into = factor * out, factor * into
    for side in range(2 if directed and level[2] == 2 else 1):
        starts, ends, indices, weights = edges = backward if side else forward
        for place in range(first, last):
            if view and place + uint64(2) < last:
                prefetch_row(edges, row_at(level, place + uint64(2), view), weighted)
            row = row_at(level, place, view)
            entry, end = starts[row], ends[row]
            while entry < end:
                other = owners[indices[entry]] if view else indices[entry]
                weight = select(other != node, int64(weights[entry]) if weighted else 1, 0)
                if bounded:
                    weight = select(bounds[other] == bound, weight, 0)
                label = labels[other]
                total = label_sums.add(table, sums, label, weight, hashed)
                score = total - _expected(state, out, into, label, directed)
                target = select(score > best, label, target)
                best, entry = max(best, score), opaque(entry) + uint64(1)
    return target, sums


@inlined
def _choose(work: tuple[Any, ...], kind: tuple[bool, ...]) -> Any:
    """Turn the nodes listed from `first` to `last` into moves, in place. Returns their end."""
    level, state, table, (nodes, targets, weights), first, last = work
    (view, weighted, directed, hashed, _), labels, end = kind, state[0], first
    for at in range(first, last):
        if at + uint64(4) < last:
            ahead = row_at(level, rows_of(level, nodes[at + uint64(4)], view)[0], view)
            prefetch_row(level[0], ahead, weighted)
        node = nodes[at]
        target, sums = _best(level, state, table, node, kind)
        weight = label_sums.add(table, sums, target, int64(0), hashed)
        weight -= label_sums.add(table, sums, labels[node], int64(0), hashed)
        nodes[end], targets[end], weights[end] = node, target, weight
        gains = _gain(level, state, node, target, float64(weight), directed) > 0
        end += uint64(gains & (target != labels[node]))
    return end


@inlined
def _choose_by_kind(work: tuple[Any, ...]) -> Any:
    """`_choose` with constant flags for the usual kinds of level, where it is twice as fast."""
    level, state, table = work[:3]
    view, weighted, directed = len(level[5]) > 0, len(level[0][3]) > 0, level[3].shape[1] == 2
    hashed, bounded = len(table[1]) > 0, len(state[3]) > 0
    yes, no = np.bool_(True), np.bool_(False)  # numba would compile again for each literal.
    if directed:
        return _choose(work, (view, weighted, directed, hashed, bounded))
    if view and weighted:
        return _choose(work, (yes, yes, no, hashed, bounded))
    if view:
        return _choose(work, (yes, no, no, hashed, bounded))
    if weighted:
        return _choose(work, (no, yes, no, hashed, bounded))
    return _choose(work, (no, no, no, hashed, bounded))


@inlined
def _apply(
    level: tuple[Any, ...], state: tuple[Any, ...], moves: Any, first: Any, last: Any
) -> float:
    """Make the moves that still gain, and return the sum of their gains."""
    (labels, volumes, awake, bounds, _), (nodes, targets, weights) = state, moves
    width, total = uint64(level[3].shape[1]), 0.0
    directed = width == 2
    for at in range(first, last):
        node, target = nodes[at], targets[at]
        if len(bounds):
            # Only a node that is alone may move, so no part is ever cut in two. If the chosen
            # neighbour has just joined a part, this node follows it.
            target = labels[target]
            possible = (awake[node] != 0) & (target != node)
        else:
            possible = volumes[width * target] + volumes[width * target + uint64(directed)] > 0
            awake[node] = 1
        gain = _gain(level, state, node, target, weights[at], directed)
        if possible & (gain > 0):
            (out, into), own = _degrees(level, node, directed), labels[node]
            volumes[width * own] -= out
            volumes[width * target] += out
            if directed:
                volumes[width * own + uint64(1)] -= into
                volumes[width * target + uint64(1)] += into
            labels[node] = target
            total += gain
            if len(bounds):
                awake[target] = 0
    return total


@inlined
def _wake(level: tuple[Any, ...], state: tuple[Any, ...], node: Any, spare: Any) -> None:
    forward, backward, sides, _, _, owners, _, _ = level
    labels, _, awake, _, _ = state
    view = len(owners) > 0
    own, (first, last) = labels[node], rows_of(level, node, view)
    for side in range(sides):
        starts, ends, indices, _ = backward if side else forward
        for place in range(first, last):
            row = row_at(level, place, view)
            entry, end = starts[row], ends[row]
            while entry < end:
                other = owners[indices[entry]] if view else indices[entry]
                # A write to a spare place is cheaper than a branch that is hard to predict.
                asleep = uint64(labels[other] != own) > awake[other]
                awake[select(asleep, uint64(other), spare)] = 1
                entry = opaque(entry) + uint64(1)


@inlined
def _draw(
    state: tuple[Any, ...], runs: Any, run: Any, turn: Any, salt: Any, nodes: Any, last: Any
) -> Any:
    """List the node of each run whose turn it is, if it is awake. Returns the end of the list."""
    awake = state[2]
    for place in runs:
        mixed = uint64(place + salt) * uint64(place + salt) * uint64(salt)
        drawn = (mixed >> uint64(40)) + uint64(turn) * (mixed >> uint64(52) | uint64(1))
        nodes[last] = node = uint64(place * run) + (drawn & uint64(run - 1))
        last += uint64(awake[node])
    return last


@jit
def _pass(
    schedule: np.ndarray,
    level: tuple[Any, ...],
    state: tuple[Any, ...],
    table: tuple[np.ndarray, np.ndarray],
    moves: tuple[np.ndarray, ...],
    ends: np.ndarray,
    visited: np.ndarray,
    gains: np.ndarray,
    stretch: tuple[int, int, int],
    salt: int,
    waking: bool,
) -> None:
    """Visit the nodes that are awake in a stretch of runs. Without `waking`, they stay awake."""
    (first_run, last_run, run), tasks = stretch, len(ends)
    (labels, _, awake, _, _), (nodes, targets, _) = state, moves
    period, window = tasks + 1 + tasks * waking, len(nodes)
    while True:
        ticket = next_task(schedule)
        batch, step = ticket // period, ticket % period
        start = first_run + batch // run * window
        if start >= last_run:
            return
        runs, task = min(window, last_run - start), step if step < tasks else step - tasks - 1
        first, last = runs * task // tasks, runs * (task + 1) // tasks
        if not take_task(schedule, ticket, ticket - max(task, 0)):
            continue
        if step < tasks:
            end = _draw(
                state, range(start + first, start + last), run, batch, salt, nodes, uint64(first)
            )
            edges = 0
            for at in range(uint64(first), end):
                awake[nodes[at]] = not waking
                edges += level[4][nodes[at]]
            visited[task] += edges
            ends[task] = _choose_by_kind((level, state, table, moves, uint64(first), end))
        elif step == tasks:
            for each in range(tasks):
                gains[0] += _apply(level, state, moves, uint64(runs * each // tasks), ends[each])
        else:
            spare = uint64(len(awake) - 1 - task % _SPARE_LINES * 64)
            for at in range(uint64(first), ends[task]):
                if labels[nodes[at]] == targets[at]:
                    _wake(level, state, nodes[at], spare)
        finish_task(schedule)


@jit
def _add_volumes(degrees: np.ndarray, labels: np.ndarray, volumes: np.ndarray) -> None:
    for side in range(degrees.shape[1]):
        for node in range(len(labels)):
            volumes[labels[node], side] += degrees[node, side]


class Mover:
    """Moves the nodes of any level of one graph."""

    def __init__(self, graph: Level, resolution: float, seed: int) -> None:
        total, self._entries = float(graph.degrees.sum(dtype=float64)), graph.entries
        self._unit = total / 2  # the gain that adds 1 to the modularity
        self._factor = resolution / total * (2 if len(graph.sides) == 2 else 0.5)
        self._random = np.random.default_rng(seed)

    def move(self, level: Level, labels: np.ndarray, from_singletons: bool) -> None:
        """Improve the communities in `labels`, whose numbers are below the level's size."""
        state, tables = self._state(level, labels, NO_NODES), level.tables()
        every = max(int(level.lengths.sum()), 1)
        for done in range(MOST_PASSES):
            # At first nearly all nodes move, and it is quicker to leave them all awake.
            gain, edges = self._pass(level, state, tables, done > 0 or not from_singletons)
            cost = (edges / every + 1 / 32) * level.entries / max(self._entries, _SMALL)
            if gain <= TOLERANCE * cost:
                break

    def refine(self, level: Level, labels: np.ndarray) -> np.ndarray:
        """Cut each community into connected parts: a node that is still alone joins the best."""
        parts = np.arange(level.size, dtype=uint32)
        self._pass(level, self._state(level, parts, labels), level.tables(), False)
        return parts

    def _state(self, level: Level, labels: np.ndarray, bounds: np.ndarray) -> tuple[Any, ...]:
        volumes = np.zeros(level.degrees.shape)
        _add_volumes(level.degrees, labels, volumes)
        awake = np.zeros(level.size + ONE_BY_ONE + 64 * _SPARE_LINES, np.uint8)
        np.greater(level.lengths, 0, out=awake[: level.size].view(bool))
        return labels, volumes.reshape(-1), awake, bounds, self._factor

    def _pass(
        self, level: Level, state: tuple[Any, ...], tables: list[Any], waking: bool
    ) -> tuple[float, int]:
        """Returns the modularity that the moves expected to add, and the edges that were read."""
        run = RUN if level.size > ONE_BY_ONE else 1 << (level.size - 1).bit_length()
        runs, packed, gains = -(-level.size // run), level.packed(), np.zeros(1)
        window = min(max(level.entries // _ENTRIES_A_NODE, _LEAST_BATCH), BATCH)
        threads = min(len(tables), runs)
        moves = np.empty(window, uint32), np.empty(window, uint32), np.empty(window)
        ends = np.empty(1 if threads == 1 else _TASKS_A_THREAD * threads, uint64)
        visited = np.zeros(len(ends), int64)
        salt = int(self._random.integers(1 << 62)) | 1

        def visit(stretch: tuple[int, int, int]) -> None:
            schedule, rest = new_schedule(), (moves, ends, visited, gains, stretch, salt, waking)
            run_parts(lambda i: _pass(schedule, packed, state, tables[i], *rest), threads, threads)

        # Between stretches, Python can be interrupted.
        for first in range(0, runs, step := 4 * BATCH // window * window):
            visit((first, min(first + step, runs), run))
        return float(gains[0]) / self._unit, int(visited.sum())
