"""Arnoldi's process, for the steps that plain iteration would take thousands of passes over.

The basis stays on the device. The host sees only the small projected matrix.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from trigraph.algorithms.ranking.operators import Operator, l2, peak
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array

BASIS = 20
# How many Ritz vectors each restart keeps. With one number, restarts fall into a slow rut.
KEPT = (8, 13, 5, 11, 3, 15, 7)
FEWEST = 5  # With fewer Ritz values, the gap between them means nothing.

# Shares of a product's norm. Less than the first is noise, so the space is invariant. The second is
# the least residual worth asking for.
INVARIANT = 1e-13
FLOOR = 2e-15


@dataclass(frozen=True)
class Eigenpair:
    """`residual`, and the `gap` to the next best vector, are shares of `abs(value)`."""

    value: complex
    vector: Array
    residual: float
    gap: float


class _Basis:
    """Orthonormal rows V and a matrix H with `A V[:size]^T = V[:size + 1]^T H`."""

    def __init__(self, operator: Operator, start: Array) -> None:
        self._operator = operator
        # Every row is aligned: kernels want that, and BLAS rounds alike only at equal alignment.
        n = len(start)
        self._rows = arrays.empty((BASIS + 1, n + -n % 8), "float64", start)[:, :n]
        self._rows[0] = start / peak(start)
        self._rows[0] /= l2(self._rows[0])
        self._projected = np.zeros((BASIS + 1, BASIS))
        self.size = 0
        self.invariant = False

    @property
    def projected(self) -> np.ndarray:
        return self._projected[: self.size + 1, : self.size]

    def extend(self) -> None:
        known, new = self._rows[: self.size + 1], self._rows[self.size + 1]
        new[...] = self._operator(known[-1])
        # One round of Gram-Schmidt loses orthogonality, and two do not.
        shares = known @ new
        new -= shares @ known
        rest = known @ new
        new -= rest @ known
        column = arrays.to_numpy(
            arrays.library(new).concat([shares + rest, (new[None] @ new) ** 0.5])
        )
        self.size += 1
        self.projected[:, -1] = column
        self.invariant = not column[-1] > INVARIANT * np.abs(column).max()
        if not self.invariant:
            new /= column[-1]

    def combine(self, weights: np.ndarray) -> Array:
        there = arrays.beside(np.array(weights.T, order="C"), self._rows)
        return there @ self._rows[: self.size]

    def shrink(self, kept: np.ndarray) -> None:
        """Restart on orthonormal columns that span an invariant subspace of H."""
        count, square, last = kept.shape[1], self.projected[:-1], self.projected[-1]
        projected = np.vstack([kept.T @ square @ kept, last @ kept])
        self._rows[:count] = self.combine(kept)
        self._rows[count] = self._rows[self.size]
        self._projected[:] = 0
        self.size = count
        self.projected[:] = projected


def dominant(
    operator: Operator, start: Array, goal: float, steps: float, value: float | None = None
) -> Eigenpair:
    """Krylov-Schur iteration, until `residual <= goal * gap` or for `steps` products, at least one.

    Without negative entries the dominant eigenvalue is the rightmost, and else the largest. Given
    that `value`, the vector is the one that fits it best. That stays accurate where the eigenvalue
    is defective, while a Ritz vector loses most of its digits.
    """
    basis, counts = _Basis(operator, start), cycle(KEPT)
    merit: Any = np.abs if operator.signed else np.real
    while True:
        basis.extend()
        steps -= 1
        square = basis.projected[:-1]
        values, vectors = np.linalg.eigh(square) if operator.symmetric else np.linalg.eig(square)
        order = np.argsort(-merit(values), kind="stable")
        values, vectors = values[order], vectors[:, order]
        if value is None:
            best, weights = values[0], vectors[:, 0]
            residual = 0.0 if basis.invariant else abs(basis.projected[-1] @ weights)
            others = np.abs(values[1:] - best)
        else:
            shifted = basis.projected - value * np.eye(basis.size + 1, basis.size)
            _, singular, right = np.linalg.svd(shifted)
            best, weights, residual, others = value, right[-1], singular[-1], singular[:-1]
        scale = max(abs(best), 1e-300)
        residual, gap = residual / scale, others.min(initial=scale) / scale
        met = residual <= FLOOR or (basis.size >= FEWEST and residual <= goal * gap)
        if met or basis.invariant or steps < 1:
            break
        if basis.size == BASIS:
            count = next(counts)
            kept = (
                vectors[:, :count] if operator.symmetric else _schur(square, values, count, merit)
            )
            if not 0 < kept.shape[1] < BASIS:
                break
            basis.shrink(kept)
    return Eigenpair(complex(best), basis.combine(weights.real), float(residual), float(gap))


def _schur(square: np.ndarray, values: np.ndarray, count: int, merit: Any) -> np.ndarray:
    """The Schur vectors of the first `count` values, or none if rounding cannot part those."""
    from scipy.linalg import schur

    merits = merit(values)
    count += bool(values[count].imag and values[count] == values[count - 1].conjugate())
    cut = (merits[count - 1] + merits[count]) / 2
    try:
        _, vectors, count = schur(square, sort=lambda re, im: merit(complex(re, im)) > cut)
    except np.linalg.LinAlgError:
        return square[:, :0]
    return vectors[:, :count]


def correction(operator: Operator, change: Array, steps: float) -> tuple[Array, float]:
    """One cycle of GMRES on `(I - A) d = change`. Returns d and the share of `change` left."""
    basis, top = _Basis(operator, change), peak(change)
    while basis.size < min(BASIS, steps) and not basis.invariant:
        basis.extend()
    identity = np.eye(basis.size + 1, basis.size)
    system, right = identity - basis.projected, identity[:, 0]
    weights = np.linalg.lstsq(system, right)[0]
    left = float(np.linalg.norm(right - system @ weights))
    return basis.combine(weights) * (top * l2(change / top)), left
