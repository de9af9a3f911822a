"""HITS and eigenvector centrality, against dense algebra, closed forms and NetworkX."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import eigs

import trigraph as tg
from tests.data import snap_networkx
from tests.internals import resized


def distance(scores, exact):
    return np.abs(scores.to_numpy() - exact).sum()


def unit(x):
    return np.asarray(x, float) / np.linalg.norm(x)


def perron(matrix):
    values, vectors = np.linalg.eig(matrix.T)
    return np.abs(vectors[:, values.real.argmax()])


def authorities_of(matrix):
    """The uniform vector's share of the dominant singular space, summing to 1."""
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    space = vectors[:, values > values[-1] * (1 - 1e-11)]
    return (limit := space @ space.sum(0)) / limit.sum()


def weighted(directed):
    graph = nx.gnp_random_graph(24, 0.3, seed=1, directed=directed)
    graph.add_edge(3, 3)
    for i, (_, _, data) in enumerate(graph.edges(data=True)):
        data["weight"] = 1 + i % 5
    return nx.relabel_nodes(graph, lambda node: f"n{node}")


def sine(n):
    return np.sin(np.arange(1, n + 1) * np.pi / (n + 1))


@pytest.mark.parametrize("directed", [False, True])
def test_every_backend_agrees_with_networkx(target, directed):
    graph = weighted(directed)
    scores = tg.eigenvector_centrality(graph, weight="weight", hub_threshold=8, **target.kw)
    expected = nx.eigenvector_centrality(graph, 10_000, 1e-14, weight="weight")
    assert distance(scores, list(expected.values())) <= 1e-6
    pair = tg.hits(graph, hub_threshold=8, **target.kw)
    for ours, theirs in zip(pair, nx.hits(graph), strict=True):
        assert distance(ours, list(theirs.values())) <= 1e-8
    for each in scores, *pair:
        assert list(each) == list(graph)
        assert (each.backend, each.to_torch().device.type) == (target.backend, target.device)
        assert each.error_bound is None
        assert 0 <= each.residual <= 1e-6
        assert each.passes > 0


def test_eigenvector_ignores_weights_by_default():
    graph = weighted(True)
    exact = perron(nx.to_numpy_array(graph, weight=None))
    assert distance(tg.eigenvector_centrality(graph), exact) <= 1e-6
    assert distance(tg.eigenvector_centrality(tg.Graph(graph)), exact) <= 1e-6


def test_hits_without_normalizing():
    graph = weighted(True)
    pairs = zip(tg.hits(graph, normalized=False), nx.hits(graph, normalized=False), strict=True)
    for ours, theirs in pairs:  # NetworkX's sign is arbitrary.
        assert ours.to_numpy() == pytest.approx(np.abs(list(theirs.values())), abs=1e-8)


@pytest.mark.slow
def test_a_long_path_and_a_grid_converge(device):
    path = nx.path_graph(401)
    assert distance(tg.eigenvector_centrality(path, device=device), unit(sine(401))) <= 1e-6
    _, authorities = tg.hits(path, device=device)
    assert distance(authorities, authorities_of(nx.to_numpy_array(path))) <= 1e-8
    assert authorities.passes < 2000  # Power iteration takes 100 times as many.
    grid = nx.to_scipy_sparse_array(nx.grid_2d_graph(100, 60))
    exact = unit(np.outer(sine(100), sine(60)).ravel())
    assert distance(tg.eigenvector_centrality(grid, device=device), exact) <= 1e-6


def test_the_stopping_rule_does_not_loosen_with_size(device):
    """A 5-clique among 300,000 nodes of degree 3, which NetworkX's rule never notices."""
    prism = nx.to_scipy_sparse_array(nx.circular_ladder_graph(3))
    prisms = sp.kron(sp.eye_array(50_000), prism, "csr")
    graph = tg.Graph(sp.block_diag([1 - np.eye(5), prisms], "csr"), device=device)
    exact = np.arange(graph.num_nodes) < 5
    assert distance(tg.eigenvector_centrality(graph), unit(exact)) <= 1e-6
    assert distance(tg.hits(graph)[1], exact / 5) <= 1e-8


