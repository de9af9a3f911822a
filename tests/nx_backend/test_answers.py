"""Paths, structure and communities through NetworkX's dispatcher, against NetworkX's own."""

import random
from collections.abc import Generator
from fractions import Fraction
from math import inf, nan

import networkx as nx
import numpy as np
import pytest

from tests.entry_points import entry_point

interface = entry_point("networkx.backends")
KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]


def tangle(kind, loops=True, edges=70, seed=0):
    """Shuffled nodes and edges, with ties between paths, weights of 0 and several components."""
    rng, graph = random.Random(seed), kind(title="tangle")
    nodes = [*range(20), *"abcdefghi", (1, 2)]
    graph.add_nodes_from((node, {"colour": i}) for i, node in enumerate(rng.sample(nodes, 30)))
    graph.add_edges_from([("g", "h"), (0, 1), (1, 0)], cost=0.1)
    for _ in range(edges):
        u, v = rng.choices([*nodes[:26], (1, 2)], k=2)
        if loops or u != v:
            graph.add_edge(u, v, weight=rng.randrange(4), cost=rng.choice([0.1, 0.2, 0.3]))
    return graph


def spelled(value):
    """The value with all of its types and orders."""
    if isinstance(value, nx.Graph):
        return type(value), repr((value.graph, value.nodes.data(), value.adj))
    if isinstance(value, dict):
        return type(value), [(key, spelled(each)) for key, each in value.items()]
    if isinstance(value, list | tuple | Generator):
        return type(value), list(map(spelled, value))
    return type(value), value


def function(name):
    return getattr(nx, name, None) or getattr(nx.community, name)


def both(name, *args, **options):
    return [function(name)(*args, **options, backend=each) for each in ("trigraph", "networkx")]


def test_every_listed_function_is_served():
    listed = entry_point("networkx.backend_info")()["functions"]
    registered = nx.utils.backends._registered_algorithms
    assert {name for name in registered if hasattr(interface, name)} == set(listed)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("single_source_shortest_path", [0]),
        ("single_source_shortest_path", [(1, 2), 1.5]),
        ("single_target_shortest_path", [0, inf]),
        ("single_target_shortest_path", [0, -1]),
        ("shortest_path", [0]),
        ("shortest_path", [None, 0, "weight"]),
        ("single_source_dijkstra", [0]),
        ("single_source_dijkstra", [0, 7]),
        ("single_source_dijkstra", [0, 0]),
        ("single_source_dijkstra", [0, None, 0.4, "cost"]),
        ("single_source_dijkstra", [0, None, 2.5, None]),
        ("single_source_dijkstra_path", [0, 2]),
        ("multi_source_dijkstra", [["g", 3, 0, 3]]),
        ("multi_source_dijkstra_path", [{5, 0}, None, "absent"]),
        ("bfs_layers", [(1, 2)]),
        ("bfs_layers", [[9, 0, "g"]]),
        ("descendants", [0]),
        ("descendants", ["i"]),
        ("ancestors", [0]),
        ("ego_graph", [0]),
        ("ego_graph", [0, 2, False, True]),
        ("ego_graph", [0, 0.3, True, True, "cost"]),
    ],
)
def test_searches_break_ties_as_networkx_does(backend, kind, name, args):
    ours, theirs = both(name, tangle(kind), *args)
    assert spelled(ours) == spelled(theirs)
    assert backend() == ["trigraph"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("single_source_shortest_path_length", [0, 2]),
        ("single_target_shortest_path_length", [0]),
        ("shortest_path_length", [0]),
        ("shortest_path_length", [None, 0, "weight"]),
        ("single_source_dijkstra_path_length", [0, 3]),
        ("multi_source_dijkstra_path_length", [[7, 0]]),
    ],
)
def test_lengths_are_integers_and_nearest_first(backend, kind, name, args):
    ours, theirs = both(name, tangle(kind), *args)
    assert ours == theirs
    assert spelled(list(ours.values())) == spelled(list(theirs.values()))
    assert next(iter(ours)) == next(iter(theirs))
    assert backend() == ["trigraph"]


@pytest.mark.parametrize(
    ("weight", "by"),
    [
        (np.int64(2), "trigraph"),
        (0.1, "trigraph"),
        *[(odd, "networkx") for odd in (2**53 + 1, 10**400, Fraction(1, 3), np.float32(0.1))],
        *[(odd, "networkx") for odd in (None, inf, -1)],
    ],
    ids=lambda value: str(value)[:20],
)
def test_weights_that_float64_would_add_otherwise(backend, weight, by):
    graph = nx.DiGraph([(0, 1, {"weight": weight}), (1, 2, {"weight": 1}), (2, 3)])
    for _ in range(2):
        ours, theirs = both("single_source_dijkstra", graph, 0)
        assert ours == theirs
    assert backend() == [by] * 2


