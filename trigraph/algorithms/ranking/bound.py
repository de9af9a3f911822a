"""The proof of how close one PageRank step's result is to the answer.

With P the row-normalized matrix, v the jump vector and u the sink vector, the step is

    T(x) = alpha * (P^T x + (x's mass on dangling nodes) * u) + (1 - alpha) * v.

T sees the dangling nodes only through their total. So let ||y|| be the L1 norm of y with those
entries added into one. Then |T(x) - T(y)| <= alpha * ||x - y||, and ||y|| <= |y|. If t is T(x),
computed with an L1 error of at most e, it follows that

    |t - exact| <= (alpha * ||t - x|| + e) / (1 - alpha)

for any x, however it was found. docs/accuracy.md derives e.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.sums import pairwise_depth, pairwise_sum
from trigraph.kernels.vectors import (
    DANGLING,
    EXACT_BELOW,
    GRID,
    LINKED,
    NORM,
    SIZE,
    TOTAL,
    Pool,
    Vectors,
    by_walk,
)

# The unit roundoff of float64, with 1% to spare for second-order terms and underflow.
ROUNDOFF = 1.01 * 2.0**-53

# The roundings that a term meets in a step, outside the sums.
STEP_ROUNDINGS = 16

# More than the depth of a pairwise sum over any number of processes.
_POOL_DEPTH = 32


class Certificate(NamedTuple):
    """For a graph of `nodes` nodes, whose out-weights and sweep are sums of `depth` together.

    `split` is `Vectors.SPLITS_SUMS`.
    """

    alpha: float
    nodes: int
    depth: int
    split: bool

    def rounding(self, size: Any = 1.0) -> Any:
        """e: the most that rounding can add to one step from a vector of L1 norm `size`."""
        n = self.nodes
        roundings = self.depth + pairwise_depth(n) + STEP_ROUNDINGS
        dangling = n * (n / GRID) if self.split else n * size
        return ROUNDOFF * (roundings * np.maximum(size, 1.0) + dangling)

    def bound(self, change: Any, rounding: Any) -> Any:
        """How far a step's result can be from the answer, given ||t - x||."""
        # The change is itself a rounded sum of n terms, and this formula rounds too.
        inflation = 1 + ROUNDOFF * (self.nodes + 8)
        return (self.alpha * change + rounding) * inflation / (1 - self.alpha)

    def measure(self, vectors: Vectors) -> tuple[Any, Any]:
        """||t - x|| and e, `by_walk`, from the exact step that opened the window."""
        step, x = by_walk(vectors.sums[0]), by_walk(vectors.mixed)
        # The terms of the dangling nodes' total may cancel, but their rounding does not.
        lumped = step[LINKED] + abs(step[DANGLING]) + ROUNDOFF * self.nodes * step[NORM]
        # Far from a probability vector, the sums that are said to be exact may not be.
        usual = (x[SIZE] < EXACT_BELOW) & (x[TOTAL] > 0.5)
        size = np.where(usual, np.divide(x[SIZE], x[TOTAL]), np.inf)[()]
        return np.minimum(step[NORM], lumped), self.rounding(size)

    def clip(
        self, result: Array, bounds: np.ndarray, pool: Pool | None
    ) -> tuple[Array, np.ndarray]:
        """Make each column a probability vector, and return it with its new bound.

        No exact value is negative, so clipping brings a vector closer by the mass clipped. Scaling
        it back to sum 1 then moves it by about as much again.
        """
        clipped = result.clip(min=0)
        parts = clipped, clipped - result
        sums = [pairwise_sum(part) if len(part) else part.sum(0) for part in parts]
        total, removed = sums if pool is None else map(pool, sums)
        depth = pairwise_depth(self.nodes) + (0 if pool is None else _POOL_DEPTH)
        moved = (abs(total - 1) - removed).clip(min=0)
        return clipped / total, bounds + arrays.to_numpy(moved + ROUNDOFF * (2 * depth + 4) * total)
