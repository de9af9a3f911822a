import pytest
import torch

from tests.internals import resized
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
from trigraph.kernels import (
    block_layout,
    block_sparse_attention,
    block_sparse_scores,
    causal_layout,
)

target = targets_with_attention()


def run(target, layout, tensors, **options):
    def call(q, k, v):
        return block_sparse_attention(q, k, v, *layout, backend=target.backend, **options)

    return with_gradients(call, *tensors, target.device)


def check(target, mask, tensors, block=64, tolerance=None, **options):
    results = run(target, block_layout(mask.to(target.device), block), tensors, **options)
    assert_matches_dense(results, mask, tensors, tolerance, **options)
    return results


def mixed_mask(queries=140, keys=150):
    """Full, partly filled and empty blocks, a query that sees nothing and a key nobody sees."""
    mask = random_mask(queries, keys, 0.3)
    mask[:64, :64], mask[64:128, 64:128], mask[70], mask[:, 130] = True, False, False, False
    return mask


@pytest.mark.parametrize("dtype", DTYPES)
def test_matches_dense_attention(target, dtype):
    mask = mixed_mask()
    out, dq, dk, dv = check(target, mask, operands(mask.shape, dtype=dtype))
    assert not any(x.any() for x in (out[70], dq[70], dk[130], dv[130]))


@pytest.mark.parametrize(
    ("block", "dim", "v_dim", "dtype"),
    [
        (16, 24, 24, torch.float16),
        (32, 5, 40, torch.float32),
        (64, 80, 80, torch.bfloat16),
        (64, 128, 128, torch.float32),
        (128, 128, 128, torch.bfloat16),
    ],
)
def test_block_and_head_sizes(target, block, dim, v_dim, dtype):
    mask = random_mask(block + 3, block + 7, 0.5)
    check(target, mask, operands(mask.shape, 1, dim, v_dim, dtype), block)


@pytest.mark.parametrize(("length", "heads"), [(1, 1), (63, 5), (64, 1), (65, 3), (128, 1)])
def test_causal_lengths_and_heads(target, length, heads):
    tensors = operands((length, length), heads)
    results = run(target, causal_layout(length), tensors)
    assert_matches_dense(results, torch.ones(length, length).tril().bool(), tensors)


def test_scores_of_ten_thousand(target):
    # The product of 100 and the rounding in each ds cancels only down to 100 times that rounding.
    check(target, mixed_mask(140, 140), extreme_operands(140), tolerance=2e-4, scale=1)


def test_rows_whose_first_blocks_are_fully_masked(target):
    mask = random_mask(64, 192, 0.5)
    mask[:20, :64], mask[:10, :128], mask[5] = False, False, False
    check(target, mask, operands(mask.shape))


@pytest.mark.parametrize(
    ("p", "dtype"), [(0.3, torch.bfloat16), (0.3, torch.float32), (1, torch.float32)]
)
def test_dropout_against_the_same_mask(target, p, dtype):
    mask = mixed_mask()
    check(target, mask, operands(mask.shape, dtype=dtype), dropout=p, seed=2**63 + 5)


def test_bare_ids_in_any_order_with_junk_in_unused_slots(target):
    ids, n_slots = torch.tensor([[2, 0, 99], [-7, 5, 5], [-1, 1, 2]]), torch.tensor([2, 0, 3])
    blocks = torch.tensor([[1, 0, 1], [0, 0, 0], [0, 1, 1]])
    mask = torch.kron(blocks, torch.ones(64, 64))[:130, :150].bool()
    tensors = operands(mask.shape)
    assert_matches_dense(run(target, (ids, n_slots), tensors), mask, tensors)


def test_operands_without_heads_and_one_count_for_all_rows():
    q, k, v, _ = (x[:, 0] for x in operands((20, 40)))
    out = block_sparse_attention(q, k, v, torch.tensor([[1, 0], [1, 2]]), 1, 16)
    torch.testing.assert_close(out, (q @ k[16:32].T / 4).softmax(1) @ v[16:32])


def test_an_edited_layout_is_planned_again():
    q, k, v, _ = operands((16, 32))
    ids = torch.tensor([[0]])
    first, second, third = (
        allocations(lambda: block_sparse_attention(q, k, v, ids, 1, 16)) for _ in range(3)
    )
    assert first > second == third
    ids.numpy()[0, 0] = 1
    wanted = block_sparse_attention(q, k[16:], v[16:], torch.tensor([[0]]), 1, 16)
    assert torch.equal(block_sparse_attention(q, k, v, ids, 1, 16), wanted)


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (5, 5)])
def test_nothing_to_attend_to(target, shape):
    tensors = operands(shape)
    results = run(target, block_layout(torch.zeros(shape, dtype=torch.bool)), tensors)
    for result, like in zip(results, (tensors[3], *tensors[:3]), strict=True):
        assert torch.equal(result, torch.zeros_like(like))


