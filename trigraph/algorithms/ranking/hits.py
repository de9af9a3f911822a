"""Hubs and authorities: the dominant singular vectors of the adjacency matrix."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.dominance import ensure_dominant
from trigraph.algorithms.ranking.iteration import Iterate, iterate, require_converged, step_limit
from trigraph.algorithms.ranking.operators import Sweep, inflow, l1
from trigraph.algorithms.ranking.perron import Dominant, generic, unit
from trigraph.convert.vectors import distribution, warn_of_lost_gradients
from trigraph.engine import graph_call, rereadable
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.devices import DeviceLike
from trigraph.results.scores import Scores

# Signed scores whose sum is a smaller share of their L1 norm cannot be scaled to sum to 1.
_CANCELLED = 1e-12


@graph_call
def hits(
    G: Any,
    max_iter: int | None = None,
    tol: float = 1e-8,
    nstart: Any = None,
    normalized: bool = True,
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> tuple[Scores, Scores]:
    """Score the nodes as hubs and as authorities, as `networkx.hits` does. Weights count.

    A good hub points to good authorities, and a good authority is pointed to by good hubs. Where
    the answer is not unique, this is the one that power iteration reaches from `nstart`. An
    `nstart` that misses the dominant vector does not change the answer.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        max_iter: the most steps, each of two passes over the edges. Checking that the result from
            `nstart` is dominant may take as many again. None allows 2,000 to 20,000.
        tol: the L1 distance to the exact authorities, as estimated from the rate of convergence.
        nstart: the first authorities, a non-negative mapping or array. The default is uniform.
        normalized: whether each vector sums to 1. If not, the authorities a have unit L2 norm and
            the hubs are `A @ a`.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        The hubs and the authorities as float64 `Scores`, with a `residual` and no `error_bound`.

    Raises:
        ConvergenceError: `tol` was not reached. Its `result` is the last pair.
        ValueError: `nstart` is negative somewhere or 0 wherever an edge points, or negative weights
            make scores that are to be normalized sum to 0.

    Cost: O(nodes + edges) a step. The closer the two largest singular values, the more steps.

    >>> import networkx as nx
    >>> hubs, authorities = hits(nx.DiGraph([(0, 1), (0, 2), (1, 2)]))
    >>> hubs.top(1)[0][0], authorities.top(1)[0][0]
    (0, 2)
    """
    tol, max_steps = checks.tolerance(tol), checks.pass_limit(max_iter)
    checks.check_flag("normalized", normalized)
    engine = engine_for(G, device, backend, hub_threshold, [nstart])
    return run_on(
        G, engine, "weight", partial(_rank, max_steps, tol, rereadable(nstart), normalized)
    )


def _rank(
    max_steps: float, tol: float, nstart: Any, normalized: bool, graph: Adjacency, backend: Backend
) -> tuple[Scores, Scores]:
    matrix, n = graph.csr, graph.num_nodes
    warn_of_lost_gradients("hits", matrix.tracked)

    def scores(name: str, values: Array, residual: float, passes: int) -> Scores:
        facts: dict[str, Any] = {"residual": residual, "passes": passes, "backend": backend.name}
        return Scores(graph.labels, values, name=name, **facts)

    start = arrays.full(n, 1, "float64", matrix.indptr)
    if nstart is not None and n:
        start = arrays.beside(distribution(nstart, "nstart", graph.labels, graph.device), start)
    elif matrix.value_range()[0] < 0:
        start = generic(start)
    if not any(matrix.value_range()):  # Nothing tells the nodes apart.
        start = start / start.sum() if normalized else unit(start)
        return scores("hub", start * normalized, 0.0, 0), scores("authority", start, 0.0, 0)

    inward = inflow(graph, matrix, backend)
    gram = _Gram(inward.like(matrix, inward.factor, inward=False), inward, start * 0)
    limit, earlier_hubs = step_limit(max_steps, matrix), gram.hubs

    def solve(x: Array, limit: float) -> tuple[Iterate, Dominant]:
        nonlocal earlier_hubs
        problem = Dominant(gram)
        last, earlier_hubs = iterate(problem, unit(x), tol, limit), gram.hubs
        return last, problem

    last, problem = solve(start, limit)
    # The default start has a fair share of the dominant vector.
    if nstart is not None and earlier_hubs.any():
        last = ensure_dominant(problem, last, solve, tol, limit)
    authorities = last.result if float(last.result.sum()) >= 0 else -last.result
    hubs = gram.outward(authorities)
    if not hubs.any():
        raise ValueError("nstart must be positive for at least one node that an edge points to")
    hub_change = min(l1(hubs - earlier_hubs), l1(hubs + earlier_hubs)) if limit else math.inf
    hub_sum, authority_sum = (
        (_total(hubs), _total(authorities)) if normalized else (inward.factor, 1.0)
    )
    passes = 2 * gram.products + 1
    pair = (
        scores("hub", hubs / hub_sum, hub_change / abs(hub_sum), passes),
        scores("authority", authorities / authority_sum, last.residual / authority_sum, passes),
    )
    require_converged(last, tol, max_steps, pair)
    return pair


class _Gram:
    """A^T A, which takes authorities through hubs to new authorities."""

    symmetric = True

    def __init__(self, outward: Sweep, inward: Sweep, hubs: Array) -> None:
        self.outward, self._inward, self.hubs = outward, inward, hubs
        self.signed, self.depth = inward.signed, outward.depth + inward.depth
        self.products = 0

    def __call__(self, x: Array) -> Array:
        self.products += 1
        self.hubs = self.outward(x)
        return self._inward(self.hubs)


def _total(values: Array) -> float:
    total = float(values.sum())
    if abs(total) <= _CANCELLED * l1(values):
        raise ValueError("negative weights make the scores sum to 0; pass normalized=False")
    return total
