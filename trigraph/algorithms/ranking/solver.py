"""PageRank's solver: power iteration with extrapolation, in windows that open with an exact step.

The exact step t = T(x) runs in float64, and its residual t - x bounds the error: see `bound`. While
that is too large, plain steps work out the residuals that power iteration would have next, in
float32 where that is accurate enough. The window closes on the best combination of its iterates:
see `extrapolation`. An exact step is a power step too, so one that fails to certify is not wasted.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from trigraph.algorithms.ranking.bound import ROUNDOFF, Certificate
from trigraph.algorithms.ranking.extrapolation import Combination, least_squares, restart
from trigraph.algorithms.ranking.transitions import Transitions
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.product import ROUGH_DEPTH
from trigraph.kernels.vectors import DRIFT, NEGATIVE, WINDOW, Vectors, Walk

# Storing x in float32 adds up to this much to the residual, in every window.
FLOAT32_NOISE = 2.05 * 2.0**-24

# Up to this many entries and nodes, a pass takes less time than telling whether it is wanted.
SHORT_PASS = 1 << 18

# From this many, it takes so much longer that the first forecast is made before the window is full.
LONG_PASS = 1 << 27

# A block narrows by this factor when its certified walks allow. Each width has its own kernels.
NARROWING = 4

# Walks whose residual is expected within this many times the goal may be certified by one step.
NEARLY = 4.0

# A result whose sum is further than this from 1 is scaled back.
SLACK = 2e-14

# Exact steps in a row that may fail to improve, once only rounding is left.
STALLS = 4

# Rounding can keep up a larger residual for ever, going round a cycle. It is all that is left once
# exact arithmetic would have shrunk the residual by this factor, and it has not shrunk.
STAGNANT = 1e-3


class Solution(NamedTuple):
    """One probability vector for each column, with its bound."""

    vectors: Array
    bounds: np.ndarray
    passes: int
    floor: float  # the least bound that rounding allows


def needs_float64(alpha: float, tol: float) -> bool:
    """Whether plain windows in float32 might not drain their own noise to what `tol` needs."""
    goal = (tol * (1 - alpha) - 3 * ROUGH_DEPTH * ROUNDOFF) / max(alpha, 1e-300)
    return goal <= FLOAT32_NOISE / (1 - alpha**WINDOW)


@np.errstate(all="ignore")
def solve(
    graph: Transitions,
    walk: Walk,
    start: Array | float,
    tol: float,
    max_passes: float,
    warm: bool = False,
) -> Solution:
    """Iterate until every bound is within `tol`, the passes run out, or only rounding is left.

    `start` holds a probability vector in each column, and may be overwritten. A float stands for
    a constant one. A `warm` start is likely to be within `tol` already.
    """
    with graph.backend.vectors(walk, start) as vectors:
        found, width = _iterate(graph, vectors, tol, max_passes, warm)
    if not width:
        return found
    del vectors
    # The walks that are left go on in a narrower block, which the worst of the rest fill up.
    slowest = np.argsort(-found.bounds, kind="stable")[:width]
    columns = arrays.beside(slowest, found.vectors)
    blocks = walk.block(walk.jump), found.vectors
    jump, start = (arrays.cast(block[:, columns], "float64") for block in blocks)
    rest = solve(graph, walk._replace(jump=jump, sink=jump), start, tol, max_passes - found.passes)
    found.vectors[:, columns], found.bounds[slowest] = rest.vectors, rest.bounds
    return found._replace(passes=found.passes + rest.passes)


def _iterate(
    graph: Transitions, vectors: Vectors, tol: float, max_passes: float, warm: bool
) -> tuple[Solution, int]:
    """The solution, and 0 if it is final. Else it is a start for a block of that many columns."""
    walk, columns = vectors.walk, vectors.result.shape[1]
    proof = Certificate(walk.alpha, graph.nodes, graph.depth, vectors.SPLITS_SUMS)
    floor = float(proof.bound(0.0, proof.rounding()))
    if max_passes < 1:
        return Solution(vectors.result, np.full(columns, 2.0), 0, floor), 0
    # The goal is the residual that certifies tol, or else the best there can be.
    goal = (tol - floor if tol > floor else floor) * (1 - walk.alpha) / max(walk.alpha, 1e-300)
    short = graph.size * columns <= SHORT_PASS
    progress = _Progress(walk.alpha, goal, spare=short or columns > 1)
    passes, wanted = 0, 1 if warm else WINDOW - 2 * (columns == 1 and graph.size >= LONG_PASS)
    narrows = columns >= 2 * NARROWING and walk.sink is walk.jump and not short

    vectors.mix(np.empty((2, 0, columns)))
    while True:
        opens, room = vectors.count == 0, _room(vectors, max_passes - passes)
        passes += vectors.run(max(min(wanted, room), 1), -1.0 if progress.stalls else goal)
        if opens:
            change, rounding = proof.measure(vectors)
            stuck = progress.is_stuck(float(change.max()), float(rounding.max()), tol <= floor)
            last, bounds = (
                stuck or passes >= max_passes,
                np.minimum([2.0], proof.bound(change, rounding)),
            )
            width = _narrower(bounds, tol) if narrows else columns
            if last or width < columns or bounds.max() <= tol:
                answer, final = _probabilities(vectors, bounds, proof)
                if last or final.max() <= tol:
                    return Solution(answer, final, passes, floor), 0
                if narrows and (width := _narrower(final, tol)) < columns:
                    return Solution(answer, final, passes, floor), width

        wanted = progress.passes_wanted(best := least_squares(vectors))
        if min(wanted, _room(vectors, max_passes - passes)) < 1:
            restart(vectors, best, goal, graph.directed)
            if narrows and _narrower(best.expected, NEARLY * goal) < columns:
                wanted = 1


def _narrower(errors: np.ndarray, limit: float) -> int:
    """The width of a block for the columns whose error is above the limit."""
    width, left = len(errors), max(int((errors > limit).sum()), 2)
    while width >= NARROWING * left:
        width //= NARROWING
    return width


def _room(vectors: Vectors, passes_left: float) -> int:
    """How many more passes this window may take. The last pass of all is an exact step."""
    return int(min(WINDOW - vectors.count, passes_left - 1))


def _probabilities(
    vectors: Vectors, bounds: np.ndarray, proof: Certificate
) -> tuple[Array, np.ndarray]:
    """The exact step's result, with no negative entry and a sum of 1, and its bounds."""
    negative, drift = (vectors.sums[0, row].tolist() for row in (NEGATIVE, DRIFT))
    if any(negative) or max(map(abs, drift)) > SLACK:
        return proof.clip(vectors.result, bounds, vectors.walk.pool)
    return vectors.result, bounds


