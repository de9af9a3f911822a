"""The promise on `tol`, on real graphs and on the shapes that strain it."""

from fractions import Fraction
from functools import cache

import networkx as nx
import numpy as np
import pytest

import trigraph as tg
from tests.algorithms.oracles import assert_certified, converged
from tests.data import SNAP, SNAP_CASES, data_file, snap_columns, snap_networkx


@cache
def snap_problem(name, directed, dressed):
    """A graph, the options to rank it with, and NetworkX's answer."""
    graph, options = snap_networkx(name, directed), {}
    if dressed:
        rng, nodes = np.random.default_rng(0), list(graph)
        weights = rng.choice([0, 0.1, 1, 7.5], graph.number_of_edges(), p=[0.05, 0.3, 0.3, 0.35])
        for (_, _, data), weight in zip(graph.edges(data=True), weights.tolist(), strict=True):
            data["weight"] = weight
        for vector, size in ("personalization", 20), ("dangling", 300):
            options[vector] = dict(
                zip(rng.choice(nodes, size).tolist(), rng.random(size), strict=True)
            )
    return tg.Graph(graph, device="cpu"), options, converged(graph, **options)


@pytest.mark.parametrize("name", SNAP_CASES)
@pytest.mark.parametrize("directed", [True, False], ids=["directed", "undirected"])
@pytest.mark.parametrize("dressed", [False, True], ids=["plain", "weights and vectors"])
def test_snap_graphs(target, name, directed, dressed):
    tolerances = [1e-3, 1e-6, 1e-12]
    if target.interpreted:
        if name not in ("email-Eu-core.txt.gz", "ca-GrQc.txt.gz") or directed != SNAP[name]:
            pytest.skip("too slow in the interpreter; it runs on a GPU")
        tolerances = [1e-12 if dressed else 1e-6]
    graph, options, exact = snap_problem(name, directed, dressed)
    for tol in tolerances:
        assert_certified(tg.pagerank(graph, tol=tol, **options, **target.kw), exact, tol)


def test_signed_ratings_are_refused():
    src, dst, rating, _ = snap_columns("soc-sign-bitcoinotc.csv.gz")
    graph = tg.Graph.from_edges(src.astype(int), dst.astype(int), rating)
    with pytest.raises(ValueError, match=r"edge \d+ -> \d+ has the weight -\d.*weight=None"):
        tg.pagerank(graph)
    exact = converged(snap_networkx("soc-sign-bitcoinotc.csv.gz"))
    assert_certified(tg.pagerank(graph, weight=None), exact, 1e-6)


def test_graphalytics(target):
    src, dst = np.loadtxt(data_file("graphalytics", "test-pr-directed.e"), int).T
    listed = nx.read_adjlist(data_file("graphalytics", "pr-undir-input"), nodetype=int)
    # The second output is 26 steps, and so only close to converged.
    for graph, output, rtol in [
        (tg.Graph.from_edges(src, dst), "test-pr-directed-PR", 1e-9),
        (listed, "pr-undir-output", 1e-4),
    ]:
        expected = {int(node): rank for node, rank in np.loadtxt(data_file("graphalytics", output))}
        ranks = tg.pagerank(graph, tol=1e-12, **target.kw)
        assert ranks.to_dict() == pytest.approx(expected, rel=rtol)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [None, 0.1])
def test_a_star_with_five_million_leaves(target, weight):
    leaves = 30_000 if target.interpreted else 5_000_000
    weights = None if weight is None else np.full(leaves, weight)
    graph = tg.Graph.from_edges(
        np.zeros(leaves, int),
        np.arange(1, leaves + 1),
        weights,
        directed=False,
        device=target.device,
    )
    alpha = Fraction(0.85)
    hub = (alpha + (1 - alpha) / (leaves + 1)) / (1 + alpha)
    exact = np.full(leaves + 1, float((1 - hub) / leaves))
    exact[0] = float(hub)
    for tol in 1e-6, 1e-12:
        assert_certified(tg.pagerank(graph, tol=tol, **target.kw), exact, tol)
    plan = tg.explain(graph, **target.kw)
    assert (plan.hub_rows, plan.hub_edges) == (1, leaves)


def test_millions_of_dangling_leaves(target):
    leaves = 30_000 if target.interpreted else 2_000_000
    graph = tg.Graph.from_edges(
        np.zeros(leaves, int), np.arange(1, leaves + 1), device=target.device
    )
    exact = np.full(leaves + 1, (1 + 0.85 / leaves) / (leaves + 1.85))
    exact[0] = 1 / (leaves + 1.85)
    assert_certified(tg.pagerank(graph, tol=1e-12, **target.kw), exact, 1e-12)
