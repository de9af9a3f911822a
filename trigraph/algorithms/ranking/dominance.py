"""Making sure that the eigenvector found is the dominant one.

Every eigenvector has a residual of 0, so an iteration can settle on a lesser one if the dominant
one is all but absent from it. Without negative entries, the dominant one then lies on the nodes
with negligible scores. One or two products usually prove that the matrix has no larger eigenvalue
on those nodes. Failing that, the largest eigenvalue of the whole matrix is worked out.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from trigraph.algorithms.ranking import krylov
from trigraph.algorithms.ranking.iteration import Iterate
from trigraph.algorithms.ranking.operators import Operator, Sweep, peak
from trigraph.algorithms.ranking.perron import Dominant, downstream, generic, on_cycles
from trigraph.errors import warn
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array

_NEGLIGIBLE = 0.01  # a share of the highest score
_PROOF_STEPS = 12
_CLOSE = 1e-4  # Eigenvalues that differ by more than this share never count as equal.
_GOAL = 1e-8  # the residual at which a symmetric matrix's largest eigenvalue is trusted


def ensure_dominant(
    problem: Dominant,
    last: Iterate,
    solve: Callable[[Array, float], tuple[Iterate, Dominant]],
    tol: float,
    limit: float,
) -> Iterate:
    """`last`, where `problem` ended, or else what `solve(start, limit)` gives from a better start.

    The search for one may take `limit` products. It warns if those do not settle the question.
    """
    if not _has_converged(last, tol):
        return last
    operator, ceiling = problem.operator, problem.value * (1 + min(max(tol, 1e-11), _CLOSE))
    if (best := _search(operator, last.result, ceiling, tol, limit)) is None:
        return last
    sure = best.residual <= (_GOAL if operator.symmetric else krylov.INVARIANT)
    if (radius := abs(best.value)) > ceiling:
        last, problem = solve(_as_start(operator, best.vector), operator.products + limit)
        sure = sure and math.isclose(problem.value, radius, rel_tol=max(tol, _CLOSE))
    if not sure and _has_converged(last, tol):
        warn(
            "the scores may not be the dominant eigenvector: the nodes that score about 0 could "
            "hold a larger eigenvalue; pass a larger max_iter, or rank each component by itself",
            RuntimeWarning,
        )
    return last


def _has_converged(last: Iterate, tol: float) -> bool:
    return last.settled or (last.error is not None and last.error <= tol)


def _search(
    operator: Operator, x: Array, ceiling: float, tol: float, steps: float
) -> krylov.Eigenpair | None:
    """The pair with the largest eigenvalue, or None if there is no room for one above `ceiling`."""
    if operator.signed:  # Then x can be orthogonal to the dominant vector without being small.
        return krylov.dominant(operator, generic(x), _GOAL, steps)
    negligible = x <= max(_NEGLIGIBLE * peak(x), tol)
    if not bool(negligible.any()) or _is_bounded(operator, negligible, ceiling):
        return None
    if operator.symmetric:
        return krylov.dominant(operator, x * 0 + 1, _GOAL, steps)
    assert isinstance(operator, Sweep)
    cycles, best = on_cycles(operator, operator.factor), None
    if not _is_bounded(cycles, negligible, ceiling):
        best = krylov.dominant(cycles, x * 0 + 1, 0.0, steps)
    operator.products += cycles.products
    return best


def _is_bounded(operator: Operator, nodes: Array, ceiling: float) -> bool:
    """Whether, among `nodes`, the row sums of some power M^k are within ceiling^k."""
    x = ones = arrays.cast(nodes, "float64")
    for _ in range(_PROOF_STEPS):
        x = operator(x)
        # One-way edges that amplify this much could carry a negligible score back as a large one.
        if not operator.symmetric and float(x.max()) > ceiling * len(x):
            return False
        x *= ones
        if float(x.max()) <= ceiling:
            return True
        if not ceiling:
            return False
        x /= ceiling
    return False


def _as_start(operator: Operator, vector: Array) -> Array:
    if operator.symmetric:
        return vector if operator.signed else abs(vector)
    assert isinstance(operator, Sweep)
    # Noise on other components could be amplified until it hides this vector again.
    return abs(vector) * downstream(operator, vector)
