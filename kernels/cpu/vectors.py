"""The vector work of one walk between two sweeps, fused, on the CPU. See `kernels.vectors`.

A thread owns one chunk of nodes at a time, and keeps its sums in registers. Each chunk leaves its
own sums, so no result depends on the thread count. `leak`, `jump` and `sink` are empty where the
walk has none or a constant one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from trigraph.kernels.cpu.jit import claim, jit, plus
from trigraph.kernels.threads import run_shared
from trigraph.kernels.vectors import (
    DANGLING,
    DOTS,
    GRID,
    HIGH,
    LOW,
    TOTAL,
    VANISHED,
    WINDOW,
    FusedVectors,
    Walk,
)

STRETCH = 1024  # nodes, which stay in the nearest cache from one loop to the next
VALUE_COST = 2  # A value takes as long as this many entries of a sweep.


@jit
def starts(chunk: int, chunks: int, size: int, step: int) -> Any:
    """Where each stretch of `step` elements begins in one of `chunks` equal chunks."""
    span = -(-size // (chunks * step)) * step
    return range(chunk * span, min((chunk + 1) * span, size), step)


@jit
def _add(out: np.ndarray, sums: tuple[float, ...]) -> None:
    for row in range(len(sums)):
        out[row, 0] += sums[row]


@jit
def _node(weights: np.ndarray, leaks: np.ndarray, i: int) -> tuple[float, float]:
    """A node's divisor, and the share of it that dangles."""
    dangles = 1.0 if weights[i] == 0 else 0.0
    return weights[i] + dangles, leaks[i] if len(leaks) else dangles


@jit
def mix(
    tickets: np.ndarray, out: np.ndarray, out_weight: np.ndarray, leak: np.ndarray,
    history: np.ndarray, shares: np.ndarray, base: np.ndarray, x: np.ndarray,
) -> None:  # fmt: skip
    shift, mixed = np.zeros(STRETCH), np.zeros(STRETCH)
    while True:
        chunk = claim(tickets)
        if chunk >= len(out):
            return
        for first in starts(chunk, len(out), len(x), STRETCH):
            at = slice(first, first + STRETCH)
            weights, leaks, old, new = out_weight[at], leak[at], base[at], x[at]
            for slot in range(shares.shape[1]):
                residual, later, weight = history[slot][at], shares[0, slot, 0], shares[1, slot, 0]
                for i in range(len(new)):
                    shift[i] = residual[i] * later + (shift[i] if slot else 0.0)
                    mixed[i] = residual[i] * weight + (mixed[i] if slot else 0.0)
            coarse = fine = size = high = low = norm = 0.0
            for i in range(len(new)):
                divisor, leaking = _node(weights, leaks, i)
                new[i] = stored = x.dtype.type(old[i] / divisor + shift[i])
                value = stored * divisor
                part = np.floor(value * GRID) * (1 / GRID)
                coarse, fine, size = (
                    plus(coarse, part),
                    plus(fine, value - part),
                    plus(size, abs(value)),
                )
                high, low = plus(high, part * leaking), plus(low, (value - part) * leaking)
                norm = plus(norm, abs(mixed[i] * divisor))
            _add(out[chunk], (coarse + fine, size, high, low, norm))


@jit
def step(
    tickets: np.ndarray, out: np.ndarray, out_weight: np.ndarray, leak: np.ndarray,
    history: np.ndarray, alpha: float, sink: tuple[np.ndarray, float],
    jump: tuple[np.ndarray, float], mixed: np.ndarray, swept: np.ndarray, x: np.ndarray,
    result: np.ndarray,
) -> None:  # fmt: skip
    scale = 1 / mixed[TOTAL, 0]
    sunk = alpha * scale * (mixed[HIGH, 0] + mixed[LOW, 0])
    while True:
        chunk = claim(tickets)
        if chunk >= len(out):
            return
        for first in starts(chunk, len(out), len(x), STRETCH):
            at = slice(first, first + STRETCH)
            weights, leaks, sinks, jumps = out_weight[at], leak[at], sink[0][at], jump[0][at]
            incoming, old, new, stored = swept[at], x[at], result[at], history[0][at]
            for i in range(len(new)):
                arriving = sunk * (sinks[i] if len(sinks) else sink[1])
                arriving += (1 - alpha) * (jumps[i] if len(jumps) else jump[1])
                new[i] = alpha * scale * incoming[i] + arriving
            norm = dangling = linked = negative = drift = square = 0.0
            for i in range(len(new)):
                divisor, leaking = _node(weights, leaks, i)
                residual = new[i] - old[i] * divisor * scale
                stored[i] = rounded = x.dtype.type(residual / divisor)
                norm, dangling = plus(norm, abs(residual)), plus(dangling, residual * leaking)
                linked = plus(linked, 0.0 if weights[i] == 0 else abs(residual))
                negative = plus(negative, -new[i] if new[i] < 0 else 0.0)
                drift, square = plus(drift, residual), plus(square, (rounded * divisor) ** 2)
            _add(out[chunk], (norm, dangling, linked, negative, drift, square))


