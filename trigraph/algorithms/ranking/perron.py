"""The dominant eigenvector as a problem for the shared loop, and the spectral radius."""

from __future__ import annotations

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


class Dominant:
    """The limit of power iteration, as a vector of unit L2 norm.

    The operator has no negative entries, or no negative eigenvalues.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.patience = 1 if operator.symmetric else DIRECTED_PATIENCE
        self._radius = 0.0

    def step(self, x: Array) -> Iterate:
        image = self.operator(x)
        if not (top := peak(image)):  # The eigenvalue is 0.
            return Iterate(x, x, 0.0, l1(x))
        image = unit(image / top)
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
        if not self._radius:
            radius, doubt = spectral_radius(sweep, x, steps)
            if doubt > krylov.INVARIANT or not radius:
                return None
            self._radius = radius
        goal = max(goal, krylov.INVARIANT)
        pair = krylov.dominant(sweep, x, goal, steps, self._radius)
        return pair if pair.residual <= max(goal * pair.gap, krylov.INVARIANT) else None


def unit(x: Array) -> Array:
    return x / l2(x)


def generic(like: Array) -> Array:
    """Fixed positive values that no symmetry of a graph makes orthogonal to an eigenvector."""
    return arrays.beside(np.random.default_rng(0).uniform(1, 2, len(like)), like)


def spectral_radius(sweep: Sweep, reached: Array, steps: float) -> tuple[float, float]:
    """Estimate it on the components where `reached` is not 0. Returns it and its relative doubt.

    For a symmetric matrix the estimate is never too high. The products count as `sweep`'s.
    """
    factor = unit_factor(sweep.csr)
    core = sweep.like(
        sweep.csr if sweep.symmetric else _within_components(sweep.csr), factor, sweep.inward
    )
    start = arrays.cast(reached != 0, "float64")
    goal = 1e-8 if core.symmetric else 0.0  # There, the value's error is the vector's squared.
    pair = krylov.dominant(core, start * generic(start) if core.signed else start, goal, steps)
    sweep.products += core.products
    return abs(pair.value) / factor * abs(sweep.factor), pair.residual


@per_matrix
def _within_components(csr: Csr) -> Csr:
    """Zero the edges that lie on no cycle. They change no eigenvalue, but mislead its estimates."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    values = arrays.full(csr.nnz, 1, "float32", csr.indptr) if csr.values is None else csr.values
    parts = (arrays.to_numpy(part).copy() for part in (values, csr.indices, csr.indptr))
    host = csr_array(tuple(parts), shape=(csr.num_rows, csr.num_rows))
    host.eliminate_zeros()
    component = arrays.beside(connected_components(host, connection="strong")[1], values)
    return csr.with_values(values * (component[csr.rows()] == component[csr.indices]))
