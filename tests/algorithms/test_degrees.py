import math
import sys
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import trigraph as tg
from tests.algorithms.row_graphs import small_matrices, snap_matrix, with_rows
from tests.data import SNAP, SNAP_CASES, snap_edges, snap_networkx
from tests.internals import resized


def views(graph):
    if not graph.is_directed():
        return dict.fromkeys(["out", "in", "total"], graph.degree)
    return {"out": graph.out_degree, "in": graph.in_degree, "total": graph.degree}


@pytest.mark.parametrize("name", SNAP_CASES)
def test_snap_matches_networkx(device, name):
    graph = snap_networkx(name)
    G = tg.Graph.from_edges(*snap_edges(name), directed=SNAP[name], device=device)
    for direction, view in views(graph).items():
        assert tg.degree(G, direction).to_dict() == dict(view)
    stats = tg.degree_stats(G)
    histogram = {degree: n for degree, n in enumerate(nx.degree_histogram(graph)) if n}
    assert list(stats.histogram.items()) == list(histogram.items())
    assert stats.self_loops == nx.number_of_selfloops(graph)


@pytest.mark.parametrize("name", SNAP_CASES)
def test_weighted_snap_matches_scipy(target, name):
    A = snap_matrix(name)
    result = tg.degree(A, weight="weight", **target.kw)
    assert result.backend == target.backend
    np.testing.assert_array_equal(result, A.sum(0) + A.sum(1), strict=True)


@settings(max_examples=25)
@given(
    kind=st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]),
    edges=st.lists(st.tuples(*[st.sampled_from("abcde")] * 2, st.integers(-3, 3)), max_size=15),
    weight=st.sampled_from([None, "cost"]),
)
def test_any_networkx_graph(target, kind, edges, weight):
    graph = kind()
    graph.add_node(("alone", 1))
    graph.add_weighted_edges_from(edges, weight="cost")
    built = tg.Graph(graph, weight="cost")
    for (direction, view), G in zip(views(graph).items(), (graph, built, built), strict=True):
        result = tg.degree(G, direction, weight, **target.kw)
        assert result.to_dict() == dict(view(weight=weight))
        assert result.to_numpy().dtype == (np.int64 if weight is None else np.float64)
    stats = tg.degree_stats(built, "in", weight, **target.kw)
    assert stats.isolated == nx.number_of_isolates(graph)
    assert stats.self_loops == nx.number_of_selfloops(graph)


def test_a_stored_zero_counts_but_weighs_nothing(target):
    A = sp.csr_array(([0.0, 2.0], [1, 2], [0, 2, 2, 2]), shape=(3, 3))
    assert list(tg.degree(A, **target.kw).values()) == [2, 1, 1]
    assert list(tg.degree(A, weight="weight", **target.kw).values()) == [2, 0, 2]
    assert tg.degree_stats(A, weight="weight", **target.kw).isolated == 0


def test_rows_around_the_hub_threshold(target):
    A = with_rows([4095, 4096, 4097], np.float32)
    np.testing.assert_array_equal(tg.degree(A, "out", "weight", **target.kw), A.sum(1))


def test_columns_are_counted_in_pieces(device):
    A = with_rows([9, 4, 7])
    with resized("counted columns", 3):
        np.testing.assert_array_equal(tg.degree(A, "in", device=device), (A != 0).sum(0))


@given(A=small_matrices(lowest=0), weight=st.sampled_from([None, "weight"]))
def test_statistics_match_numpy(A, weight):
    d = np.diff(A.indptr) if weight is None else A.sum(1)
    stats = tg.degree_stats(A, "out", weight)
    gini = np.abs(d[:, None] - d).mean() / (2 * d.mean()) if d.any() else 0
    assert (stats.min, stats.max, stats.median) == (d.min(), d.max(), np.median(d))
    assert [stats.mean, stats.std, stats.gini] == pytest.approx([d.mean(), d.std(), gini])
    shares = [0, 0.1, 0.37, 0.99, 1]
    np.testing.assert_allclose(stats.quantile(shares), np.quantile(d, shares), atol=1e-12)
    assert stats.to_pandas().to_numpy().T.tolist() == np.array(np.unique_counts(d)).tolist()


def test_statistics_of_odd_graphs():
    empty = tg.degree_stats(nx.Graph())
    assert (empty.max, empty.mean, empty.median, empty.gini, empty.histogram) == (0, 0, 0, 0, {})
    assert "0 nodes" in str(empty)
    huge = tg.degree_stats(tg.Graph.from_edges([0], [1], [1e300]), "out", "weight")
    assert (huge.mean, huge.std, huge.gini) == (5e299, 5e299, 0.5)
    assert math.isnan(tg.degree_stats(tg.Graph.from_edges([0], [1], [-1]), weight="weight").gini)


def test_summary():
    lines = [line.split() for line in str(tg.degree_stats(nx.star_graph(5), "in")).splitlines()]
    assert lines[0] == ["in-degree", "of", "6", "nodes"]
    assert ["mean", "1.66667"] in lines
    assert lines[-3:] == [
        ["1", "5", "#" * 40],
        ["2", "to", "3", "0"],
        ["4", "to", "7", "1", "#" * 8],
    ]


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def test_plot(pyplot):
    graph = nx.star_graph(5)
    graph.add_node("alone")
    ax = tg.degree_stats(graph).plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert ax.lines[0].get_xydata().tolist() == [[1, 5], [5, 1]]
    assert "1 at or below 0" in ax.get_title()

    weights = np.random.default_rng(0).lognormal(size=500)
    G = tg.Graph.from_edges(np.arange(500), np.arange(500), weights)
    assert tg.degree_stats(G, weight="weight").plot(ax) is ax
    counts = ax.lines[1].get_ydata()
    assert len(counts) <= 50
    assert counts.sum() == 500
    tg.degree_stats(nx.empty_graph(3)).plot().figure.canvas.draw()


def test_plot_names_the_extra():
    with (
        mock.patch.dict(sys.modules, matplotlib=None),
        pytest.raises(ImportError, match=r"trigraph\[plot\]"),
    ):
        tg.degree_stats(nx.path_graph(2)).plot()


def test_refuses_bad_arguments():
    G = tg.Graph(nx.path_graph(3))
    with pytest.raises(ValueError, match="'out', 'in' or 'total', not 'both'"):
        tg.degree(G, "both")
    with pytest.raises(ValueError, match="no weights named 'cost'"):
        tg.degree_stats(G, weight="cost")
    for q in -0.1, 50, math.nan:
        with pytest.raises(ValueError, match="between 0 and 1"):
            tg.degree_stats(G).quantile(q)
