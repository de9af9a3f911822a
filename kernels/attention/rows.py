"""The plan for attention over CSR rows, and how torch finishes the hubs."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.sums import TreeSum
from trigraph.kernels.triage import Hubs, Tiles, hubs_of

# The entries of a tile are walked in order, so the longest tile bounds a pass from below.
SMALLEST_TILE, LARGEST_TILE = 32, 256


@dataclass(frozen=True, eq=False)
class RowTiles:
    """Tile t is the entries `indices[starts[t]:][:lengths[t]]` of the row `rows[t]`.

    The first `hub_tiles` are the pieces of hubs, row by row. Every other row is one tile, even if
    it is empty. Those come longest first, so that neighbouring tiles take equally long. The first
    `long_rows` of them are above LARGEST_TILE, and a kernel should not walk them in one piece.
    """

    indices: Tensor
    rows: Tensor
    starts: Tensor
    lengths: Tensor
    long_rows: int
    hubs: Hubs
    hub_offsets: Tensor
    hub_owners: Tensor
    hub_sum: TreeSum

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def hub_tiles(self) -> int:
        return self.hub_owners.shape[0]

    def partials(self, like: Tensor) -> Tensor:
        """Room for each hub tile's share of a row of `like`, in float32 or wider."""
        wide = torch.promote_types(like.dtype, torch.float32)
        return like.new_empty((self.hub_tiles, *like.shape[1:]), dtype=wide)

    def add_hubs(self, partials: Tensor, out: Tensor) -> None:
        if self.hub_tiles:
            out.index_copy_(0, self.hubs.rows, self.hub_sum(partials).to(out.dtype))

    def merge_hubs(
        self, partials: Tensor, partial_stats: Tensor, rate: float, out: Tensor, stats: Tensor
    ) -> None:
        """One more step of the online softmax, over tiles in place of edges.

        Each tile has normalized its own output, and weighs as much as its normalizer does under
        the maximum of the whole row.
        """
        if not self.hub_tiles:
            return
        tops, log_totals = partial_stats.unbind(2)
        top = torch.segment_reduce(tops, "max", offsets=self.hub_offsets, unsafe=True)
        lower = tops - top.index_select(0, self.hub_owners)
        weights = torch.add(log_totals, lower, alpha=rate).exp2_().unsqueeze(2)
        total = self.hub_sum(weights)
        merged = self.hub_sum(partials.mul_(weights)).div_(total)
        out.index_copy_(0, self.hubs.rows, merged.to(out.dtype))
        stats.index_copy_(0, self.hubs.rows, torch.cat([top.unsqueeze(2), total.log2_()], 2))


@per_pattern
def row_tiles_of(csr: Csr, threshold: int) -> RowTiles:
    hubs = hubs_of(csr, threshold)
    size = min(max(hubs.threshold, SMALLEST_TILE), LARGEST_TILE)
    pieces = Tiles(hubs.starts, hubs.ends, size)
    lengths, rows = torch.sort(csr.lengths(), descending=True, stable=True)
    lengths, rows = lengths[len(hubs) :], rows[len(hubs) :]
    return RowTiles(
        csr.indices,
        torch.cat([hubs.rows[pieces.owners], rows]).int(),
        torch.cat([pieces.starts, csr.indptr[rows]]),
        torch.cat([pieces.ends - pieces.starts, lengths]).int(),
        int((lengths > LARGEST_TILE).sum()),
        hubs,
        pieces.offsets,
        pieces.owners,
        TreeSum(pieces.offsets),
    )
