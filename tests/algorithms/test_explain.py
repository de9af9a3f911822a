import math
import re
from functools import partial

import networkx as nx
import pytest

import trigraph as tg
from tests.algorithms.row_graphs import with_rows
from tests.kernels.variants import launches
from tests.watching import allocations

RANKINGS = ["personalized_pagerank", "hits", "katz_centrality", "eigenvector_centrality"]
OPS = [
    *("pagerank", *RANKINGS, "attention"),
    *("degree", "degree_stats", "row_normalize", "topk_neighbors"),
]
LENGTHS = [4095, 4096, 4097, 3, 20, 100]
CALLS = {
    "pagerank": ({}, partial(tg.pagerank, tol=0.5)),
    "degree": ({"weight": "weight"}, tg.degree),
    "row_normalize": ({"norm": "softmax"}, tg.row_normalize),
    "topk_neighbors": ({"k": 2, "direction": "in"}, tg.topk_neighbors),
}


def counts(plan):
    return plan.tile_rows, plan.hub_rows, plan.hub_edges, plan.hub_threshold


def numbers(plan):
    """The whole numbers that a plan prints, in order."""
    return [int(digits) for digits in re.findall(r"\d+", str(plan).replace(",", ""))]


@pytest.mark.parametrize("op", OPS)
def test_every_row_is_in_one_class(target, op):
    if op == "attention" and target.backend not in ("triton", "torch"):
        pytest.skip("attention has no kernels on this backend")
    A = with_rows(LENGTHS)
    plan, empty = (tg.explain(G, op, **target.kw) for G in (A, nx.Graph()))
    assert (plan.op, plan.backend, plan.tile_rows + plan.hub_rows) == (op, target.backend, 4097)
    assert counts(empty) == (0, 0, 0, 4096)
    assert 0 in numbers(empty)
    # The manual promises these of the text: each class with its rows and edges, and six facts.
    sizes = re.findall(r"(\d+) rows?\W+(\d+) edges?", str(plan).replace(",", ""))
    rows, edges = (sum(map(int, column)) for column in zip(*sizes, strict=True))
    assert rows / 4097 == edges / A.nnz in (1, 2, 3)  # once for each step
    for field in "structure", "program owns", "pointer tile", "primitive", "cross-tile", "tool":
        assert field in str(plan)


def test_counts_follow_the_threshold_and_the_direction(target):
    explain = partial(tg.explain, tg.Graph(with_rows(LENGTHS)), **target.kw)
    assert counts(explain("row_normalize")) == (4096, 1, 4097, 4096)
    assert counts(explain("topk_neighbors", hub_threshold=4095)) == (4095, 2, 8193, 4095)
    assert explain("row_normalize", hub_threshold=math.inf).hub_rows == 0
    # These go over the edges into each node, of which there are at most six.
    assert counts(explain("pagerank", hub_threshold=5)) == (4094, 3, 18, 5)
    assert counts(explain("degree", direction="in", hub_threshold=5)) == (4094, 3, 18, 5)
    assert explain("topk_neighbors", direction="in").hub_rows == 0


@pytest.mark.parametrize("op", CALLS)
def test_the_call_runs_the_plans_that_were_explained(target, op):
    options, function = CALLS[op]
    options = {"hub_threshold": 1, **options, **target.kw}

    def cost(*earlier):
        G = tg.Graph(with_rows([40, 3]), device=target.device)
        for call in earlier:
            call(G, **options)
        return allocations(lambda: function(G, **options))

    again, explained, unexplained = cost(function), cost(partial(tg.explain, op=op)), cost()
    assert explained <= again + 2  # Beside its plans, a call may keep a vector or two.
    if target.backend == "triton":
        assert explained < unexplained


def test_the_tiles_printed_are_the_tiles_launched(triton_target):
    G = tg.Graph(with_rows([3, 10, 20, 100, 300]), device=triton_target.device)
    with launches() as variants:
        tg.row_normalize(G, **triton_target.kw)
    (tiles,) = (variant["constants"]["TILES"] for variant in variants)
    printed = iter(numbers(tg.explain(G, "row_normalize", **triton_target.kw)))
    sides = [side for rows, lanes, steps in tiles for side in (rows, 1, 1, lanes * steps)]
    assert all(side in printed for side in sides)  # in this order, among the other numbers


def test_large_k_is_shown_as_torchs(target):
    explain = partial(tg.explain, with_rows([3000]), "topk_neighbors", **target.kw)
    assert "global ordering" not in str(explain(k=2))
    assert ("global ordering" in str(explain(k=3000))) == (target.backend in ("triton", "numba"))


def test_refuses_bad_arguments():
    G = nx.path_graph(3)
    with pytest.raises(ValueError, match=r"op must be 'pagerank', .* not 'rank'"):
        tg.explain(G, "rank")
    with pytest.raises(TypeError, match="shaped by weight, norm, not by k"):
        tg.explain(G, "row_normalize", k=3)


@pytest.mark.parametrize("op", RANKINGS)
def test_the_other_rankings_sweep_the_edges_into_each_node(target, op):
    inward_star = tg.Graph.from_edges(range(1, 10), [0] * 9)
    plan = tg.explain(inward_star, op, hub_threshold=8, **target.kw)
    assert (plan.tile_rows, plan.hub_rows, plan.hub_edges) == (9, 1, 9)
    assert ("out of each node" in str(plan)) == (op == "hits")


def test_attention_on_a_large_cpu_graph_is_planned_for_torch():
    assert tg.explain(tg.datasets.rmat(15, device="cpu"), "attention").backend == "torch"