def test_one_conversion_serves_every_kind_of_call(backend):
    graph = tangle(nx.MultiGraph)
    nx.single_source_dijkstra(graph, 0, backend="trigraph")
    for name in "degree_centrality", "triangles", "connected_components":
        ours, theirs = both(name, graph)
        assert spelled(ours) == spelled(theirs)


@pytest.mark.parametrize("edges", [20, 200])
@pytest.mark.parametrize("kind", KINDS)
def test_components(backend, kind, edges):
    graph = tangle(kind, edges=edges)
    if edges == 200:
        graph = graph.subgraph(range(20))
    names = ["connected_components", "number_connected_components", "is_connected"]
    if graph.is_directed():
        names = [name.replace("connected", "weakly_connected") for name in names]
        names += ["number_strongly_connected_components", "is_strongly_connected"]
    calls = [[name, graph] for name in names]
    calls += [] if graph.is_directed() else [["node_connected_component", graph, 0]]
    for call in calls:
        ours, theirs = both(*call)
        assert spelled(ours) == spelled(theirs)
    assert backend() == ["trigraph"] * len(calls)


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_component_follows_all_that_it_reaches(backend, seed):
    graph = tangle(nx.DiGraph, edges=40, seed=seed)
    ours, theirs = both("strongly_connected_components", graph)
    assert isinstance(ours, Generator)
    sets = list(ours)
    assert set(map(frozenset, sets)) == set(map(frozenset, theirs))
    place = {node: i for i, members in enumerate(sets) for node in members}
    assert all(place[u] >= place[v] for u, v in graph.edges)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("core_number", []),
        ("k_core", []),
        ("k_core", [2]),
        ("k_shell", [1]),
        ("k_crust", []),
        ("k_corona", [2]),
        ("triangles", []),
        ("triangles", [(1, 2)]),
        ("triangles", [[5, "stray", 0]]),
        ("clustering", []),
        ("clustering", [0]),
        ("clustering", ["cab"]),
        ("average_clustering", []),
        ("average_clustering", [range(9), None, False]),
        ("transitivity", []),
    ],
)
def test_cores_and_triangles_to_the_last_bit(backend, name, args):
    ours, theirs = both(name, tangle(nx.Graph, loops=not name.startswith(("core", "k_"))), *args)
    assert spelled(ours) == spelled(theirs)
    assert backend() == ["trigraph"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 30, "seed": 1},
        {"k": 1, "seed": 1},
        {"k": 7, "seed": 1, "normalized": False},
        {"k": 7, "seed": 2, "weight": "cost", "endpoints": True},
    ],
)
def test_betweenness_from_the_same_sample(backend, kind, options):
    ours, theirs = both("betweenness_centrality", tangle(kind), **options)
    assert type(ours) is dict
    assert list(ours) == list(theirs)
    assert ours == pytest.approx(theirs, rel=1e-12, nan_ok=True)
    assert backend() == ["trigraph"]


def test_a_weight_that_rounding_absorbs_is_left_to_networkx(backend):
    graph = nx.Graph([(0, 1, {"w": 1.0}), (1, 2, {"w": 1e-20}), (0, 2, {"w": 1.0})])
    ours, theirs = both("betweenness_centrality", graph, weight="w")
    assert ours == theirs
    assert backend() == ["networkx"]


def test_a_refused_betweenness_has_not_touched_the_seed(backend):
    ours, theirs = both("betweenness_centrality", tangle(nx.Graph), 5, weight="weight", seed=3)
    assert ours == theirs
    assert backend() == ["networkx"]


@pytest.mark.parametrize("kind", KINDS)
def test_communities_and_their_modularity(backend, kind):
    graph = nx.disjoint_union_all(tangle(kind, seed=seed) for seed in range(4))
    names = ["louvain_communities"] + ["leiden_communities"] * (not graph.is_directed())
    theirs = nx.community.louvain_communities(graph, "cost", 1.5, seed=0)
    for name in names:
        ours = function(name)(graph, "cost", 1.5, seed=0, backend="trigraph")
        assert spelled(ours) == (list, [(set, members) for members in ours])
        assert ours == function(name)(graph, "cost", 1.5, seed=0, backend="trigraph")
        quality = nx.community.modularity(graph, iter(ours), "cost", 1.5, backend="trigraph")
        assert quality == pytest.approx(nx.community.modularity(graph, ours, "cost", 1.5))
        assert quality > nx.community.modularity(graph, theirs, "cost", 1.5) - 0.03
    assert backend() == ["trigraph"] * 3 * len(names)


