"""`modularity` against NetworkX, and each way to give it a partition."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import trigraph as tg

LOOPED_TRIANGLES = nx.Graph([(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), (2, 3), (0, 0)])
NAMED = nx.relabel_nodes(LOOPED_TRIANGLES, dict(enumerate("abcdef")))


@st.composite
def small_graphs(draw):
    """Directed or not, with loops, repeats, isolated nodes, and weights that may be 0."""
    n = draw(st.integers(1, 12))
    G = nx.empty_graph(
        n, draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))
    )
    node, weight = st.integers(0, n - 1), draw(st.sampled_from([[1], [0, 0.1, 1, 2.5, 7]]))
    G.add_weighted_edges_from(
        draw(st.lists(st.tuples(node, node, st.sampled_from(weight)), max_size=25))
    )
    G.add_edge(draw(node), draw(node), weight=1)
    return G


@settings(max_examples=150)
@given(small_graphs(), st.randoms(), st.floats(0, 3), st.sampled_from(["weight", None]))
def test_it_is_networkx_s_value(G, random, resolution, weight):
    groups = {node: random.randrange(4) for node in G}
    options = {"resolution": resolution, "weight": weight}
    expected = nx.community.modularity(G, nx.utils.groups(groups).values(), **options)
    for graph in G, tg.Graph(G):
        assert tg.modularity(graph, groups, **options) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_rows(dtype, device):
    A = tg.datasets.rmat(11, 4, device="cpu").to_scipy().astype(dtype)
    A.data[:] = np.random.default_rng(0).uniform(-0.2, 1, A.nnz)
    groups, dense = np.arange(2048) % 7, A.toarray().astype(float) / A.data.sum(dtype=float)
    expected = (dense - np.outer(dense.sum(1), dense.sum(0)))[groups[:, None] == groups].sum()
    assert tg.modularity(tg.Graph(A, device=device), groups) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [set("abc"), set("def")],
        lambda: (iter(members) for members in ["fed", "", "abca"]),
        lambda: [[]] * 9 + [list("abc"), tuple("def")],
        lambda: {frozenset("abc"), frozenset("def")},
        lambda: dict(zip("fedcba", "xxxyyy", strict=True)),
        lambda: dict(zip("afbecd", [(0, 1), 7] * 3, strict=True)),
        lambda: pd.Series([5, 9] * 3, list("afbecd")),
        lambda: pd.Series(list("xy") * 3, list("afbecd"), "category"),
        lambda: [-1, -1, -1, 10**12, 10**12, 10**12],
        lambda: list("xxxyyy"),
        lambda: np.array(list("xxxyyy")),
        lambda: np.arange(6) < 3,
        lambda: torch.tensor([0.5, 0.5, 0.5, 2, 2, 2]),
        lambda: list(torch.tensor([0, 0, 0, 1, 1, 1])),
        lambda: tg.connected_components(nx.Graph(["fe", "ed", "ab", "bc"])),
    ],
)
def test_each_kind_of_partition(make):
    assert tg.modularity(NAMED, make()) == 0.3671875


@pytest.mark.parametrize(
    ("partition", "error", "words"),
    [
        ([set("abc"), set("de")], ValueError, "no group for the node 'f'"),
        ([], ValueError, "no group for the node 'a'"),
        ([set("abc"), set("cdef")], ValueError, "'c' in two groups"),
        ([set("abc"), set("defg")], ValueError, "'g', which is not a node"),
        (dict.fromkeys("abcde", 0), ValueError, "no group for the node 'f'"),
        ([0, 0, None, 1, 1, 1], ValueError, "no group for the node 'c'"),
        (np.array([0, np.nan, 0, 1, 1, 1]), ValueError, "no group for the node 'b'"),
        (pd.Series([*"xxxyy", pd.NA], list("abcdef"), object), ValueError, "the node 'f'"),
        ([0, 1], ValueError, "each of the 6 nodes"),
        (np.zeros((6, 2)), ValueError, r"shape \(6, 2\)"),
        ({0: set("abc"), 1: set("def")}, TypeError, "mapping from node to group"),
        ([set("abcde"), "f"], TypeError, "holds 'f'"),
        (set("abcdef"), TypeError, "list of sets"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_what_is_no_partition(partition, error, words):
    with pytest.raises(error, match=words):
        tg.modularity(NAMED, partition)


def test_graphs_without_weight():
    assert tg.modularity(nx.Graph(), []) == tg.modularity(nx.empty_graph(2), [0, 1]) == 0
    with pytest.raises(ValueError, match="add up to 0"):
        tg.modularity(nx.Graph([(0, 1, {"weight": 1}), (1, 2, {"weight": -1})]), [0, 0, 1])
