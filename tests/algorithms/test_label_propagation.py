from collections import Counter
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import trigraph as tg
from tests.algorithms.structure_graphs import (
    graphalytics,
    graphalytics_cases,
    graphalytics_output,
    random_graph,
)
from tests.data import snap_networkx
from tests.internals import backend_of, resized
from tests.kernels.variants import compiled_for_gpus
from trigraph.kernels.csr import Csr

WEIGHTS = {
    "unweighted": None,
    "whole": lambda rng: int(rng.integers(0, 4)),
    "wide": lambda rng: 10.0 ** rng.uniform(-3, 3),
}


def tallies(graph, labels):
    """For each node, the exact weight of each label among its neighbours."""
    votes = {node: Counter() for node in graph}
    for u, v, weight in graph.edges(data="weight", default=1):
        if u != v and weight:
            votes[u][labels[v]] += Fraction(weight)
            votes[v][labels[u]] += Fraction(weight)
    return votes


def after_rounds(graph, rounds):
    labels = {node: row if isinstance(node, str) else node for row, node in enumerate(graph)}
    for _ in range(rounds):
        labels = {
            node: min(votes, key=lambda label: (-votes[label], label), default=labels[node])
            for node, votes in tallies(graph, labels).items()
        }
    return labels


def groups(labels):
    return set(map(frozenset, nx.utils.groups(labels).values()))


def assert_stable(graph, found):
    for node, votes in tallies(graph, found).items():
        assert votes[found[node]] == max(votes.values(), default=0)


@pytest.mark.parametrize(("stem", "directed", "output"), graphalytics_cases("cdlp"))
def test_graphalytics(target, stem, directed, output):
    rounds = 2 if stem.startswith("example") else 5
    graph = graphalytics(stem, directed)
    found = tg.label_propagation(graph, rounds=rounds, weight=None, **target.kw)
    assert groups(found) == groups(graphalytics_output(output))
    assert found.backend == target.backend


@pytest.mark.parametrize("weights", WEIGHTS)
def test_rounds_on_random_graphs(target, weights):
    for seed in [2] if target.interpreted else range(16):
        graph, rounds = random_graph(seed, seed % 4 > 1, WEIGHTS[weights]), seed % 5
        found = tg.label_propagation(graph, rounds=rounds, **target.kw)
        assert groups(found) == groups(after_rounds(graph, rounds))


@pytest.mark.parametrize("steps", [0, 200])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_it_ends_stable_and_the_same_everywhere(target, weights, steps):
    if target.interpreted:
        pytest.skip("the steps are too many for the interpreter")
    for seed in range(8):
        graph = random_graph(seed, seed % 4 > 1, WEIGHTS[weights])
        with resized("steps of label propagation", steps):
            found = tg.label_propagation(graph, seed=seed, **target.kw)
            assert found == tg.label_propagation(graph, seed=seed, backend="scipy")
        assert_stable(graph, found)


def test_a_label_that_must_run_the_length_of_a_path(device):
    """Each node follows its heavier edge, so a step at a time this would take hours."""
    ends = np.arange(300_000)
    path = tg.Graph.from_edges(ends, ends + 1, ends + 1.0, directed=False, device=device)
    assert tg.label_propagation(path).count == 1


@pytest.mark.parametrize("weighted", [False, True])
def test_rows_of_every_length_elect_alike(target, weighted):
    """Against the plan that sorts, on both sides of each size of tile, with few labels and many."""
    rng, n = np.random.default_rng(0), 5000
    bits = [3, 6, 12] if target.interpreted else range(13)
    lengths = [0, 4500, *(2**bit + more for bit in bits for more in (0, 1))]
    indptr = np.r_[0, np.cumsum(lengths), [sum(lengths)] * (n - len(lengths))]
    indices = rng.integers(n, size=indptr[-1], dtype=np.int32)
    indices[::7] = np.repeat(np.arange(len(lengths)), lengths)[::7]
    values = rng.integers(3, size=len(indices)) << 40 if weighted else None
    with resized("sorted votes", 1024):
        plain = backend_of(type(target)("scipy", "cpu")).votes(Csr(indptr, indices, values, n))
        votes = backend_of(target).votes(Csr(*map(target.array, (indptr, indices, values)), n))
        rows = np.arange(1, len(lengths) + 1)
        salted = rows, rng.integers(2**31, size=len(rows), dtype=np.int32)
        cases = [(300, ()), (3, salted), (1.2, salted), (1.2, ()), (n, salted), (n, ())]
        for kinds, some in cases[: 2 if target.interpreted else None]:
            labels = (rng.random(n) * kinds).astype(np.int32)
            elected = votes.elect(*map(target.array, (labels, *some)))
            assert elected.tolist() == plain.elect(labels, *some).tolist()


