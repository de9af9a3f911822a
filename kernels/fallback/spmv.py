"""CSR times a vector or a block in plain torch."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from trigraph.kernels.csr import Csr
from trigraph.kernels.sums import FAN_IN, TreeSum
from trigraph.kernels.triage import Method, whole_arrays


class Plan:
    """See `product.Plan`. Every row is summed alike, so hubs need no path of their own."""

    def __init__(self, csr: Csr) -> None:
        self._indices, self._sum = csr.indices, TreeSum(csr.indptr)
        self.depth = self._sum.depth

    @cached_property
    def _bags(self) -> tuple[Tensor, Tensor]:
        """The indices, and where each sum of the first level starts, in one type."""
        indices = self._indices if len(self._indices) < 2**31 else self._indices.long()
        return indices, self._sum.leaves[:-1].to(indices.dtype)

    def __call__(self, values: Tensor | None, x: Tensor | None, out: Tensor) -> None:
        if not len(self._indices):
            return
        values = None if values is None else values.to(out.dtype)
        if x is None:
            out.copy_(self._sum(values))
        elif x.ndim == 2 or (out.dtype == torch.float32 and len(self._indices) < 2**31):
            # This gathers and adds in one operation. For a vector it is fast in float32 alone.
            (indices, starts), block = self._bags, x.to(out.dtype).view(len(x), -1)
            bags = embedding_bag(indices, block, starts, mode="sum", per_sample_weights=values)
            out.copy_(self._sum(bags if x.ndim == 2 else bags[:, 0], levels_done=1))
        else:
            terms = x.to(out.dtype).index_select(0, self._indices)
            out.copy_(self._sum(terms if values is None else terms.mul_(values)))

    def methods(self) -> list[Method]:
        return [
            whole_arrays(self._indices, f"a gather, then sums of up to {FAN_IN} terms by levels")
        ]
