"""Graphs with two kinds of node."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.watching import tracing

R = np.array([[5.0, 0, 1, 0], [0, 2, 4, 0], [0, 0, 0, 0]])
FORMS = {
    "dense": np.asarray,
    **{name: getattr(sp, f"{name}_array") for name in ("csr", "csc", "coo", "bsr", "dia", "lil")},
    "tensor": torch.tensor,
    "CSR tensor": lambda matrix: torch.tensor(matrix).to_sparse_csr(),
    "CSC tensor": lambda matrix: torch.tensor(matrix).to_sparse_csc(),
    "COO tensor": lambda matrix: torch.tensor(matrix).to_sparse_coo(),
    "pivot table": lambda matrix: pd.DataFrame(matrix).replace(0, np.nan),
}


def sided(side, ids):
    return [(side, id_) for id_ in ids]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("directed", [False, True])
def test_every_kind_of_matrix(device, form, directed):
    for matrix in R, R.T.copy(), R[:2, :2].copy():
        given, (height, width) = FORMS[form](matrix), matrix.shape
        given, asked = (given.to(device), None) if torch.is_tensor(given) else (given, device)
        G = tg.Graph.from_bipartite(given, directed=directed, device=asked)
        assert G.nodes == sided("left", range(height)) + sided("right", range(width))
        assert (G.directed, G.num_edges) == (directed, np.count_nonzero(matrix))
        assert (G.device.type, G.weighted) == (device, True)
        whole = sp.block_array([[None, sp.coo_array(matrix)], [matrix.T * (not directed), None]])
        assert np.array_equal(G.to_scipy().toarray(), whole.toarray())
        assert np.array_equal(G.to_biadjacency().toarray(), matrix)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (2, 0), (2, 3)])
def test_no_edges(device, shape):
    for matrix in np.zeros(shape), sp.csr_array(shape):
        G = tg.Graph.from_bipartite(matrix, device=device)
        assert (len(G.left), len(G.right)) == G.to_biadjacency().shape == shape


def test_the_sides_survive(device):
    G = tg.Graph.from_bipartite(R, rows=["c", "a", "b"], columns=[7, 1, 3, 2], device=device)
    kept = G.T, G.to("cpu"), tg.Graph(G), G.with_self_loops(), pickle.loads(pickle.dumps(G))
    for graph in kept:
        assert (graph.left, graph.right) == (sided("left", "cab"), sided("right", [7, 1, 3, 2]))
        assert np.array_equal(graph.to_biadjacency().toarray(), R)
    part = G.subgraph([("right", 3), ("left", "a"), ("right", 1)])
    assert (part.left, part.right) == ([("left", "a")], sided("right", [1, 3]))
    assert part.to_biadjacency().toarray().tolist() == [[2, 4]]
    assert G.subgraph(part.right).nodes == part.right
    assert G.subgraph(G.left).to_biadjacency().shape == (3, 0)
    assert G.subgraph([]).to_biadjacency().shape == (0, 0)
    assert G.nodes[[4, 0, 3]] == [("right", 1), ("left", "c"), ("right", 7)]
    assert G.neighbors(("right", 3)) == sided("left", "ca")
    assert (("left", 7) in G.nodes, ("left", "a") in G.right) == (False, False)


def test_row_operations_on_a_ratings_matrix(device):
    G = tg.Graph.from_bipartite(R, device=device)
    assert np.allclose(tg.row_normalize(G).to_biadjacency().toarray(), R / 6)
    best = tg.topk_neighbors(G, 1).to_graph().to_biadjacency()
    assert np.array_equal(best.toarray(), R * (R > 3))


def test_gradients(device):
    matrix = torch.tensor(R, device=device, requires_grad=True)
    (tg.Graph.from_bipartite(matrix) @ torch.ones(7, device=device)).sum().backward()
    assert matrix.grad.tolist() == (2 * (R > 0)).tolist()


def test_labels_cost_no_object_each(tmp_path):
    def use(n):
        G = tg.Graph.from_bipartite(sp.eye_array(n, format="csr"), rows=np.arange(n) * 3)
        G.subgraph(G.right).save(tmp_path / "g.tg")
        return (
            G,
            tg.load(tmp_path / "g.tg"),
            tg.local_pagerank(G, G.left, among=G.right, epsilon=0.1),
        )

    use(3), use(n := 20_000)
    with tracing():
        kept = use(n)
        blocks = len(tracemalloc.take_snapshot().traces)
    assert len(kept[1].right) == n > 10 * blocks


def test_errors():
    G, plain = tg.Graph.from_bipartite(R), tg.Graph(np.eye(2))
    damaged = sp.csr_array(([1.0], [5], [0, 1, 1, 1]), shape=(3, 4))
    calls = {
        "no left and right side": lambda: plain.left,
        "Graph.from_bipartite": plain.to_biadjacency,
        r"1 is not a node; the nodes of this graph are \('left', id\)": lambda: G.neighbors(1),
        r"\('left', 3\) is not a node": lambda: G.subgraph(("left", 3)),
        "rows has 1 labels, but the matrix has 3 rows": lambda: tg.Graph.from_bipartite(
            R, rows=[1]
        ),
        "columns has the label 1 more": lambda: tg.Graph.from_bipartite(R, columns=[1, 1, 2, 3]),
        r"seeds\[0\] is 1, which is not a node; the nodes": lambda: tg.local_pagerank(G, [1]),
        "must be a matrix": lambda: tg.Graph.from_bipartite(np.ones(3)),
        "must be finite": lambda: tg.Graph.from_bipartite(R * np.nan),
        "index 5, which is out of range": lambda: tg.Graph.from_bipartite(damaged),
        "bipartite=True": lambda: tg.Graph.from_bipartite(pd.DataFrame({"u": ["a"], "i": [1]})),
        "trigraph.read": lambda: tg.Graph.from_bipartite("ratings.csv"),
    }
    for message, call in calls.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_edges_that_only_go_back_are_pointed_out():
    back = tg.Graph.from_bipartite(R, directed=True).T
    with pytest.warns(UserWarning, match=r"use G.T.to_biadjacency\(\)"):
        assert back.to_biadjacency().nnz == 0
    assert np.array_equal(back.T.to_biadjacency().toarray(), R)
