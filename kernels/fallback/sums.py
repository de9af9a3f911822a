"""Sums in torch that repeat bit for bit, and whose rounding has a known bound.

The *depth* of a sum is the largest number of roundings that one term goes through. torch does not
say in which order it adds, so a sum of k terms counts as depth k - 1, and long sums go by levels.
"""

from __future__ import annotations

import torch
from torch import Tensor

from trigraph.kernels.plan import cut_into_tiles

FAN_IN = 64


class TreeSum:
    """Sums each segment `offsets[i]:offsets[i + 1]` along axis 0, at most FAN_IN terms at once.

    The terms are on `device`, which by default is that of `offsets`.
    """

    def __init__(self, offsets: Tensor, device: torch.device | None = None) -> None:
        self._levels: list[Tensor] = []
        self.depth = 0
        longest = int(offsets.diff().max()) if offsets.shape[0] > 1 else 0
        while longest > FAN_IN:
            tiles = cut_into_tiles(offsets[:-1], offsets[1:], FAN_IN)
            self._levels.append(torch.cat([tiles.starts, offsets[-1:]]).to(device))
            self.depth += FAN_IN - 1
            offsets, longest = tiles.offsets, -(-longest // FAN_IN)
        self._levels.append(offsets.to(device))
        self.depth += max(longest - 1, 0)
        self._segments = offsets.shape[0] - 1

    @property
    def leaves(self) -> Tensor:
        """The offsets of the first level, for a caller that sums it another way."""
        return self._levels[0]

    def __call__(self, terms: Tensor, levels_done: int = 0) -> Tensor:
        if terms.numel() == 0:
            return terms.new_zeros((self._segments, *terms.shape[1:]))
        for offsets in self._levels[levels_done:]:
            terms = torch.segment_reduce(terms, "sum", offsets=offsets, unsafe=True)
        return terms


class HubSum:
    """The torch fallback: finishes hub rows that a kernel has shrunk to one partial sum a tile."""

    def __init__(self, rows: Tensor, offsets: Tensor) -> None:
        self._rows = rows
        self._tree = TreeSum(offsets, rows.device)
        self.depth = self._tree.depth + 1

    def add_to(self, out: Tensor, partials: Tensor) -> None:
        # No row is listed twice, so `index_add_` has no order to get wrong.
        out.index_add_(0, self._rows, self._tree(partials).to(out.dtype))


def pairwise_sum(terms: Tensor) -> Tensor:
    """The sum along axis 0, which must not be empty, at depth `pairwise_depth(len(terms))`."""
    while (count := terms.shape[0]) > 1:
        half = (count + 1) // 2
        folded = terms[:half].clone()
        folded[: count - half] += terms[half:]
        terms = folded
    return terms[0]


def pairwise_depth(count: int) -> int:
    return max(count - 1, 0).bit_length()
