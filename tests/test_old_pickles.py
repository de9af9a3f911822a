"""What release 0.1.0 pickled. `pickles-0.1.0.pkl` is that release's `pickle.dumps(results())`."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch

import trigraph as tg


def results():
    multigraph = nx.MultiDiGraph([("a", "b"), ("a", "b"), ("b", "c"), ("c", "a"), ("a", "c")])
    graphs = {
        "multigraph": tg.Graph(multigraph, device="cpu"),
        "gaps": tg.Graph.from_edges([10, 20, 50, 10], [20, 50, 10, 50], [1, 2, 3, 4], device="cpu"),
        "undirected": tg.Graph.from_edges([0, 1], [1, 2], directed=False, device="cpu"),
    }
    graph = graphs["gaps"]
    neighbors = tg.topk_neighbors(graph, 3)
    return {
        "graphs": graphs,
        "scores": tg.pagerank(graph, tol=1e-10),
        "rankings": tg.personalized_pagerank(graph, [10, 20], top=2, tol=1e-10),
        "neighbors": neighbors,
        "tensors": neighbors.to_torch(),
        "stats": tg.degree_stats(graph),
        "explanation": tg.explain(graph, "pagerank"),
        "error": tg.ConvergenceError("too few passes", tg.degree(graph)),
        "layout": tg.kernels.causal_layout(64, 32, device="cpu"),
    }


@pytest.fixture(params=["loaded", "pickled again"])
def old(request):
    loaded = pickle.loads(Path(__file__).with_name("pickles-0.1.0.pkl").read_bytes())
    return loaded if request.param == "loaded" else pickle.loads(pickle.dumps(loaded))


def test_graphs(old):
    for name, expected in results()["graphs"].items():
        graph = old["graphs"][name]
        assert (repr(graph), graph.nodes) == (repr(expected), expected.nodes)
        assert (graph.T.to_scipy() != expected.T.to_scipy()).nnz == 0
        assert tg.pagerank(graph, weight=None) == tg.pagerank(expected, weight=None)
        assert tg.degree(graph, backend="torch") == tg.degree(expected)
        assert (graph @ [1, 2, 3]).tolist() == (expected @ [1, 2, 3]).tolist()


def test_results(old):
    new = results()
    for found, expected in zip(
        [old["scores"], *old["rankings"]], [new["scores"], *new["rankings"]], strict=True
    ):
        assert dict(found.top()) == pytest.approx(dict(expected), abs=1e-9)
    assert old["rankings"].to_pandas()["node"].equals(new["rankings"].to_pandas()["node"])
    neighbors = old["neighbors"]
    assert neighbors.to_dict() == new["neighbors"].to_dict()
    assert np.array_equal(neighbors.indices, new["neighbors"].indices)
    assert neighbors.to_graph().num_edges == 4
    assert all(map(torch.equal, old["tensors"], neighbors.to_torch()))
    assert str(old["stats"]) == str(new["stats"])
    assert str(old["explanation"]).startswith("pagerank on 3 rows")
    assert old["error"].result == new["error"].result
    assert isinstance(old["layout"], tg.kernels.BlockLayout)
    assert torch.equal(old["layout"][0], new["layout"][0])
