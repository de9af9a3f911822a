"""The vector work between two sweeps, fused, on the CPU. See `walk_vectors`.

Blocks are read as flat arrays, LANES elements at a time, and each lane keeps its own running sums.
So the loops vectorize without reordering any sum, and a lane always belongs to the same column.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trigraph.kernels import walk_vectors
from trigraph.kernels.cpu.jit import array, jit
from trigraph.kernels.cpu.threads import run_parts, threads_for
from trigraph.kernels.walk_vectors import (
    DANGLING,
    DOTS,
    DRAINED,
    DRY,
    GRID,
    HIGH,
    LOW,
    MIXED,
    NEGATIVE,
    NORM,
    SIZE,
    TOTAL,
    Pending,
)

LANES = 256
VALUE_COST = 4  # A value takes as long as this many entries of a sweep.
_LANE = np.arange(LANES)


@jit
def _out_weights(out_weight: np.ndarray, at: int, size: int, k: int, spare: np.ndarray) -> Any:
    """The out-weight for each of `size` elements from `at` on."""
    rows = out_weight[at // k : (at + size) // k]
    if k == 1:
        for row in range(size):
            spare[row] = rows[row]
    else:
        for row in range(size // k):
            spare[row * k : (row + 1) * k] = rows[row]
    return spare[:size]


@jit
def _mix(
    sums: np.ndarray,
    start: int,
    end: int,
    k: int,
    base: np.ndarray,
    history: np.ndarray,
    shares: np.ndarray,
    out_weight: np.ndarray,
    x: np.ndarray,
) -> None:
    spare, shift, mixed = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    total_low = np.zeros(LANES)
    for at in range(start, end, LANES):
        size = min(LANES, end - at)
        weights = _out_weights(out_weight, at, size, k, spare)
        shift[:] = 0.0
        mixed[:] = 0.0
        for slot in range(shares.shape[1]):
            residual = history[slot, at : at + size]
            for i in range(size):
                shift[i] += residual[i] * shares[0, slot, i]
                mixed[i] += residual[i] * shares[1, slot, i]
        old, new = base[at : at + size], x[at : at + size]
        for i in range(size):
            divisor = weights[i] if weights[i] != 0 else 1.0
            new[i] = (old[i] + shift[i] * divisor) / divisor
            shift[i] = new[i] * divisor
            sums[MIXED, i] += abs(mixed[i] * divisor)
        for i in range(size):
            coarse = np.floor(shift[i] * GRID) * (1 / GRID)
            sums[TOTAL, i] += coarse
            total_low[i] += shift[i] - coarse
            sums[SIZE, i] += abs(shift[i])
            sums[HIGH, i] += coarse if weights[i] == 0 else 0.0
            sums[LOW, i] += shift[i] - coarse if weights[i] == 0 else 0.0
    for i in range(LANES):
        sums[TOTAL, i] += total_low[i]


@jit
def _piece(vector: np.ndarray, constant: bool, at: int, size: int) -> Any:
    return vector[:size] if constant else vector[at : at + size]


@jit
def _step(
    sums: np.ndarray,
    start: int,
    end: int,
    k: int,
    swept: np.ndarray,
    x: np.ndarray,
    out_weight: np.ndarray,
    jump: np.ndarray,
    constant_jump: bool,
    sink: np.ndarray,
    constant_sink: bool,
    alpha: float,
    scale: np.ndarray,
    sunk: np.ndarray,
    result: np.ndarray,
    history: np.ndarray,
) -> None:
    spare, residual = np.empty(LANES), np.empty(LANES)
    for at in range(start, end, LANES):
        size = min(LANES, end - at)
        weights = _out_weights(out_weight, at, size, k, spare)
        jumps, sinks = _piece(jump, constant_jump, at, size), _piece(sink, constant_sink, at, size)
        incoming, old = swept[at : at + size], x[at : at + size]
        new, stored = result[at : at + size], history[0, at : at + size]
        for i in range(size):
            new[i] = alpha * scale[i] * incoming[i] + sunk[i] * sinks[i] + (1 - alpha) * jumps[i]
        for i in range(size):
            divisor = weights[i] if weights[i] != 0 else 1.0
            residual[i] = new[i] - old[i] * divisor * scale[i]
            stored[i] = residual[i] / divisor
        for i in range(size):
            rounded = stored[i] * (weights[i] if weights[i] != 0 else 1.0)
            sums[NORM, i] += abs(residual[i])
            sums[DANGLING, i] += rounded if weights[i] == 0 else 0.0
            sums[DOTS, i] += rounded * rounded
            sums[NEGATIVE, i] += -new[i] if new[i] < 0 else 0.0


@jit
def _advance(
    sums: np.ndarray,
    start: int,
    end: int,
    k: int,
    swept: np.ndarray,
    out_weight: np.ndarray,
    sink: np.ndarray,
    constant_sink: bool,
    alpha: float,
    sunk: np.ndarray,
    history: np.ndarray,
    slot: int,
) -> None:
    spare, undivided = np.empty(LANES), np.empty(LANES)
    for at in range(start, end, LANES):
        size = min(LANES, end - at)
        weights = _out_weights(out_weight, at, size, k, spare)
        sinks = _piece(sink, constant_sink, at, size)
        incoming, stored = swept[at : at + size], history[slot, at : at + size]
        for i in range(size):
            divisor = weights[i] if weights[i] != 0 else 1.0
            stored[i] = alpha * (incoming[i] + sunk[i] * sinks[i]) / divisor
        for i in range(size):
            divisor = weights[i] if weights[i] != 0 else 1.0
            residual = stored[i] * divisor
            sums[NORM, i] += abs(residual)
            sums[DANGLING, i] += residual if weights[i] == 0 else 0.0
            undivided[i] = residual * divisor
        before = history[slot - 1, at : at + size]
        for i in range(size):
            mass = abs(before[i]) * (weights[i] if weights[i] != 0 else 1.0)
            sums[DRAINED, i] += mass if abs(stored[i]) < DRY * abs(before[i]) else 0.0
        for other in range(slot + 1):
            earlier, dots = history[other, at : at + size], sums[DOTS + other]
            for i in range(size):
                dots[i] += earlier[i] * undivided[i]


class Vectors(walk_vectors.Vectors):
    def _prepare(self) -> None:
        self._size, self._k = self.result.numel(), self.result.shape[1]
        self._history = array(self.history).reshape(len(self.slots), self._size)
        self._out_weight = array(self.out_weight)
        self._jump, self._sink = _vector(self.jump), _vector(self.sink)

    def mix(self, shares: np.ndarray) -> Pending:
        inputs = _flat(self.result), self._history, _lanes(shares), self._out_weight
        sums = self._mixed = self._run(_mix, MIXED + 1, *inputs, _flat(self.x))
        return lambda: sums

    def step(self) -> Pending:
        scale = 1 / self._mixed[TOTAL]
        sunk = self.alpha * scale * (self._mixed[HIGH] + self._mixed[LOW])
        inputs = _flat(self.exact_sweep), _flat(self.x), self._out_weight, *self._jump, *self._sink
        factors = self.alpha, _lanes(scale), _lanes(sunk)
        outputs = _flat(self.result), self._history
        sums = self._sums = self._run(_step, DOTS + 1, *inputs, *factors, *outputs)
        return lambda: sums

    def advance(self, slot: int) -> Pending:
        inputs = _flat(self.fast_sweep), self._out_weight, *self._sink
        factors = self.alpha, _lanes(self._sums[DANGLING])
        sums = self._run(_advance, DOTS + slot + 1, *inputs, *factors, self._history, slot)
        self._sums = sums
        return lambda: sums

    def _run(self, function: Callable[..., None], rows: int, *args: Any) -> np.ndarray:
        size, k = self._size, self._k
        parts = threads_for(size * VALUE_COST)
        span = -(-size // (parts * LANES)) * LANES
        sums = np.zeros((parts, rows, LANES))

        def run(part: int) -> None:
            function(sums[part], part * span, min((part + 1) * span, size), k, *args)

        run_parts(run, parts, parts)
        totals = sums.reshape(parts, rows, -1, k).sum((0, 2))
        return totals if self.pool is None else self.pool(torch.from_numpy(totals)).numpy()


def _flat(block: Tensor) -> np.ndarray:
    return block.numpy().reshape(-1)


def _lanes(per_column: np.ndarray) -> np.ndarray:
    """Repeat the last axis, so that each lane has its column's value."""
    return per_column.take(_LANE & (per_column.shape[-1] - 1), axis=-1)


def _vector(value: Tensor | float) -> tuple[np.ndarray, bool]:
    return (_flat(value), False) if isinstance(value, Tensor) else (np.full(LANES, value), True)
