import gc
import math
import runpy
from functools import partial
from pathlib import Path
from unittest import mock

import networkx as nx
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import trigraph as tg
from tests.internals import attention_by, gpu_geometry, resized, spoiled_hubs
from tests.kernels.attention_reference import (
    DTYPES,
    assert_matches_dense,
    extreme_operands,
    operands,
    random_mask,
    targets_with_attention,
    with_gradients,
)
from tests.kernels.variants import compiled_for_gpus, launches
from tests.watching import allocations

target = targets_with_attention()


@pytest.fixture
def by_rows():
    with attention_by("rows"):
        yield


@pytest.fixture(params=["rows", "blocks"])
def path(request):
    with attention_by(request.param):
        yield request.param


def graph_of(mask, **options):
    return tg.Graph(mask.numpy(), **options)


def skewed_mask(n=70):
    """Node 1 sees, and node 2 is seen by, nearly all. Node 3 sees none, and none sees node 4."""
    mask = random_mask(n, n, 3 / n)
    mask[1], mask[:, 2], mask[3], mask[:, 4] = True, True, False, False
    return mask


def run(target, G, tensors, **options):
    def call(q, k, v):
        return tg.attention(G, q, k, v, backend=target.backend, **options)

    return with_gradients(call, *tensors, target.device)


def check(target, mask, tensors, hub_threshold=20, tolerance=None, **options):
    results = run(target, graph_of(mask), tensors, hub_threshold=hub_threshold, **options)
    assert_matches_dense(results, mask, tensors, tolerance, **options)
    return results


@pytest.mark.parametrize("dtype", DTYPES)
def test_matches_dense_attention(target, path, dtype):
    out, dq, dk, dv = check(target, skewed_mask(), operands((70, 70), dtype=dtype))
    assert not any(x.any() for x in (out[3], dq[3], dk[4], dv[4]))


@pytest.mark.parametrize(
    ("heads", "dim", "v_dim"), [(1, 1, 1), (3, 24, 7), (1, 128, 128), (1, 300, 40)]
)
def test_head_counts_and_sizes(target, by_rows, heads, dim, v_dim):
    check(target, skewed_mask(35), operands((35, 35), heads, dim, v_dim))


@pytest.mark.parametrize(("dtype", "p"), [(torch.float32, 0), (torch.bfloat16, 0.3)])
def test_short_rows_long_rows_and_hubs_together(target, by_rows, dtype, p):
    mask = torch.eye(300, dtype=torch.bool)
    for node, length in enumerate([257, 290, 299, 40]):
        mask[node, -length:], mask[-length:, node + 5] = True, True
    # Tiles of 64 keep the interpreter quick.
    with resized("attention tile", 64 if target.interpreted else 256):
        check(target, mask, operands(mask.shape, dtype=dtype), 295, dropout=p, seed=3)


def test_slices_of_a_long_row_with_the_gpu_geometry(triton_target, by_rows):
    with gpu_geometry(), resized("attention tile", 8):
        check(triton_target, skewed_mask(19), operands((19, 19), 1, 128))


@settings(max_examples=8)
@given(
    n=st.integers(1, 45),
    density=st.sampled_from([0, 0.05, 0.9]),
    threshold=st.sampled_from([0, 1, 33, None, math.inf]),
)
def test_any_graph_and_threshold(target, by_rows, n, density, threshold):
    check(target, random_mask(n, n, density), operands((n, n)), threshold)


def test_an_undirected_graph_is_its_own_transpose(target, path):
    mask = skewed_mask() | skewed_mask().T
    tensors, options = operands(mask.shape), {"dropout": 0.4, "seed": 1}
    G = graph_of(mask, directed=False)
    results = run(target, G, tensors, hub_threshold=20, **options)
    assert_matches_dense(results, mask, tensors, **options)


def test_scores_of_ten_thousand(target, path):
    # The product of 100 and the rounding in each ds cancels only down to 100 times that rounding.
    check(target, skewed_mask(), extreme_operands(70), tolerance=2e-4, scale=1)


def test_enormous_scores_stay_finite(target, path):
    q, k, v, grad = operands((70, 70))
    results = run(target, graph_of(skewed_mask()), (q * 1e6, k * 1e6, v, grad))
    assert all(x.isfinite().all() for x in results)


@pytest.mark.parametrize("scale", [-0.5, 0])
def test_any_scale(target, scale):
    check(target, skewed_mask(20), operands((20, 20)), scale=scale)


