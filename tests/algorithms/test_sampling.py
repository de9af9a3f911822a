import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.algorithms.drawing import fits, tangle
from tests.kernels.variants import compiled_for_gpus
from tests.processes import python
from trigraph.kernels.generic.draws import philox

REFERENCE = {"backend": "scipy", "device": "cpu"}


def parts(batch):
    tensors = batch.nodes, batch.edge_index, batch.edge_ids
    return [each.tolist() for each in tensors], batch.nodes_per_hop, batch.edges_per_hop


def check(G, batch, seeds, fanouts, direction="in", replace=False, weight=None):
    """Replay the sample hop by hop, against the list of edges."""
    edges, weights = G.to_edge_index()
    (nodes, _, ids), sizes, counts = parts(batch)
    assert {x.dtype for x in (batch.nodes, batch.edge_index, batch.edge_ids)} == {torch.int64}
    assert batch.edge_index.is_contiguous()
    assert batch.nodes[batch.edge_index].tolist() == edges[:, ids].tolist()
    here, there = edges.flip(0).tolist() if direction == "in" else edges.tolist()
    usable = [e for e, w in enumerate(weights.tolist()) if w > 0 or weight is None]
    known = frontier = list(dict.fromkeys(seeds))
    assert (sizes[0], sum(counts), len(sizes)) == (len(known), len(ids), len(fanouts) + 1)
    for fanout, size, count in zip(fanouts, sizes[1:], counts, strict=True):
        drawn, ids = ids[:count], ids[count:]
        assert set(drawn) <= set(usable)
        wanted = []
        for node in frontier:
            degree = sum(here[e] == node for e in usable)
            most = degree if fanout < 0 else fanout * (degree > 0) if replace else fanout
            wanted += [node] * (most if replace else min(degree, most))
        assert [here[e] for e in drawn] == wanted
        assert replace or len(set(drawn)) == count
        frontier = [x for x in dict.fromkeys(there[e] for e in drawn) if x not in known]
        known = known + frontier
        assert size == len(frontier)
    assert nodes == known


@pytest.mark.parametrize(
    ("directed", "fanouts", "options"),
    [
        (True, [3, 2], {}),
        (False, [4, 0, 2], {}),
        (True, [16, 1], {"direction": "out"}),
        (False, [2, 3], {"replace": True}),
        (True, [4, 2], {"weight": "weight"}),
        (False, [3], {"weight": "weight", "replace": True, "direction": "out"}),
        (True, [-1, 2], {"weight": "weight"}),
        (False, [2, -1], {"replace": True}),
        (True, [1] * 8, {}),
        (True, [], {}),
    ],
)
def test_samples_are_right_and_the_same_everywhere(target, directed, fanouts, options):
    G, seeds = tangle(directed), [7, 0, 59, 7, 30]
    sample = partial(tg.sample_neighbors, G, seeds, fanouts, seed=2**64 - 3, **options)
    batch = sample(**target.kw)
    assert batch.nodes.device.type == target.device
    check(G, batch.to("cpu"), seeds, fanouts, **options)
    assert parts(batch) == parts(sample(**REFERENCE))


@pytest.mark.parametrize("weight", [None, "weight"])
def test_large_batches_and_fanouts_are_the_same_everywhere(target, weight):
    G = tangle(n=3000, edges=60_000)
    cases = [(3000, [15, 3]), (3, [200, 2]), (5, [100])]
    for count, fanouts in [(600, [2]), (2, [17])] if target.interpreted else cases:
        sample = partial(tg.sample_neighbors, G, range(count), fanouts, weight=weight, seed=1)
        assert parts(sample(**target.kw)) == parts(sample(**REFERENCE))


