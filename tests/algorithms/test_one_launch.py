"""PageRank in one launch, and where it gives way to the general path."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.algorithms.oracles import assert_certified, power_passes, solved
from tests.algorithms.test_solver import drawn
from tests.internals import resized
from tests.kernels.variants import compiled_for_gpus, launches

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore::RuntimeWarning")
N = 150


def sample(weighted=True):
    rng = np.random.default_rng(0)
    src, dst = rng.zipf(1.5, (2, 1500)) % (N - 10)
    src, dst = np.r_[src, np.zeros(N, int)], np.r_[dst, :N]  # One row is longer than a tile.
    matrix = sp.csr_array((rng.choice([0, 0.3, 5], len(src)), (src, dst)), (N, N))
    return matrix if weighted else matrix.sign()


def tensor_of(target, indptr, indices, values, index=torch.int32, dtype=torch.float64):
    parts = (
        target.tensor(indptr, index),
        target.tensor(indices, index),
        target.tensor(values, dtype),
    )
    return torch.sparse_csr_tensor(*parts, (len(indptr) - 1,) * 2, check_invariants=False)


def ranked(target, graph, **options):
    """The result, and the names of the kernels that were launched."""
    with launches() as variants:
        ranks = tg.pagerank(graph, **options, **target.kw)
    return ranks, {variant["name"] for variant in variants}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("given", ["", "personalization", "dangling", "nstart", "all"])
def test_every_argument_is_served(triton_target, weighted, given):
    matrix, rng = sample(weighted), np.random.default_rng(1)
    names = "personalization", "dangling", "nstart"
    vectors = {name: rng.integers(3, size=N) for name in names if given in (name, "all")}
    tensor = tensor_of(triton_target, matrix.indptr, matrix.indices, matrix.data)
    ranks, kernels = ranked(triton_target, tensor, **vectors)
    assert kernels == {"_solve"}
    exact = solved(matrix.toarray(), 0.85, *map(vectors.get, names[:2]))
    assert_certified(ranks, exact, 1e-6)
    assert ranks == ranked(triton_target, tg.Graph(matrix), **vectors)[0]


def test_no_bound_is_above_the_distance_between_any_two_rankings(triton_target):
    with pytest.raises(tg.ConvergenceError) as caught:
        ranked(triton_target, sample(), alpha=0.99, max_iter=1)
    assert caught.value.result.error_bound == 2


def test_a_tensor_of_other_types_and_ignored_weights(triton_target):
    matrix = sample()
    parts = matrix.indptr, matrix.indices, -matrix.data
    tensor = tensor_of(triton_target, *parts, torch.int64, torch.float32)
    ranks, kernels = ranked(triton_target, tensor, weight=None)
    assert kernels == {"_solve"}
    matrix.data[:] = 1
    assert_certified(ranks, solved(matrix.toarray()), 1e-6)


@pytest.mark.parametrize("options", [{"tol": 1e-12}, {"hub_threshold": 4096}])
def test_it_gives_way_to_an_argument(triton_target, options):
    ranks, kernels = ranked(triton_target, sample(), **options)
    assert "_solve" not in kernels
    assert_certified(ranks, solved(sample().toarray()), options.get("tol", 1e-6))


@pytest.mark.parametrize("inward", [False, True])
def test_it_gives_way_to_a_hub(triton_target, inward):
    ends = np.zeros(599, int), np.arange(1, 600)
    matrix = sp.csr_array((np.ones(599), ends[::-1] if inward else ends), (600, 600))
    assert "one launch" in str(tg.explain(matrix, **triton_target.kw))
    with resized("longest row in one launch", 200):
        ranks, kernels = ranked(triton_target, matrix)
        assert "one launch" not in str(tg.explain(matrix, **triton_target.kw))
    assert "_reduce_tiles" in kernels
    assert_certified(ranks, solved(matrix.toarray()), 1e-6)


@pytest.mark.parametrize("scale", [1e-320, 1e-40, 1e40, 1e307])
def test_extreme_weights(triton_target, scale):
    matrix = sp.csr_array(np.array([[0, 1, 3], [2, 0, 0], [1, 16, 0]]) * scale)
    assert_certified(ranked(triton_target, matrix)[0], solved(matrix.toarray()), 1e-6)


FAULTY = [
    ([0, 2, 1, 3], [0, 1, 2], [1, 1, 1], "must not decrease"),
    ([1, 2, 2, 3], [0, 1, 2], [1, 1, 1], "must start at 0"),
    ([0, 1, 2, 2], [0, 1, 2], [1, 1, 1], "must end at"),
    ([0, 1, 2, 2**30], [0, 1, 2], [1, 1, 1], "must end at"),
    ([0, -(2**31), 2**31 - 1, 3], [0, 1, 2], [1, 1, 1], "must not decrease"),
    ([0, 1, 2, 3], [0, 3, 2], [1, 1, 1], "out of range"),
    ([0, 1, 2, 3], [0, -(2**30), 2], [1, 1, 1], "out of range"),
    ([0, 2, 2, 3], [0, 1, 2], [3, -1, 1], "no negative weights"),
    ([0, 1, 2, 3], [0, 1, 2], [1, np.nan, 1], "must be finite"),
    ([0, 1, 2, 3], [0, 1, 2], [1, np.inf, 1], "must be finite"),
]


@pytest.mark.parametrize(("indptr", "indices", "values", "message"), FAULTY)
def test_a_faulty_tensor_gets_the_usual_error(triton_target, indptr, indices, values, message):
    with pytest.raises(ValueError, match=message):
        ranked(triton_target, tensor_of(triton_target, indptr, indices, values))


@pytest.mark.parametrize("weight", ["weight", None])
def test_repeated_and_unsorted_entries_are_merged_first(triton_target, weight):
    tensor = tensor_of(triton_target, [0, 3, 5, 5], [1, 1, 2, 2, 0], [1, 2, 1, 1, 5])
    dense = np.array([[0, 3, 1], [5, 0, 1], [0, 0, 0]])
    with pytest.warns(UserWarning, match="not nodes") as caught:
        ranks, _ = ranked(triton_target, tensor, weight=weight, personalization={0: 1, 7: 1})
    assert sum("not nodes" in str(each.message) for each in caught) == 1
    assert_certified(ranks, solved(dense if weight else dense > 0, jump=[1, 0, 0]), 1e-6)


def test_a_long_solve_comes_back_to_the_host_between_launches(triton_target):
    from trigraph.kernels.gpu import launch

    with (
        resized("passes in one launch", 3),
        mock.patch.object(launch, "run", side_effect=launch.run) as run,
    ):
        ranks = tg.pagerank(sample(), **triton_target.kw)
    assert run.call_count == -(-ranks.passes // 3) > 1
    assert_certified(ranks, solved(sample().toarray()), 1e-6)


def test_a_gpu_that_refuses_the_launch(triton_target):
    from trigraph.kernels.gpu import launch

    def refuse(function, grid, args, constants, gpu, run=launch.run):
        if constants.get("launch_cooperative_grid"):
            raise RuntimeError("Triton Error [CUDA]: too many blocks in cooperative launch")
        return run(function, grid, args, constants, gpu)

    with mock.patch.object(launch, "run", refuse):
        ranks = tg.pagerank(sample(), **triton_target.kw)
    assert_certified(ranks, solved(sample().toarray()), 1e-6)


@pytest.mark.parametrize("max_iter", [1, 8, 9])
def test_running_out_of_passes(triton_target, max_iter):
    with pytest.raises(tg.ConvergenceError, match="too few") as caught:
        ranked(triton_target, sample(), alpha=0.95, tol=1e-8, max_iter=max_iter)
    assert caught.value.result.passes == max_iter
    assert_certified(caught.value.result, solved(sample().toarray(), 0.95), np.inf)


def test_extrapolation_pays_and_never_costs_much(triton_target):
    grid = tg.datasets.grid(12, keep=0.7).to_scipy()
    assert ranked(triton_target, grid)[0].passes < 0.6 * power_passes(grid, 0.85, 1e-6)
    for seed in range(12 if triton_target.interpreted else 600):
        matrix, alpha, jump, tol = drawn(seed)
        ranks, kernels = ranked(triton_target, matrix, alpha=alpha, personalization=jump, tol=tol)
        assert_certified(ranks, solved(matrix.toarray(), alpha, jump), tol)
        if kernels == {"_solve"}:
            assert ranks.passes <= 1.5 * power_passes(matrix, alpha, tol, jump), seed


def test_compiles_and_fits(triton_target):
    with compiled_for_gpus("gpu.one_launch"):
        ranked(triton_target, sp.csr_array([[0, 2.0], [1, 1]]), tol=0.1)


@pytest.mark.gpu
def test_the_host_waits_once():
    matrix = tg.datasets.rmat(12, device="cuda").to_torch()
    tg.pagerank(matrix)
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            tg.pagerank(matrix)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in caught) == 1


@pytest.mark.gpu
def test_eight_threads_prepare_and_rank_beside_other_work():
    def work(number):
        with torch.cuda.stream(torch.cuda.Stream()):
            graph = tg.datasets.rmat(10 + number % 4 * 3, seed=number, device="cuda")
            busy = torch.ones(4096, 4096, device="cuda")
            found = []
            for seed in range(6):
                busy = busy @ busy / 4096
                found.append(tg.pagerank(graph, personalization={seed: 1}).to_numpy())
                graph = graph.prepare() if seed == 2 else graph
            return np.stack(found)

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(work, range(8)))
    for number, found in enumerate(together):
        np.testing.assert_array_equal(found, work(number))
