"""What a built `Graph` does, and where it and its algorithms run."""

import pickle

import networkx as nx
import numpy as np
import pytest
import torch

import trigraph as tg
from tests.conftest import HAS_GPU, by_passes
from tests.watching import allocations

DENSE = np.array([[0, 2, 0], [1, 0, 3], [0, 0, 0.0]])


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 5), (3, 0)])
@pytest.mark.parametrize(
    ("given", "returned"), [("f4", "f4"), ("f8", "f8"), ("i8", "f8"), ("f2", "f2")]
)
def test_products(device, shape, given, returned):
    graph = tg.Graph(DENSE, device=device)
    x = np.arange(np.prod(shape)).reshape(shape).astype(given)
    np.testing.assert_array_equal(graph @ x[::-1], (DENSE @ x[::-1]).astype(returned), strict=True)
    for home in "cpu", device:
        result = graph.T @ torch.tensor(x, device=home)
        assert result.device.type == home
        np.testing.assert_array_equal(
            result.cpu().numpy(), (DENSE.T @ x).astype(returned), strict=True
        )


def test_bad_products():
    graph = tg.Graph(DENSE)
    for x in np.ones(4), np.ones((3, 1, 1)), 2.0:
        with pytest.raises(ValueError, match="3 nodes by the shape"):
            graph @ x
    for x in np.ones(3, complex), torch.ones(3, dtype=torch.complex64), graph:
        with pytest.raises(TypeError):
            graph @ x


def test_is_immutable():
    graph = tg.Graph(DENSE)
    for name in "nodes", "directed", "num_edges", "anything":
        with pytest.raises(AttributeError):
            setattr(graph, name, 1)
    with pytest.raises(TypeError):
        graph.nodes[0] = 1


@pytest.mark.parametrize("labels", [[0, 1, 2], [-4, 1, 90], ["a", "b", "c"]])
def test_nodes_are_a_sequence(labels):
    nodes = tg.Graph.from_edges(labels[:2], labels[1:]).nodes
    assert (len(nodes), nodes[-1], nodes[1:], nodes[[2, 0]]) == (
        3,
        labels[2],
        labels[1:],
        labels[::-2],
    )
    assert (nodes.index(labels[1]), np.asarray(nodes).tolist()) == (1, labels)
    assert all(stray not in nodes for stray in (3, 0.5, "z", None, [], 2**80, float("inf")))
    with pytest.raises(IndexError):
        nodes[3]


@by_passes
def test_a_second_call_prepares_nothing(target):
    def cost(graph, **options):
        return allocations(lambda: tg.pagerank(graph, 0.001, tol=0.01, **options, **target.kw))

    warm_up, graph = (tg.Graph(DENSE, device=target.device) for _ in range(2))
    for weight in "weight", None:
        cost(warm_up, weight=weight)
        first, second, third = (cost(graph, weight=weight) for _ in range(3))
        assert first > second == third


def test_pickles_without_its_plans(device):
    graph = tg.Graph(nx.les_miserables_graph(), device=device)
    size = len(pickle.dumps(graph))
    ranks = tg.pagerank(graph)
    assert len(pickle.dumps(graph)) < size + 100
    assert tg.pagerank(pickle.loads(pickle.dumps(graph))) == ranks


def test_repr():
    assert repr(tg.Graph(DENSE)) == "<Graph: 3 nodes, 3 edges, directed, weighted, on cpu>"


def test_default_device_and_backend():
    small, large = tg.datasets.rmat(6, device="cpu"), tg.datasets.rmat(17, device="cpu")
    assert tg.pagerank(small.to_scipy()).to_torch().device.type == "cpu"
    assert (tg.pagerank(small).backend, tg.pagerank(large).backend) == ("scipy", "numba")
    assert tg.pagerank(large.to_scipy()).backend == ("triton" if HAS_GPU else "numba")
    assert tg.pagerank(large.to_torch()).backend == "numba"
    assert tg.pagerank(large.to_scipy(), backend="numba").backend == "numba"


@pytest.mark.gpu
def test_placement_with_a_gpu():
    def place(data, backend=None):
        return tg.degree(data, backend=backend).to_torch().device.type

    small, large = tg.datasets.rmat(6, device="cpu"), tg.datasets.rmat(17, device="cpu")
    assert (place(small.to_scipy()), place(large.to_scipy())) == ("cpu", "cuda")
    assert place(large) == place(large.to_torch()) == "cpu"
    assert (place(small.to_scipy(), "triton"), place(large.to_scipy(), "numba")) == ("cuda", "cpu")


def test_what_cannot_run_is_an_error(monkeypatch):
    graph = tg.Graph(DENSE)
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match="backend='triton' cannot run"):
        tg.pagerank(graph, backend="triton")
    for device in "cuda:99", "meta":
        with pytest.raises(ValueError, match=f"device='{device}'"):
            graph.to(device)
        with pytest.raises(ValueError, match=f"device='{device}'"):
            tg.pagerank(DENSE, device=device)


@pytest.mark.gpu
def test_moving_between_devices():
    graph = tg.datasets.lift(DENSE, 5).to("cuda")
    assert (graph.to("cuda"), graph.to("cpu").nodes) == (graph, graph.nodes)
    assert tg.pagerank(graph, device="cpu").to_torch().is_cpu
    with pytest.raises(ValueError, match="backend='numba' cannot run"):
        tg.pagerank(graph, backend="numba")


def test_a_sparse_operand_is_refused_by_name():
    graph = tg.Graph(DENSE)
    with pytest.raises(TypeError, match="for a sparse x"):
        graph @ graph.to_scipy()
