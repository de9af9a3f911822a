"""Local PageRank, the choice of candidates, rankings as a graph, and `rank_inflow`."""

import pickle
import tracemalloc
from functools import partial
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

import trigraph as tg
from tests.algorithms.oracles import converged, solved
from tests.data import snap_networkx
from tests.internals import resized
from tests.watching import tracing

CLUB = nx.karate_club_graph()
RANKERS = {"exact": tg.personalized_pagerank, "local": partial(tg.local_pagerank, epsilon=1e-10)}
both_rankers = pytest.mark.parametrize("rank", RANKERS.values(), ids=RANKERS)


def dense(scores, nodes):
    return np.array([scores.get(node, 0.0) for node in nodes])


def assert_proven(scores, exact, nodes):
    found = dense(scores, nodes)
    assert (found <= exact + 1e-17).all()  # That much is the oracle's own error.
    assert (exact - found).sum() - 1e-17 <= scores.error_bound <= 1 - found.sum() + 1e-9


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(2, 40),
    alpha=st.sampled_from([0, 0.3, 0.85, 0.99]),
    epsilon=st.sampled_from([2, 1e-2, 1e-4, 1e-9, 1e-18]),
    scale=st.sampled_from([None, 1, 1e-320, 1.7e308]),
)
def test_the_bound_against_exact_solves(seed, n, alpha, epsilon, scale):
    rng = np.random.default_rng(seed)
    matrix = sp.random_array((n, n), density=min(2.5 / n, 1), rng=rng).tocsr()
    weights = rng.choice([0, 0.3, 0.9, 1], matrix.nnz)
    matrix.data = np.ones(matrix.nnz) if scale is None else weights * scale
    jumps = [{0: 1}, {n - 1: 1}, {0: 3, 1: 1}, dict.fromkeys(range(n), 1)]
    rankings = tg.local_pagerank(matrix, jumps, alpha=alpha, epsilon=epsilon, top=None)
    most = epsilon * np.diff(matrix.indptr).clip(min=1).sum()
    for scores, jump in zip(rankings, jumps, strict=True):
        exact = solved(matrix.toarray(), alpha, dense(jump, range(n)))
        assert_proven(scores, exact, range(n))
        assert scores.error_bound <= most + 1e-9


@pytest.mark.parametrize("name", ["wiki-Vote.txt.gz", "ca-GrQc.txt.gz"])
def test_snap_graphs(name):
    G = tg.Graph(snap_networkx(name), device="cpu")
    seeds = G.nodes[::700]
    exact = tg.personalized_pagerank(G, seeds, tol=1e-12)
    for epsilon in 1e-4, 1e-7:
        rankings = tg.local_pagerank(G, seeds, epsilon=epsilon, top=None)
        for scores, truth in zip(rankings, exact, strict=True):
            gap = truth.to_numpy() - dense(scores.to_dict(), G.nodes)
            assert gap.min() >= -1e-12
            assert gap.sum() == pytest.approx(scores.error_bound, abs=1e-8)
            if not G.directed:  # Andersen, Chung and Lang's bound for each node
                assert (gap <= epsilon * np.diff(G.to_scipy().indptr).clip(min=1)).all()


def test_a_seed_without_edges(device):
    G = tg.Graph.from_edges([0], [2], nodes=[1], directed=False, device=device)
    first, alone, _ = tg.local_pagerank(G)
    assert (dict(alone), alone.error_bound, alone.backend) == ({1: 1}, 0, "numba")
    assert_proven(first, np.array([20, 0, 17]) / 37, range(3))
    assert (list(first), first.error_bound < 1e-4) == ([0, 2], True)


def test_a_graph_on_any_device_gives_the_same_bits(device):
    among = torch.arange(34, device=device) % 2 == 0
    seeds, G = torch.tensor([3, 33], device=device), tg.Graph(CLUB, device=device)
    expected = tg.local_pagerank(CLUB, [3, 33], among=range(0, 34, 2)).to_pandas()
    for graph, where in (G, None), (G, None), (G.to_torch(), None), (CLUB, device):
        rankings = tg.local_pagerank(graph, seeds, among=among, device=where)
        assert rankings.to_pandas().equals(expected)
    with pytest.raises(RuntimeError, match="'triton' cannot run: each push depends"):
        tg.local_pagerank(G, backend="triton")


def test_neither_room_nor_threads_change_a_bit():
    G = tg.datasets.rmat(9, device="cpu")
    seeds = [*G.nodes, list(range(100))]
    call = partial(tg.local_pagerank, G, seeds, top=None, exclude="neighbors", epsilon=3e-5)
    tables = []
    for cells, threads in (1 << 12, 1), (2, 3):
        with (
            resized("cells of a walk", cells),
            mock.patch("torch.get_num_threads", lambda t=threads: t),
        ):
            tables.append(call().to_pandas())
    assert tables[0].equals(tables[1])


