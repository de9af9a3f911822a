"""The plan for attention over square blocks: which blocks hold anything, and their bit masks.

A mask is (block, words) int32. Bit `c % 32` of word `c // 32` in row r lets query r see key c.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from trigraph.kernels.arrays import offsets_of
from trigraph.kernels.csr import Csr, Memo
from trigraph.kernels.devices import resolve_device

SIZES = (16, 32, 64, 128)

# How many bits are unpacked at a time.
BITS_AT_ONCE = 1 << 24


class BlockLayout(NamedTuple):
    """The arguments that follow the operands: `block_sparse_attention(q, k, v, *layout)`.

    Attributes:
        kv_block_ids: (query blocks, slots) int32. The key blocks of each query block in ascending
            order, and then -1.
        n_slots: (query blocks,) int32. How many slots of each row are in use.
        block: the side of a block.
        mask_ids: like `kv_block_ids`. The index in `masks` of a partly filled block, and else -1.
        masks: (count, block, ceil(block / 32)) int32. Query r of a block sees its key c if bit
            `c % 32` of `masks[id, r, c // 32]` is set.
    """

    kv_block_ids: Tensor
    n_slots: Tensor
    block: int
    mask_ids: Tensor
    masks: Tensor

    def to(self, device: torch.device | str | int) -> BlockLayout:
        """The same layout on `device`."""
        target = resolve_device(device)
        ids, n_slots, mask_ids, masks = (x.to(target) for x in self if isinstance(x, Tensor))
        return BlockLayout(ids, n_slots, self.block, mask_ids, masks)


def count_blocks(length: int, size: int) -> int:
    return -(-length // size)


def pack(bits: Tensor) -> Tensor:
    """Booleans along the last axis, as int32 words."""
    width = min(bits.shape[-1], 32)
    shifts = torch.arange(width, dtype=torch.int32, device=bits.device)
    return (bits.unflatten(-1, (-1, width)).int() << shifts).sum(-1, dtype=torch.int32)


def unpack(masks: Tensor) -> Tensor:
    """Masks as (..., block, block) booleans."""
    shifts = torch.arange(min(masks.shape[-2], 32), dtype=torch.int32, device=masks.device)
    return (masks[..., None] >> shifts).bitwise_and_(1).bool().flatten(-2)


def full_mask(size: int, device: torch.device) -> Tensor:
    """A table of one mask, with every bit set."""
    return pack(torch.ones(1, size, size, dtype=torch.bool, device=device))


@dataclass(frozen=True, eq=False)
class Blocks:
    """The blocks of a pattern of `shape`, in CSR form.

    Block row r has its full blocks in `indptr[r]:splits[r]`, and then up to `indptr[r + 1]` the
    partly filled ones, which include all that overhang the shape. `mask_ids` index `masks`, whose
    first is the full one. `order` lists the block rows, longest first.
    """

    size: int
    shape: tuple[int, int]
    indptr: Tensor
    splits: Tensor
    columns: Tensor
    mask_ids: Tensor
    masks: Tensor
    order: Tensor
    memo: Memo = field(default_factory=Memo, repr=False)

    def __len__(self) -> int:
        return self.columns.shape[0]

    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self))

    def transposed(self) -> Blocks:
        return self.memo.build(Blocks.transposed, self.indptr, self._transpose)

    def _transpose(self) -> Blocks:
        parts = self.masks.split(BITS_AT_ONCE // self.size**2)
        masks = torch.cat([pack(unpack(part).mT) for part in parts])
        shape = self.shape[1], self.shape[0]
        return assemble(shape, self.columns.long(), self.rows(), self.mask_ids.long(), masks)


def assemble(
    shape: tuple[int, int], rows: Tensor, columns: Tensor, mask_ids: Tensor, masks: Tensor
) -> Blocks:
    """From distinct blocks in any order, each with a mask. The three vectors are int64."""
    size, device = masks.shape[1], masks.device
    mask_ids, masks = _trim(shape, rows, columns, mask_ids, masks)
    full = full_mask(size, device)
    partial = (masks != full).flatten(1).any(1)[mask_ids]
    kept, renumbered = torch.unique(mask_ids[partial], return_inverse=True)
    mask_ids = torch.zeros_like(mask_ids).masked_scatter_(partial, renumbered + 1)

    height, width = (count_blocks(length, size) for length in shape)
    order = torch.argsort((2 * rows + partial) * width + columns)
    counts = torch.bincount(rows, minlength=height)
    indptr = offsets_of(counts)
    return Blocks(
        size,
        shape,
        indptr,
        indptr[1:] - torch.bincount(rows[partial], minlength=height),
        columns[order].int(),
        mask_ids[order].int(),
        torch.cat([full, masks[kept]]),
        torch.argsort(counts, descending=True, stable=True).int(),
    )


def _trim(
    shape: tuple[int, int], rows: Tensor, columns: Tensor, mask_ids: Tensor, masks: Tensor
) -> tuple[Tensor, Tensor]:
    """Give each block that overhangs the shape a mask of its own, without the bits outside."""
    size = masks.shape[1]
    rim = torch.nonzero((rows == shape[0] // size) | (columns == shape[1] // size)).squeeze(1)
    within = torch.arange(size, device=masks.device)
    row_inside = rows[rim, None] * size + within < shape[0]
    column_inside = pack(columns[rim, None] * size + within < shape[1])
    trimmed = (masks[mask_ids[rim]] & column_inside[:, None]) * row_inside[..., None]
    added = masks.shape[0] + torch.arange(rim.shape[0], device=masks.device)
    return mask_ids.index_copy(0, rim, added), torch.cat([masks, trimmed])


def _block_keys(csr: Csr, rows: Tensor, size: int) -> Tensor:
    return (rows // size).long().mul_(count_blocks(csr.num_cols, size)).add_(csr.indices // size)


def touched_blocks(csr: Csr, size: int) -> int:
    """How many blocks hold an entry."""
    return _block_keys(csr, csr.rows(), size).unique_consecutive().unique().shape[0]


def blocks_from_csr(csr: Csr, size: int) -> Blocks:
    """From a matrix that repeats no entry."""
    rows = csr.rows()
    keys = _block_keys(csr, rows, size)
    distinct = keys.unique_consecutive().unique()
    words, within = count_blocks(size, 32), csr.indices % size
    places = torch.searchsorted(distinct, keys).mul_(size).add_(rows % size)
    del keys, rows
    masks = torch.zeros(distinct.shape[0], size, words, dtype=torch.int32, device=csr.device)
    # The bits of a word are distinct, so adding them sets them.
    bits = torch.bitwise_left_shift(1, within.int() % 32)
    masks.view(-1).index_add_(0, places.mul_(words).add_(within // 32), bits)
    width = max(count_blocks(csr.num_cols, size), 1)
    ids = torch.arange(distinct.shape[0], device=csr.device)
    return assemble((csr.num_rows, csr.num_cols), distinct // width, distinct % width, ids, masks)
