"""NetworkX graphs, in and out."""

import math
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import trigraph as tg

CLASSES = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]


def sample(kind, nodes=("z", (1, 2), 7, "alone")):
    a, b, c, _ = nodes
    graph = kind()
    graph.add_nodes_from(nodes)
    graph.add_edges_from([(c, a, {"weight": 2}), (a, b), (c, a, {"weight": 0.5}), (b, b), (b, b)])
    graph.add_edge(a, c, weight=0, cost=4)
    return graph


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("nodes", [("z", (1, 2), 7, "alone"), (3, 0, 2, 9), (-1, 2**70, 2, 0)])
@pytest.mark.parametrize("weight", ["weight", "cost", "absent", None])
def test_agrees_with_networkx(device, kind, nodes, weight):
    source = sample(kind, nodes)
    graph = tg.Graph(source, weight=weight, device=device)
    assert (graph.nodes, graph.num_edges) == (nodes, source.number_of_edges())
    assert (graph.directed, graph.weighted) == (source.is_directed(), weight in ("weight", "cost"))
    expected = nx.to_numpy_array(source, weight=weight)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), expected)

    back = graph.to_networkx()
    assert (type(back), list(back), dict(back.degree)) == (kind, list(nodes), dict(source.degree))
    np.testing.assert_array_equal(nx.to_numpy_array(back, weight=weight), expected)
    assert graph.T.num_edges == graph.num_edges


@pytest.mark.parametrize("kind", CLASSES)
def test_parallel_edges_count_without_weights(kind):
    source = sample(kind)
    expected = nx.pagerank(source, weight=None, tol=1e-12, max_iter=500)
    for graph in tg.Graph(source), tg.Graph(source).T.T, tg.Graph(tg.Graph(source), weight=None):
        assert tg.pagerank(graph, weight=None).to_dict() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", CLASSES)
def test_views(kind):
    source = kind(nx.gnp_random_graph(30, 0.2, seed=0, directed=True))
    views = [source.subgraph([17, 3, 9, 4, 22]), nx.restricted_view(source, [0], [])]
    for view in views + ([source.reverse(copy=False)] if source.is_directed() else []):
        np.testing.assert_array_equal(tg.Graph(view).to_scipy().toarray(), nx.to_numpy_array(view))


def test_changing_direction():
    both = tg.Graph(nx.path_graph(3), directed=True)
    assert (both.directed, both.num_edges) == (True, 4)
    assert tg.Graph(both, directed=False).num_edges == 2
    assert tg.Graph(nx.DiGraph([(0, 1), (1, 0), (1, 2)]), directed=False).num_edges == 2
    with pytest.raises(ValueError, match="0 -- 1"):
        tg.Graph(nx.DiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 5})]), directed=False)
    assert tg.Graph(nx.MultiDiGraph([(0, 1), (0, 1), (1, 2)]), directed=False).num_edges == 3


def test_any_real_number_is_a_weight():
    weights = [Fraction(1, 2), Decimal("1.5"), np.float32(2), True]
    source = nx.DiGraph([(0, i, {"weight": weight}) for i, weight in enumerate(weights)])
    assert tg.Graph(source).to_scipy().data.tolist() == [0.5, 1.5, 2, 1]


@pytest.mark.parametrize("weight", [math.nan, math.inf, None, "2", 1j])
@pytest.mark.parametrize("kind", CLASSES)
def test_a_bad_weight_names_its_edge(kind, weight):
    with pytest.raises(ValueError, match=r"edge 'a' -[->] 'b' has the weight"):
        tg.Graph(kind([("x", "y"), ("a", "b", {"weight": weight})]))


def test_later_changes_reach_no_graph():
    source = nx.path_graph(3)
    graph = tg.Graph(source)
    source.add_edge(2, 3)
    assert (graph.nodes, graph.num_edges) == ([0, 1, 2], 2)


def lopsided(kind=nx.DiGraph):
    """An undirected view in which the edge a -- b weighs 1 from one end and 9 from the other."""
    edges = [("a", "b", {"weight": 1}), ("b", "a", {"weight": 9}), ("b", "c"), ("c", "a")]
    return kind(edges).to_undirected(as_view=True)


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.MultiDiGraph])
def test_an_undirected_view_whose_two_ends_disagree(device, kind):
    view = lopsided(kind)
    for source in view, view.subgraph("ab"):
        with pytest.raises(ValueError, match=r"edge 'a' -- 'b' differs.*directed=True"):
            tg.Graph(source, device=device)
    both = tg.Graph(view, directed=True, device=device).to_scipy().toarray()
    assert both.tolist() == [[0, 1, 1], [9, 0, 1], [1, 1, 0]]
    assert tg.Graph(view, weight=None, device=device).num_edges == 3
    assert not tg.Graph(view.subgraph("bc"), device=device).directed


def test_a_filter_that_hides_one_end_of_an_edge(device):
    view = nx.subgraph_view(nx.path_graph(4), filter_edge=lambda u, v: (u, v) != (2, 1))
    with pytest.raises(ValueError, match="edge 1 -- 2 differs"):
        tg.pagerank(view, device=device)
