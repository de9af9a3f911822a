"""`bfs`, `shortest_paths` and their result."""

import math
import pickle
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.sparse import csgraph

import trigraph as tg
from tests.algorithms.structure_graphs import (
    graphalytics,
    graphalytics_cases,
    graphalytics_output,
    path_and_star,
    random_graph,
)

E = tg.Graph.from_edges
SEARCHES = [tg.bfs, tg.shortest_paths]
WEIGHTS = [
    lambda rng: int(rng.integers(0, 4)),
    lambda rng: rng.random(),
    lambda rng: 10.0 ** rng.integers(-20, 20),
]


def followed(graph, direction):
    if not graph.is_directed() or direction == "out":
        return graph
    return (
        graph.reverse() if direction == "in" else nx.MultiGraph(nx.MultiDiGraph(graph).edges.data())
    )


def check_paths(found, graph, sources, weighted):
    """Every path starts at a source, follows edges, and adds up to its distance exactly."""
    for target, distance in found.items():
        path, total = found.path(target), 0
        assert path[0] in sources
        assert path[-1] == target
        for u, v in pairwise(path):
            edges = graph[u][v].values() if graph.is_multigraph() else [graph[u][v]]
            total += min(edge["weight"] for edge in edges) if weighted else 1
        assert total == distance
        assert len(path) == 1 or found.path(path[-2]) == path[:-1]


@pytest.mark.parametrize("direction", ["out", "in", "both", "undirected"])
@pytest.mark.parametrize("weighted", [False, True])
def test_random_graphs_agree_with_networkx(target, direction, weighted):
    for seed in range(2 if target.interpreted else 18):
        graph = random_graph(seed, direction != "undirected", WEIGHTS[seed % 3])
        way = direction.replace("undirected", "out")
        sources, limit = list(graph)[: 1 + seed % 4], [None, 2, None, 0, 1][seed % 5]
        oracle = followed(graph, way)
        oracle.add_nodes_from(graph)
        length = "weight" if weighted else lambda *_: 1
        expected = nx.multi_source_dijkstra_path_length(oracle, sources, limit, length)
        options = {"cutoff" if weighted else "max_depth": limit, "direction": way}
        found = SEARCHES[weighted](graph, sources, **options, **target.kw)
        assert found == expected
        assert found.backend == target.backend
        assert list(found) == [node for node in graph if node in expected]
        check_paths(found, oracle, sources, weighted)
        plain = SEARCHES[weighted](graph, sources, **options, backend="scipy")
        assert all(found.path(node) == plain.path(node) for node in found)


@pytest.mark.parametrize(("stem", "directed", "output"), graphalytics_cases("bfs"))
def test_graphalytics_bfs(target, stem, directed, output):
    found = tg.bfs(graphalytics(stem, directed), 1 + (stem == "example-undirected"), **target.kw)
    assert found == {k: v for k, v in graphalytics_output(output).items() if v < 2**62}


@pytest.mark.parametrize(("stem", "directed", "output"), graphalytics_cases("sssp"))
def test_graphalytics_shortest_paths(target, stem, directed, output):
    source = 1 + (stem == "example-undirected")
    found = tg.shortest_paths(graphalytics(stem, directed), source, **target.kw)
    expected = {k: v for k, v in graphalytics_output(output).items() if v < math.inf}
    assert found.to_dict() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_graph_with_wide_levels_agrees_with_scipy(target, directed, dtype):
    matrix = tg.datasets.rmat(8 if target.interpreted else 14, device="cpu").to_scipy()
    matrix.data = np.random.default_rng(0).random(matrix.nnz)
    matrix = (matrix if directed else matrix.maximum(matrix.T)).astype(dtype)
    G, hub = (
        tg.Graph(matrix, directed=directed, device=target.device),
        np.diff(matrix.indptr).argmax(),
    )
    hops = csgraph.dijkstra(matrix, indices=hub, unweighted=True)
    for _ in range(1 + directed):
        found = tg.bfs(G, hub, **target.kw).to_numpy()
        assert np.array_equal(found, np.where(hops < np.inf, hops, -1))
        tg.bfs(G, hub, direction="in", **target.kw)  # With the transpose, the next search may pull.
    found = tg.shortest_paths(G, hub, **target.kw).to_numpy()
    assert np.array_equal(found, csgraph.dijkstra(matrix.astype(float), indices=hub))


