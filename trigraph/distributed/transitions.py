"""The PageRank step with its rows shared among ranks, for the one solver.

A rank keeps its own rows of every vector. A sweep gathers the whole of x and multiplies it by this
rank's rows, so no row's sum crosses ranks. The sums over all nodes are pooled to the same bits
everywhere, and the depth is the largest of any rank. So every rank takes the same decisions, and
the bound holds as on one device.
"""

from __future__ import annotations

import torch.distributed as dist
from torch import Tensor

from trigraph.algorithms.ranking.transitions import OutWeights, Transitions, out_weights, rescaled
from trigraph.algorithms.rows.degrees import column_counts
from trigraph.distributed.collectives import Link
from trigraph.distributed.partition import Shard
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.product import Product


class ShardedSweep:
    """A `Product` of this rank's rows with everyone's x. It keeps room for that between passes."""

    def __init__(self, own: Product, link: Link, cuts: list[int]) -> None:
        self.own, self._link, self._cuts = own, link, cuts
        self.depth, self.lengths, self.methods = own.depth, own.lengths, own.methods
        self._room: Tensor | None = None

    def __call__(self, x: Array, out: Array | None = None) -> Array:
        if self._room is None or self._room.itemsize != x.itemsize:
            self._room = arrays.to_tensor(x).new_empty(self._cuts[-1], device=self._link.wire)
        return self.own(self._link.concatenate(x, self._cuts, self._room), out)


def transitions_of(shard: Shard, matrix: Csr, backend: Backend) -> Transitions:
    """`matrix` is one of `shard.reverse`'s, without negative weights. All ranks call this.

    The result's `sweep` has yet to be wrapped in a `ShardedSweep`.
    """
    link, rows, directed = shard.link, shard.rows, shard.reverse.directed
    ranks = link.ranks
    with ranks.agreed("add up the out-weights"):
        partial = _partial_out_weights(matrix, not directed, backend)
    if not all(ranks.gather(partial.in_range)):
        largest = link.reduce(_largest_out_weights(matrix, backend), dist.ReduceOp.MAX)
        matrix = rescaled(matrix, matrix.indices, largest)
        partial = _partial_out_weights(matrix, False, backend)
    out_weight = arrays.copy(link.reduce(arrays.copy(partial.sums))[rows])
    with ranks.agreed("plan the sweep"):
        # The rows before this rank's are empty, so its offsets already start at 0.
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        own = Csr(indptr, matrix.indices, matrix.values, matrix.num_cols)
        product = backend.product(own)
    # An out-weight is summed on one rank and then across them, and is used in any other's sweep.
    depths = zip(*ranks.gather((partial.depth, product.depth)), strict=True)
    depth = sum(map(max, depths)) + ranks.count - 1
    # Only gradients and peeling read the outgoing edges, and there are none here.
    facts = directed, True, False, shard.cuts[-1], shard.cuts[-1] + sum(shard.entries)
    return Transitions(backend, own, product, out_weight, depth, *facts, pool=link.pool)


def _partial_out_weights(matrix: Csr, symmetric: bool, backend: Backend) -> OutWeights:
    """This rank's term in each node's out-weight."""
    if matrix.values is None:
        counts = matrix.lengths() if symmetric else column_counts(matrix)
        return OutWeights(arrays.cast(counts, "float64"), 0, True)
    return out_weights(matrix if symmetric else backend.transposed(matrix), backend)


def _largest_out_weights(matrix: Csr, backend: Backend) -> Array:
    outgoing = backend.transposed(matrix)
    if outgoing.values is None:
        return arrays.cast(outgoing.lengths() > 0, "float64")
    return backend.segments(outgoing).reduce(outgoing.values, "max", "float64").clip(min=0)
