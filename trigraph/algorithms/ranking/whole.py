"""PageRank by a backend that checks the graph, iterates and decides when to stop, all by itself."""

from __future__ import annotations

import numpy as np

from trigraph.algorithms.ranking.bound import ROUNDOFF, Certificate
from trigraph.algorithms.ranking.solver import Solution
from trigraph.kernels.arrays import Array
from trigraph.kernels.vectors import WholeSolver


def solve_whole(
    solver: WholeSolver,
    nodes: int,
    alpha: float,
    vectors: tuple[Array | float, ...],
    tol: float,
    max_passes: float,
) -> Solution | None:
    """As `solve`, given the jump, sink and start vectors. None if it is left to `solve`."""
    proof = Certificate(alpha, nodes, solver.depth, True)
    rounding = float(proof.rounding())
    # Rounding alone can keep up a residual of twice the floor, which the goal must well exceed.
    if 8 * (floor := proof.bound(0.0, rounding)) > tol * (1 - alpha):
        return None
    goal, passes = 0.999 * (tol - 4 * floor) * (1 - alpha) / max(alpha, 1e-300), 0
    while run := solver(alpha, vectors, goal, max_passes - passes):
        passes += run.passes
        # The result was divided by its total, which moved it this far.
        bound = proof.bound(run.change, rounding) + 1.01 * abs(run.total - 1) + 2 * ROUNDOFF
        if bound <= tol or passes >= max_passes:
            return Solution(run.ranks, np.minimum([2.0], bound), passes, floor)
        vectors = *vectors[:2], run.ranks
    return None