def test_a_long_path_and_a_large_star(target):
    n = 40 if target.interpreted else 200_000
    path, star = path_and_star(n, target.device)
    for search, step in zip(SEARCHES, (1, 2), strict=True):
        along = search(path, 0, **target.kw)
        assert np.array_equal(along.to_numpy(), step * np.arange(n))
        assert along.to_torch().device.type == target.device
        assert along.backend == ("numba" if target.backend == "torch" else target.backend)
        assert along.path(n - 1) == list(range(n))
        around = search(star, 1, **target.kw)
        assert np.array_equal(around.to_numpy(), step * np.array([1, 0] + [2] * (n - 2)))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("name", [int, str])
def test_unreached_nodes_are_no_keys(target, search, name):
    a, b, c, d = map(name, (5, 6, 70, 71))
    found = search(E([a, c], [b, d], [3, 3], device=target.device), a, **target.kw)
    step, missing, dtype = (1, -1, np.int64) if search is tg.bfs else (3, math.inf, np.float64)
    assert (len(found), list(found.values()), dict(found)) == (2, [0, step], {a: 0, b: step})
    assert (c in found, found.get(c), "no node" in found, [] in found) == (
        False,
        None,
        False,
        False,
    )
    assert found.to_numpy().tolist() == found.to_torch().tolist() == [0, step, missing, missing]
    assert found.to_numpy().dtype == found.to_pandas().dtype == dtype
    assert found.to_pandas().to_dict() == {a: 0, b: step}
    assert repr(found) == f"<Paths: 2 of 4 nodes reached, within {'1 hop' if step == 1 else 3}>"
    for absent in c, "no node":
        with pytest.raises(KeyError):
            found.path(absent)


@pytest.mark.parametrize("search", SEARCHES)
def test_no_sources_and_no_edges(target, search):
    nothing = search(E([0], [1], [2.0]), [], **target.kw)
    assert (nothing, repr(nothing)) == ({}, "<Paths: 0 of 2 nodes reached>")
    assert search(nx.Graph(), [], **target.kw) == {}
    alone = search(nx.empty_graph(3, nx.DiGraph), 1, direction="both", **target.kw)
    assert (alone, alone.path(1)) == ({1: 0}, [1])
    loop = search(E([0], [0], [2.0]), 0, direction="both", **target.kw)
    assert (loop, loop.path(0)) == ({0: 0}, [0])


@pytest.mark.parametrize("search", SEARCHES)
def test_every_form_of_node_set(search, device):
    G = E([10, 20, 30, 40], [20, 30, 40, 50], device=device)
    mask = np.array([False, True, False, True, False])
    forms = [
        [40, 20, 40], {20, 40}, iter([20, 40]), np.array([20, 40]), mask,
        torch.tensor(mask, device=device), torch.tensor([40, 20], device=device),
        tg.bfs(G, [20, 40], max_depth=0), tg.bfs(G.subgraph([20, 40, 10]), [20, 40]),
        tg.degree(G.subgraph([20, 40])), tg.connected_components(G.subgraph([20, 40])),
    ]  # fmt: skip
    for sources in forms:
        assert search(G, sources) == {20: 0, 30: 1, 40: 0, 50: 1}
    assert search(nx.grid_2d_graph(1, 2), (0, 1)) == {(0, 0): 1, (0, 1): 0}


