"""Katz's series as a problem for the shared loop, with the proof of its error.

The step is T(x) = M x + b, where M is alpha * A^T. Call w > 0 a certificate if w - |M|^T w >= 1 in
every entry. Then the series converges, and no column of (I - M)^-1 has an L1 norm above its entry
of w. So if t is T(x), computed with errors of at most e in its entries, then for any x

    |t - exact| <= w . (|t - x| + e).

With k roundings in a step, e is k u (|M| |x| + |b|), and w . e is at most k u w . (|x| + |b|). A
rough sum of the series for |M|^T and b = 1 is a certificate, and one step checks it.
"""

from __future__ import annotations

import math

from trigraph.algorithms.ranking import krylov
from trigraph.algorithms.ranking.bound import ROUNDOFF
from trigraph.algorithms.ranking.iteration import SLOW, Iterate, iterate
from trigraph.algorithms.ranking.operators import Operator, Sweep, l1, l2, peak
from trigraph.algorithms.ranking.perron import spectral_radius
from trigraph.kernels.arrays import Array
from trigraph.kernels.sums import pairwise_depth, pairwise_sum

# Nearer than this to 1, a spectral radius cannot be told from 1.
CRITICAL = 1e-12

# A certificate is taken once no entry misses its equation by more than this.
ROUGH = 0.5


class Diverged(Exception):
    """The series has no sum, because M has the spectral radius `args[0]`."""


class Series:
    """x = M x + b. With a `certificate`, the errors are proven ones.

    They are those of x over its L2 norm. With `unit`, the caller will divide x by that number
    instead, so they are those of x over the smaller of the two: tiny scores get no free pass.
    `reached` is 0 on the nodes that no term of the series gets to.
    """

    patience = 10

    def __init__(
        self,
        sweep: Sweep,
        constant: Array,
        reached: Array,
        certificate: Array | None = None,
        unit: float | None = None,
    ) -> None:
        self.operator: Operator = sweep
        self._sweep, self._constant, self._certificate = sweep, constant, certificate
        self._radius: float | None = None
        self._reached, self._unit = reached, unit
        self.divisor = 1.0  # what the last step was judged over

    def step(self, x: Array) -> Iterate:
        image = self._sweep(x) + self._constant
        change, top = abs(image - x), peak(image)
        if not math.isfinite(size := l1(image)):
            return Iterate(image, image, math.inf, math.inf)
        length = top * l2(image / top) if top else 1.0
        self.divisor = length if self._unit is None else min(self._unit, length)
        error = None
        if self._certificate is not None:
            rounding = ROUNDOFF * (self._sweep.depth + 2) * (abs(x) + abs(self._constant))
            # These sums and norms of n terms round too.
            inflation = 1 + 4 * ROUNDOFF * (len(x) + 8)
            error = float(((rounding + change) * self._certificate).sum()) * inflation
            if self._unit is None:
                error = _after_normalizing(error, size, length, top, len(x)) * inflation
            error /= self.divisor
        return Iterate(image, image, float(change.sum()) / self.divisor, size / self.divisor, error)

    def krylov_step(self, x: Array, tol: float, steps: float) -> tuple[Array, float] | None:
        """GMRES would solve the equation even where the series diverges, so that is ruled out."""
        sweep = self._sweep
        end = sweep.products + steps
        if self._certificate is None:
            self.check_radius(min(steps // 2, 10 * sweep.products))
            if self._radius is None or self._radius < 1 - 2 * SLOW:
                return None
        if end - sweep.products < 2:
            return None
        change = sweep(x) + self._constant - x
        if not 0 < l1(change) < math.inf:
            return None
        correction, left = krylov.correction(sweep, change, end - sweep.products)
        if not (sweep.symmetric or left < 0.5):  # Restarted GMRES can stall on a directed graph.
            return None
        return x + correction, 1 - (self._radius or 0.0)

    def check_radius(self, steps: float) -> None:
        """Raise if the part of the graph that the series reaches makes it diverge."""
        if steps < 1 or self._radius is not None:
            return
        radius, doubt, _ = spectral_radius(self._sweep, self._reached, steps)
        least = radius if self._sweep.symmetric else radius * (1 - _doubted(doubt))
        if least >= 1 - CRITICAL:
            raise Diverged(radius)
        self._radius = radius if radius * (1 + doubt) < 1 else None


def _doubted(residual: float) -> float:
    """How far below a Ritz value of a directed graph the eigenvalue is taken to be at worst."""
    return 0.0 if residual <= krylov.INVARIANT else min(1000 * residual, 1.0)


def _after_normalizing(error: float, size: float, length: float, top: float, n: int) -> float:
    """From a bound for t, one for `length` times t over its L2 norm."""
    if not error < length / 2:
        return math.inf
    # The squares of the two norms differ by 2 t . d + d . d, where d is the error.
    shift = error * ((2 * top + error) / (2 * length - error))
    rounding = ROUNDOFF * (pairwise_depth(n) + 6) * size
    return error + (size + error) * (shift / (length - shift)) + rounding


def normalize(x: Array) -> Array:
    """x over its L2 norm, with the roundings that `_after_normalizing` allows for."""
    if not (top := peak(x)):
        return x
    x = x / top
    return x / math.sqrt(pairwise_sum(x * x))


class _Certificate(Series):
    """The series for b = 1, whose error is the most by which an entry misses its equation."""

    def step(self, x: Array) -> Iterate:
        image = self._sweep(x) + 1
        if not math.isfinite(size := l1(image)):
            return Iterate(x, x, math.inf, math.inf)
        change = image - x
        miss = change + ROUNDOFF * (self._sweep.depth + 4) * image
        error = max(float(miss.max()), 0.0) if float(x.min()) > 0 else math.inf
        return Iterate(x, image, l1(change), size, error)


def find_certificate(outward: Sweep, ones: Array, limit: float) -> Array | None:
    """A certificate, given |M|^T, if one is found within `limit` products."""
    try:
        last = iterate(_Certificate(outward, ones, ones), ones, ROUGH, limit)
    except Diverged:  # Signs that cancel, or a b that is 0 upstream, may still give a sum.
        return None
    assert last.error is not None
    return last.result / (1 - last.error) if last.error <= ROUGH else None
