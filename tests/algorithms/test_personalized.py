import itertools
import os
import pickle
import tracemalloc
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import breadth_first_order

import trigraph as tg
from benchmarks.timing import peak_gpu_bytes
from tests.algorithms.oracles import assert_certified, converged
from tests.data import snap_networkx
from tests.internals import resized
from tests.kernels.variants import compiled_for_gpus
from tests.watching import tracing

SMALL = nx.DiGraph(
    [("a", "b"), ("a", "c"), ("b", "c"), ("c", "d"), ("d", (1, 2)), ("d", "a"), ("e", "a")]
)
SEEDS = ["a", ["b", "e", "b"], {"a": 3, "d": 1, "e": 0}, (1, 2), ("c", "d")]
JUMPS = [{"a": 1}, {"b": 1, "e": 1}, {"a": 3, "d": 1}, {(1, 2): 1}, {"c": 1, "d": 1}]


@pytest.mark.parametrize("tol", [1e-6, 1e-12])
def test_every_kind_of_seed(target, tol):
    results = tg.personalized_pagerank(SMALL, SEEDS, tol=tol, hub_threshold=1, **target.kw)
    for scores, jump in zip(results, JUMPS, strict=True):
        assert (list(scores), scores.backend) == (list(SMALL), target.backend)
        assert_certified(scores, converged(SMALL, personalization=jump), tol)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wiki-Vote.txt.gz", "ca-GrQc.txt.gz"])
def test_snap_graphs(target, name):
    if target.interpreted:
        pytest.skip("too slow in the interpreter; it runs on a GPU")
    source = snap_networkx(name)
    rng = np.random.default_rng(0)
    nx.set_edge_attributes(source, {edge: rng.random() for edge in source.edges}, "weight")
    seeds, graph = rng.choice(list(source), 19), tg.Graph(source)
    exact = {i: converged(source, personalization={seeds[i]: 1}) for i in (0, 7, 15, 16, 18)}
    for tol in 1e-3, 1e-6, 1e-12:
        results = tg.personalized_pagerank(graph, seeds, tol=tol, **target.kw)
        assert max(scores.error_bound for scores in results) <= tol
        for i, vector in exact.items():
            assert_certified(results[i], vector, tol)


@pytest.mark.parametrize("exclude", [None, "seeds", "neighbors"])
@pytest.mark.parametrize("top", [None, 0, 2, 50])
def test_top_and_exclude(device, exclude, top):
    full = tg.personalized_pagerank(SMALL, SEEDS, device=device)
    results = tg.personalized_pagerank(SMALL, SEEDS, top=top, exclude=exclude, device=device)
    lines = []
    for query, jump in enumerate(JUMPS):
        seeds = {*jump, *(["e"] if query == 2 else [])}
        near = {node for seed in seeds for node in SMALL[seed]}
        gone = {None: set(), "seeds": seeds, "neighbors": seeds | near}[exclude]
        gone |= {node for node, rank in full[query].items() if top and not rank}
        best = [pair for pair in full[query].top(6) if pair[0] not in gone][:top]
        assert results[query].top(50) == best
        assert top is None or list(results[query].items()) == best
        lines += [[query, SEEDS[query], rank, *pair] for rank, pair in enumerate(best, 1)]
    table = results.to_pandas()
    assert list(table) == ["query", "seed", "rank", "node", "score"]
    assert table.to_numpy().tolist() == lines


def test_walks_that_finish_early_leave_the_block(device):
    """Fourteen seeds dangle, and are certified at once. The other two go round a cycle."""
    graph = nx.cycle_graph(30, nx.DiGraph)
    graph.add_nodes_from(seeds := list(range(30, 44)))
    seeds[3:3], seeds[9:9] = [7], [20]
    with resized("short pass", 0):
        rankings = tg.personalized_pagerank(graph, seeds, device=device)
    for seed, ranks in zip(seeds, rankings, strict=True):
        assert_certified(ranks, converged(graph, personalization={seed: 1}), 1e-6)


