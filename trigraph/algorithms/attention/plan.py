"""Whether attention on a graph goes by rows or by blocks."""

from __future__ import annotations

from typing import NamedTuple

import torch

from trigraph.kernels.attention.backend import AttentionBackend, choose
from trigraph.kernels.attention.blocks import Blocks, blocks_from_csr, touched_blocks
from trigraph.kernels.attention.core import WIDEST_BLOCK_HEAD, Pattern
from trigraph.kernels.attention.rows import RowTiles, row_tiles_of
from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.fallback.transpose import transpose

BLOCK = 64


# An entry is a vector's worth of work, so compiling pays on smaller graphs than it does elsewhere.
_WORK_AN_ENTRY = 64


class Density(NamedTuple):
    """How many blocks hold an edge, and what share of their cells do."""

    blocks: int
    share: float


def blocks_from(dtype: torch.dtype) -> float:
    """The density at which a block costs as much as its edges would by rows.

    Matrix units are far faster on 16 bits. The attention benchmark measures both paths.
    """
    return 0.05 if dtype.itemsize == 2 else 0.15


@per_pattern
def density_of(csr: Csr) -> Density:
    blocks = touched_blocks(csr, BLOCK)
    return Density(blocks, csr.nnz / (max(blocks, 1) * BLOCK**2))


@per_pattern
def _blocks(csr: Csr) -> Blocks:
    return blocks_from_csr(csr, BLOCK)


@per_pattern
def transposed_pattern(csr: Csr) -> Csr:
    return csr.transposed(transpose) if csr.values is None else transpose(csr.with_values(None))


def backend_for(csr: Csr, name: str | None) -> AttentionBackend:
    return choose(name, torch.device(csr.device), csr.nnz * _WORK_AN_ENTRY)


def pattern_of(
    csr: Csr, directed: bool, backend: str | None, threshold: int, dim: int, dtype: torch.dtype
) -> Pattern:
    """The plan for heads of up to `dim`, built on first use. The weights play no part."""
    chosen = backend_for(csr, backend)
    if dim <= WIDEST_BLOCK_HEAD and density_of(csr).share >= blocks_from(dtype):
        blocks = _blocks(csr)
        return Pattern(blocks, blocks.transposed if directed else lambda: blocks, chosen)

    def transposed() -> RowTiles:
        return row_tiles_of(transposed_pattern(csr) if directed else csr, threshold)

    return Pattern(row_tiles_of(csr, threshold), transposed, chosen)
