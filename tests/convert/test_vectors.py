"""Labelled values find their nodes, in `G @ x` as in the vectors of a ranking."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import trigraph as tg

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def identity(nodes, device="cpu"):
    """A product with it shows where each value was put."""
    return tg.Graph(nx.DiGraph([(node, node) for node in nodes]), device=device)


def scores(values):
    graph = nx.DiGraph([(node, node, {"weight": value}) for node, value in values.items()])
    return tg.degree(graph, "out", "weight")


@pytest.mark.parametrize("kind", [pd.Series, dict, scores])
def test_a_product_goes_by_label(device, kind):
    graph = tg.Graph.from_edges(["a"], ["b"], device=device)
    assert (graph @ kind({"b": 1.0, "a": 0.0})).tolist() == [1, 0]
    assert (graph @ kind({"b": 2})).tolist() == [2, 0]
    with pytest.warns(UserWarning, match="x has keys that are not nodes.*'z'"):
        assert (graph @ kind({"b": 3, "z": 1})).tolist() == [3, 0]
    with pytest.raises(ValueError, match="x has nothing left"):
        graph @ kind({"z": 1})


def test_a_table_goes_by_its_index_and_keeps_its_type(device):
    table = pd.DataFrame([[1, 2], [3, 4]], index=[30, 10], dtype=np.float32)
    product = identity([10, 20, 30], device) @ table
    np.testing.assert_array_equal(product, np.float32([[3, 4], [0, 0], [1, 2]]), strict=True)


@pytest.mark.parametrize("nodes", ["abc", [1, 2, 3], [0, 1, 2]], ids=str)
def test_values_that_are_only_numbered_stay_in_row_order(nodes):
    for x in pd.Series([5, 6, 7]), tg.degree(np.diag([5, 6, 7]), "out", "weight"):
        assert (identity(nodes) @ x).tolist() == [5, 6, 7]


def test_an_index_that_could_be_meant_either_way_draws_a_warning():
    with pytest.warns(UserWarning, match="aligned by its labels"):
        assert (identity([2, 0, 1]) @ pd.Series([5, 6, 7])).tolist() == [7, 5, 6]
    with pytest.warns(UserWarning, match="aligned by its labels"):
        assert (identity("abc") @ pd.Series([5, 6, 7], list("aca"))).tolist() == [12, 0, 6]
    with pytest.warns(UserWarning, match="taken in row order"):
        assert (identity("abc") @ pd.Series([5, 6, 7], [9, 4, 8])).tolist() == [5, 6, 7]


def test_a_dict_of_tensors_keeps_its_gradients(device):
    value = torch.tensor(2.0, device=device, requires_grad=True)
    (tg.Graph.from_edges(["a"], ["b"], [3.0], device=device) @ {"b": value}).sum().backward()
    assert value.grad.item() == 3


LABELS = {
    "range": lambda i: i,
    "gaps": lambda i: 3 * i - 50,
    "far apart": lambda i: (i - 100) * 2**55,
    "text": lambda i: f"n{i:03}",
    "mixed": lambda i: [np.int64(i), (i, i), str(i), -i][i % 4],
}


@pytest.mark.parametrize("kind", LABELS)
@given(st.integers(0, 2**16), st.sampled_from([0, 0.01, 0.3]), st.sampled_from([0, 3, 200]))
def test_scores_of_another_graph_are_aligned_as_their_dict_is(device, kind, seed, lost, moved):
    rng = np.random.default_rng(seed)

    def version():
        ids = np.flatnonzero(rng.random(200) >= lost)
        picked = rng.permutation(len(ids))[:moved]
        ids[picked] = ids[np.sort(picked)]
        nodes, weights = list(map(LABELS[kind], ids.tolist())), (ids + 1).tolist()
        if moved or kind == "mixed":
            edges = [(u, u, {"weight": w}) for u, w in zip(nodes, weights, strict=True)]
            return tg.Graph(nx.DiGraph(edges), device=device)
        return tg.Graph.from_edges(nodes, nodes, weights, device=device)

    earlier, graph = tg.degree(version(), "out", "weight"), version()
    known = earlier.to_dict()
    with warnings.catch_warnings(action="ignore"):  # Some keys are not nodes.
        aligned = tg.topk_neighbors(graph, 1, by=earlier).values[:, 0]
    assert aligned.tolist() == [known.get(node, 0) for node in graph.nodes]


def test_a_warm_start_from_a_graph_with_other_nodes(device):
    earlier = nx.les_miserables_graph()
    graph = nx.relabel_nodes(earlier, {"Napoleon": "Bonaparte"})
    with pytest.warns(UserWarning, match="nstart has keys that are not nodes.*'Napoleon'"):
        warm = tg.pagerank(graph, nstart=tg.pagerank(earlier, device=device), device=device)
    assert np.abs(warm.to_numpy() - tg.pagerank(graph).to_numpy()).sum() <= 2e-6