def test_both_directions(target):
    G = tg.Graph.from_edges([0, 1, 0, 2, 3, 4], [0, 0, 2, 0, 2, 3])
    sample = partial(tg.sample_neighbors, G, direction="both", **target.kw)
    batch = sample(0, [9, 9])
    assert (batch.nodes.tolist(), batch.edges_per_hop) == ([0, 1, 2, 3], [4, 1])
    assert batch.nodes[batch.edge_index].T.tolist() == [[0, 0], [1, 0], [2, 0], [0, 2], [3, 2]]
    assert batch.edge_ids.tolist() == [0, 2, 3, 1, 4]
    assert set(sample(3, [200], replace=True, seed=0).edge_ids.tolist()) == {4, 5}
    assert sample(0, []).edge_index.shape == (2, 0)
    path = tg.sample_neighbors(nx.path_graph(3), 1, [9], direction="both", **target.kw)
    assert path.nodes[path.edge_index].tolist() == [[0, 2], [1, 1]]


def draws(target, weights, fanout, **options):
    """What each of many nodes with the same neighbours 0, 1, ... draws."""
    count, d = 60_000 if target.backend == "numba" else 3000, len(weights)
    nodes = np.arange(count) + d
    ends = nodes.repeat(d), np.tile(np.arange(d), count)
    G = tg.Graph.from_edges(*ends, np.tile(weights, count), device=target.device)
    batch = tg.sample_neighbors(G, nodes, [fanout], direction="out", seed=0, **options, **target.kw)
    return list(map(tuple, batch.nodes[batch.edge_index[1]].view(count, -1).tolist()))


@pytest.mark.parametrize(("degree", "fanout"), [(4, 2), (7, 5)])
def test_every_subset_is_as_likely(target, degree, fanout):
    subsets = [tuple(sorted(each)) for each in draws(target, range(degree), fanout)]
    odds = dict.fromkeys(combinations(range(degree), fanout), 1)
    assert fits(subsets, odds)
    assert not fits(subsets, odds | {subsets[0]: 3})


@pytest.mark.parametrize("weight", [None, "weight"])
def test_draws_with_replacement_are_independent(target, weight):
    weights = [3.0, 0.0, 1.0, 2.5]
    odds = weights if weight else [1] * 4
    pairs = {(a, b): odds[a] * odds[b] for a, b in product(range(4), repeat=2)}
    assert fits(draws(target, weights, 2, replace=True, weight=weight), pairs)


@pytest.mark.parametrize("scale", [1.0, 5e307, 1e-320])
def test_each_draw_is_by_weight_among_the_edges_left(target, scale):
    w = [3, 0, 1, 2, 1]
    odds = {(a, b): w[a] * w[b] / (7 - w[a]) for a, b in permutations(range(5), 2)}
    drawn = draws(target, np.array(w) * scale, 2, weight="weight")
    assert fits(drawn, odds)
    assert not fits(drawn, {(a, b): w[a] * w[b] for a, b in odds})


def test_heavy_edges_do_not_blur_the_light_ones(target):
    drawn = draws(target, [1e-200, 1e200, 3e-200, 1.0], 3, weight="weight")
    assert fits(drawn, {(1, 3, 0): 1, (1, 3, 2): 3})


def test_parallel_edges_each_count(target):
    G = nx.MultiDiGraph([(1, 0), (1, 0), (1, 0), (2, 0)])
    batch = tg.sample_neighbors(G, 0, [4000], replace=True, seed=0, **target.kw)
    assert fits(batch.edge_ids.tolist(), {0: 3, 1: 1})


def test_the_numbers_are_philox():
    """The known answer that its authors publish."""
    counter = np.array([0x243F6A88]), 0x85A308D3, 0x13198A2E, 0x03707344
    words = philox(0x299F31D0_A4093822, *counter)
    assert np.concatenate(words).tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.fixture(scope="module")
def hub():
    """Above 2^24 edges, a float32 draw would miss every other one."""
    n = 2**24 + 2**23
    indptr = np.r_[0, np.full(n, n)].astype(np.int32)
    A = sp.csr_array((np.ones(n, np.float32), np.arange(n, dtype=np.int32), indptr), (n, n))
    return tg.Graph(A, device="cpu")


@pytest.mark.slow
def test_every_edge_of_a_hub_can_be_drawn(target, hub):
    sample = partial(tg.sample_neighbors, hub, 0, direction="out", **target.kw)
    drawn = sample([20_000], seed=0).edge_ids
    assert len(drawn.unique()) == 20_000
    cells = drawn * 4 // hub.num_nodes * 4 + drawn % 4
    assert fits(cells.tolist(), dict.fromkeys(range(16), 1))
    assert parts(sample([3], seed=0)) == parts(sample([3], seed=0, **REFERENCE))


