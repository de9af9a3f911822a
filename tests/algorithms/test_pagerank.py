"""Answers and arguments, on small graphs."""

import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import trigraph as tg
from tests.algorithms.oracles import assert_certified, converged, solved
from tests.internals import without_one_launch
from tests.kernels.variants import compiled_for_gpus

TRIANGLE = [(0, 1), (1, 2), (2, 0), (2, 1)]


def digraph(edges):
    graph = nx.DiGraph()
    graph.add_nodes_from(sorted({node for edge in edges for node in edge[:2]}))
    graph.add_edges_from((u, v, {"weight": w[0]} if w else {}) for u, v, *w in edges)
    return graph


@pytest.mark.parametrize(
    ("edges", "personalization", "expected"),
    [
        (
            [(0, 1), (0, 2), (1, 2), (2, 3)],
            None,
            [0.120451996, 0.171644094, 0.317541575, 0.390362335],
        ),
        ([(0, 1), (1, 2), (3, 1)], {0: 1}, [0.388726919, 0.330417881, 0.280855199, 0]),
        (TRIANGLE, {0: 3, 2: 1}, [0.264697569, 0.377190503, 0.358111928]),
        ([(0, 1, 0), (1, 2, 2), (2, 0, 1)], None, [0.474412172, 0.184416782, 0.341171047]),
    ],
    ids=["dangling", "dangling follows the jumps", "partial personalization", "zero out-weight"],
)
def test_known_answers(target, edges, personalization, expected):
    ranks = tg.pagerank(digraph(edges), personalization=personalization, tol=1e-10, **target.kw)
    np.testing.assert_allclose(ranks, expected, rtol=0, atol=1e-9)
    assert ranks.backend == target.backend
    assert ranks.to_torch().device.type == target.device


def test_accuracy_does_not_loosen_with_size(target):
    n = 20_000
    graph = tg.Graph.from_edges(range(4), range(1, 5), nodes=range(n))
    ranks = tg.pagerank(graph, tol=1e-11, **target.kw).to_numpy()
    expected = [0.999634, 1.849323, 2.571559, 3.185459, 3.707275]
    np.testing.assert_allclose(n * ranks[:5], expected, rtol=0, atol=1e-6)


def test_nothing_to_rank(target):
    empty = tg.pagerank(nx.DiGraph(), **target.kw)
    assert (empty, empty.top(3), empty.error_bound, empty.passes) == ({}, [], 0, 0)
    assert tg.pagerank(nx.empty_graph(["only"]), **target.kw) == {"only": 1}
    assert tg.pagerank(nx.empty_graph(4), **target.kw) == pytest.approx(
        dict.fromkeys(range(4), 0.25)
    )


@st.composite
def problems(draw):
    n = draw(st.integers(1, 9))
    node = st.integers(0, n - 1)
    weight = st.sampled_from([0, 1, 1, 2.5, 1e-9, 1e9]) if draw(st.booleans()) else st.just(1)
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))()
    graph.add_nodes_from(range(n))
    graph.add_weighted_edges_from(draw(st.lists(st.tuples(node, node, weight), max_size=25)))
    vector = st.none() | st.dictionaries(node, st.floats(0.01, 100), min_size=1)
    options = {name: draw(vector) for name in ("personalization", "dangling", "nstart")}
    options["weight"] = draw(st.sampled_from(["weight", None]))
    return graph, options | {"alpha": draw(st.sampled_from([0, 0.3, 0.85]))}


def test_any_small_graph(target):
    @given(problems(), st.sampled_from([1e-3, 1e-6, 1e-12]), st.sampled_from([None, 1]))
    @settings(max_examples=8 if target.interpreted else 150)
    def check(problem, tol, threshold):
        graph, options = problem
        jump, sink = (
            options[name] and [options[name].get(node, 0) for node in graph]
            for name in ("personalization", "dangling")
        )
        matrix = nx.to_numpy_array(graph, weight=options["weight"])
        exact = solved(matrix, options["alpha"], jump, sink)
        assert np.abs(converged(graph, **options) - exact).sum() < 1e-13
        ranks = tg.pagerank(graph, tol=tol, hub_threshold=threshold, **options, **target.kw)
        assert_certified(ranks, exact, tol)

    check()


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e-30, 1e30, 5e307])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the interpreter's NumPy
def test_weights_of_any_magnitude(target, scale):
    matrix = np.array([[0, 1, 3, 2], [2, 0, 1, 0], [0, 0, 0, 0], [1, 1, 0, 1.0]])
    rows = np.array([[scale], [1], [1], [scale]])
    ranks = tg.pagerank(matrix * rows, personalization=matrix[0] * scale, **target.kw)
    assert_certified(ranks, solved(matrix, jump=matrix[0]), 1e-6)


def test_float32_weights_are_taken_exactly(target):
    matrix = np.random.default_rng(0).random((30, 30), np.float32)
    assert_certified(tg.pagerank(matrix, tol=1e-12, **target.kw), solved(matrix), 1e-12)


def test_same_bits_and_no_kept_result(target):
    graph = tg.datasets.rmat(7, device=target.device)
    first, second = (tg.pagerank(graph, hub_threshold=20, **target.kw) for _ in range(2))
    assert first.to_numpy().tobytes() == second.to_numpy().tobytes()
    assert first.passes == second.passes > 3


def test_compiles_and_fits(triton_target):
    with without_one_launch(), compiled_for_gpus("gpu.spmv", "gpu.vectors"):
        tg.pagerank(digraph([(0, 1, 2), (1, 0, 1), (1, 2, 3)]), tol=0.1, **triton_target.kw)
        tg.pagerank(digraph(TRIANGLE), personalization={0: 1}, tol=1e-7, **triton_target.kw)


