"""`Graph.from_edges`: labels, row order and the rules for repeats."""

import math
from datetime import date

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import trigraph as tg
from tests.data import snap_edges

from_edges = tg.Graph.from_edges


def dense(graph):
    return graph.to_scipy().toarray().tolist()


def assert_ranks(graph, expected):
    np.testing.assert_allclose(tg.pagerank(graph, tol=1e-10), expected, rtol=0, atol=1e-9)


def test_gaps_in_ids_are_no_nodes(device):
    graph = from_edges([10, 20, 50, 50], [20, 50, 10, 20], device=device)
    assert graph.nodes == [10, 20, 50]
    assert_ranks(graph, [0.214810627, 0.397399661, 0.387789712])


def test_repeated_edges(device):
    src, dst = [0, 0, 0, 1, 2], [1, 1, 2, 0, 0]
    once = from_edges(src, dst, device=device)
    assert (once.num_edges, once.weighted) == (4, False)
    assert_ranks(once, [0.486486486, 0.256756757, 0.256756757])
    counted = [0.486486486, 0.325675676, 0.187837838]
    assert_ranks(from_edges(src, dst, duplicates="sum", device=device), counted)
    assert_ranks(from_edges(src, dst, [1] * 5, device=device), counted)
    assert_ranks(tg.Graph(nx.MultiDiGraph(zip(src, dst, strict=True)), device=device), counted)