def test_two_nodes_do_not_swap_for_ever(target):
    graph = tg.Graph.from_edges(["p"], ["q"], [3.0], directed=False)
    for seed in range(1 if target.interpreted else 20):
        assert tg.label_propagation(graph, seed=seed, **target.kw).to_sets() == [{"p", "q"}]


@pytest.mark.parametrize(
    "graph", [nx.graph_atlas(674), nx.complete_bipartite_graph(7, 7), nx.cycle_graph(12)]
)
def test_it_ends_for_many_seeds(graph):
    graph = graph.copy()
    nx.set_edge_attributes(graph, 0.1, "weight")
    for seed in range(30):
        assert_stable(graph, tg.label_propagation(graph, seed=seed))


def test_planted_groups_are_found(device):
    graph = nx.planted_partition_graph(8, 40, 0.5, 0.005, seed=0)
    found = tg.label_propagation(graph, device=device)
    assert found.to_sets() == graph.graph["partition"]


def test_the_seed_matters():
    club = nx.karate_club_graph()
    assert len({tuple(tg.label_propagation(club, seed=seed).values()) for seed in range(8)}) > 1


def test_a_real_graph_ends_stable(device):
    graph = snap_networkx("ca-GrQc.txt.gz")
    found = tg.label_propagation(graph, device=device)
    assert_stable(graph, found)
    assert nx.community.modularity(graph, found.to_sets()) > 0.65


@pytest.mark.gpu
@pytest.mark.parametrize("rounds", [None, 2, 6])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_graph_on_the_gpu_agrees_with_the_cpu(rounds, weighted):
    matrix = tg.datasets.rmat(16, device="cpu").to_scipy()
    matrix.data = np.random.default_rng(0).random(matrix.nnz) if weighted else matrix.data
    found = [tg.label_propagation(matrix, rounds=rounds, device=on) for on in ("cuda", "cpu")]
    assert np.array_equal(found[0].to_numpy(), found[1].to_numpy())


@pytest.mark.parametrize("scale", [1e-320, 1e-30, 5e307])
def test_each_node_weighs_its_own_votes(scale):
    """A path of tiny or huge weights, beside an edge of weight 1 and with a loop that dwarfs it."""
    weights = [3 * scale, scale, 2 * scale, 1.0, 1e300]
    graph = tg.Graph.from_edges([0, 1, 2, 4, 1], [1, 2, 3, 5, 1], weights, directed=False)
    assert tg.label_propagation(graph).to_sets() == [{0, 1}, {2, 3}, {4, 5}]


def test_parallel_edges_each_vote():
    graph = nx.MultiGraph([(0, 1), (0, 1), (1, 2), (2, 3), (2, 3)])
    for seed in range(10):
        assert tg.label_propagation(graph, seed=seed, weight=None).to_sets() == [{0, 1}, {2, 3}]


@pytest.mark.parametrize("rounds", [None, 1])
def test_graphs_without_votes(target, rounds):
    for graph in nx.DiGraph(), nx.empty_graph(3), nx.Graph([(0, 0), (1, 2, {"weight": 0})]):
        assert tg.label_propagation(graph, rounds=rounds, **target.kw).count == len(graph)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "'a' -> 'b' has the weight -1"),
        ({"rounds": -1}, ValueError, "rounds must be at least 0"),
        ({"rounds": 2.5}, TypeError, "rounds must be an integer"),
        ({"seed": "x"}, TypeError, "seed must be an integer"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        tg.label_propagation(tg.Graph.from_edges(["a"], ["b"], [-1.0]), **options)


def test_explain(target):
    plan = tg.explain(nx.star_graph(5), "label_propagation", hub_threshold=4, **target.kw)
    assert (plan.backend, plan.hub_rows) == (target.backend, target.backend == "triton")


@pytest.mark.slow
def test_compiles_and_fits(triton_target):
    star = tg.Graph.from_edges([0] * 4100, range(1, 4101), directed=False)
    with compiled_for_gpus("gpu.votes"):
        tg.label_propagation(star, rounds=1, **triton_target.kw)
