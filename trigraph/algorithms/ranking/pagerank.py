"""PageRank with a proven error bound."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.peeling import peeled, solve_from_core
from trigraph.algorithms.ranking.solver import Solution, needs_float64, solve
from trigraph.algorithms.ranking.transitions import normalized, transitions_of
from trigraph.algorithms.ranking.whole import solve_whole
from trigraph.convert.matrices import unchecked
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

    `personalization`, `nstart` and `dangling` are mappings from labels, or arrays in row order.
    They are not negative and need not sum to 1. Nodes left out get 0, and keys that are not nodes
    draw a warning.

    Args:
        G: a `Graph`, anything that `Graph()` takes, or a `distributed.ShardedGraph`.
        alpha: the chance of following an edge rather than jumping, in [0, 1).
        personalization: where jumps land. The default is uniform.
        max_iter: the most passes over the edges. None allows as many as `tol` needs.
        tol: the largest L1 distance to the exact answer. NetworkX's `tol` bounds no error.
        nstart: where iteration starts, such as an earlier result. The default is uniform.
        weight: the name of the weights, or None to ignore them.
        dangling: where the walk goes from a node with no weight out. The default is to jump.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        Non-negative float64 `Scores` that sum to 1, with `error_bound <= tol`. If the weights,
        `personalization` or `dangling` require gradients, `to_torch()` carries them.

    Raises:
        ConvergenceError: `max_iter` ran out, or float64 cannot certify `tol`. Its `result` is the
            last iterate, with that iterate's bound.
        ValueError: a weight is negative, `alpha` or `tol` is out of range, or one of the three
            vectors has a negative value or no positive one.

    Cost: O(nodes + edges) a pass, and some tens of passes at the defaults. More are needed as
    `alpha` nears 1. Before many calls on one graph, use `Graph.prepare`.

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
    vectors = {"personalization": personalization, "dangling": dangling, "nstart": nstart}
    vectors = {name: rereadable(given) for name, given in vectors.items()}
    # A backward pass reads the graph after this call, so it cannot share the caller's arrays.
    borrow = not any(map(asks_for_gradients, (G, vectors["personalization"], vectors["dangling"])))
    request = _Request(alpha, tol, max_passes, weight, hub_threshold is None, vectors)
    # Checking a small tensor on a GPU would take longer than ranking it.
    raw = unchecked(G, weight) if borrow else None
    if raw is not None and engine.device in (None, raw.device):
        chosen = engine.backend_for(raw.csr)
        if (solution := request.at_once(raw, chosen)) is not None:
            return request.finish(raw, chosen, solution, solution.vectors[:, 0])
    return run_on(G, engine, weight, request.rank, borrow=borrow)


@dataclass
class _Request:
    """`given` holds the caller's three vectors by name, or None."""

    alpha: float
    tol: float
    max_passes: float
    weight: Hashable | None
    any_way: bool  # No hub threshold was given.
    given: dict[str, Any]
    _read: dict[str, list[Array | None]] = field(default_factory=dict)

    def live(self, graph: Adjacency) -> list[Array | None]:
        """The jump, sink and start vectors, with any autograd history. None is uniform."""
        if graph.device not in self._read:  # A second reading would repeat any warning.
            jump, sink, start = (
                None if each is None
                else normalized(distribution(each, name, graph.labels, graph.device)[:, None])
                for name, each in self.given.items()
            )  # fmt: skip
            self._read[graph.device] = [jump, jump if sink is None else sink, start]
        return self._read[graph.device]

    def vectors(self, graph: Adjacency) -> tuple[Array | float, ...]:
        like, uniform = graph.csr.indptr, 1 / graph.num_nodes
        jump, sink, start = (
            uniform if x is None else arrays.beside(x, like) for x in self.live(graph)
        )
        return jump, jump if self.given["dangling"] is None else sink, start

    def at_once(self, graph: Adjacency, backend: Backend) -> Solution | None:
        solver = backend.whole_solver(graph.matrix(self.weight)) if self.any_way else None
        if solver is None or self.max_passes < 1:
            return None
        how = self.alpha, self.vectors(graph), self.tol, self.max_passes
        return solve_whole(solver, graph.num_nodes, *how)

    def rank(self, graph: Adjacency, backend: Backend) -> Scores:
        if graph.num_nodes == 0:
            nothing = arrays.empty(0, "float64", graph.csr.indptr)
            return scores_of(graph.labels, nothing, None, backend)
        solution = self.at_once(graph, backend) or self._by_passes(graph, backend)
        ranks, matrix = solution.vectors[:, 0], graph.matrix(self.weight)
        live_jump, live_sink, _ = self.live(graph)
        if any(map(arrays.requires_grad, live := (matrix.tracked, live_jump, live_sink))):
            from trigraph.algorithms.ranking.gradients import with_gradients

            steps = transitions_of(graph, self.weight, backend, precise=False)
            walk = steps.walk(self.alpha, *self.vectors(graph)[:2])
            ranks = with_gradients(ranks, live, steps, walk, matrix, self.tol)
        return self.finish(graph, backend, solution, ranks)

    def _by_passes(self, graph: Adjacency, backend: Backend) -> Solution:
        alpha, (jump, sink, start) = self.alpha, self.vectors(graph)
        limits, warm = (self.tol, self.max_passes), self.given["nstart"] is not None
        how = graph, self.weight, backend, needs_float64(alpha, self.tol)
        peels = sink is jump and self.max_passes >= 3
        steps, core = peeled(*how) if peels else (transitions_of(*how), None)
        if core is not None:
            return solve_from_core(steps, core, alpha, jump, *limits, start if warm else None)
        return solve(steps, steps.walk(alpha, jump, sink), start * 1, *limits, warm=warm)

    def finish(
        self, graph: Adjacency, backend: Backend, solution: Solution, ranks: Array
    ) -> Scores:
        result = scores_of(graph.labels, ranks, solution, backend)
        require_certified(solution, self.tol, self.max_passes, lambda: result)
        return result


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
