"""The vectors of PageRank's iteration in whole-array operations, for NumPy and for torch."""

from __future__ import annotations

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.vectors import (
    DANGLING,
    DOTS,
    DRAINED,
    GRID,
    HIGH,
    LOW,
    TOTAL,
    VANISHED,
    WINDOW,
    Vectors,
    Walk,
)


class ArrayVectors(Vectors):
    """Everything is float64 and undivided, with a row for each walk."""

    BYTES_A_VALUE = 8 * (WINDOW + 10)

    def __init__(self, walk: Walk, start: Array | float) -> None:
        super().__init__(walk, start)
        self._xp = xp = arrays.library(self.result)
        # `@` would start the threads of NumPy's BLAS, which a busy core holds up a hundredfold.
        self._einsum, (n, k) = xp.einsum, self.result.shape
        out_weight = arrays.cast(walk.out_weight, "float64")
        self._dangling = 1 - xp.sign(out_weight)
        self._leak = self._dangling if walk.leak is None else walk.leak
        self._share = walk.alpha / (out_weight + self._dangling)
        self._jump, self._sink = (v if isinstance(v, float) else v.T for v in walk[3:5])
        self._history = arrays.empty((k, WINDOW, n), "float64", out_weight)
        self._spare = arrays.empty((k, n), "float64", out_weight)

    def mix(self, shares: np.ndarray) -> None:
        xp, x, mixed = self._xp, self.result.T, self._spare[:, :0]
        if count := shares.shape[1]:
            both = self._einsum("wsk,ksn->kwn", arrays.beside(shares, x), self._history[:, :count])
            x, mixed = xp.add(both[:, 0], x, out=both[:, 0]), both[:, 1]
        high = xp.floor(xp.multiply(x, GRID, out=self._spare), out=self._spare)
        high *= 1 / GRID
        low, self._x = x - high, x
        total, sunk = high.sum(1) + low.sum(1), (self._sunk(high), self._sunk(low))
        self._put(self.mixed, total, self._norm(x), *sunk, self._norm(mixed))

    def _pass(self, slot: int) -> None:
        self._advance(slot) if slot else self._step()

    def _step(self) -> None:
        xp, alpha, mixed = self._xp, self.walk.alpha, arrays.beside(self.mixed, self._x)[:, :, None]
        scale, result = 1 / mixed[TOTAL], self._sweep(self._x)
        result *= scale
        result += alpha * scale * (mixed[HIGH] + mixed[LOW]) * self._sink + (1 - alpha) * self._jump
        residual = xp.multiply(self._x, -scale, out=self._history[:, 0])
        residual += result
        self.result, sunk = result.T, self._sunk(residual)
        negative = -xp.clip(result, None, 0, out=self._spare).sum(1)
        size = xp.abs(residual, out=self._spare)
        linked = self._einsum("kn,n->k", size, 1 - self._dangling)
        self._put(self.sums[0], size.sum(1), sunk, linked, negative, residual.sum(1))

    def _advance(self, slot: int) -> None:
        sunk = arrays.beside(self.sums[slot - 1, DANGLING, :, None], self._spare)
        swept, arriving = (
            self._sweep(self._history[:, slot - 1]),
            self.walk.alpha * sunk * self._sink,
        )
        residual = self._xp.add(swept, arriving, out=self._history[:, slot])
        self._put(self.sums[slot], self._norm(residual), self._sunk(residual))

    def run(self, passes: int, goal: float) -> int:
        first, made = self.count, super().run(passes, goal)
        held = self._history[:, : self.count]
        rows = [
            self._einsum("ksn,kn->sk", held[:, : s + 1], held[:, s])
            for s in range(first, self.count)
        ]
        dots = self._pooled(self._xp.concatenate(rows))
        for slot in range(first, self.count):
            self.sums[slot, DOTS : DOTS + slot + 1], dots = dots[: slot + 1], dots[slot + 1 :]
        if self.count > 1:  # Only the last is ever asked for.
            before, last = abs(held[:, -2]), self._xp.abs(held[:, -1], out=self._spare)
            last *= 1 / VANISHED
            before *= last < before
            self.sums[self.count - 1, DRAINED] = self._pooled(before.sum(1))
        return made

    def _sweep(self, rows: Array) -> Array:
        """alpha times the mass that arrives at each node along its edges."""
        sent = self._xp.multiply(rows, self._share, out=self._spare)
        if len(sent) == 1:
            return self.walk.sweep(sent[0])[None]
        return self.walk.sweep(arrays.cast(sent.T, "float64")).T

    def _sunk(self, rows: Array) -> Array:
        return self._einsum("kn,n->k", rows, self._leak)

    def _norm(self, rows: Array) -> Array:
        return self._xp.abs(rows, out=self._spare[:, : rows.shape[1]]).sum(1)

    def _put(self, out: np.ndarray, *sums: Array) -> None:
        out[: len(sums)] = self._pooled(self._xp.concatenate(sums)).reshape(len(sums), -1)

    def _pooled(self, sums: Array) -> np.ndarray:
        return arrays.to_numpy(sums if self.walk.pool is None else self.walk.pool(sums))
