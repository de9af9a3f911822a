"""Rankings through NetworkX's dispatcher, against the same calls without the backend."""

import copy
import pickle
from fractions import Fraction
from math import nan

import networkx as nx
import pytest

from tests.algorithms.test_spectral import weighted
from tests.convert.test_networkx import lopsided
from tests.entry_points import entry_point

interface = entry_point("networkx.backends")
RANKINGS = ["pagerank", "hits", "katz_centrality", "eigenvector_centrality"]
FUNCTIONS = [*RANKINGS, "degree_centrality", "in_degree_centrality", "out_degree_centrality"]
TIGHT = {"tol": 1e-14, "max_iter": 10_000}


def ring(weight=1, kind=nx.DiGraph):
    graph = kind([(0, 1), (1, 2), (2, 0), (2, 1), (2, 3), (3, 0)])
    graph.add_edge(0, 1, weight=weight, cost=3)
    return graph


def assert_same(ours, theirs, tol):
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tol)
        return
    assert type(ours) is dict
    assert {type(value) for value in ours.values()} <= {type(v) for v in theirs.values()}
    assert ours == pytest.approx(theirs, abs=tol, nan_ok=True)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_plain_dicts_with_the_converged_answer(backend, name, directed):
    graph, function = weighted(directed or name.startswith(("in_", "out_"))), getattr(nx, name)
    theirs = function(graph, **TIGHT) if name in RANKINGS else function(graph)
    assert_same(function(graph, backend="trigraph"), theirs, 1e-6 * (name in RANKINGS))
    assert backend() == ["trigraph"]


@pytest.mark.parametrize(
    ("name", "graph", "options"),
    [
        ("pagerank", ring(2), {"personalization": {0: 1, "stray": 5}, "dangling": {9: 1, 1: 1}}),
        ("pagerank", ring(2), {"weight": "cost", "nstart": {1: 2}}),
        ("pagerank", ring(Fraction(1, 3)), {"alpha": 0}),
        ("pagerank", ring(nan), {"weight": None}),
        ("pagerank", ring(2, nx.MultiDiGraph), {}),
        ("pagerank", ring(2, nx.MultiGraph), {"weight": None}),
        ("pagerank", nx.empty_graph(3), {}),
        ("pagerank", ring(), {"tol": 2e-14, "max_iter": 1000}),
        ("hits", ring(-3), {}),
        ("hits", ring(2, nx.MultiDiGraph), {"nstart": dict.fromkeys("abcd", 1.0)}),
        ("hits", ring(2), {"tol": 0}),
        ("katz_centrality", ring(-3), {"weight": "weight", "normalized": 0}),
        ("katz_centrality", ring(), {"alpha": -0.2, "beta": "2"}),
        ("katz_centrality", ring(), {"beta": {3: 1, 2: 0, 1: 0, 0: 2}}),
        ("eigenvector_centrality", ring(2), {"weight": "cost"}),
        ("eigenvector_centrality", ring(2), {"weight": ""}),
        ("degree_centrality", ring(nan, nx.MultiGraph), {}),
        ("in_degree_centrality", ring(nan, nx.MultiDiGraph), {}),
    ],
)
def test_unusual_calls_that_trigraph_serves(backend, name, graph, options):
    function = getattr(nx, name)
    theirs = function(graph, **(options | TIGHT if name in RANKINGS else options))
    assert_same(function(graph, **options, backend="trigraph"), theirs, 1e-6)
    assert backend() == ["trigraph"]


@pytest.mark.parametrize(
    ("name", "graph", "options"),
    [
        ("pagerank", ring(), {"alpha": 1}),
        ("pagerank", ring(-1), {}),
        ("pagerank", ring(), {"personalization": {0: -1, 1: 2}}),
        ("hits", ring(2), {"nstart": {0: 1.0, 1: -1, 2: 0, 3: 1}}),
        ("katz_centrality", ring(), {"alpha": 5, "beta": 1e-9}),
        ("katz_centrality", nx.Graph([(0, 1), (2, 3)]), {"nstart": {0: 1, 1: 1}}),
        ("eigenvector_centrality", ring(-0.01), {"weight": "weight"}),
        *[(name, nx.DiGraph(), {}) for name in FUNCTIONS if "eigen" not in name],
        ("out_degree_centrality", nx.DiGraph([(0, 0)]), {}),
    ],
)
def test_odd_calls_succeed_as_in_networkx(backend, name, graph, options):
    function = getattr(nx, name)
    assert_same(function(graph, **options, backend="trigraph"), function(graph, **options), 1e-9)
    assert backend() == ["networkx"]


