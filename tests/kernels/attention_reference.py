"""Dense masked attention in float64, and Philox in NumPy. They share no code with trigraph."""

import numpy as np
import pytest
import torch

from tests.conftest import TARGETS, TRITON

# The largest error allowed, as a share of the largest reference value (or of 1).
TOLERANCE = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}
DTYPES = list(TOLERANCE)


def targets_with_attention():
    """The `target` fixture with only the backends that have attention and dropout."""
    targets = [target for target in TARGETS if target.backend in ("triton", "torch")]

    @pytest.fixture(params=targets, ids=lambda target: f"{target.backend}-{target.device}")
    def target(request):
        return (
            request.getfixturevalue("triton_target") if request.param is TRITON else request.param
        )

    return target


def philox(seed, *counter):
    """The four words of Philox-4x32-10, along a new last axis."""
    a, b, c, d = (np.atleast_1d(x).astype(np.uint64) for x in np.broadcast_arrays(*counter))
    high, low = divmod(seed, 2**32)
    for _ in range(10):
        left, right = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = right[0] ^ b ^ low, right[1], left[0] ^ d ^ high, left[1]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return np.stack([a, b, c, d], -1)


def kept_elements(count, p, seed, first=0):
    high, low = divmod(first + np.arange(-(-count // 4)), 2**32)
    return torch.from_numpy(philox(seed, low, high, 0, 0).ravel()[:count] // 2 >= round(p * 2**31))


def kept_weights(heads, queries, keys, p, seed):
    head, query, group = np.ogrid[:heads, :queries, : -(-keys // 4)]
    words = philox(seed, group, query, head, 1).reshape(heads, queries, -1)[..., :keys]
    return torch.from_numpy(words // 2 >= round(p * 2**31))


def dense_attention(mask, q, k, v, scale=None, dropout=0.0, seed=None):
    scores = torch.einsum("ihd,jhd->hij", q, k) * (q.shape[2] ** -0.5 if scale is None else scale)
    lonely = ~mask.any(1, keepdim=True)
    weights = scores.masked_fill(~(mask | lonely), -torch.inf).softmax(2) * mask
    if dropout:
        weights = weights * kept_weights(*weights.shape, dropout, seed) / ((1 - dropout) or 1)
    return torch.einsum("hij,jhd->ihd", weights, v)


def operands(shape, heads=2, dim=16, v_dim=None, dtype=torch.float32):
    """q, k, v and the gradient of the output, for a mask of this shape."""
    generator = torch.Generator().manual_seed(0)
    sizes = (shape[0], dim), (shape[1], dim), (shape[1], v_dim or dim), (shape[0], v_dim or dim)
    return [torch.randn(n, heads, d, generator=generator).to(dtype) for n, d in sizes]


def extreme_operands(length):
    """Whole-number products within a few units of 1e4 or of -1e4, which float32 holds exactly."""
    q, k, v, grad = operands((length, length))
    q, k = q.mul(0.7).round(), k.mul(0.7).round()
    q[..., 0], k[..., 0] = 100 * (-1) ** torch.arange(length)[:, None], 100
    return q, k, v, grad


def with_gradients(function, q, k, v, grad, device="cpu"):
    """The output, dq, dk and dv, on the CPU."""
    leaves = [x.detach().to(device).requires_grad_() for x in (q, k, v)]
    out = function(*leaves)
    gradients = torch.autograd.grad(out, leaves, grad.to(device, out.dtype))
    return [x.detach().cpu() for x in (out, *gradients)]


def assert_matches_dense(results, mask, tensors, tolerance=None, **options):
    wide = [x.double() for x in tensors]
    wanted = with_gradients(lambda *qkv: dense_attention(mask, *qkv, **options), *wide)
    dtype = tensors[0].dtype
    for name, got, want in zip(["out", "dq", "dk", "dv"], results, wanted, strict=True):
        assert (got.shape, got.dtype) == (want.shape, dtype), name
        error = (got - want).abs().max() / want.abs().max().clamp(min=1)
        assert error <= (tolerance or TOLERANCE[dtype]), name


def random_mask(queries, keys, density, seed=0):
    return torch.rand(queries, keys, generator=torch.Generator().manual_seed(seed)) < density