def test_one_seed_takes_no_memory_for_each_node():
    n = 1 << 21
    ring = sp.csr_array((np.ones(n), (np.arange(n) + (1 << 16) + 1) % n, np.arange(n + 1)))
    G = tg.Graph(ring, device="cpu")
    tg.local_pagerank(G, [0])
    with tracing():
        scores = tg.local_pagerank(G, [5], top=10**9)[0]
        assert tracemalloc.get_traced_memory()[1] < n
    assert list(scores.values()) == pytest.approx(0.15 * 0.85 ** np.arange(58))


@pytest.mark.parametrize("top", [0, 1, 5, 33, 100])
def test_the_best_come_first_and_ties_go_to_the_earlier_row(top):
    for source in CLUB, nx.star_graph(20), nx.grid_2d_graph(6, 6):
        G = tg.Graph(source)
        whole, best = tg.local_pagerank(G, top=None), tg.local_pagerank(G, top=top)
        for everything, scores in zip(whole, best, strict=True):
            ordered = sorted(
                everything.items(), key=lambda pair: (-pair[1], G.nodes.index(pair[0]))
            )
            assert list(scores.items()) == ordered[:top]


@both_rankers
@pytest.mark.parametrize("top", [None, 3])
def test_among_and_exclude(device, rank, top):
    G, seeds, odd = tg.Graph(CLUB, device=device), [0, [5, 33]], set(range(1, 34, 2))
    whole = rank(G, seeds, top=None)
    mask = torch.arange(34, device=device) % 2 == 1
    near = [{0, *CLUB[0]}, {5, 33, *CLUB[5], *CLUB[33]}]
    cases = [
        (odd, None, [odd, odd]),
        (mask, "seeds", [odd, odd - {5, 33}]),
        (iter(odd), "neighbors", [odd - each for each in near]),
        (None, ~mask, [odd, odd]),
        (mask.nonzero()[:, 0], [1, 2], [odd - {1}] * 2),
        ([0, 7], 0, [{7}, {7}]),
        ([], [], [(), ()]),
    ]
    for among, exclude, allowed in cases:
        rankings = rank(G, seeds, top=top, among=among, exclude=exclude)
        for scores, everything, nodes in zip(rankings, whole, allowed, strict=True):
            best = [pair for pair in everything.top(34) if pair[0] in nodes][:top]
            assert (scores.top(34), scores.error_bound) == (best, everything.error_bound)


def test_among_on_every_backend(target):
    found = tg.personalized_pagerank(CLUB, [0, 33], top=2, among=[9, 16, 20], **target.kw)
    for scores, seed in zip(found, [0, 33], strict=True):
        exact = converged(CLUB, personalization={seed: 1})
        assert list(scores) == sorted([9, 16, 20], key=lambda node: -exact[node])[:2]
    assert found.to_graph().num_edges == 4


@both_rankers
def test_only_unseen_items_that_can_be_reached(device, rank):
    ratings = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
    G = tg.Graph.from_bipartite(ratings, rows=["ann", "bo", "cy"], device=device)
    rankings = rank(G, G.left, top=2, among=G.right, exclude="neighbors")
    assert [list(scores) for scores in rankings] == [[("right", 2)], [("right", 0)], []]
    assert rankings.to_pandas()["seed"].tolist() == [("left", "ann"), ("left", "bo")]
    assert np.argwhere(rankings.to_graph().to_biadjacency().toarray()).tolist() == [[0, 2], [1, 0]]


@both_rankers
@pytest.mark.parametrize("top", [None, 2])
def test_to_graph(device, rank, top):
    G = tg.Graph(nx.DiGraph(["za", "ab", "bc", "ca", "dz"]), device=device)
    rankings = pickle.loads(pickle.dumps(rank(G, ["c", ["z"], "c"], top=top)))
    graph = rankings.to_graph()
    assert (graph.nodes, graph.directed, graph.weighted) == (G.nodes, True, True)
    assert graph.device.type == (device if rank is RANKERS["exact"] else "cpu")
    expected = [dense(each, G.nodes) for each in (rankings[1], {}, {}, rankings[-1], {})]
    assert np.array_equal(graph.to_scipy().toarray(), expected)
    assert graph.num_edges == np.count_nonzero(expected)
    assert rank(G, [], top=top).to_graph().num_edges == 0
    with pytest.raises(ValueError, match=r"seeds\[1\] is \['a', 'b'\]"):
        rank(G, ["a", ["a", "b"]]).to_graph()


