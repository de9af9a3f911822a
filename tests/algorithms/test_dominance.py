"""No start, and no shape of graph, makes a spectral ranking settle on a lesser vector."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import trigraph as tg
from tests.algorithms.test_spectral import authorities_of, distance, perron, unit

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cliques(*sizes):
    return nx.disjoint_union_all(map(nx.complete_graph, sizes))


def layers(count, width):
    """Each node points to all of the next layer, which multiplies the flow by `width`."""
    return sp.kron(sp.eye_array(count, k=1), np.ones((width, width))).toarray()


def side_by_side(*blocks):
    return sp.block_diag(list(map(sp.csr_array, blocks))).toarray()


def radius(matrix):
    """Component by component, because the edges between them spoil a dense solver's accuracy."""
    count, part = connected_components(sp.csr_array(matrix), connection="strong")
    blocks = (matrix[np.ix_(part == i, part == i)] for i in range(count))
    return max(np.abs(np.linalg.eigvals(block)).max() for block in blocks)


def test_an_earlier_result_does_not_hide_a_clique_that_has_grown(target):
    before, after, large = cliques(10, 9), cliques(10, 12), np.arange(22) >= 10
    old = tg.eigenvector_centrality(before)
    assert distance(tg.eigenvector_centrality(after, nstart=old, **target.kw), unit(large)) <= 1e-6
    for scores in tg.hits(after, nstart=tg.hits(before)[1], **target.kw):
        assert distance(scores, large / 12) <= 1e-8
        assert scores.residual <= 1e-8


@pytest.mark.parametrize("bridge", [0, 1e-9])
@pytest.mark.parametrize("faint", [0, 1e-14, 1e-7])
@pytest.mark.parametrize("excess", [1e-3, 0.5])
def test_a_faint_start_and_a_close_rival(device, bridge, faint, excess):
    path = nx.to_numpy_array(nx.lollipop_graph(3, 4))
    matrix = side_by_side(path, path * (1 + excess))
    matrix[0, 7] = matrix[7, 0] = bridge
    start = np.concatenate([perron(path), np.full(7, faint)])
    scores = tg.eigenvector_centrality(matrix, nstart=start, weight="weight", device=device)
    assert distance(scores, perron(matrix)) <= 1e-6
    assert distance(tg.hits(matrix, nstart=start, device=device)[1], authorities_of(matrix)) <= 1e-8


def test_a_start_that_misses_a_directed_cycle(target):
    graph = nx.DiGraph([(0, 1), (1, 0), (1, 2), (3, 4)])
    scores = tg.eigenvector_centrality(graph, nstart={3: 1}, **target.kw)
    assert distance(scores, unit([1, 1, 1, 0, 0])) <= 1e-6


@pytest.mark.parametrize("cycle", [0, 1])
def test_a_deep_acyclic_part_does_not_drown_a_triangle(device, cycle):
    """Without any start, the layers swell a flow beyond the range of float64."""
    matrix = side_by_side(1 - np.eye(3), cycle * (1 - np.eye(2)), layers(120, 1) * 1000)
    matrix[4, 5] = 1
    scores = tg.eigenvector_centrality(matrix, weight="weight", device=device)
    assert distance(scores, unit(np.arange(len(matrix)) < 3)) <= 1e-6


def test_layers_fed_by_a_lesser_cycle_do_not_drown_a_triangle(device):
    matrix = side_by_side(1 - np.eye(3), 1 - np.eye(2), layers(40, 4))
    matrix[4, 5] = 1
    scores = tg.eigenvector_centrality(matrix, device=device)
    assert distance(scores, unit(np.arange(len(matrix)) < 3)) <= 1e-6


def test_a_flow_that_fades_and_then_comes_back(device):
    """A loop feeds a long cycle whose weights first shrink the flow, and then swell it more."""
    weights = [0.1] * 9 + [10.0] * 12
    matrix = np.roll(np.diag(weights), 1, 1)
    matrix[0, 0] = 1
    scores = tg.eigenvector_centrality(matrix, nstart={0: 1}, weight="weight", device=device)
    x = scores.to_numpy()
    assert np.abs(matrix.T @ x / radius(matrix) - x).sum() <= 1e-5


def test_a_start_that_signs_make_orthogonal(device):
    matrix = np.array([[2.0, -1], [-1, 2]])
    authorities = tg.hits(matrix, nstart=[1, 1], normalized=False, device=device)[1]
    assert abs(authorities.to_numpy() @ unit([1, -1])) == pytest.approx(1, abs=1e-8)


def test_the_start_still_chooses_among_equals(device):
    graph, first = nx.disjoint_union(nx.star_graph(4), nx.star_graph(4)), [2, 1, 1, 1, 1]
    scores = tg.eigenvector_centrality(graph, nstart={0: 1}, device=device)
    assert distance(scores, unit(first + [0] * 5)) <= 1e-6
    assert distance(tg.hits(graph, nstart={0: 1}, device=device)[1], np.eye(10)[0]) <= 1e-8


def test_a_good_start_still_saves_passes(device):
    graph = tg.datasets.rmat(10, device=device)
    for rank in tg.eigenvector_centrality, lambda *a, **k: tg.hits(*a, **k)[1]:
        cold = rank(graph)
        assert rank(graph, nstart=cold).passes < cold.passes


def test_a_check_that_runs_out_of_steps_warns(device):
    graph = nx.disjoint_union(nx.cycle_graph(3), nx.path_graph(200))
    nx.set_edge_attributes(graph, {(100, 101): 1.01}, "weight")
    with pytest.warns(RuntimeWarning, match="may not be the dominant eigenvector"):
        tg.eigenvector_centrality(
            graph, 10, nstart=np.arange(203) < 3, weight="weight", device=device
        )


@given(st.integers(0, 2**16), st.booleans())
def test_reducible_graphs_from_any_start(seed, directed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 9, 3)
    matrix = side_by_side(
        *(rng.uniform(0.5, 2, (m, m)) * (rng.random((m, m)) < 0.4) for m in sizes)
    )
    matrix[tuple(rng.integers(len(matrix), size=2))] = 1
    matrix = matrix if directed else matrix + matrix.T
    start = np.eye(len(matrix))[rng.choice(np.flatnonzero(matrix.any(0)))]
    start += rng.choice([0, 1e-12])
    x = tg.eigenvector_centrality(matrix, nstart=start, weight="weight").to_numpy()
    assert np.abs(matrix.T @ x - radius(matrix) * x).sum() <= 1e-5
    x, gram = tg.hits(matrix, nstart=start)[1].to_numpy(), matrix.T @ matrix
    assert np.abs(gram @ x / np.linalg.eigvalsh(gram)[-1] - x).sum() <= 1e-8


def test_katz_ignores_a_start_on_a_diverging_part_that_beta_never_reaches(target):
    graph, beta = cliques(2, 12), np.arange(14) < 2
    scores = tg.katz_centrality(graph, beta=beta, nstart=np.ones(14), **target.kw)
    assert distance(scores, unit(beta)) <= 1e-6


def test_katz_finds_a_diverging_part_however_far_from_beta(device):
    graph = nx.lollipop_graph(12, 60)
    with pytest.raises(tg.ConvergenceError, match=r"diverges at alpha=0\.1"):
        tg.katz_centrality(graph, beta=np.eye(72)[-1], device=device)


def test_katz_does_not_take_a_fixed_point_for_the_sum_of_a_diverging_series(device):
    with pytest.raises(tg.ConvergenceError, match="diverges"):
        tg.katz_centrality(cliques(5), 0.5, nstart=-np.ones(5), device=device)
