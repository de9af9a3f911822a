"""Node sets, subgraphs, neighbours and self-loops."""

import pickle
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import trigraph as tg

E = tg.Graph.from_edges
LABELS = {
    "positions": list(range(6)),
    "integers": [50, 3, -7, 12, 9, 100],
    "text": list("fedcba"),
    "mixed": [(1, 2), 1, 2, "x", frozenset({1}), 2.5],
}
MASK = np.array([True, False, True, True, False, False])
MATRIX = np.random.default_rng(0).integers(4, size=(6, 6)).astype(float)


def same(graph, expected):
    found = graph.to_networkx()
    return type(found) is type(expected) and nx.utils.graphs_equal(found, expected)


def test_edges_among_the_neighbours_stay(device):
    G = E([0, 1, 2, 2], [1, 2, 0, 3], directed=False, device=device)
    part = G.subgraph([0, *G.neighbors(0)])
    assert part.to_pandas().to_numpy().tolist() == [[0, 1], [0, 2], [1, 2]]
    assert (part.directed, part.weighted, part.device) == (False, False, G.device)


@pytest.mark.parametrize("kind", LABELS)
def test_every_form_of_node_set(device, kind):
    labels = LABELS[kind]
    G, wanted = tg.Graph(MATRIX, nodes=labels, device=device), [labels[i] for i in (0, 2, 3)]
    mask = pd.Series(MASK, tg.degree(G).to_pandas().index)
    forms = [
        wanted[::-1] * 2, set(wanted), tuple(wanted), iter(wanted), dict.fromkeys(wanted, 0),
        pd.Series(wanted), G.subgraph(wanted).nodes, tg.degree(G.subgraph(wanted)),
        MASK, MASK.tolist(), iter(MASK), pa.array(MASK), pd.Series(MASK), mask, mask.iloc[::-1],
        mask.astype("boolean"), torch.tensor(MASK), torch.tensor(MASK, device=device),
        torch.tensor(MASK.repeat(2), device=device)[::2],
    ]  # fmt: skip
    if kind != "mixed":
        forms += [np.array(wanted), pa.array(wanted)]
    if kind in ("positions", "integers"):
        forms += [torch.tensor(wanted, device=device, dtype=t) for t in (torch.int32, torch.int64)]
    for nodes in forms:
        part = G.subgraph(nodes)
        assert (part.nodes, part.device) == (wanted, G.device)
        assert np.array_equal(part.to_scipy().toarray(), MATRIX[MASK][:, MASK])
    for label in labels:
        assert G.subgraph(label).nodes == [label]
    assert G.subgraph([]).num_nodes == 0
    assert G.subgraph(G.nodes).nodes == labels


@pytest.mark.parametrize("kind", LABELS)
def test_the_labels_of_a_part_go_everywhere(device, kind, tmp_path):
    def part():
        G = tg.Graph(MATRIX, nodes=LABELS[kind], device=device)
        return G.subgraph(MASK).subgraph(torch.tensor([True, False, True], device=device))

    wanted = [LABELS[kind][i] for i in (0, 3)]
    part().save(tmp_path / "part.tg")
    for graph in (
        part().to("cpu"),
        pickle.loads(pickle.dumps(part())),
        tg.load(tmp_path / "part.tg"),
    ):
        assert graph.nodes == wanted
    assert list(tg.pagerank(part())) == wanted
    assert part().nodes.index(wanted[1]) == 1


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([0, 99], "nodes holds 99, which is not a node"),
        (torch.tensor([0, -1]), "nodes holds -1, which is not a node"),
        (["ann"], "nodes holds 'ann', which is not a node"),
        ("ann", "'ann' is not a node"),
        (99, "99 is not a node"),
        ([0, None], "missing id .* at position 1"),
        (torch.ones(5, dtype=torch.bool), r"mask of the shape \(5,\), but the graph has 6 nodes"),
        ([True, False], r"mask of the shape \(2,\)"),
        (pd.Series([True] * 7), r"mask of the shape \(7,\)"),
        (np.ones((6, 1), bool), r"mask of the shape \(6, 1\)"),
        (pd.Series([True] * 5 + [None], dtype="boolean"), "other than True and False"),
        (pd.Series([True], ["ann"]), "'ann', which is not a node"),
    ],
)
def test_a_bad_node_set(device, nodes, message):
    with pytest.raises(ValueError, match=message):
        tg.Graph(MATRIX, device=device).subgraph(
            nodes.to(device) if torch.is_tensor(nodes) else nodes
        )


def test_nodes_that_are_flags():
    assert E([True], [False]).subgraph([True]).nodes == [True]


