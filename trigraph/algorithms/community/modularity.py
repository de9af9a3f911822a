"""The modularity of any partition, as NetworkX defines it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.convert.groups import group_roots
from trigraph.engine import graph_call, rereadable
from trigraph.graph import host_engine, run_on
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import finite_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike

ON_THE_CPU = "modularity is summed on the CPU, with numba, so that it is always the same number"


@graph_call
def modularity(
    G: Any,
    partition: Any,
    *,
    resolution: float = 1.0,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
) -> float:
    """The share of the weight that lies inside groups, less the share that chance would put there.

    With m the total weight, it is the sum over the groups of
    `inside / m - resolution * out_weight * in_weight / m**2`. An undirected edge counts in both
    directions, so a self-loop adds twice its weight to its node's degree.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        partition: a `Partition`, a mapping or a pandas Series from node to group, an array of
            groups in row order, or a list of sets of nodes. Any hashable value can name a group.
        resolution: the factor on the share by chance. It is at least 0.
        weight: the name of the weights, or None to ignore them.
        device, backend: it runs on the CPU's threads, with "numba", wherever the graph lives.

    Returns:
        NetworkX's value. It is 0 for a graph without edges, or whose weights are all 0.

    Raises:
        ValueError: a node is in no group or in two, a member is not a node, `resolution` is
            negative, or weights of both signs add up to 0.
        TypeError: `partition` is none of the kinds above.

    Cost: one pass over the edges. A directed graph is also transposed, once.

    >>> import networkx as nx
    >>> modularity(nx.Graph([("a", "b"), ("c", "d")]), [{"a", "b"}, {"c", "d"}])
    0.5
    """
    resolution, given = check_resolution(resolution), rereadable(partition)

    def measure(graph: Adjacency, backend: Backend) -> float:
        roots = group_roots(given, graph.labels)
        value = backend.modularity(sides_of(graph, weight, backend), roots, resolution)
        if math.isnan(value):
            raise ValueError(
                "the weights add up to 0, so there is no modularity; weight=None ignores them"
            )
        return value

    return run_on(G, host_engine(G, device, backend, [], ON_THE_CPU), weight, measure)


def check_resolution(resolution: Any) -> float:
    if (number := finite_number("resolution", resolution)) < 0:
        raise ValueError(f"resolution must be at least 0, not {resolution}")
    return number


def sides_of(graph: Adjacency, weight: Hashable | None, backend: Backend) -> list[Csr]:
    """The out-edges of each node and, if the graph is directed, its in-edges."""
    matrix = graph.matrix(weight)
    return [matrix, backend.transposed(matrix)] if graph.directed else [matrix]
