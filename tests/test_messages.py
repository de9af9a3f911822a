"""A refusal is short, whatever was passed, and says what to do next."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg

PATH, MANY = nx.path_graph(3), list(range(20_000))


def refusal(call):
    with pytest.raises((TypeError, ValueError)) as caught:
        call()
    assert len(str(caught.value)) < 300
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (torch.zeros(2, 5, dtype=torch.int64), "Graph.from_edge_index(edge_index)"),
        (np.ones((7, 2)), "Graph.from_edges(*edges.T)"),
        (sp.csr_array((4, 9)), "Graph.from_bipartite(R)"),
        (pd.DataFrame({"a": [1], "b": [2]}), "Graph.from_table(table)"),
        ([(0, 1)], "not list; for columns of edges"),
        ("edges.csv", "not str; for a file, use trigraph.read(path)"),
    ],
    ids=["edge index", "edge list", "ratings", "table", "pairs", "path"],
)
def test_data_that_is_no_graph(data, advice):
    assert advice in refusal(lambda: tg.Graph(data))


CALLS = {
    "exclude": lambda x: tg.personalized_pagerank(PATH, [0], exclude=x),
    "is not a node": lambda x: tg.Graph(PATH).subgraph(x),
    "table must be": lambda x: tg.Graph.from_table(x),
    "direction must be": lambda x: tg.degree(PATH, x),
    "duplicates must be": lambda x: tg.Graph(PATH, duplicates=x),
    "directed must be": lambda x: tg.Graph(PATH, directed=x),
    "weight": lambda x: tg.pagerank(tg.Graph(PATH), weight=x),
    "not a node": lambda x: tg.personalized_pagerank(PATH, [x]),
    "not nodes": lambda x: tg.pagerank(PATH, personalization={str(x): 1}),
    "is no float": lambda x: tg.Graph.from_edges([0], [1], [x]),
    "alpha must be": lambda x: tg.pagerank(PATH, alpha=x),
    "k must be": lambda x: tg.topk_neighbors(PATH, x),
    "largest must be": lambda x: tg.kernels.row_topk(torch.ones(1, 1), 1, largest=x),
    "backend must be": lambda x: tg.pagerank(PATH, backend=x),
    "device": lambda x: tg.pagerank(PATH, device=x),
    "encoding": lambda x: tg.read("edges.csv", encoding=x),
}


@pytest.mark.parametrize("long", [MANY, tuple(MANY), "x" * 50_000], ids=["list", "tuple", "text"])
@pytest.mark.parametrize("words", CALLS)
def test_a_long_argument_is_cut_short(words, long):
    assert words in refusal(lambda: CALLS[words](long))
