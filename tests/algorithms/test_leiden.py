"""Leiden and Louvain: what they find, what they promise, and what they refuse."""

import _thread
import itertools
import pickle
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import trigraph as tg
from tests.algorithms.test_modularity import LOOPED_TRIANGLES, small_graphs
from tests.data import SNAP, snap_edges
from tests.internals import resized

both = pytest.mark.parametrize("find", [tg.leiden, tg.louvain])


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def is_connected(G, partition):
    """Whether the edges inside the communities leave one component for each."""
    A, groups = tg.Graph(G).to_scipy().tocoo(), partition.to_numpy()
    inside = groups[A.row] == groups[A.col]
    kept = sp.coo_array((np.ones(inside.sum()), (A.row[inside], A.col[inside])), A.shape)
    return connected_components(kept, directed=False)[0] == partition.count


def planted(blocks, size, directed, weighted):
    """Shuffled blocks. Each node draws 12 edges inside its own, and 3 that go anywhere."""
    rng, n = np.random.default_rng(0), blocks * size
    sources = np.arange(n).repeat(15)
    near = sources // size * size + rng.integers(size, size=len(sources))
    targets = np.where(np.arange(len(sources)) % 15 < 12, near, rng.integers(n, size=len(sources)))
    order, weights = rng.permutation(n), rng.uniform(0.5, 2, len(sources)) if weighted else None
    G = tg.Graph.from_edges(
        order[sources], order[targets], weights, directed=directed, duplicates="max", device="cpu"
    )
    return G, {frozenset(block) for block in order.reshape(blocks, size).tolist()}


def as_sets(partition):
    return set(map(frozenset, partition.to_sets()))


def test_the_karate_club_reaches_its_optimum():
    G = tg.Graph(nx.karate_club_graph())
    found = [round(tg.leiden(G, seed=seed, weight=None).modularity, 4) for seed in range(20)]
    assert found[0] == max(found) == 0.4198
    assert found.count(0.4198) >= 18
    assert round(tg.louvain(G, weight=None).modularity, 4) == 0.4198
    assert round(tg.leiden(G).modularity, 4) == 0.4449


@both
@pytest.mark.parametrize(("directed", "weighted"), list(itertools.product([False, True], repeat=2)))
def test_planted_blocks_are_recovered(find, directed, weighted, device):
    G, blocks = planted(40, 100, directed, weighted)
    found = find(G.to(device))
    assert (as_sets(found), found.backend) == (blocks, "numba")
    assert found.modularity == tg.modularity(G, blocks)


@both
@given(G=small_graphs(), resolution=st.sampled_from([0, 0.5, 1, 3]), seed=st.integers(0, 2**70))
def test_any_graph(find, G, resolution, seed):
    found = find(G, resolution=resolution, seed=seed)
    sets = found.to_sets()
    value = nx.community.modularity(G, sets, resolution=resolution)
    assert found.modularity == pytest.approx(value, abs=1e-12)
    assert is_connected(G, found)
    assert value >= nx.community.modularity(G, [{v} for v in G], resolution=resolution) - 1e-12
    # No node would rather be in a neighbour's community.
    for node, other in G.to_undirected().to_directed().edges():
        moved = [group - {node} | ({node} if other in group else set()) for group in sets]
        assert nx.community.modularity(G, moved, resolution=resolution) <= value + 1e-3


@both
def test_direction_counts(find):
    """Trying all partitions shows that the best one differs once direction is dropped."""
    D = nx.DiGraph([(0, 1), (0, 2), (0, 3), (1, 4), (2, 1), (3, 4), (5, 0), (5, 2), (5, 4)])
    named = itertools.product([0], *[range(3)] * 5)
    every = [[{v for v in range(6) if groups[v] == g} for g in range(3)] for groups in named]
    best = max(nx.community.modularity(D, sets) for sets in every)
    assert max(find(D, seed=seed).modularity for seed in range(5)) == pytest.approx(best)


@both
def test_weights_and_resolution_count(find):
    G = nx.cycle_graph(4)
    nx.set_edge_attributes(G, {(0, 1): 9, (2, 3): 9}, "weight")
    nx.set_edge_attributes(G, {(1, 2): 9, (0, 3): 9}, "calls")
    assert find(G).to_sets() == [{0, 1}, {2, 3}]
    assert find(G, weight="calls").to_sets() == [{0, 3}, {1, 2}]
    G = nx.disjoint_union(nx.ring_of_cliques(6, 5), nx.path_graph(700))
    assert find(G, resolution=0).sizes.tolist() == [700, 30]
    assert find(G, resolution=1e300).count == 730
    assert find(G, resolution=0.3).count < find(G).count < find(G, resolution=3).count


@both
@pytest.mark.parametrize("scale", [2.0**-1070, 2.0**-200, 2.0**200, 2.0**1019])
def test_the_unit_of_the_weights_changes_nothing(find, scale):
    A = nx.to_scipy_sparse_array(nx.karate_club_graph(), dtype=float)
    found, usual = find(A * scale), find(A)
    assert (found.to_sets(), found.modularity) == (usual.to_sets(), usual.modularity)


