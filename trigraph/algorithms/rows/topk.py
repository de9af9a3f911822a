"""The best few neighbours of every node."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.rows.degrees import degrees_of, oriented, row_sums
from trigraph.algorithms.rows.normalize import summable
from trigraph.convert.vectors import node_vector
from trigraph.engine import graph_call, rereadable
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import check_ranking, real_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.row_terms import Ranking
from trigraph.results.neighbors import Neighbors

# A share that is this close to `mass` has reached it, so that rounding does not decide.
_SLACK = 1e-12


@graph_call
def topk_neighbors(
    G: Any,
    k: int,
    *,
    by: Any = "weight",
    direction: str = "out",
    largest: bool = True,
    mass: float | None = None,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Neighbors:
    """The k best neighbours of each node, best first. Ties go to the earlier node in row order.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        k: the most neighbours to keep for a node.
        by: "weight" for the edge's weight, "degree" for the neighbour's total degree, or scores
            for the nodes: a mapping from labels (0 for those left out) or an array in row order.
        direction: "out" for successors, or "in" for predecessors.
        largest: False prefers small values.
        mass: stop before k, at the neighbour whose edge brings those kept to this share of the
            node's weight, in (0, 1]. The weights must not be negative.
        weight: the name of the weights, or None to ignore them.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, torch finishes the rows with more entries than this (4,096).

    >>> from trigraph import Graph
    >>> G = Graph.from_edges([0, 0, 0], [1, 2, 3], [5.0, 5.0, 7.0])
    >>> topk_neighbors(G, 2)[0]
    [(3, 7.0), (1, 5.0)]
    """
    k = check_ranking(k, largest)
    checks.check_choice("direction", direction, ("out", "in"))
    if mass is not None and not 0 < real_number("mass", mass) <= 1:
        raise ValueError(f"mass must be above 0 and at most 1, not {mass}")
    if isinstance(by, str) and by not in ("weight", "degree"):
        raise ValueError(
            f"by must be 'weight', 'degree' or scores for the nodes, not {by!r}; to rank by an "
            f"edge attribute, pass weight={by!r}"
        )
    engine, by = engine_for(G, device, backend, hub_threshold, [by]), rereadable(by)

    def select(graph: Adjacency, backend: Backend) -> Neighbors:
        weights = graph.matrix(weight)
        if mass is not None:
            graph.require_nonnegative(weights, "mass=")
        matrix = oriented(graph, weights, direction, backend)

        by_node = not (isinstance(by, str) and by == "weight")
        if not by_node:
            values = matrix.values
        elif isinstance(by, str):
            values = degrees_of(graph, "total", None, backend)
        else:
            values = node_vector(by, "by", graph.labels, matrix.indptr)

        plan = backend.segments(matrix)
        width = min(k, plan.longest_row)
        best, found = plan.topk(Ranking(values, width, bool(largest), 0, matrix.indices, by_node))
        if mass is not None and width > 1:
            surplus = _beyond_mass(matrix, found, None if by_node else best, float(mass), backend)
            best[:, 1:][surplus], found[:, 1:][surplus] = 0, -1
        return Neighbors(graph, weight, direction, k, found, best, engine.pinned)

    return run_on(G, engine, weight, select, borrow=False)


def _beyond_mass(
    matrix: Csr, found: Array, kept: Array | None, mass: float, backend: Backend
) -> Array:
    """For each neighbour but the first, whether those before it have already reached `mass`."""
    scaled = summable(matrix)
    if scaled.values is None:
        kept = found >= 0
    elif kept is None or scaled is not matrix:
        rows, slots = arrays.nonzero(found >= 0)
        kept = arrays.zeros(tuple(found.shape), scaled.values.dtype, found)
        kept[rows, slots] = scaled.values[matrix.find(rows, found[rows, slots])]
    wanted = row_sums(scaled, backend) * (mass * (1 - _SLACK))
    return (
        backend.row_scan(arrays.cast(kept[:, :-1], "float64"), "sum", "float64") >= wanted[:, None]
    )