@pytest.mark.parametrize(
    ("name", "graph", "options", "error"),
    [
        ("pagerank", ring(nan), {}, nx.PowerIterationFailedConvergence),
        ("pagerank", ring(), {"tol": 0}, nx.PowerIterationFailedConvergence),
        ("pagerank", ring(), {"personalization": {9: 1}}, ZeroDivisionError),
        ("katz_centrality", ring(), {"beta": {0: 1}}, nx.NetworkXError),
        ("katz_centrality", ring(1, nx.MultiGraph), {}, nx.NetworkXNotImplemented),
        ("eigenvector_centrality", nx.Graph(), {}, nx.NetworkXPointlessConcept),
        ("in_degree_centrality", ring(1, nx.Graph), {}, nx.NetworkXNotImplemented),
        *[
            (name, nx.path_graph(200), {"max_iter": steps}, nx.PowerIterationFailedConvergence)
            for name in RANKINGS
            for steps in (0, 1)
        ],
    ],
)
def test_the_exceptions_are_those_of_networkx(backend, name, graph, options, error):
    for chosen in "networkx", "trigraph":
        with pytest.raises(error):
            getattr(nx, name)(graph, **options, backend=chosen)


def test_a_diverging_series_says_why(backend):
    with pytest.raises(nx.PowerIterationFailedConvergence, match="largest eigenvalue"):
        nx.katz_centrality(nx.complete_graph(20), backend="trigraph")


@pytest.mark.parametrize("name", RANKINGS)
def test_no_max_iter_fails_here_that_succeeds_there(backend, name):
    graph, function = nx.lollipop_graph(5, 300), getattr(nx, name)
    successes = 0
    for max_iter in 1, 2, 3, 5, 8, 13:
        for tol in 1e-2, 1e-4, 1e-6:
            try:
                function(graph, max_iter=max_iter, tol=tol)
            except nx.PowerIterationFailedConvergence:
                continue
            assert function(graph, max_iter=max_iter, tol=tol, backend="trigraph")
            successes += 1
    assert backend().count("trigraph") > successes / 2 > 0


def test_the_conversion_is_reused_until_the_graph_changes(backend, monkeypatch):
    graph, reads, read = ring(2), [], nx.Graph.adjacency

    def check(count, function=nx.pagerank, **options):
        with monkeypatch.context() as patch:
            patch.setattr(nx.Graph, "adjacency", lambda self: reads.append(1) or read(self))
            ours = function(graph, **options, backend="trigraph")
        assert_same(ours, function(graph, **options, **TIGHT), 1e-6)
        assert len(reads) == count

    check(1)
    check(1, nx.hits)
    check(1, weight=None)
    check(1, nx.katz_centrality)
    check(2, weight="cost")
    graph.add_edge(3, 1, weight=4)
    check(3)
    graph[2][3]["weight"] = 9  # NetworkX cannot see this, and warns of it.
    with nx.config(warnings_to_ignore=set()), pytest.warns(UserWarning, match="cached graph"):
        nx.pagerank(graph, backend="trigraph")
    with nx.config(cache_converted_graphs=False):
        check(4)
    graph.__networkx_cache__.clear()
    check(5)


def test_a_view_follows_the_graph_behind_it(backend):
    graph = ring()
    for view in graph.subgraph([0, 1, 2]), graph.reverse(copy=False):
        nx.pagerank(view, backend="trigraph")
        graph.add_edge(2, 0, weight=graph[2][0].get("weight", 1) + 5)
        assert_same(nx.pagerank(view, backend="trigraph"), nx.pagerank(view, **TIGHT), 1e-6)


def test_copies_and_pickles_leave_the_conversion_behind(backend):
    graph = ring()
    nx.pagerank(graph, backend="trigraph")
    pickled = pickle.dumps(graph)
    assert b"nx_backend" not in pickled
    for twin in pickle.loads(pickled), copy.deepcopy(graph):
        twin[2][3]["weight"] = 9
        assert_same(nx.pagerank(twin, backend="trigraph"), nx.pagerank(twin, **TIGHT), 1e-6)


@pytest.mark.parametrize(
    "options", [{"weight": lambda *edge: 1}, {"alpha": 0.5j}, {"max_iter": None}, {"device": 0}]
)
def test_can_run_declines(backend, options):
    assert isinstance(interface.can_run("pagerank", (ring(),), options), str)
    with pytest.raises(NotImplementedError, match="for the given arguments"):
        nx.pagerank(ring(), **options, backend="trigraph")


@pytest.mark.parametrize("name", RANKINGS)
def test_an_undirected_view_that_is_not_symmetric(backend, name):
    function, options = getattr(nx, name), {} if name == "hits" else {"weight": "weight"}
    ours = function(lopsided(), **options, backend="trigraph")
    assert_same(ours, function(lopsided(), **options), 1e-9)
    if name == "eigenvector_centrality":
        assert ours == pytest.approx({"a": 0.89, "b": 0.33, "c": 0.33}, abs=0.005)
