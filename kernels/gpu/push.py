"""The transpose of a CSR matrix times a vector, without transposing it.

Data: the source and the target of each entry. A program owns one tile of entries, and adds each
term to its target by an integer atomic, in fixed point, so the sums have the same bits in any
order. That takes about twice as long as a product with the transpose, and a fifth of transposing.
"""

from __future__ import annotations

import torch
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.gpu.launch import batch, kernel, launch
from trigraph.kernels.triage import LOCAL, Method

TILE = 1024
ONE = 2.0**60
_ONE = tl.constexpr(ONE)

# With more entries, the truncation of their terms would exceed ROUGH_DEPTH.
LARGEST = 1 << 28


@kernel
def _push(
    sources_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    x_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    nnz: tl.int64,
    TILE: tl.constexpr,
) -> None:
    """Without `x_ptr`, count the entries of each target."""
    entry = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    mask = entry < nnz
    target = tl.load(indices_ptr + entry, mask, 0, eviction_policy="evict_first")
    if x_ptr is None:
        tl.atomic_add(sums_ptr + target, 1, mask, sem="relaxed")
    else:
        source = tl.load(sources_ptr + entry, mask, 0, eviction_policy="evict_first")
        term = tl.load(x_ptr + source, mask, 0).to(tl.float64) * _ONE
        if values_ptr is not None:
            term *= tl.load(values_ptr + entry, mask, 0).to(tl.float64)
        tl.atomic_add(sums_ptr + target, term.to(tl.int64), term != 0, sem="relaxed")


@per_pattern
def _sources(csr: Csr) -> Tensor:
    return csr.rows()


class Push:
    """A `Product` for terms whose magnitudes add up to less than 8.

    Each term loses up to 2^-60, which `depth` counts as roundings of a total of at least 1/2.
    """

    def __init__(self, csr: Csr) -> None:
        self._csr, self.depth = csr, (csr.nnz >> 6) + 2

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        sums = self._add(_sources(self._csr), self._csr.values, x, torch.int64)
        return (sums.to(x.dtype) if out is None else out.copy_(sums)).mul_(1 / ONE)

    def lengths(self) -> Tensor:
        return self._add(None, None, None, torch.int32)

    def _add(
        self, sources: Tensor | None, values: Tensor | None, x: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        csr, tile = self._csr, TILE * batch(64)
        sums = csr.indices.new_zeros(csr.num_cols, dtype=dtype)
        launch(
            _push, -(-csr.nnz // tile), sources, csr.indices, values, x, sums, csr.nnz, TILE=tile
        )
        return sums

    def methods(self) -> list[Method]:
        how = (
            "CSR entries and their sources, with no transpose",
            f"one tile of {TILE:,} entries, whatever their rows",
            f"indices[tile * {TILE} + (0 .. {TILE - 1})], and the sums scattered through it",
            "an atomic addition in fixed point",
            "none: integers add alike in any order",
        )
        return [Method(*how, "Triton", LOCAL)]
