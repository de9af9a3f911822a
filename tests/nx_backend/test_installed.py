"""The backend in new processes, found through the entry points in setup.cfg."""

import json

import pytest

from benchmarks.entry_points import backend_path
from tests.entry_points import entry_point
from tests.processes import python

pytestmark = pytest.mark.slow

# For each function, at least this many calls from NetworkX's tests must run on trigraph.
LEAST = {"pagerank": 10, "katz_centrality": 10, "betweenness_centrality": 30, "core_number": 3}

NETWORKX_TESTS = """
    algorithms.link_analysis.tests.test_pagerank
    algorithms.link_analysis.tests.test_hits
    algorithms.centrality.tests.test_katz_centrality
    algorithms.centrality.tests.test_eigenvector_centrality
    algorithms.centrality.tests.test_degree_centrality
    algorithms.centrality.tests.test_betweenness_centrality
    algorithms.components.tests.test_connected
    algorithms.components.tests.test_weakly_connected
    algorithms.components.tests.test_strongly_connected
    algorithms.shortest_paths.tests.test_unweighted
    algorithms.shortest_paths.tests.test_weighted
    algorithms.shortest_paths.tests.test_generic
    algorithms.traversal.tests.test_bfs
    algorithms.tests.test_dag
    algorithms.tests.test_core
    algorithms.tests.test_cluster
    algorithms.community.tests.test_louvain
    algorithms.community.tests.test_leiden
    algorithms.community.tests.test_quality
    generators.tests.test_ego
"""

# A script that counts, for each function, the calls that trigraph's own solvers finished.
COUNTING = """
    import collections, json, logging, sys
    served = collections.Counter()
    class Count(logging.Handler):
        def emit(self, record):
            served[record.args[0]] += "ran on" in record.msg
    logging.getLogger("trigraph.nx_backend").addHandler(Count())
    logging.getLogger("trigraph.nx_backend").setLevel(logging.DEBUG)
"""


@pytest.fixture
def installed(tmp_path):
    return {"cwd": tmp_path, "PYTHONPATH": backend_path(tmp_path)}


def test_priority_loads_nothing_until_a_call_gains(installed):
    script = """
    import networkx as nx
    assert "trigraph" in nx.pagerank.backends and "trigraph" in nx.hits.__doc__
    large = nx.circulant_graph(10_000, range(1, 16))
    nx.community.louvain_communities(nx.karate_club_graph())
    nx.betweenness_centrality(nx.complete_graph(40))
    nx.degree_centrality(large)
    nx.number_connected_components(large)
    for source in range(9):
        nx.descendants(large, source)
    assert not {"numpy", "scipy", "numba", "torch"} & set(sys.modules) and not served
    nx.clustering(large)
    nx.pagerank(large)
    nx.core_number(large)
    assert not {"numba", "torch"} & set(sys.modules)
    print(json.dumps(served))
    """
    printed = python(COUNTING + script, **installed, NETWORKX_BACKEND_PRIORITY="trigraph")
    assert json.loads(printed) == {"clustering": 1, "pagerank": 1, "core_number": 1}


def test_the_tests_of_networkx_pass_and_reach_trigraph(installed):
    modules = [f"networkx.{module}" for module in NETWORKX_TESTS.split()]
    script = f"""
    import contextlib, pytest
    with contextlib.redirect_stdout(sys.stderr):
        assert pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", *{modules}]) == 0
    print(json.dumps(served))
    """
    env = {"NETWORKX_TEST_BACKEND": "trigraph", "NETWORKX_FALLBACK_TO_NX": "True"}
    served = json.loads(python(COUNTING + script, **installed, **env))
    functions = entry_point("networkx.backend_info")()["functions"]
    assert {name for name, count in served.items() if count} == set(functions)
    assert all(served[name] >= least for name, least in LEAST.items()), served