@pytest.mark.parametrize("p", [0.3, 1])
def test_dropout_against_the_same_mask(target, path, p):
    check(target, skewed_mask(), operands((70, 70)), dropout=p, seed=2**40 + 3)


def test_dropout_is_independent_across_edges_heads_and_seeds(device):
    G, zeros = tg.Graph(nx.complete_graph(100)), torch.zeros(100, 2, 16, device=device)
    v = torch.eye(100, device=device)[:, None].expand(100, 2, 100)
    masks = [tg.attention(G, zeros, zeros, v, dropout=0.25, seed=s).cpu() != 0 for s in (0, 1)]
    squares = masks[0][:, 0], masks[0][:, 0].T, masks[0][:, 1], masks[1][:, 0]
    samples = torch.stack([x[~torch.eye(100).bool()] for x in squares]).double()
    assert (samples.mean(1) - 0.75).abs().max() < 0.02
    assert (torch.corrcoef(samples) - torch.eye(4)).abs().max() < 0.06


def test_no_seed_draws_a_new_mask_that_checkpointing_repeats(device):
    G, tensors = graph_of(skewed_mask()), operands((70, 70))

    def call(*qkv):
        return tg.attention(G, *qkv, dropout=0.5)

    torch.manual_seed(0)
    first, second = (with_gradients(call, *tensors, device) for _ in range(2))
    torch.manual_seed(0)
    again = with_gradients(lambda *x: checkpoint(call, *x, use_reentrant=False), *tensors, device)
    assert all(map(torch.equal, first, again))
    assert not torch.equal(first[0], second[0])


@pytest.mark.parametrize(("threshold", "hubs"), [(68, [1]), (69, [])])
def test_torch_merges_exactly_the_rows_above_the_threshold(target, by_rows, threshold, hubs):
    q, k, v, _ = operands((70, 70))
    with spoiled_hubs("attention"):
        out = tg.attention(graph_of(skewed_mask()), q, k, v, hub_threshold=threshold, **target.kw)
    assert out.isnan().any(2).any(1).nonzero().flatten().tolist() == hubs


def test_same_bits_on_every_run(target, path):
    n = 70 if target.interpreted else 1500
    G, tensors = graph_of(skewed_mask(n)), operands((n, n))
    first, second = (run(target, G, tensors, hub_threshold=20) for _ in range(2))
    assert all(map(torch.equal, first, second))


def test_nothing_is_held_for_each_edge(path):
    class Largest(TorchDispatchMode):
        numel = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.numel = max(self.numel, result.numel() if torch.is_tensor(result) else 0)
            return result

    G, tensors = graph_of(random_mask(800, 800, 0.5)), operands((800, 800), 4, 16)
    with_gradients(lambda *qkv: tg.attention(G, *qkv), *tensors)
    with Largest() as largest:
        with_gradients(lambda *qkv: tg.attention(G, *qkv), *tensors)
    assert 0 < largest.numel < G.num_edges * 4 * 16 / 30


def test_gradcheck(path):
    G = graph_of(skewed_mask(6))
    leaves = [x.requires_grad_() for x in operands((6, 6), 1, 2, dtype=torch.float64)[:3]]
    assert torch.autograd.gradcheck(lambda *x: tg.attention(G, *x, dropout=0.3, seed=1), leaves)


def test_second_derivatives_are_an_error_and_never_zeros(path):
    G, x = graph_of(skewed_mask(6)), operands((6, 6))[0].requires_grad_()
    (plain,) = torch.autograd.grad(tg.attention(G, x.sin(), x, x).sum(), x)
    (tracked,) = torch.autograd.grad(tg.attention(G, x.sin(), x, x).sum(), x, create_graph=True)
    torch.testing.assert_close(tracked, plain)
    with pytest.raises(NotImplementedError, match="attention has no second derivatives"):
        torch.autograd.grad(tracked.square().sum(), x)


def test_weights_and_parallel_edges_play_no_part():
    multi = nx.MultiDiGraph([("a", "b"), ("a", "b"), ("a", "c", {"weight": 0}), ("c", "c")])
    zeros, v = torch.zeros(3, 1), torch.tensor([[1.0], [2.0], [4.0]])
    matrix = sp.csr_array(([-5, 0, 1], [1, 2, 2], [0, 2, 2, 3]))
    for G in multi, tg.Graph(multi), matrix:
        assert tg.attention(G, zeros, zeros, v).tolist() == [[3], [0], [4]]


