import math

import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.internals import gpu_geometry, resized, size, spoiled_hubs
from tests.kernels.row_oracles import assert_topk, offsets, split, worst
from tests.kernels.variants import compiled_for_gpus, launches
from tests.watching import calls_of
from trigraph.kernels import (
    segment_cumsum,
    segment_max,
    segment_softmax,
    segment_sum,
    segment_topk,
)

# The interpreter's NumPy warns of the infinities that some tests feed it.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LENGTHS = {
    "no rows": [],
    "no entries": [0, 0, 0],
    "around each class": [3, 4, 5, 0, 16, 17, 31, 32, 33, 64, 65, 127, 128, 129, 256, 257, 1],
    "around the hub threshold": [4095, 3, 4096, 0, 4097, 2, 8193],
    "skewed": np.minimum(np.random.default_rng(0).zipf(1.8, 300) - 1, 500),
}


def whole_numbers(lengths, dtype=np.float32, seed=0):
    """Small ones, which tie often and add up exactly in any order."""
    indptr = offsets(lengths)
    return indptr, np.random.default_rng(seed).integers(-9, 10, indptr[-1]).astype(dtype)


def run(target, function, indptr, values, *args, **options):
    tensors = target.tensor(indptr), target.tensor(values)
    return function(*tensors, *args, backend=target.backend, **options)


def check_all(target, indptr, values, k=5, **options):
    rows = split(indptr, values)
    total_type = values.dtype if values.dtype.kind == "f" else np.int64

    def check(function, wanted, dtype):
        result = run(target, function, indptr, values, **options)
        assert result.device.type == target.device
        np.testing.assert_array_equal(result.cpu().numpy(), np.array(wanted, dtype), strict=True)

    check(segment_sum, [row.sum() for row in rows], total_type)
    check(segment_max, [row.max(initial=worst(row.dtype)) for row in rows], values.dtype)
    check(segment_cumsum, [total for row in rows for total in row.cumsum()], total_type)
    assert_topk(run(target, segment_topk, indptr, values, k, **options), rows, k)
    if values.dtype.kind == "f":
        wanted = [torch.tensor(row).double().softmax(0) for row in [*rows, values[:0]]]
        result = run(target, segment_softmax, indptr, values, **options).cpu().numpy()
        assert result.dtype == values.dtype
        rtol = 50 * np.finfo(values.dtype).eps * (1 if values.dtype == np.float32 else 20)
        np.testing.assert_allclose(result, torch.cat(wanted).numpy(), rtol=rtol)


@pytest.mark.parametrize("shape", LENGTHS)
def test_matches_numpy(target, shape):
    check_all(target, *whole_numbers(LENGTHS[shape]))


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_other_types(target, dtype):
    check_all(target, *whole_numbers([0, 3, 20, 70, 130, 2500], dtype), hub_threshold=200)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_add_widely(target, dtype):
    indptr, values = np.array([0, 4096, 4096]), torch.ones(4096, dtype=dtype)
    results = [
        run(target, function, indptr, values)
        for function in (segment_sum, segment_max, segment_cumsum, segment_softmax)
    ]
    results.append(run(target, segment_topk, indptr, values, 1)[0].view(-1))
    assert {result.dtype for result in results} == {dtype}
    ends = [result[-2:].tolist() for result in results]
    assert ends == [[4096, 0], [1, -math.inf], [4096, 4096], [2**-12] * 2, [1, -math.inf]]


def test_32_bit_values_add_in_64(target):
    indptr = np.array([0, 4])
    floats = np.array([2.0**30, 1, -(2.0**30), 1], np.float32)
    assert run(target, segment_sum, indptr, floats).tolist() == [2]
    assert run(target, segment_cumsum, indptr, floats)[2:].tolist() == [1, 2]
    assert run(target, segment_sum, indptr, np.full(4, 2**31 - 1, np.int32)).item() == 2**33 - 4
    assert run(target, segment_sum, indptr, np.full(4, 2**60 + 1)).item() == 2**62 + 4


@settings(max_examples=15)
@given(
    lengths=st.lists(st.integers(0, 5) | st.integers(0, 300), max_size=12),
    threshold=st.sampled_from([0, 1, 4, 32, 255, None, math.inf]),
    k=st.integers(0, 6),
)
def test_any_lengths_and_threshold(target, lengths, threshold, k):
    check_all(target, *whole_numbers(lengths), k, hub_threshold=threshold)