@both
def test_cases_that_other_libraries_got_wrong(find):
    assert find(nx.Graph([("p", "q", {"weight": 3})])).count == 1
    found = find(LOOPED_TRIANGLES)
    assert (found.to_sets(), found.modularity) == ([{0, 1, 2}, {3, 4, 5}], 0.3671875)
    G = tg.Graph(nx.graph_atlas(674))
    assert all(find(G, seed=seed).modularity >= 0 for seed in range(100))


@both
def test_nodes_without_weight_stay_alone(find):
    assert (find(nx.Graph()).count, find(nx.Graph()).modularity) == (0, 0)
    assert (find(nx.empty_graph(3)).count, find(nx.empty_graph(3)).modularity) == (3, 0)
    assert find(nx.Graph([(0, 1, {"weight": 0})])).count == 2
    assert find(nx.Graph([(0, 0), (1, 1)])).modularity == 0.5
    G = nx.empty_graph(7)
    G.add_weighted_edges_from([(0, 1, 0), (1, 2, 0), (2, 3, 1), (5, 6, 1)])
    assert find(G).to_sets() == [{2, 3}, {5, 6}, {0}, {1}, {4}]


@both
def test_hubs_and_cliques(find):
    star = tg.Graph.from_edges(np.zeros(70_000, int), np.arange(1, 70_001), directed=False)
    assert find(star).count == 1
    assert find(np.ones((300, 300)) - np.eye(300)).count == 1


@both
@pytest.mark.parametrize("kind", ["skewed", "grid", "weighted"])
def test_the_seed_alone_decides(find, kind):
    G = {
        "skewed": lambda: tg.datasets.rmat(14, 8, device="cpu"),
        "grid": lambda: tg.datasets.grid(280, keep=0.7, device="cpu"),
        "weighted": lambda: planted(2000, 4, False, True)[0],
    }[kind]()
    with threads(1):
        first = find(G, seed=1)
    assert is_connected(G, first)
    assert not np.array_equal(first, find(G, seed=2))
    with threads(5), resized("labels with their own slots", 0):
        again = find(G, seed=1)
    with threads(2), ThreadPoolExecutor(2) as callers:
        others = list(callers.map(lambda _: find(G, seed=1), range(2)))
    for other in again, *others:
        assert np.array_equal(other, first)
        assert other.modularity == first.modularity


@pytest.mark.parametrize("file", SNAP)
def test_real_communities_are_connected(file):
    G = tg.Graph.from_edges(*snap_edges(file), directed=SNAP[file], device="cpu")
    assert is_connected(G, found := tg.leiden(G))
    # What igraph's Leiden finds on the undirected ones.
    known = {"ca-GrQc": 0.8664, "facebook_combined": 0.8358, "email-Enron": 0.6226}
    assert found.modularity >= 0.99 * known.get(file.partition(".")[0], 0.2)


@pytest.mark.parametrize("directed", [False, True])
def test_memory_follows_the_graph(directed):
    G = tg.datasets.rmat(15, device="cpu") if directed else tg.datasets.grid(400, 0.7, device="cpu")
    tg.leiden(LOOPED_TRIANGLES)
    size = 8 * G.num_nodes + 4 * G.to_scipy().nnz
    with threads(2):
        tracemalloc.start()
        tg.leiden(G)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * size


def test_an_interrupt_ends_the_search_and_harms_no_later_one():
    G = tg.datasets.grid(400, device="cpu")
    start, expected = time.perf_counter(), tg.leiden(G)
    timer = threading.Timer(min(time.perf_counter() - start, 0.2) / 4, _thread.interrupt_main)

    def search_until_interrupted():
        timer.start()
        for _ in range(1000):
            tg.leiden(G)

    with pytest.raises(KeyboardInterrupt):
        search_until_interrupted()
    assert np.array_equal(tg.leiden(G), expected)


@both
def test_the_result(find):
    found = find(nx.relabel_nodes(LOOPED_TRIANGLES, dict(enumerate("abcdef"))))
    assert dict(found) == {"a": 0, "b": 0, "c": 0, "d": 1, "e": 1, "f": 1}
    assert find.__name__ in repr(found)
    assert pickle.loads(pickle.dumps(found)).modularity == 0.3671875


@both
def test_refusals(find):
    G = nx.Graph([("a", "b", {"weight": 1}), ("b", "c", {"weight": -2})])
    with pytest.raises(ValueError, match=r"'b' -- 'c' has the weight -2"):
        find(G)
    assert find(G, weight=None).count == 1
    for name, value, error in [
        ("resolution", -1, ValueError),
        ("resolution", np.nan, ValueError),
        ("resolution", "1", TypeError),
        ("seed", -1, ValueError),
        ("seed", 0.5, TypeError),
    ]:
        with pytest.raises(error, match=name):
            find(LOOPED_TRIANGLES, **{name: value})
    with pytest.raises(RuntimeError, match="each move depends on those before it"):
        find(LOOPED_TRIANGLES, backend="triton")


@pytest.mark.parametrize(("op", "steps"), [("leiden", 2), ("louvain", 1), ("modularity", 1)])
def test_explain(op, steps, device):
    plan = tg.explain(tg.Graph(LOOPED_TRIANGLES, device=device), op)
    assert (plan.backend, plan.tile_rows, str(plan).count("6 rows, 15 edges")) == (
        "numba",
        6,
        steps,
    )
