import math
import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import trigraph as tg
from benchmarks.timing import peak_gpu_bytes
from tests.algorithms.row_graphs import small_matrices, snap_matrix, with_rows
from tests.data import SNAP_CASES


def expected(A, k, scores=None, largest=True):
    """The indices, values and edge weights, each (n, k), by one lexicographic sort."""
    n = A.shape[0]
    values = A.data if scores is None else scores[A.indices]
    rows = np.repeat(np.arange(n), np.diff(A.indptr))
    order = np.lexsort((A.indices, -values if largest else values, rows))
    rank = np.arange(A.nnz) - A.indptr[rows]
    tables = np.full((n, k), -1), np.zeros((n, k), values.dtype), np.zeros((n, k))
    for table, column in zip(tables, (A.indices, values, A.data), strict=True):
        table[rows[rank < k], rank[rank < k]] = column[order][rank < k]
    return tables


def check(result, indices, values):
    np.testing.assert_array_equal(result.indices, indices, strict=True)
    np.testing.assert_array_equal(result.values, values)
    np.testing.assert_array_equal(result.counts, (indices >= 0).sum(1), strict=True)


def peak_host_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def total_degrees(A):
    return np.diff(A.indptr) + np.bincount(A.indices, minlength=A.shape[0])


@pytest.mark.parametrize("name", SNAP_CASES)
def test_snap(target, name):
    A = snap_matrix(name)
    G = tg.Graph(A, device=target.device)
    k = 3 if target.interpreted else 8
    check(tg.topk_neighbors(G, k, **target.kw), *expected(A, k)[:2])
    result = tg.topk_neighbors(G, k, by="degree", direction="in", **target.kw)
    check(result, *expected(A.T.tocsr(), k, total_degrees(A))[:2])


@given(
    A=small_matrices(lowest=0),
    k=st.integers(0, 10),
    by=st.sampled_from(["weight", "degree", "scores"]),
    direction=st.sampled_from(["out", "in"]),
    largest=st.booleans(),
    mass=st.sampled_from([None, 0.25, 0.5, 1]),
    threshold=st.sampled_from([0, 2, None]),
)
@settings(max_examples=60)
def test_any_request(target, A, k, by, direction, largest, mass, threshold):
    n = A.shape[0]
    scores = {"weight": None, "degree": total_degrees(A), "scores": np.arange(n) % 3 - 1.5}[by]
    rows = A if direction == "out" else A.T.tocsr()
    indices, values, weights = expected(rows, k, scores, largest)
    if mass is not None:
        reached = weights.cumsum(1)[:, :-1] >= mass * rows.sum(1)[:, None]
        indices[:, 1:][reached], values[:, 1:][reached] = -1, 0
    result = tg.topk_neighbors(
        A, k, by=scores if by == "scores" else by, direction=direction, largest=largest, mass=mass,
        hub_threshold=threshold, **target.kw,
    )  # fmt: skip
    check(result, indices, values)

    pairs = [(i, int(j)) for i in range(n) for j in indices[i] if j >= 0]
    pairs = pairs if direction == "out" else [(j, i) for i, j in pairs]
    pruned = result.to_graph().to_scipy().tocoo()
    assert pruned.shape == A.shape
    assert list(zip(pruned.row, pruned.col, pruned.data, strict=True)) == [
        (i, j, A[i, j]) for i, j in sorted(pairs)
    ]


def test_k_above_the_degree_and_ties(target):
    G = tg.Graph.from_edges([0, 0, 0], [1, 2, 3], [5, 5, 7])
    assert tg.topk_neighbors(G, 2, **target.kw).indices[0].tolist() == [3, 1]
    assert tg.topk_neighbors(G, 4, **target.kw).indices[0].tolist() == [3, 1, 2, -1]
    assert tg.topk_neighbors(G, 10**12, **target.kw)[0] == [(3, 7), (1, 5), (2, 5)]