class _Progress:
    """How the slowest walk is doing. This decides when to look and to give up, never the bound."""

    def __init__(self, alpha: float, goal: float, spare: bool) -> None:
        self._spare = spare  # whether to add a pass, because another forecast would cost more
        self._alpha, self._goal, self._least, self.stalls = alpha, goal, math.inf, 0
        # How much a plain pass shrinks the residual, and how much one with extrapolation does.
        self._rate, self._gain = alpha, 0.1

    def is_stuck(self, change: float, rounding: float, hopeless: bool) -> bool:
        """Take in an exact step's residual and rounding. `hopeless` says that no bound will do."""
        self.stalls = self.stalls + 1 if change >= self._least else 0
        self._least = min(self._least, change)
        noise = change <= rounding or self._alpha ** (WINDOW * self.stalls) < STAGNANT
        done = (hopeless and change <= self._goal) or (self.stalls >= STALLS and noise)
        return done or not math.isfinite(change)

    def passes_wanted(self, best: Combination) -> int:
        """A guess at how many more passes are needed before an exact step meets the goal."""
        if self.stalls:  # Forecasts have failed, so windows are filled.
            return WINDOW
        worst = best.norms.max(0).tolist()
        least = float(np.minimum(best.norms[:, -1], best.expected).max())
        if len(worst) > 1 and least and worst[-2]:
            self._rate = min(worst[-1] / worst[-2], self._alpha)
            self._gain = min((least / worst[0]) ** (1 / (len(worst) - 1)), self._rate)
        if not (excess := least * self._rate / self._goal) > 1:
            return 0
        passes = math.log(min(excess, 1e300), 1 / max(self._gain, 1e-300))
        return math.ceil(passes) + 1 if self._spare else max(round(passes), 1)