def test_the_empty_graph():
    rankings = tg.local_pagerank(nx.Graph())
    assert (len(rankings), len(rankings.to_pandas()), rankings.error_bound) == (0, 0, 0)
    assert repr(rankings) == "<Rankings: 0 personalized PageRanks of up to 0 nodes, error <= 0>"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [0, 99]}, r"seeds\[1\] is 99, which is not a node"),
        ({"among": [99]}, "among holds 99"),
        ({"exclude": np.ones(3, bool)}, "exclude is a mask of the shape"),
        ({"exclude": "ann"}, "pass it in a list"),
        ({"exclude": True}, "True is not a node"),
        ({"epsilon": 0}, "epsilon must be positive"),
        ({"epsilon": np.nan}, "epsilon must be finite"),
        ({"alpha": 1}, "alpha must be"),
        ({"top": -1}, "top must be at least 0"),
        ({"G": np.array([[0, -1], [1, 0]])}, "0 -> 1 has the weight -1"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        tg.local_pagerank(**{"G": CLUB} | options)


def test_an_answer_that_outgrows_the_memory():
    scarce = mock.patch("trigraph.algorithms.ranking.local.available_memory", lambda: 1 << 20)
    with scarce, pytest.raises(MemoryError, match="pass a small top="):
        tg.local_pagerank(nx.star_graph(999), [0] * 2000, epsilon=1e-3, top=None)


def test_progress(capsys):
    with mock.patch("trigraph.algorithms.ranking.personalized.PATIENCE", 0):
        tg.local_pagerank(CLUB)
        assert not capsys.readouterr().err
        tg.local_pagerank(CLUB, progress=True)
    assert "/34" in capsys.readouterr().err


PAID = nx.DiGraph()
PAID.add_weighted_edges_from(
    [("z", "a", 3), ("z", "b", 1), ("b", "a", 2), ("a", "a", 1), ("a", "c", 4), ("d", "a", 0)]
)


@pytest.mark.parametrize("weight", ["weight", None])
def test_inflow_and_jumps_make_up_the_rank(target, weight):
    exact = dict(zip(PAID, converged(PAID, alpha=0.7, weight=weight), strict=True))
    out = PAID.out_degree(weight=weight)
    jumps = (0.3 + 0.7 * sum(exact[node] for node in PAID if not out[node])) / len(PAID)
    inflow = tg.rank_inflow(PAID, "a", alpha=0.7, weight=weight, **target.kw)
    assert (list(inflow), inflow.backend) == (list("zabd"), target.backend)
    assert abs(sum(inflow.values()) + jumps - exact["a"]) <= inflow.error_bound <= 1e-6
    assert inflow["z"] == pytest.approx(0.7 * exact["z"] * (0.75 if weight else 0.5), abs=1e-6)


@pytest.mark.parametrize("scale", [1, 4e307])
def test_inflow_from_given_ranks(device, scale):
    G = tg.Graph(nx.to_numpy_array(PAID) * scale, nodes=PAID, device=device)
    ranks = tg.pagerank(G, personalization={"z": 1})
    expected = {"z": 0.85 * 0.75 * ranks["z"], "a": 0.17 * ranks["a"], "b": 0.85 * ranks["b"]}
    for form in ranks, ranks.to_dict(), ranks.to_torch(), ranks.to_pandas()[::-1]:
        inflow = tg.rank_inflow(G, "a", form)
        assert (dict(inflow), inflow.error_bound) == (pytest.approx(expected), None)
    assert inflow.to_torch().device == G.device
    assert dict(tg.rank_inflow(G, "z", ranks)) == {}
    with pytest.raises(ValueError, match="'q' is not a node"):
        tg.rank_inflow(G, "q")


@pytest.mark.parametrize("rank", [tg.local_pagerank, tg.personalized_pagerank])
def test_inflow_refuses_a_ranking_that_was_cut(rank):
    G = tg.Graph.from_edges(["seed", "mid", "far"], ["mid", "end", "end"])
    for cut in {"top": 1}, {"among": ["end"]}, {"exclude": "neighbors"}:
        with pytest.raises(ValueError, match="ranks leaves out the in-neighbour"):
            tg.rank_inflow(G, "end", rank(G, ["seed"], **cut)[0])
    (whole,) = rank(G, ["seed"], top=4)  # It lacks only the node that the walk never reaches.
    expected = {"far": 0, "mid": pytest.approx(0.85 * whole["mid"])}
    assert dict(tg.rank_inflow(G, "end", whole)) == expected
