"""PageRank with a proven error bound."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from trigraph._fallback import graph_call
from trigraph.algorithms import arguments
from trigraph.algorithms.gradients import requires_grad, with_gradients
from trigraph.algorithms.solver import Solution, solve
from trigraph.algorithms.walk import Walk, normalized, transitions_of
from trigraph.convert.vectors import distribution
from trigraph.errors import ConvergenceError
from trigraph.graph import unwrap
from trigraph.kernels import memory
from trigraph.kernels.backends import DeviceLike
from trigraph.kernels.plan import resolve_threshold
from trigraph.scores import Scores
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
        backend: "triton", "numba" or "torch". The default suits the device and the size.
        hub_threshold: torch finishes the rows with more entries than this (default 4,096).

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
    alpha, tol = arguments.damping(alpha), arguments.tolerance(tol)
    max_passes, threshold = arguments.pass_limit(max_iter), resolve_threshold(hub_threshold)
    # A backward pass reads the graph after this call, so it cannot share the caller's arrays.
    borrow = not any(requires_grad(each) for each in (G, personalization, dangling))
    graph, chosen = unwrap(G, weight=weight, device=device, backend=backend, borrow=borrow)
    n = graph.num_nodes

    def scores(values: Tensor, bound: float, passes: int) -> Scores:
        facts: dict[str, Any] = {"error_bound": bound, "passes": passes, "backend": chosen.name}
        return Scores(graph.labels, values, name="pagerank", **facts)

    def vector(given: Any, name: str) -> Tensor:
        return normalized(distribution(given, name, graph.labels, graph.device)[:, None])

    if n == 0:
        return scores(memory.empty(0, torch.float64, graph.device), 0.0, 0)
    jump = 1 / n if personalization is None else vector(personalization, "personalization")
    sink = jump if dangling is None else vector(dangling, "dangling")
    start = 1 / n if nstart is None else vector(nstart, "nstart").detach()
    fixed_jump = _detached(jump)
    fixed_sink = fixed_jump if sink is jump else _detached(sink)
    walk = Walk(transitions_of(graph, weight, chosen, threshold), alpha, fixed_jump, fixed_sink)

    solution = solve(walk, start, tol, max_passes, reversible=not graph.directed)
    ranks = with_gradients(solution.vectors[:, 0], walk, graph.matrix(weight), jump, sink, tol)
    result = scores(ranks, float(solution.bounds[0]), solution.passes)
    require_certified(solution, tol, max_passes, lambda: result)
    return result


def _detached(vector: Tensor | float) -> Tensor | float:
    return vector.detach() if isinstance(vector, Tensor) else vector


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
