"""Graphs in which most nodes lack in-edges or out-edges, and which are ranked from their core."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.algorithms.oracles import assert_certified
from tests.internals import peeling_at_any_size, without_one_launch

N = 400


@cache
def sample(kind):
    """The first quarter of the nodes has no in-edges, and the last half no out-edges."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(N // 2, size=3000), rng.integers(N // 4, N, size=3000)
    if kind == "no core":
        dst = np.maximum(dst, N // 2)
    if kind == "nothing dangles":
        src, dst = np.r_[:N, src], np.r_[np.zeros(N, int), dst] % 40
    weights = {"weights": rng.choice([0, 0.1, 7], len(src)), "huge": rng.random(len(src)) * 1e300}
    matrix = sp.csr_array((weights.get(kind, np.ones(len(src))), (src, dst)), (N, N))
    return matrix if kind in weights else matrix.sign()


def exact(matrix, jump):
    dense, jump = matrix.toarray().astype(np.longdouble), jump / np.longdouble(jump.sum())
    dense[dense.sum(1) == 0] = jump
    step, x = sp.csr_array(dense / dense.sum(1, keepdims=True)).T, jump
    for _ in range(240):
        x = 0.85 * (step @ x) + (1 - np.longdouble(0.85)) * jump
    return x


@pytest.fixture(autouse=True)
def _small_graphs_are_peeled():
    with peeling_at_any_size(), without_one_launch():
        yield


@pytest.mark.parametrize("kind", ["plain", "weights", "huge", "no core", "nothing dangles"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the interpreter's NumPy
def test_the_bound_holds(target, kind):
    matrix, graph = sample(kind), tg.Graph(sample(kind), device=target.device)
    assert "both in-edges and out-edges" in str(tg.explain(graph, **target.kw))
    cases = [(None, 1e-6), (np.arange(N) % 7, 1e-12), (np.eye(N)[-1], 1e-6)]
    for jump, tol in cases[: 1 + (kind == "weights") if target.interpreted else 3]:
        ranks = tg.pagerank(graph, personalization=jump, tol=tol, **target.kw)
        assert_certified(ranks, exact(matrix, np.ones(N) if jump is None else jump), tol)
        assert target.interpreted or ranks == tg.pagerank(graph, 0.85, jump, tol=tol, **target.kw)


def test_a_batch_with_seeds_inside_and_outside_the_core(target):
    matrix, seeds = sample("weights"), [0, 150, N - 1]
    batch = tg.personalized_pagerank(matrix, seeds, **target.kw)
    for seed, ranks in zip(seeds, batch, strict=True):
        assert_certified(ranks, exact(matrix, np.eye(N)[seed]), 1e-6)


@pytest.mark.parametrize("prepared", [False, True])
def test_one_pass_over_the_whole_graph_proves_the_cores_answer(device, prepared):
    graph = tg.Graph(sample("plain"), device=device)
    peeled = tg.pagerank(graph.prepare() if prepared else graph)
    assert_certified(peeled, exact(sample("plain"), np.ones(N)), 1e-6)
    assert peeled.passes <= tg.pagerank(graph, dangling=np.ones(N)).passes + 2
    assert tg.pagerank(tg.Graph(sample("no core"), device=device)).passes == 2


@pytest.mark.parametrize("max_iter", [2, 3, 4, 7])
def test_max_iter_counts_the_cores_passes(max_iter):
    with pytest.raises(tg.ConvergenceError, match="max_iter") as caught:
        tg.pagerank(sample("plain"), max_iter=max_iter, tol=1e-10)
    assert caught.value.result.passes == max_iter
    assert_certified(caught.value.result, exact(sample("plain"), np.ones(N)), np.inf)


def test_gradients_are_those_of_the_whole_graph():
    def gradient(peel):
        jump = torch.arange(1.0, N + 1, dtype=torch.float64).requires_grad_()
        sink = None if peel else jump
        ranks = tg.pagerank(sample("weights"), personalization=jump, dangling=sink, tol=1e-11)
        return torch.autograd.grad(ranks.to_torch()[100:250].sum(), jump)

    torch.testing.assert_close(gradient(True), gradient(False), atol=1e-14, rtol=1e-7)


@pytest.mark.parametrize("jump", [None, np.arange(N) % 7], ids=["uniform", "personalized"])
def test_a_warm_start_is_peeled_too(device, jump):
    graph, truth = (
        tg.Graph(sample("plain"), device=device),
        exact(sample("plain"), np.ones(N) if jump is None else jump),
    )
    starts = truth.astype(float), np.eye(N)[0], np.eye(N)[150]
    found = [tg.pagerank(graph, personalization=jump, nstart=start) for start in starts]
    for ranks in found:
        assert_certified(ranks, truth, 1e-6)
    assert found[0].passes == 3 < tg.pagerank(graph, personalization=jump).passes


def test_a_graph_that_is_all_core_is_not_peeled():
    assert "both in-edges" not in str(tg.explain(tg.datasets.grid(20).to_scipy()))
