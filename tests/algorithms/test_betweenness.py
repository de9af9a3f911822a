import itertools
import math
import random
import tracemalloc
from fractions import Fraction
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import torch

import trigraph as tg
from tests.algorithms.structure_graphs import random_graph
from tests.data import snap_networkx
from tests.internals import resized
from tests.kernels.variants import compiled_for_gpus

CLUB = nx.karate_club_graph()
E = tg.Graph.from_edges


def close(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0, nan_ok=True)


def raw(graph, **options):
    return tg.betweenness_centrality(graph, normalized=False, **options).to_numpy()


def diamonds(count, sides, lengths=None):
    """A chain of joints 0 to `count`, with `sides` paths of two edges from each to the next."""
    joints, middles = np.repeat(np.arange(count), sides), count + 1 + np.arange(count * sides)
    weights = None if lengths is None else np.full(2 * len(joints), lengths)
    return E(np.r_[joints, middles], np.r_[middles, joints + 1], weights, device="cpu")


def from_the_first_joint(count, sides):
    beyond = (count - np.arange(count + 1)) * (sides + 1.0)
    return np.r_[0, beyond[1:], np.repeat((beyond[1:] + 1) / sides, sides)]


@pytest.mark.parametrize("directed", [False, True])
def test_random_graphs_agree_with_networkx(target, directed):
    for seed in range(1 if target.interpreted else 24):
        graph = random_graph(seed, directed, lambda rng: rng.normal())
        k = [None, len(graph) // 2, 1][seed % 3]
        options = {"normalized": seed % 8 < 4, "endpoints": (seed // 2 + directed) % 2 == 1}
        scores = tg.betweenness_centrality(graph, k, seed=seed, **options, **target.kw)
        assert scores.backend == target.backend
        assert scores.to_dict() == close(nx.betweenness_centrality(graph, k, seed=seed, **options))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("draw", [lambda rng: int(rng.integers(1, 4)), lambda rng: rng.random()])
def test_weighted_graphs_agree_with_networkx(device, directed, draw):
    for seed in range(12):
        graph = random_graph(seed, directed, draw)
        given = [None, len(graph) // 2, 1][seed % 3], seed % 4 < 2, "weight", seed % 2 == 1, seed
        scores = tg.betweenness_centrality(tg.Graph(graph, device=device), *given)
        assert scores.backend == "numba"
        assert scores.to_dict() == close(nx.betweenness_centrality(graph, *given))


@pytest.mark.parametrize("name", ["email-Eu-core.txt.gz", "ca-GrQc.txt.gz"])
def test_real_graphs_agree_with_networkx(device, name):
    graph = snap_networkx(name)
    scores = tg.betweenness_centrality(graph, 20, seed=1, device=device)
    assert scores.to_dict() == close(nx.betweenness_centrality(graph, 20, seed=1))


@pytest.mark.parametrize("seed", [np.random.default_rng, np.random.RandomState, random.Random])
def test_generators_draw_as_in_networkx(seed):
    scores = tg.betweenness_centrality(CLUB, 5, seed=seed(3))
    assert scores.to_dict() == close(nx.betweenness_centrality(CLUB, 5, seed=seed(3)))


def test_named_sources_are_a_sample():
    drawn = random.Random(7).sample(list(CLUB), 5)
    expected = close(nx.betweenness_centrality(CLUB, 5, seed=7))
    for sources in drawn * 2, iter(drawn), np.isin(np.arange(34), drawn), torch.tensor(drawn):
        assert tg.betweenness_centrality(CLUB, sources=sources).to_dict() == expected
    assert tg.betweenness_centrality(CLUB, sources=CLUB) == tg.betweenness_centrality(CLUB)


def test_the_centre_of_a_sampled_star_has_one():
    for seed in range(12):
        assert tg.betweenness_centrality(nx.star_graph(6), 2, seed=seed)[0] == 1


def test_a_lone_source_is_unknown_and_ranks_last():
    scores = tg.betweenness_centrality(nx.path_graph(4), sources=0)
    assert math.isnan(scores[0])
    assert scores.top(1) == [(1, 1.0)]
    assert [node for node, _ in scores.top()] == [1, 2, 3, 0]


@pytest.mark.parametrize("endpoints", [False, True])
def test_tiny_graphs(target, endpoints):
    for graph in nx.Graph(), nx.empty_graph(3), nx.DiGraph([(0, 0)]), nx.path_graph(2):
        scores = tg.betweenness_centrality(graph, endpoints=endpoints, **target.kw)
        assert scores == nx.betweenness_centrality(graph, endpoints=endpoints)


def test_parallel_edges_are_the_lightest_one():
    graph = nx.MultiGraph(nx.cycle_graph(4))
    graph.add_weighted_edges_from([(0, 1, 5), (0, 1, 3), (2, 3, 0.5)])
    for weight in None, "weight":
        scores = tg.betweenness_centrality(graph, weight=weight)
        assert scores.to_dict() == close(nx.betweenness_centrality(graph, weight=weight))
    with pytest.raises(ValueError, match="duplicates='min'"):
        tg.betweenness_centrality(tg.Graph(graph), weight="weight")


@pytest.mark.parametrize(
    ("weights", "share"),
    [
        ([0.1, 0.2, 0.3], 0.5),
        (np.float32([0.1, 0.2, 0.3]), 0.5),
        ([0.1, 0.2, 0.3 + 1e-9], 1),
        ([0.1, 0.2, 0.3 - 1e-9], 0),
        ([1e-10, 1e-10, 1e-7], 1),
        ([1e-30, 2e-30, 2.9e-30], 0),
        ([10**14, 10**14, 2 * 10**14 - 1], 0),
        (np.float32([2**23, 2**23 - 1, 2**24]), 1),
    ],
)
def test_only_rounding_makes_a_tie(weights, share):
    assert raw(E([0, 1, 0], [1, 2, 2], weights), weight="weight").tolist() == [0, share, 0]


def test_decimal_weights_agree_with_exact_arithmetic():
    for seed in range(10):
        exact = random_graph(seed, False, lambda rng: Fraction(int(rng.integers(1, 6)), 10))
        rounded = exact.copy()
        for *_, data in rounded.edges(data=True):
            data["weight"] = float(data["weight"])
        scores = tg.betweenness_centrality(rounded, weight="weight")
        assert scores.to_dict() == close(nx.betweenness_centrality(exact, weight="weight"))


def test_a_weight_that_is_lost_in_a_sum():
    path = E([0, 1, 2], [1, 2, 3], [1e30, 1e-30, 1e-30], directed=False)
    assert raw(path, weight="weight").tolist() == [0, 2, 2, 0]


def test_a_loop_may_have_no_length():
    graph = E([0, 1, 1], [1, 1, 2], [2.0, 0.0, 2.0])
    assert raw(graph, weight="weight").tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("weight", "options", "error", "message"),
    [
        (0, {"weight": "weight"}, ValueError, "'b' -> 'c' has the weight 0"),
        (-2, {"weight": "weight"}, ValueError, "'b' -> 'c' has the weight -2"),
        (1e308, {"weight": "weight"}, ValueError, "overflow"),
        (2, {"weight": "weight", "backend": "triton"}, ValueError, "with weights .* on the CPU"),
        (2, {"weight": "cost"}, ValueError, "no weights named 'cost'"),
        (2, {"k": 4}, ValueError, "only 3 nodes"),
        (2, {"k": 0}, ValueError, "k must be at least 1"),
        (2, {"k": 0.5}, TypeError, "k must be an integer"),
        (2, {"k": 1, "sources": "a"}, ValueError, "not both"),
        (2, {"k": 1, "seed": "x"}, TypeError, "seed must be"),
        (2, {"sources": []}, ValueError, "sources is empty"),
        (2, {"sources": ["a", 99]}, ValueError, "99, which is not a node"),
        (2, {"normalized": "weight"}, TypeError, "normalized must be"),
    ],
)
def test_bad_arguments(weight, options, error, message):
    with pytest.raises(error, match=message):
        tg.betweenness_centrality(E(["a", "b"], ["b", "c"], [3.0, weight]), **options)


def test_a_grid_with_more_paths_than_an_integer_holds(device):
    assert raw(tg.datasets.grid(50, device=device)).max() == pytest.approx(90107.6986, abs=1e-4)


def test_a_grid_with_more_paths_than_a_float_holds(device):
    side = 1000
    scores = raw(tg.datasets.grid(side, device=device), sources=0, endpoints=True)
    found = scores.reshape(side, side) * 2 / side**2
    # A path of d hops from the corner has d + 1 nodes.
    assert found.sum() == close(side**2 * side - 1, 1e-9)
    assert np.allclose(found, found.T, rtol=1e-9, atol=0)
    assert found[-1, -2] == close(1.5, 1e-9)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_counts_beyond_float64(target, weight):
    if target.interpreted or (weight and target.backend != "numba"):
        pytest.skip("it is too deep for the interpreter, and only numba takes weights")
    count, sides = 350, 8
    graph = diamonds(count, sides, 0.1 if weight else None)
    found = raw(graph, weight=weight, sources=[0, count], **target.kw) * 2 / (graph.num_nodes - 1)
    found[count] = 0
    assert found == close(from_the_first_joint(count, sides), 1e-9)


def test_counts_on_one_level_further_apart_than_float64(target):
    if target.interpreted:
        pytest.skip("it is too deep for the interpreter")
    count, sides = 700, 8
    chain = diamonds(count, sides)
    path = chain.num_nodes + np.arange(2 * count)
    src, dst = chain.to_scipy().nonzero()
    graph = E(np.r_[src, 0, path[:-1]], np.r_[dst, path])
    found = raw(graph, sources=[0, count], **target.kw) * 2 / (graph.num_nodes - 1)
    assert found == close(np.r_[from_the_first_joint(count, sides), path[-1] - path], 1e-9)


def test_the_cpu_finishes_a_deep_graph(target):
    if target.interpreted:
        pytest.skip("it is too deep for the interpreter")
    n = 200_000
    path = E(np.arange(n - 1), np.arange(1, n))
    found = tg.betweenness_centrality(path, None, False, None, True, sources=0, **target.kw)
    assert (found.backend, found.to_torch().device.type) == ("numba", target.device)
    assert np.array_equal(found.to_numpy()[1:], n * np.arange(n - 1.0, 0, -1))


@pytest.mark.parametrize("largest", [2.0**950, 2.0], ids=["plain", "in logarithms"])
def test_long_rows_and_many_blocks_on_triton(triton_target, largest):
    graph = nx.gnp_random_graph(20, 0.3, seed=1, directed=True)
    with (
        resized("tile of a search", 4),
        resized("bytes of a block of searches", 0),
        resized("largest path count on triton", largest),
    ):
        scores = tg.betweenness_centrality(graph, endpoints=True, **triton_target.kw)
    assert scores.to_dict() == close(nx.betweenness_centrality(graph, endpoints=True))


def test_many_blocks_of_arrays():
    with resized("block of searches", 600):
        scores = tg.betweenness_centrality(CLUB, backend="scipy")
    assert scores.to_dict() == close(nx.betweenness_centrality(CLUB))


@pytest.mark.gpu
@pytest.mark.parametrize("directed", [False, True])
def test_a_large_graph_on_the_gpu_repeats_and_agrees_with_the_cpu(directed):
    matrix = tg.datasets.rmat(16, device="cpu").to_scipy()
    G = tg.Graph(matrix if directed else matrix + matrix.T, directed=directed, device="cuda")
    first, second = (raw(G, k=1500, seed=0) for _ in range(2))
    assert np.array_equal(first, second)
    assert np.allclose(first, raw(G, k=1500, seed=0, device="cpu"), rtol=1e-11, atol=0)


def test_sums_do_not_depend_on_the_threads():
    graph, found = tg.datasets.rmat(11, device="cpu"), []
    for threads in 1, 2, 5:
        with mock.patch("torch.get_num_threads", return_value=threads):
            found.append(raw(graph).tobytes())
    assert found[0] == found[1] == found[2]


def test_memory_does_not_grow_with_the_sources():
    graph, peaks = tg.datasets.rmat(12, device="cpu"), []
    for k in 16, 16, 1024:
        tracemalloc.start()
        with mock.patch("torch.get_num_threads", return_value=1):
            raw(graph, k=k, seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_progress(capsys, monkeypatch):
    monkeypatch.setattr("tqdm.std.time", itertools.count(step=10).__next__)  # a long run
    tg.betweenness_centrality(CLUB, backend="numba")
    assert not capsys.readouterr().err
    tg.betweenness_centrality(CLUB, progress=True, backend="numba")
    assert "34/34" in capsys.readouterr().err


def test_an_interruption_stops_every_thread():
    graph, done = tg.datasets.grid(150, device="cpu"), []

    def update(bar, count):
        done.append(count)
        if len(done) == 2:
            raise KeyboardInterrupt

    with mock.patch("tqdm.tqdm.update", update), pytest.raises(KeyboardInterrupt):
        tg.betweenness_centrality(graph)
    assert sum(done) < graph.num_nodes / 2


def test_explain(target):
    plan = tg.explain(CLUB, "betweenness_centrality", **target.kw)
    assert (plan.backend, plan.tile_rows) == (target.backend, 34)
    assert "Dijkstra" in str(tg.explain(CLUB, "betweenness_centrality", weight="weight"))


@pytest.mark.slow
def test_compiles_and_fits(triton_target):
    with (
        resized("tile of a search", 2),
        resized("largest path count on triton", 2.0),
        compiled_for_gpus("gpu.brandes"),
    ):
        tg.betweenness_centrality(diamonds(1, 3), **triton_target.kw)
