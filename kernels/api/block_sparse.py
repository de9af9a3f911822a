"""Scores and attention over the blocks that a layout lists."""

from __future__ import annotations

import numbers
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from trigraph.kernels import checks
from trigraph.kernels.api.layouts import block_size
from trigraph.kernels.attention import checks as attention_checks
from trigraph.kernels.attention.backend import AttentionBackend, choose
from trigraph.kernels.attention.blocks import BlockLayout, Blocks, assemble, count_blocks, full_mask
from trigraph.kernels.attention.core import WIDEST_BLOCK_HEAD, Pattern, attend
from trigraph.kernels.attention.fallback.dropout import Dropout
from trigraph.kernels.calls import public_call
from trigraph.kernels.csr import Memo
from trigraph.kernels.devices import UnavailableError
from trigraph.kernels.messages import brief

# For each live `kv_block_ids`, a copy of the layout it last came with, and the plans made for that.
_SEEN = WeakIdKeyDictionary()


@public_call
def block_sparse_scores(
    q: Tensor,
    k: Tensor,
    kv_block_ids: Tensor,
    n_slots: Tensor | int,
    block: int = 64,
    mask_ids: Tensor | None = None,
    masks: Tensor | None = None,
    *,
    fill: float = 0.0,
    backend: str | None = None,
) -> Tensor:
    """The products `q @ k.T` in the listed blocks. They are not scaled and carry no gradient.

    Args:
        q: (queries, heads, dim) or (queries, dim), in float16, bfloat16, float32 or float64.
        k: (keys, heads, dim) or (keys, dim).
        kv_block_ids, n_slots, block, mask_ids, masks: a `BlockLayout`, passed as `*layout`, or your
            own blocks as for `block_sparse_attention`.
        fill: the value of unused slots, masked pairs and pairs beyond either length.
        backend: "triton" or "torch". The default suits the device and the size.

    Returns:
        (heads, query blocks, slots, block, block), without the first axis if `q` has no heads, in
        float32 or wider.

    Raises:
        ValueError: the shapes or devices do not agree, or the layout names a block out of range.
        TypeError: `q` and `k` are not tensors of one floating-point type.

    Cost: O(block ** 2 * dim) for each listed block and head.

    >>> q = torch.tensor([[1.0], [2.0]])
    >>> block_sparse_scores(q, q, torch.tensor([[0]]), 1, 16)[0, 0, :2, :3].tolist()
    [[1.0, 2.0, 0.0], [2.0, 4.0, 0.0]]
    """
    if torch.compiler.is_compiling():
        layout = kv_block_ids, n_slots, block, mask_ids, masks
        return torch.compiler.disable(block_sparse_scores)(
            q, k, *layout, fill=fill, backend=backend
        )
    queries, keys = (x.detach().contiguous() for x in attention_checks.operands(q=q, k=k))
    if not isinstance(fill, numbers.Real):
        raise TypeError(f"fill must be a real number, not {brief(fill)}")
    given = _well_formed(kv_block_ids, n_slots, block, mask_ids, masks, q.shape[0])
    used = _slots_in_use(given, k.shape[0]).to(q.device)
    wide = torch.promote_types(queries.dtype, torch.float32)
    shape = queries.shape[1], *kv_block_ids.shape, used.block, used.block
    out = queries.new_empty(shape, dtype=wide)
    chosen = _choose(backend, used, queries, keys)
    if out.numel():
        rounded = torch.tensor(float(fill), dtype=wide, device="cpu").item()  # perhaps to infinity
        chosen.scores(queries, keys, used, rounded, out)
    return out if q.ndim == 3 else out[0]


