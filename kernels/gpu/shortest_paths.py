"""Shortest paths by relaxing the edges of a frontier, whose far nodes wait for the near ones.

Data: the distance of each node, the last round for which it was queued, and a ring of two
frontiers. Programs expand a frontier as `frontier` describes. Non-negative floats order as their
bits do, so an integer atomic minimum relaxes a distance. In whatever order that happens, it ends
at the least float64 sum along any path, which is what Dijkstra's algorithm finds.
"""

from __future__ import annotations

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.gpu import frontier
from trigraph.kernels.gpu.launch import kernel

GEOMETRY = {"warps": 32, "ROWS": 256, "TILE": 4096}

# A node waits if it lies further behind the nearest one than this many mean weights, divided by
# the mean degree. None waits for more than _PATIENCE rounds, which bounds the cost of waiting.
WIDTH, _PATIENCE = 128, tl.constexpr(64)

METHODS = frontier.methods(
    "CSR rows and a queue, with all rounds in one launch",
    "an atomic minimum lowers a distance, and a scan queues the node",
)


@triton.jit
def _queue_once(state: tl.tuple, tail: tl.tuple, node: tl.tensor, mask: tl.tensor) -> None:
    _, _, rounds_ptr, level, _ = state
    before = tl.atomic_max(rounds_ptr + node, level + 1, mask, sem="relaxed")
    frontier.enqueue(tail, node, mask & (before <= level))


@triton.jit
def _relax(
    state: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    entry: tl.tensor,
    column: tl.tensor,
    mask: tl.tensor,
) -> None:
    distances_ptr, values_ptr, _, _, cutoff = state
    weight = tl.load(values_ptr + entry, mask, 0, eviction_policy="evict_first")
    distance = tl.load(distances_ptr + row, mask, 0) + weight.to(tl.float64)
    mask = (distance < tl.load(distances_ptr + column, mask, 0)) & (distance <= cutoff)
    bits_ptr = distances_ptr.to(tl.pointer_type(tl.int64))
    tl.atomic_min(bits_ptr + column, distance.to(tl.int64, bitcast=True), mask, sem="relaxed")
    _queue_once(state, tail, column, mask)


@kernel
def _search(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor,
    list_ptr: tl.tensor, room: tl.int64, short: tl.int32, shift: tl.int32,
    words_ptr: tl.tensor, head: tl.int64, end: tl.int64, level: tl.int32, most_work: tl.int64,
    values_ptr: tl.tensor, distances_ptr: tl.tensor, rounds_ptr: tl.tensor, queue_ptr: tl.tensor,
    wrap: tl.int64, cutoff: tl.float64, width: tl.float64, ROWS: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """`level` counts the rounds."""
    graph = indptr_ptr, indices_ptr, list_ptr, room, short, shift
    head, end, level = tl.cast(head, tl.int64), tl.cast(end, tl.int64), tl.cast(level, tl.int32)
    cutoff, width = tl.full((), cutoff, tl.float64), tl.full((), width, tl.float64)
    step, work, bound = tl.zeros((), tl.int32), tl.zeros((), tl.int64), cutoff
    leads = tl.arange(0, ROWS * frontier.LANES) % frontier.LANES == 0
    while (head < end) & (work < most_work):
        state = distances_ptr, values_ptr, rounds_ptr, level, cutoff
        tail = queue_ptr, wrap, end, frontier.slot(words_ptr, step)
        first, listed = head + tl.program_id(0) * ROWS, tl.zeros((), tl.int1)
        while first < end:
            row, mask = frontier.dequeue(tail, first, ROWS)
            distance = tl.load(distances_ptr + row, mask, float("inf"))
            frontier.offer(tail[3], tl.min(distance.to(tl.int64, bitcast=True)))
            _queue_once(state, tail, row, mask & leads & (distance > bound))
            listed |= frontier.visit_rows(
                _relax, state, graph, tail, row, mask & (distance <= bound)
            )
            first += tl.num_programs(0) * ROWS
        queued, listed = frontier.meet(words_ptr, step, listed)
        nearest = frontier.least_offered(tail[3]).to(tl.float64, bitcast=True)
        work += (end - head) * frontier.LANES + frontier.STEP_WORK
        head, end, step = end, end + queued, step + 1
        if listed:
            rows, entries = frontier.listed_entries(graph, tail[3])
            later = queue_ptr, wrap, end, frontier.slot(words_ptr, step)
            frontier.visit_listed(_relax, state, graph, later, rows, entries, TILE)
            end, step = end + frontier.meet(words_ptr, step, False)[0], step + 1
            work += entries
        level += 1
        bound = tl.where(level % _PATIENCE == 0, cutoff, nearest + width)
    frontier.report(words_ptr, head, end, level)


@per_matrix
def _mean_weight(csr: Csr) -> float:
    assert csr.values is not None
    return float(csr.values.mean())


def shortest_paths(csr: Csr, sources: Tensor, cutoff: float) -> Tensor:
    """See `Backend.shortest_paths`."""
    n, room = csr.num_rows, 2 << csr.num_rows.bit_length()
    distances = sources.new_full((n,), math.inf, dtype=torch.float64).index_fill_(0, sources, 0)
    if not csr.nnz:
        return distances
    rounds, queue = sources.new_zeros(n, dtype=torch.int32), frontier.new_queue(csr, room, sources)
    width = WIDTH * _mean_weight(csr) * n / csr.nnz
    head, end, level = 0, len(sources), 0
    while head < end:
        head, end, level = frontier.run_rounds(
            _search, csr, [head, end, level],
            csr.values, distances, rounds, queue, room - 1, cutoff, width, **GEOMETRY,
        )  # fmt: skip
    return distances
