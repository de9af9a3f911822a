"""A graph made ready for walking: the edges into each node, and the weight out of each."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from trigraph.adjacency import Adjacency
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr, per_matrix, per_pattern
from trigraph.kernels.product import Product
from trigraph.kernels.sums import pairwise_sum
from trigraph.kernels.vectors import Pool, Walk

# Out-weights in this range keep every divided residual well inside float32's range.
_SMALLEST, _LARGEST = 1e-12, 1e12


class Transitions(NamedTuple):
    """See `Walk` for `sweep`, `out_weight`, `precise`, `leak` and `pool`.

    Attributes:
        outgoing: the matrix that is walked, perhaps with its rows rescaled.
        depth: of the out-weights' sums and a sweep's, together.
        block: whether `sweep` takes several walks at once.
        nodes: how many there are, in all processes together.
        size: the same of nodes and entries.
    """

    backend: Backend
    outgoing: Csr
    sweep: Product
    out_weight: Array
    depth: int
    directed: bool
    precise: bool
    block: bool
    nodes: int
    size: int
    leak: Array | None = None
    pool: Pool | None = None

    def walk(self, alpha: float, jump: Array | float, sink: Array | float) -> Walk:
        return Walk(
            self.sweep, self.out_weight, alpha, jump, sink, self.precise, self.leak, self.pool
        )


class OutWeights(NamedTuple):
    sums: Array  # Sums of ones are int32, because every pass reads them.
    depth: int
    in_range: bool


def transitions_of(
    graph: Adjacency,
    weight: Hashable | None,
    backend: Backend,
    precise: bool,
    block: bool = False,
) -> Transitions:
    matrix, symmetric = graph.matrix(weight), not graph.directed
    graph.require_nonnegative(matrix, "PageRank")
    if not (out := out_weights(matrix, backend)).in_range:
        matrix, symmetric = _rescale_rows(matrix), False
        out = out_weights(matrix, backend)
    sweep = backend.sweep(matrix, inward=True, symmetric=symmetric, block=block, precise=precise)
    facts = graph.directed, precise, block, graph.num_nodes, graph.num_nodes + matrix.nnz
    return Transitions(backend, matrix, sweep, out.sums, out.depth + sweep.depth, *facts)


def out_weights(matrix: Csr, backend: Backend) -> OutWeights:
    return _degrees(matrix) if matrix.values is None else _row_sums(matrix, backend)


@per_pattern
def _degrees(matrix: Csr) -> OutWeights:
    return OutWeights(matrix.lengths("int32"), 0, True)


@per_matrix
def _row_sums(matrix: Csr, backend: Backend) -> OutWeights:
    sums, depth = backend.row_sums(matrix)
    low, high = arrays.extremes(arrays.library(sums).where(sums == 0, 1, sums))
    return OutWeights(sums, depth, low >= _SMALLEST and high <= _LARGEST)


@per_matrix
def _rescale_rows(matrix: Csr) -> Csr:
    largest = arrays.segment_reduce(arrays.cast(matrix.values, "float64"), "max", matrix.indptr)
    return rescaled(matrix, matrix.rows(), largest.clip(min=0))


def rescaled(matrix: Csr, sources: Array, largest: Array) -> Csr:
    """Scale each node's out-weights, exactly, by a power of two that brings the largest near 1."""
    xp = arrays.library(largest)
    values = 1.0 if matrix.values is None else arrays.cast(matrix.values, "float64")
    exponent = -arrays.cast(xp.frexp(largest)[1], "int64")
    for part in (exponent // 2, exponent - exponent // 2):  # 2 ** 1074 itself is no float.
        values = values * ((part + 1023) << 52).view(xp.float64)[sources]
    return matrix.with_values(values)


def normalized(block: Array) -> Array:
    """Each column over its sum, with `pairwise_depth(n) + 1` roundings."""
    return arrays.cast(block / pairwise_sum(block), "float64")