@pytest.mark.parametrize("backend", ["numba", "scipy"])
@pytest.mark.parametrize("weight", [None, "weight"])
def test_a_batch_takes_no_memory_in_proportion_to_the_graph(backend, weight):
    n = 200_000
    G = tg.Graph.from_edges(np.arange(n) * 3, np.zeros(n, int), np.arange(n), device="cpu")
    sample = partial(tg.sample_neighbors, G, [0, 3], [5, 5], weight=weight, backend=backend)
    sample()
    assert peak_bytes(sample) < n // 4
    assert len(pickle.dumps(sample())) < 2000


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_forms_of_seeds(device):
    G = tg.Graph(np.ones((3, 3)), nodes=[30, 10, 20], device=device)
    named = tg.Graph.from_bipartite(np.ones((1, 2)), rows=["ann"], device=device)
    tensor = partial(torch.tensor, device=device)
    for graph, seeds, rows in [
        (G, [20, 30], [2, 0]),
        (G, tensor([20, 10, 20], dtype=torch.int32), [2, 1]),
        (G, tensor([20, 0, 30])[::2], [2, 0]),
        (G, iter([10]), [1]),
        (G, {10, 20, 30}, [0, 1, 2]),
        (G, range(20, 0, -10), [2, 1]),
        (G, tensor([True, False, True]), [0, 2]),
        (G, [False, True, False], [1]),
        (G, tensor(10), [1]),
        (G, G.nodes, [0, 1, 2]),
        (G, [], []),
        (named, ("right", 1), [2]),
        (named, named.right, [1, 2]),
        (nx.path_graph("abc"), np.array(["c", "a"]), [2, 0]),
        (nx.Graph(), [], []),
    ]:
        batch = tg.sample_neighbors(graph, seeds, [2])
        assert batch.nodes[: batch.nodes_per_hop[0]].tolist() == rows


def test_graphs_without_an_edge_to_draw(target):
    for G in nx.empty_graph(2), tg.Graph.from_edges([0], [1], [0.0]):
        batch = tg.sample_neighbors(G, [1], [2, 2], weight="weight", **target.kw)
        assert parts(batch) == ([[1], [[], []], []], [1, 0, 0], [0, 0])


def test_an_unknown_seed_is_named_and_harms_no_later_call(target):
    plain, spaced = tangle(device=target.device), tg.Graph.from_edges([10], [20])
    sample = partial(tg.sample_neighbors, fanouts=[2], seed=0, **target.kw)
    for G, good, bad in (plain, 1, 60), (plain, 1, -1), (spaced, 10, 15), (nx.Graph(), 3, 3):
        with pytest.raises(ValueError, match=f"seeds holds {bad}, which is not a node"):
            sample(G, target.tensor([good, bad]))
    with pytest.raises(ValueError, match="seeds holds 'x'"):
        sample(plain, [1, "x"])
    check(plain, sample(plain, [2, 1]), [2, 1], [2])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"fanouts": [2, -2]}, ValueError, "fanout must be at least -1, not -2"),
        ({"fanouts": [1.5]}, TypeError, "fanout must be an integer"),
        ({"fanouts": 3}, TypeError, "a number for each hop"),
        ({"direction": "up"}, ValueError, "direction must be"),
        ({"replace": "no"}, TypeError, "replace must be True or False"),
        ({"seed": -1}, ValueError, "seed must be at least 0"),
        ({"seed": 2**64}, ValueError, "seed must be below"),
        ({"weight": "weight"}, ValueError, "1 -> 0 has the weight -2.0"),
        ({"weight": "cost"}, ValueError, "no weights named 'cost'"),
        ({"fanouts": [10**30], "replace": True}, MemoryError, "too much memory"),
    ],
)
def test_bad_arguments(options, error, words):
    G = tg.Graph.from_edges([0, 1], [1, 0], [1.0, -2.0])
    with pytest.raises(error, match=words):
        tg.sample_neighbors(G, [0], **{"fanouts": [1]} | options)