def test_arguments_are_in_networkx_order():
    graph = digraph([(0, 1, 5), (0, 2, 1), (2, 0, 1), (2, 3, 1)])
    arguments = 0.7, {0: 1, 3: 2}, 500, 1e-13, {1: 1}, None, {2: 1}
    assert tg.pagerank(graph, *arguments).to_dict() == pytest.approx(nx.pagerank(graph, *arguments))


def test_vectors_may_be_mappings_or_arrays():
    graph = tg.Graph.from_edges(list("abcc"), list("bcab"))
    expected = tg.pagerank(graph, personalization={"a": 3, "c": 1})
    series = pd.Series({"c": 1, "a": 3})
    for given_ in [3, 0, 1], np.array([3, 0, 1], np.uint8), torch.tensor([3.0, 0, 1]), series:
        assert tg.pagerank(graph, personalization=given_) == expected


def test_a_good_start_saves_passes():
    graph = tg.Graph(nx.karate_club_graph())
    assert tg.pagerank(graph, nstart=tg.pagerank(graph, tol=1e-9)).passes == 1


@pytest.mark.parametrize("name", ["personalization", "nstart", "dangling"])
def test_bad_vectors(name):
    graph = digraph(TRIANGLE)
    for vector, message in [
        ({9: 1}, "not nodes: 9"),
        ({0: -1, 1: 2}, "must not be negative, but is -1.0 for the node 0"),
        ({0: math.nan}, "must be finite"),
        ({0: 0}, "sums to 0"),
        ({}, "sums to 0"),
        ([1, 2], r"each of the 3 nodes, but has the shape \(2,\)"),
    ]:
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            tg.pagerank(graph, **{name: vector})
    with pytest.raises(TypeError, match=name):
        tg.pagerank(graph, **{name: {0: "1"}})
    with pytest.warns(UserWarning, match="ignored: 'x'") as caught:
        ranks = tg.pagerank(graph, **{name: {0: 1, "x": 5}})
    assert caught[0].filename == __file__
    assert ranks == tg.pagerank(graph, **{name: {0: 1}})


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        *(("alpha", alpha, ValueError) for alpha in (1, -0.1, 1.5, math.nan)),
        *(("tol", tol, ValueError) for tol in (0, -1e-6, math.nan)),
        ("alpha", "0.85", TypeError),
        ("max_iter", -1, ValueError),
        ("max_iter", 2.5, TypeError),
        ("backend", "cuda", ValueError),
        ("device", "gpu", ValueError),
        ("hub_threshold", -1, ValueError),
    ],
)
def test_bad_scalars(name, value, error):
    with pytest.raises(error, match=name):
        tg.pagerank(digraph(TRIANGLE), **{name: value})


def test_negative_weights_name_the_edge_and_a_way_out():
    graph = tg.Graph.from_edges(["a", "b"], ["b", "c"], [1, -2])
    with pytest.raises(ValueError, match=r"'b' -> 'c' has the weight -2.0.*weight=None"):
        tg.pagerank(graph)
    assert tg.pagerank(graph, weight=None) == tg.pagerank(nx.path_graph("abc", nx.DiGraph))


def test_weight_names_on_a_built_graph():
    source = nx.DiGraph([(0, 1, {"cost": 3}), (0, 2, {"cost": 1}), (1, 0)])
    graph = tg.Graph(source, weight="cost")
    expected = tg.pagerank(source, weight="cost")
    assert tg.pagerank(graph) == tg.pagerank(graph, weight="cost") == expected
    assert tg.pagerank(graph, weight=None) == tg.pagerank(source) != expected
    for other in graph, sp.eye_array(2):
        with pytest.raises(ValueError, match="no weights named 'price'"):
            tg.pagerank(other, weight="price")


@pytest.mark.parametrize("max_iter", [0, 1, 2, 5, 9, 12])
def test_running_out_of_passes_keeps_the_last_iterate(max_iter):
    graph = nx.karate_club_graph()
    with pytest.raises(tg.ConvergenceError, match=f"max_iter={max_iter}") as caught:
        tg.pagerank(graph, max_iter=max_iter, personalization={0: 1})
    result = pickle.loads(pickle.dumps(caught.value)).result
    assert result.passes == max_iter
    assert result.error_bound > 1e-6
    assert_certified(result, converged(graph, personalization={0: 1}), 20)


@pytest.mark.parametrize(("alpha", "tol"), [(0.85, 1e-15), (0.85, 1e-300), (0.999, 1e-12)])
def test_a_tolerance_beyond_float64(alpha, tol):
    graph = nx.karate_club_graph()
    with pytest.raises(tg.ConvergenceError, match="float64 cannot certify") as caught:
        tg.pagerank(graph, alpha, tol=tol)
    assert_certified(
        caught.value.result, solved(nx.to_numpy_array(graph), alpha), 1e-13 / (1 - alpha)
    )


def test_every_tolerance_near_the_limit_ends():
    graph = tg.Graph(nx.karate_club_graph())
    outcomes = []
    for tol in np.geomspace(2e-14, 2e-13, 150):
        try:
            outcomes.append(tg.pagerank(graph, tol=tol).error_bound <= tol)
        except tg.ConvergenceError:
            outcomes.append(None)
    assert set(outcomes) == {None, True}


@pytest.mark.parametrize("alpha", [0, 1e-9, 1e-6])
def test_a_tiny_alpha_certifies_a_tight_tol(alpha):
    graph = nx.path_graph(3)
    ranks = tg.pagerank(graph, alpha, max_iter=100, tol=1e-12)
    assert_certified(ranks, converged(graph, alpha=alpha), 1e-12)