def test_with_the_gpu_geometry(triton_target):
    with gpu_geometry():
        check_all(triton_target, *whole_numbers([4, 0, 5, 16, 17, 32, 33, 65, 256, 257]), k=9)
        check_all(triton_target, *whole_numbers([1] * 130 + [2100]), k=2, hub_threshold=100)


@pytest.mark.parametrize("threshold", [None, 2])
def test_infinity_and_nan_stay_in_their_rows(target, threshold):
    inf, nan = math.inf, math.nan
    rows = [[1, inf, 2], [1, 2, 3], [-inf] * 3, [0, nan, 5, -nan], [2, 2], [inf, -inf, 1], [7]]
    rows += [[-inf] * 4100 + [3, 4], [-0.0, 0.0, -0.0], [-inf, nan, -inf]]
    values = np.concatenate(rows).astype(np.float32)
    check_all(target, offsets(list(map(len, rows))), values, hub_threshold=threshold)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("largest", [True, False])
def test_topk_of_extreme_values_returns_no_position_twice(target, dtype, largest):
    pool = [worst(dtype), worst(dtype), worst(dtype, False), 0, 3, -3]
    pool += [math.nan, -math.nan, -0.0] if np.dtype(dtype).kind == "f" else []
    indptr = offsets([3, 3, 7, 9, 12])
    values = np.random.default_rng(0).choice(np.array(pool, dtype), indptr[-1])
    values[:3] = worst(dtype, largest)
    for threshold in None, 6:
        result = run(
            target, segment_topk, indptr, values, 13, largest=largest, hub_threshold=threshold
        )
        assert_topk(result, split(indptr, values), 13, largest)


def test_evicting_with_minus_infinity(target):
    values = np.array([-math.inf, -math.inf, 3], np.float32)
    assert run(target, segment_topk, np.array([0, 3]), values, 3)[1].tolist() == [[2, 0, 1]]


def test_softmax_of_huge_scores(target):
    indptr = offsets([3, 200, 5000])
    values = np.random.default_rng(0).normal(size=indptr[-1]).astype(np.float32)
    values += np.random.default_rng(1).choice([-1e4, 1e4], len(values))
    values[:3] = -1e4
    wanted = [scipy.special.softmax(row.astype(float)) for row in split(indptr, values)]
    result = run(target, segment_softmax, indptr, values).cpu()
    np.testing.assert_allclose(result, np.concatenate(wanted), rtol=1e-5)


def test_large_k_goes_to_a_sort(target):
    if target.backend not in ("triton", "numba"):
        pytest.skip("this backend sorts for every k")
    largest_k = f"largest k on {target.backend}"
    limit = 33 if target.interpreted else size(largest_k)
    indptr, values = whole_numbers([2, limit + 5])

    def is_sorted(k):
        def check():
            assert_topk(run(target, segment_topk, indptr, values, k), split(indptr, values), k)

        if target.backend == "numba":
            check()  # It builds the kernel.
            return calls_of({"sort", "argsort"}, check) > 0
        with launches() as variants:
            check()
        return not variants

    with resized(largest_k, limit):
        assert (is_sorted(limit), is_sorted(limit + 1)) == (False, True)


def test_sorting_in_pieces(device):
    indptr, values = whole_numbers([0, 0, 3, 50, 0, 4, 4, 1, 9, 0])
    tensors = (torch.tensor(part, device=device) for part in (indptr, values))
    with resized("sorted entries", 7):
        assert_topk(segment_topk(*tensors, 6, backend="torch"), split(indptr, values), 6)


@pytest.mark.parametrize(("threshold", "hubs"), [(None, [4]), (4095, [2, 4]), (4097, [])])
def test_torch_finishes_exactly_the_rows_above_the_threshold(triton_target, threshold, hubs):
    with spoiled_hubs("segments"):
        arrays = whole_numbers([4095, 3, 4096, 0, 4097])
        sums = run(triton_target, segment_sum, *arrays, hub_threshold=threshold)
    assert sums.isnan().nonzero().view(-1).tolist() == hubs


