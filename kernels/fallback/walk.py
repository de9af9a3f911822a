"""The vector work between two sweeps, in plain array operations. See `walk_vectors`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from trigraph.kernels import memory, walk_vectors
from trigraph.kernels.walk_vectors import DANGLING, DRY, GRID, HIGH, LOW, TOTAL, WINDOW, Pending

# On the CPU, NumPy views of this many values or fewer are faster: its calls cost a third as much.
NUMPY_UP_TO = 1 << 17

Array = Any  # a tensor, or a NumPy view of one


class Vectors(walk_vectors.Vectors):
    BYTES_A_VALUE = 8 * (2 * WINDOW + 12)

    def _prepare(self) -> None:
        result = self.result
        self._xp: Any = np if result.is_cpu and result.numel() <= NUMPY_UP_TO else torch
        view = self._view
        self._result, self._x = view(result), view(self.x).reshape(result.shape)
        self._history = view(self.history).reshape(WINDOW, *result.shape)
        self._exact_sweep = view(self.exact_sweep).reshape(result.shape)
        self._fast_sweep = view(self.fast_sweep).reshape(result.shape)
        self._jump, self._sink = view(self.jump), view(self.sink)
        out_weight = view(memory.cast(self.out_weight, torch.float64))[:, None]
        self._dangling = 1 - self._xp.sign(out_weight)
        self._divisor = out_weight + self._dangling
        # The residuals again, undivided and in float64, which spares converting them in each pass.
        self._residuals = view(memory.empty((WINDOW, *result.shape), torch.float64, result.device))

    def mix(self, shares: np.ndarray) -> Pending:
        xp, weights = self._xp, self._view(torch.from_numpy(shares).to(self.result.device))
        vector, mixed = self._result * 1, xp.zeros_like(self._result)
        for slot in range(shares.shape[1]):
            vector += self._residuals[slot] * weights[0, slot]
            mixed += self._residuals[slot] * weights[1, slot]
        self._stored = self._store(vector, self._x, vector)
        high = xp.floor(vector * GRID)
        high *= 1 / GRID
        low = vector - high
        sunk = self._dot(self._dangling, high), self._dot(self._dangling, low)
        sums = high.sum(0) + low.sum(0), abs(vector).sum(0), *sunk, abs(mixed).sum(0)
        self._mixed = self._pooled([row[None] for row in sums])
        return _pending(self._mixed)

    def step(self) -> Pending:
        alpha, scale = self.alpha, 1 / self._mixed[TOTAL]
        sunk = alpha * scale * (self._mixed[HIGH] + self._mixed[LOW])
        result = self._xp.multiply(self._exact_sweep, alpha * scale, out=self._result)
        result += sunk * self._sink + (1 - alpha) * self._jump
        residual = result - self._stored * scale
        self._size = abs(residual)
        return self._record(0, residual, -result.clip(max=0).sum(0))

    def advance(self, slot: int) -> Pending:
        residual = self._residuals[slot]
        residual[...] = self._fast_sweep
        residual += self._sums[DANGLING] * self._sink
        residual *= self.alpha
        before, self._size = self._size, abs(residual)
        return self._record(slot, residual, (before * (self._size < before * DRY)).sum(0))

    def _view(self, value: Tensor | float) -> Array:
        return value.numpy() if self._xp is np and isinstance(value, Tensor) else value

    def _store(self, vector: Array, divided: Array, out: Array) -> Array:
        """Store `vector` divided, and give back what that stands for. It is overwritten."""
        vector /= self._divisor
        divided[...] = vector
        out[...] = divided
        out *= self._divisor
        return out

    def _record(self, slot: int, residual: Array, third_sum: Array) -> Pending:
        stored = self._store(residual, self._history[slot], self._residuals[slot])
        sums = self._size.sum(0), self._dot(self._dangling, stored), third_sum
        dots = self._dot(self._residuals[: slot + 1], stored)
        self._sums = self._pooled([*(row[None] for row in sums), dots])
        return _pending(self._sums)

    def _dot(self, left: Array, block: Array) -> Array:
        """Column by column, for one block or column or a stack of blocks on the left."""
        if self._xp is np:  # `@` would start the threads of NumPy's BLAS.
            return np.einsum("...nk,nk->...k", left, block)
        if left.shape[-1] == 1:
            return left[..., 0] @ block
        if left.ndim == 2:
            return (left * block).sum(0)
        return torch.stack([self._dot(each, block) for each in left])

    def _pooled(self, rows: list[Array]) -> Array:
        sums = self._xp.concatenate(rows)
        return sums if self.pool is None else self._view(self.pool(torch.as_tensor(sums)))


def _pending(sums: Array) -> Pending:
    return lambda: sums.cpu().numpy() if isinstance(sums, Tensor) else sums
