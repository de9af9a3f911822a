"""The PageRank step with its rows shared among ranks, for the one solver.

A rank keeps its own rows of every vector. A sweep gathers the whole of x and multiplies it by this
rank's rows, so no row's sum crosses ranks. The sums over all nodes are pooled to the same bits
everywhere, and the depth is the largest of any rank. So every rank takes the same decisions, and
the bound holds as on one device.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import torch
import torch.distributed as dist
from torch import Tensor

from trigraph.algorithms.degrees import column_counts
from trigraph.algorithms.walk import Transitions, Walk, column_sums, out_weights, rescaled
from trigraph.distributed.partition import Shard
from trigraph.kernels import memory
from trigraph.kernels.backends import Backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.fallback.sums import pairwise_depth
from trigraph.kernels.products import product_of
from trigraph.kernels.walk_vectors import Pool


@dataclass(frozen=True, kw_only=True)
class ShardedWalk(Walk):
    shard: Shard
    _gathered: dict[torch.dtype, Tensor] = field(default_factory=dict)

    @property
    def num_nodes(self) -> int:
        return self.shard.cuts[-1]

    @property
    def pool(self) -> Pool:
        return self.shard.link.pool

    def total(self, block: Tensor) -> tuple[Tensor, int]:
        own = column_sums(block)[0] if len(block) else block.sum(0)
        depth = pairwise_depth(self.num_nodes) + pairwise_depth(self.shard.link.ranks.count)
        return self.pool(own), depth

    def sweep(self, x: Tensor, out: Tensor) -> None:
        link = self.shard.link
        if x.dtype not in self._gathered:
            self._gathered[x.dtype] = memory.empty(self.num_nodes, x.dtype, link.wire)
        whole = link.concatenate(x, self.shard.cuts, self._gathered[x.dtype])
        if self.transitions.incoming.nnz:
            super().sweep(whole, out)


def transitions_of(shard: Shard, matrix: Csr, backend: Backend, threshold: int) -> Transitions:
    """`matrix` is one of `shard.reverse`'s, without negative weights. All ranks call this."""
    link, rows, symmetric = shard.link, shard.rows, not shard.reverse.directed
    ranks = link.ranks
    with ranks.agreed("add up the out-weights"):
        partial, depth, tame = _partial_out_weights(matrix, symmetric, backend, threshold)
    if not all(ranks.gather(tame)):
        matrix = rescaled(
            matrix, matrix.indices, matrix.num_cols, lambda own: link.reduce(own, dist.ReduceOp.MAX)
        )
        partial, depth, _ = _partial_out_weights(matrix, False, backend, threshold)
    out_weight = memory.copy(link.reduce(memory.copy(partial))[rows])
    with ranks.agreed("plan the sweep"):
        # The rows before this rank's are empty, so its offsets already start at 0.
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        own = Csr(indptr, matrix.indices, matrix.values, matrix.num_cols)
        product = product_of(own, backend, threshold)
    # An out-weight is summed on one rank and then across them, and is used in any other's sweep.
    depths = zip(*ranks.gather((depth, product.depth)), strict=True)
    depth = sum(map(max, depths)) + ranks.count - 1
    # Only gradients read the outgoing edges, and there are none here.
    return Transitions(own, own, product, out_weight, depth, backend)


def _partial_out_weights(
    matrix: Csr, symmetric: bool, backend: Backend, threshold: int
) -> tuple[Tensor, int, bool]:
    """This rank's term in each node's out-weight. Otherwise as `out_weights`."""
    if matrix.values is None:
        return (matrix.lengths() if symmetric else column_counts(matrix)).double(), 0, True
    return out_weights(matrix if symmetric else matrix.transposed(backend), backend, threshold)
