"""Row operations on the GPU, with the torch fallback for hubs.

The kernels finish every row up to the hub threshold. A hub is cut into tiles, the same kernels
shrink each tile to a few numbers, and torch combines those.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from trigraph.kernels import arrays
from trigraph.kernels.generic import segments
from trigraph.kernels.gpu.segments import HubTiles, Ranges
from trigraph.kernels.row_terms import Ranking, accumulator, worst
from trigraph.kernels.triage import ACROSS, LOCAL, Hubs, Method, Tiles

HUB_TILE = 2048
LARGEST_K = 256  # Above it, two sorts in torch beat the selection kernel.

# Kernels count the entries of one row in 32 bits, so a longer row is a hub at any threshold.
LONGEST_ROW = 2**30


class Segments(segments.Segments):
    def __init__(self, indptr: Tensor, hubs: Hubs) -> None:
        super().__init__(indptr)
        self.hubs, self.longest_row = hubs, hubs.longest_row
        self.rows = Ranges(indptr[:-1], indptr[1:], hubs.threshold)
        if len(hubs):
            self._cut = Tiles(hubs.starts, hubs.ends, HUB_TILE)
            self.tiles = HubTiles(self._cut.starts, self._cut.ends, HUB_TILE)
            self._across_tiles = segments.Segments(self._cut.offsets)

    def _partials(self, values: Tensor, op: str) -> Tensor:
        partials = arrays.empty(len(self._cut), accumulator(op, values.dtype), values)
        self.tiles.reduce(values, op, partials)
        return partials

    def reduce(self, values: Tensor, op: str, dtype: Any) -> Tensor:
        out = arrays.empty(self._count, dtype, values)
        self.rows.reduce(values, op, out)
        if len(self.hubs):
            out[self.hubs.rows] = self._across_tiles.reduce(self._partials(values, op), op, dtype)
        return out

    def normalize(self, values: Tensor, norm: str) -> Tensor:
        out = torch.empty_like(values)
        self.rows.normalize(values, norm, out, None)
        if len(self.hubs):
            self.tiles.normalize(values, norm, out, self._hub_sizes(values, norm))
        return out

    def _hub_sizes(self, values: Tensor, norm: str) -> Tensor:
        """For each tile, the peak and the total of its whole hub."""
        sizes = values.new_empty((2, len(self._cut)), dtype=torch.float64)
        self.tiles.measure(values, norm, sizes)
        peaks, totals, owners = sizes[0], sizes[1], self._cut.owners
        if norm == "softmax":
            peak = self._across_tiles.reduce(peaks, "max", sizes.dtype)[owners]
            totals *= (peaks - peak).exp_()
            peaks.copy_(peak)
        total = self._across_tiles.reduce(totals, "max" if norm == "linf" else "sum", sizes.dtype)
        torch.index_select(total, 0, owners, out=totals)
        return sizes

    def cumsum(self, values: Tensor, dtype: Any) -> Tensor:
        out = arrays.empty(values.shape[0], dtype, values)
        self.rows.cumsum(values, out, None)
        if len(self.hubs):
            earlier = self._partials(values, "sum").roll(1)
            earlier.index_fill_(0, self._cut.offsets[:-1], 0)
            self.tiles.cumsum(values, out, self._across_tiles.cumsum(earlier, earlier.dtype))
        return out

    def topk(self, ranking: Ranking) -> tuple[Tensor, Tensor]:
        if ranking.k > LARGEST_K:
            return super().topk(ranking)
        best, found = ranking.allocate(self._count, self._indptr)
        if ranking.k:
            self.rows.topk(ranking, best, found)
        if ranking.k and len(self.hubs):
            best[self.hubs.rows], found[self.hubs.rows] = self._hub_topk(ranking)
        return best, found

    def _hub_topk(self, ranking: Ranking) -> tuple[Tensor, Tensor]:
        """Each tile puts up its k best, in an order that keeps the rule for ties."""
        cut = self._cut
        # Only a hub's last tile can run out, so padding with the worst value loses every tie.
        nan_is_worst = arrays.is_float(ranking.dtype) and not ranking.largest
        pad = math.nan if nan_is_worst else worst(ranking.dtype, ranking.largest)
        values, places = ranking.allocate(len(cut), cut.starts)
        self.tiles.topk(ranking._replace(pad=pad), values, places)
        if ranking.columns is None:
            before = cut.starts - self.hubs.starts[cut.owners]
            places = torch.where(places < 0, -1, places + before[:, None])
        hubs = cut.owners.int().repeat_interleave(ranking.k)
        order = segments.best_first(values.view(-1), hubs, len(self.hubs), ranking.largest)
        # In that order, a hub's winners fill the place of its first tile.
        winners = order.view(-1, ranking.k)[cut.offsets[:-1]]
        found = places.take(winners)
        return values.take(winners).masked_fill_(found < 0, ranking.pad), found

    def _methods(self, primitive: str, finish: str, selecting: bool = False) -> list[Method]:
        crossing = "nothing: a row stays in its program"
        methods = [
            Method("CSR rows", owner, tile, primitive, crossing, "Triton", LOCAL, longest)
            for longest, owner, tile in self.rows.shares(selecting, "row")
        ]
        if len(self.hubs):
            ((_, owner, tile),) = self.tiles.shares(selecting, "tile")
            structure = f"CSR rows cut into {len(self._cut):,} tiles of {HUB_TILE:,} entries"
            tool = "Triton, then torch"
            methods.append(Method(structure, owner, tile, primitive, finish, tool, ACROSS))
        return methods

    def _topk_methods(self, k: int) -> list[Method]:
        if k > LARGEST_K:
            return self._sorting(LARGEST_K)
        finish = f"each tile puts up its {k} best, and torch sorts them"
        return self._methods(f"{k} rounds of max, argmax and evict", finish, selecting=True)
