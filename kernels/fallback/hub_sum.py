"""The torch fallback of a product: it finishes hub rows that a kernel has shrunk tile by tile."""

from __future__ import annotations

from torch import Tensor

from trigraph.kernels.arrays import Array
from trigraph.kernels.sums import TreeSum


class HubSum:
    """The hub `rows[i]` has the partial sums `offsets[i]:offsets[i + 1]`."""

    def __init__(self, rows: Tensor, offsets: Array) -> None:
        self._rows = rows
        self._tree = TreeSum(offsets, rows)
        self.depth = self._tree.depth + 1

    def add_to(self, out: Tensor, partials: Tensor) -> None:
        # No row is listed twice, so `index_add_` has no order to get wrong.
        out.index_add_(0, self._rows, self._tree(partials).to(out.dtype))
