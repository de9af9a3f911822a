"""The safeguard: extrapolation must not cost much where it cannot help."""

from unittest import mock

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.algorithms.oracles import assert_certified, power_passes, solved
from trigraph.algorithms.extrapolation import Residuals
from trigraph.algorithms.per_walk import split
from trigraph.algorithms.walk import clip_negatives
from trigraph.kernels.walk_vectors import DOTS, NORM, WINDOW, Vectors


def shaped(shape, n):
    i = np.arange(n)
    twice = i.repeat(2)
    rng = np.random.default_rng(n)
    src, dst = {
        "cycle": (i, (i + 1) % n),
        "chain": (i[:-1], i[1:]),
        "chain into a loop": (i, np.minimum(i + 1, n - 1)),
        "chain into a cycle": (i, np.where(i == n - 1, n // 2, i + 1)),
        "path both ways": (np.r_[i[:-1], i[1:]], np.r_[i[1:], i[:-1]]),
        "tree": (i, (i / 1.6).astype(int)),
        "acyclic": (twice, (twice * rng.random(2 * n)).astype(int)),
    }[shape]
    return sp.csr_array((np.ones(len(src)), (src, dst)), shape=(n, n))


SHAPES = [
    "cycle",
    "chain",
    "chain into a loop",
    "chain into a cycle",
    "path both ways",
    "tree",
    "acyclic",
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 9, 10, 30, 300])
def test_at_most_half_again_the_passes_of_power_iteration(shape, n):
    matrix = shaped(shape, n)
    settings = [(0.85, 1e-3), (0.85, 1e-6), (0.85, 1e-12), (0.99, 1e-6)]
    for alpha, tol in settings + [(0.999, 1e-3)] * (n == 9) + [(0.999, 1e-6)] * (n == 300):
        for jump in None, np.eye(n)[0], np.eye(n)[-1]:
            ranks = tg.pagerank(matrix, alpha, jump, tol=tol, backend="numba")
            assert_certified(ranks, solved(matrix.toarray(), alpha, jump), tol)
            assert ranks.passes <= 1.5 * power_passes(matrix, alpha, tol, jump)


def drawn(seed):
    """A sparse graph: any, acyclic but for loops, or nearly a chain. Then alpha, jump and tol."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 80))
    src, dst = rng.integers(n, size=(2, int(rng.integers(1, 3 * n))))
    kind = rng.integers(4)
    if kind == 1:
        src, dst = np.minimum(src, dst), np.maximum(src, dst)
    if kind == 2:
        dst = np.minimum(src + rng.integers(1, 4, len(src)), n - 1)
    weights = 10.0 ** rng.uniform(-3, 3, len(src)) if rng.random() < 0.5 else np.ones(len(src))
    matrix = sp.csr_array((weights, (src, dst)), shape=(n, n))
    jump = np.eye(n)[rng.integers(n)] if rng.random() < 0.5 else None
    alpha, tol = rng.choice([0.1, 0.5, 0.85, 0.95, 0.99]), rng.choice([1e-2, 1e-3, 1e-6, 1e-9])
    return matrix + matrix.T if kind == 3 else matrix, float(alpha), jump, float(tol)


@pytest.mark.parametrize("whole_windows", [False, True])
def test_at_most_half_again_on_random_graphs(whole_windows, monkeypatch):
    monkeypatch.setattr(Vectors, "whole_windows", whole_windows)
    surplus = (WINDOW - 1) * whole_windows
    # In the last, only a window's final pass shows that mass is draining.
    for seed in *range(1000), 8922:
        matrix, alpha, jump, tol = drawn(seed)
        graph = tg.Graph(matrix, directed=bool((matrix != matrix.T).nnz))
        ranks = tg.pagerank(graph, alpha, jump, tol=tol, backend="numba", device="cpu")
        assert_certified(ranks, solved(matrix.toarray(), alpha, jump), tol)
        assert ranks.passes <= 1.5 * power_passes(matrix, alpha, tol, jump) + surplus, seed


@pytest.mark.parametrize("whole_windows", [False, True])
def test_a_combination_worse_than_guessed_is_taken_back(whole_windows):
    matrix, jump = shaped("path both ways", 30), np.eye(30)[0]
    with (
        mock.patch.object(Vectors, "whole_windows", whole_windows),
        mock.patch.object(Residuals, "weights", lambda self: [1.0] + [0.0] * (self.count - 1)),
        mock.patch.object(Residuals, "least_norm", 1.0),
        mock.patch.object(Residuals, "expected", property(lambda self: self.plain_norm / 1.9)),
    ):
        ranks = tg.pagerank(tg.Graph(matrix, directed=False), 0.85, jump, device="cpu")
    assert_certified(ranks, solved(matrix.toarray(), 0.85, jump), 1e-6)
    assert ranks.passes <= power_passes(matrix, 0.85, 1e-6, jump) + WINDOW


@pytest.mark.parametrize("whole_windows", [False, True])
@pytest.mark.filterwarnings("error")
def test_residuals_that_differ_by_rounding_alone(whole_windows):
    """On a star they are all multiples of one vector, and long sums round their dot products."""
    n = 100_000
    star = tg.Graph.from_edges(np.zeros(n - 1, int), np.arange(1, n), directed=False)
    centre = (0.85 + 0.15 / np.longdouble(n)) / 1.85
    with mock.patch.object(Vectors, "whole_windows", whole_windows):
        ranks = tg.pagerank(star, backend="torch", device="cpu")
    assert_certified(ranks, np.r_[centre, np.full(n - 1, (1 - centre) / (n - 1))], 1e-6)


@pytest.mark.filterwarnings("error")
def test_a_finished_walk_does_not_overflow_beside_a_slow_one():
    n = 30_000
    chain = np.arange(n, n + 50)
    edges = np.r_[np.zeros(n - 1, int), chain[:-1]], np.r_[1:n, chain[1:]]
    graph = tg.Graph.from_edges(*edges, device="cpu")
    star, _ = tg.personalized_pagerank(graph, [0, n], tol=1e-8)
    assert abs(star[0] - 1 / 1.85) <= star.error_bound <= 1e-8


@pytest.mark.parametrize("walks", [1, 4])
def test_the_combination_is_the_least_squares_one(walks):
    vectors = np.random.default_rng(0).normal(size=(WINDOW, 50, walks))
    vectors *= 0.3 ** np.arange(WINDOW)[:, None, None]
    residuals = Residuals()
    for count, newest in enumerate(vectors, 1):
        sums = np.zeros((DOTS + count, walks))
        sums[NORM], sums[DOTS:] = np.abs(newest).sum(0), (vectors[:count] * newest).sum(1)
        residuals.record(split(sums))
        weights = np.reshape(residuals.weights(), (count, walks))
        for walk, (*earlier, last) in enumerate(vectors[:count].transpose(2, 0, 1)):
            differences = (np.reshape(earlier, (-1, 50)) - last).T
            shares = np.linalg.lstsq(differences, -last)[0]
            np.testing.assert_allclose(weights[:, walk], [*shares, 1 - shares.sum()], rtol=1e-7)
            least = np.linalg.norm(last + differences @ shares)
            assert np.ravel(residuals.least_norm)[walk] == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("alpha", [0.85, 0.999])
def test_extrapolation_pays_on_a_slowly_mixing_graph(alpha):
    graph = tg.datasets.grid(40, keep=0.7)
    assert tg.pagerank(graph, alpha).passes < 0.4 * power_passes(graph.to_scipy(), alpha, 1e-6)


def test_windows_are_full_while_the_goal_is_far():
    spy = mock.create_autospec(Vectors.sweep_x, side_effect=Vectors.sweep_x)
    graph = tg.datasets.grid(40, keep=0.7)
    with mock.patch.object(Vectors, "sweep_x", spy), pytest.raises(tg.ConvergenceError):
        tg.pagerank(graph, max_iter=2 * WINDOW + 1, tol=1e-12)
    assert spy.call_count == 3  # exact steps


def test_rounding_that_circles_for_ever_ends_the_call():
    with pytest.raises(tg.ConvergenceError, match="float64") as caught:
        tg.pagerank(shaped("cycle", 27), 0.999, max_iter=60_000, tol=1e-12, nstart={0: 1})
    assert caught.value.result.passes < 60_000
    assert_certified(caught.value.result, np.full(27, 1 / np.longdouble(27)), 1e-10)


def test_underflow_is_harmless_whatever_numpy_is_told():
    matrix = shaped("chain", 3)
    with np.errstate(all="raise"):
        ranks = tg.pagerank(matrix, 1e-300, tol=1e-12)
    assert_certified(ranks, np.full(3, 1 / np.longdouble(3)), 1e-12)


def test_unreachable_nodes_are_never_negative():
    for seed in range(20):
        graph = nx.gnp_random_graph(60, 0.03, seed)
        exact = solved(nx.to_numpy_array(graph), jump=np.eye(60)[0])
        assert_certified(tg.pagerank(graph, personalization={0: 1}), exact, 1e-6)


def test_clipping_keeps_the_bound_true():
    exact = torch.tensor([[0.0], [0.25], [0.75]], dtype=torch.float64)
    for guess in [-0.1, 0.3, 0.8], [-0.1, 0.1, 1.0], [-0.01, 0.25, 0.95]:
        vector = torch.tensor(guess, dtype=torch.float64)[:, None]
        clipped, bound = clip_negatives(vector, (vector - exact).abs().sum(0).numpy())
        assert clipped.min() == 0
        assert float(clipped.sum()) == pytest.approx(1, abs=1e-15)
        assert float((clipped - exact).abs().sum()) <= bound[0]