def test_same_bits_on_every_run_and_close_at_any_threshold(target):
    indptr = offsets([3, 100, 5000])
    values = np.random.default_rng(0).random(indptr[-1])
    for function in segment_sum, segment_cumsum, segment_softmax:
        first, again, *others = (
            run(target, function, indptr, values, hub_threshold=threshold)
            for threshold in (None, None, 0, math.inf)
        )
        assert torch.equal(first, again)
        for other in others:
            torch.testing.assert_close(other, first, rtol=1e-13, atol=0)


def test_strides_index_types_and_gradients(target):
    indptr = target.tensor([0, 9, 2, 9, 3], torch.int32)[::2]
    values = target.tensor([1.0, 9, 2, 9, 4]).requires_grad_()[::2]
    assert segment_cumsum(indptr, values, backend=target.backend).tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    "function", [segment_sum, segment_max, segment_cumsum, segment_softmax, segment_topk]
)
def test_refuses_bad_arguments(function):
    def call(indptr, values, **options):
        return function(indptr, values, *[1] * (function is segment_topk), **options)

    two, good = torch.ones(2), torch.tensor([0, 2])
    for indptr, message in [
        ([], "empty"),
        ([1, 2], "start at 0"),
        ([0, 2, 1, 2], "from 2 to 1 in row 1"),
        ([0, 3], "end at the number of entries, 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(torch.tensor(indptr, dtype=torch.int64), two)
    with pytest.raises(ValueError, match="values on meta"):
        call(good, two.to("meta"))
    with pytest.raises(ValueError, match="1-dimensional"):
        call(good, two[:, None])
    with pytest.raises(TypeError, match="values must be float16"):
        call(good, two.bool())
    with pytest.raises(TypeError, match="indptr must be int32 or int64"):
        call(good.float(), two)
    with pytest.raises(ValueError, match="hub_threshold must be at least 0"):
        call(good, two, hub_threshold=-1)


def test_refuses_a_bad_k_and_integer_scores():
    indptr, values = torch.tensor([0, 2]), torch.ones(2)
    with pytest.raises(ValueError, match="k must be at least 0"):
        segment_topk(indptr, values, -1)
    with pytest.raises(TypeError, match="largest must be True or False"):
        segment_topk(indptr, values, 1, largest="no")
    with pytest.raises(TypeError, match=r"not torch\.int64"):
        segment_softmax(indptr, values.long())


def test_compiles_and_fits(triton_target):
    with compiled_for_gpus("gpu.row_loops", "gpu.selection"):
        arrays = whole_numbers([3, 9])
        for function in segment_max, segment_cumsum, segment_softmax:
            run(triton_target, function, *arrays, hub_threshold=4)
        run(triton_target, segment_topk, *arrays, 2)
        run(triton_target, segment_topk, *whole_numbers([5], np.int64), 2)


def test_rows_are_sorted_within_each_stretch(triton_target):
    with gpu_geometry(), resized("segment stretch", 64):
        arrays = whole_numbers([0, 1, 40, 3, 9, 300, 2, 20, 0, 70, 5, 5, 150, 1, 0])
        result = run(triton_target, segment_sum, *arrays, hub_threshold=200)
    assert result.tolist() == [row.sum() for row in split(*arrays)]


def test_sizes_choose_no_variant(triton_target):
    with gpu_geometry(), launches() as variants:
        for k, lengths in (1, [1]), (2, [16] * 16), (3, [0, 30, 200]):
            run(triton_target, segment_topk, *whole_numbers(lengths), k)
    assert len(variants) == 1


@pytest.mark.gpu(gigabytes=24)
def test_offsets_past_two_to_the_31():
    lengths = torch.full((2**21 + 5,), 1025, device="cuda")
    lengths[-4:] = torch.tensor([3, 30, 100, 100_000])
    indptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    values = torch.ones(int(indptr[-1]), device="cuda")
    values[indptr[1:] - 1] = 2
    assert torch.equal(segment_sum(indptr, values).long(), lengths + 1)
    assert torch.equal(segment_topk(indptr, values, 1)[1][:, 0], lengths - 1)
    assert torch.equal(segment_cumsum(indptr, values)[indptr[1:] - 1].long(), lengths + 1)
    last = segment_softmax(indptr, values)[indptr[1:] - 1]
    torch.testing.assert_close(last, math.e / (lengths - 1 + math.e))
