"""Graphs and results in `multiprocessing` and `DataLoader` workers."""

import copy
import multiprocessing
import pickle
from multiprocessing.reduction import ForkingPickler
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import torch

import trigraph as tg
from tests.processes import python

METHODS = [name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()]


def results_on(device):
    graph = tg.datasets.lift(nx.MultiDiGraph([(0, 1), (0, 1), (1, 2), (2, 0)]), 4, device=device)
    gaps = tg.Graph.from_edges([10, 20, 50], [20, 50, 10], [1.0, 2.0, 3.0], device=device)
    ranked = tg.personalized_pagerank(gaps, [10, 20], top=2)
    return graph, gaps, tg.pagerank(gaps), tg.topk_neighbors(graph, 2), ranked


def contents(graph, gaps, scores, neighbors, ranked):
    graphs = graph, gaps, neighbors.to_graph()
    edges = [sorted(each.to_networkx().edges(data="weight")) for each in graphs]
    return edges, scores.to_dict(), scores.error_bound, neighbors.to_dict(), list(map(dict, ranked))


@pytest.mark.parametrize("dumps", [pickle.dumps, ForkingPickler.dumps])
def test_pickles_hold_no_tensor_and_come_back_to_their_device(device, dumps):
    results = results_on(device)
    pickled = bytes(dumps(results))
    assert b"Storage" not in pickled
    assert b"rebuild_tensor" not in pickled
    assert b"rebuild_cuda_tensor" not in pickled
    for twins in pickle.loads(pickled), copy.deepcopy(results), list(map(copy.copy, results)):
        assert contents(*twins) == contents(*results)
        assert twins[0].device == twins[2].to_torch().device == results[0].device


def test_sending_leaves_the_senders_memory_where_it_is():
    graph = tg.datasets.rmat(8, device="cpu")
    scores = tg.pagerank(graph, backend="numba")
    view = np.asarray(scores, copy=False)
    # torch moves a tensor that it sends into shared memory, from under every NumPy view of it.
    moved = mock.Mock(side_effect=AssertionError("a tensor was moved into shared memory"))
    with mock.patch.multiple(
        torch.UntypedStorage, _share_fd_cpu_=moved, _share_filename_cpu_=moved
    ):
        ForkingPickler.dumps((graph, scores, tg.ConvergenceError("too few", scores)))
    assert np.shares_memory(view, np.asarray(scores, copy=False))
    assert tg.pagerank(graph, backend="numba") == scores


@pytest.mark.gpu
def test_a_pickle_from_a_gpu_that_is_not_there_loads_on_the_cpu():
    results, here = results_on("cuda"), f"cuda:{torch.cuda.current_device()}"
    elsewhere = pickle.dumps(results).replace(here.encode(), b"cuda:9")
    with pytest.warns(UserWarning, match="pickled on a GPU is loaded on the CPU"):
        twins = pickle.loads(elsewhere)
    assert contents(*twins) == contents(*results)
    assert twins[0].device == torch.device("cpu")


def test_a_forked_worker_is_told_that_it_cannot_reach_the_gpu():
    class OnTheGpu(torch.Tensor):
        device, is_cuda, is_cpu = torch.device("cuda", 0), True, False

    graph = torch.ones(3, 3).as_subclass(OnTheGpu)
    with (
        mock.patch("torch.cuda._is_in_bad_fork", return_value=True),
        pytest.raises(RuntimeError, match=r"forked.*device='cpu'.*'spawn'"),
    ):
        tg.pagerank(graph)


def rank_again(graph, scores):
    """What a worker does. Its results outlive it."""
    return graph.T, tg.pagerank(graph), scores.top(3)


class Seeds(torch.utils.data.Dataset):
    def __init__(self, graph):
        self.graph = graph

    def __len__(self):
        return 4

    def __getitem__(self, seed):
        return tg.pagerank(self.graph, personalization={seed: 1}).to_numpy()


def use_workers(method, device):
    import warnings

    warnings.simplefilter("ignore")
    context = multiprocessing.get_context(method)
    graph = tg.datasets.rmat(15, device=device)
    scores = tg.pagerank(graph)
    with context.Pool(1) as pool:
        turned, ranks, best = pool.apply_async(rank_again, (graph, scores)).get(200)
    assert best == scores.top(3)
    assert (turned.to_scipy() != graph.to_scipy().T).nnz == 0
    assert turned.device.type == ("cpu" if method == "fork" else device)
    assert abs(ranks.to_numpy() - scores.to_numpy()).sum() <= 2e-6

    def load(seeds):
        options = {"num_workers": 1, "multiprocessing_context": context, "timeout": 200}
        return list(torch.utils.data.DataLoader(seeds, batch_size=None, **options))

    seeds = Seeds(graph.to("cpu") if method == "fork" else graph)
    for seed, loaded in enumerate(load(seeds)):
        assert abs(loaded.numpy() - seeds[seed]).sum() <= 2e-6
    if (method, device) == ("fork", "cuda"):
        with pytest.raises(RuntimeError, match="was forked"):
            load(Seeds(graph))
    print(seed + 1)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_pools_and_data_loaders_give_the_same_answers(method, device):
    script = f"from {__name__} import use_workers; use_workers({method!r}, {device!r})"
    assert python(script) == "4"