def test_is_a_sequence():
    results = tg.personalized_pagerank(nx.path_graph(5), torch.arange(3), top=2)
    assert (len(results), results[-1], results[1:]) == (3, results[2], [results[1], results[2]])
    assert list(pickle.loads(pickle.dumps(results))) == list(results)
    assert repr(results).startswith("<Rankings: 3 personalized PageRanks of the top 2")
    assert 0 < results.error_bound == max(scores.error_bound for scores in results) <= 1e-6
    for position in 3, -4:
        with pytest.raises(IndexError, match="there are 3 rankings"):
            results[position]
    with pytest.raises(TypeError, match="position in seeds, not by 'a'"):
        results["a"]
    assert len(tg.personalized_pagerank(nx.Graph(), []).to_pandas()) == 0


def test_chunks_fit_the_free_memory():
    graph, real = tg.datasets.rmat(13, 4, device="cpu"), os.sysconf
    singles = {seed: tg.pagerank(graph, personalization={seed: 1}) for seed in (0, 9, 17)}

    def peak(free):
        pages = {"SC_PHYS_PAGES": free // real("SC_PAGE_SIZE")}
        with mock.patch("os.sysconf", lambda name: pages.get(name) or real(name)):
            tg.personalized_pagerank(graph, range(18), top=3, backend="numba")  # It plans.
            with tracing():
                results = tg.personalized_pagerank(graph, range(18), top=3, backend="numba")
                taken = tracemalloc.get_traced_memory()[1]
        for seed, single in singles.items():
            for node, rank in results[seed].items():
                assert rank == pytest.approx(single[node], abs=2e-6)
            third = [*results[seed].values(), 0, 0][2]  # A seed may reach fewer nodes.
            assert third == pytest.approx(single.top(3)[-1][1], abs=2e-6)
        return taken

    ample, tight, least = 10**9, 2**23, 2**21
    peaks = {free: peak(free) for free in (ample, tight, least)}
    assert peaks[least] <= least
    assert peaks[least] < peaks[tight] <= min(tight, peaks[ample] / 2)
    assert peaks[ample] > tight


def test_full_vectors_that_cannot_fit_are_refused():
    with pytest.raises(MemoryError, match=r"need 8,388,608,000,000 bytes.*top="):
        tg.personalized_pagerank(tg.datasets.rmat(20, 0), np.zeros(10**6, int))


@pytest.mark.gpu
def test_memory_does_not_grow_with_the_seeds():
    graph = tg.datasets.rmat(14, device="cuda")
    few, _ = peak_gpu_bytes(lambda: tg.personalized_pagerank(graph, range(256), top=10))
    many, _ = peak_gpu_bytes(lambda: tg.personalized_pagerank(graph, range(10_000), top=10))
    assert many < 1.5 * few < 10_000 * 8 * graph.num_nodes


@pytest.mark.parametrize(
    ("seeds", "error", "message"),
    [
        (["a", "z"], ValueError, r"seeds\[1\] is 'z', which is not a node"),
        ([["a", 9]], ValueError, r"seeds\[0\] holds 9"),
        ([{"a": 1, "z": 1}], ValueError, "'z'"),
        ([(7, 8)], ValueError, r"neither is \(7, 8\)"),
        ([[]], ValueError, "no seed"),
        ([{"a": 0}], ValueError, "no seed with a positive weight"),
        ([{"a": -1}], ValueError, "weight -1"),
        ([{"a": float("nan")}], ValueError, "weight nan"),
        ("a", TypeError, r"pass \[seeds\]"),
        ({"a": 1}, TypeError, r"pass \[seeds\]"),
    ],
)
def test_bad_seeds_are_found_before_any_work(seeds, error, message):
    with pytest.raises(error, match=message):
        tg.personalized_pagerank(SMALL, seeds)
    if isinstance(seeds, list):
        # Solving the first chunk would end in a ConvergenceError.
        with pytest.raises(error):
            tg.personalized_pagerank(SMALL, ["a"] * 300 + seeds, tol=1e-17)


def test_node_views_and_arrow_columns_are_labels():
    wanted = list(tg.personalized_pagerank(SMALL, list(SMALL)))
    assert list(tg.personalized_pagerank(SMALL, SMALL.nodes)) == wanted
    wanted = list(tg.personalized_pagerank(SMALL, [["a", "b"]]))
    for seeds in [SMALL.subgraph("ab").nodes], pa.array([["a", "b"]]):
        assert list(tg.personalized_pagerank(SMALL, seeds)) == wanted


@pytest.mark.parametrize(
    ("seeds", "error", "message"),
    [
        (np.eye(5)[3:], ValueError, "one weight for each node"),
        (np.arange(5) > 2, ValueError, "not a mask"),
        ([torch.arange(5) > 2], ValueError, "not a mask"),
        (sp.eye_array(5, format="csr"), TypeError, "csr_array"),
        (pd.DataFrame([[3, 4]]), TypeError, "DataFrame"),
        (torch.tensor(3), TypeError, r"pass \[seeds\]"),
    ],
)
def test_vectors_and_tables_do_not_pass_for_the_nodes_0_and_1(seeds, error, message):
    with pytest.raises(error, match=message):
        tg.personalized_pagerank(nx.path_graph(5), seeds)


def test_changing_the_seeds_later_does_not_change_the_table():
    seeds = [["a"]]
    results = tg.personalized_pagerank(SMALL, seeds, top=1)
    seeds[0].append("b")
    assert results.to_pandas()["seed"].tolist() == [["a"]]


def test_other_bad_arguments():
    with pytest.raises(ValueError, match="exclude must be 'seeds' or 'neighbors'"):
        tg.personalized_pagerank(SMALL, ["a"], exclude="friends")
    with pytest.raises(ValueError, match="top must be at least 0"):
        tg.personalized_pagerank(SMALL, ["a"], top=-1)
    with pytest.raises(TypeError, match="progress must be True or False"):
        tg.personalized_pagerank(SMALL, ["a"], progress="no")
    with pytest.raises(tg.ConvergenceError, match="cannot certify") as caught:
        tg.personalized_pagerank(SMALL, ["a", "b"], tol=1e-17)
    assert_certified(caught.value.result[1], converged(SMALL, personalization={"b": 1}), 1e-12)


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(None, True, True), (None, False, False), (True, False, True), (False, True, False)],
)
def test_progress(capsys, monkeypatch, progress, terminal, shown):
    monkeypatch.setattr("tqdm.std.time", itertools.count(step=10).__next__)  # a long run
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    tg.personalized_pagerank(SMALL, SEEDS, progress=progress)
    printed = capsys.readouterr()
    assert (printed.out, "/5" in printed.err) == ("", shown)


