from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch

import trigraph as tg
from tests.algorithms.drawing import fits, tangle
from tests.kernels.variants import compiled_for_gpus


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize(("p", "q", "length"), [(1, 1, 17), (0.5, 3, 3), (9, 1e-3, 2)])
def test_walks_follow_edges_and_are_the_same_everywhere(target, weight, p, q, length):
    G = tangle(n=40, edges=90)
    starts = np.arange(40 if target.interpreted else 1000) % 40
    walk = partial(tg.random_walks, G, starts, length, p=p, q=q, weight=weight, seed=2**63 + 5)
    walks = walk(**target.kw)
    assert (walks.dtype, walks.device.type) == (torch.int64, target.device)
    assert (walks.shape, walks[:, 0].tolist()) == ((len(starts), length + 1), starts.tolist())
    assert walks.tolist() == walk(backend="scipy", device="cpu").tolist()

    edges, weights = G.to_edge_index()
    allowed = set(map(tuple, edges.T[(weights > 0) | (weight is None)].tolist()))
    dead_ends = set(range(-1, 40)) - {source for source, _ in allowed}
    steps = set(map(tuple, walks.unfold(1, 2, 1).reshape(-1, 2).tolist()))
    assert steps <= allowed | {(node, -1) for node in dead_ends}


def test_walks_from_nowhere_are_padding(target):
    G = tg.Graph.from_edge_index([[1], [2]], num_nodes=4, directed=False)
    for q in 1, 2:
        walk = partial(tg.random_walks, q=q, **target.kw)
        assert walk(G, [0, 3, 1], 2).tolist() == [[0, -1, -1], [3, -1, -1], [1, 2, 1]]
        assert walk(G, [2, 2], 0).tolist() == [[2], [2]]
        assert walk(G, [], 3).shape == (0, 4)
        assert walk(nx.empty_graph("ab"), "b", 1).tolist() == [[1, -1]]


def chances(G, start, length, p, q, weight):
    """The chance of each whole walk, by node2vec's definition."""
    found = {(start,): 1.0}
    for _ in range(length):
        shorter, found = found, {}
        for walk, chance in shorter.items():
            odds = {}
            for node, data in G[walk[-1]].items():
                near = len(walk) == 1 or G.has_edge(walk[-2], node)
                odds[node] = data.get(weight, 1) / (p if walk[-2:-1] == (node,) else near or q)
            found |= {(*walk, x): chance * each / sum(odds.values()) for x, each in odds.items()}
    return found


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.3, 2), (4, 0.4)])
def test_walks_have_the_chances_of_node2vec(target, weight, p, q):
    G = nx.DiGraph()
    G.add_nodes_from(range(5))
    G.add_weighted_edges_from([(0, 1, 2), (0, 2, 1), (1, 0, 1), (1, 2, 3), (1, 3, 2), (1, 4, 0)])
    G.add_weighted_edges_from([(2, 1, 1), (2, 3, 2), (3, 0, 1), (3, 3, 1), (4, 0, 1), (4, 1, 1)])
    starts = np.zeros(40_000 if target.backend == "numba" else 4000, int)
    walks = tg.random_walks(G, starts, 3, p=p, q=q, weight=weight, seed=0, **target.kw)
    walks = list(map(tuple, walks.tolist()))
    assert fits(walks, chances(G, 0, 3, p, q, weight))
    assert not fits(walks, chances(G, 0, 3, p, q * 1.5, weight))


def test_a_step_that_is_almost_never_accepted_ends_and_is_fair(target):
    """There is no edge back, and 1 / p dwarfs the odds of the edges that there are."""
    G = tg.Graph.from_edges([0, 0, 1, 1, 1], [1, 2, 2, 3, 4], [1, 0, 1, 4, 8])
    walks = tg.random_walks(G, [0] * 4000, 2, p=1e-30, q=2, weight="weight", seed=0, **target.kw)
    assert fits(walks[:, 2].tolist(), {2: 1, 3: 2, 4: 4})


def test_threads_change_no_walk():
    walk = partial(tg.random_walks, tangle(False), np.arange(9000) % 60, 20, seed=3, device="cpu")
    assert torch.equal(walk(backend="numba"), walk(backend="scipy"))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"starts": [0, 2]}, ValueError, "starts holds 2, which is not a node"),
        ({"starts": torch.tensor([0.0])}, TypeError, "must hold integers"),
        ({"length": -1}, ValueError, "length must be at least 0"),
        ({"p": 0}, ValueError, "p and q must be positive"),
        ({"q": float("nan")}, ValueError, "q must be finite"),
        ({"weight": "weight"}, ValueError, "1 -> 0 has the weight -2.0"),
        ({"length": 10**14}, MemoryError, "100,000,000,000,000 steps would need"),
    ],
)
def test_bad_arguments(device, options, error, words):
    G = tg.Graph.from_edges([0, 1], [1, 0], [1.0, -2.0], device=device)
    with pytest.raises(error, match=words):
        tg.random_walks(G, **{"starts": [0], "length": 1} | options)


@pytest.mark.slow
def test_it_compiles_for_gpus(triton_target):
    walk = partial(tg.random_walks, tangle(), [0], 1, **triton_target.kw)
    walk(weight="weight")
    with compiled_for_gpus("gpu.walks"):
        walk()
        walk(q=2, weight="weight")
