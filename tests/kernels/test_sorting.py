"""The stable sort, on both sides of the limit up to which positions pack into the keys."""

import pytest
import torch

from trigraph.kernels.arrays import sort_ids


@pytest.mark.parametrize("size", [0, 1, 1023, 1024])
@pytest.mark.parametrize(
    ("dtype", "limit"), [(torch.int32, 2**31), (torch.int64, 2**53), (torch.int64, 2**62)]
)
def test_matches_torch(size, dtype, limit):
    picks = torch.randint(4, (size,), generator=torch.Generator().manual_seed(size))
    keys = torch.tensor([limit - 1, 0, limit // 2, 1], dtype=dtype)[picks]
    expected = tuple(torch.sort(keys, stable=True))
    torch.testing.assert_close(
        tuple(map(torch.from_numpy, sort_ids(keys.numpy(), limit))), expected, rtol=0, atol=0
    )
