from itertools import combinations
from unittest import mock

import numpy as np
import pytest
import torch

from tests.internals import dropout_from
from tests.kernels.attention_reference import DTYPES, kept_elements, philox, targets_with_attention
from tests.kernels.variants import compiled_for_gpus
from trigraph.kernels import dropout

target = targets_with_attention()


@pytest.fixture
def drop(target):
    def run(x, p, seed):
        return dropout(x.to(target.device), p, seed, backend=target.backend).cpu()

    return run


def test_the_reference_gives_the_published_philox_vectors():
    assert philox(0, 0, 0, 0, 0).tolist() == [[0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]]
    ones = philox(2**64 - 1, *[2**32 - 1] * 4)
    assert ones.tolist() == [[0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]]


@pytest.mark.parametrize("count", [0, 1, 5, 4095, 4096, 4097, 16384, 300_001])
@pytest.mark.parametrize("seed", [0, 2**64 - 3])
def test_the_mask_is_philox_of_the_seed_and_the_offset(drop, count, seed):
    x = torch.arange(count) + 1.0
    assert torch.equal(drop(x, 0.3, seed), x * (1 / 0.7) * kept_elements(count, 0.3, seed))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_and_stride_gets_the_same_mask(drop, dtype):
    x = torch.randn(40, 70).to(dtype).T[1:]
    wanted = x * 2 * kept_elements(x.numel(), 0.5, 7).view(x.shape)
    torch.testing.assert_close(drop(x, 0.5, 7), wanted, rtol=0, atol=0)


def test_nothing_or_everything(drop):
    x = torch.tensor([1.0, -2.0, torch.inf, torch.nan]).repeat(300)
    torch.testing.assert_close(drop(x, 0, 1), x, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(drop(x[:2], 1, 1), torch.zeros(2))
    with np.errstate(invalid="ignore"):
        assert torch.equal(drop(x, 1, 1), torch.zeros(1200))


@pytest.mark.parametrize("p", [0.01, 0.5, 0.9])
def test_keep_rate_and_independence(drop, p):
    count = 100_000
    masks = [drop(torch.ones(count + 1), p, seed) != 0 for seed in (0, 1, 2**32)]
    masks = [masks[0][1:], *(mask[:-1] for mask in masks)]
    for mask in masks:
        assert abs(mask.double().mean() - (1 - p)) < 5 * (p * (1 - p) / count) ** 0.5
    for pair in combinations(masks, 2):
        assert abs(torch.corrcoef(torch.stack(pair).double())[0, 1]) < 5 / count**0.5


@pytest.mark.parametrize("offset", [2**31, 2**32, 2**34, 2**34 - 400])
def test_large_offsets_do_not_repeat(target, offset):
    out = dropout_from(target, target.tensor(torch.ones(1000)), 0.5, 9, offset // 4)
    assert torch.equal(out.cpu() != 0, kept_elements(1000, 0.5, 9, offset // 4))
    assert not torch.equal(out.cpu() != 0, kept_elements(1000, 0.5, 9))


@pytest.mark.gpu(gigabytes=20)
def test_a_tensor_past_two_to_the_32():
    out = dropout(torch.ones(2**32 + 1001, dtype=torch.bfloat16, device="cuda"), 0.5, 9)
    for start in 0, 2**31, 2**32:
        kept = out[start : start + 1001].cpu() != 0
        assert torch.equal(kept, kept_elements(1001, 0.5, 9, start // 4))


def test_backward_makes_the_mask_again(drop):
    x, saved = torch.randn(30, 50, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        out = drop(x, 0.75, 4)
    assert [t.numel() for t in saved] == [1]
    grad = torch.randn(50, 30).T
    out.backward(grad)
    assert torch.equal(x.grad, grad * 4 * kept_elements(1500, 0.75, 4).view(30, 50))


def test_second_derivatives():
    x = torch.randn(9, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: dropout(x, 0.4, 2) ** 2, x)


def test_no_seed_follows_the_torch_generator(drop):
    x = torch.ones(200)
    torch.manual_seed(1)
    first, second = drop(x, 0.5, None), drop(x, 0.5, None)
    torch.manual_seed(1)
    assert torch.equal(drop(x, 0.5, None), first)
    assert not torch.equal(first, second)


def test_compiles_into_one_graph_for_any_seed(device):
    torch.compiler.reset()
    compiled = torch.compile(dropout, fullgraph=True, backend="aot_eager")
    x = torch.ones(100, device=device, requires_grad=True)
    with mock.patch.object(torch._dynamo.config, "recompile_limit", 2):
        for seed in range(2, 6):
            (gradient,) = torch.autograd.grad(compiled(x, 0.5, seed).sum(), x)
            assert torch.equal(gradient.cpu(), 2.0 * kept_elements(100, 0.5, seed))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"p": 1.5}, ValueError, "p must be between 0 and 1"),
        ({"p": float("nan")}, ValueError, "p must be finite"),
        ({"p": "half"}, TypeError, "p must be a real number"),
        ({"seed": -1}, ValueError, "seed must be at least 0"),
        ({"seed": 2**64}, ValueError, "seed must be below"),
        ({"seed": 0.5}, TypeError, "seed must be an integer"),
        ({"x": torch.arange(3)}, TypeError, "x must be float16 or"),
        ({"backend": "numba"}, ValueError, "no attention or dropout"),
    ],
)
def test_refuses_bad_arguments(changes, error, message):
    with pytest.raises(error, match=message):
        dropout(**{"x": torch.ones(3), "p": 0.5, "seed": 0} | changes)


@pytest.mark.parametrize("p", [0, 0.5])
def test_a_backend_that_cannot_run_is_an_error(monkeypatch, p):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match="backend='triton' cannot run"):
        dropout(torch.ones(3), p, 0, backend="triton")


def test_compiles_and_fits(triton_target):
    with compiled_for_gpus("attention.gpu.dropout"):
        dropout(triton_target.tensor([1.0], torch.bfloat16), 0.5, 0, backend="triton")