def test_the_nodes_within_a_hop_induce_a_subgraph(device):
    G = E([0, 1, 2, 2], [1, 2, 0, 3], directed=False, device=device)
    near = G.subgraph(tg.bfs(G, 0, max_depth=1))
    assert sorted(near.to_networkx().edges) == [(0, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize("search", SEARCHES)
def test_bad_arguments_are_named(search):
    G = nx.path_graph(2)
    for graph, sources in (G, 99), (G, [0, 99]), (nx.Graph(), 99):
        with pytest.raises(ValueError, match=r"99.* is not a node"):
            search(graph, sources)
    with pytest.raises(ValueError, match="direction must be 'out', 'in' or 'both'"):
        search(G, 0, direction="total")
    limit = "max_depth" if search is tg.bfs else "cutoff"
    for value, error in (-1, ValueError), ("2", TypeError), (math.nan, (TypeError, ValueError)):
        with pytest.raises(error, match=limit):
            search(G, 0, **{limit: value})
    assert len(search(G, 0, **{limit: 10**30})) == 2


def test_tiny_and_zero_weights(target):
    G = E([0, 1, 0], [1, 2, 2], [1e-10, 1e-10, 1e-7], directed=False)
    found = tg.shortest_paths(G, 0, **target.kw)
    assert (found[2], found.path(2)) == (2e-10, [0, 1, 2])
    free = tg.shortest_paths(E([3, 0, 1, 2], [2, 1, 2, 0], [0, -0.0, 0, 0]), 3, **target.kw)
    assert (set(free.values()), free.path(1)) == ({0}, [3, 2, 0, 1])


def test_weights_that_are_no_lengths():
    G = E(["a", "b"], ["b", "c"], [1, -2])
    with pytest.raises(ValueError, match=r"'b' -> 'c' has the weight -2"):
        tg.shortest_paths(G, "a", direction="in")
    assert tg.shortest_paths(G, "a", weight=None, cutoff=1.5) == {"a": 0, "b": 1}
    with pytest.raises(ValueError, match="no weights named 'km'"):
        tg.shortest_paths(G, "a", weight="km")
    huge = E(["a", "b"], ["b", "c"], [1e308, 1e308])
    with pytest.raises(ValueError, match="distance to 'c' is beyond float64"):
        tg.shortest_paths(huge, "a")
    assert tg.shortest_paths(huge, "b") == {"b": 0, "c": 1e308}


def test_a_path_takes_the_lightest_parallel_edge():
    roads = nx.MultiDiGraph([("a", "b", {"km": 2}), ("a", "b", {"km": 5}), ("b", "c", {"km": 3})])
    for graph in roads, nx.MultiGraph(roads), tg.Graph(roads, weight="km", duplicates="min"):
        assert tg.shortest_paths(graph, "a", weight="km")["b"] == 2
    assert tg.shortest_paths(tg.Graph(roads), "a")["b"] == 1  # It has no attribute "weight".
    assert tg.shortest_paths(tg.Graph(roads, weight="km").subgraph(["b", "c"]), "b")["c"] == 3
    assert tg.explain(roads, "shortest_paths", weight="km").op == "shortest_paths"


def test_summed_parallel_edges_are_refused(tmp_path):
    edges = ["a", "a"], ["b", "b"], [2, 5]
    G = E(*edges)
    G.save(tmp_path / "g.tg")
    summed = [
        G, G.T, E(*edges, directed=False), E(*edges, directed=False, duplicates="sum"),
        tg.Graph(G, directed=False), tg.load(tmp_path / "g.tg"), pickle.loads(pickle.dumps(G)),
        tg.Graph(nx.MultiGraph([("a", "b", {"weight": w}) for w in (2, 5)])),
        tg.Graph(E(["a", "b"], ["b", "a"], [2, 5]), directed=False, duplicates="sum"),
    ]  # fmt: skip
    for graph in summed:
        with pytest.raises(ValueError, match="duplicates='min'"):
            tg.shortest_paths(graph, "a")
        assert tg.shortest_paths(graph, "a", direction="both", weight=None)["b"] == 1
    assert tg.shortest_paths(E(*edges, duplicates="min"), "a")["b"] == 2
    assert tg.shortest_paths(tg.Graph(G.to_scipy(), nodes=G.nodes), "a")["b"] == 7
    assert tg.shortest_paths(E(["a", "b"], ["b", "a"], [2, 2], directed=False), "a")["b"] == 2
    assert tg.shortest_paths(sp.coo_array(([2, 5], ([0, 0], [1, 1])), (2, 2)), 0)[1] == 7


@pytest.mark.parametrize("search", SEARCHES)
def test_a_result_outlives_changes_to_its_input_and_pickles_without_the_graph(search):
    matrix = sp.csr_array(2 * (np.ones((60, 60)) - np.eye(60)))
    found = search(matrix, 0)
    matrix.indices[:], matrix.data[:] = 0, 9
    data = pickle.dumps(found)
    again = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert len(data) < 2000
    assert (again, again.path(7), found.path(7)) == (found, [0, 7], [0, 7])


def test_loaded_graphs_and_weights_with_gradients(target, tmp_path):
    weights = torch.tensor([2.0, 3.0], requires_grad=True)
    G = E([0, 2], [1, 1], weights)
    G.save(tmp_path / "g.tg")
    for graph in G, tg.load(tmp_path / "g.tg"):
        found = tg.shortest_paths(graph, 0, direction="both", **target.kw)
        assert (found, found.path(2)) == ({0: 0, 1: 2, 2: 5}, [0, 1, 2])
        assert tg.bfs(graph, 0, **target.kw) == {0: 0, 1: 1}
