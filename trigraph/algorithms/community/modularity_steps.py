"""What `explain` shows for Leiden, Louvain and modularity."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from trigraph.adjacency import Adjacency
from trigraph.algorithms.community import leiden, modularity
from trigraph.kernels.backend import Backend
from trigraph.kernels.triage import Method, Step

Weight = Hashable | None

_MOVE = Method(
    "CSR rows, or on a higher level the rows of a node's members",
    "a thread owns a share of a batch of nodes",
    "one node's edges",
    "a sum of weights by community, in a table",
    "one thread makes the batch's moves, in a fixed order",
    "numba",
    "each move depends on those before it, which is the wrong job for a GPU",
)
_SUM = Method(
    "CSR rows",
    "a thread owns a run of rows",
    "one row",
    "a sum in float64",
    "NumPy adds the runs and the groups, in a fixed order",
    "numba",
    "the same sum serves Leiden and Louvain, which run on the CPU",
)


def _steps(graph: Adjacency, weight: Weight, method: Method, *titles: str) -> list[Step]:
    lengths = graph.matrix(weight).lengths()
    return [Step(lengths, [method], title, has_hubs=False) for title in titles]


def _louvain(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    return _steps(graph, weight, _MOVE, "Each level: move each node to its best community")


def _leiden(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    refine = "Each level: cut the communities into parts, which are the next level's nodes"
    return _louvain(graph, weight, backend) + _steps(graph, weight, _MOVE, refine)


def _modularity(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    return _steps(graph, weight, _SUM, "Add up each node's weight, and the weight inside groups")


MODULARITY_OPS: dict[str, tuple[str | None, Callable[..., list[Step]]]] = {
    "leiden": ("weight", _leiden),
    "louvain": ("weight", _louvain),
    "modularity": ("weight", _modularity),
}

# Why each of them runs on the host.
ON_THE_CPU = {
    "leiden": leiden.ON_THE_CPU,
    "louvain": leiden.ON_THE_CPU,
    "modularity": modularity.ON_THE_CPU,
}
