import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.internals import dense_tile, gpu_geometry
from tests.kernels.row_oracles import assert_topk
from tests.kernels.variants import compiled_for_gpus, launches
from trigraph.kernels import cummax, cumsum, row_max, row_sum, row_topk

# The interpreter's NumPy warns of the infinities that some tests feed it.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64]
VIEWS = {
    "contiguous": lambda a: a,
    "transposed": lambda a: a.T,
    "odd rows, transposed": lambda a: a.T[1:],
    "strided": lambda a: a[::3, ::2],
    "unaligned": lambda a: a[:, 1:9],
    "one row repeated": lambda a: a[:1].expand(5, -1),
    "one column repeated": lambda a: a[:, :1].expand(-1, 7),
    "a vector": lambda a: a[:, 3],
    "three axes": lambda a: a.view(3, 4, -1).transpose(0, 1),
}


def whole_numbers(target, shape, dtype=torch.float32):
    """Small ones, which tie often and add up exactly in any order."""
    generator = torch.Generator().manual_seed(0)
    return torch.randint(-9, 10, shape, generator=generator).to(target.device, dtype)


def check_all(target, a, k=3):
    host = a.cpu()
    wide = host.double() if a.is_floating_point() else host.long()
    total_type = a.dtype if a.is_floating_point() else torch.int64
    wanted = {
        row_sum: wide.sum(-1).to(total_type),
        row_max: host.amax(-1),
        cumsum: wide.cumsum(-1).to(total_type),
        cummax: host.cummax(-1).values,
    }
    if target.interpreted and a.numel() > 2000:
        del wanted[cummax]  # The interpreter scans for a maximum one element at a time.
    for function, expected in wanted.items():
        result = function(a, backend=target.backend)
        assert result.device == a.device
        torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=0, equal_nan=True)
    for largest in True, False:
        values, positions = row_topk(a, k, largest=largest, backend=target.backend)
        assert (values.dtype, values.shape) == (a.dtype, (*a.shape[:-1], k))
        plain = torch.float32 if a.dtype == torch.bfloat16 else a.dtype
        rows = host.to(plain).reshape(-1, a.shape[-1]).numpy()
        assert_topk((values.to(plain).view(-1, k), positions.view(-1, k)), rows, k, largest)


@pytest.mark.parametrize("dtype", TYPES)
def test_types(target, dtype):
    check_all(target, whole_numbers(target, (5, 24), dtype))


@pytest.mark.parametrize("view", VIEWS)
def test_strides(target, view):
    check_all(target, VIEWS[view](whole_numbers(target, (12, 36))))


@pytest.mark.parametrize(
    "shape", [(1, 1), (300, 1), (3, 129), (33, 64), (17, 250), (2, 4096), (2, 4097), (1, 40_001)]
)
def test_widths(target, shape):
    check_all(target, whole_numbers(target, shape))


@settings(max_examples=12)
@given(rows=st.integers(1, 5), width=st.integers(1, 70), k=st.integers(1, 9))
def test_any_shape(target, rows, width, k):
    check_all(target, whole_numbers(target, (rows, width)), k)


def test_with_the_gpu_geometry(triton_target):
    with gpu_geometry():
        check_all(triton_target, whole_numbers(triton_target, (35, 60)), k=1)
        for shape in (2, 17_000), (40, 201), (300, 36):
            a = whole_numbers(triton_target, shape)
            for view in a, a.T[:40]:
                assert torch.equal(row_sum(view, backend="triton"), view.sum(1))
                assert torch.equal(row_max(view, backend="triton"), view.amax(1))
                assert torch.equal(cumsum(view, backend="triton"), view.cumsum(1))


