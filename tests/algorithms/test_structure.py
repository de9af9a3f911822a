"""Components, core numbers and triangles, and `Partition`."""

import pickle
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import trigraph as tg
from tests.algorithms.structure_graphs import (
    graphalytics,
    graphalytics_cases,
    graphalytics_output,
    path_and_star,
    random_graph,
    simple,
)
from tests.data import SNAP, snap_edges
from tests.internals import resized, transpositions

E = tg.Graph.from_edges

# SNAP's published figures: the largest weak and strong components, triangles, average clustering.
PUBLISHED = {
    "wiki-Vote": (7066, 1300, 608_389, 0.1409),
    "ca-GrQc": (4158, 4158, 48_260, 0.5296),
    "email-Enron": (33_696, 33_696, 727_044, 0.4970),
    "email-Eu-core": (986, 803, 105_461, 0.3994),
    "facebook_combined": (4039, 4039, 1_612_010, 0.6055),
    "p2p-Gnutella31": (62_561, 14_149, 2024, None),
    "soc-Slashdot0902": (82_168, 71_307, 602_592, None),
}


def in_order(groups, graph):
    row = {node: i for i, node in enumerate(graph)}
    return sorted(groups, key=lambda group: (-len(group), min(map(row.get, group))))


def directed_clustering(graph, node):
    around = set(nx.all_neighbors(graph, node)) - {node}
    joined = sum(graph.has_edge(*pair) for pair in permutations(around, 2))
    return joined / max(len(around) * (len(around) - 1), 1)


@pytest.mark.parametrize("directed", [False, True])
def test_random_graphs_agree_with_networkx(target, directed):
    for seed in range(2 if target.interpreted else 20):
        graph = random_graph(seed, directed, lambda rng: rng.normal())
        G, plain = tg.Graph(graph, device=target.device), simple(graph)
        found = tg.connected_components(G, **target.kw)
        assert found.to_sets() == in_order(nx.connected_components(plain), graph)
        cores, counts = tg.core_number(G, **target.kw), tg.triangles(G, **target.kw)
        assert (cores, counts) == (nx.core_number(plain), nx.triangles(plain))
        assert cores.to_numpy().dtype == counts.to_numpy().dtype == np.int64
        assert found.backend == cores.backend == counts.backend == target.backend
        assert tg.clustering(G, **target.kw) == nx.clustering(plain)
        assert tg.transitivity(G, **target.kw) == nx.transitivity(plain)
        expected = {node: directed_clustering(graph, node) for node in graph}
        assert tg.clustering(G, directed=True, **target.kw) == expected


def test_strong_components_agree_with_networkx(device):
    for seed in range(20):
        graph = random_graph(seed, True)
        found = tg.connected_components(graph, "strong", device=device)
        expected = in_order(nx.strongly_connected_components(graph), graph)
        assert (found.to_sets(), found.backend) == (expected, "scipy")
        assert found.to_torch().device.type == device
        largest = tg.largest_component(graph, "strong", device=device).to_networkx()
        assert nx.utils.graphs_equal(largest, graph.subgraph(expected[0]))


def test_strong_components_are_not_for_triton(target):
    G = E([0, 1, 2, 3, *range(5)], [1, 0, 1, 2, *range(5)])
    if target.backend == "triton":
        with pytest.raises(ValueError, match="depth-first"):
            tg.connected_components(G, "strong", **target.kw)
    else:
        found = tg.connected_components(G, "strong", **target.kw)
        assert (found.to_sets(), found.backend) == ([{0, 1}, {2}, {3}, {4}], "scipy")


@pytest.mark.parametrize(("stem", "directed", "output"), graphalytics_cases("wcc"))
def test_graphalytics_components(target, stem, directed, output):
    groups = tg.connected_components(graphalytics(stem, directed), **target.kw).to_sets()
    assert {node: min(group) for group in groups for node in group} == graphalytics_output(output)


@pytest.mark.parametrize(("stem", "directed", "output"), graphalytics_cases("lcc"))
def test_graphalytics_clustering(target, stem, directed, output):
    found = tg.clustering(graphalytics(stem, directed), directed=True, **target.kw)
    assert found.to_dict() == pytest.approx(graphalytics_output(output), abs=1e-12)


@pytest.mark.parametrize("name", PUBLISHED)
def test_snaps_published_figures(name, device):
    weak, strong, triangles, clustering = PUBLISHED[name]
    G = E(*snap_edges(f"{name}.txt.gz"), directed=SNAP[f"{name}.txt.gz"], device=device)
    assert tg.largest_component(G).num_nodes == weak
    assert tg.connected_components(G, "strong").sizes[0] == strong
    assert tg.triangles(G).to_numpy().sum() == 3 * triangles
    assert clustering in (None, round(tg.clustering(G).to_numpy().mean(), 4))


@pytest.mark.parametrize("directed", [False, True])
def test_a_graph_with_hubs_gives_the_same_on_every_backend(target, directed):
    matrix = tg.datasets.rmat(7 if target.interpreted else 11, device="cpu").to_scipy()
    G = tg.Graph(matrix, directed=directed, duplicates="max", device=target.device)
    plain = simple(nx.from_scipy_sparse_array(matrix))
    with resized("row piece", 5000):
        assert tg.core_number(G, **target.kw) == nx.core_number(plain)
        groups = tg.connected_components(G, **target.kw).to_sets()
        assert groups == in_order(nx.connected_components(plain), plain)
        found = tg.clustering(G, directed=True, **target.kw).to_numpy()
    edges, around = G.to_scipy(), nx.to_scipy_sparse_array(plain, weight=None)
    edges.setdiag(0)
    degrees = around.sum(1)
    joined = (around @ edges).multiply(around).sum(1)
    assert np.array_equal(found, joined / np.maximum(degrees * (degrees - 1), 1))


