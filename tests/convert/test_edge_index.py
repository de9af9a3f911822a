"""PyG's edge index, igraph, and labels for a matrix."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import trigraph as tg

PAIRS = [[4, 1, 1], [1, 4, 2]]


@pytest.mark.parametrize("weights", [None, [0.5, 2.0, 3.0], [1.0, 1.0, 1.0]])
def test_no_node_is_renumbered(device, weights):
    tensor = torch.tensor(PAIRS, device=device)
    for pairs in PAIRS, np.array(PAIRS, np.uint8), tensor, tensor.int().T.contiguous().T:
        asked = None if torch.is_tensor(pairs) else device
        G = tg.Graph.from_edge_index(pairs, weights, num_nodes=7, device=asked)
        edge_index, found = G.to_edge_index()
        assert (G.nodes, G.device.type, edge_index.device.type) == (range(7), device, device)
        assert (edge_index.tolist(), edge_index.dtype) == ([[1, 1, 4], [2, 4, 1]], torch.int64)
        assert found is None if weights is None else found.tolist() == weights[::-1]
    assert tg.Graph.from_edge_index(tensor).num_nodes == 5


def test_both_directions_of_an_undirected_edge(device):
    weights = torch.tensor([2.0, 2.0, 3.0], device=device)
    G = tg.Graph.from_edge_index(torch.tensor(PAIRS, device=device), weights, directed=False)
    edge_index, found = G.to_edge_index()
    assert (G.num_edges, edge_index.tolist()) == (2, [[1, 1, 2, 4], [2, 4, 1, 1]])
    assert (found.tolist(), found.dtype, found.device) == ([3, 2, 3, 2], torch.float32, G.device)
    edge_index.zero_(), found.zero_(), weights.zero_()
    assert G.to_scipy().sum() == 10


def test_no_edges(device):
    for pairs in torch.empty(2, 0, dtype=torch.int64, device=device), [[], []]:
        G = tg.Graph.from_edge_index(pairs, num_nodes=3, device=device)
        assert (G.num_nodes, G.to_edge_index()[0].shape) == (3, (2, 0))
        assert tg.Graph.from_edge_index(pairs).num_nodes == 0


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (PAIRS, {"num_nodes": 4}, "holds 4, but num_nodes is 4"),
        ([[0], [-1]], {}, "holds -1, which is negative"),
        ([[0], [2**40]], {}, "the limit is"),
        ([[0, 1], [1, 2], [2, 0]], {}, r"\(2, m\), not \(3, 2\); pass its transpose"),
        ([[0.5], [1.0]], {}, "float32 values .* Graph.from_edges"),
        (PAIRS, {"weights": [1, 2]}, "weights must have the shape"),
    ],
)
def test_a_bad_edge_index(device, pairs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tg.Graph.from_edge_index(torch.tensor(pairs, device=device), **options)


def test_labels_for_a_matrix(device):
    matrix, ids = np.array([[0, 2], [0, 0]]), np.array([9, 4])
    for nodes in (
        ["z", "a"],
        [(1, 2), 0],
        ids,
        torch.tensor(ids, device=device),
        pd.Index(["q", "p"]),
    ):
        wanted = nodes if isinstance(nodes, list) else nodes.tolist()
        G = tg.Graph(matrix, nodes=nodes, device=device)
        assert (G.nodes, G.neighbors(wanted[0])) == (wanted, wanted[1:])
    G = tg.Graph(matrix, nodes=ids)
    ids[:] = 0
    assert G.nodes == [9, 4]
    source = nx.les_miserables_graph()
    assert tg.Graph(nx.to_scipy_sparse_array(source), nodes=source.nodes).nodes == list(source)


@pytest.mark.parametrize(
    ("data", "nodes", "message"),
    [
        (np.eye(2), ["a"], "nodes has 1 labels, but the matrix has 2 rows"),
        (np.eye(2), ["a", "a"], "'a' more than once"),
        (np.eye(2), [7, 7], "7 more than once"),
        (np.eye(2), ["a", None], "missing id"),
        (np.eye(2), {"a", "b"}, "a set has no order"),
        (nx.path_graph(2), ["a", "b"], "labels of its own"),
    ],
)
def test_bad_labels(data, nodes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tg.Graph(data, nodes=nodes)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("weight", ["weight", "cost"])
def test_igraph_both_ways(device, kind, weight):
    igraph, source = pytest.importorskip("igraph"), kind()
    source.add_nodes_from(["z", "alone"])
    source.add_weighted_edges_from(
        [("z", "a", 2), ("a", "z", 3), ("z", "a", 4), ("a", "a", 5)], "cost"
    )
    source.add_edge("a", "b")
    expected = tg.Graph(source, weight=weight)
    G = tg.Graph(igraph.Graph.from_networkx(source), weight=weight, device=device)
    back = G.to_igraph()
    assert (back.vs["name"], back.ecount()) == (list(source), source.number_of_edges())
    for graph in G, tg.Graph(back, weight=weight):
        assert (graph.nodes, graph.directed) == (expected.nodes, expected.directed)
        assert graph.to_pandas().equals(expected.to_pandas())


def test_igraph_without_usable_names():
    graph = pytest.importorskip("igraph").Graph.Famous("Zachary")
    assert np.allclose(tg.pagerank(graph), graph.pagerank(), atol=1e-6)
    assert tg.Graph(graph).to_igraph().vertex_attributes() == []
    graph.vs["name"] = "same"
    with pytest.warns(UserWarning, match="vertex numbers, because .* 'same' more than once"):
        assert tg.Graph(graph).nodes == range(34)


def test_weights_of_any_name_come_back_from_igraph():
    pytest.importorskip("igraph")
    G = tg.Graph.from_table({"a": [0, 1], "b": [1, 2], "amount": [2, 5]}, "a", "b", "amount")
    there = G.to_igraph()
    assert there.es["weight"] == there.es["amount"] == [2, 5]
    assert tg.Graph(there).to_pandas().equals(G.to_pandas())


def test_directions_that_disagree_name_a_call_that_combines_them():
    pairs, weights = [[0, 1], [1, 0]], [1.0, 2.0]
    with pytest.raises(ValueError, match=r"1.0 and 2.0; .* Graph\(G, directed=False, duplicates="):
        tg.Graph.from_edge_index(pairs, weights, directed=False)
    G = tg.Graph(tg.Graph.from_edge_index(pairs, weights), directed=False, duplicates="max")
    assert G.to_pandas().to_numpy().tolist() == [[0, 1, 2]]
