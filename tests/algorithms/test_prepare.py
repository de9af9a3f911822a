import gc
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.kernels.variants import launches
from tests.watching import DRIVER_FULL, allocations, array_bytes, out_of_memory, tracing

CALLS = [
    {},
    {"alpha": 0.5, "tol": 1e-4},
    {"personalization": {3: 1, 7: 2}},
    {"personalization": {5: 1}, "alpha": 0.7},
    {"personalization": {3: 1}, "dangling": {9: 1}},
    {"nstart": {1: 1}},
    {"weight": None},
    {"tol": 1e-12},
    {},
]


def sample(device, directed=True):
    rng = np.random.default_rng(0)
    src, dst = rng.zipf(1.3, (2, 30_000)) % 3000
    weights, nodes = rng.uniform(1, 9, len(src)), range(3000)
    how = {"directed": directed, "nodes": nodes, "duplicates": "sum", "device": device}
    return tg.Graph.from_edges(src, dst, weights, **how)


def distance(one, other):
    return np.abs(one.to_numpy() - other.to_numpy()).sum()


@pytest.mark.filterwarnings("error")
def test_weights_beyond_float32_draw_no_warning(device):
    edges, weights = ([0, 0, 1, 2], [1, 2, 2, 0]), np.array([1.0, 3, 1, 1])
    huge = tg.Graph.from_edges(*edges, weights * 1e300, device=device).prepare()
    assert distance(tg.pagerank(huge), tg.pagerank(tg.Graph.from_edges(*edges, weights))) <= 2e-6


@pytest.mark.parametrize("directed", [True, False])
def test_a_prepared_graph_gives_the_same_answers(device, directed):
    plain, graph = sample("cpu", directed), sample(device, directed)
    assert graph.prepare() is graph
    results = [tg.pagerank(graph, **call) for call in CALLS]
    for call, ranks in zip(CALLS, results, strict=True):
        exact = tg.pagerank(plain, **call | {"tol": 1e-12})
        assert distance(ranks, exact) <= ranks.error_bound + 1e-12
        assert ranks.error_bound <= call.get("tol", 1e-6)
        assert ranks == tg.pagerank(graph, **call)
    x = np.arange(3000, dtype=np.float32)
    np.testing.assert_allclose(graph @ x, plain.to_scipy() @ x, rtol=1e-5)


@pytest.mark.parametrize("max_iter", [None, 4, 12])
@pytest.mark.parametrize("build", [nx.cycle_graph, nx.path_graph, nx.gn_graph])
def test_a_prepared_graph_keeps_the_promise(device, build, max_iter):
    graph = nx.DiGraph(build(60, seed=0) if build is nx.gn_graph else build(60, nx.DiGraph))
    exact = tg.pagerank(graph, personalization={1: 1}, tol=1e-12)
    prepared = tg.Graph(graph, device=device).prepare()
    try:
        ranks = tg.pagerank(prepared, personalization={1: 1}, max_iter=max_iter)
    except tg.ConvergenceError as error:
        ranks = error.result
        assert ranks.passes == max_iter
    assert distance(ranks, exact) <= ranks.error_bound + 1e-12
    assert max_iter is None or ranks.passes <= max_iter


@pytest.mark.parametrize("tol", [1e-3, 1e-4, 1e-5, 1e-6])
def test_a_prepared_graph_makes_do_with_the_same_max_iter(device, tol):
    graph = tg.datasets.grid(40, keep=0.7, device=device)
    plain = tg.pagerank(graph, tol=tol)
    ranks = tg.pagerank(graph.prepare(), tol=tol, max_iter=plain.passes)
    assert distance(ranks, plain) <= ranks.error_bound + plain.error_bound


def test_it_takes_the_compiled_backend_whatever_the_size(device):
    graph = tg.Graph(nx.karate_club_graph(), device=device)
    assert tg.pagerank(graph).backend == {"cpu": "scipy", "cuda": "torch"}[device]
    assert tg.pagerank(graph.prepare()).backend == {"cpu": "numba", "cuda": "triton"}[device]
    assert tg.pagerank(graph, backend="torch").backend == "torch"