def test_a_long_path_and_a_large_star(target):
    n = 40 if target.interpreted else 200_000
    for G in path_and_star(n, target.device):
        assert tg.connected_components(G, **target.kw).sizes.tolist() == [n]
        assert (tg.core_number(G, **target.kw).to_numpy() == 1).all()
        assert not tg.triangles(G, **target.kw).to_numpy().any()


def test_loops_repeats_and_direction_make_no_triangles(target):
    edges = [(0, 1), (1, 2), (2, 0), (2, 3), (2, 2)]
    for graph in nx.Graph(edges), nx.MultiDiGraph([*edges, (1, 0), (0, 1)]):
        G = tg.Graph(graph, device=target.device)
        assert list(tg.triangles(G, **target.kw).values()) == [1, 1, 1, 0]
        assert list(tg.clustering(G, **target.kw).values()) == [1, 1, 1 / 3, 0]
        assert tg.transitivity(G, **target.kw) == 0.6
        assert list(tg.core_number(G, **target.kw).values()) == [2, 2, 2, 1]


def test_a_stored_zero_is_an_edge(target):
    matrix = sp.csr_array(([0.0], [1], [0, 1, 1, 1]), shape=(3, 3))
    assert tg.connected_components(matrix, **target.kw).to_sets() == [{0, 1}, {2}]


@pytest.mark.parametrize("n", [0, 3])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_graphs_without_edges(target, n, kind):
    G, zeros = nx.empty_graph(n, kind), dict.fromkeys(range(n), 0)
    assert tg.connected_components(G, **target.kw).to_sets() == [{i} for i in range(n)]
    assert tg.connected_components(G, "strong").count == n
    assert tg.largest_component(G, **target.kw).nodes == [0][:n]
    assert tg.core_number(G, **target.kw) == tg.triangles(G, **target.kw) == zeros
    assert tg.clustering(G, directed=True, **target.kw) == zeros
    assert tg.transitivity(G, **target.kw) == 0


def test_the_largest_component_keeps_labels_weights_and_direction(target):
    G = E(["x", "b", "a", "y"], ["y", "c", "b", "z"], [1, 2, 3, 4])
    largest = tg.largest_component(G, **target.kw)
    assert largest.to_pandas().to_numpy().tolist() == [["a", "b", 3], ["b", "c", 2]]
    assert largest.directed


def test_the_simple_form_is_built_once_and_only_if_needed():
    directed, plain = E([0, 1, 2], [1, 2, 0]), E([0, 1, 2], [1, 2, 0], directed=False)
    with transpositions() as made:
        for G in directed, plain, directed:
            for function in tg.triangles, tg.core_number, tg.clustering, tg.connected_components:
                function(G, backend="torch")
            tg.bfs(G, 0, direction="both", backend="torch")
    assert made.call_count == 1


def test_a_symmetric_pattern_with_unequal_weights_keeps_its_direction(target):
    G = E([0, 1], [1, 0], [2, 5], device=target.device)
    tg.triangles(G, **target.kw)
    ways = "out", "in", "both"
    assert [tg.shortest_paths(G, 1, direction=way, **target.kw)[0] for way in ways] == [5, 2, 2]


def test_a_partition_is_a_mapping_with_groups(device):
    G = E(["e", "a", "f"], ["f", "d", "g"], nodes=["b", "c"], device=device)
    found = tg.connected_components(G)
    for each in found, pickle.loads(pickle.dumps(found)):
        assert each == {"a": 1, "b": 2, "c": 3, "d": 1, "e": 0, "f": 0, "g": 0}
        assert (each.count, each.sizes.tolist(), each.modularity) == (4, [3, 2, 1, 1], None)
        assert each.to_numpy().tolist() == each.to_torch().tolist() == list(each.values())
        assert each.to_pandas().to_dict() == each.to_dict()
        assert G.subgraph(each.members(1)).nodes == each.members(1) == ["a", "d"]
        assert repr(each) == "<Partition: component, 7 nodes in 4 groups of sizes 3, 2, 1, ...>"
    with pytest.raises(IndexError, match="no group 4"):
        found.members(4)
    with pytest.raises(KeyError):
        found["z"]
    with pytest.raises(ValueError, match="read-only"):
        found.sizes[0] = 0


def test_bad_arguments_are_named():
    for function in tg.connected_components, tg.largest_component:
        with pytest.raises(ValueError, match="connection must be 'weak' or 'strong'"):
            function(nx.path_graph(2), "both")
    with pytest.raises(TypeError, match="directed must be True or False"):
        tg.clustering(nx.path_graph(2), directed="yes")


def test_explain_names_what_runs(target):
    G = E([0, 1, 2, 2], [1, 2, 0, 2], [1, 2, 3, 4], device=target.device)
    ops = "bfs", "shortest_paths", "connected_components", "largest_component", "core_number"
    for op in *ops, "triangles", "clustering", "transitivity":
        plan = tg.explain(G, op, **target.kw)
        assert (plan.op, plan.backend, plan.tile_rows + plan.hub_rows) == (op, target.backend, 3)
    assert "6 edges" in repr(tg.explain(G, "bfs", direction="both", **target.kw))
    strong = tg.explain(G, "connected_components", connection="strong")
    assert (strong.backend, "depth-first" in repr(strong)) == ("scipy", True)
