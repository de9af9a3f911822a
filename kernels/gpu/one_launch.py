"""A whole PageRank in one launch, for a graph on which launching a pass would cost more than it.

Data: the CSR arrays as they came, unchecked, with no transpose and no plan. A program owns a
stretch of the entries and a stretch of the nodes. It pushes each entry's term to its target by an
integer atomic, in fixed point, so the sums have the same bits in any order. Programs meet at a
barrier after each phase. Each then adds up all their partial sums, and so reaches the same
decision. The launch is cooperative: the driver starts it only if all programs can run at once.

Every pass is an exact step in the sense of `kernels.vectors`. A window of them closes on the
combination of its iterates with the least residual, clipped to a probability vector.
"""

from __future__ import annotations

from itertools import accumulate

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels import vectors
from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu.barrier import meet, shared, stretch
from trigraph.kernels.gpu.lanes import only_if
from trigraph.kernels.gpu.launch import (
    MOST_RESIDENT,
    batch,
    kernel,
    launch,
    refuses_cooperation,
    resident_programs,
)
from trigraph.kernels.triage import LOCAL, Method
from trigraph.kernels.vectors import Run

# The most work in a pass, by whether the graph is prepared. A node counts as this many entries.
LARGEST, NODE_COST = {False: 1 << 24, True: 1 << 23}, 4

# Atomics on one address take turns, and one program adds up a row. So with more edges than this
# into a node or out of it, the general path is faster.
LONGEST = 1 << 17

# A launch ends after about this much work, so that Ctrl-C is answered.
MOST_WORK, MOST_PASSES = 1 << 31, 1 << 12

WARPS, WINDOW, PROGRAMS = 16, 8, MOST_RESIDENT
ROWS, COLUMNS, NODES, ENTRIES = 64, 64, 2048, 4096  # the tiles

_ONE = tl.constexpr(2.0**62)  # in fixed point
_SAMPLED = tl.constexpr(64)  # One entry in this many is counted, to find hubs.
_WINDOW, _PROGRAMS = tl.constexpr(WINDOW), tl.constexpr(PROGRAMS)
_VANISHED, _DRAINING, _RIDGE = map(
    tl.constexpr, (vectors.VANISHED, vectors.DRAINING_SHARE, vectors.RIDGE)
)

# The scratch array opens with the report and the barrier's counter. Then each program has two sets
# of four partial sums, its copy of a window's weights, and its part of the residuals' products.
_COUNTER, _SUMS, _WEIGHTS, _GRAMS, _HEAD = (
    tl.constexpr(at)
    for at in accumulate([16, 16, 8 * PROGRAMS, WINDOW * PROGRAMS, WINDOW**2 * PROGRAMS])
)


@triton.jit
def _add_up(
    scratch_ptr: tl.tensor, arrivals: tl.tensor, SET: tl.constexpr,
    a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor,
) -> tuple:  # fmt: skip
    """Meet, and return the arrivals and four sums over all lanes of all programs."""
    sums_ptr, pair = scratch_ptr + _SUMS + SET * 4 * _PROGRAMS, tl.arange(0, 2)
    places = (2 * pair[:, None] + pair[None, :]) * _PROGRAMS + tl.program_id(0)
    tl.store(sums_ptr + places, tl.sum(tl.join(tl.join(a, c), tl.join(b, d)), 0))
    arrivals = meet(scratch_ptr + _COUNTER, arrivals)
    ptr, mask = sums_ptr + tl.arange(0, _PROGRAMS), tl.arange(0, _PROGRAMS) < tl.num_programs(0)
    left = tl.join(shared(ptr, mask), shared(ptr + 2 * _PROGRAMS, mask))
    right = tl.join(shared(ptr + _PROGRAMS, mask), shared(ptr + 3 * _PROGRAMS, mask))
    left, right = tl.split(tl.sum(tl.join(left, right), 0))
    first, third = tl.split(left)
    second, fourth = tl.split(right)
    return arrivals, first, second, third, fourth


@triton.jit
def _given(
    ptr: tl.tensor, given: tl.tensor, node: tl.tensor, mask: tl.tensor, n: tl.tensor
) -> tl.tensor:
    """A probability vector, which is uniform unless it was given."""
    return tl.where(given, tl.load(ptr + node, only_if(given, mask), 0), 1 / n.to(tl.float64))