@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_subgraph(device, weighted):
    matrix = tg.datasets.rmat(15, device="cpu").to_scipy()
    rng = np.random.default_rng(0)
    matrix.data += weighted * rng.random(matrix.nnz)
    keep = rng.random(matrix.shape[0]) < 0.5
    part = tg.Graph(matrix, device=device).subgraph(torch.tensor(keep, device=device))
    assert np.array_equal(part.nodes, np.flatnonzero(keep))
    found, expected = part.to_scipy(), matrix[keep][:, keep]
    for name in "indptr", "indices", "data":
        assert np.array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["positions", "integers", "text", "bipartite"])
def test_a_subgraph_copies_no_array_to_the_host(kind):
    matrix, names = np.ones((64, 64)), {"integers": range(64, 0, -1), "text": map(str, range(64))}
    if kind == "bipartite":
        G = tg.Graph.from_bipartite(matrix[:24, :40], device="cuda")
    else:
        G = tg.Graph(matrix, nodes=names.get(kind), device="cuda")
    keep = torch.arange(64, device="cuda") % 2 == 0
    with mock.patch.multiple(torch.Tensor, numpy=None, cpu=None):
        part = G.subgraph(keep).subgraph(keep[:32])
    assert part.nodes == G.nodes[::4]


def multigraph(kind, weighted):
    graph = kind([(2, 0), (0, 1), (0, 1), (1, 1), (1, 1), (1, 3), (3, 2), (3, 0)])
    if weighted:
        nx.set_edge_attributes(graph, {edge: 2.0 + sum(edge[:2]) for edge in graph.edges}, "weight")
    return graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("weighted", [False, True])
def test_parts_match_networkx(device, kind, weighted):
    source = multigraph(kind, weighted)
    G = tg.Graph(source, device=device)
    assert same(G.subgraph([0, 1, 3]), source.subgraph([0, 1, 3]).copy())

    directed = source.to_directed()
    for node in source:
        out, into = set(directed.succ[node]), set(directed.pred[node])
        for direction, found in {"out": out, "in": into, "both": out | into}.items():
            assert G.neighbors(node, direction) == [each for each in source if each in found]

    plain, looped = source.copy(), source.copy()
    plain.remove_edges_from(list(nx.selfloop_edges(source)))
    looped.add_edges_from([(0, 0), (2, 2), (3, 3)], **({"weight": 1} if weighted else {}))
    assert same(G.without_self_loops(), plain)
    assert same(G.with_self_loops(), looped)
    half = G.with_self_loops(0.5)
    added = half.to_scipy().toarray() - G.to_scipy().toarray()
    assert np.array_equal(added, np.diag([0.5, 0.5, 0, 0.5]))
    assert (half.weighted, half.num_edges) == (True, G.num_edges + 3)
    assert dict(tg.degree(half, weight=None)) == dict(tg.degree(looped, weight=None))


def test_graphs_without_edges(device):
    for n in 0, 2:
        G = tg.Graph(np.zeros((n, n)), device=device)
        assert G.with_self_loops(3).to_scipy().toarray().tolist() == (3 * np.eye(n)).tolist()
        assert G.with_self_loops().without_self_loops().num_edges == 0
        assert G.subgraph(np.ones(n, bool)).num_nodes == n
    assert G.neighbors(1, "both") == []


def test_gradients_pass_through_parts(device):
    weights = torch.tensor([1.0, 2, 3, 4], device=device, requires_grad=True)
    G = E([0, 0, 1, 2], [0, 1, 2, 0], weights)
    part = G.without_self_loops().subgraph([0, 1]).with_self_loops(5)
    values = part.to_edge_index()[1]
    values.square().sum().backward()
    assert (values.tolist(), weights.grad.tolist()) == ([5, 2, 5], [0, 4, 0, 0])


def test_bad_arguments():
    G = tg.Graph(np.float32([[0, 2], [0, 0]]))
    with pytest.raises(ValueError, match="7 is not a node"):
        G.neighbors(7)
    with pytest.raises(ValueError, match="direction must be"):
        G.neighbors(0, "up")
    for weight, message in (np.nan, "finite"), (1e300, "float32"):
        with pytest.raises(ValueError, match=message):
            G.with_self_loops(weight)


def test_numbers_about_the_nodes_do_not_pass_for_labels_in_silence():
    G = tg.Graph(nx.star_graph(4))
    for flags in np.array([0, 0, 1, 1, 1]), pd.Series([0.0, 0, 1, 1, 1]):
        with pytest.warns(UserWarning, match="for a mask, pass nodes != 0"):
            assert G.subgraph(flags).nodes == [0, 1]
        assert G.subgraph(flags != 0).nodes == [2, 3, 4]
    hubs = tg.degree(G).to_pandas().nlargest(1)
    with pytest.warns(UserWarning, match="pass nodes.index"):
        assert G.subgraph(hubs).nodes == [4]
    assert G.subgraph(hubs.index).nodes == [0]
