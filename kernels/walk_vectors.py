"""The vectors of random walks, and the three fused operations that each backend provides on them.

Vectors are blocks of shape (n, k), k a power of two up to 256, with one walk in each column. The
iterate `x` and the residuals in `history` are stored *divided*: each row by its node's out-weight,
or by 1 where that is 0 (a dangling node), which is the form that a sweep gathers. They are float32
or float64. Out-weights are int32 or float64. Everything else is float64, as is all arithmetic.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from trigraph.kernels import memory

# From `mix`: a vector's sum, its L1 norm, its dangling mass in two parts, and a residual's L1 norm.
TOTAL, SIZE, HIGH, LOW, MIXED = range(5)

# From `advance`: a residual's L1 norm, its dangling mass, the L1 mass of the residual before it on
# the nodes where it has dropped to under a share DRY of that, and its dot products.
NORM, DANGLING, DRAINED, DOTS = range(4)
DRY = 1e-6

# `step` has no residual before it, and gives the negative mass of its result in that row.
NEGATIVE = DRAINED

# The dangling mass is summed as HIGH + LOW. The HIGH parts are multiples of 1 / GRID, so they add
# without rounding, in any order, while the vector's L1 norm is below EXACT_BELOW. Each LOW part is
# below 1 / GRID, too small for its rounding to matter. TOTAL is split in the same way wherever a
# long run of terms is added in order, so that results sum to 1 closely.
GRID = 2.0**50
EXACT_BELOW = 4.0

# How many residuals `history` holds at most.
WINDOW = 9

# Waits for an operation, and gives its sums: one row for each name above, one column for each walk.
Pending = Callable[[], np.ndarray]

# One pass over the edges, from a vector into another that starts as zeros and is reused.
Sweep = Callable[[Tensor, Tensor], None]

# Where processes share the rows: from this one's sums to everyone's, with the same bits for all.
Pool = Callable[[Tensor], Tensor]


class Vectors(ABC):
    """Operations are queued in order, and each takes what it needs of the last one's sums itself.

    `jump` is where a walk restarts and `sink` is where it goes from a dangling node. Each is a
    block, or a float that stands for a constant one. `result` starts as the first iterate.
    """

    # The most memory that this takes for each value of `result`, with room to clip that.
    BYTES_A_VALUE = 8 * (WINDOW + 6)

    # Whether passes are so short that running a whole window costs less than looking after each.
    whole_windows = False

    def __init__(
        self,
        result: Tensor,
        dtype: torch.dtype,
        out_weight: Tensor,
        alpha: float,
        jump: Tensor | float,
        sink: Tensor | float,
        pool: Pool | None = None,
    ) -> None:
        self.result, self.out_weight, self.pool = result, out_weight, pool
        self.alpha, self.jump, self.sink = alpha, jump, sink
        shape, device = tuple(result.shape), result.device
        # Sweeps see a single walk as a plain vector.
        swept = shape[:1] if shape[1] == 1 else shape
        self.x = memory.empty(swept, dtype, device)
        self.history = memory.empty((WINDOW, *swept), dtype, device)
        self.slots = self.history.unbind()
        self.exact_sweep = self.fast_sweep = memory.zeros(swept, torch.float64, device)
        if dtype != torch.float64:
            self.fast_sweep = memory.zeros(swept, dtype, device)
        self._prepare()

    def sweep_x(self, sweep: Sweep) -> None:
        """Get ready for `step`."""
        sweep(self.x, self.exact_sweep)

    def sweep_and_advance(self, sweep: Sweep, slot: int) -> Pending:
        sweep(self.slots[slot - 1], self.fast_sweep)
        return self.advance(slot)

    def run_window(self, shares: np.ndarray, sweep: Sweep, passes: int) -> Sequence[np.ndarray]:
        """`mix`, then `step` and the passes that follow it. Gives the sums of each."""
        mixed = self.mix(shares)
        self.sweep_x(sweep)
        queued = [self.step(), *(self.sweep_and_advance(sweep, slot) for slot in range(1, passes))]
        return [pending() for pending in (mixed, *queued)]

    def answer(self) -> Tensor:
        """`result`, for the caller to keep."""
        return self.result

    @abstractmethod
    def _prepare(self) -> None:
        """Set up whatever the backend keeps beside the vectors."""

    @abstractmethod
    def mix(self, shares: np.ndarray) -> Pending:
        """Set `x` to `result` plus the residuals weighted by `shares[0]`.

        `shares` has the shape (2, count, k), for the first `count` residuals. The sums are TOTAL,
        SIZE, HIGH and LOW of `x` as stored, and as MIXED the L1 norm of the residuals weighted by
        `shares[1]`. Wait for them before the next `mix`.
        """

    @abstractmethod
    def step(self) -> Pending:
        """Finish one step from `x` scaled to sum 1, given the sweep of `x` in `exact_sweep`.

        The new vector goes to `result`, and its difference from the old one to `history[0]`. The
        sums are NORM, DANGLING, NEGATIVE and DOTS.
        """

    @abstractmethod
    def advance(self, slot: int) -> Pending:
        """Store the next residual in `history[slot]`, given the last one's sweep in `fast_sweep`.

        The sums are NORM, DANGLING and DRAINED, and from DOTS on its products with residuals 0 to
        `slot`. Further rows may follow, and mean nothing.
        """