def test_nothing_is_left_to_build(device):
    def use(graph):
        tg.pagerank(graph.prepare())
        graph @ np.ones(3000, np.float32)

    use(sample(device))  # It loads the kernels.
    fresh, graph = sample(device), sample(device).prepare()
    first, second = (allocations(lambda: use(graph)) for _ in range(2))
    assert allocations(lambda: use(fresh)) > first == second


@pytest.mark.parametrize("dense", [np.zeros((0, 0)), np.zeros((3, 3)), [[0, -1.0], [2, 0]]])
def test_graphs_with_nothing_to_rank(device, dense):
    graph = tg.Graph(sp.csr_array(dense), device=device).prepare()
    x = np.ones(len(dense))
    np.testing.assert_array_equal(graph @ x, np.asarray(dense) @ x)


def test_it_is_neither_pickled_nor_kept_alive(device):
    graph = sample(device)
    size = len(pickle.dumps(graph))
    assert len(pickle.dumps(graph.prepare())) < size + 100
    gc.collect()
    gc.disable()
    try:
        with tracing():
            before = array_bytes()
            another = sample(device).prepare()
            held = array_bytes() - before
            del another
            assert array_bytes() - before < held / 100
    finally:
        gc.enable()


def test_threads_share_a_prepared_graph(device):
    graph = sample(device).prepare()

    def rank(seed):
        return tg.pagerank(graph, personalization={seed: 1})

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(rank, range(24)))
    assert together == [rank(seed) for seed in range(24)]


def test_gradients_flow_through_a_prepared_graph(device):
    def gradient(prepare):
        seeds = torch.arange(1.0, 3001, dtype=torch.float64, device=device).requires_grad_()
        ranks = tg.pagerank(prepare(sample(device)), personalization=seeds)
        ranks.to_torch()[:50].sum().backward()
        return seeds.grad

    torch.testing.assert_close(
        gradient(tg.Graph.prepare), gradient(lambda G: G), atol=1e-11, rtol=0
    )


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad, torch.enable_grad])
@pytest.mark.parametrize("directed", [True, False])
def test_preparing_in_any_mode_keeps_the_weights_history(device, mode, directed):
    def gradient(prepare):
        weights = torch.arange(1.0, 5, dtype=torch.float64, device=device).requires_grad_()
        graph = tg.Graph.from_edges([0, 0, 1, 2], [1, 2, 1, 3], weights, directed=directed)
        with mode():
            tg.pagerank(prepare(graph))
        tg.pagerank(graph).to_torch()[1].backward()
        return weights.grad

    expected = gradient(lambda G: G)
    assert expected.abs().max() > 1e-3
    torch.testing.assert_close(gradient(tg.Graph.prepare), expected, atol=1e-5, rtol=0)


@pytest.mark.slow
def test_running_out_of_memory_half_way_leaves_the_graph_usable(device):
    exact = tg.pagerank(sample("cpu"), tol=1e-12)
    expected = tg.pagerank(sample(device).prepare())
    count = allocations(sample(device).prepare)
    assert count > 0
    for failing in range(count):
        graph, made = sample(device), itertools.count()
        with (
            out_of_memory(RuntimeError(DRIVER_FULL), lambda: next(made) == failing),  # noqa: B023
            pytest.raises(MemoryError),
        ):
            graph.prepare()
        ranks = tg.pagerank(graph)
        assert distance(ranks, exact) <= ranks.error_bound + 1e-12
        assert tg.pagerank(graph.prepare()) == expected


@pytest.mark.gpu
def test_a_large_graph_is_blocked():
    graph = tg.datasets.rmat(20, device="cuda")
    exact, x = tg.pagerank(graph, tol=1e-12), torch.rand(graph.num_nodes, device="cuda")
    product = graph @ x.double()
    graph.prepare()
    with launches() as variants:
        torch.testing.assert_close((graph @ x).double(), product, rtol=1e-5, atol=0)
    assert "_collect" in {variant["name"] for variant in variants}
    assert "shared memory" in " ".join(str(tg.explain(graph, "pagerank")).split())
    ranks = tg.pagerank(graph)
    assert distance(ranks, exact) <= ranks.error_bound <= 1e-6
    assert (tg.pagerank(graph), tg.pagerank(graph, tol=1e-12)) == (ranks, exact)