def test_compiles_and_fits(triton_target):
    with compiled_for_gpus("gpu.spmm", "gpu.vectors"):
        tg.personalized_pagerank(SMALL, SEEDS[:4], tol=0.01, **triton_target.kw)


def test_unreachable_nodes_do_not_fill_the_top(target):
    graph = nx.Graph([("ann", "i1"), ("bob", "i2")])
    none = tg.personalized_pagerank(graph, ["ann"], top=2, exclude="neighbors", **target.kw)
    assert (none[0], len(none.to_pandas())) == ({}, 0)
    some = tg.personalized_pagerank(graph, ["ann", "i2"], top=3, **target.kw)
    assert [list(scores) for scores in some] == [["ann", "i1"], ["i2", "bob"]]
    assert some.to_pandas()["rank"].tolist() == [1, 2, 1, 2]
    assert tg.personalized_pagerank(graph, ["ann"], **target.kw)[0]["bob"] == 0


def test_a_large_top_holds_only_what_the_walk_can_reach(device):
    """Most nodes are sources or dangling, and the graph is large enough to have those peeled."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(0, 60_000, 300_000), rng.integers(50_000, 110_000, 300_000)
    graph = tg.Graph.from_edges(src, dst, nodes=np.arange(110_000), device=device)
    seeds = [0, 1, 50_000, 55_000, 59_999, 100_000]
    rankings = tg.personalized_pagerank(graph, seeds, top=110_000)
    for seed, scores in zip(seeds, rankings, strict=True):
        reached = breadth_first_order(graph.to_scipy(), seed, return_predecessors=False)
        assert seed in set(scores) <= set(reached.tolist())
