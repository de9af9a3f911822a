"""Connected components."""

from __future__ import annotations

from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.checks import check_choice
from trigraph.convert import parts
from trigraph.engine import Engine, graph_call
from trigraph.graph import Graph, engine_for, run_on, wrap
from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.choice import choose_backend
from trigraph.kernels.devices import DeviceLike, UnavailableError
from trigraph.kernels.handover import on_host
from trigraph.results.partition import Partition

CONNECTIONS = ("weak", "strong")


@graph_call
def connected_components(
    G: Any, connection: str = "weak", *, device: DeviceLike = None, backend: str | None = None
) -> Partition:
    """The groups of nodes that are joined by paths.

    Args:
        G: a `Graph`, or anything that `Graph()` takes. Weights are ignored.
        connection: "weak" ignores direction. In a "strong" component, each node can reach every
            other along the edges. The two agree on an undirected graph.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
            SciPy finds the strong components of a directed graph, on the CPU.

    Returns:
        A `Partition`, in which component 0 is the largest.

    Raises:
        ValueError: "triton" was asked for the strong components of a directed graph, or that graph
            has 2^31 edges or more.

    Cost: about linear in the nodes and edges.

    >>> from trigraph import Graph
    >>> G = Graph.from_edges([0, 1, 1, 3], [1, 0, 2, 4])
    >>> connected_components(G).to_sets(), connected_components(G, "strong").sizes.tolist()
    ([{0, 1, 2}, {3, 4}], [2, 1, 1, 1])
    """
    check_choice("connection", connection, CONNECTIONS)
    engine = engine_for(G, device, backend)

    def find(graph: Adjacency, backend: Backend) -> Partition:
        groups, sizes, ran = _components(graph, connection, engine, backend)
        return Partition(graph.labels, groups, sizes, name="component", backend=ran)

    return run_on(G, engine, None, find)


@graph_call
def largest_component(
    G: Any, connection: str = "weak", *, device: DeviceLike = None, backend: str | None = None
) -> Graph:
    """The graph of the largest component, with its labels, weights and direction.

    Args:
        G, connection, device, backend: as for `connected_components`.

    Returns:
        A `Graph` in the row order of `G`. Of equally large components, it is the one whose first
        node has the earlier row. A graph without nodes gives another.

    Raises:
        ValueError: as for `connected_components`.

    Cost: about linear in the nodes and edges.

    >>> largest_component(Graph.from_edges(["a", "x", "y"], ["b", "y", "z"])).nodes
    ['x', 'y', 'z']
    """
    check_choice("connection", connection, CONNECTIONS)
    engine = engine_for(G, device, backend)

    def cut(graph: Adjacency, backend: Backend) -> Adjacency:
        groups = _components(graph, connection, engine, backend)[0]
        return parts.subgraph(graph, groups == 0, backend)

    return wrap(run_on(G, engine, "weight", cut), engine.pinned)


def strong_backend(engine: Engine) -> Backend:
    """The backend that finds the strong components of a directed graph."""
    if engine.backend == "triton":
        raise UnavailableError(
            "backend='triton' cannot run: strong components come from one depth-first search, in "
            "which each step waits for the last, so SciPy finds them; leave backend= out"
        )
    return choose_backend("scipy", CPU, 0)


def _components(
    graph: Adjacency, connection: str, engine: Engine, backend: Backend
) -> tuple[Array, Array, str]:
    """Each row's group, the sizes of the groups, and the name of the backend that found them."""
    if connection == "weak" or not graph.directed:
        roots, ran = backend.components(graph.csr, graph.known_symmetric), backend.name
    else:
        host = strong_backend(engine)
        roots, ran = host.strong_components(on_host(graph.pattern)), host.name
    return *backend.number_groups(arrays.beside(roots, graph.csr.indptr)), ran
