"""The loop under HITS, Katz and eigenvector centrality: plain steps, and Krylov steps where slow.

A small change does not mean a small error: where steps shrink the change by the share `gap`, the
error is about the change over `gap`. So the loop stops on that quotient, or on a proven bound where
the problem has one. Every answer comes from a plain step, so a bad Krylov step can only cost time.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

from trigraph.algorithms.ranking.bound import ROUNDOFF
from trigraph.algorithms.ranking.operators import Operator
from trigraph.errors import ConvergenceError, warn
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr

SLOW = 0.1  # With a smaller gap, a Krylov step is worth its vector work.
CAUTION = 4.0  # An estimated error counts this many times.
SPAN = 4  # The fewest steps over which a rate is measured.

# `max_iter=None` allows the steps that fit this many entries and node updates, within these limits.
_WORK, _NODE_COST, _STEPS = 1e10, 30, (2_000, 20_000)


@dataclass(frozen=True)
class Iterate:
    """One plain step. The norms are L1, on the scale on which `tol` is meant."""

    result: Array
    following: Array  # where the next step starts
    residual: float
    size: float
    error: float | None = None  # proven, from a problem; else the loop's estimate
    settled: bool = False  # only rounding is left
    least: float = math.inf  # the smallest residual of any step so far


class Problem(Protocol):
    operator: Operator
    patience: int  # plain steps before a Krylov step

    def step(self, x: Array) -> Iterate: ...

    def krylov_step(self, x: Array, tol: float, steps: float) -> tuple[Array, float] | None:
        """A better start than x within `steps` products, and the gap. None if there is none."""


def step_limit(max_passes: float, matrix: Csr) -> float:
    if math.isfinite(max_passes):
        return max_passes
    affordable = int(_WORK / (matrix.nnz + _NODE_COST * matrix.num_rows))
    return min(max(affordable, _STEPS[0]), _STEPS[1])


def iterate(problem: Problem, x: Array, tol: float, limit: float) -> Iterate:
    """Step until the error is within `tol`, only rounding is left, or `limit` products are made."""
    operator, patience = problem.operator, problem.patience
    if operator.products >= limit:
        return Iterate(x, x, math.inf, 1.0, math.inf)
    residuals: list[float] = []
    known_gap: float | None = None
    least = math.inf
    while True:
        last = problem.step(x)
        residuals.append(last.residual)
        seen_gap, least = _observed_gap(residuals), min(least, last.residual)
        rounding = last.residual <= 2 * ROUNDOFF * (operator.depth + 8) * last.size
        settled = last.residual == 0 or (rounding and seen_gap is not None and seen_gap < SLOW)
        error = last.error
        if error is None:
            gap = min((g for g in (seen_gap, known_gap) if g is not None), default=0.0)
            error = CAUTION * last.residual / gap if gap > 0 else math.inf
        room = limit - operator.products
        if error <= tol or settled or room < 1 or not math.isfinite(last.residual):
            return replace(last, error=error, settled=settled, least=least)

        x = last.following
        slow = seen_gap is None or seen_gap < SLOW
        if slow and not rounding and len(residuals) >= patience and room >= 2:
            if better := problem.krylov_step(x, tol, room - 1):
                x, gap = better
                known_gap = gap if known_gap is None else min(gap, known_gap)
                residuals, patience = [], max(patience, 2 * SPAN)
            else:
                patience = 2 * len(residuals)


def _observed_gap(residuals: list[float]) -> float | None:
    """The share by which a step has shrunk the change of late. It is 0 if the change has grown."""
    span = max(SPAN, len(residuals) // 4)
    if len(residuals) <= span:
        return None
    return max(1 - (residuals[-1] / residuals[-1 - span]) ** (1 / span), 0.0)


def require_converged(
    last: Iterate, tol: float, max_passes: float, result: Any, lenient: bool = True
) -> None:
    """Raise, unless `last` is as good as was asked for or as float64 allows.

    If `lenient`, running out of the default steps is only a warning where NetworkX would stop too.
    """
    assert last.error is not None
    if last.error <= tol or (last.settled and last.residual <= tol * last.size):
        return
    reached = f"the last step changed the scores by {last.residual / last.size:.3g} of their sum"
    if last.settled:
        raise ConvergenceError(f"float64 cannot reach tol={tol:g} here ({reached})", result)
    if math.isfinite(max_passes):
        cause = f"max_iter={max_passes} steps were too few for tol={tol:g}; raise it or pass None"
        raise ConvergenceError(f"{cause} ({reached})", result)
    cause = (
        f"this graph converges too slowly to reach tol={tol:g} in the steps allowed by default "
        f"({reached}); pass a large max_iter to go on"
    )
    # NetworkX stops at the first change below n * tol, and its shift makes changes up to half ours.
    if not (lenient and last.least < 2 * len(last.result) * tol):
        raise ConvergenceError(cause, result)
    warn(f"the scores may be far from exact: {cause}", RuntimeWarning)
