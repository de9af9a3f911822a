"""The vector work between two sweeps, fused, on the CPU. See `kernels.vectors`.

Blocks are read as flat arrays, LANES elements at a time, and each lane keeps its own running sums.
So the loops vectorize without reordering any sum, and a lane always belongs to the same column. A
thread owns one chunk at a time. Each leaves its own sums, so no result depends on the thread count.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from trigraph.kernels.cpu.jit import claim, jit
from trigraph.kernels.sums import pairwise_sum
from trigraph.kernels.threads import run_shared
from trigraph.kernels.vectors import (
    DANGLING,
    DOTS,
    DRAINED,
    DRIFT,
    GRID,
    HIGH,
    LINKED,
    LOW,
    MIXED,
    NEGATIVE,
    NORM,
    SIZE,
    TOTAL,
    VANISHED,
    WINDOW,
    FusedVectors,
    Walk,
)

LANES = 256
CHUNK = 32 * LANES
VALUE_COST = 4  # A value takes as long as this many entries of a sweep.


@jit
def _by_lane(per_node: np.ndarray, at: int, size: int, k: int, lanes: np.ndarray) -> None:
    """Give each of the `size` elements from `at` on its node's value."""
    rows = per_node[at // k : (at + size) // k]
    if k == 1:
        for row in range(size):
            lanes[row] = rows[row]
    else:
        for row in range(size // k):
            lanes[row * k : (row + 1) * k] = rows[row]


@jit
def _nodes(
    out_weight: np.ndarray, leak: np.ndarray, at: int, size: int, k: int, room: np.ndarray
) -> Any:
    """Each element's divisor, and the share of it that dangles. `leak` may be empty."""
    divisors, leaks = room[0], room[1]
    _by_lane(out_weight, at, size, k, divisors)
    if len(leak):
        _by_lane(leak, at, size, k, leaks)
    else:
        for i in range(size):
            leaks[i] = 1.0 if divisors[i] == 0 else 0.0
            divisors[i] += leaks[i]
    return divisors, leaks


@jit
def _spread(per_column: np.ndarray) -> np.ndarray:
    lanes = np.empty(LANES)
    for i in range(LANES):
        lanes[i] = per_column[i & (len(per_column) - 1)]
    return lanes


@jit
def _fold(sums: np.ndarray, out: np.ndarray) -> None:
    """Add up the lanes of each column into `out`, and clear them."""
    for row in range(len(sums)):
        lanes, width = sums[row], LANES // 2
        while width >= out.shape[1]:
            low, high = lanes[:width], lanes[width:]
            for i in range(width):
                low[i] += high[i]
            width //= 2
        for column in range(out.shape[1]):
            out[row, column] = lanes[column]
        for i in range(LANES):
            lanes[i] = 0.0


@jit
def _piece(vector: np.ndarray, at: int, size: int) -> Any:
    """A constant vector is given as LANES values, which no block of that size can tell from it."""
    return vector if len(vector) == LANES else vector[at : at + size]


@jit
def _mix(
    tickets: np.ndarray,
    out: np.ndarray,
    out_weight: np.ndarray,
    leak: np.ndarray,
    history: np.ndarray,
    shares: np.ndarray,
    base: np.ndarray,
    x: np.ndarray,
) -> None:
    k, room, sums = out.shape[2], np.empty((2, LANES)), np.zeros((MIXED + 1, LANES))
    shift, mixed, total_low = np.empty(LANES), np.empty(LANES), np.zeros(LANES)
    later = [_spread(shares[0, slot]) for slot in range(shares.shape[1])]
    weights = [_spread(shares[1, slot]) for slot in range(shares.shape[1])]
    while True:
        chunk = claim(tickets)
        if chunk >= len(out):
            return
        for at in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(x)), LANES):
            size = min(LANES, len(x) - at)
            divisors, leaks = _nodes(out_weight, leak, at, size, k, room)
            for i in range(size):
                shift[i] = mixed[i] = 0.0
            for slot in range(shares.shape[1]):
                residual, share, weight = history[slot, at : at + size], later[slot], weights[slot]
                for i in range(size):
                    shift[i] += residual[i] * share[i]
                    mixed[i] += residual[i] * weight[i]
            old, new = base[at : at + size], x[at : at + size]
            for i in range(size):
                new[i] = old[i] / divisors[i] + shift[i]
                shift[i] = new[i] * divisors[i]
                sums[MIXED, i] += abs(mixed[i] * divisors[i])
            for i in range(size):
                coarse = np.floor(shift[i] * GRID) * (1 / GRID)
                sums[TOTAL, i] += coarse
                total_low[i] += shift[i] - coarse
                sums[SIZE, i] += abs(shift[i])
                sums[HIGH, i] += coarse * leaks[i]
                sums[LOW, i] += (shift[i] - coarse) * leaks[i]
        for i in range(LANES):
            sums[TOTAL, i] += total_low[i]
            total_low[i] = 0.0
        _fold(sums, out[chunk])


