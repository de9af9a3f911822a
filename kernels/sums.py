"""Sums that repeat bit for bit, and whose rounding has a known bound.

The *depth* of a sum is the largest number of roundings that one term goes through. Neither NumPy
nor torch says in which order it adds, so a sum of k terms counts as depth k - 1, and long sums go
by levels.
"""

from __future__ import annotations

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.triage import Tiles

FAN_IN = 64


class TreeSum:
    """Sums each segment `offsets[i]:offsets[i + 1]` along axis 0, at most FAN_IN terms at once.

    The terms are like `like`, which by default is `offsets`.
    """

    def __init__(self, offsets: Array, like: Array | None = None) -> None:
        levels, self.depth = [], 0
        longest = int((offsets[1:] - offsets[:-1]).max()) if len(offsets) > 1 else 0
        while longest > FAN_IN:
            tiles = Tiles(offsets[:-1], offsets[1:], FAN_IN)
            levels.append(arrays.library(offsets).concat([tiles.starts, offsets[-1:]]))
            self.depth += FAN_IN - 1
            offsets, longest = tiles.offsets, -(-longest // FAN_IN)
        self._levels = [arrays.beside(x, x if like is None else like) for x in (*levels, offsets)]
        self.depth += max(longest - 1, 0)

    @property
    def leaves(self) -> Array:
        """The offsets of the first level, for a caller that sums it another way."""
        return self._levels[0]

    def __call__(self, terms: Array, levels_done: int = 0) -> Array:
        for offsets in self._levels[levels_done:]:
            terms = arrays.segment_reduce(terms, "sum", offsets)
        return terms


def pairwise_sum(terms: Array) -> Array:
    """The sum along axis 0, which must not be empty, at depth `pairwise_depth(len(terms))`."""
    while (count := terms.shape[0]) > 1:
        half = (count + 1) // 2
        folded = terms[:half] * 1
        folded[: count - half] += terms[half:]
        terms = folded
    return terms[0]


def pairwise_depth(count: int) -> int:
    return max(count - 1, 0).bit_length()
