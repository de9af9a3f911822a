"""Breadth-first search that pushes from a small frontier and pulls towards a large one.

Data: the hops of each node, -1 until it is reached, and a queue that each node enters once. To
push is to expand the frontier (see `frontier`): an unsigned atomic minimum claims a node. To pull,
a program owns a tile of unreached rows of the transpose. Its local primitive is "any neighbour is
in the frontier", which stops at the first hit. Long rows without an early hit are shared out.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu import frontier
from trigraph.kernels.gpu.launch import kernel

GEOMETRY = {"warps": 16, "ROWS": 128, "TILE": 2048}

# A frontier is pulled towards if it has more than these parts of the nodes or of the entries.
NODE_PARTS, ENTRY_PARTS = 16, 6

METHODS = frontier.methods(
    "CSR rows and a queue, with all levels in one launch",
    "an atomic minimum claims a node and a scan queues it; if the frontier is large and the "
    "transpose is at hand, each unreached row looks for any neighbour in it",
)


@triton.jit
def _claim(
    state: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    entry: tl.tensor,
    column: tl.tensor,
    mask: tl.tensor,
) -> None:
    hops_ptr, level = state
    unsigned_ptr = hops_ptr.to(tl.pointer_type(tl.uint32))
    before = tl.atomic_min(unsigned_ptr + column, (level + 1).to(tl.uint32), mask, sem="relaxed")
    frontier.enqueue(tail, column, mask & (before.to(tl.int32, bitcast=True) < 0))


@triton.jit
def _push(
    state: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    entry: tl.tensor,
    column: tl.tensor,
    mask: tl.tensor,
) -> None:
    """A look first spares most atomics. For a few short rows it would only be one more wait."""
    _claim(state, tail, row, entry, column, tl.load(state[0] + column, mask, 0) < 0)


@triton.jit
def _pull(
    state: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    entry: tl.tensor,
    column: tl.tensor,
    mask: tl.tensor,
) -> None:
    hops_ptr, level = state
    mask = tl.load(hops_ptr + row, mask, 0) < 0
    _claim(state, tail, row, entry, row, tl.load(hops_ptr + column, mask, -1) == level)


@triton.jit
def _pull_rows(
    state: tl.tuple, graph: tl.tuple, tail: tl.tuple, n: tl.tensor, TILE: tl.constexpr
) -> tl.tensor:
    """Try the first entries of each unreached row. Returns whether it listed a long one."""
    hops_ptr, level = state
    first, listed = tl.program_id(0).to(tl.int64) * TILE, tl.zeros((), tl.int1)
    while first < n:
        row = first + tl.arange(0, TILE)
        start, length = frontier.extent(graph, row, tl.load(hops_ptr + row, row < n, 0) < 0)
        found, done, longest = tl.zeros((TILE,), tl.int1), 0, tl.max(length)
        while (done < longest) & (done < graph[4]):
            for ahead in tl.static_range(4):
                present = done + ahead < length
                column = tl.load(graph[1] + start + done + ahead, present, 0)
                found |= tl.load(hops_ptr + column, present, -1) == level
            length = tl.where(found, 0, length)
            longest = tl.max(length)
            done += 4
        tl.store(hops_ptr + row, level + 1, found)
        frontier.enqueue(tail, row, found)
        if longest > done:
            frontier.list_rows(graph, tail[3], row, start, length, length > done)
            listed = longest > done
        first += tl.num_programs(0) * TILE
    return listed


@kernel
def _search(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor,
    list_ptr: tl.tensor, room: tl.int64, short: tl.int32, shift: tl.int32,
    words_ptr: tl.tensor, head: tl.int64, end: tl.int64, level: tl.int32, most_work: tl.int64,
    in_indptr_ptr: tl.tensor, in_indices_ptr: tl.tensor, hops_ptr: tl.tensor, queue_ptr: tl.tensor,
    n: tl.int64, max_depth: tl.int32, most_nodes: tl.int64, most_entries: tl.int64,
    ROWS: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """The frontier is `queue[head:end]`, at `level` hops."""
    outward = indptr_ptr, indices_ptr, list_ptr, room, short, shift
    inward = in_indptr_ptr, in_indices_ptr, list_ptr, room, short, shift
    head, end, level = tl.cast(head, tl.int64), tl.cast(end, tl.int64), tl.cast(level, tl.int32)
    step, work = tl.zeros((), tl.int32), tl.zeros((), tl.int64)
    while (head < end) & (end < n) & (level < max_depth) & (work < most_work):
        state, size, pulling = (hops_ptr, level), end - head, end - head > most_nodes
        if size <= most_nodes:
            tail = queue_ptr, -1, end, frontier.slot(words_ptr, step)
            listed = frontier.visit_queue(_claim, state, outward, tail, head, ROWS)
            queued, listed = frontier.meet(words_ptr, step, listed)
            end, step = end + queued, step + 1
            if listed:
                rows, entries = frontier.listed_entries(outward, tail[3])
                pulling = entries > most_entries
                if entries <= most_entries:
                    later = queue_ptr, -1, end, frontier.slot(words_ptr, step)
                    frontier.visit_listed(_push, state, outward, later, rows, entries, TILE)
                    end, step = end + frontier.meet(words_ptr, step, False)[0], step + 1
        if pulling:
            tail = queue_ptr, -1, end, frontier.slot(words_ptr, step)
            listed = _pull_rows(state, inward, tail, n, TILE)
            queued, listed = frontier.meet(words_ptr, step, listed)
            end, step = end + queued, step + 1
            if listed:
                rows, entries = frontier.listed_entries(inward, tail[3])
                later = queue_ptr, -1, end, frontier.slot(words_ptr, step)
                frontier.visit_listed(_pull, state, inward, later, rows, entries, TILE)
                end, step = end + frontier.meet(words_ptr, step, False)[0], step + 1
        head, level, work = head + size, level + 1, work + frontier.STEP_WORK
    frontier.report(words_ptr, head, end, level)


def bfs(csr: Csr, incoming: Csr | None, sources: Tensor, max_depth: int) -> Tensor:
    """See `Backend.bfs`."""
    n, max_depth = csr.num_rows, min(max_depth, csr.num_rows)
    hops = sources.new_full((n,), -1, dtype=torch.int32).index_fill_(0, sources, 0)
    queue = frontier.new_queue(csr, n, sources)
    limits = (n, csr.nnz) if incoming is None else (n // NODE_PARTS, csr.nnz // ENTRY_PARTS)
    inward = incoming or csr
    head, end, level = 0, len(sources), 0
    while csr.nnz and head < end < n and level < max_depth:
        head, end, level = frontier.run_rounds(
            _search, csr, [head, end, level],
            inward.indptr, inward.indices, hops, queue, n, max_depth, *limits, **GEOMETRY,
        )  # fmt: skip
    return hops