def test_strided_operands_and_gradients(target, path):
    mask, tensors = skewed_mask(20), operands((20, 20))
    tensors[3] = torch.ones(1).expand(20, 2, 16)
    fused = torch.stack(tensors[:3], 1).to(target.device).requires_grad_()
    out = tg.attention(graph_of(mask), *fused.unbind(1), backend=target.backend)
    out.sum().backward()
    assert_matches_dense([out.detach().cpu(), *fused.grad.cpu().unbind(1)], mask, tensors)


@pytest.mark.parametrize(("n", "heads"), [(0, 2), (5, 0), (5, 2)])
def test_empty(target, n, heads):
    results = run(target, tg.Graph(nx.empty_graph(n)), operands((n, n), heads))
    assert all(torch.equal(x, torch.zeros(n, heads, 16)) for x in results)


def test_a_plan_made_in_inference_mode_serves_training(path):
    mask, tensors = skewed_mask(), operands((70, 70))
    G = graph_of(mask)
    with torch.inference_mode():
        tg.attention(G, *tensors[:3])
    assert_matches_dense(with_gradients(lambda *x: tg.attention(G, *x), *tensors), mask, tensors)


def test_autocast(target, path):
    mask, tensors = skewed_mask(), operands((70, 70), dtype=torch.bfloat16)
    with torch.autocast(target.device, torch.bfloat16):
        results = run(target, graph_of(mask), [tensors[0].float(), *tensors[1:]])
    assert results[1].dtype == torch.float32
    results[1] = results[1].bfloat16()
    assert_matches_dense(results, mask, tensors)


@pytest.fixture
def compiler(device):
    """Inductor on a GPU. On the CPU, only the tracing, which needs no C++ compiler."""
    torch.compiler.reset()
    return "inductor" if device == "cuda" else "aot_eager"


@pytest.mark.parametrize("mode", [None, pytest.param("reduce-overhead", marks=pytest.mark.gpu)])
def test_compiles_whole_for_changing_graphs_and_seeds(device, compiler, mode):
    @torch.compile(fullgraph=True, backend=compiler, mode=mode if device == "cuda" else None)
    def call(G, seed, q, k, v):
        return tg.attention(G, q * 2, k, v, scale=0.125, dropout=0.25, seed=seed)

    masks = [skewed_mask(), skewed_mask().T, random_mask(90, 90, 0.5), skewed_mask(50)]
    with mock.patch.object(torch._dynamo.config, "recompile_limit", 3):
        for seed, mask in enumerate(masks * 2, 2**40):
            tensors, G = operands(mask.shape), graph_of(mask)
            results = with_gradients(lambda *x: call(G, seed, *x), *tensors, device)  # noqa: B023
            assert_matches_dense(results, mask, tensors, dropout=0.25, seed=seed)


def test_compiles_with_a_seed_of_64_bits(device, compiler):
    call = torch.compile(tg.attention, fullgraph=True, backend=compiler)
    G, (q, k, v, _) = graph_of(skewed_mask()), (x.to(device) for x in operands((70, 70)))
    for seed in 5, 2**64 - 1:
        wanted = tg.attention(G, q, k, v, dropout=0.5, seed=seed)
        assert torch.equal(call(G, q, k, v, dropout=0.5, seed=seed), wanted)


def test_compiled_calls_plan_once_and_let_the_graph_go(device, compiler):
    call = torch.compile(tg.attention, fullgraph=True, backend=compiler)
    tensors = operands((70, 70))

    def costs():
        G = graph_of(skewed_mask(), device=device)
        step = partial(with_gradients, partial(call, G), *tensors, device)
        return [allocations(step) for _ in range(3)]

    def live_tensors():
        gc.collect()
        return sum(type(each) is torch.Tensor for each in gc.get_objects())

    for G in [graph_of(skewed_mask(), device=device)] * 2:  # These compile.
        with_gradients(partial(call, G), *tensors, device)
    before = live_tensors()
    first, second, third = costs()
    assert first > second == third
    assert live_tensors() <= before


def test_compiles_under_autocast_and_around_other_input(device, compiler):
    mask, tensors = skewed_mask(), operands((70, 70), dtype=torch.bfloat16)
    matrix = sp.csr_array(mask.numpy())

    @torch.compile(backend=compiler)
    def call(q, k, v):
        with torch.autocast(device, torch.bfloat16):
            return tg.attention(matrix, q.float(), k, v)

    assert_matches_dense(with_gradients(call, *tensors, device), mask, tensors)


