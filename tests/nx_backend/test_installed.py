"""The backend in new processes, found through the entry points in setup.cfg."""

import json

import pytest

from benchmarks.entry_points import backend_path
from tests.entry_points import entry_point
from tests.processes import python

pytestmark = pytest.mark.slow

NETWORKX_TESTS = [
    "link_analysis.tests.test_pagerank",
    "link_analysis.tests.test_hits",
    "centrality.tests.test_katz_centrality",
    "centrality.tests.test_eigenvector_centrality",
    "centrality.tests.test_degree_centrality",
]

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


def test_priority_loads_torch_only_for_a_call_that_gains(installed):
    script = """
    import networkx as nx
    assert "trigraph" in nx.pagerank.backends and "trigraph" in nx.hits.__doc__
    large = nx.complete_graph(200)
    nx.pagerank(nx.karate_club_graph())
    nx.pagerank(large, weight=lambda *edge: 1)
    nx.degree_centrality(large)
    assert not {"torch", "numba", "triton"} & set(sys.modules) and not served
    nx.pagerank(large)
    nx.degree_centrality(large)
    print(json.dumps(served))
    """
    printed = python(COUNTING + script, **installed, NETWORKX_BACKEND_PRIORITY="trigraph")
    assert json.loads(printed) == {"pagerank": 1, "degree_centrality": 1}


def test_the_tests_of_networkx_pass_and_reach_trigraph(installed):
    modules = [f"networkx.algorithms.{module}" for module in NETWORKX_TESTS]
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
    assert served["pagerank"] >= 10
    assert served["katz_centrality"] >= 10
