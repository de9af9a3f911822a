"""PageRank with a proven error bound."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.peeling import solve_from_core
from trigraph.algorithms.ranking.solver import Solution, needs_float64, solve
from trigraph.algorithms.ranking.transitions import normalized, transitions_of
from trigraph.convert.vectors import asks_for_gradients, distribution
from trigraph.engine import graph_call, rereadable
from trigraph.errors import ConvergenceError
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.devices import DeviceLike
from trigraph.labels import Labels
from trigraph.results.scores import Scores
from trigraph.sharded import Sharded


@graph_call
def pagerank(
    G: Any,
    alpha: float = 0.85,
    personalization: Any = None,
    max_iter: int | None = None,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Hashable | None = "weight",
    dangling: Any = None,
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Scores:
    """Rank the nodes as `networkx.pagerank` does, to within a proven L1 error of `tol`.

    The three vectors are mappings from labels, or arrays in row order. They are non-negative and
    need not sum to 1. Nodes left out get 0, and keys that are not nodes draw a warning.

    Args:
        G: a `Graph`, anything that `Graph()` takes, or a `distributed.ShardedGraph`.
        alpha: the chance of following an edge rather than jumping, in [0, 1).
        personalization: where jumps land. The default is uniform.
        max_iter: the most passes over the edges. None allows as many as `tol` needs.
        tol: the largest L1 distance to the exact answer. NetworkX's `tol` bounds no error.
        nstart: the first iterate. The default is uniform.
        weight: the name of the weights, or None to ignore them. They must not be negative.
        dangling: where the walk goes from a node with no weight out. The default is to jump.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, torch finishes the rows with more entries than this (4,096).

    Returns:
        Non-negative float64 scores that sum to 1, with `error_bound <= tol`. If the weights,
        `personalization` or `dangling` require gradients, `to_torch()` carries them.

    Raises:
        ConvergenceError: `max_iter` ran out, or float64 cannot certify `tol`. Its `result` is the
            last iterate, with that iterate's bound.

    >>> import networkx as nx
    >>> ranks = pagerank(nx.DiGraph([(0, 1), (0, 2), (1, 2), (2, 3)]))
    >>> [(node, round(rank, 4)) for node, rank in ranks.top(2)]
    [(3, 0.3904), (2, 0.3175)]
    """
    if isinstance(G, Sharded):
        return G._pagerank(
            alpha=alpha, tol=tol, max_iter=max_iter, weight=weight,
            personalization=personalization, dangling=dangling, nstart=nstart,
            device=device, backend=backend, hub_threshold=hub_threshold,
        )  # fmt: skip
    alpha, tol, max_passes = (
        checks.damping(alpha),
        checks.tolerance(tol),
        checks.pass_limit(max_iter),
    )
    engine = engine_for(G, device, backend, hub_threshold, (personalization, dangling, nstart))
    personalization, dangling, nstart = map(rereadable, (personalization, dangling, nstart))
    # A backward pass reads the graph after this call, so it cannot share the caller's arrays.
    borrow = not any(map(asks_for_gradients, (G, personalization, dangling)))

    def rank(graph: Adjacency, backend: Backend) -> Scores:
        n, like = graph.num_nodes, graph.csr.indptr

        def vector(given: Any, name: str) -> tuple[Array | float, Array | None]:
            """For the solver, and again with its autograd history."""
            if given is None:
                return 1 / n, None
            live = normalized(distribution(given, name, graph.labels, graph.device)[:, None])
            return arrays.beside(live, like), live

        if n == 0:
            return scores_of(graph.labels, arrays.empty(0, "float64", like), None, backend)
        jump, live_jump = vector(personalization, "personalization")
        sink, live_sink = (jump, live_jump) if dangling is None else vector(dangling, "dangling")
        start, _ = vector(nstart, "nstart")
        steps = transitions_of(graph, weight, backend, needs_float64(alpha, tol))
        walk, solution = steps.walk(alpha, jump, sink), None
        if dangling is None and nstart is None:
            solution = solve_from_core(steps, alpha, jump, tol, max_passes)
        solution = solution or solve(steps, walk, start, tol, max_passes, warm=nstart is not None)

        ranks, matrix = solution.vectors[:, 0], graph.matrix(weight)
        if any(map(arrays.requires_grad, (matrix.tracked, live_jump, live_sink))):
            from trigraph.algorithms.ranking.gradients import with_gradients

            ranks = with_gradients(
                ranks, (matrix.tracked, live_jump, live_sink), steps, walk, matrix, tol
            )
        result = scores_of(graph.labels, ranks, solution, backend)
        require_certified(solution, tol, max_passes, lambda: result)
        return result

    return run_on(G, engine, weight, rank, borrow=borrow)


def scores_of(labels: Labels, ranks: Array, solution: Solution | None, backend: Backend) -> Scores:
    bound, passes = (0.0, 0) if solution is None else (float(solution.bounds[0]), solution.passes)
    return Scores(
        labels, ranks, name="pagerank", error_bound=bound, passes=passes, backend=backend.name
    )


def require_certified(
    solution: Solution, tol: float, max_passes: float, result: Callable[[], Any]
) -> None:
    reached = float(solution.bounds.max())
    if reached <= tol:
        return
    if solution.passes >= max_passes and tol > solution.floor:
        cause = f"max_iter={max_passes} passes were too few for tol={tol:g}; raise it or pass None"
    else:
        cause = f"float64 cannot certify tol={tol:g} on this graph at this alpha"
    raise ConvergenceError(f"{cause} (the error bound reached is {reached:.3g})", result())