def test_directed_graphs_that_mix_slowly(device):
    ring = nx.cycle_graph(40, nx.DiGraph)
    ring.add_edge(0, 20)
    grid = nx.grid_2d_graph(15, 15).to_directed()
    grid.remove_edge((0, 0), (0, 1))
    for graph, most in (ring, 1500), (grid, 400):
        scores = tg.eigenvector_centrality(graph, device=device)
        assert distance(scores, perron(nx.to_numpy_array(graph))) <= 1e-6
        assert scores.passes < most


def test_a_small_residual_is_not_taken_for_an_answer():
    """A 2-cycle feeds 150 layers that each triple the flow. Many wrong vectors nearly fit."""
    graph = nx.DiGraph([("a", "b"), ("b", "a"), ("a", (0, 0))])
    graph.add_edges_from(
        ((i, a), (i + 1, b)) for i in range(150) for a in range(3) for b in range(3)
    )
    exact = unit([0 if node in ("a", "b") else 3.0 ** node[0] for node in graph])
    assert distance(tg.eigenvector_centrality(graph), exact) <= 1e-6


@pytest.mark.parametrize(
    ("graph", "nstart", "exact"),
    [
        (nx.path_graph(200, nx.DiGraph), None, np.eye(200)[-1]),
        (nx.DiGraph([(0, 1), (0, 2), (1, 3), (2, 3), (1, 4)]), None, [0, 0, 0, 2, 1]),
        (nx.DiGraph([(0, 1), (1, 2), (3, 4)]), {3: 1}, [0, 0, 0, 0, 1]),
        (nx.DiGraph([(0, 1), (1, 0), (1, 2), (2, 3), (3, 2)]), None, [0, 0, 1, 1]),
        (nx.DiGraph([(i, j) for i in range(6) for j in range(i, 6)]), None, np.eye(6)[-1]),
        (nx.cycle_graph(7, nx.DiGraph), {0: 1}, np.ones(7)),
        (nx.Graph([(0, 1), (2, 3)]), {0: 3, 2: 1}, [3, 3, 1, 1]),
        (nx.star_graph(4), None, [2, 1, 1, 1, 1]),
        (nx.empty_graph(3), None, [1, 1, 1]),
        (nx.empty_graph(1), None, [1]),
        (nx.MultiGraph([(0, 1), (0, 1), (1, 2)]), None, [2, 5**0.5, 1]),
    ],
    ids=str,
)
def test_eigenvector_is_the_limit_of_power_iteration(graph, nstart, exact, device):
    scores = tg.eigenvector_centrality(graph, nstart=nstart, device=device)
    assert distance(scores, unit(exact)) <= 1e-6


