"""The combination of a window's iterates with the least residual, which GMRES would find."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from trigraph.kernels.vectors import DOTS, DRAINED, MIXED, NORM, Vectors

# On a directed graph, extrapolating holds back mass that power iteration would soon have drained
# for good, down a chain for example. So it must win by a margin. It is not used at all while this
# share of the residual vanishes in a pass, or while the passes shrink it faster and faster.
DIRECTED_MARGIN = 2.0
DRAINING_SHARE = 0.001
SPEEDING_UP = 0.9

# This stands for the rounding in the residuals, which large weights would magnify.
_RIDGE = 1e-13


class Combination(NamedTuple):
    """Of the residuals in a window. Each list has one item for each walk."""

    weights: np.ndarray  # (walks, residuals), and each row sums to 1
    expected: list[float]  # a guess at the L1 norm of the combined residual
    norms: list[list[float]]  # those of the residuals themselves


def least_squares(vectors: Vectors) -> Combination:
    """With G the matrix of the residuals' dot products, the weights are G^-1 1, scaled to sum 1."""
    sums = vectors.sums[: vectors.count - vectors.unread]
    count, norms = len(sums), sums[:, NORM].T
    lower, (factors, least, ones) = sums[:, DOTS : DOTS + count].transpose(2, 0, 1), _ridge(count)
    gram = (lower + lower.mT) * factors + least
    try:
        weights = np.linalg.solve(gram, ones)
    except np.linalg.LinAlgError:  # Rounding has cancelled the ridge exactly.
        return Combination(0 * norms, norms[:, -1].tolist(), norms.tolist())
    total = np.add.reduce(weights, 1, keepdims=True)
    # Its L2 norm is total ** -0.5. The residuals show how much larger an L1 norm can be.
    expected = np.maximum.reduce(norms / np.sqrt(gram.diagonal(0, 1, 2) * abs(total)), 1)
    return Combination(weights / total, expected.tolist(), norms.tolist())


@cache
def _ridge(count: int) -> tuple[np.ndarray, ...]:
    """What halves a doubled diagonal and adds the ridge, what keeps it from 0, and ones."""
    return 1 - np.eye(count) * (1 - _RIDGE) / 2, np.eye(count) * 1e-150, np.ones(count)


def restart(vectors: Vectors, best: Combination, goal: float, directed: bool) -> None:
    """Set x to the combination where that clearly beats the last iterate, and else to that."""
    weights, count = best.weights, vectors.count
    if vectors.unread:  # The weights move on by one residual: the combination, one step later.
        weights = np.concatenate([np.zeros((len(weights), 1)), weights], 1)
    taken = _is_promising(vectors, count - vectors.unread, best, goal, directed)
    late, vectors.count = vectors.unread, 0
    vectors.mix(_shares(weights, taken))
    vectors.wait()
    if any(taken):  # The choice rested on a guess at the L1 norm, which is now known.
        still = _is_promising(vectors, count, best, goal, directed) if late else taken
        found = zip(
            taken,
            still,
            (vectors.mixed[MIXED] < vectors.sums[count - 1, NORM]).tolist(),
            strict=True,
        )
        if (confirmed := list(map(all, found))) != taken:
            vectors.mix(_shares(weights, confirmed))


def _is_promising(
    vectors: Vectors, count: int, best: Combination, goal: float, directed: bool
) -> list[bool]:
    """For each walk, whether to take the combination, given the first `count` residuals."""
    enough = goal / max(vectors.walk.alpha, 1e-300)  # to finish in one step
    all_norms, drained = (
        vectors.sums[:count, NORM].T.tolist(),
        vectors.sums[count - 1, DRAINED].tolist(),
    )
    taken = []
    for norms, expected, gone in zip(all_norms, best.expected, drained, strict=True):
        to_beat = norms[-1]
        if directed:
            margin = 0.0 if _is_draining(norms, gone) else to_beat / DIRECTED_MARGIN
            to_beat = max(margin, min(to_beat, enough))
        taken.append(expected < to_beat and 2 * norms[-1] > goal)
    return taken


def _is_draining(norms: list[float], drained: float) -> bool:
    if len(norms) >= 5 and norms[-1] * norms[-5] < SPEEDING_UP * norms[-3] * norms[-3]:
        return True
    return len(norms) >= 2 and drained > DRAINING_SHARE * norms[-2]


def _shares(weights: np.ndarray, taken: list[bool]) -> np.ndarray:
    """For `Vectors.mix`: the weighted sum of T(x0), T(x1), ... if `taken`, and else their last."""
    shares = np.zeros((2, *weights.shape[::-1]))
    shares[1] = weights.T
    for walk, yes in enumerate(taken):
        if not yes:
            shares[1, :-1, walk], shares[1, -1, walk] = 0, 1
    # `result` already holds the first residual.
    np.add.accumulate(shares[1, :0:-1], 0, out=shares[0, :0:-1])
    return shares
