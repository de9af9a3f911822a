"""The order in which the solver's passes are queued. No decision here depends on timing."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from trigraph.algorithms.extrapolation import Residuals
from trigraph.algorithms.forecast import CAUTION, Forecast
from trigraph.algorithms.per_walk import PerWalk, at_least, at_most, every, split, where
from trigraph.algorithms.walk import Walk
from trigraph.kernels.walk_vectors import (
    MIXED,
    NEGATIVE,
    NORM,
    SIZE,
    TOTAL,
    WINDOW,
    Pending,
    Vectors,
)


class Step(NamedTuple):
    """What an exact step found."""

    change: PerWalk  # in the L1 norm
    size: PerWalk  # the L1 norm of the vector that it started from
    negative: PerWalk  # mass, in its result

    @classmethod
    def of(cls, mixed: Sequence[PerWalk], sums: Sequence[PerWalk]) -> Step:
        return cls(sums[NORM], mixed[SIZE] / abs(mixed[TOTAL]), sums[NEGATIVE])


class Windows(ABC):
    """Leads from one exact step to the next, until the change is expected to be within `goal`."""

    def __init__(
        self, walk: Walk, vectors: Vectors, goal: float, max_passes: float, reversible: bool
    ) -> None:
        self._walk, self._goal, self._reversible = walk, goal, reversible
        self._vectors, self._max_passes = vectors, max_passes
        self._residuals, self._forecast = Residuals(), Forecast(walk.alpha, goal)
        self.passes = 0

    @abstractmethod
    def first_step(self) -> Step: ...

    @abstractmethod
    def next_step(self, stalled: bool) -> Step:
        """If `stalled`, forecasts are not to be trusted, and the window is filled."""

    def _is_promising(self) -> PerWalk:
        """Whether the combination is needed, and should pass the safeguard or reach the goal."""
        residuals = self._residuals
        needed = residuals.plain_norm * CAUTION > self._goal
        finishing = at_most(residuals.plain_norm, self._goal / max(self._walk.alpha, 1e-300))
        to_beat = at_least(residuals.norm_to_beat(self._reversible), finishing)
        return needed & (residuals.expected < to_beat)

    def _shares(self, weights: list[PerWalk], taken: PerWalk = False) -> np.ndarray:
        """For `Vectors.mix`: the weighted sum of T(x0), T(x1), ... if `taken`, else their last."""
        last = len(weights) - 1
        if taken is not True:
            weights = [where(taken, each, float(i == last)) for i, each in enumerate(weights)]
        later = list(accumulate(weights[::-1]))[::-1]
        shares = np.array([later, weights], np.float64).reshape(2, last + 1, self._walk.columns)
        shares[0, :1] = 0  # `result` already holds the first residual.
        return shares


class PassByPass(Windows):
    """Looks at every pass, and so ends a window as soon as the goal is one step away.

    So that a GPU does not idle meanwhile, the next sweep is queued before the last one's sums are
    read, unless those might end the iteration.
    """

    _unread: deque[Pending]

    def first_step(self) -> Step:
        self._unread = deque()
        mixed = self._vectors.mix(self._shares([]))
        self._sweep_exactly()
        return self._step(mixed)

    def next_step(self, stalled: bool) -> Step:
        self._fill_window(stalled)
        return self._step(self._restart())

    def _step(self, mixed: Pending) -> Step:
        self._unread.append(self._vectors.step())
        self._residuals = Residuals()
        if self._is_far() and self._has_room():
            self._advance()
        return Step.of(split(mixed()), self._read())

    def _fill_window(self, whole: bool) -> None:
        """While the goal is far, the last sweep of a full window is left running."""
        while True:
            wanted = whole or (self._is_far() if self._unread else self._forecast.excess > 1)
            may_lag = not (whole or self._has_room()) and self._forecast.outlasts(2)
            if wanted and len(self._unread) < 2 and self._has_room():
                self._advance()
            elif len(self._unread) > (1 if may_lag else 0):
                self._read()
            else:
                return

    def _restart(self) -> Pending:
        """Choose the vector that the next exact step starts from, and sweep it."""
        residuals, taken = self._residuals, self._is_promising()
        # If a sweep is still running, the weights move on by one: the combination, one step later.
        weights = [0.0] * len(self._unread) + residuals.weights()
        mixed = self._vectors.mix(self._shares(weights, taken))
        sure = every(where(taken, residuals.expected * CAUTION < residuals.plain_norm, True))
        if swept := sure and self.passes + 2 <= self._max_passes:
            self._sweep_exactly()
        while self._unread:
            self._read()
        # The choice rested on a guess at the L1 norm, and perhaps on all residuals but the last.
        confirmed = taken & self._is_promising() & (split(mixed())[MIXED] < residuals.plain_norm)
        if not every(confirmed == taken):
            mixed, swept = self._vectors.mix(self._shares(weights, confirmed)), False
        if not swept:
            self._sweep_exactly()
        return mixed

    def _is_far(self) -> bool:
        """Whether another sweep will be wanted whatever the one now running brings."""
        # Power iteration can end abruptly, so the first few sweeps are not queued blindly.
        return self.passes > 3 and self._forecast.outlasts(1)

    def _has_room(self) -> bool:
        """Whether the window has a free slot, and a pass would be left for an exact step."""
        filled = self._residuals.count + len(self._unread)
        return filled < WINDOW and self.passes + 2 <= self._max_passes

    def _sweep_exactly(self) -> None:
        self._vectors.sweep_x(self._walk.sweep)
        self.passes += 1

    def _advance(self) -> None:
        slot = self._residuals.count + len(self._unread)
        self._unread.append(self._vectors.sweep_and_advance(self._walk.sweep, slot))
        self.passes += 1

    def _read(self) -> Sequence[PerWalk]:
        self._residuals.record(sums := split(self._unread.popleft()()))
        self._forecast.update(self._residuals)
        return sums


class WholeWindows(Windows):
    """Runs a window in one go, where a pass takes less time than telling whether it is wanted."""

    def first_step(self) -> Step:
        return self._run(self._shares([]), full=True)

    def next_step(self, stalled: bool) -> Step:
        residuals, taken = self._residuals, self._is_promising()
        weights = residuals.weights()
        # An L1 norm is at most sqrt(n) times the L2 norm, which mostly saves measuring it.
        most = residuals.least_norm * math.sqrt(self._walk.num_nodes)
        if not every(where(taken, most < residuals.plain_norm, True)):
            mixed = split(self._vectors.mix(self._shares(weights, taken))())
            taken &= mixed[MIXED] < residuals.plain_norm
        return self._run(self._shares(weights, taken), stalled or self._forecast.excess > 1)

    def _run(self, shares: np.ndarray, full: bool) -> Step:
        room = self._max_passes - self.passes - 1  # One pass is left for an exact step.
        passes = int(min(max(room, 1), WINDOW)) if full else 1
        mixed, *window = map(split, self._vectors.run_window(shares, self._walk.sweep, passes))
        self.passes += passes
        self._residuals = Residuals()
        for sums in window:
            self._residuals.record(sums)
        self._forecast.update(self._residuals)
        return Step.of(mixed, window[0])