@triton.jit
def _read_rows(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, values_ptr: tl.tensor,
    sources_ptr: tl.tensor, out_ptr: tl.tensor, counts_ptr: tl.tensor,
    n: tl.tensor, nnz: tl.tensor, longest: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Note each entry's source and each row's sum. Returns whether anything is out of order."""
    first, unfit = tl.program_id(0) * ROWS, tl.zeros((ROWS, COLUMNS), tl.int1)
    while first < n:
        row = first + tl.arange(0, ROWS)
        start, end = (
            tl.load(indptr_ptr + row, row < n, 0),
            tl.load(indptr_ptr + row + 1, row < n, 0),
        )
        wrong = (start < 0) | (end < start) | (end > nnz) | (end - start > longest)
        wrong |= ((row == 0) & (start != 0)) | ((row == n - 1) & (end != nnz))
        length = tl.where(wrong, 0, end - start).to(tl.int32)
        total, done, most = tl.zeros((ROWS, COLUMNS), tl.float64), 0, tl.max(length)
        while done < most:
            place = done + tl.arange(0, COLUMNS)[None, :]
            entry, mask = start.to(tl.int32)[:, None] + place, place < length[:, None]
            column = tl.load(indices_ptr + entry, mask, 0)
            before = tl.load(indices_ptr + entry - 1, mask & (place > 0), -1)
            if values_ptr is not None:
                weight = tl.load(values_ptr + entry, mask, 0)
                unfit |= weight < 0
                total += weight.to(tl.float64)
            inside = (column >= 0) & (column < n)
            unfit |= ~inside | (column <= before)
            tl.store(sources_ptr + entry, row[:, None], mask)
            drawn = (entry.to(tl.uint32) * 0x61C88647) < 2**32 // _SAMPLED
            tl.atomic_add(counts_ptr + column, _SAMPLED, mask & inside & drawn, sem="relaxed")
            done += COLUMNS
        out = length.to(tl.float64) if values_ptr is None else tl.sum(total, 1)
        tl.store(out_ptr + row, out, row < n)
        # Within this range no quotient overflows. NaN is outside it.
        wrong |= ~((out == 0) | ((out > 1e-30) & (out < 1e30)))
        unfit |= wrong[:, None]
        first += tl.num_programs(0) * ROWS
    return tl.max(unfit.to(tl.int32))


@triton.jit
def _keep(
    x_ptr: tl.tensor, share_ptr: tl.tensor, node: tl.tensor, mask: tl.tensor,
    x: tl.tensor, out: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """Store an iterate, and what it sends along a unit of weight. Returns its dangling part."""
    tl.store(x_ptr + node, x, mask)
    tl.store(share_ptr + node, x * _ONE / tl.where(out == 0, 1, out), mask)
    return tl.where(mask & (out == 0), x, 0)


@triton.jit
def _combine(
    x_ptr: tl.tensor, history_ptr: tl.tensor, weights_ptr: tl.tensor,
    node: tl.tensor, mask: tl.tensor, n: tl.tensor,
) -> tuple:  # fmt: skip
    """The weighted sums of a window's results and of its residuals, and the last two residuals."""
    x = tl.load(x_ptr + node, mask, 0)
    mixed, before, last = tl.zeros_like(x), tl.zeros_like(x), tl.zeros_like(x)
    earlier = tl.zeros((), tl.float64)
    for slot in tl.static_range(_WINDOW):
        weight = tl.load(weights_ptr + slot)
        before, last = last, tl.load(history_ptr + slot * n + node, mask, 0)
        x -= earlier * last
        mixed += weight * last
        earlier += weight
    return x, mixed, before, last


@triton.jit
def _least_squares(
    scratch_ptr: tl.tensor, arrivals: tl.tensor, history_ptr: tl.tensor, n: tl.tensor,
    NODES: tl.constexpr,
) -> tuple:  # fmt: skip
    """Meet, and return the arrivals and the weights of sum 1 that give the least residual."""
    CELLS: tl.constexpr = _WINDOW * _WINDOW
    slot = tl.arange(0, _WINDOW)
    cell, grams_ptr = slot[:, None] * _WINDOW + slot[None, :], scratch_ptr + _GRAMS
    products = tl.zeros((_WINDOW, _WINDOW, NODES), tl.float64)
    first, end = stretch(n)
    while first < end:
        node = first + tl.arange(0, NODES)[None, None, :]
        left = tl.load(history_ptr + slot[:, None, None] * n + node, node < end, 0)
        products += left * tl.load(history_ptr + slot[None, :, None] * n + node, node < end, 0)
        first += NODES
    tl.store(grams_ptr + tl.program_id(0) * CELLS + cell, tl.sum(products, 2))
    arrivals = meet(scratch_ptr + _COUNTER, arrivals)
    parts, first = tl.zeros((64, _WINDOW, _WINDOW), tl.float64), 0
    while first < tl.num_programs(0):
        program = first + tl.arange(0, 64)[:, None, None]
        parts += shared(grams_ptr + program * CELLS + cell, program < tl.num_programs(0))
        first += 64
    gram, diagonal = tl.sum(parts, 0), slot[:, None] == slot[None, :]
    gram, weights = (
        tl.where(diagonal, gram + gram * _RIDGE, gram),
        tl.full((_WINDOW,), 1, tl.float64),
    )
    for k in tl.static_range(_WINDOW):  # Gauss-Jordan. A pivot of 0 gives NaN, which is refused.
        column = tl.sum(tl.where(slot[None, :] == k, gram, 0), 1)
        pivot = tl.sum(tl.where(slot == k, column, 0))
        row = tl.sum(tl.where(slot[:, None] == k, gram, 0), 0) / pivot
        weight = tl.sum(tl.where(slot == k, weights, 0)) / pivot
        gram = tl.where(slot[:, None] == k, row[None, :], gram - column[:, None] * row[None, :])
        weights = tl.where(slot == k, weight, weights - column * weight)
    return arrivals, weights / tl.sum(weights)


@kernel
def _solve(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, values_ptr: tl.tensor,
    jump_ptr: tl.tensor, sink_ptr: tl.tensor, start_ptr: tl.tensor,
    x_ptr: tl.tensor, scratch_ptr: tl.tensor,
    given: tl.int32, n: tl.int32, nnz: tl.int32, longest: tl.int32, most: tl.int32,
    alpha: tl.float64, goal: tl.float64,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, NODES: tl.constexpr, ENTRIES: tl.constexpr,
) -> None:  # fmt: skip
    """`given` has a bit for each of the three vectors. The report has no passes if it gave way."""
    n, alpha = tl.cast(n, tl.int32), tl.full((), alpha, tl.float64)
    out_ptr = scratch_ptr + _HEAD
    share_ptr, history_ptr = out_ptr + n, out_ptr + 2 * n
    arriving_ptr = (history_ptr + _WINDOW * n).to(tl.pointer_type(tl.int64))
    counts_ptr = (arriving_ptr + n).to(tl.pointer_type(tl.int32))
    sources_ptr = counts_ptr + n
    weights_ptr = scratch_ptr + _WEIGHTS + tl.program_id(0) * _WINDOW
    own, end = stretch(n)
    zero, lane = tl.zeros((NODES,), tl.float64), tl.arange(0, NODES)

    unfit = _read_rows(
        indptr_ptr, indices_ptr, values_ptr, sources_ptr, out_ptr, counts_ptr,
        n, nnz, longest, ROWS, COLUMNS,
    )  # fmt: skip
    arrivals = meet(scratch_ptr + _COUNTER, tl.zeros((), tl.int32))
    first, dangling, faults = own, zero, zero + unfit
    while first < end:
        node, mask = first + lane, first + lane < end
        faults += (shared(counts_ptr + node, mask) > longest).to(tl.float64)
        x = _given(start_ptr, (given & 4) != 0, node, mask, n)
        dangling += _keep(x_ptr, share_ptr, node, mask, x, shared(out_ptr + node, mask))
        first += NODES
    arrivals, sunk, refused, change, total = _add_up(
        scratch_ptr, arrivals, 0, dangling, faults, zero, zero
    )

    passes, going = tl.zeros((), tl.int32), refused == 0
    while going:
        first, last = stretch(nnz)
        while first < last:
            entry = first + tl.arange(0, ENTRIES)
            column = tl.load(indices_ptr + entry, entry < last, 0)
            term = shared(share_ptr + shared(sources_ptr + entry, entry < last), entry < last)
            if values_ptr is not None:
                term *= tl.load(values_ptr + entry, entry < last, 0).to(tl.float64)
            tl.atomic_add(arriving_ptr + column, term.to(tl.int64), term > 0, sem="relaxed")
            first += ENTRIES
        arrivals = meet(scratch_ptr + _COUNTER, arrivals)

        first, dangling, moved, mass = own, zero, zero, zero
        while first < end:
            node, mask = first + lane, first + lane < end
            out, x = shared(out_ptr + node, mask), tl.load(x_ptr + node, mask, 0)
            result = shared(arriving_ptr + node, mask).to(tl.float64) * (1 / _ONE)
            result = alpha * (result + sunk * _given(sink_ptr, (given & 2) != 0, node, mask, n))
            result += (1 - alpha) * _given(jump_ptr, (given & 1) != 0, node, mask, n)
            tl.store(arriving_ptr + node, 0, mask)
            tl.store(history_ptr + passes % _WINDOW * n + node, result - x, mask)
            dangling += _keep(x_ptr, share_ptr, node, mask, result, out)
            moved += tl.where(out == 0, 0, tl.abs(result - x))
            mass += tl.where(mask, result, 0)
            first += NODES
        arrivals, sinking, change, total, refused = _add_up(
            scratch_ptr, arrivals, 0, dangling, moved, mass, zero
        )
        change += tl.abs(sinking - sunk)
        sunk = sinking
        passes += 1
        going = (change > goal) & (passes < most)

        if going & (passes % _WINDOW == 0):
            arrivals, weights = _least_squares(scratch_ptr, arrivals, history_ptr, n, NODES // 16)
            tl.store(weights_ptr + tl.arange(0, _WINDOW), weights)
            tl.debug_barrier()
            first, gain, drained, mass = own, zero, zero, zero
            while first < end:
                node, mask = first + lane, first + lane < end
                x, mixed, before, latest = _combine(x_ptr, history_ptr, weights_ptr, node, mask, n)
                # Clipping and rescaling can add four times the clipped mass to a residual.
                gain += tl.abs(latest) - tl.abs(mixed) + 4 * tl.minimum(x, 0)
                gone = tl.abs(latest) < tl.abs(before) * _VANISHED
                drained += (gone.to(tl.float64) - _DRAINING) * tl.abs(before)
                mass += tl.maximum(x, 0)
                first += NODES
            arrivals, gained, draining, clipped, refused = _add_up(
                scratch_ptr, arrivals, 1, gain, drained, mass, zero
            )
            if (gained > 0) & (draining <= 0) & (clipped > 0.5):
                first, dangling = own, zero
                while first < end:
                    node, mask = first + lane, first + lane < end
                    x = _combine(x_ptr, history_ptr, weights_ptr, node, mask, n)[0]
                    x = tl.maximum(x, 0) / clipped
                    dangling += _keep(x_ptr, share_ptr, node, mask, x, shared(out_ptr + node, mask))
                    first += NODES
                arrivals, sunk, change, total, refused = _add_up(
                    scratch_ptr, arrivals, 0, dangling, zero, zero, zero
                )

    first = own
    while (first < end) & (passes > 0):
        node, mask = first + lane, first + lane < end
        tl.store(x_ptr + node, tl.load(x_ptr + node, mask, 0) / total, mask)
        first += NODES
    if tl.program_id(0) == 0:
        tl.store(scratch_ptr, passes)
        tl.store(scratch_ptr + 1, change)
        tl.store(scratch_ptr + 2, total)


class Solver:
    """See `vectors.WholeSolver`."""

    def __init__(self, csr: Csr) -> None:
        self._csr, self._n, nnz = csr, csr.num_rows, csr.nnz
        self._programs = min(resident_programs(csr.indptr.get_device()), (self._n + nnz) // 256 + 1)
        self._most = min(MOST_WORK // (self._n + nnz), MOST_PASSES)
        self._scale = scale = batch(1 if self._n + nnz <= 2 * ENTRIES else 8)
        # Triton's order within a sum is not assumed. The dangling mass is one sum over the nodes,
        # and its change two more. Fixed point drops up to 2^-62 of each term.
        rows = 0 if csr.values is None else min(self._n, LONGEST) // COLUMNS + COLUMNS + 1
        nodes = self._n // (self._programs * NODES) + 1 + NODES * scale + self._programs
        self.depth = min(rows, self._n) + 3 * min(nodes, self._n) + (nnz >> 9) + 1

    def __call__(
        self, alpha: float, given: tuple[Tensor | float, ...], goal: float, passes: float
    ) -> Run | None:
        csr, n, scale = self._csr, self._n, self._scale
        words = _HEAD.value + (WINDOW + 3) * n + (n + csr.nnz + 1) // 2
        scratch = csr.indptr.new_zeros(words, dtype=torch.float64)
        ranks = scratch.new_empty((n, 1))
        flags = sum(1 << bit for bit, each in enumerate(given) if not isinstance(each, float))
        try:
            launch(
                _solve, self._programs,
                csr.indptr, csr.indices, csr.values,
                *(ranks if isinstance(each, float) else each for each in given), ranks, scratch,
                flags, n, csr.nnz, LONGEST, int(min(passes, self._most)), alpha, goal,
                ROWS=ROWS * scale, COLUMNS=COLUMNS, NODES=NODES * scale, ENTRIES=ENTRIES * scale,
                num_warps=WARPS, launch_cooperative_grid=True,
            )  # fmt: skip
        except RuntimeError as error:
            if not refuses_cooperation(error):
                raise
            return None
        made, change, total = scratch[:3].tolist()
        return Run(ranks, int(made), change, total) if made else None

    def methods(self) -> list[Method]:
        how = (
            "CSR entries as they are, with no transpose",
            "an equal share of the entries and of the nodes, in every pass",
            f"indices[first + (0 .. {ENTRIES - 1})], and the sums scattered through it",
            "an atomic addition in fixed point",
            "none: integers add alike in any order, and one launch makes all passes",
        )
        return [Method(*how, "Triton", LOCAL)]
