"""Gradients pass through whatever is made from a graph's weights, or a warning says otherwise."""

import warnings

import pytest
import torch
from torch.autograd import gradcheck

import trigraph as tg
from tests.algorithms.test_gradients import DST, SRC, leaf

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

WEIGHTS = [1.1, 2, 3.2, 1.3, 0.4, 2.5, 0.6, 4.7]
NORMS = ["l1", "l2", "max", "softmax", "sym"]


def dense(graph):
    return graph @ torch.eye(graph.num_nodes, dtype=torch.float64, device=graph.device)


def check(function, device, directed=True):
    """Against finite differences, and against the same call without gradients."""

    def call(weights):
        return function(tg.Graph.from_edges(SRC, DST, weights, directed=directed))

    weights = leaf(WEIGHTS, device)
    assert call(weights).requires_grad
    assert torch.equal(call(weights), call(weights.detach()))
    assert gradcheck(call, [weights], fast_mode=True, nondet_tol=1e-12)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("norm", NORMS)
def test_row_normalize(target, norm, directed):
    check(lambda G: dense(tg.row_normalize(G, norm, **target.kw)), target.device, directed)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    "weights", [[0.0, 0, 1], [1e300, 2e300, 1e-300], [1e-200, 2e-200, 0]], ids=str
)
def test_zeros_and_extremes_have_finite_gradients(device, norm, weights):
    weights = leaf(weights, device)
    scaled = dense(tg.row_normalize(tg.Graph.from_edges([0, 0, 1], [1, 2, 0], weights), norm))
    scaled[:, :2].sum().backward()
    assert scaled.isfinite().all()
    assert weights.grad.isfinite().all()


def test_float32_and_negative_weights(device):
    weights = torch.tensor([-1.0, 3], device=device, requires_grad=True)
    scaled = tg.row_normalize(tg.Graph.from_edges([0, 0], [1, 2], weights))
    assert scaled.to_scipy().dtype == "float32"
    dense(scaled)[0, 2].backward()
    assert weights.grad.tolist() == [3 / 16, 1 / 16]


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("direction", ["out", "in", "total"])
def test_degrees(target, direction, directed):
    check(
        lambda G: tg.degree(G, direction, "weight", **target.kw).to_torch(), target.device, directed
    )


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("options", [{"k": 1}, {"k": 3, "direction": "in", "mass": 0.7}], ids=str)
def test_topk(target, options, directed):
    def both(graph):
        best = tg.topk_neighbors(graph, **options, **target.kw)
        return torch.cat([best.to_torch().values, dense(best.to_graph())], 1)

    check(both, target.device, directed)


def test_topk_by_scores_and_with_long_lists(target):
    scores, weights = leaf(range(101), target.device), leaf(range(100), target.device)
    star = tg.Graph.from_edges([0] * 100, range(1, 101), weights)
    tg.topk_neighbors(star, 60, by=scores, **target.kw).to_torch().values.sum().backward()
    tg.topk_neighbors(star, 60, **target.kw).to_torch().values.sum().backward()
    assert scores.grad.tolist() == [0] * 41 + [1] * 60
    assert weights.grad.tolist() == [0] * 40 + [1] * 60


STEPS = {
    "transpose": lambda G: dense(G.T),
    "copy": lambda G: dense(tg.Graph(G).to("cpu")),
    "undirected": lambda G: dense(tg.Graph(G, directed=False, duplicates="sum")),
    "lift": lambda G: dense(tg.datasets.lift(G, 3)),
    "to_torch": lambda G: G.to_torch().to_dense(),
    "chain": lambda G: tg.pagerank(
        tg.row_normalize(tg.topk_neighbors(G.T, 2).to_graph(), "softmax"), tol=1e-12
    ).to_torch(),
}


@pytest.mark.parametrize("name", STEPS)
def test_other_steps(device, name):
    check(STEPS[name], device)


@pytest.mark.parametrize(
    "rank",
    [
        tg.hits,
        lambda G: tg.eigenvector_centrality(G, weight="weight"),
        lambda G: tg.katz_centrality(G, weight="weight"),
        lambda G: tg.personalized_pagerank(G, [0]),
    ],
)
def test_rankings_without_gradients_say_so(device, rank):
    graph = tg.Graph.from_edges(SRC, DST, leaf(WEIGHTS, device))
    with pytest.warns(UserWarning, match=r"has no gradients.*no_grad"):
        rank(graph)
    with warnings.catch_warnings(action="error", category=UserWarning), torch.no_grad():
        rank(graph)
