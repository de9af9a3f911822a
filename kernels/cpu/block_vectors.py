"""The vector work of several walks at once on the CPU. See `vectors`, which has it for one.

Blocks are read as flat arrays, LANES elements at a time, and each lane keeps its own running sums.
So the loops vectorize without reordering any sum, and a lane always belongs to the same column.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from trigraph.kernels.cpu import vectors
from trigraph.kernels.cpu.jit import claim, jit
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
)

LANES = 256


@jit
def _by_lane(per_node: np.ndarray, at: int, size: int, k: int, lanes: np.ndarray) -> None:
    """Give each of the `size` elements from `at` on its node's value."""
    rows = per_node[at // k : (at + size) // k]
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
def _piece(vector: tuple[np.ndarray, float], at: int, size: int) -> Any:
    """Several walks never share a constant jump or sink."""
    return vector[0][at : at + size]


@jit
def mix(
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
        for at in vectors.starts(chunk, len(out), len(x), LANES):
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
def step(
    tickets: np.ndarray,
    out: np.ndarray,
    out_weight: np.ndarray,
    leak: np.ndarray,
    history: np.ndarray,
    alpha: float,
    sink: tuple[np.ndarray, float],
    jump: tuple[np.ndarray, float],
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
        for at in vectors.starts(chunk, len(out), len(x), LANES):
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
def advance(
    tickets: np.ndarray,
    out: np.ndarray,
    out_weight: np.ndarray,
    leak: np.ndarray,
    history: np.ndarray,
    alpha: float,
    sink: tuple[np.ndarray, float],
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
        for at in vectors.starts(chunk, len(out), len(swept), LANES):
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


class Vectors(vectors.Vectors):
    _mix, _step, _advance = map(staticmethod, (mix, step, advance))
