"""Which calls the backend takes of its own accord, in a process that has loaded trigraph."""

import pickle

import networkx as nx
import pytest

import trigraph as tg
from tests.entry_points import entry_point

interface = entry_point("networkx.backends")


@pytest.fixture
def large(backend):
    graph = nx.circulant_graph(3000, range(1, 12))
    for chosen in "scipy", "numba":
        tg.connected_components(nx.path_graph(3), backend=chosen)
    return graph


def takes(name, *args, **options):
    return interface.should_run(name, args, options) is True


def test_a_call_must_repay_the_conversion(large):
    assert not takes("pagerank", nx.karate_club_graph())
    assert not takes("betweenness_centrality", large, 1)
    assert not takes("louvain_communities", nx.path_graph(9))
    assert takes("leiden_communities", nx.path_graph(9))
    assert takes("betweenness_centrality", large, 20)
    assert takes("hits", G=large)
    assert takes("clustering", large)
    assert not takes("clustering", large, 0)
    assert not takes("ego_graph", large, 0)


def test_sources_that_reach_little_do_not_count(large):
    pairs = nx.Graph((2 * i, 2 * i + 1) for i in range(20_000))
    assert not takes("betweenness_centrality", pairs, 10)
    assert takes("betweenness_centrality", nx.path_graph(40_000), 10)


def test_a_view_is_converted_only_for_slow_calls(large):
    view = nx.subgraph_view(large, filter_node=bool)
    assert not takes("pagerank", view)
    assert takes("louvain_communities", view)


def test_a_converted_graph_gains_from_quick_calls(large):
    assert not takes("betweenness_centrality", large, 1)
    nx.core_number(large, backend="trigraph")
    assert takes("betweenness_centrality", large, 1)
    with nx.config(cache_converted_graphs=False):
        assert not takes("betweenness_centrality", large, 1)


def test_many_searches_repay_it_until_the_graph_changes(large):
    def searches(count, **options):
        name = "multi_source_dijkstra_path_length"
        return [takes(name, large, [source], **options) for source in range(count)]

    assert not any(searches(50, cutoff=2))
    taken = searches(50)
    assert taken == sorted(taken)
    assert 10 < taken.count(False) < 30
    assert b"nx_backend" not in pickle.dumps(large)
    large.add_edge(0, 100)
    assert not any(searches(10))
    with nx.config(cache_converted_graphs=False):
        assert not any(searches(50))


def test_searches_that_end_early_stay_with_networkx(large):
    graph = nx.DiGraph((0, leaf) for leaf in range(1, 30_000))
    nx.descendants(graph, 0, backend="trigraph")
    assert not any(takes("descendants", graph, leaf) for leaf in range(1, 50))
    assert not any(takes("ancestors", graph, 0) for _ in range(50))
    assert not any(takes("descendants", graph, [0]) for _ in range(50))
    assert any(takes("descendants", graph, 0) for _ in range(50))
