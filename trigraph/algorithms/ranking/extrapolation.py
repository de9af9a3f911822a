"""The combination of a window's iterates with the least residual, which GMRES would find."""

from __future__ import annotations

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
    weights: np.ndarray  # (residuals, walks), and each column sums to 1
    expected: np.ndarray  # for each walk, a guess at the L1 norm of its residual


def least_squares(sums: np.ndarray) -> Combination:
    """With G the matrix of the residuals' dot products, the weights are G^-1 1, scaled to sum 1."""
    count, norms = len(sums), sums[:, NORM]
    if count == 1:
        return Combination(np.ones_like(norms), norms[0])
    lower = sums[:, DOTS : DOTS + count].transpose(2, 0, 1)
    scale = np.maximum(lower.diagonal(0, 1, 2), 1e-200)[:, :, None] ** -0.5
    gram = np.add(lower, lower.mT, order="C")
    gram *= scale * scale.mT
    gram.reshape(len(gram), -1)[:, :: count + 1] = 1 + _RIDGE
    try:
        weights = (np.linalg.solve(gram, scale) * scale)[:, :, 0].T
    except np.linalg.LinAlgError:  # Rounding has cancelled the ridge exactly.
        return Combination(np.zeros_like(norms), norms[-1])
    total = weights.sum(0)
    # Its L2 norm is known. The residuals show how much larger an L1 norm can be.
    return Combination(weights / total, (norms * scale[:, :, 0].T).max(0) / np.sqrt(abs(total)))


def restart(vectors: Vectors, best: Combination, goal: float, directed: bool) -> None:
    """Set x to the combination where that clearly beats the last iterate, and else to that."""
    sums = vectors.sums[: vectors.count]
    plain = sums[-1, NORM]
    enough = np.minimum(plain, goal / max(vectors.walk.alpha, 1e-300))  # to finish in one step
    to_beat = np.maximum(_worth_beating(sums), enough) if directed else plain
    taken = (best.expected < to_beat) & (2 * plain > goal)
    vectors.mix(_shares(best.weights, taken))
    vectors.count = 0
    if taken.any():  # The choice rested on a guess at the L1 norm, which is now known.
        vectors.wait()
        if (confirmed := taken & (vectors.mixed[MIXED] < plain)).sum() < taken.sum():
            vectors.mix(_shares(best.weights, confirmed))


def _worth_beating(sums: np.ndarray) -> np.ndarray:
    norms = sums[:, NORM]
    if len(sums) == 1:
        return norms[0] / DIRECTED_MARGIN
    draining = sums[-1, DRAINED] > DRAINING_SHARE * norms[-2]
    if len(sums) >= 5:
        draining |= norms[-1] * norms[-5] < SPEEDING_UP * norms[-3] ** 2
    return np.where(draining, 0.0, norms[-1] / DIRECTED_MARGIN)


def _shares(weights: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """For `Vectors.mix`: the weighted sum of T(x0), T(x1), ... if `taken`, and else their last."""
    shares = np.zeros((2, *weights.shape))
    shares[1, -1] = 1
    np.copyto(shares[1], weights, where=taken)
    shares[1, :0:-1].cumsum(0, out=shares[0, :0:-1])  # `result` already holds the first residual.
    return shares