@jit
def _step(
    tickets: np.ndarray,
    out: np.ndarray,
    out_weight: np.ndarray,
    leak: np.ndarray,
    history: np.ndarray,
    alpha: float,
    sink: np.ndarray,
    jump: np.ndarray,
    mixed: np.ndarray,
    swept: np.ndarray,
    x: np.ndarray,
    result: np.ndarray,
) -> None:
    k, room, sums = out.shape[2], np.empty((2, LANES)), np.zeros((DOTS + 1, LANES))
    scale, high, low = _spread(mixed[TOTAL]), _spread(mixed[HIGH]), _spread(mixed[LOW])
    sunk, residual = np.empty(LANES), np.empty(LANES)
    for i in range(LANES):
        scale[i] = 1 / scale[i]
        sunk[i] = alpha * scale[i] * (high[i] + low[i])
    while True:
        chunk = claim(tickets)
        if chunk >= len(out):
            return
        for at in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(x)), LANES):
            size = min(LANES, len(x) - at)
            divisors, leaks = _nodes(out_weight, leak, at, size, k, room)
            jumps, sinks = _piece(jump, at, size), _piece(sink, at, size)
            incoming, old = swept[at : at + size], x[at : at + size]
            new, stored = result[at : at + size], history[0, at : at + size]
            for i in range(size):
                new[i] = (
                    alpha * scale[i] * incoming[i] + sunk[i] * sinks[i] + (1 - alpha) * jumps[i]
                )
            for i in range(size):
                residual[i] = new[i] - old[i] * divisors[i] * scale[i]
                stored[i] = residual[i] / divisors[i]
            for i in range(size):
                sums[NORM, i] += abs(residual[i])
                sums[DANGLING, i] += residual[i] * leaks[i]
                sums[LINKED, i] += abs(residual[i]) if len(leak) or leaks[i] == 0 else 0.0
            for i in range(size):
                rounded = stored[i] * divisors[i]
                sums[DOTS, i] += rounded * rounded
                sums[DRIFT, i] += residual[i]
                sums[NEGATIVE, i] += -new[i] if new[i] < 0 else 0.0
        _fold(sums, out[chunk])


@jit
def _advance(
    tickets: np.ndarray,
    out: np.ndarray,
    out_weight: np.ndarray,
    leak: np.ndarray,
    history: np.ndarray,
    alpha: float,
    sink: np.ndarray,
    earlier_sums: np.ndarray,
    swept: np.ndarray,
    slot: int,
) -> None:
    k, room, sums = out.shape[2], np.empty((2, LANES)), np.zeros((DOTS + slot + 1, LANES))
    sunk, twice = _spread(earlier_sums[slot - 1, DANGLING]), np.empty(LANES)
    while True:
        chunk = claim(tickets)
        if chunk >= len(out):
            return
        for at in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(swept)), LANES):
            size = min(LANES, len(swept) - at)
            divisors, leaks = _nodes(out_weight, leak, at, size, k, room)
            sinks, incoming = _piece(sink, at, size), swept[at : at + size]
            before, stored = history[slot - 1, at : at + size], history[slot, at : at + size]
            for i in range(size):
                stored[i] = alpha * (incoming[i] + sunk[i] * sinks[i]) / divisors[i]
            for i in range(size):
                residual = stored[i] * divisors[i]
                sums[NORM, i] += abs(residual)
                sums[DANGLING, i] += residual * leaks[i]
                twice[i] = residual * divisors[i]
            for i in range(size):
                mass = abs(before[i]) * divisors[i]
                sums[DRAINED, i] += mass if abs(stored[i]) < VANISHED * abs(before[i]) else 0.0
            for other in range(slot + 1):
                earlier, dots = history[other, at : at + size], sums[DOTS + other]
                for i in range(size):
                    dots[i] += earlier[i] * twice[i]
        _fold(sums, out[chunk])


class Vectors(FusedVectors):
    def __init__(self, walk: Walk, start: np.ndarray | float) -> None:
        super().__init__(walk, start)
        self._size, self._chunks = self.result.size, -(-self.result.size // CHUNK)
        leak = np.empty(0) if walk.leak is None else walk.leak
        self._common = walk.out_weight, leak, self.history.reshape(WINDOW, self._size)
        self._jump, self._sink = _flat(walk.jump), _flat(walk.sink)

    def mix(self, shares: np.ndarray) -> None:
        self._run(_mix, self.mixed, shares, self.result.ravel(), self.x.ravel())

    def _pass(self, slot: int) -> None:
        self._advance(slot) if slot else self._step()

    def _step(self) -> None:
        swept = self.walk.sweep(self.x, self.exact_sweep).ravel()
        inputs = self.walk.alpha, self._sink, self._jump, self.mixed, swept, self.x.ravel()
        self._run(_step, self.sums[0], *inputs, self.result.ravel())

    def _advance(self, slot: int) -> None:
        swept = self.walk.sweep(self.slots[slot - 1], self.plain_sweep).ravel()
        self._run(_advance, self.sums[slot], self.walk.alpha, self._sink, self.sums, swept, slot)

    def _run(self, kernel: Callable[..., None], sums: np.ndarray, *args: Any) -> None:
        of_chunks = sums[None] if self._chunks == 1 else np.zeros((self._chunks, *sums.shape))
        run_shared(kernel, self._size * VALUE_COST, of_chunks, *self._common, *args)
        if self._chunks != 1:
            sums[...] = pairwise_sum(of_chunks) if self._chunks else 0
        if self.walk.pool is not None:
            sums[...] = self.walk.pool(sums)


def _flat(vector: np.ndarray | float) -> np.ndarray:
    return np.full(LANES, vector) if isinstance(vector, float) else vector.ravel()
