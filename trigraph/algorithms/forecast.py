"""How far the solver is from its goal. This decides when to look, never what is certified."""

from __future__ import annotations

from trigraph.algorithms.extrapolation import Residuals
from trigraph.algorithms.per_walk import at_most, largest

# A guess is acted on before it is confirmed if it may be off by this factor and still hold.
CAUTION = 2.0


class Forecast:
    """`excess` is the next exact step's change over the goal, in the slowest walk."""

    def __init__(self, alpha: float, goal: float) -> None:
        self._alpha, self._goal = alpha, goal
        self.excess = 0.0
        self._rate = alpha  # how much a plain pass shrinks a residual
        self._gain = alpha  # the same with extrapolation
        self._opening, self._since = 0.0, 0  # the excess as the window opened, and passes since

    def outlasts(self, passes: int) -> bool:
        """Whether the goal will surely still be unmet after this many more passes."""
        return self.excess * self._gain**passes > CAUTION

    def update(self, residuals: Residuals) -> None:
        """Take in the newest residual. `outlasts` needs to have seen each one."""
        opens = residuals.count == 1
        if not opens:
            self._rate = min(residuals.rate, self._alpha)
        self._since += 1
        least = largest(at_most(residuals.plain_norm, residuals.expected))
        self.excess = least * self._rate / self._goal
        if self._opening > 0:
            self._gain = min((self.excess / self._opening) ** (1 / self._since), self._rate)
        if opens:
            self._opening, self._since = self.excess, 0
