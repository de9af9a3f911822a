"""The best few neighbours of every node."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from trigraph._fallback import graph_call
from trigraph.algorithms.degrees import check_choice, degrees_of, oriented, row_sums
from trigraph.algorithms.normalize import summable
from trigraph.convert.vectors import node_vector
from trigraph.graph import unwrap
from trigraph.kernels.backends import Backend, DeviceLike
from trigraph.kernels.checks import real_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.dense import cumsum
from trigraph.kernels.plan import resolve_threshold
from trigraph.kernels.row_terms import Ranking
from trigraph.kernels.segments import check_ranking, segments_of
from trigraph.neighbors import Neighbors, find_entries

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
        backend: "triton", "numba" or "torch". The default suits the device and the size.
        hub_threshold: torch finishes the rows with more entries than this (default 4,096).

    >>> from trigraph import Graph
    >>> G = Graph.from_edges([0, 0, 0], [1, 2, 3], [5.0, 5.0, 7.0])
    >>> topk_neighbors(G, 2)[0]
    [(3, 7.0), (1, 5.0)]
    """
    k, threshold = check_ranking(k, largest), resolve_threshold(hub_threshold)
    check_choice("direction", direction, ("out", "in"))
    if mass is not None and not 0 < real_number("mass", mass) <= 1:
        raise ValueError(f"mass must be above 0 and at most 1, not {mass}")
    if isinstance(by, str) and by not in ("weight", "degree"):
        raise ValueError(
            f"by must be 'weight', 'degree' or scores for the nodes, not {by!r}; to rank by an "
            f"edge attribute, pass weight={by!r}"
        )
    graph, chosen = unwrap(G, weight=weight, device=device, backend=backend, borrow=False)
    weights = graph.matrix(weight)
    if mass is not None:
        graph.require_nonnegative(weights, "mass=")
    matrix = oriented(graph, weights, direction, chosen)

    by_node = not (isinstance(by, str) and by == "weight")
    if not by_node:
        values = matrix.values
    elif isinstance(by, str):
        values = degrees_of(graph, "total", None, chosen, threshold)
    else:
        values = node_vector(by, "by", graph.labels, graph.device).detach().contiguous()

    plan = segments_of(matrix, chosen, threshold)
    width = min(k, plan.hubs.longest_row)
    best, found = plan.topk(Ranking(values, width, bool(largest), 0, matrix.indices, by_node))
    if mass is not None and width:
        kept = None if by_node else best
        surplus = _beyond_mass(matrix, found, kept, float(mass), chosen, threshold)
        best[:, 1:].masked_fill_(surplus, 0)
        found[:, 1:].masked_fill_(surplus, -1)
    return Neighbors(graph, weight, direction, k, found, best)


def _beyond_mass(
    matrix: Csr, found: Tensor, kept: Tensor | None, mass: float, backend: Backend, threshold: int
) -> Tensor:
    """For each neighbour but the first, whether those before it have already reached `mass`."""
    scaled = summable(matrix)
    if scaled.values is None:
        kept = found >= 0
    elif kept is None or scaled is not matrix:
        rows, slots = torch.nonzero(found >= 0, as_tuple=True)
        kept = scaled.values.new_zeros(found.shape)
        kept[rows, slots] = scaled.values[find_entries(matrix, rows, found[rows, slots])]
    wanted = row_sums(scaled, backend, threshold) * (mass * (1 - _SLACK))
    return cumsum(kept[:, :-1].double(), backend=backend.name) >= wanted[:, None]