@public_call
def block_sparse_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    kv_block_ids: Tensor,
    n_slots: Tensor | int,
    block: int = 64,
    mask_ids: Tensor | None = None,
    masks: Tensor | None = None,
    *,
    scale: float | None = None,
    dropout: float = 0.0,
    seed: int | None = None,
    backend: str | None = None,
) -> Tensor:
    """Differentiable softmax attention over the listed blocks, which stores no scores.

    Pass a `BlockLayout` as `*layout`, in place of the five arguments that follow `v`.

    Args:
        q: (queries, heads, dim) or (queries, dim), in float16, bfloat16, float32 or float64.
        k: (keys, heads, dim). Neither length need be a multiple of the block.
        v: (keys, heads, any dim).
        kv_block_ids: (query blocks, slots). The key blocks that each query block sees, in any
            order and without repeats. A slot that holds -1 is unused.
        n_slots: how many slots count, for each query block or for all. The rest are ignored.
        block: the side of a block: 16, 32, 64 or 128.
        mask_ids, masks: see `BlockLayout`. Without them, every listed block is full.
        scale: multiplies the scores. The default is `dim ** -0.5`.
        dropout: the chance of dropping each attention weight.
        seed: fixes which are dropped. None draws a seed from torch's generator.
        backend: "triton", which takes heads of up to 128, or "torch". The default suits the call.

    Returns:
        One row like those of `v` for each query. A query that sees no key gets zeros.

    Raises:
        ValueError: the shapes or devices do not agree, or the layout names a block out of range or
            twice in one row.
        TypeError: `q`, `k` and `v` are not tensors of one floating-point type.

    Cost: O(block ** 2 * dim) for each listed block and head. Each call checks that the layout is
    unchanged, which waits for the GPU if it is there, so leave a fixed layout on the CPU.

    >>> from trigraph.kernels import causal_layout
    >>> zeros, v = torch.zeros(2, 1), torch.tensor([[1.0], [3.0]])
    >>> block_sparse_attention(zeros, zeros, v, *causal_layout(2)).tolist()
    [[1.0], [2.0]]
    """
    if torch.compiler.is_compiling():
        return torch.compiler.disable(block_sparse_attention)(
            q, k, v, kv_block_ids, n_slots, block, mask_ids, masks,
            scale=scale, dropout=dropout, seed=seed, backend=backend,
        )  # fmt: skip
    queries, keys, values = attention_checks.operands(q=q, k=k, v=v)
    queries, scale = attention_checks.positive_scale(queries, scale)
    p = attention_checks.probability("dropout", dropout)
    drop = Dropout.of(p, attention_checks.seed_on(q.device, seed, p))
    layout = _well_formed(kv_block_ids, n_slots, block, mask_ids, masks, q.shape[0])
    chosen = _choose(backend, layout, queries, values)
    blocks = _plan(layout, (q.shape[0], k.shape[0]), q.device)
    out = attend(Pattern(blocks, blocks.transposed, chosen), queries, keys, values, scale, drop)
    return out if q.ndim == 3 else out[:, 0]


def _choose(name: str | None, layout: BlockLayout, *operands: Tensor) -> AttentionBackend:
    pairs = layout.kv_block_ids.numel() * layout.block**2 * operands[0].shape[1]
    if (widest := max(x.shape[2] for x in operands)) > WIDEST_BLOCK_HEAD:
        if name == "triton":
            raise UnavailableError(
                f"backend='triton' cannot run: its block kernels take heads of up to "
                f"{WIDEST_BLOCK_HEAD}, not {widest}"
            )
        pairs = 0
    return choose(name, operands[0].device, pairs)


