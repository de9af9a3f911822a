"""The dominant eigenvector as a problem for the shared loop, and the spectral radius."""

from __future__ import annotations

from typing import Any

import numpy as np

from trigraph.algorithms.ranking import krylov
from trigraph.algorithms.ranking.iteration import CAUTION, Iterate
from trigraph.algorithms.ranking.operators import Operator, Sweep, l1, l2, peak, unit_factor
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr, per_matrix

# A step keeps this much of x, or periodic graphs would oscillate for ever.
SHIFT = 0.25

# Where edges run one way, vectors far from any eigenvector can have tiny residuals. Plain steps are
# not fooled by those, so they go first, and a Krylov step finds the eigenvalue before the vector.
DIRECTED_PATIENCE = 100

_NOISE = 1e-6  # a share of a Ritz vector's largest entry


class Dominant:
    """The limit of power iteration, as a vector of unit L2 norm.

    The operator has no negative entries, or no negative eigenvalues.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.patience = 1 if operator.symmetric else DIRECTED_PATIENCE
        self.radius = 0.0  # of the part that x reaches, if a Krylov step has needed it
        self._support: Array = None  # where an eigenvector for the radius can be positive
        self.value = 0.0  # the eigenvalue, as of the last step

    def step(self, x: Array) -> Iterate:
        image = self.operator(x)
        if not (top := peak(image)):  # The eigenvalue is 0.
            self.value = 0.0
            return Iterate(x, x, 0.0, l1(x))
        image = image / top
        length = l2(image)
        image, self.value = image / length, top * length
        return Iterate(image, unit(image + SHIFT * x), l1(image - x), l1(image))

    def krylov_step(self, x: Array, tol: float, steps: float) -> tuple[Array, float] | None:
        goal = tol / (2 * CAUTION * len(x) ** 0.5)  # An L1 norm is at most sqrt(n) L2 norms.
        if self.operator.symmetric:
            pair = krylov.dominant(self.operator, x, goal, steps)
        elif found := self._directed(x, goal, steps):
            pair = found
        else:
            return None
        vector = pair.vector if float((pair.vector * x).sum()) >= 0 else -pair.vector
        if not self.operator.signed:
            vector = vector.clip(min=0)
        return (unit(vector), pair.gap) if vector.any() else None

    def _directed(self, x: Array, goal: float, steps: float) -> krylov.Eigenpair | None:
        """The eigenvector for the spectral radius, if both converge in a fair share of `steps`."""
        sweep = self.operator
        assert isinstance(sweep, Sweep)
        steps = min(steps // 2, 4 * sweep.products)
        if steps < krylov.BASIS:
            return None
        if not self.radius:
            radius, doubt, vector = spectral_radius(sweep, x, steps)
            if doubt > krylov.INVARIANT or not radius:
                return None
            self.radius, self._support = radius, downstream(sweep, vector)
        if not (x := x * self._support).any():  # Elsewhere, a wrong vector could fit the radius.
            return None
        goal = max(goal, krylov.INVARIANT)
        pair = krylov.dominant(sweep, x, goal, steps, self.radius)
        return pair if pair.residual <= max(goal * pair.gap, krylov.INVARIANT) else None


def unit(x: Array) -> Array:
    return x / l2(x)


def generic(like: Array) -> Array:
    """Fixed positive values that no symmetry of a graph makes orthogonal to an eigenvector."""
    return arrays.beside(np.random.default_rng(0).uniform(1, 2, len(like)), like)


def spectral_radius(sweep: Sweep, reached: Array, steps: float) -> tuple[float, float, Array]:
    """Estimate it on the components where `reached` is not 0.

    Returns it, its relative doubt, and its eigenvector without the edges between components. For a
    symmetric matrix the estimate is never too high. The products count as `sweep`'s.
    """
    factor = unit_factor(sweep.csr)
    core = on_cycles(sweep, factor)
    start = arrays.cast(reached != 0, "float64")
    goal = 1e-8 if core.symmetric else 0.0  # There, the value's error is the vector's squared.
    pair = krylov.dominant(core, start * generic(start) if core.signed else start, goal, steps)
    sweep.products += core.products
    return abs(pair.value) / factor * abs(sweep.factor), pair.residual, pair.vector


def on_cycles(sweep: Sweep, factor: float) -> Sweep:
    """Without the edges on no cycle, which change no eigenvalue but mislead its estimates."""
    csr = sweep.csr if sweep.symmetric else _within_components(sweep.csr)
    return sweep.like(csr, factor, sweep.inward)


@per_matrix
def _within_components(csr: Csr) -> Csr:
    from scipy.sparse.csgraph import connected_components

    component = connected_components(_nonzero_edges(csr), connection="strong")[1]
    component = arrays.beside(component, csr.indptr)
    inside = component[csr.rows()] == component[csr.indices]
    return csr.with_values(
        arrays.cast(inside, "float32") if csr.values is None else csr.values * inside
    )


def downstream(sweep: Sweep, vector: Array) -> Array:
    """The mask of the nodes that are fed from where a Ritz vector is more than noise."""
    return reachable(sweep.csr, abs(vector) > _NOISE * peak(vector))


def reachable(csr: Csr, sources: Array) -> Array:
    """The mask of the nodes that a walk from the mask `sources` can get to."""
    from scipy.sparse.csgraph import dijkstra

    rows = np.flatnonzero(arrays.to_numpy(sources))
    hops = dijkstra(_nonzero_edges(csr), indices=rows, min_only=True)
    return arrays.beside(np.isfinite(hops), sources)


def _nonzero_edges(csr: Csr) -> Any:
    """The edges whose weight is not 0, as a SciPy matrix of ones."""
    from scipy.sparse import csr_array

    kept = np.ones(csr.nnz, bool) if csr.values is None else arrays.to_numpy(csr.values != 0)
    pattern = (arrays.to_numpy(part).copy() for part in (csr.indices, csr.indptr))
    host = csr_array((kept, *pattern), shape=(csr.num_rows, csr.num_rows))
    host.eliminate_zeros()
    return host
