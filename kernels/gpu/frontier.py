"""Frontier expansion: visit the entries of some rows, and queue the nodes for the next round.

Data: CSR arrays, a queue of nodes, and a list of long rows. A program first owns a tile of rows,
and visits the entries of the short ones. It adds each long row to the list, with one atomic that
also numbers the row's entries. Each program then owns an equal share of those entries, and finds
their rows by binary search. The local primitive is a scan, which gives a tile's new nodes their
places in the queue.

A search makes all its rounds in one cooperative launch, because a road graph has thousands of
them. A *step* is the work between two barriers. It has a *slot* of words that all programs add to.

An algorithm supplies `VISIT(state, tail, row, entry, column, mask)`, a device function.
"""

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu.launch import batch, launch_together
from trigraph.kernels.triage import LOCAL, Method

# Rows of up to SHORT entries are visited where they are met, by LANES lanes.
SHORT, LANES = 8, 4

# A launch ends after about this much work, in entries, so that Ctrl-C is answered.
MOST_WORK, STEP_WORK = 1 << 34, tl.constexpr(1 << 19)

_SHORT, _LANES = tl.constexpr(SHORT), tl.constexpr(LANES)
_NEVER = tl.constexpr(2**63 - 1)

# Four slots take turns, each in a cache line of its own. The first word of a slot counts the
# programs that have arrived, from bit 10 those that listed a long row, and from bit 20 the nodes
# queued. The second word counts the long rows and their entries, and the third holds a minimum.
_SLOT, _REPORT = tl.constexpr(16), tl.constexpr(64)


@triton.jit
def slot(words_ptr: tl.tensor, step: tl.tensor) -> tl.tensor:
    return words_ptr + (step & 3) * _SLOT


@triton.jit
def meet(words_ptr: tl.tensor, step: tl.tensor, listed: tl.tensor) -> tuple:
    """End a step. Returns how many nodes it queued, and whether any program listed a long row."""
    arrival = 1 + (tl.cast(listed, tl.int64) << 10)
    tl.debug_barrier()
    seen = tl.atomic_add(slot(words_ptr, step), arrival, sem="acq_rel") + arrival
    while (seen & 1023) < tl.num_programs(0):
        seen = tl.atomic_add(slot(words_ptr, step), 0, sem="acquire")
    tl.debug_barrier()
    if tl.program_id(0) == tl.num_programs(0) - 1:
        tl.store(slot(words_ptr, step + 2) + tl.arange(0, 4), 0)
    return seen >> 20, ((seen >> 10) & 1023) > 0


@triton.jit
def offer(slot_ptr: tl.tensor, least: tl.tensor) -> None:
    """Take part in the step's minimum of non-negative integers. Inverted, it can start from 0."""
    tl.atomic_max(slot_ptr + 2, tl.cast(least, tl.int64) ^ _NEVER, sem="relaxed")


@triton.jit
def least_offered(slot_ptr: tl.tensor) -> tl.tensor:
    return tl.load(slot_ptr + 2, cache_modifier=".cg") ^ _NEVER


@triton.jit
def report(words_ptr: tl.tensor, head: tl.tensor, end: tl.tensor, level: tl.tensor) -> None:
    """Tell the host where the launch stopped."""
    if tl.program_id(0) == 0:
        tl.store(words_ptr + _REPORT, head)
        tl.store(words_ptr + _REPORT + 1, end)
        tl.store(words_ptr + _REPORT + 2, level)


@triton.jit
def enqueue(tail: tl.tuple, node: tl.tensor, mask: tl.tensor) -> None:
    """`tail` is the queue, the mask that wraps it, its end as the step began, and the slot."""
    queue_ptr, wrap, end, slot_ptr = tail
    count = tl.sum(mask.to(tl.int32))
    if count > 0:
        before = tl.atomic_add(slot_ptr, count.to(tl.int64) << 20, sem="relaxed") >> 20
        place = end + before - 1 + tl.cumsum(mask.to(tl.int32))
        tl.store(queue_ptr + (place & wrap), node.to(tl.int32), mask)


@triton.jit
def dequeue(tail: tl.tuple, first: tl.tensor, ROWS: tl.constexpr) -> tuple:
    """The nodes from `first` on, each in LANES neighbouring lanes, and which lanes have one."""
    queue_ptr, wrap, end, _ = tail
    place = first + tl.arange(0, ROWS * _LANES) // _LANES
    return tl.load(queue_ptr + (place & wrap), place < end, 0), place < end


@triton.jit
def extent(graph: tl.tuple, row: tl.tensor, mask: tl.tensor) -> tuple:
    """Where each row starts, and its length."""
    start = tl.load(graph[0] + row, mask, 0)
    return start, (tl.load(graph[0] + row + 1, mask, 0) - start).to(tl.int32)


@triton.jit
def list_rows(
    graph: tl.tuple, slot_ptr: tl.tensor,
    row: tl.tensor, start: tl.tensor, length: tl.tensor, mask: tl.tensor,
) -> None:  # fmt: skip
    """Note each row, the number of its first entry, and the way from that number to the entry."""
    _, _, list_ptr, room, _, shift = graph
    shift = tl.cast(shift, tl.int64)
    added = tl.where(mask, length + (tl.full((), 1, tl.int64) << shift), 0)
    before = tl.atomic_add(slot_ptr + 1, tl.sum(added), sem="relaxed") + tl.cumsum(added) - added
    place = before >> shift
    number = before - (place << shift)
    tl.store(list_ptr + place, number, mask)
    tl.store(list_ptr + room + place, start - number, mask)
    tl.store(list_ptr + room + room + place, row, mask)


