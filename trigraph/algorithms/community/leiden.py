"""Communities of high modularity, by Leiden's method or by Louvain's."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.algorithms.community.modularity import check_resolution, sides_of
from trigraph.engine import graph_call
from trigraph.graph import host_engine, run_on
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.devices import DeviceLike
from trigraph.results.partition import Partition

ON_THE_CPU = (
    "each move depends on those before it, so Leiden and Louvain run on the CPU, with numba"
)


@graph_call
def leiden(
    G: Any,
    *,
    resolution: float = 1.0,
    seed: int = 0,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
) -> Partition:
    """Find communities of high modularity by Leiden's method. Each of them is connected.

    Weights, self-loops and direction count as in `modularity`. On a directed graph, a community is
    weakly connected. A node without edges is a community of its own.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        resolution: above 1 gives smaller communities, and below 1 larger ones. It is at least 0.
        seed: decides the order in which nodes move. One seed gives one partition, on any number
            of threads.
        weight: the name of the weights, or None to ignore them.
        device, backend: it runs on the CPU's threads, with "numba", wherever the graph lives.

    Returns:
        A `Partition`, whose `modularity` is measured at this resolution.

    Raises:
        ValueError: a weight, `resolution` or `seed` is negative. The message names the edge.
        RuntimeError: another backend was asked for.

    Cost: some twenty passes over the edges, and usually up to three times the graph's memory.

    >>> import networkx as nx
    >>> groups = leiden(nx.barbell_graph(3, 0))
    >>> groups.to_sets(), round(groups.modularity, 3)
    ([{0, 1, 2}, {3, 4, 5}], 0.357)
    """
    return _communities("leiden", G, resolution, seed, weight, device, backend)


@graph_call
def louvain(
    G: Any,
    *,
    resolution: float = 1.0,
    seed: int = 0,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
) -> Partition:
    """Find communities of high modularity by Louvain's method, which is Leiden's less one step.

    It does not refine communities before it merges them, so it is a little quicker than `leiden`
    and usually finds a little less modularity.

    Args:
        G, resolution, seed, weight, device, backend: as for `leiden`.

    Returns:
        A `Partition`, whose `modularity` is measured at this resolution.

    Raises:
        ValueError: a weight, `resolution` or `seed` is negative. The message names the edge.
        RuntimeError: another backend was asked for.

    Cost: some fifteen passes over the edges, and usually up to three times the graph's memory.

    >>> import networkx as nx
    >>> louvain(nx.ring_of_cliques(4, 5)).sizes.tolist()
    [5, 5, 5, 5]
    """
    return _communities("louvain", G, resolution, seed, weight, device, backend)


def _communities(
    name: str,
    G: Any,
    resolution: float,
    seed: int,
    weight: Hashable | None,
    device: DeviceLike,
    backend: str | None,
) -> Partition:
    resolution, seed = check_resolution(resolution), whole_number("seed", seed)

    def find(graph: Adjacency, backend: Backend) -> Partition:
        graph.require_nonnegative(graph.matrix(weight), name)
        sides = sides_of(graph, weight, backend)
        roots, quality = backend.find_communities(sides, resolution, seed, name == "leiden")
        groups, sizes = backend.number_groups(roots)
        return Partition(
            graph.labels, groups, sizes, name=name, backend=backend.name, modularity=quality
        )

    return run_on(G, host_engine(G, device, backend, [], ON_THE_CPU), weight, find)
