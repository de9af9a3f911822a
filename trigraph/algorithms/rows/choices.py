"""What sampling and walks share: the edges that may be drawn at each node, and the seed."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.generic.segments import best_first

# Weights are scaled to lie within 2 to the power of plus or minus this. No sum of them then
# overflows, and no share of one is lost to underflow.
_EXPONENT = 960


def key_of(seed: Any) -> int:
    """Without a seed, torch's generator draws one. A `DataLoader` seeds each worker's apart."""
    if seed is None:
        import torch

        return int(torch.randint(2**63 - 1, (), device=CPU))
    if (key := whole_number("seed", seed)) >= 2**64:
        raise ValueError(f"seed must be below 2**64, not {seed}")
    return key


def weights_to_draw_by(graph: Adjacency, weight: Hashable | None) -> Csr:
    matrix = graph.matrix(weight)
    graph.require_nonnegative(matrix, "sampling")
    return matrix


def choices_of(matrix: Csr, direction: str, directed: bool, backend: Backend) -> Choices:
    rows, inward = _oriented(matrix, direction, directed, backend), direction != "out"
    if matrix.values is None or not matrix.nnz:
        return Choices(rows.indptr, rows.indices, None, rows.values, inward)

    ids = _positions(matrix) if rows.values is None else rows.values
    weights = arrays.take(matrix.values, ids)
    order = best_first(weights, rows.rows(), rows.num_rows, largest=False)
    (kept,) = arrays.nonzero(weights[order] > 0)
    order, indptr = order[kept], arrays.library(kept).searchsorted(kept, rows.indptr)
    scale = 2.0 ** min(_EXPONENT - math.frexp(matrix.value_range()[1])[1], 1023)
    sums = (arrays.cast(weights[order], "float64") * scale).clip(min=2.0**-_EXPONENT)
    if len(sums):
        sums = backend.plan_segments(indptr).cumsum(sums, "float64")
    return Choices(indptr, rows.indices[order], sums, ids[order], inward)


def _positions(csr: Csr) -> Any:
    return arrays.arange(0, csr.nnz, csr.indptr, "int32" if csr.nnz < 2**31 else "int64")


def _oriented(csr: Csr, direction: str, directed: bool, backend: Backend) -> Csr:
    """Each node's edges in this direction. The values, if any, say where `csr` stores them."""
    n, xp = csr.num_rows, arrays.library(csr.indptr)
    if direction == "out" or not csr.nnz:
        return Csr(csr.indptr, csr.indices, None, n)
    if direction == "in" or not directed:
        inward = backend.transpose(Csr(csr.indptr, csr.indices, _positions(csr), n))
        return inward if directed else Csr(csr.indptr, csr.indices, inward.values, n)
    sources, targets, ids = csr.rows(), csr.indices, _positions(csr)
    apart = sources != targets  # A loop stands once.
    owners, order = arrays.sort_ids(xp.concat([targets, sources[apart]]), n)
    others, ids = xp.concat([sources, targets[apart]]), xp.concat([ids, ids[apart]])
    return Csr(arrays.offsets_of(arrays.tally(owners, n)), others[order], ids[order], n)