@triton.jit
def listed_entries(graph: tl.tuple, slot_ptr: tl.tensor) -> tuple:
    """How many rows a step listed, and how many entries they have."""
    word, shift = tl.load(slot_ptr + 1, cache_modifier=".cg"), tl.cast(graph[5], tl.int64)
    return (word >> shift).to(tl.int32), word - (word >> shift << shift)


@triton.jit
def visit_rows(
    VISIT: tl.constexpr,
    state: tl.tuple,
    graph: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    mask: tl.tensor,
) -> tl.tensor:
    """Visit the short rows of a tile from `dequeue`. Returns whether it listed a long one."""
    lane, short = tl.arange(0, row.shape[0]) % _LANES, graph[4]
    start, length = extent(graph, row, mask)
    longest, done = tl.max(length), tl.zeros((), tl.int32)
    listed = longest > short
    if listed:
        list_rows(graph, tail[3], row, start, length, (length > short) & (lane == 0))
        length = tl.where(length > short, 0, length)
        longest = tl.max(length)
    while done < longest:
        entry, present = start + done + lane, done + lane < length
        VISIT(state, tail, row, entry, tl.load(graph[1] + entry, present, 0), present)
        done += _LANES
    return listed


@triton.jit
def visit_queue(
    VISIT: tl.constexpr, state: tl.tuple, graph: tl.tuple, tail: tl.tuple, head: tl.tensor,
    ROWS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """`visit_rows` for this program's share of the queue from `head` on."""
    first, listed = head + tl.program_id(0) * ROWS, tl.zeros((), tl.int1)
    while first < tail[2]:
        row, mask = dequeue(tail, first, ROWS)
        listed |= visit_rows(VISIT, state, graph, tail, row, mask)
        first += tl.num_programs(0) * ROWS
    return listed


@triton.jit
def visit_listed(
    VISIT: tl.constexpr, state: tl.tuple, graph: tl.tuple, tail: tl.tuple,
    rows: tl.tensor, entries: tl.tensor, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Visit this program's share of the entries of the listed rows."""
    WINDOW: tl.constexpr = TILE // _SHORT  # Fewer rows than this begin inside a tile.
    _, indices_ptr, list_ptr, room, _, _ = graph
    each = tl.maximum(tl.cdiv(entries, tl.num_programs(0)), TILE // 4)
    first = tl.program_id(0) * each
    end, low, span = tl.minimum(first + each, entries), 0, tl.where(first < entries, rows, 0)
    while span > 1:
        span = tl.cdiv(span, WINDOW)
        ahead = low + tl.arange(0, WINDOW).to(tl.int64) * span
        low += (
            tl.sum((tl.load(list_ptr + ahead, ahead < rows, _NEVER) <= first).to(tl.int32)) - 1
        ) * span
    while first < end:
        later = low + 1 + tl.arange(0, WINDOW)
        begun = tl.sum(
            (tl.load(list_ptr + later, later < rows, _NEVER) <= first + TILE).to(tl.int32)
        )
        number, place, left = (
            first + tl.arange(0, TILE),
            tl.zeros((TILE,), tl.int32) + low,
            begun + 1,
        )
        while left > 1:
            half = left >> 1
            place += tl.where(tl.load(list_ptr + place + half) <= number, half, 0)
            left -= half
        entry = tl.load(list_ptr + room + place) + number
        row = tl.load(list_ptr + room + room + place).to(tl.int32)
        column = tl.load(indices_ptr + entry, number < end, 0, eviction_policy="evict_first")
        VISIT(state, tail, row, entry, column, number < end)
        low += begun
        first += TILE


def methods(structure: str, primitive: str) -> list[Method]:
    """For `explain`."""
    crossing = "none: integer atomics give the same result in any order"
    short = "a tile of rows", f"indices[start + (0 .. {SHORT - 1})] of each row"
    long = "an equal share of the entries", "consecutive entries, whose rows a binary search finds"
    return [
        Method(structure, *short, primitive, crossing, "Triton", LOCAL, SHORT),
        Method(structure, *long, primitive, crossing, "Triton", LOCAL),
    ]


def long_rows(csr: Csr) -> tuple[Tensor, int, int, int]:
    """What follows the CSR arrays in a `graph`: the list, its room, SHORT, and the bits of a count.

    SHORT grows for a graph whose long rows and entries one word could not count.
    """
    shift = csr.nnz.bit_length()
    short = max(SHORT, csr.nnz >> (63 - shift))
    room = min(csr.num_rows, csr.nnz // short) + 1
    return csr.indptr.new_empty(3 * room), room, short, shift


def new_words(csr: Csr) -> Tensor:
    return csr.indptr.new_zeros(_REPORT.value + 3)


def new_queue(csr: Csr, room: int, sources: Tensor | None = None) -> Tensor:
    queue = csr.indptr.new_empty(room, dtype=torch.int32)
    if sources is not None:
        queue[: len(sources)] = sources
    return queue


def run_rounds(
    kernel: Any, csr: Csr, position: list[int], *args: Any, warps: int, **tiles: int
) -> list[int]:
    """One launch, from a `position` to the next: the queue's head, its end and the level."""
    words, scale = new_words(csr), batch(4 if csr.nnz > 1 << 14 else 1)
    launch_together(
        kernel, (csr.num_rows + csr.nnz) // 2048 + 1,
        csr.indptr, csr.indices, *long_rows(csr), words, *position, MOST_WORK, *args,
        num_warps=warps, **{name: size * scale for name, size in tiles.items()},
    )  # fmt: skip
    return words[_REPORT.value :].tolist()
