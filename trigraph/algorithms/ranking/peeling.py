"""A start for the solver from the graph's core: the nodes that have both in-edges and out-edges.

Where dangling nodes jump, PageRank is proportional to the y that solves y = alpha P^T y + v. Write
y = v + d, so that d = alpha P^T d + w with w = alpha P^T v. Then d is 0 on the nodes without
in-edges, and its values on dangling nodes feed nothing. What is left is a PageRank of the core
alone, which jumps to w. The dangling nodes need only their total, because the exact step that
follows on the whole graph sees no more of them. That step proves the result, so none of this has to
be trusted.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.solver import Solution, solve
from trigraph.algorithms.ranking.transitions import Transitions, out_weights, transitions_of
from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr

# The fewest entries to peel, by whether the graph is on the host and whether it is prepared. With
# fewer, a pass costs mostly its calls. On a GPU, finding the core takes longer than one call saves.
PEEL_FROM = {
    (True, False): 1 << 18,
    (True, True): 1 << 16,
    (False, False): math.inf,
    (False, True): 1 << 22,
}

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
            size=len(self.rows) + self.edges.nnz,
            sweep=graph.backend.sweep(self.edges, inward=True, symmetric=False, **how),
        )  # fmt: skip


def peeled(
    graph: Adjacency, weight: Hashable | None, backend: Backend, precise: bool, block: bool = False
) -> tuple[Transitions, Core | None]:
    """As `transitions_of`, with the core if peeling the rest pays."""
    csr, steps = graph.csr, transitions_of(graph, weight, backend, precise, block)
    if not graph.directed or csr.nnz < PEEL_FROM[csr.device == CPU, csr.prepared]:
        return steps, None
    return steps, steps.outgoing.kept((peeled, backend), partial(_find_core, steps))


def _find_core(graph: Transitions) -> Core | None:
    matrix, linked, xp = graph.outgoing, graph.out_weight > 0, arrays.library(graph.out_weight)
    keep, step = linked & (graph.sweep.lengths() > 0), (matrix.nnz >> 12) | 1
    sample = arrays.arange(0, -(-matrix.nnz // step), keep) * step
    sources = xp.searchsorted(matrix.indptr[1:], sample, side="right")
    inner = arrays.take(keep, sources) & arrays.take(keep, matrix.indices[::step])
    cost = int(inner.sum()) * step + NODE_COST * int(xp.count_nonzero(keep))
    if cost > WORTHWHILE * (matrix.nnz + NODE_COST * graph.nodes):
        return None
    (rows,) = arrays.nonzero(keep)
    edges, out_weight = graph.backend.induced(matrix, keep), arrays.take(graph.out_weight, rows)
    inside = out_weights(edges, graph.backend).sums if edges.nnz else 0 * out_weight
    leak = 1 - arrays.cast(inside, "float64") / out_weight
    return Core(rows, edges, out_weight, leak, None if linked.all() else arrays.first_true(~linked))


def solve_from_core(
    graph: Transitions,
    core: Core,
    alpha: float,
    jump: Array | float,
    tol: float,
    max_passes: float,
    warm: Array | None = None,
) -> Solution:
    """As `solve`, for walks whose dangling nodes jump, and that may take three passes or more.

    `warm` is a start on the whole graph.
    """
    y = _arriving(graph, jump)
    w, beyond, passes = arrays.take(y, core.rows), alpha * y.sum(0), 1
    y[...], total, mass = jump, 1 + beyond, alpha * w.sum(0)
    if mass.any():
        w += mass == 0  # Such a walk never enters the core, and any distribution will do.
        w /= w.sum(0)

        def held(ranks: Array) -> Array:
            """The sum of d. The core's walk jumps back to w whenever it would leave."""
            return mass / (alpha * (core.leak[:, None] * ranks).sum(0) + (1 - alpha))

        inner, share = core.transitions(graph), min(float((held(w) / total).max()), 1.0)
        start = None if warm is None else _core_start(graph, core, alpha, jump, warm)
        walk, limits = inner.walk(alpha, w, w), (tol / share, max_passes - 2)
        found = solve(inner, walk, w * 1 if start is None else start, *limits, start is not None)
        mass, passes = held(found.vectors), passes + found.passes
        y[core.rows] += found.vectors * mass
        total, beyond = total + alpha * mass, beyond - (1 - alpha) * mass
    if core.dangling is not None:  # It stands for them all, in what they hold beyond v.
        y[core.dangling] += beyond
    y /= total
    solution = solve(graph, graph.walk(alpha, jump, jump), y, tol, max_passes - passes, warm=True)
    return solution._replace(passes=passes + solution.passes)


def _core_start(
    graph: Transitions, core: Core, alpha: float, jump: Array | float, ranks: Array
) -> Array | None:
    """The d of these ranks, as a distribution: what the core holds beyond what jumps there."""
    jumping = 1 - alpha * (ranks[:, 0] * (graph.out_weight > 0)).sum()
    v = jump if isinstance(jump, float) else arrays.take(jump, core.rows)
    d = (arrays.take(ranks, core.rows) - jumping * v).clip(min=0)
    return d / d.sum() if d.any() else None


def _arriving(graph: Transitions, jump: Array | float) -> Array:
    """P^T v, as a block."""
    divisor = (graph.out_weight + (graph.out_weight == 0))[:, None]
    shape = graph.nodes, 1 if isinstance(jump, float) else jump.shape[1]
    sent = arrays.empty(shape, "float64" if graph.precise else "float32", divisor)
    jump = arrays.full((1, 1), jump, "float64", sent) if isinstance(jump, float) else jump
    sent = arrays.library(sent).divide(jump, divisor, out=sent)
    sent = sent if graph.block else sent[:, 0]
    return graph.sweep(sent, arrays.zeros(tuple(sent.shape), "float64", sent)).reshape(shape)
