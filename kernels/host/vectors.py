"""The vectors of one walk on a small graph, in as few NumPy calls as can be. See `kernels.vectors`.

On such a graph a call costs more than its arithmetic, and this takes half the time of
`ArrayVectors`. The dangling mass is one plain sum, so it serves no walk that must be precise.
"""

from __future__ import annotations

import numpy as np

from trigraph.kernels import vectors
from trigraph.kernels.vectors import DOTS, DRAINED, NORM, VANISHED, WINDOW, Walk, is_near

# Matrix products take this many nodes at a time. A larger one would start the threads of NumPy's
# BLAS, which a busy core holds up a hundredfold.
STRETCH = 2048

_sum, _LOWER = np.add.reduce, np.tri(WINDOW)


class Vectors(vectors.Vectors):
    SPLITS_SUMS = False

    def __init__(self, walk: Walk, start: np.ndarray | float) -> None:
        super().__init__(walk, start)
        n = len(walk.out_weight)
        self._jump, self._sink = (v if isinstance(v, float) else v[:, 0] for v in walk[3:5])
        stretches = -(-n // STRETCH)
        block = np.empty((WINDOW + 4, stretches, -(-n // stretches)))
        block.reshape(len(block), -1)[:, n:] = 0
        *self._history, self._x, self._spare, self._share, self._leak = block.reshape(
            len(block), -1
        )[:, :n]
        self._stretches = block.swapaxes(0, 1)
        self._linked = walk.out_weight > 0
        np.subtract(1, self._linked, out=self._leak)
        np.divide(walk.alpha, np.add(walk.out_weight, self._leak, out=self._share), out=self._share)

    def mix(self, shares: np.ndarray) -> None:
        x, mixed = self._x, 0.0
        if count := shares.shape[1]:  # Into `_x` and `_spare`.
            both = self._stretches[:, WINDOW : WINDOW + 2]
            np.matmul(shares[:, :, 0], self._stretches[:, :count], out=both)
            x += self.result[:, 0]
            mixed = self._norm(self._spare)
        else:
            x[...] = self.result[:, 0]
        self._total, self._sunk = float(_sum(x)), self._dangling_mass(WINDOW)
        self.mixed[:, 0] = self._total, self._norm(x), self._sunk, 0.0, mixed

    def run(self, passes: int, goal: float) -> int:
        first, before, sums = self.count, 0.0, self.sums[:, :, 0]
        for slot in range(first, first + passes):
            self._pass(slot)
            if is_near(norm := self._last_norm, before, self.walk.alpha, goal):
                break
            before = norm
        self.count = count = slot + 1
        if slot:
            held = self._stretches[:, :count]
            sums[:count, DOTS : DOTS + count] = _sum(held @ held.mT) * _LOWER[:count, :count]
            earlier = np.abs(self._history[slot - 1], out=self._x)
            sums[slot, DRAINED] = _sum(earlier[self._spare < VANISHED * earlier])
        return count - first

    def _pass(self, slot: int) -> None:
        """A plain step leaves its residual's absolute values in `_spare`."""
        if not slot:
            return self._step()
        swept = self.walk.sweep(np.multiply(self._history[slot - 1], self._share, out=self._spare))
        # A residual sums to 0, so what the sweep has lost is what the dangling nodes pass on.
        residual = np.subtract(swept, float(_sum(swept)) * self._sink, out=self._history[slot])
        self.sums[slot, NORM, 0] = self._last_norm = float(_sum(np.abs(residual, out=self._spare)))

    def _step(self) -> None:
        alpha, residual = self.walk.alpha, self._history[0]
        x = np.multiply(self._x, 1 / self._total, out=residual)
        result = self.walk.sweep(np.multiply(x, self._share, out=self._spare))
        result += alpha * self._sunk / self._total * self._sink + (1 - alpha) * self._jump
        self.result, _ = result[:, None], np.subtract(result, x, out=residual)
        negative = -_sum(result[result < 0]) if np.minimum.reduce(result) < 0 else 0.0
        self._last_norm = norm = self._norm(residual)
        self._spare *= self._linked
        facts = norm, self._dangling_mass(0), _sum(self._spare), negative, _sum(residual)
        self.sums[0, :DOTS, 0] = facts

    def _norm(self, vector: np.ndarray) -> float:
        return float(_sum(np.abs(vector, out=self._spare)))

    def _dangling_mass(self, row: int) -> float:
        return float(_sum(np.vecdot(self._stretches[:, row], self._stretches[:, -1])))