@jit
def advance(
    tickets: np.ndarray, out: np.ndarray, out_weight: np.ndarray, leak: np.ndarray,
    history: np.ndarray, alpha: float, sink: tuple[np.ndarray, float], earlier_sums: np.ndarray,
    swept: np.ndarray, slot: int,
) -> None:  # fmt: skip
    sunk, twice = earlier_sums[slot - 1, DANGLING, 0], np.empty(STRETCH)
    while True:
        chunk = claim(tickets)
        if chunk >= len(out):
            return
        for first in starts(chunk, len(out), len(swept), STRETCH):
            at = slice(first, first + STRETCH)
            weights, leaks, sinks, incoming = out_weight[at], leak[at], sink[0][at], swept[at]
            before, stored = history[slot - 1][at], history[slot][at]
            for i in range(len(stored)):
                arriving = incoming[i] + sunk * (sinks[i] if len(sinks) else sink[1])
                stored[i] = alpha * arriving / (weights[i] + (1.0 if weights[i] == 0 else 0.0))
            norm = dangling = drained = 0.0
            for i in range(len(stored)):
                divisor, leaking = _node(weights, leaks, i)
                residual, earlier = stored[i] * divisor, abs(before[i]) * divisor
                norm, dangling = plus(norm, abs(residual)), plus(dangling, residual * leaking)
                drained = plus(drained, earlier if abs(residual) < VANISHED * earlier else 0.0)
                twice[i] = residual * divisor
            _add(out[chunk], (norm, dangling, drained))
            for other in range(slot + 1):
                residuals, dot = history[other][at], 0.0
                for i in range(len(residuals)):
                    dot = plus(dot, residuals[i] * twice[i])
                out[chunk, DOTS + other, 0] += dot


class Vectors(FusedVectors):
    CHUNK = 1 << 14  # values
    _mix, _step, _advance = map(staticmethod, (mix, step, advance))

    def __init__(self, walk: Walk, start: np.ndarray | float) -> None:
        super().__init__(walk, start)
        self._size, self._chunks = self.result.size, max(-(-self.result.size // self.CHUNK), 1)
        leak = _NONE if walk.leak is None else walk.leak
        self._common = walk.out_weight, leak, self.history.reshape(WINDOW, self._size)
        self._jump, self._sink = _flat(walk.jump), _flat(walk.sink)

    def mix(self, shares: np.ndarray) -> None:
        self._run(self._mix, self.mixed, shares, self.result.ravel(), self.x.ravel())

    def _pass(self, slot: int) -> None:
        sums, walk = self.sums[slot], self.walk
        if slot:
            swept = walk.sweep(self.history[slot - 1], self.plain_sweep).ravel()
            self._run(self._advance, sums, walk.alpha, self._sink, self.sums, swept, slot)
        else:
            swept = walk.sweep(self.x, self.exact_sweep).ravel()
            inputs = walk.alpha, self._sink, self._jump, self.mixed, swept, self.x.ravel()
            self._run(self._step, sums, *inputs, self.result.ravel())

    def _run(self, kernel: Callable[..., None], sums: np.ndarray, *args: Any) -> None:
        of_chunks = np.zeros((self._chunks, *sums.shape))
        run_shared(kernel, self._size * VALUE_COST, of_chunks, *self._common, *args)
        np.add.reduce(of_chunks, out=sums)
        if self.walk.pool is not None:
            sums[...] = self.walk.pool(sums)


_NONE = np.empty(0)


def _flat(vector: np.ndarray | float) -> tuple[np.ndarray, float]:
    return (_NONE, vector) if isinstance(vector, float) else (vector.ravel(), 0.0)