@given(st.integers(2, 25), st.floats(0.05, 0.6), st.integers(0, 2**16))
def test_random_matrices(n, density, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(0.5, 2, (n, n)) * (rng.random((n, n)) < density)
    matrix[0, 1] = 1
    hubs, authorities = tg.hits(matrix)
    exact = authorities_of(matrix)
    assert distance(authorities, exact) <= 1e-8
    assert distance(hubs, matrix @ exact / (matrix @ exact).sum()) <= 1e-8
    matrix += np.roll(np.eye(n), 1, 1)  # Now every node reaches every other.
    scores = tg.eigenvector_centrality(matrix, weight="weight")
    assert distance(scores, perron(matrix)) <= 1e-6
    assert min(min(each.values()) for each in (hubs, authorities, scores)) >= 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_weights_does_not_matter(scale):
    matrix = nx.to_numpy_array(weighted(True))
    assert distance(tg.hits(matrix * scale)[1], authorities_of(matrix)) <= 1e-8
    scores = tg.eigenvector_centrality(matrix * scale, weight="weight")
    assert distance(scores, perron(matrix)) <= 1e-6


def test_negative_weights():
    matrix = np.random.default_rng(0).normal(size=(12, 12))
    assert distance(tg.hits(matrix)[1], authorities_of(matrix)) <= 1e-8
    balanced = np.array([[1.0, -1], [0, 0]])
    assert abs(tg.hits(balanced, normalized=False)[0][0]) == pytest.approx(2**0.5)
    with pytest.raises(ValueError, match="sum to 0; pass normalized=False"):
        tg.hits(balanced)
    with pytest.raises(ValueError, match=r"edge 0 -> 1 has the weight -1\.0"):
        tg.eigenvector_centrality(balanced, weight="weight")


def test_vectors_that_require_gradients():
    graph, ones = weighted(False), torch.ones(24, requires_grad=True)
    assert tg.hits(graph, nstart=ones) == tg.hits(graph)
    assert tg.eigenvector_centrality(graph, nstart=ones) == tg.eigenvector_centrality(graph)
    with pytest.warns(UserWarning, match="katz_centrality has no gradients"):
        assert not tg.katz_centrality(graph, beta=ones, nstart=ones).to_torch().requires_grad


def test_nothing_to_rank(device):
    assert tg.eigenvector_centrality(nx.Graph(), device=device) == {}
    assert tg.hits(nx.Graph(), device=device) == ({}, {})
    assert tg.hits(nx.empty_graph(2), device=device) == ({0: 0.5, 1: 0.5},) * 2
    with pytest.raises(ValueError, match="node that an edge points to"):
        tg.hits(nx.DiGraph([(0, 1)]), nstart={0: 1}, device=device)


@pytest.mark.parametrize("max_iter", [0, 1, 7])
def test_running_out_of_steps(max_iter):
    path = nx.path_graph(50)
    with pytest.raises(tg.ConvergenceError, match=f"max_iter={max_iter} steps") as caught:
        tg.eigenvector_centrality(path, max_iter)
    assert caught.value.result.passes == max_iter
    with pytest.raises(tg.ConvergenceError, match=f"max_iter={max_iter} steps") as caught:
        tg.hits(path, max_iter)
    assert [each.passes for each in caught.value.result] == [2 * max_iter + 1] * 2


def test_the_default_limit_warns_where_networkx_would_stop():
    path = nx.path_graph(3000)
    with resized("default step limits", (60, 60)):
        with pytest.warns(RuntimeWarning, match="may be far from exact"):
            assert tg.eigenvector_centrality(path).passes == 60
        with pytest.raises(tg.ConvergenceError, match="pass a large max_iter"):
            tg.eigenvector_centrality(path, tol=1e-12)


def test_the_limit_of_float64():
    graph = weighted(False)
    exact = perron(nx.to_numpy_array(graph, weight=None))
    assert distance(tg.eigenvector_centrality(graph, tol=1e-13), exact) <= 1e-13
    with pytest.raises(tg.ConvergenceError, match="float64 cannot reach"):
        tg.eigenvector_centrality(nx.gnp_random_graph(300, 0.1, seed=0), tol=1e-30)


@pytest.mark.parametrize("name", ["wiki-Vote.txt.gz", "ca-GrQc.txt.gz"])
def test_real_graphs(name, device):
    source = snap_networkx(name)
    graph, matrix = tg.Graph(source, device=device), nx.to_scipy_sparse_array(source, dtype=float)
    exact = np.abs(eigs(matrix.T, 1, which="LR", v0=np.ones(len(source)))[1][:, 0])
    scores = tg.eigenvector_centrality(graph)
    assert distance(scores, exact) <= 1e-6
    assert scores == tg.eigenvector_centrality(graph)  # the same bits
    for ours, theirs in zip(tg.hits(graph), nx.hits(source), strict=True):
        assert distance(ours, list(theirs.values())) <= 1e-8
