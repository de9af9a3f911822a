"""What the host knows of one window of residuals, and the best combination of its iterates."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul, truediv

from trigraph.algorithms.per_walk import PerWalk, at_least, largest, where
from trigraph.kernels.walk_vectors import DOTS, DRAINED, NORM

# On a directed graph, extrapolating holds back mass that power iteration would soon have drained
# for good, down a chain for example. So it must win by a margin, and it is not used at all while
# there are signs of draining.
DIRECTED_MARGIN = 2.0
DRAINING_SHARE = 0.001
SPEEDING_UP = 0.9

# This stands for the rounding in the residuals, which large weights would magnify.
_RIDGE = 1e-13


class Residuals:
    """Norms and dot products of r0, r1, ..., and their combination of least L2 norm.

    With G the matrix of dot products, the weights are G^-1 1, scaled to sum 1. G is factored as
    L D L^T, one row for each residual, so that `least_norm` is always at hand.
    """

    def __init__(self) -> None:
        self._sums: list[Sequence[PerWalk]] = []
        self._lower: list[list[PerWalk]] = []
        self._pivots: list[PerWalk] = []
        self._solved: list[PerWalk] = []  # L^-1 1
        self._total: PerWalk = 0.0  # of G^-1 1
        self._spread: PerWalk = 0.0  # the largest ratio of a residual's L1 norm to its L2 norm

    @property
    def count(self) -> int:
        return len(self._sums)

    @property
    def plain_norm(self) -> PerWalk:
        """The L1 norm of the last residual."""
        return self._sums[-1][NORM]

    @property
    def rate(self) -> float:
        """How much the last pass shrank the largest residual. There must have been one."""
        return largest(self.plain_norm) / max(largest(self._sums[-2][NORM]), 1e-300)

    @property
    def least_norm(self) -> PerWalk:
        """The L2 norm of the combination."""
        return self._total**-0.5

    @property
    def expected(self) -> PerWalk:
        """A guess at the L1 norm of the combination."""
        return self.least_norm * self._spread if self.count > 1 else self.plain_norm

    def record(self, sums: Sequence[PerWalk]) -> None:
        scaled: list[PerWalk] = []
        for dot, earlier in zip(sums[DOTS:], self._lower, strict=False):
            scaled.append(dot - sum(map(mul, scaled, earlier)))
        row = list(map(truediv, scaled, self._pivots))
        square = at_least(sums[DOTS + len(row)], 1e-200)
        # A negative pivot is rounding. Keeping its size keeps the later rows from blowing up.
        pivot = abs(square - sum(map(mul, scaled, row))) + _RIDGE * square
        solved = 1 - sum(map(mul, row, self._solved))
        self._total = self._total + solved * solved / pivot
        self._spread = at_least(sums[NORM] * square**-0.5, self._spread)
        self._sums.append(sums)
        self._lower.append(row)
        self._pivots.append(pivot)
        self._solved.append(solved)

    def weights(self) -> list[PerWalk]:
        weights = list(map(truediv, self._solved, self._pivots))
        for last in range(self.count - 1, 0, -1):
            for earlier, entry in enumerate(self._lower[last]):
                weights[earlier] -= entry * weights[last]
        total = sum(weights)
        return [weight / total for weight in weights]

    def norm_to_beat(self, reversible: bool) -> PerWalk:
        """The safeguard: the L1 norm below which a combination is worth more than plain steps."""
        if reversible:
            return self.plain_norm
        sums = self._sums
        if self.count == 1:
            return self.plain_norm / DIRECTED_MARGIN
        draining = sums[-1][DRAINED] > DRAINING_SHARE * sums[-2][NORM]
        if self.count >= 5:
            first, middle, last = sums[-5][NORM], sums[-3][NORM], sums[-1][NORM]
            draining |= last * first < SPEEDING_UP * middle * middle
        return where(draining, 0.0, self.plain_norm / DIRECTED_MARGIN)
