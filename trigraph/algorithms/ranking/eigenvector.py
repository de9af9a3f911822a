"""Eigenvector centrality."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.dominance import ensure_dominant
from trigraph.algorithms.ranking.iteration import Iterate, iterate, require_converged, step_limit
from trigraph.algorithms.ranking.operators import Sweep, inflow
from trigraph.algorithms.ranking.perron import Dominant, unit
from trigraph.convert.vectors import distribution, warn_of_lost_gradients
from trigraph.engine import graph_call, rereadable
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.devices import DeviceLike
from trigraph.results.scores import Scores

# While the rest drains, a cycle's score must not underflow to 0, so it is raised now and then.
_FLOOR, _FLOOR_EVERY = 1e-250, 4


@graph_call
def eigenvector_centrality(
    G: Any,
    max_iter: int | None = None,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Hashable | None = None,
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Scores:
    """Score each node in proportion to the scores of the nodes that point to it.

    This is the vector that `networkx.eigenvector_centrality` converges to: the dominant left
    eigenvector, and among several, the one that power iteration reaches from `nstart`. Unlike
    there, an `nstart` that misses the dominant eigenvector does not change the answer.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        max_iter: the most passes over the edges. Checking that the result is dominant may take as
            many again. None allows 2,000 to 20,000.
        tol: the L1 distance to the exact answer, as estimated from the rate of convergence.
        nstart: where iteration starts, a non-negative mapping or array. The default is uniform.
        weight: the name of the weights. The default ignores them.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        Non-negative float64 `Scores` of unit L2 norm, with a `residual` and no `error_bound`.

    Raises:
        ConvergenceError: `tol` was not reached. Its `result` is the last iterate.
        ValueError: a weight is negative, or `nstart` has a negative value or no positive one.

    Cost: O(nodes + edges) a pass. The closer the two largest eigenvalues, the more passes.

    >>> import networkx as nx
    >>> [round(score, 4) for score in eigenvector_centrality(nx.path_graph(3)).values()]
    [0.5, 0.7071, 0.5]
    """
    tol, max_passes = checks.tolerance(tol), checks.pass_limit(max_iter)
    engine = engine_for(G, device, backend, hub_threshold, [nstart])
    return run_on(G, engine, weight, partial(_rank, max_passes, tol, rereadable(nstart), weight))


def _rank(
    max_passes: float, tol: float, nstart: Any, weight: Hashable | None,
    graph: Adjacency, backend: Backend,
) -> Scores:  # fmt: skip
    matrix = graph.matrix(weight)
    graph.require_nonnegative(matrix, "eigenvector centrality")
    warn_of_lost_gradients("eigenvector_centrality", matrix.tracked)
    start = arrays.full(graph.num_nodes, 1, "float64", matrix.indptr)
    facts: dict[str, Any] = {"name": "eigenvector_centrality", "backend": backend.name}
    if not graph.num_nodes:
        return Scores(graph.labels, start, residual=0.0, passes=0, **facts)
    if nstart is not None:
        start = arrays.beside(distribution(nstart, "nstart", graph.labels, graph.device), start)

    sweep, limit = inflow(graph, matrix, backend), step_limit(max_passes, matrix)

    def solve(x: Array, limit: float) -> tuple[Iterate, Dominant]:
        problem, x = Dominant(sweep), x if sweep.symmetric else _drain(sweep, x, limit - 1)
        return iterate(problem, unit(x), tol, limit), problem

    last, problem = solve(start, limit)
    # The uniform vector has a fair share of a symmetric matrix's dominant eigenvector. It also
    # reaches every cycle, so the spectral radius that it leads to is the whole graph's.
    safe = sweep.symmetric or math.isclose(problem.value, problem.radius, rel_tol=tol)
    if nstart is not None or not safe:
        last = ensure_dominant(problem, last, solve, tol, limit)
    scores = Scores(
        graph.labels, last.result, residual=last.residual, passes=sweep.products, **facts
    )
    require_converged(last, tol, max_passes, scores)
    return scores


def _drain(sweep: Sweep, x: Array, limit: float) -> Array:
    """Take unshifted steps until the nodes that no cycle feeds hold 0, as they do in the limit.

    In an acyclic graph this ends on the limit itself, which shifted steps near only as 1 / steps.
    """
    # A start with zeros does not show which nodes are still fed, so a second vector does.
    fed = None if bool(x.all()) else x * 0 + 1
    count, steps = len(x), 0
    while sweep.products + 2 <= limit:
        image = sweep(x)
        if not (top := float(image.max())):
            break
        x, steps = image / top, steps + 1
        if steps % _FLOOR_EVERY == 0:
            x = x.clip(min=_FLOOR) * (image > 0)
        fed = None if fed is None else arrays.library(x).sign(sweep(fed))
        count, before = int(((x if fed is None else fed) != 0).sum()), count
        if count >= before:
            break
    return x
