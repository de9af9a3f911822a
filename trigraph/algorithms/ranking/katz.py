"""Katz centrality, with a proven error bound wherever its series converges absolutely."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable
from functools import partial
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.iteration import iterate, require_converged, step_limit
from trigraph.algorithms.ranking.katz_series import Diverged, Series, find_certificate, normalize
from trigraph.algorithms.ranking.operators import inflow, peak, power_below
from trigraph.algorithms.ranking.perron import reachable
from trigraph.convert.vectors import node_vector, warn_of_lost_gradients
from trigraph.engine import graph_call, rereadable
from trigraph.errors import ConvergenceError, brief
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import finite_number
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.devices import DeviceLike
from trigraph.results.scores import Scores

# The most products spent on the spectral radius, once the series has ended without a proof.
_RADIUS_STEPS = 300


class DivergenceError(ConvergenceError, ValueError):
    """alpha is too large for this graph."""


@graph_call
def katz_centrality(
    G: Any,
    alpha: float = 0.1,
    beta: Any = 1.0,
    max_iter: int | None = None,
    tol: float = 1e-6,
    nstart: Any = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Scores:
    """Count the walks that end at each node, as `networkx.katz_centrality` does.

    The scores solve `x = alpha * A^T x + beta`.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        alpha: the discount for each edge of a walk. It must be below 1 over the largest eigenvalue.
        beta: what a walk counts at its start: a number, a mapping with every node, or an array.
        max_iter: the most passes over the edges. Proving the bound may take as many again. None
            allows 2,000 to 20,000.
        tol: the L1 distance to the exact answer.
        nstart: where iteration starts, a mapping or an array. The default is `beta`.
        normalized: whether the scores are scaled to unit L2 norm.
        weight: the name of the weights, which may be negative. The default ignores them.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        float64 `Scores` with a `residual`. `error_bound` is within `tol` unless rounding forbids
        it, and None without a proof, as when the series converges only because signs cancel.

    Raises:
        ConvergenceError: `tol` was not reached, and its `result` is the last iterate. Or the series
            diverges, and the error, which is a `ValueError` too, gives the limit for `alpha`.
        ValueError: `beta` lacks a node.

    Cost: O(nodes + edges) a pass. More passes are needed as `alpha` nears its limit.

    >>> import networkx as nx
    >>> [round(score, 4) for score in katz_centrality(nx.path_graph(3)).values()]
    [0.5599, 0.6108, 0.5599]
    """
    alpha, tol = finite_number("alpha", alpha), checks.tolerance(tol)
    max_passes = checks.pass_limit(max_iter)
    checks.check_flag("normalized", normalized)
    engine = engine_for(G, device, backend, hub_threshold, (beta, nstart))
    beta, nstart = rereadable(beta), rereadable(nstart)
    rank = partial(_rank, alpha, beta, max_passes, tol, nstart, normalized, weight)
    return run_on(G, engine, weight, rank)


def _rank(
    alpha: float, beta: Any, max_passes: float, tol: float, nstart: Any, normalized: bool,
    weight: Hashable | None, graph: Adjacency, backend: Backend,
) -> Scores:  # fmt: skip
    matrix, constant = graph.matrix(weight), _constant(beta, graph)
    warn_of_lost_gradients("katz_centrality", matrix.tracked, beta)
    start = constant
    if nstart is not None:
        start = node_vector(nstart, "nstart", graph.labels, constant)
    facts: dict[str, Any] = {"name": "katz_centrality", "backend": backend.name}
    if not constant.any():
        zeros = abs(constant)
        return Scores(graph.labels, zeros, error_bound=0.0, residual=0.0, passes=0, **facts)

    # The answer is linear in beta, so the work is done with a beta near 1.
    scale, limit = power_below(peak(constant)), step_limit(max_passes, matrix)
    inward = inflow(graph, matrix, backend, alpha)
    outward = inward.like(
        _magnitudes(matrix) if matrix.value_range()[0] < 0 else matrix, abs(alpha), inward=False
    )
    certificate = find_certificate(outward, constant * 0 + 1, limit)
    reached = constant != 0
    if certificate is None and not reached.all():
        # A part that diverges counts if beta gets there, however late, and never for nstart.
        reached = reachable(matrix, reached)
        start = start * reached
    unit = None if normalized else 1 / scale
    series = Series(inward, constant / scale, reached, certificate, unit)
    try:
        last = iterate(series, start / scale, tol, limit)
        if certificate is None and limit:
            series.check_radius(_RADIUS_STEPS)
    except Diverged as diverged:
        raise _too_large(alpha, *diverged.args) from None

    values = normalize(last.result) if normalized else last.result * scale
    if not math.isfinite(peak(values)):
        raise ConvergenceError(f"the scores overflow float64 at alpha={alpha:g}; lower it")
    factor = 1.0 if normalized else series.divisor * scale
    proven = certificate is not None and last.error is not None and math.isfinite(last.error)
    scores = Scores(
        graph.labels,
        values,
        error_bound=(last.error or 0.0) * factor if proven else None,
        residual=last.residual * factor,
        passes=inward.products + outward.products,
        **facts,
    )
    # Without a certificate, a series that is still moving may be one that diverges.
    require_converged(last, tol, max_passes, scores, lenient=certificate is not None)
    return scores


def _constant(beta: Any, graph: Adjacency) -> Array:
    if isinstance(beta, numbers.Number):
        return arrays.full(
            graph.num_nodes, finite_number("beta", beta), "float64", graph.csr.indptr
        )
    if hasattr(beta, "keys"):
        for node in graph.labels:
            if node not in beta:
                raise ValueError(f"beta must have a value for every node, but lacks {brief(node)}")
    return node_vector(beta, "beta", graph.labels, graph.csr.indptr)


@per_matrix
def _magnitudes(matrix: Csr) -> Csr:
    return matrix.with_values(matrix.values if matrix.values is None else abs(matrix.values))


def _too_large(alpha: float, growth: float) -> DivergenceError:
    radius = growth / abs(alpha)
    return DivergenceError(
        f"the Katz series diverges at alpha={alpha:.12g}: the largest eigenvalue of the adjacency "
        f"matrix is about {radius:.6g} in magnitude, so alpha must be below its inverse, about "
        f"{1 / radius:.6g}"
    )