def test_a_hop_that_is_too_large_is_refused(target):
    sample = partial(tg.sample_neighbors, nx.cycle_graph(1000), range(1000), **target.kw)
    with pytest.raises(MemoryError, match="a hop of 1,000,000,000,000 edges would need"):
        sample([10**9], replace=True)
    assert sample([10**30]).edges_per_hop == [2000]


def test_without_a_seed_torch_decides():
    sample = partial(tg.sample_neighbors, tangle(), range(9), [3])
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        first, second = parts(sample()), parts(sample())
        torch.manual_seed(0)
        assert parts(sample()) == first != second


def test_threads_share_a_graph(device):
    G = tangle(n=3000, edges=60_000, device=device)
    options = {"backend": "numba"} if device == "cpu" else {}

    def sample(seed):
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            return parts(tg.sample_neighbors(G, range(seed, 500), [9, 4], seed=seed, **options))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sample, range(16))) == list(map(sample, range(16)))


@pytest.mark.slow
def test_forked_workers_draw_apart_and_repeatably():
    printed = python("""
        import torch, trigraph as tg
        G = tg.datasets.rmat(9, device="cpu")
        def sample(_):
            return tg.sample_neighbors(G, range(99), [3, 3], backend="numba")
        def epoch():
            torch.manual_seed(0)
            loader = torch.utils.data.DataLoader(
                range(4), collate_fn=sample, num_workers=2, multiprocessing_context="fork"
            )
            return [tuple(batch.edge_ids.tolist()) for batch in loader]
        sample(0), torch.ones(1 << 20).sum()
        print(len(set(first := epoch())), first == epoch())
    """)
    assert printed == "4 True"


def test_the_result(device):
    G = tg.Graph.from_edges(["b", "c", "d"], ["a", "a", "b"], device=device)
    batch = tg.sample_neighbors(G, "a", [2, 2])
    assert repr(batch) == f"<Sample: 4 nodes and 3 edges around 1 seed, on {G.device}>"
    table = {"source": [1, 2, 3], "target": [0, 0, 1], "edge_id": [0, 1, 2], "hop": [1, 1, 2]}
    assert batch.to_pandas().to_dict("list") == table
    assert tg.sample_neighbors(G, "a", []).to_pandas().empty
    copy = pickle.loads(pickle.dumps(batch))
    assert isinstance(copy, tg.Sample)
    assert (parts(copy), copy.nodes.device) == (parts(batch), G.device)
    if device == "cuda":
        assert batch.to("cpu").pin_memory().edge_index.is_pinned()


def test_pyg_takes_a_sample(device):
    nn = pytest.importorskip("torch_geometric.nn", reason="PyG is not installed")
    G, seeds = tangle(device=device), [5, 1]
    x, layer = torch.rand(60, 4, device=device), nn.SAGEConv(4, 3).to(device)
    edges, batch = G.to_edge_index()[0], tg.sample_neighbors(G, seeds, [-1])
    torch.testing.assert_close(layer(x[batch.nodes], batch.edge_index)[:2], layer(x, edges)[seeds])


def test_explain(target):
    explain = partial(tg.explain, tangle(), **target.kw)
    tool = {"scipy": "NumPy", "triton": "Triton"}.get(target.backend, target.backend)
    plan = explain("sample_neighbors", fanouts=[15, 10])
    assert (plan.tile_rows, plan.hub_rows) == (60, 0)
    assert f"{tool}:" in str(plan)
    assert "Floyd" in str(plan)
    assert "Triton:" not in str(explain("sample_neighbors", fanouts=[-1]))
    assert f"{tool}:" in str(explain("random_walks", q=2, weight="weight"))


@pytest.mark.slow
def test_it_compiles_for_gpus(triton_target):
    sample = partial(tg.sample_neighbors, tangle(), [0], **triton_target.kw)
    sample([1], weight="weight")
    with compiled_for_gpus("gpu.sampling"):
        sample([2], direction="out")
        sample([2], weight="weight")