def test_wide_heads_go_to_torch(triton_target):
    tensors, layout = operands((200, 200), dim=130), causal_layout(200)
    with pytest.raises(ValueError, match="heads of up to 128, not 130"):
        run(triton_target, layout, tensors)
    results = with_gradients(
        lambda *qkv: block_sparse_attention(*qkv, *layout), *tensors, triton_target.device
    )
    assert_matches_dense(results, torch.ones(200, 200).tril().bool(), tensors)


def test_inside_a_compiled_function(device):
    mask = mixed_mask()
    layout, tensors = block_layout(mask), operands(mask.shape)
    call = torch.compile(
        lambda *qkv: block_sparse_attention(*qkv, *layout) + 0, backend="aot_eager"
    )
    assert_matches_dense(with_gradients(call, *tensors, device), mask, tensors)


@pytest.mark.parametrize(
    ("block", "dim", "dtype"),
    [(64, 64, torch.bfloat16), (16, 24, torch.float32), (128, 16, torch.float16)],
)
def test_scores(target, block, dim, dtype):
    mask = mixed_mask() if block > 16 else random_mask(40, 50, 0.005)
    layout = block_layout(mask, block)
    q, k = (target.tensor(x) for x in operands(mask.shape, 2, dim, dtype=dtype)[:2])
    got = block_sparse_scores(q, k, *layout, fill=-torch.inf, backend=target.backend)
    dense = (
        torch.einsum("ihd,jhd->hij", q.double(), k.double()).cpu().masked_fill(~mask, -torch.inf)
    )
    # The id -1 then picks a block of padding.
    dense = torch.nn.functional.pad(
        dense, (0, block + -len(k) % block, 0, -len(q) % block), value=-torch.inf
    )
    squares = dense.unflatten(2, (-1, block)).unflatten(1, (-1, block)).transpose(2, 3)
    wanted = squares[:, torch.arange(len(layout.n_slots))[:, None], layout.kv_block_ids]
    torch.testing.assert_close(got.cpu(), wanted.float(), rtol=1e-5, atol=1e-5)


def test_unused_slots_of_scores_hold_zero(target):
    q, k = (target.tensor(x[:, 0]) for x in operands((20, 32), dim=24)[:2])
    ids, n_slots = torch.tensor([[1, 10**9], [0, 1]]), torch.tensor([1, 2])
    with resized("block score slots", 1):
        got = block_sparse_scores(q, k, ids, n_slots, 16, backend=target.backend)
    wanted = torch.zeros_like(got)
    wanted[0, 0], wanted[1, :, :4] = q[:16] @ k[16:].T, q[16:] @ k.view(2, 16, 24).mT
    torch.testing.assert_close(got, wanted)


def test_a_fill_beyond_float32_is_infinite(target):
    q = target.tensor(operands((3, 3))[0])
    got = block_sparse_scores(q, q, *causal_layout(3), fill=-1e300, backend=target.backend)
    assert got[0, 0, 0, 0, 1] == -torch.inf


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"kv_block_ids": torch.tensor([[0, 2]])}, ValueError, "kv_block_ids holds the index 2"),
        ({"kv_block_ids": torch.tensor([[0, -2]])}, ValueError, "holds the index -2"),
        ({"kv_block_ids": torch.tensor([[1, 1]])}, ValueError, "block 1 twice in row 0"),
        ({"kv_block_ids": torch.zeros(2, 2).long()}, ValueError, "kv_block_ids has 2 rows"),
        ({"kv_block_ids": causal_layout(5)}, TypeError, r"as \*layout"),
        ({"n_slots": torch.tensor([3])}, ValueError, "from 0 to 2, but holds 3"),
        ({"n_slots": 2**70}, ValueError, "from 0 to 2, not 1180"),
        ({"mask_ids": torch.tensor([[0, 0]])}, ValueError, "both mask_ids and masks"),
        (
            {"mask_ids": torch.tensor([[0, 1]]), "masks": torch.ones(1, 64, 2).int()},
            ValueError,
            "mask_ids holds the index 1",
        ),
        (
            {"mask_ids": torch.tensor([[0, 0]]), "masks": torch.ones(1, 64, 1).int()},
            ValueError,
            r"masks \(count, 64, 2\)",
        ),
    ],
)
def test_refuses_a_broken_layout(changes, error, message):
    layout = {"kv_block_ids": torch.tensor([[0, 1]]), "n_slots": 2} | changes
    with pytest.raises(error, match=message):
        block_sparse_attention(*operands((10, 100))[:3], **layout)


def test_compiles_and_fits(triton_target):
    tensors, layout = operands((3, 3), dtype=torch.bfloat16), causal_layout(3)
    with compiled_for_gpus("attention.gpu.blocks", "attention.gpu.scores"):
        run(triton_target, layout, tensors, dropout=0.5, seed=0)
        block_sparse_scores(*map(triton_target.tensor, tensors[:2]), *layout, backend="triton")


def test_sizes_choose_no_variant(triton_target):
    with launches() as variants:
        for length, heads in (1, 1), (64, 2), (70, 1):
            run(triton_target, causal_layout(length), operands((length, length), heads))
    assert len(variants) == 3