def test_a_running_maximum_carries_across_tiles_and_parts(triton_target):
    a = whole_numbers(triton_target, (2, 150)) + torch.arange(150, device=triton_target.device) // 9
    a[1, 70] = math.nan
    with gpu_geometry(), dense_tile(2, 8, 1):
        result = cummax(a, backend="triton")
    torch.testing.assert_close(result, a.cummax(1).values, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_nan_and_infinity_as_in_torch(target, dtype):
    inf, nan = math.inf, math.nan
    rows = [
        [1, nan, 3],
        [-inf, -inf, 3],
        [inf, 1, -inf],
        [-inf] * 3,
        [-nan, inf, nan],
        [-0.0, 0, 0],
    ]
    check_all(target, target.tensor(rows, dtype), k=4)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_extreme_integers(target, dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    a = target.tensor([[low, low, low], [high, low, high], [high - 1, high, low]], dtype)
    check_all(target, a)


def test_wide_accumulators(target):
    ones = torch.ones(2, 4096, device=target.device)
    for dtype in torch.float16, torch.bfloat16:
        assert row_sum(ones.to(dtype), backend=target.backend).tolist() == [4096] * 2
        assert cumsum(ones.to(dtype), backend=target.backend)[:, -1].tolist() == [4096] * 2
    cancelling = target.tensor([2.0**30, 1, -(2.0**30), 1])
    assert row_sum(cancelling, backend=target.backend).item() == 2
    assert cumsum(cancelling, backend=target.backend)[-1].item() == 2


def test_same_bits_on_every_run(target):
    generator = torch.Generator().manual_seed(0)
    a = torch.randn(300_000, dtype=torch.float64, generator=generator).to(target.device)
    for function in row_sum, cumsum:
        first, *others = (function(a, backend=target.backend) for _ in range(3))
        assert all(torch.equal(first, other) for other in others)


def test_nothing_to_reduce(target):
    kw, a = {"backend": target.backend}, torch.empty(2, 0, device=target.device)
    assert row_sum(a, **kw).tolist() == [0, 0]
    assert row_max(a, **kw).tolist() == [-math.inf] * 2
    assert row_topk(a, 1, **kw)[1].tolist() == [[-1], [-1]]
    assert cumsum(a, **kw).shape == cummax(a, **kw).shape == (2, 0)
    assert row_max(a.T, **kw).shape == (0,)
    assert row_topk(a.T, 3, **kw)[0].shape == (0, 3)
    assert row_topk(a.new_ones(2, 3), 0, **kw)[1].shape == (2, 0)


def test_large_k(target):
    a = whole_numbers(target, (2, 1100))
    assert_topk(row_topk(a, 1050, backend=target.backend), a.cpu().numpy(), 1050)


def test_lazy_views_and_gradients(target):
    a = target.tensor([[1 + 2j, 3 + 4j]]).conj().imag
    assert row_sum(a, backend=target.backend).tolist() == [-6]
    assert not cumsum(a.clone().requires_grad_(), backend=target.backend).requires_grad


@pytest.mark.parametrize("function", [row_sum, row_max, cumsum, cummax, lambda a: row_topk(a, 1)])
def test_refuses_bad_arguments(function):
    with pytest.raises(TypeError, match="a must be a torch tensor"):
        function([1.0])
    with pytest.raises(TypeError, match=r"not torch\.bool"):
        function(torch.ones(2, dtype=torch.bool))
    with pytest.raises(TypeError, match="dense"):
        function(torch.eye(2).to_sparse())
    with pytest.raises(ValueError, match="at least one axis"):
        function(torch.tensor(1.0))


def test_compiles_and_fits(triton_target):
    with compiled_for_gpus("gpu.dense"):
        row_max(whole_numbers(triton_target, (2, 8), torch.bfloat16), backend="triton")
        row_sum(whole_numbers(triton_target, (3, 32), torch.int32).T, backend="triton")
        cumsum(whole_numbers(triton_target, (1, 17_000)), backend="triton")
        cummax(whole_numbers(triton_target, (2, 40), torch.float64)[:, ::2], backend="triton")


def test_sizes_within_a_class_choose_no_variant(triton_target):
    with gpu_geometry(), launches() as variants:
        for shape in (16, 17), (32, 33), (100, 47):
            row_sum(whole_numbers(triton_target, shape), backend="triton")
    assert len(variants) == 1


@pytest.mark.gpu(gigabytes=24)
def test_offsets_past_two_to_the_31():
    a = torch.zeros(2**21 + 8, 1024, dtype=torch.float16, device="cuda")
    a[-1, -2] = 3
    assert row_sum(a)[-2:].tolist() == row_max(a)[-2:].tolist() == [0, 3]
    assert row_max(a.T)[-3:].tolist() == [0, 3, 0]
    assert cumsum(a.view(-1))[-3:].tolist() == cummax(a)[-1, -3:].tolist() == [0, 3, 3]
    assert row_topk(a, 2)[1][-1].tolist() == [1022, 0]
