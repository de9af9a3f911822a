"""Finish the rows of a product that cross from one tile of entries into the next.

Data: for each tile its carry, which is the sum of the row that is still open at its end. A lane
owns one tile, and adds the carries before it to the first row that ends there. The carries of hubs
cross too many tiles for that, and torch adds them.
"""

from __future__ import annotations

import numpy as np
import torch
import triton.language as tl
from torch import Tensor

from trigraph.kernels.arrays import offsets_of
from trigraph.kernels.fallback.hub_sum import HubSum
from trigraph.kernels.gpu.launch import Bound, batch, kernel
from trigraph.kernels.triage import Hubs

BLOCK = 128


@kernel
def _join_tiles(
    carries_ptr: tl.tensor,
    out_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    spans_ptr: tl.tensor,
    tiles: tl.int64,
    width: tl.int64,
    indptr_ptr: tl.tensor,
    rows: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Add the carries of the `span` tiles before each tile to the first row that ends in it.

    With `indptr_ptr`, also clear the empty rows of a vector, which spares a launch.
    """
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    if indptr_ptr is not None:
        start = tl.load(indptr_ptr + offs, offs < rows, 0)
        tl.store(out_ptr + offs, 0, start == tl.load(indptr_ptr + offs + 1, offs < rows, 1))
    tile = offs // width
    span = tl.load(spans_ptr + tile, tile < tiles, 0)
    place = tl.load(rows_ptr + tile, span > 0, 0) * width + (offs - tile * width)
    total = tl.load(out_ptr + place, span > 0, 0).to(tl.float64)
    # Compensated, so that the rounding does not grow with the hub threshold.
    lost = tl.zeros((BLOCK,), tl.float64)
    back = tl.max(span)
    while back > 0:
        term = tl.load(carries_ptr + offs - back * width, back <= span, 0).to(tl.float64)
        summed = total + term
        added = summed - total
        lost += (total - (summed - added)) + (term - added)
        total = summed
        back -= 1
    tl.store(out_ptr + place, tl.where(lost == lost, total + lost, total), span > 0)


class Join:
    """`rows` names the first row that ends in each tile of `tile` entries.

    `spans` says how many tiles earlier that row began, and is 0 for a hub or if no row ends.
    """

    def __init__(self, rows: Tensor, spans: Tensor, hubs: Hubs, tile: int) -> None:
        self._rows, self._spans, self.tiles = rows, spans, spans.shape[0]
        self._hub_sum, self.hub_depth = None, 0
        self._launches: dict[tuple[int, bool], Bound] = {}
        if len(hubs):
            # Hubs are few, and the host plans for them sooner than it could launch the planning.
            firsts, ends = torch.stack([hubs.starts, hubs.ends]).cpu().numpy()
            firsts, lasts = firsts // tile, (ends - 1) // tile
            offsets = offsets_of(lasts - firsts)
            carries = np.repeat(firsts - offsets[:-1], lasts - firsts) + np.arange(offsets[-1])
            self._hub_carries = torch.from_numpy(carries).to(rows.device)
            self._hub_sum = HubSum(hubs.rows, offsets)
            self.hub_depth = self._hub_sum.depth

    def __call__(self, carries: Tensor, out: Tensor, indptr: Tensor | None = None) -> None:
        if (key := (size := carries.numel(), indptr is None)) not in self._launches:
            block, rows = BLOCK * batch(64), 0 if indptr is None else out.shape[0]
            self._launches[key] = Bound(
                _join_tiles, -(-max(size, rows) // block),
                self._rows, self._spans, self.tiles, size // self.tiles, indptr, rows, BLOCK=block,
            )  # fmt: skip
        self._launches[key](out.get_device(), carries, out)
        if self._hub_sum is not None:
            self._hub_sum.add_to(out, carries.index_select(0, self._hub_carries))