@pytest.mark.gpu
@pytest.mark.parametrize("threshold", [None, math.inf])
def test_a_skewed_graph_at_the_default_geometry(triton_target, threshold):
    mask = random_mask(4500, 4500, 1 / torch.arange(1, 4501)[:, None])
    mask |= mask.T.flip(0)
    G, tensors = graph_of(mask), operands(mask.shape, 1)
    first, second = (run(triton_target, G, tensors, hub_threshold=threshold) for _ in range(2))
    assert all(map(torch.equal, first, second))
    assert_matches_dense(first, mask, tensors)


@pytest.mark.gpu
def test_runs_where_asked_and_answers_where_the_operands_are():
    mask, tensors = skewed_mask(), operands((70, 70))
    G = graph_of(mask, device="cuda")
    for home, asked in ("cpu", None), ("cpu", "cuda"), ("cuda", "cpu"):
        out = tg.attention(G, *(x.to(home) for x in tensors[:3]), device=asked)
        assert out.device.type == home
    results = with_gradients(lambda *x: tg.attention(G, *x, device="cuda"), *tensors)
    assert_matches_dense(results, mask, tensors)


@pytest.mark.gpu(gigabytes=40)
def test_offsets_past_two_to_the_31(path):
    n, mask, small = 2**20 + 70, skewed_mask(), operands((70, 70), 128, dtype=torch.bfloat16)
    src, dst = (mask.nonzero().T + n - 70).cuda()
    G = tg.Graph.from_edges(src, dst, nodes=torch.arange(n, device="cuda"))
    q, k, v, grad = (torch.nn.functional.pad(x.cuda(), (0, 0, 0, 0, n - 70, 0)) for x in small)
    out = tg.attention(G, *(x.requires_grad_() for x in (q, k, v)), hub_threshold=20)
    results = [x[-70:].detach().cpu() for x in (out, *torch.autograd.grad(out, (q, k, v), grad))]
    del q, k, v, grad, out
    torch.cuda.empty_cache()
    assert_matches_dense(results, mask, small)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"G": nx.path_graph(4)}, ValueError, "4 nodes, but q has 3 rows"),
        ({"k": torch.ones(3, 2, 5)}, ValueError, r"k is \(3, 2, 5\)"),
        ({"v": torch.ones(3, 1, 4)}, ValueError, r"v is \(3, 1, 4\)"),
        ({"v": torch.ones(3, 2, 0)}, ValueError, "at least 1"),
        ({"v": torch.ones(3, 2, 4).half()}, TypeError, "v is torch.float16"),
        ({"q": torch.ones(3, 2, 4).numpy()}, TypeError, "q must be a torch tensor"),
        ({"q": torch.ones(3, 2, 4, device="meta")}, ValueError, "q on meta"),
        ({"scale": math.inf}, ValueError, "scale must be finite"),
        ({"scale": -1e39}, ValueError, "at most 1e38"),
        ({"dropout": -0.1}, ValueError, "dropout must be between 0 and 1"),
        ({"seed": "x"}, TypeError, "seed must be an integer"),
        ({"backend": "numba"}, ValueError, "no attention or dropout"),
        ({"backend": "cuda"}, ValueError, "backend must be"),
        ({"hub_threshold": -1}, ValueError, "hub_threshold must be at least 0"),
    ],
)
def test_refuses_bad_arguments(changes, error, message):
    ones = torch.ones(3, 2, 4)
    with pytest.raises(error, match=message):
        tg.attention(**{"G": nx.path_graph(3), "q": ones, "k": ones, "v": ones} | changes)


@pytest.mark.slow
def test_the_example_learns():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "karate_attention.py"))
    losses, accuracy = example["train"]()
    assert losses[-1] < losses[0] / 10
    assert accuracy > 0.85


def test_compiles_and_fits(triton_target, by_rows):
    mask, tensors = skewed_mask(6), operands((6, 6), 2, 24, dtype=torch.bfloat16)
    with compiled_for_gpus("attention.gpu.rows"):
        check(triton_target, mask, tensors, 3, dropout=0.5, seed=0)


def test_sizes_choose_no_variant(triton_target, by_rows):
    with launches() as variants:
        for n, heads, threshold in (5, 1, None), (16, 16, 3):
            check(triton_target, skewed_mask(n), operands((n, n), heads), threshold)
    assert len(variants) == 3
