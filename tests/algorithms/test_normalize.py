import math

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import trigraph as tg
from tests.algorithms.row_graphs import small_matrices, snap_matrix, with_rows
from tests.data import SNAP, SNAP_CASES

NORMS = "l1", "l2", "max", "softmax", "sym"


def expected(A, norm):
    n, w = A.shape[0], A.data.astype(float)
    rows = np.repeat(np.arange(n), np.diff(A.indptr))

    def sums(terms, of=rows):
        return np.bincount(of, terms, n)[of]

    def peaks(terms):
        largest = np.full(n, -np.inf)
        np.maximum.at(largest, rows, terms)
        return largest[rows]

    if norm == "softmax":
        w = np.exp(w - peaks(w))
    if norm == "sym":
        size = np.sqrt(sums(w) * sums(w, A.indices))
    else:
        size = {"l2": np.sqrt(sums(w * w)), "max": peaks(abs(w))}.get(norm, sums(abs(w)))
    return w / np.where(size == 0, 1, size)


def check(target, A, norm, G=None, **options):
    result = tg.row_normalize(A if G is None else G, norm, **target.kw, **options)
    assert (result.directed, result.weighted, result.device.type) == (True, True, target.device)
    B = result.to_scipy()
    np.testing.assert_array_equal(B.indptr, A.indptr)
    np.testing.assert_array_equal(B.indices, A.indices)
    rtol, atol = (1e-5, 1e-37) if A.dtype == np.float32 else (1e-12, 1e-300)
    np.testing.assert_allclose(B.data, expected(A, norm), rtol=rtol, atol=atol)
    return B


@pytest.mark.parametrize("name", SNAP_CASES)
def test_snap(target, name):
    A = snap_matrix(name)
    G = tg.Graph(A, directed=SNAP[name], device=target.device)
    for norm in NORMS:
        check(target, A, norm, G)


@settings(max_examples=25)
@given(A=small_matrices(), norm=st.sampled_from(NORMS), threshold=st.sampled_from([0, 2, None]))
def test_any_small_matrix(target, A, norm, threshold):
    check(target, abs(A) if norm == "sym" else A, norm, hub_threshold=threshold)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_around_the_hub_threshold(target, norm, dtype):
    A = with_rows([4095, 4096, 0, 4097, 9000, 3, 20, 100], dtype)
    for threshold in None, 4095, math.inf:
        assert check(target, A, norm, hub_threshold=threshold).dtype == dtype


def test_a_row_that_sums_to_zero(target):
    G = tg.Graph.from_edges([0, 1], [1, 2], [0, 2])
    for norm in "l1", "l2", "max", "sym":
        assert tg.row_normalize(G, norm, **target.kw).to_scipy().data == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("dtype", "unit"),
    [(np.float32, 2.0**125), (np.float32, 2.0**-149), (float, 2.0**1021), (float, 2.0**-1074)],
)
def test_weights_at_the_ends_of_the_range(target, dtype, unit):
    A = sp.csr_array(np.array([[4.0, 4, 4], [0, 3, 4], [0, 0, 0]]))
    for norm in "l1", "l2", "max", "sym":
        scaled = sp.csr_array(((A.data * unit).astype(dtype), A.indices, A.indptr), A.shape)
        result = tg.row_normalize(scaled, norm, **target.kw).to_scipy()
        np.testing.assert_allclose(result.data, expected(A, norm), rtol=4 * np.finfo(dtype).eps)


def test_labels_loops_and_parallel_edges(target):
    graph = nx.MultiGraph([("a", "a"), ("a", "b"), ("a", "b"), ("b", "c")])
    graph.add_node("alone")
    result = tg.row_normalize(graph, **target.kw)
    assert (result.nodes, result.num_edges) == (list(graph), 7)
    wanted = np.array([[1, 2, 0, 0], [2, 0, 1, 0], [0, 3, 0, 0], [0, 0, 0, 0]]) / 3
    np.testing.assert_allclose(result.to_scipy().toarray(), wanted)


def test_weight_names(target):
    graph = nx.DiGraph([(0, 1, {"cost": 3}), (0, 2, {"cost": 1})])
    for weight, wanted in ("cost", [0.75, 0.25]), (None, [0.5, 0.5]):
        for G in graph, tg.Graph(graph, weight="cost"):
            result = tg.row_normalize(G, weight=weight, **target.kw)
            assert result.to_scipy().data.tolist() == wanted


def test_sym_of_an_undirected_graph_is_exactly_symmetric(target):
    graph = nx.karate_club_graph()
    result = tg.Graph(tg.row_normalize(graph, "sym", **target.kw).to_scipy(), directed=False)
    laplacian = nx.normalized_laplacian_matrix(graph).toarray()
    np.testing.assert_allclose(np.eye(34) - result.to_scipy(), laplacian, atol=1e-15)


def test_result_and_input_share_nothing():
    A = with_rows([3, 2])
    A.indices, before = A.indices.astype(np.int32), A.toarray()
    result = tg.row_normalize(A)
    np.testing.assert_array_equal(A.toarray(), before)
    wanted = result.to_scipy().toarray()
    A.indices[:], A.indptr[:], A.data[:] = 0, 0, 0
    np.testing.assert_array_equal(result.to_scipy().toarray(), wanted)


@pytest.mark.parametrize("norm", NORMS)
def test_without_nodes_or_edges(target, norm):
    for n in 0, 3:
        result = tg.row_normalize(nx.empty_graph(n), norm, **target.kw)
        assert (result.num_nodes, result.num_edges) == (n, 0)


def test_refuses_bad_arguments():
    G = tg.Graph.from_edges(["a"], ["b"], [-1.0])
    with pytest.raises(ValueError, match="'softmax' or 'sym', not 'l3'"):
        tg.row_normalize(G, "l3")
    with pytest.raises(ValueError, match=r"'a' -> 'b' has the weight -1\.0"):
        tg.row_normalize(G, "sym")
