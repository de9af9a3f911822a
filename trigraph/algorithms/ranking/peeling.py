"""A start for the solver from the graph's core: the nodes that have both in-edges and out-edges.

Where dangling nodes jump, PageRank is proportional to the y that solves y = alpha P^T y + v. Write
y = v + d, so that d = alpha P^T d + w with w = alpha P^T v. Then d is 0 on the nodes without
in-edges, and its values on dangling nodes feed nothing. What is left is a PageRank of the core
alone, which jumps to w. The dangling nodes need only their total, because the exact step that
follows on the whole graph sees no more of them. That step proves the result, so none of this has to
be trusted.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from trigraph.algorithms.ranking.solver import Solution, solve
from trigraph.algorithms.ranking.transitions import Transitions, out_weights
from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.kernels.csr import Csr

# With fewer entries than this, a pass costs mostly its calls, and peeling adds two passes.
PEEL_FROM_ON_THE_HOST, PEEL_FROM = 1 << 16, 1 << 22

# A node costs a pass as much as this many entries. The core must cost at most this share of all.
NODE_COST, WORTHWHILE = 4, 0.6


class Core(NamedTuple):
    rows: Array
    edges: Csr
    out_weight: Array  # in the whole graph
    leak: Array
    dangling: int | None  # the first row of the whole graph that does

    def transitions(self, graph: Transitions) -> Transitions:
        if graph.outgoing.prepared:
            self.edges.mark_prepared()
        how = {"block": graph.block, "precise": graph.precise}
        return graph._replace(
            outgoing=self.edges, out_weight=self.out_weight, leak=self.leak, nodes=len(self.rows),
            sweep=graph.backend.sweep(self.edges, inward=True, symmetric=False, **how),
        )  # fmt: skip


def core_of(graph: Transitions) -> Core | None:
    """The core, if peeling the rest pays."""
    matrix = graph.outgoing
    if not graph.directed or matrix.nnz < (
        PEEL_FROM_ON_THE_HOST if matrix.device == CPU else PEEL_FROM
    ):
        return None
    return matrix.kept((core_of, graph.backend), partial(_find_core, graph))


def _find_core(graph: Transitions) -> Core | None:
    matrix, linked, into = graph.outgoing, graph.out_weight > 0, graph.sweep.lengths()
    (rows,) = arrays.nonzero(keep := linked & (into > 0))
    out_of = arrays.take(matrix.indptr[1:], rows) - arrays.take(matrix.indptr, rows)
    # As if an edge's two ends were in the core independently.
    entries = int(out_of.sum()) * int(arrays.take(into, rows).sum()) / matrix.nnz
    if entries + NODE_COST * len(rows) > WORTHWHILE * (matrix.nnz + NODE_COST * graph.nodes):
        return None
    edges, out_weight = graph.backend.induced(matrix, keep), arrays.take(graph.out_weight, rows)
    inside = out_weights(edges, graph.backend).sums if edges.nnz else 0 * out_weight
    leak = 1 - arrays.cast(inside, "float64") / out_weight
    return Core(rows, edges, out_weight, leak, None if linked.all() else arrays.first_true(~linked))


def solve_from_core(
    graph: Transitions, alpha: float, jump: Array | float, tol: float, max_passes: float
) -> Solution | None:
    """As `solve`, for walks whose dangling nodes jump. None if peeling does not pay."""
    if max_passes < 3 or (core := core_of(graph)) is None:
        return None
    walk = graph.walk(alpha, jump, jump)
    arriving = _arriving(graph, jump)
    y, total = walk.block(jump) * 1, 1 + alpha * arriving.sum(0)
    w, passes = alpha * arrays.take(arriving, core.rows), 1
    del arriving
    beyond = total - 1  # what the dangling nodes hold beyond v
    if w.any():
        mass = w.sum(0)
        w += mass == 0  # Such a walk never enters the core, and any distribution will do.
        w /= w.sum(0)
        inner = core.transitions(graph)
        found = solve(inner, inner.walk(alpha, w, w), w * 1, tol, max_passes - 2)
        # That walk jumps back from where it leaves the core, and d is what one entry leaves there.
        mass = mass / (alpha * (core.leak[:, None] * found.vectors).sum(0) + (1 - alpha))
        y[core.rows] += found.vectors * mass
        total, beyond = total + alpha * mass, beyond - (1 - alpha) * mass
        passes += found.passes
    if core.dangling is not None:
        y[core.dangling] += beyond
    y /= total
    solution = solve(graph, walk, y, tol, max_passes - passes)
    return solution._replace(passes=passes + solution.passes)


def _arriving(graph: Transitions, jump: Array | float) -> Array:
    """P^T v, as a block."""
    divisor = arrays.cast(graph.out_weight, "float64") + (graph.out_weight == 0)
    sent = jump / divisor if isinstance(jump, float) else jump / divisor[:, None]
    sent = arrays.cast(
        sent if graph.block else sent.reshape(-1), "float64" if graph.precise else "float32"
    )
    return graph.sweep(sent, arrays.zeros(tuple(sent.shape), "float64", sent)).reshape(
        len(sent), -1
    )
