import pickle

import networkx as nx
import pytest
import torch
from torch.autograd import gradcheck

import trigraph as tg

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

# 0 -> 1 is listed twice, 3 has a self-loop, and 4 is dangling.
SRC, DST = [2, 0, 0, 1, 0, 3, 3, 2], [3, 1, 2, 2, 1, 3, 0, 4]


def leaf(values, device):
    return torch.tensor(values, dtype=torch.float64, device=device, requires_grad=True)


def ranks(graph, **options):
    return tg.pagerank(graph, tol=1e-12, **options).to_torch()


@pytest.mark.parametrize("directed", [True, False])
def test_weights_and_both_vectors(target, directed):
    if target.interpreted and not directed:
        pytest.skip("too slow in the interpreter; it runs on a GPU")

    def call(weights, jump, sink):
        graph = tg.Graph.from_edges(SRC, DST, weights, directed=directed)
        alpha = 0.1 if target.interpreted else 0.85
        return ranks(
            graph, alpha=alpha, personalization=jump, dangling=sink, hub_threshold=1, **target.kw
        )

    inputs = [
        leaf(v, target.device)
        for v in ([1, 2, 3, 1, 0.5, 2, 1, 4], [1, 2, 3, 4, 5], [5, 1, 1, 2, 1])
    ]
    assert gradcheck(
        call, inputs, eps=1e-4, atol=1e-7, rtol=1e-5, fast_mode=target.interpreted, nondet_tol=1e-14
    )


def sparse(weights):
    return torch.sparse_coo_tensor([SRC, DST], weights, (5, 5), device=weights.device)


def compressed(build, weights):
    arrays = (
        torch.tensor(a, device=weights.device)
        for a in ([0, 2, 3, 6, 8, 8], [1, 2, 2, 0, 3, 4, 0, 3])
    )
    return build(*arrays, weights, (5, 5))


ROUTES = {
    "coo": sparse,
    "dense": lambda w: sparse(w).to_dense(),
    "csr": lambda w: compressed(torch.sparse_csr_tensor, w),
    "reversed": lambda w: tg.Graph.from_edges(SRC, DST, w).T,
    "moved": lambda w: tg.Graph.from_edges(SRC, DST, w).to("cpu"),
    "undirected later": lambda w: tg.Graph(sparse(w), directed=False, duplicates="sum"),
    "both ways": lambda w: tg.Graph.from_edges(
        [0, 1, 1, 2], [1, 0, 2, 0], w[[0, 0, 1, 2]], directed=False
    ),
    "networkx": lambda w: nx.MultiDiGraph(
        [(u, v, {"weight": x}) for u, v, x in zip(SRC, DST, w, strict=True)]
    ),
    "tiny": lambda w: tg.Graph.from_edges(SRC, DST, w * 1e-30),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_way_in_keeps_gradients_even_of_unit_weights(device, route):
    weights = leaf([1] * 8, device)
    assert gradcheck(
        lambda w: ranks(ROUTES[route](w)), weights, eps=1e-4, atol=1e-7, rtol=1e-5, nondet_tol=1e-14
    )


def test_dangling_rank_follows_a_tracked_personalization(device):
    graph = tg.Graph.from_edges(SRC, DST, device=device)
    jump = leaf([1, 2], device)
    assert gradcheck(
        lambda p: ranks(graph, personalization={0: p[0], 1: 0.5, 4: p[1]}), jump, eps=1e-4
    )


def test_second_derivatives_are_an_error_and_never_zeros(device):
    def loss(weights):  # It is linear in the ranks, so their gradient has no history.
        return ranks(tg.Graph.from_edges(SRC[2:], DST[2:], weights.exp()))[0]

    weights = leaf([0, 1, 2, 1, 0, 1], device)
    (plain,) = torch.autograd.grad(loss(weights), weights)
    (tracked,) = torch.autograd.grad(loss(weights), weights, create_graph=True)
    torch.testing.assert_close(tracked, plain)
    with pytest.raises(NotImplementedError, match="pagerank has no second derivatives"):
        torch.autograd.grad(tracked.square().sum(), weights)


def test_one_ranking_personalizes_another_graph(device):
    other = tg.Graph.from_edges(DST, SRC, device=device)

    def call(weights):
        first = tg.pagerank(tg.Graph.from_edges(SRC, DST, weights), tol=1e-12)
        return ranks(other, personalization=first)

    assert gradcheck(call, leaf([1, 2, 3, 1, 0.5, 2, 1, 4], device), eps=1e-4, nondet_tol=1e-14)


def test_inside_a_compiled_function():
    def loss(weights):
        graph = tg.Graph.from_edges(SRC, DST, weights.exp())
        return (graph @ ranks(graph)).square().sum()

    weights = leaf([1, 2, 3, 1, 0.5, 2, 1, 4], "cpu")
    compiled = torch.compile(loss, backend="aot_eager")
    got, wanted = (torch.autograd.grad(call(weights), weights) for call in (compiled, loss))
    torch.testing.assert_close(got, wanted)


def test_memory_does_not_grow_with_the_passes():
    def saved_for_backward(tol):
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            scores = tg.pagerank(
                nx.cycle_graph(40, nx.DiGraph), personalization=leaf(range(40), "cpu"), tol=tol
            )
        return scores.passes, len(saved)

    (few, small), (many, large) = saved_for_backward(1e-2), saved_for_backward(1e-12)
    assert many > 3 * few
    assert small == large


def test_a_tracked_graph_does_everything_else(tmp_path):
    weights = torch.rand(8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    graph = tg.Graph.from_edges(SRC, DST, weights)
    scores = tg.pagerank(graph)
    scores.to_torch()[0].backward()
    assert weights.grad.dtype == torch.float32
    plain = tg.pagerank(tg.Graph.from_edges(SRC, DST, weights.detach()))
    assert scores == plain == pickle.loads(pickle.dumps(scores))
    assert not plain.to_torch().requires_grad
    graph.save(tmp_path / "graph")
    for other in tg.load(tmp_path / "graph"), pickle.loads(pickle.dumps(graph)), graph.to_scipy():
        assert tg.pagerank(other).top(5) == scores.top(5)
    assert tg.row_normalize(graph).num_edges == tg.topk_neighbors(graph, 9).counts.sum() == 7
    assert not tg.pagerank(graph, weight=None).to_torch().requires_grad
