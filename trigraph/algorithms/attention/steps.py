"""The plan of `attention` put into words, for `explain`."""

from __future__ import annotations

from typing import Any

import torch

from trigraph.adjacency import Adjacency
from trigraph.algorithms.attention import plan
from trigraph.errors import brief
from trigraph.kernels.attention.blocks import Blocks
from trigraph.kernels.attention.core import WIDEST_BLOCK_HEAD
from trigraph.kernels.attention.rows import LARGEST_TILE, RowTiles
from trigraph.kernels.checks import whole_number
from trigraph.kernels.row_terms import REAL_TYPES
from trigraph.kernels.triage import ACROSS, LOCAL, Method, Step

_WHOLE = "nothing: a row is never split"


def attention_steps(
    graph: Adjacency, backend: str, threshold: int, dim: int, dtype: Any
) -> list[Step]:
    dtype = torch.float32 if dtype is None else dtype
    if dtype not in [getattr(torch, name) for name in REAL_TYPES]:
        raise TypeError(f"dtype must be a floating-point type of torch, not {brief(dtype)}")
    csr, dim = graph.csr, whole_number("dim", dim, 1)
    pattern = plan.pattern_of(csr, graph.directed, backend, threshold, dim, dtype)
    density, side, in_blocks = plan.density_of(csr), plan.BLOCK, isinstance(pattern.plan, Blocks)
    choice = (
        f"by {'blocks' if in_blocks else 'CSR rows'}: the edges fill {density.share:.2%} of the "
        f"{density.blocks:,} blocks of {side} x {side} that they touch, and blocks pay from "
        f"{plan.blocks_from(dtype):.0%} in {dtype}"
    )
    if dim > WIDEST_BLOCK_HEAD:
        choice += f", but only for heads of up to {WIDEST_BLOCK_HEAD}"

    def step(title: str, lengths: torch.Tensor, tiles: RowTiles | Blocks, primitive: str) -> Step:
        methods = (
            _by_blocks(tiles, primitive)
            if isinstance(tiles, Blocks)
            else _by_rows(tiles, primitive)
        )
        if backend == "torch":
            owner = "no program of ours runs: torch takes a padded batch at a time"
            reason = "the torch backend was asked for, or Triton cannot run or would not pay"
            methods = [each._replace(owner=owner, tool="torch", reason=reason) for each in methods]
        return Step(lengths, methods, title, has_hubs=not in_blocks)

    columns = torch.bincount(csr.indices, minlength=csr.num_cols)
    return [
        step(
            f"Attend over the out-edges, and again for dq, {choice}",
            csr.lengths(),
            pattern.plan,
            "online softmax",
        ),
        step(
            "Sum over the in-edges for dk and dv",
            columns,
            pattern.transposed(),
            "weights made again",
        ),
    ]


def _by_blocks(blocks: Blocks, primitive: str) -> list[Method]:
    partial = int(blocks.mask_ids.count_nonzero())
    how = (
        f"{len(blocks) - partial:,} full blocks, and {partial:,} with a bit mask",
        f"one head of up to {blocks.size} rows",
        f"the {blocks.size} consecutive vectors of each listed block",
        f"matrix products and {primitive}",
    )
    return [Method(*how, _WHOLE, "Triton", LOCAL)]


def _by_rows(tiles: RowTiles, primitive: str) -> list[Method]:
    owner = (
        f"a few pairs of a row and a head, or one pair if the row is above {LARGEST_TILE} entries"
    )
    how = (
        "indices[start .. end], and two vectors gathered through each",
        f"dot products and {primitive}",
    )
    cut = f"CSR rows cut into {tiles.hub_tiles:,} tiles", "a few pairs of a tile and a head"
    merge = "each tile leaves a partial result, and torch merges them"
    return [
        Method("CSR rows, longest first", owner, *how, _WHOLE, "Triton", LOCAL),
        Method(*cut, *how, merge, "Triton, then torch", ACROSS),
    ]