@pytest.mark.parametrize("threshold", [None, 4095, math.inf])
def test_rows_around_the_hub_threshold(target, threshold):
    A = with_rows([4095, 4096, 0, 4097, 9000], np.float32)
    result = tg.topk_neighbors(A, 4, hub_threshold=threshold, **target.kw)
    check(result, *expected(A, 4)[:2])
    assert result.values.dtype == np.float32


@pytest.mark.slow
def test_a_star_with_five_million_leaves(target):
    leaves = 5_000_000
    weights = np.random.default_rng(0).integers(1, 1000, leaves).astype(np.float32)
    weights[[17, 2_500_000, leaves - 1]] = 2000, 3000, 2000
    indptr = np.full(leaves + 2, leaves)
    indptr[0] = 0
    A = sp.csr_array((weights, np.arange(1, leaves + 1), indptr), shape=(leaves + 1,) * 2)
    G, total = tg.Graph(A, device=target.device), weights.sum(dtype=float)
    result = tg.topk_neighbors(G, 3, **target.kw)
    assert result[0] == [(2_500_001, 3000), (18, 2000), (leaves, 2000)]
    assert result[leaves] == []
    assert tg.degree(G, "out", "weight", **target.kw)[0] == total
    normalized = tg.row_normalize(G, **target.kw).to_scipy().data
    np.testing.assert_allclose(normalized, weights / total, rtol=1e-7)


def test_without_weights_the_first_neighbours_win(target):
    G = tg.Graph(with_rows([300, 2]))
    for threshold in None, 10:
        result = tg.topk_neighbors(G, 3, weight=None, hub_threshold=threshold, **target.kw)
        assert (result[0], result[1]) == ([(0, 1), (1, 1), (2, 1)], [(0, 1), (1, 1)])
    assert not result.to_graph().weighted
    assert tg.topk_neighbors(G, 9, weight=None, mass=0.02, **target.kw).counts[0] == 6


def test_mass_is_not_decided_by_rounding_or_overflow(target):
    for weight in 0.1, 1e308:
        G = tg.Graph.from_edges([0] * 10, range(1, 11), [weight] * 10)
        counts = [
            tg.topk_neighbors(G, 10, mass=i / 10, **target.kw).counts[0] for i in range(1, 11)
        ]
        assert counts == list(range(1, 11))


def test_labels_and_conversions(device):
    graph = nx.Graph([("a", ("b", 1), {"cost": 2}), ("a", 2**60, {"cost": 3})])
    graph.add_node(0.5)
    result = tg.topk_neighbors(graph, 3, weight="cost", device=device)
    lists = {"a": [(2**60, 3), (("b", 1), 2)], ("b", 1): [("a", 2)], 2**60: [("a", 3)], 0.5: []}
    assert dict(result) == result.to_dict() == pickle.loads(pickle.dumps(result)).to_dict() == lists
    assert (len(result), "a" in result, "z" in result) == (4, True, False)
    with pytest.raises(KeyError):
        result["z"]
    with pytest.raises(ValueError, match="read-only"):
        result.indices[0] = 0
    assert result.to_pandas().to_numpy().tolist() == [
        [node, other, rank, value]
        for node, pairs in lists.items()
        for rank, (other, value) in enumerate(pairs, 1)
    ]
    tensors = result.to_torch()
    assert {tensor.device.type for tensor in tensors} == {device}
    check(result, *(tensor.cpu().numpy() for tensor in tensors[:2]))
    assert tensors.counts.tolist() == [2, 1, 1, 0]
    assert nx.utils.graphs_equal(result.to_graph().to_networkx(), graph.to_directed())


def test_node_scores_in_any_form(target):
    G = tg.Graph(nx.karate_club_graph(), device=target.device)
    ranks = tg.pagerank(G)
    wanted = expected(G.to_scipy(), 3, ranks.to_numpy())[:2]
    for by in ranks, ranks.to_dict(), ranks.to_pandas(), ranks.to_torch(), list(ranks.values()):
        check(tg.topk_neighbors(G, 3, by=by, **target.kw), *wanted)
    assert tg.topk_neighbors(G, 2, by={8: 1}, **target.kw)[0] == [(8, 1), (1, 0)]