def test_louvain_on_a_tiny_graph_is_that_of_networkx(backend):
    ours, theirs = both("louvain_communities", nx.karate_club_graph(), seed=2)
    assert ours == theirs
    assert backend() == ["networkx"]


@pytest.mark.parametrize("count", [0, 1, 2, 200])
def test_communities_without_edges(backend, count):
    for name in "louvain_communities", "leiden_communities":
        found = function(name)(
            nx.empty_graph(count), seed=np.random.default_rng(0), backend="trigraph"
        )
        assert found == [{node} for node in range(count)]


@pytest.mark.parametrize(
    ("name", "graph", "args"),
    [
        ("is_connected", nx.Graph(), []),
        ("connected_components", tangle(nx.DiGraph), []),
        ("node_connected_component", tangle(nx.Graph), ["stray"]),
        ("single_source_shortest_path_length", tangle(nx.Graph), ["stray"]),
        ("single_source_shortest_path", tangle(nx.Graph), [[0, 1]]),
        ("single_source_dijkstra", tangle(nx.Graph), [0, "g"]),
        ("single_source_dijkstra", tangle(nx.Graph), [0, "stray"]),
        ("single_source_dijkstra", nx.Graph([(0, 1, {"weight": -1})]), [0]),
        ("multi_source_dijkstra_path_length", tangle(nx.Graph), [[]]),
        ("bfs_layers", tangle(nx.Graph), [[0, "stray"]]),
        ("descendants", tangle(nx.DiGraph), ["stray"]),
        ("ego_graph", tangle(nx.Graph), ["stray"]),
        ("core_number", tangle(nx.Graph), []),
        ("k_core", tangle(nx.Graph), []),
        ("triangles", tangle(nx.Graph), [99]),
        ("triangles", tangle(nx.MultiGraph), [0]),
        ("clustering", tangle(nx.MultiGraph), []),
        ("average_clustering", nx.path_graph(3), [None, None, False]),
        ("average_clustering", tangle(nx.Graph), [0]),
        ("transitivity", tangle(nx.MultiGraph), []),
        ("betweenness_centrality", tangle(nx.Graph), [31]),
        ("betweenness_centrality", tangle(nx.Graph), [0]),
        ("modularity", tangle(nx.Graph), [[{0}]]),
        ("modularity", nx.empty_graph(2), [[{0, 1}]]),
        ("modularity", nx.Graph([(0, 1, {"weight": 0})]), [[{0, 1}]]),
    ],
)
def test_the_same_exception_and_message(backend, name, graph, args):
    raised = []
    for chosen in "trigraph", "networkx":
        with pytest.raises(Exception) as caught:  # noqa: PT011
            spelled(function(name)(graph, *args, backend=chosen))
        raised.append((caught.type, str(caught.value)))
    assert raised[0] == raised[1]


def test_leiden_names_the_edge_that_it_refuses(backend):
    with pytest.raises(ValueError, match="edge 0 -> 1 has the weight nan"):
        nx.community.leiden_communities(nx.Graph([(0, 1, {"weight": nan})]), backend="trigraph")


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        *[
            (name, nx.DiGraph, {})
            for name in ("core_number", "k_core", "clustering", "transitivity")
        ],
        ("average_clustering", nx.Graph, {"weight": "weight"}),
        ("single_source_dijkstra", nx.Graph, {"source": 0, "weight": lambda *edge: 1}),
        ("ego_graph", nx.Graph, {"n": 0, "distance": lambda *edge: 1}),
        ("multi_source_dijkstra", nx.Graph, {"sources": iter([0])}),
        ("shortest_path", nx.Graph, {}),
        ("shortest_path", nx.Graph, {"source": 0, "target": 1}),
        ("shortest_path_length", nx.Graph, {"source": 0, "method": "bellman-ford"}),
        ("louvain_communities", nx.Graph, {"threshold": 0.3}),
        ("leiden_communities", nx.Graph, {"max_level": 1}),
    ],
)
def test_what_would_differ_is_declined(backend, name, kind, options):
    with pytest.raises(NotImplementedError, match="for the given arguments"):
        function(name)(tangle(kind, loops=False), **options, backend="trigraph")
