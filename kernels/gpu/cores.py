"""Core numbers, by peeling off the nodes of degree k for k = 0, 1, 2 and so on.

Data: the degree that each node has left, and a queue that each node enters once, as it is peeled.
A level begins with a scan, in which a program owns a tile of nodes. Its rounds then expand the
frontier (see `frontier`). An atomic lowers each neighbour's degree, and the one that brings it down
to k queues it.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu import frontier
from trigraph.kernels.gpu.launch import kernel

GEOMETRY = {"warps": 16, "ROWS": 256, "TILE": 2048, "NODES": 8192}

METHODS = frontier.methods(
    "CSR rows and a queue, with all levels in one launch",
    "an atomic lowers each neighbour's degree, and a scan queues those that are peeled next",
)


@triton.jit
def _lower(
    state: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    entry: tl.tensor,
    column: tl.tensor,
    mask: tl.tensor,
) -> None:
    degrees_ptr, cores_ptr, level = state
    mask = tl.load(degrees_ptr + column, mask, 0) > level
    mask &= tl.atomic_add(degrees_ptr + column, -1, mask, sem="relaxed") == level + 1
    tl.store(cores_ptr + column, level, mask)
    frontier.enqueue(tail, column, mask)


@triton.jit
def _scan(state: tl.tuple, tail: tl.tuple, n: tl.tensor, NODES: tl.constexpr) -> None:
    """Queue the nodes of this level's degree, and offer the least degree that any node has."""
    degrees_ptr, cores_ptr, level = state
    first, least = tl.program_id(0).to(tl.int64) * NODES, tl.full((), 2**31 - 1, tl.int32)
    while first < n:
        node = first + tl.arange(0, NODES)
        degree = tl.load(degrees_ptr + node, node < n, -1)
        lowest = tl.min(tl.where(degree < level, 2**31 - 1, degree))  # Lower ones were peeled.
        if lowest == level:
            tl.store(cores_ptr + node, level, degree == level)
            frontier.enqueue(tail, node, degree == level)
        least = tl.minimum(least, lowest)
        first += tl.num_programs(0) * NODES
    frontier.offer(tail[3], least)


@kernel
def _peel(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor,
    list_ptr: tl.tensor, room: tl.int64, short: tl.int32, shift: tl.int32,
    words_ptr: tl.tensor, head: tl.int64, end: tl.int64, level: tl.int32, most_work: tl.int64,
    degrees_ptr: tl.tensor, cores_ptr: tl.tensor, queue_ptr: tl.tensor, n: tl.int64,
    ROWS: tl.constexpr, TILE: tl.constexpr, NODES: tl.constexpr,
) -> None:  # fmt: skip
    """`queue[head:end]` has the core number `level`, and has not lowered its neighbours yet."""
    graph = indptr_ptr, indices_ptr, list_ptr, room, short, shift
    head, end, level = tl.cast(head, tl.int64), tl.cast(end, tl.int64), tl.cast(level, tl.int32)
    step, work = tl.zeros((), tl.int32), tl.zeros((), tl.int64)
    while (end < n) & (work < most_work):
        tail = queue_ptr, -1, end, frontier.slot(words_ptr, step)
        if head == end:
            _scan((degrees_ptr, cores_ptr, level + 1), tail, n, NODES)
            end, step = end + frontier.meet(words_ptr, step, False)[0], step + 1
            least = frontier.least_offered(tail[3]).to(tl.int32)
            level = tl.where(head == end, least - 1, least)  # No level in between has a node.
            work += n // 4
        else:
            state = degrees_ptr, cores_ptr, level
            listed = frontier.visit_queue(_lower, state, graph, tail, head, ROWS)
            queued, listed = frontier.meet(words_ptr, step, listed)
            head, end, step = end, end + queued, step + 1
            if listed:
                rows, entries = frontier.listed_entries(graph, tail[3])
                later = queue_ptr, -1, end, frontier.slot(words_ptr, step)
                frontier.visit_listed(_lower, state, graph, later, rows, entries, TILE)
                end, step = end + frontier.meet(words_ptr, step, False)[0], step + 1
        work += frontier.STEP_WORK
    frontier.report(words_ptr, head, end, level)


def core_numbers(csr: Csr) -> Tensor:
    """See `Backend.core_numbers`."""
    n, degrees = csr.num_rows, csr.lengths("int32")
    if not csr.nnz:
        return degrees
    cores, queue = torch.empty_like(degrees), frontier.new_queue(csr, n)
    position = [0, 0, -1]
    while position[1] < n:
        position = frontier.run_rounds(_peel, csr, position, degrees, cores, queue, n, **GEOMETRY)
    return cores
