"""What `explain` shows for the searches, components, cores and triangles."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from trigraph.adjacency import Adjacency
from trigraph.algorithms.paths.bfs import DIRECTIONS, followed
from trigraph.algorithms.paths.lengths import edge_lengths
from trigraph.algorithms.paths.shortest_paths import followed_lengths
from trigraph.algorithms.structure.components import CONNECTIONS
from trigraph.checks import check_choice, check_flag
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.triage import Step

Weight = Hashable | None


def _step(title: str, job: str, csr: Csr, backend: Backend) -> list[Step]:
    return [Step(csr.lengths(), backend.methods(job, csr), title, has_hubs=False)]


def _bfs(
    graph: Adjacency, weight: Weight, backend: Backend, *, direction: str = "out"
) -> list[Step]:
    check_choice("direction", direction, DIRECTIONS)
    csr = followed(graph, direction, backend)[0]
    return _step("Find the nodes one hop farther, level by level", "bfs", csr, backend)


def _shortest_paths(
    graph: Adjacency, weight: Weight, backend: Backend, *, direction: str = "out"
) -> list[Step]:
    check_choice("direction", direction, DIRECTIONS)
    lengths = edge_lengths(graph, weight, "shortest_paths")
    if lengths.values is None:
        return _bfs(graph, weight, backend, direction=direction)
    csr = followed_lengths(graph, lengths, direction, backend)
    return _step("Offer each neighbour a shorter distance", "shortest_paths", csr, backend)


def _components(
    graph: Adjacency, weight: Weight, backend: Backend, *, connection: str = "weak"
) -> list[Step]:
    check_choice("connection", connection, CONNECTIONS)
    if connection == "strong" and graph.directed:
        return _step("Find the cycles", "strong_components", graph.csr, backend)
    return _step("Join the two ends of each edge", "components", graph.csr, backend)


def _cores(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    title = "Peel the nodes of least degree from the simple undirected graph"
    return _step(title, "core_numbers", graph.simple(backend), backend)


def _triangles(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    return _clustering(graph, weight, backend)


def _clustering(
    graph: Adjacency, weight: Weight, backend: Backend, *, directed: bool = False
) -> list[Step]:
    check_flag("directed", directed)
    title = "Find the common neighbours of the ends of each edge of the simple undirected graph"
    simple = graph.simple(backend, counted=bool(directed) and graph.directed)
    return _step(title, "triangles", simple, backend)


STRUCTURE_OPS: dict[str, tuple[str | None, Callable[..., list[Step]]]] = {
    "bfs": (None, _bfs),
    "shortest_paths": ("weight", _shortest_paths),
    "connected_components": (None, _components),
    "largest_component": (None, _components),
    "core_number": (None, _cores),
    "triangles": (None, _triangles),
    "clustering": (None, _clustering),
    "transitivity": (None, _triangles),
}