def test_an_undirected_self_loop_is_stored_once(device):
    graph = from_edges([0, 0, 1], [0, 1, 2], directed=False, device=device)
    assert dense(graph) == [[1, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert graph.num_edges == 3
    assert dict(graph.to_networkx().degree) == {0: 3, 1: 2, 2: 1}
    assert_ranks(graph, [0.381717730, 0.398794576, 0.219487695])


def test_both_directions_listed():
    graph = from_edges(*snap_edges("ca-GrQc.txt.gz"), directed=False)
    assert (graph.num_nodes, graph.num_edges, graph.to_scipy().max()) == (5242, 14_496, 1)


def test_the_two_directions_disagree(device):
    def build(weights, **options):
        return from_edges(["a", "b"], ["b", "a"], weights, directed=False, device=device, **options)

    assert dense(build([2, 2])) == [[0, 2], [2, 0]]
    with pytest.raises(ValueError, match=r"'a' -- 'b'.*2.0 and 5.0.*duplicates="):
        build([2, 5])
    for how, weight in ("sum", 7), ("max", 5), ("min", 2):
        assert dense(build([2, 5], duplicates=how)) == [[0, weight], [weight, 0]]


def test_directions_that_differ_by_the_order_of_their_sums():
    weights = [0.1, 0.2, 0.3, 0.3, 0.2, 0.1]
    matrix = from_edges([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], weights, directed=False).to_scipy()
    assert matrix[0, 1] == matrix[1, 0] == pytest.approx(0.6)


@given(
    edges=st.lists(
        st.tuples(st.integers(-2, 3), st.integers(-2, 3), st.integers(0, 4)), max_size=14
    ),
    directed=st.booleans(),
    weighted=st.booleans(),
    how=st.sampled_from(["sum", "max", "min"]),
)
def test_repeats_follow_a_plain_dict(device, edges, directed, weighted, how):
    listed = {}
    for u, v, weight in edges:
        listed.setdefault((u, v) if directed else tuple(sorted((u, v))), []).append(
            weight if weighted else 1
        )
    src, dst, weights = ([edge[i] for edge in edges] for i in range(3))
    options = {"directed": directed, "duplicates": how, "device": device}
    graph = from_edges(src, dst, weights if weighted else None, **options)
    combine = {"sum": sum, "max": max, "min": min}[how]
    found = {(u, v): w for u, v, w in graph.to_networkx().edges(data="weight", default=1)}
    assert found == {pair: combine(each) for pair, each in listed.items()}
    assert graph.num_edges == len(listed)
    assert graph.nodes == sorted({*src, *dst})


@pytest.mark.parametrize(
    "ascending",
    [
        [-(2**63), -5, 2**63 - 1],
        [2**53, 2**53 + 1, 2**53 + 2],
        [-1, 2**63, 2**70],
        ["007", "7", "é"],
        [(0, 1), (0, 2), (1, 0)],
        [0.5, 2, 2**53 + 1],
        [7, "7", (7,)],
        [date(2020, 1, day) for day in (1, 2, 3)],
    ],
    ids=str,
)
def test_labels_come_back_as_they_went_in(device, ascending):
    a, b, c = ascending
    graph = from_edges([c], [a], nodes=[b], device=device)
    assert [(type(node), node) for node in graph.nodes] == [
        (type(node), node) for node in ascending
    ]
    ranks = tg.pagerank(graph)
    assert ranks.top(1) == [(a, ranks[a])]
    assert ranks[a] > ranks[b] == ranks[c]
    assert ranks.to_pandas().index.tolist() == ascending


def chunked(values):
    return pa.chunked_array([values[:1], values[1:]])


@pytest.mark.parametrize("ids", [([5, 2, 5], [2, 9, 9]), (["e", "b", "e"], ["b", "i", "i"])])
@pytest.mark.parametrize(
    "column",
    [list, tuple, iter, np.array, pd.Series, pd.Index, pd.Categorical, pd.array, pa.array, chunked],
)
def test_kinds_of_column(ids, column):
    graph = from_edges(column(ids[0]), column(ids[1]), column([1.0, 2.0, 3.0]))
    assert graph.nodes == sorted({*ids[0], *ids[1]})
    assert type(graph.nodes[0]) is type(ids[0][0])
    assert dense(graph) == [[0, 0, 2], [1, 0, 3], [0, 0, 0]]


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u8"])
def test_numpy_integer_types(dtype):
    pairs = np.array([[100, 3], [3, 127]], dtype)
    pairs.flags.writeable = False
    assert from_edges(pairs[::-1, 0], pairs[::-1, 1]).nodes == [3, 100, 127]


def test_unsigned_ids_above_int64():
    assert from_edges(np.array([2**64 - 1], np.uint64), np.array([-1])).nodes == [-1, 2**64 - 1]


def test_tensors_stay_on_their_device(device):
    src, dst = torch.tensor([[7, 10**12], [3, 7]], device=device)
    weights = torch.tensor([0.5, 2], device=device)
    graph = from_edges(src, dst, weights)
    assert graph.device.type == device
    src[0], weights[0] = 3, 9
    assert dense(graph) == [[0, 0, 0], [0.5, 0, 0], [0, 2, 0]]


def test_no_edges():
    assert (from_edges([], []).num_nodes, from_edges([], [], []).num_edges) == (0, 0)
    assert from_edges([], [], nodes={"b", "a"}, directed=False).nodes == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([0, 1, 2], [1, 2]), ValueError, r"\(3,\) and \(2,\)"),
        (([0], [1], [1, 2]), ValueError, r"\(1,\), but has \(2,\)"),
        ((np.zeros((2, 2), int), [0, 1]), ValueError, r"shape \(2, 2\)"),
        (([0, None], [1, 2]), ValueError, "src has a missing id.*position 1"),
        (([0, 1], np.array([1, math.nan])), ValueError, "dst has a missing id"),
        ((pd.array([0, None]), [1, 2]), ValueError, "missing id"),
        ((pa.array(["a", None]), ["b", "c"]), ValueError, "missing id"),
        (([0, 1], [1, 2], [1, math.nan]), ValueError, "edge 1 -> 2 has the weight nan"),
        (([0], [1], [math.inf]), ValueError, "edge 0 -> 1 has the weight inf"),
        (([0, 0], [1, 1], [1e308, 1e308]), ValueError, "edge 0 -> 1 has the weight inf"),
        ((["a"], ["b"], ["1.5"]), ValueError, "edge 'a' -> 'b' has the weight '1.5'"),
        (([0], [1], [None]), ValueError, "edge 0 -> 1 has the weight None"),
        (([0], [1], np.array([1j])), TypeError, "real numbers"),
        (([[0]], [[1]]), TypeError, "hashable"),
        (("ab", "cd"), TypeError, "sequence of node ids"),
        (({0, 1}, [1, 2]), TypeError, "no order"),
        ((torch.ones(1), torch.ones(1)), TypeError, "must hold integers"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        from_edges(*arguments)


def test_bad_options():
    with pytest.raises(ValueError, match="duplicates must be"):
        from_edges([0], [1], duplicates="first")
    with pytest.raises(TypeError, match="directed must be True or False"):
        from_edges([0], [1], directed="no")
