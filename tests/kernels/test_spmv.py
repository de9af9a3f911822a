import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.internals import gpu_geometry, spoiled_hubs, stated_depth
from tests.kernels.variants import compiled_for_gpus, launches
from trigraph.kernels import spmv

LENGTHS = {
    "no rows": [],
    "no entries": [0, 0, 0],
    "one entry": [1],
    "ones": [1] * 1100,
    "around a warp": [31, 1, 32, 33, 0, 31, 64],
    "around a tile": [255, 1, 256, 257, 0, 0, 255, 512, 1],
    "around a program": [1023, 1, 1024, 1025],
    "around the hub threshold": [4095, 3, 4096, 0, 4097, 2],
    "hubs side by side": [5000, 9000, 4500],
    "mostly empty": [0] * 3000 + [7] + [0] * 3000,
    "skewed": np.minimum(np.random.default_rng(0).zipf(1.6, 2000) - 1, 6000),
}


def matrix(lengths, columns=97, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    rng = np.random.default_rng(seed)
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    indices = rng.integers(columns, size=indptr[-1]).astype(np.int32)
    return (
        indptr,
        indices,
        rng.integers(-9, 10, indptr[-1]) * 1.0,
        rng.integers(1, 10, columns) * 1.0,
    )


def expected(indptr, indices, values, x):
    values = np.ones(len(indices)) if values is None else values
    return sp.csr_array((values, indices, indptr), shape=(len(indptr) - 1, len(x))) @ x


def run(target, indptr, indices, values, x, dtype=torch.float64, **options):
    tensors = (
        *map(target.tensor, (indptr, indices)),
        *(target.tensor(v, dtype) for v in (values, x)),
    )
    result = spmv(*tensors, backend=target.backend, **options)
    assert (result.dtype, result.device.type) == (dtype, target.device)
    return result.cpu().numpy()


@pytest.mark.parametrize("shape", LENGTHS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_scipy(target, shape, dtype, weighted):
    indptr, indices, values, x = matrix(LENGTHS[shape])
    arrays = indptr, indices, values if weighted else None, x
    np.testing.assert_array_equal(run(target, *arrays, dtype), expected(*arrays))


@given(
    lengths=st.lists(st.integers(0, 5) | st.integers(0, 700), max_size=30),
    threshold=st.sampled_from([0, 1, 4, 255, 256, 600, None, math.inf]),
)
def test_any_lengths_and_threshold(target, lengths, threshold):
    arrays = matrix(lengths)
    np.testing.assert_array_equal(run(target, *arrays, hub_threshold=threshold), expected(*arrays))


@pytest.mark.parametrize("shape", ["around a program", "around the hub threshold"])
def test_with_the_gpu_geometry(triton_target, shape):
    arrays = matrix(LENGTHS[shape])
    with gpu_geometry():
        np.testing.assert_array_equal(run(triton_target, *arrays), expected(*arrays))


@pytest.mark.parametrize("threshold", [4095, 4096, 4097])
def test_rows_on_both_sides_of_the_threshold(target, threshold):
    arrays = matrix(LENGTHS["around the hub threshold"])
    np.testing.assert_array_equal(run(target, *arrays, hub_threshold=threshold), expected(*arrays))


@pytest.mark.parametrize(("threshold", "hubs"), [(None, [4]), (4095, [2, 4]), (4097, [])])
def test_torch_finishes_exactly_the_rows_above_the_threshold(triton_target, threshold, hubs):
    target = triton_target
    arrays = matrix(LENGTHS["around the hub threshold"])
    with spoiled_hubs("products"):
        unfinished = run(target, arrays[0], arrays[1], None, arrays[3], hub_threshold=threshold)
    wrong = unfinished != expected(arrays[0], arrays[1], None, arrays[3])
    # Row 2 starts on entry 4,098, so it too crosses tiles.
    assert np.flatnonzero(wrong).tolist() == hubs


@pytest.mark.parametrize("threshold", [None, math.inf])
def test_rounding_stays_within_the_stated_depth(target, threshold):
    # Added one after another, every small term would be lost.
    count = 100_000
    values = np.full(count, 2.0**-54)
    values[0] = 1
    arrays = np.array([0, count]), np.zeros(count, np.int32), values, np.ones(1)
    (total,) = run(target, *arrays, hub_threshold=threshold)
    depth = stated_depth(target, *arrays[:3], 1, 2**62 if threshold else 4096)
    assert depth < 200
    assert abs(Fraction(total) - 1 - Fraction(count - 1, 2**54)) <= Fraction(depth, 2**53)


def test_same_bits_on_every_run(target):
    indptr, indices, values, x = matrix(LENGTHS["skewed"])
    rng = np.random.default_rng(1)
    arrays = indptr, indices, rng.normal(size=len(values)), rng.normal(size=len(x))
    first, *others = (run(target, *arrays, torch.float32) for _ in range(3))
    assert all(first.tobytes() == other.tobytes() for other in others)
    np.testing.assert_allclose(first, expected(*arrays), atol=2e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the interpreter's NumPy
def test_infinity_and_nan_stay_in_their_rows(target):
    indptr, indices, values, x = matrix([3, 600, 2, 5000, 4, 2, 1])
    values[[10, 700, 5606]] = math.inf, -math.inf, math.nan
    np.testing.assert_array_equal(
        run(target, indptr, indices, values, x), expected(indptr, indices, values, x)
    )


def test_index_types_strides_and_mixed_precision(target):
    indptr, indices, values, x = matrix([3, 0, 300])
    result = spmv(
        target.tensor(indptr, torch.int32),
        target.tensor(indices.repeat(2), torch.int64)[::2],
        target.tensor(values.repeat(2), torch.float64)[::2],
        target.tensor(x.repeat(3), torch.float32)[1::3],
        backend=target.backend,
    )
    assert result.dtype == torch.float64
    np.testing.assert_array_equal(result.cpu(), expected(indptr, indices, values, x))


@pytest.mark.parametrize(
    ("indptr", "indices", "message"),
    [
        ([], [], "empty"),
        ([1, 2], [0, 1], "start at 0"),
        ([0, 2, 1, 2], [0, 1], "from 2 to 1 in row 1"),
        ([0, 3], [0, 1], "end at the number of entries, 2"),
        ([0, 2], [0, 3], "index 3"),
        ([0, 2], [-1, 0], "index -1"),
    ],
)
def test_refuses_a_broken_matrix(target, indptr, indices, message):
    with pytest.raises(ValueError, match=message):
        run(target, np.array(indptr, np.int64), np.array(indices, np.int64), None, np.ones(3))


def test_refuses_other_bad_arguments():
    indptr, indices, x = torch.tensor([0, 1]), torch.tensor([0]), torch.ones(1)
    with pytest.raises(ValueError, match="1 indices but 2 values"):
        spmv(indptr, indices, torch.ones(2), x)
    with pytest.raises(ValueError, match="x on meta"):
        spmv(indptr, indices, None, x.to("meta"))
    with pytest.raises(TypeError, match="indptr must be int32 or int64"):
        spmv(indptr.float(), indices, None, x)
    with pytest.raises(TypeError, match="x must be a torch tensor"):
        spmv(indptr, indices, None, np.ones(1))
    with pytest.raises(ValueError, match="hub_threshold must be at least 0"):
        spmv(indptr, indices, None, x, hub_threshold=-1)


def test_compiles_and_fits(triton_target):
    indptr, indices, values, x = matrix([3, 300])
    with compiled_for_gpus("gpu.spmv", "gpu.carries"):
        run(triton_target, indptr, indices, None, x, torch.float32)
        run(triton_target, indptr, indices.astype(np.int64), values, x, torch.float64)


def test_sizes_choose_no_variant(triton_target):
    with gpu_geometry(), launches() as variants:
        for lengths in [1], [16] * 16, [0, 5, 5000]:
            run(triton_target, *matrix(lengths))
    assert len(variants) == 3


@pytest.mark.gpu(gigabytes=14)
def test_offsets_past_two_to_the_31():
    rows = 2**21 + 5
    lengths = torch.full((rows,), 1025, device="cuda")
    lengths[-2] = 100_000
    indptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    indices = torch.zeros(int(indptr[-1]), dtype=torch.int32, device="cuda")
    indices[2**31 :] = 1
    result = spmv(indptr, indices, None, torch.tensor([1.0, 3.0], device="cuda"), backend="triton")
    beyond = (indptr - 2**31).clamp(min=0).diff()
    assert torch.equal(result.long(), lengths + 2 * beyond)
