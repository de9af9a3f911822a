"""Power iteration with extrapolation, in windows that each begin with a certified step.

A window starts with one exact step t = T(x), in float64 arithmetic, whose change r0 = t - x bounds
the error. If that is not yet small enough, the next changes r1, r2, ... of plain power iteration
follow from r0 alone, each by one sweep, in float32 where that is accurate enough. The window ends
on the combination of its iterates with the least residual, which is what GMRES would find.

The safeguard: that combination is taken only if it clearly beats the plain iterate in the L1 norm.
Otherwise the window was just power iteration. Exact steps are power steps too, so one that
fails to certify is not wasted.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trigraph.algorithms.per_walk import largest
from trigraph.algorithms.walk import Walk, clip_negatives
from trigraph.algorithms.windows import PassByPass, WholeWindows
from trigraph.kernels.walk_vectors import WINDOW

# Storing x in float32 adds up to this much to the residual, in every window.
FLOAT32_NOISE = 2.05 * 2.0**-24

# Exact steps in a row that may fail to improve, once only rounding is left.
STALLS = 4

# Rounding can keep up a larger change for ever, going round a cycle. It is all that is left once
# exact arithmetic would have shrunk the change by this factor, and the change has not shrunk.
OVERDUE = 1e-3


@dataclass(frozen=True)
class Solution:
    """One probability vector for each column, with its bound."""

    vectors: Tensor
    bounds: np.ndarray
    passes: int
    floor: float  # the least bound that rounding allows


@np.errstate(under="ignore")
def solve(
    walk: Walk, start: Tensor | float, tol: float, max_passes: float, reversible: bool
) -> Solution:
    """Iterate until every bound is within `tol`, the passes run out, or only rounding is left.

    `start` holds a probability vector in each column, and may be overwritten. A float stands for
    a constant one.
    """
    floor = walk.floor(torch.float64)
    if max_passes < 1:
        return Solution(walk.block(start), np.full(walk.columns, 2.0), 0, floor)
    # The goal is the change in one exact step that certifies tol, or else the best there can be.
    to_change = (1 - walk.alpha) / max(walk.alpha, 1e-300)
    dtype, goal = torch.float32, (tol - walk.floor(torch.float32)) * to_change
    # float32 will do if even plain windows drain its noise to below the goal.
    if goal <= FLOAT32_NOISE / (1 - walk.alpha**WINDOW):
        dtype, goal = torch.float64, (tol - floor if tol > floor else floor) * to_change

    with walk.vectors(start, dtype) as vectors:
        schedule = WholeWindows if vectors.whole_windows else PassByPass
        windows, best, stalls = schedule(walk, vectors, goal, max_passes, reversible), math.inf, 0
        step = windows.first_step()
        while True:
            rounding = walk.rounding(step.size, dtype)
            bounds, worst = walk.bound(step.change, rounding), largest(step.change)
            best, stalls = min(best, worst), stalls + 1 if worst >= best else 0
            at_floor = tol <= floor and worst <= goal
            overdue = walk.alpha ** (WINDOW * stalls) < OVERDUE
            stuck = stalls >= STALLS and (worst <= largest(rounding) or overdue)
            last = at_floor or stuck or windows.passes >= max_passes or not math.isfinite(worst)
            if last or largest(bounds) <= tol:
                answer = vectors.answer()
                if largest(step.negative) > 0:
                    answer, bounds = clip_negatives(answer, bounds, walk.total)
                if last or largest(bounds) <= tol:
                    return Solution(answer, np.array(bounds, ndmin=1), windows.passes, floor)
            step = windows.next_step(stalled=stalls > 0)