def _well_formed(
    ids: Tensor, n_slots: Any, block: Any, mask_ids: Any, masks: Any, queries: int
) -> BlockLayout:
    """Check the types and shapes, and fill in what was left out."""
    size = block_size(block)
    if isinstance(ids, BlockLayout):
        raise TypeError("pass a BlockLayout unpacked, as *layout")
    checks.check_tensor("kv_block_ids", ids, checks.INDEX_TYPES, 2)
    height, words = count_blocks(queries, size), count_blocks(size, 32)
    if not isinstance(n_slots, Tensor):
        if (count := checks.whole_number("n_slots", n_slots)) > ids.shape[1]:
            raise ValueError(f"n_slots must be from 0 to {ids.shape[1]}, not {count}")
        n_slots = ids.new_full((height,), count)
    checks.check_tensor("n_slots", n_slots, checks.INDEX_TYPES, 1)
    if ids.shape[0] != height or n_slots.shape[0] != height:
        raise ValueError(
            f"{queries} queries make {height} blocks of {size}, but kv_block_ids has "
            f"{ids.shape[0]} rows and n_slots has {n_slots.shape[0]}"
        )
    if (mask_ids is None) != (masks is None):
        raise ValueError("pass both mask_ids and masks, or neither")
    if masks is None:
        mask_ids = torch.full_like(ids, -1)
        masks = ids.new_empty((0, size, words), dtype=torch.int32)
    checks.check_tensor("mask_ids", mask_ids, checks.INDEX_TYPES, 2)
    checks.check_tensor("masks", masks, ("int32",), 3)
    if mask_ids.shape != ids.shape or masks.shape[1:] != (size, words):
        raise ValueError(
            f"mask_ids must have the shape {tuple(ids.shape)} and masks (count, {size}, {words}), "
            f"not {tuple(mask_ids.shape)} and {tuple(masks.shape)}"
        )
    checks.same_device(kv_block_ids=ids, n_slots=n_slots, mask_ids=mask_ids, masks=masks)
    return BlockLayout(ids, n_slots, size, mask_ids, masks)


def _slots_in_use(layout: BlockLayout, keys: int) -> BlockLayout:
    """Check the contents. In the result, exactly the unused slots hold -1, and mask 0 is full."""
    ids, n_slots, size, mask_ids, masks = layout
    slots = ids.shape[1]
    if (wrong := (n_slots < 0) | (n_slots > slots)).any():
        raise ValueError(f"n_slots must be from 0 to {slots}, but holds {int(n_slots[wrong][0])}")
    used = (torch.arange(slots, device=ids.device) < n_slots[:, None]) & (ids != -1)
    checks.check_indices(ids[used], count_blocks(keys, size), "kv_block_ids")
    checks.check_indices(mask_ids[used & (mask_ids != -1)], masks.shape[0], "mask_ids")
    ids, mask_ids = (torch.where(used, x, -1).int().contiguous() for x in (ids, mask_ids))
    masks = torch.cat([full_mask(size, ids.device), masks])
    return BlockLayout(ids, n_slots, size, mask_ids + 1, masks)


def _plan(layout: BlockLayout, shape: tuple[int, int], device: torch.device) -> Blocks:
    """The plan for a layout. The caller may have edited it, so its contents are compared."""
    ids, n_slots, size, mask_ids, masks = layout
    contents = torch.cat([x.reshape(-1) for x in (ids, n_slots, mask_ids, masks)])
    seen, plans = _SEEN.get(ids, (None, None))
    if seen is None or seen.device != contents.device or not torch.equal(seen, contents):
        plans = Memo()
        _SEEN[ids] = contents, plans
    key = shape, size, ids.shape, device
    return plans.build(
        key,
        ids.new_empty(0, device=device),
        lambda: _listed(_slots_in_use(layout, shape[1]).to(device), shape),
    )


def _listed(layout: BlockLayout, shape: tuple[int, int]) -> Blocks:
    ids = layout.kv_block_ids
    ordered = ids.sort().values
    if (twice := (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
        row, slot = torch.nonzero(twice)[0].tolist()
        raise ValueError(f"kv_block_ids lists block {int(ordered[row, slot])} twice in row {row}")
    rows, slots = torch.nonzero(ids >= 0, as_tuple=True)
    mask_ids = layout.mask_ids[rows, slots].long()
    return assemble(shape, rows, ids[rows, slots].long(), mask_ids, layout.masks)
