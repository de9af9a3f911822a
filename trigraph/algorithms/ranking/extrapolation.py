"""The combination of a window's iterates with the least residual, which GMRES would find."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from trigraph.kernels.vectors import (
    DOTS,
    DRAINED,
    DRAINING_SHARE,
    MIXED,
    NORM,
    RIDGE,
    Vectors,
    by_walk,
)

# On a directed graph, power iteration may be about to end abruptly. So a combination must win by a
# margin, and is not used at all while mass drains or the passes speed up.
DIRECTED_MARGIN = 2.0
SPEEDING_UP = 0.9

# Mass that goes round a short cycle seems to drain too, but a combination then wins by this much.
DECISIVE = 1e5


class Combination(NamedTuple):
    """Of the residuals in a window. The first axis of each array is the walks."""

    weights: np.ndarray  # (walks, residuals), and each row sums to 1
    expected: np.ndarray  # a guess at the L1 norm of the combined residual
    norms: np.ndarray  # those of the residuals themselves


def least_squares(vectors: Vectors) -> Combination:
    """With G the matrix of the residuals' dot products, the weights are G^-1 1, scaled to sum 1."""
    sums = vectors.sums[: vectors.count]
    count, norms = len(sums), sums[:, NORM].T.copy()
    lower, (factors, least, ones) = sums[:, DOTS : DOTS + count].transpose(2, 0, 1), _ridge(count)
    gram = (lower + lower.mT) * factors + least
    try:
        weights = np.linalg.solve(gram, ones)
    except np.linalg.LinAlgError:  # Rounding has cancelled the ridge exactly.
        return Combination(0 * norms, norms[:, -1], norms)
    total = np.add.reduce(weights, 1, keepdims=True)
    # Its L2 norm is total ** -0.5. The residuals show how much larger an L1 norm can be.
    expected = np.maximum.reduce(norms / np.sqrt(gram.diagonal(0, 1, 2) * abs(total)), 1)
    return Combination(weights / total, expected, norms)


@cache
def _ridge(count: int) -> tuple[np.ndarray, ...]:
    """What halves a doubled diagonal and adds the ridge, what keeps it from 0, and ones."""
    return 1 - np.eye(count) * (1 - RIDGE) / 2, np.eye(count) * 1e-150, np.ones(count)


def restart(vectors: Vectors, best: Combination, goal: float, directed: bool) -> None:
    """Set x to the combination where that clearly beats the last iterate, and else to that."""
    count, taken = vectors.count, _is_promising(vectors, best, goal, directed)
    vectors.count = 0
    vectors.mix(_shares(best.weights, taken))
    if taken.any():  # The choice rested on a guess at the L1 norm, which is now known.
        vectors.wait()
        confirmed = taken & (vectors.mixed[MIXED] < vectors.sums[count - 1, NORM])
        if (confirmed != taken).any():
            vectors.mix(_shares(best.weights, confirmed))


def _is_promising(vectors: Vectors, best: Combination, goal: float, directed: bool) -> np.ndarray:
    """For each walk, whether to take the combination."""
    count = vectors.count
    norms, expected = by_walk(vectors.sums[:count, NORM]), by_walk(best.expected)
    taken = (expected < norms[-1]) & (2 * norms[-1] > goal)
    if directed:
        clear = DIRECTED_MARGIN * expected < norms[-1]
        if count >= 2:
            clear &= by_walk(vectors.sums[count - 1, DRAINED]) <= DRAINING_SHARE * norms[-2]
        if count >= 5:
            clear &= norms[-1] * norms[-5] >= SPEEDING_UP * norms[-3] * norms[-3]
        clear |= DECISIVE * expected < norms[-1]
        taken &= clear | (expected * vectors.walk.alpha < goal)  # That finishes in one step.
    return np.array(taken, ndmin=1)


def _shares(weights: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """For `Vectors.mix`: the weighted sum of T(x0), T(x1), ... if `taken`, and else their last."""
    shares = np.zeros((2, *weights.shape[::-1]))
    shares[1, -1] = 1
    np.copyto(shares[1], weights.T, where=taken)
    # `result` already holds the first residual.
    np.add.accumulate(shares[1, :0:-1], 0, out=shares[0, :0:-1])
    return shares