def test_parallel_edges_stay_parallel():
    pruned = tg.topk_neighbors(nx.MultiDiGraph([(0, 1), (0, 2), (0, 2)]), 1).to_graph()
    assert list(pruned.to_networkx().edges()) == [(0, 2), (0, 2)]


def test_without_nodes_or_edges(target):
    for n in 0, 3:
        result = tg.topk_neighbors(nx.empty_graph(n), 2, mass=0.5, **target.kw)
        check(result, np.full((n, 2), -1), np.zeros((n, 2)))
        assert (result.to_graph().num_nodes, len(result.to_pandas())) == (n, 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": -1}, ValueError, "k must be at least 0"),
        ({"k": 1.5}, TypeError, "k must be an integer"),
        ({"by": "cost"}, ValueError, "pass weight='cost'"),
        ({"by": [1, 2, 3]}, ValueError, "each of the 2 nodes"),
        ({"by": torch.tensor([1, math.nan])}, ValueError, "finite"),
        ({"direction": "total"}, ValueError, "'out' or 'in'"),
        ({"mass": 0}, ValueError, "above 0 and at most 1"),
        ({"mass": 90}, ValueError, "above 0 and at most 1"),
        ({"mass": 0.5}, ValueError, "'a' -> 'b' has the weight -1"),
    ],
)
def test_refuses_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        tg.topk_neighbors(tg.Graph.from_edges(["a"], ["b"], [-1.0]), **{"k": 1} | options)


def test_a_huge_k_costs_nothing_until_the_padded_arrays_are_read():
    best = tg.topk_neighbors(tg.Graph.from_edges([0], [1], device="cpu"), 2**50)
    assert best[0] == [(1, 1.0)]
    with pytest.raises(MemoryError):
        _ = best.indices


@pytest.mark.parametrize("by", ["weight", "degree"])
@pytest.mark.parametrize(("k", "mass"), [(40, None), (400, None), (400, 0.5)])
@pytest.mark.parametrize("lengths", [[300, 0, 1, 4, 5, 17, 70, 2], [45, 39] * 20], ids=len)
def test_long_lists(target, lengths, k, mass, by):
    A = with_rows(lengths)
    indices, values, weights = expected(A, k, None if by == "weight" else total_degrees(A))
    if mass is not None:
        reached = weights.cumsum(1)[:, :-1] >= mass * A.sum(1)[:, None]
        indices[:, 1:][reached], values[:, 1:][reached] = -1, 0
    result = tg.topk_neighbors(A, k, by=by, mass=mass, **target.kw)
    kept = indices >= 0
    lists = {
        i: list(zip(indices[i, row], values[i, row], strict=True)) for i, row in enumerate(kept)
    }
    assert dict(result) == pickle.loads(pickle.dumps(result)).to_dict() == lists
    check(result, indices, values)
    check(result, *(tensor.cpu().numpy() for tensor in result.to_torch()[:2]))
    table, (rows, slots) = result.to_pandas(), kept.nonzero()
    np.testing.assert_array_equal(table.T, [rows, indices[kept], slots + 1, values[kept]])
    assert result.to_graph().to_scipy().sum() == weights[kept].sum()


@pytest.mark.parametrize(("mass", "count"), [(None, 50_000), (0.001, 50)])
def test_memory_follows_the_answer(target, mass, count):
    star = tg.Graph.from_edges([0] * 50_000, range(1, 50_001), device=target.device)

    def call():
        best = tg.topk_neighbors(star, 50_000, mass=mass, **target.kw)
        assert len(best[0]) == best.counts.sum() == len(best.to_pandas()) == count
        assert best.to_graph().num_edges == count
        return best

    assert len(pickle.dumps(call())) < len(pickle.dumps(star)) + 8 * 50_001 + 12 * count + 1000
    if target.device == "cuda":
        assert peak_gpu_bytes(call)[0] < 20e6
    else:
        assert peak_host_bytes(call) < 20e6
