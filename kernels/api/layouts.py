"""Block metadata: which key blocks each query block sees."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from trigraph.kernels import checks
from trigraph.kernels.arrays import CPU, offsets_of
from trigraph.kernels.attention.blocks import (
    BITS_AT_ONCE,
    SIZES,
    BlockLayout,
    Blocks,
    assemble,
    blocks_from_csr,
    count_blocks,
    pack,
)
from trigraph.kernels.calls import public_call
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike, resolve_device
from trigraph.kernels.messages import brief
from trigraph.kernels.triage import Tiles


@public_call
def block_layout(pattern: Any, block: int = 64) -> BlockLayout:
    """The layout in which query i sees key j wherever `pattern` has the entry (i, j).

    Args:
        pattern: a `Graph`, a boolean (queries, keys) tensor or NumPy array, or a sparse tensor,
            in which every stored entry but False counts. It need not be square.
        block: the side of a block: 16, 32, 64 or 128.

    Returns:
        A `BlockLayout` on the pattern's device, to pass to `block_sparse_attention` as `*layout`.

    Raises:
        TypeError: `pattern` is none of those.
        ValueError: `pattern` does not have two axes, or `block` is another size.

    Cost: a sort of a sparse pattern's entries, or a pass over a dense one. A partly filled block
    takes a bit for each of its cells.

    >>> block_layout(torch.eye(40, dtype=torch.bool), block=16).kv_block_ids.tolist()
    [[0], [1], [2]]
    """
    size = block_size(block)
    if isinstance(pattern, np.ndarray):
        pattern = torch.from_numpy(pattern.copy())
    elif hasattr(pattern, "to_torch"):
        pattern = pattern.to_torch()
    if not isinstance(pattern, Tensor):
        kind = type(pattern)
        raise TypeError(
            "pattern must be a trigraph.Graph, a boolean mask or a sparse tensor, not "
            f"{kind.__module__.partition('.')[0]}.{kind.__name__}; pass trigraph.Graph(pattern)"
        )
    if pattern.ndim != 2:
        raise ValueError(f"pattern must be 2-dimensional, but has shape {tuple(pattern.shape)}")
    if pattern.layout != torch.strided:
        return _padded(blocks_from_csr(_stored_entries(pattern), size))
    checks.check_tensor("a dense pattern", pattern, ("bool",), 2)
    return _padded(_from_mask(pattern, size))


@public_call
def causal_layout(length: int, block: int = 64, *, device: DeviceLike = None) -> BlockLayout:
    """The layout in which query i sees the keys j <= i.

    Args:
        length: the number of queries, and of keys.
        block: the side of a block: 16, 32, 64 or 128.
        device: where the layout lives. The default is the CPU, from where it serves any device.

    Returns:
        A `BlockLayout`, to pass to `block_sparse_attention` as `*layout`.

    Raises:
        ValueError: `length` is negative, or `block` is another size.

    Cost: the layout has (length / block) ** 2 slots.

    >>> causal_layout(128).kv_block_ids.tolist()
    [[0, -1], [0, 1]]
    """
    length = checks.whole_number("length", length)
    return _band(length, length, 0, block_size(block), device)


@public_call
def sliding_window_layout(
    length: int, window: int, block: int = 64, *, causal: bool = True, device: DeviceLike = None
) -> BlockLayout:
    """The layout in which query i sees the `window` keys that end with its own.

    Args:
        length: the number of queries, and of keys.
        window: query i sees key j if `0 <= i - j < window`.
        block: the side of a block: 16, 32, 64 or 128.
        causal: with False, a query sees as far ahead as behind: every j with `abs(i - j) < window`.
        device: where the layout lives. The default is the CPU, from where it serves any device.

    Returns:
        A `BlockLayout`, to pass to `block_sparse_attention` as `*layout`.

    Raises:
        ValueError: `length` is negative, `window` is below 1, or `block` is another size.

    Cost: the layout has about length * window / block ** 2 slots, or twice that if not `causal`.

    >>> sliding_window_layout(256, 64).kv_block_ids.tolist()
    [[0, -1], [0, 1], [1, 2], [2, 3]]
    """
    length = checks.whole_number("length", length)
    reach = min(checks.whole_number("window", window, 1) - 1, length)
    if not isinstance(causal, bool | np.bool_):
        raise TypeError(f"causal must be True or False, not {brief(causal)}")
    return _band(length, reach, 0 if causal else reach, block_size(block), device)


def block_size(block: Any) -> int:
    if (size := checks.whole_number("block", block)) not in SIZES:
        raise ValueError(f"block must be 16, 32, 64 or 128, not {size}")
    return size


def _band(length: int, behind: int, ahead: int, size: int, device: DeviceLike) -> BlockLayout:
    """Query i sees the keys from `i - behind` to `i + ahead`. Blocks on a diagonal share a mask."""
    target = CPU if device is None else resolve_device(device)
    below, above, count = (count_blocks(each, size) for each in (behind, ahead, length))
    rows = torch.arange(count)
    blocks = Tiles((rows - below).clamp(min=0), (rows + above + 1).clamp(max=count), 1)
    distance = torch.arange(size) - torch.arange(size)[:, None]
    shifts = torch.arange(-below, above + 1)[:, None, None] * size
    masks = pack((distance >= -behind - shifts) & (distance <= ahead - shifts))
    diagonals = blocks.starts - blocks.owners + below
    shape = length, length
    return _padded(assemble(shape, blocks.owners, blocks.starts, diagonals, masks)).to(target)


def _stored_entries(pattern: Tensor) -> Csr:
    entries = pattern.detach().to_sparse_coo()
    if entries.dense_dim():
        raise ValueError("a sparse pattern must be sparse along both of its axes")
    # A tensor that came from CSR claims to be coalesced whatever its rows hold.
    rows, columns = entries._indices()
    if entries.dtype == torch.bool:
        rows, columns = rows[entries._values()], columns[entries._values()]
    height, width = pattern.shape
    checks.check_indices(rows, height, "pattern")
    checks.check_indices(columns, width, "pattern")
    keys = torch.unique(rows * width + columns)
    counts = torch.bincount(keys // max(width, 1), minlength=height)
    return Csr(offsets_of(counts), keys % max(width, 1), None, width)


def _from_mask(mask: Tensor, size: int) -> Blocks:
    height, width = mask.shape
    step = size * max(BITS_AT_ONCE // (size * max(width, 1)), 1)
    found = []
    for number, stripe in enumerate(mask.split(step)):
        stripe = pad(stripe, (0, -width % size, 0, -stripe.shape[0] % size))
        squares = stripe.reshape(stripe.shape[0] // size, size, stripe.shape[1] // size, size)
        rows, columns = torch.nonzero(squares.any(3).any(1), as_tuple=True)
        found.append((rows + number * (step // size), columns, pack(squares[rows, :, columns])))
    rows, columns, masks = (torch.cat(parts) for parts in zip(*found, strict=True))
    ids = torch.arange(rows.shape[0], device=mask.device)
    return assemble((height, width), rows, columns, ids, masks)


def _padded(blocks: Blocks) -> BlockLayout:
    counts, rows = blocks.indptr.diff(), blocks.rows()
    order = torch.argsort(rows * count_blocks(blocks.shape[1], blocks.size) + blocks.columns)
    slots = torch.arange(len(blocks), device=rows.device) - blocks.indptr[rows]
    ids = blocks.columns.new_full((counts.shape[0], int(counts.max()) if len(blocks) else 0), -1)
    mask_ids = ids.clone()
    ids[rows, slots], mask_ids[rows, slots] = blocks.columns[order], blocks.mask_ids[order] - 1
    return BlockLayout(ids, counts.int(), blocks.size, mask_ids, blocks.masks[1:])
